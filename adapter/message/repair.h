/* Turns whatever is stored into a history that every model API accepts. The result is never stored. */
#pragma once
#include "base/json.h"

/* What a provider has refused of one message, as bits. */
enum refusal {
    REFUSED_IMAGES = 1,
    REFUSED_REASONING = 2,
    /* The tools or the system prompt changed after it was written; see `prefixChanged` below. */
    REFUSED_PREFIX = 4,
};

/* A new array of the messages before index `end`, less each turn that the model refused: ACP promises that
 * it is not sent again, and the model would refuse whatever followed it. */
json_t *repair_without_refused(const json_t *context, size_t end);

/* Remembers its last result, so that a context that has only grown costs what was added. */
struct repair;
struct repair *repair_new(void);
void repair_free(struct repair *repair);

/* `context` holds stored messages in transcript order. `refusals` maps a message's id to its bits, and
 * may be NULL. `model` is the "provider/model" that will be asked.
 *
 * In the array, which is valid until the next call:
 * - each role is `user`, `assistant` or `tool`, and the first is `user`; neighbours may share a role;
 * - content holds only `text` blocks that are not blank and, outside assistant messages, `image` blocks
 *   of PNG, JPEG, GIF or WebP with a truthful `mimeType`; only an assistant with calls may have none;
 * - each call has a valid `name`, `arguments` that parse as an object, and an `id` of at most 40 safe
 *   characters that is unique in the array; its one result follows, in the order of the calls;
 * - `reasoning` and `providerData` (of the message and of its calls) remain only on a finished reply by
 *   `model`; `prefixChanged: true` marks such a reply if what came before it is no longer the same.
 *
 * A message that needs no repair is the stored one, so it may have other fields, which mean nothing here.
 * Repairing a longer context gives a longer array with the same start, so provider caches stay warm. */
const json_t *repair_context(struct repair *repair, const json_t *context, const json_t *refusals,
                             const char *model);

/* "image/png" and so on, from the first bytes of a file. NULL if no model API takes it. */
const char *content_image_type(const char *bytes, size_t length);

/* What the model and the user are told of a call that has no result. */
extern const char repair_interrupted_text[];
