/* What a prompt mentions but a model cannot take as it is: a link to a file, or a file in base64. */
#pragma once
#include "tool/tool.h"

/* Appends to `blocks` what the model can be given for the blocks of `content`, as far as it could read it
 * unasked. For each that it cannot be given, `problems` gets a sentence. */
void attachment_expand(struct toolbox *toolbox, struct tool_policy policy, const json_t *content,
                       json_t *blocks, struct buf *problems);

/* The path that a `file://` URI names, which the caller frees. `*fragment` is in `uri`, or NULL. */
char *attachment_path_of(const char *uri, const char **fragment);
