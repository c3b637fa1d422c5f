/* Inside the store: compression. Each result is one zstd frame, which may refer to the bytes of a `prefix`
 * and then needs the same ones to be read. */
#pragma once
#include "base/error.h"
#include "base/json_span.h"

/* Must have succeeded before the others are called. A missing library is ERR_STORAGE, and never damage. */
bool pack_load(struct error *err);
/* Fills the empty `out`, unless that would save nothing. */
void pack_compress(struct buf *out, struct span bytes, struct span prefix);
/* The same for one of very many, with a short prefix. It keeps about 1 MB of memory for the next. */
void pack_compress_quickly(struct buf *out, struct span bytes, struct span prefix);
/* Appends to `out`. False if the frame is damaged. */
bool pack_expand(struct buf *out, struct span frame, struct span prefix);
