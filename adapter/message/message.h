/* A message is a JSON object in the shape of schema/message.schema.json. Once normalised it is never
 * changed, so arrays and sessions share it by reference. No I/O happens in this folder. */
#pragma once
#include "base/json.h"

#include "base/span.h"

enum role { ROLE_USER, ROLE_ASSISTANT, ROLE_TOOL, ROLE_SYSTEM, ROLE_SUMMARY };

/* Returns the canonical form of `message`: fields in one order, content as blocks, no nulls, and
 * "[redacted]" in place of stet's keys. Every message passes here on its way into the store.
 * A wrong shape gives NULL and ERR_INVALID_MESSAGE, which carries `index` and the field. */
json_t *message_normalize(const json_t *message, size_t index, struct error *err);
/* The same for an array, in which no `id` or `externalId` may repeat. */
json_t *message_normalize_all(const json_t *messages, struct error *err);
/* Fills `err` with ERR_INVALID_MESSAGE, and returns NULL. */
json_t *message_refuse(struct error *err, size_t index, const char *field, const char *problem);
/* Whether two normalised messages say the same, whatever their `id` and `createdAt`. */
bool message_equal(const json_t *a, const json_t *b);
/* A hash that is the same for messages that are equal, whatever their `keepFrom`. The store keeps it, so the
 * way that it is made is part of the format. */
int64_t message_fingerprint(const json_t *message);
/* An outline is what every model API knows of a message: its role, its content, its calls and the call that
 * it answers. Its fingerprint takes no note of how text is cut into blocks, or of the layout of arguments. */
int64_t message_outline_fingerprint(const json_t *message);
bool message_is_outline(const json_t *message); /* and no more, but for its identity */
/* Whether all that `part` says beyond its outline is in `whole` too. */
bool message_covers(const json_t *whole, const json_t *part);
/* What is wrong with an ACP content block, or NULL. */
const char *content_block_problem(const json_t *block);
/* What is wrong with the `display` of a call or a result, or NULL. */
const char *message_display_problem(const json_t *display);

/* A new message with one text block, or with no content if `text` is NULL. */
json_t *message_new(enum role role, const char *text);
/* A user message for the model alone. `external_id` may be NULL. */
json_t *message_new_hidden(const struct buf *text, const char *external_id);
/* A text block. Takes the reference to `string`. */
json_t *content_text_block(json_t *string);
/* A Markdown fence that is longer than any run of backticks in `text`. The caller frees it. */
char *content_fence_for(struct span text);

const char *message_role_name(enum role role);
bool message_parse_role(const char *name, enum role *role);
enum role message_role(const json_t *message);
const char *message_id(const json_t *message);
/* `audience` is "user" or "assistant". */
bool message_is_for(const json_t *message, const char *audience);
/* A user message that the user can see, as opposed to news for the model. */
bool message_is_prompt(const json_t *message);

/* The plan entries that it sets, or NULL. */
const json_t *message_plan(const json_t *message);

/* Appends the text of content blocks, a newline between blocks. Attachments are named in brackets. */
void content_append_text(struct buf *out, const json_t *content);
/* CodeCompanion puts rules and diffs in text blocks before the user's own words, which then start at the
 * last text block that follows another. Returns that block. Not for prompts of other editors: Emacs's
 * agent-shell splits one sentence into several text blocks. */
size_t content_words_start(const json_t *content);
/* Records content_words_start in a new prompt of CodeCompanion's, for message_title. */
void message_mark_words_start(json_t *message);
/* A one-line title from the words of a prompt, or NULL if it has none. The caller frees it. */
char *message_title(const json_t *message);
/* About as much of a title as a list shows. */
enum { MESSAGE_TITLE_SHARED_BYTES = 40 };
/* The same, but if the prompt `other` opens with at least that much of the same words, from where they
 * differ. */
char *message_title_beside(const json_t *message, const json_t *other);
/* A rough count of the tokens that a model would be sent for it. */
int64_t message_estimate_tokens(const json_t *message);
