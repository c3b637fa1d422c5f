/* Why an edit's text is not in a file, or is there too often, said so that the next try can be right. Both
 * texts have LF endings. */
#pragma once
#include "base/buf.h"

/* Appends the place that is most like `wanted`, and how it differs. Nothing if no place comes near. */
void mismatch_append_nearest(struct buf *out, const struct buf *file, const struct buf *wanted);
/* Appends how often `wanted` occurs, and on which lines. */
void mismatch_append_lines(struct buf *out, const struct buf *file, const struct buf *wanted);
