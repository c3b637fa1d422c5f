/* Building a session from another program's records. Every id derives from the source, so reading it again
 * gives the same session. Until foreign_deliver, a message may still be changed and has no id. */
#pragma once
#include "exchange/import/import.h"
#include "message/message.h"

struct foreign {
    const char *agent, *path; /* borrowed */
    struct archive archive;   /* a reader sets the cwd, the title and the like in its `info` */
    json_t *messages;         /* `keepFrom` names an externalId, and `reactions` may stand in a message */
};

void foreign_init(struct foreign *foreign, const char *agent, const char *path);
void foreign_free(struct foreign *foreign);
/* `kind` is "fork" or "delegate". Does nothing for a NULL `source_id`. */
void foreign_set_parent(struct foreign *foreign, const char *source_id, const char *kind);
/* Hands the session to `sink`, unless the user would see nothing of it. Without a `source_id`, it is known by
 * its first message. */
bool foreign_deliver(struct foreign *foreign, const char *source_id, const struct import_sink *sink,
                     struct error *err);

/* Where a message comes from. A `key` that repeats gets a number, and a `time` of 0 is unknown. */
struct foreign_origin {
    const char *key;
    int64_t time;
};

/* Each appends a message and returns it, borrowed. `content` is as for foreign_content, and may be NULL. */
json_t *foreign_add(struct foreign *foreign, enum role role, struct foreign_origin origin,
                    const json_t *content);
json_t *foreign_add_result(struct foreign *foreign, struct foreign_origin origin, const char *call_id,
                           const json_t *content, bool is_error);
/* Context that the program added in the user's name. Only the model sees it. */
json_t *foreign_add_injected(struct foreign *foreign, struct foreign_origin origin, const json_t *content);
/* The model starts afresh from here. */
void foreign_add_reset(struct foreign *foreign, struct foreign_origin origin);

/* How such context looks at the start of a prompt's text. A list of these ends in {0}. */
struct foreign_injection {
    const char *opening;
    const char *ending; /* NULL: it takes the rest of the block */
};
#define FOREIGN_ELEMENT(name)                                                                                \
    {                                                                                                        \
        "<" name ">", "</" name ">"                                                                          \
    }
/* What the user typed, after a hidden message with what is `injected`. */
void foreign_add_prompt(struct foreign *foreign, struct foreign_origin origin, const json_t *content,
                        const struct foreign_injection *injected);

/* If `part` is a tool's result in Anthropic's or Gemini's shape, adds it and returns true. */
bool foreign_add_result_part(struct foreign *foreign, struct foreign_origin origin, const json_t *part);
/* The same for each part of `content`. Returns the others, as a new list. */
json_t *foreign_take_results(struct foreign *foreign, struct foreign_origin origin, const json_t *content);

/* `content` if it is a list, or else a list of it. A new reference. */
json_t *foreign_list(const json_t *content);
/* What stands between the first <name> of `text` and the last </name>, trimmed. NULL if they are not there.
 * The caller frees it. */
char *foreign_element_text(const char *text, const char *name);
/* ACP blocks from a string, or from the parts of any of the model APIs. A new reference. */
json_t *foreign_content(const json_t *content);

/* A call's `display`: a title, a kind, and any location, diffs or plan that `input` (or NULL) tells. */
json_t *foreign_call_display(const char *name, const json_t *input);

/* These add to a message, all but the first to an assistant's, and borrow their arguments. */
void foreign_add_content(json_t *reply, const json_t *content);
/* Parts that may also be reasoning and calls, in the shape of Anthropic, Gemini or pi. */
void foreign_add_reply_parts(json_t *reply, const json_t *content);
void foreign_add_reasoning(json_t *reply, const json_t *text);
/* `arguments` is JSON text, or any other value. */
void foreign_add_call(json_t *reply, const char *id, const char *name, const json_t *arguments);
/* A list of calls in the shape of Chat Completions. */
void foreign_add_openai_calls(json_t *reply, const json_t *calls);
void foreign_set_usage(json_t *reply, double input_tokens, double output_tokens, double cost);
/* Shares a usage evenly among the replies in `messages`. */
void foreign_share_usage(const json_t *messages, double input_tokens, double output_tokens, double cost);

/* A member as a time: RFC 3339, or a number of `unit` milliseconds. 0 if it is neither. */
int64_t foreign_time(const json_t *object, const char *key, double unit);
/* A member as a number, or 0. */
double foreign_number(const json_t *object, const char *key);
/* The first of these members that is a string, or NULL. */
#define FOREIGN_FIRST(object, ...) foreign_first_string(object, (const char *const[]){__VA_ARGS__, NULL})
json_t *foreign_first_string(const json_t *object, const char *const *keys);
