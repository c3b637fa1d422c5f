/* Finding one text in what is stored, in the forms that it takes there, and replacing it with "[redacted]".
 */
#pragma once
#include "base/json.h"
#include "base/json_span.h"

enum { REDACTION_SHORTEST = 4, REDACTION_LONGEST = 64 * 1024 };

struct redaction;

/* ERR_INVALID or ERR_TOO_LARGE for a text that cannot be redacted. */
struct redaction *redaction_new(struct span text, struct error *err);
void redaction_free(struct redaction *redaction); /* accepts NULL */

bool redaction_is_in(const struct redaction *redaction, struct span bytes);

/* Each changes its argument in place, and returns whether it did. */
bool redaction_apply(const struct redaction *redaction, struct buf *bytes);
/* To every string and key inside an object or an array. */
bool redaction_apply_to_json(const struct redaction *redaction, json_t *value);
/* Leaves its id and the like alone, so that it stays a valid message in its place. */
bool redaction_apply_to_message(const struct redaction *redaction, json_t *message);
