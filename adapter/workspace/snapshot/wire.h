/* How paths, contents and versions are written between stet and the helper process. Neither a path nor a
 * content need be UTF-8, so both go in base64. */
#pragma once
#include <stdio.h>

#include "base/json.h"
#include "base/json_span.h"
#include "workspace/snapshot/version.h"

json_t *wire_bytes(struct span bytes); /* NULL for a span with no `start` */
json_t *wire_text(const char *text);
/* Decodes into `room`, and lends the result. It has no `start` unless `value` is a string. */
struct span wire_take_bytes(const json_t *value, struct buf *room);

json_t *wire_version(const struct file_version *version);
struct file_version wire_take_version(const json_t *value);

/* These block. The first takes the reference, and the second gives NULL at the end or for a broken line. */
void wire_write_line(FILE *out, json_t *value);
json_t *wire_read_line(FILE *in);
