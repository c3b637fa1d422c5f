/* Servers that do not parse a model's reasoning leave it at the start of the text, in <think> tags. */
#pragma once
#include "provider/reply.h"

/* Where to append the next piece of text. Call think_tags_sort afterwards. */
struct buf *think_tags_inbox(struct reply *reply);
/* Moves what has come to the text or the reasoning. It holds back what may be half a tag until `at_end`. */
void think_tags_sort(struct reply *reply, bool at_end);
