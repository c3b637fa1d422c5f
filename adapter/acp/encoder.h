/* Session updates for one session. Live output and replay both go through here, so a loaded session looks as
 * it did live. What differs between protocol versions is in a dialect: v1.c and v2.c. */
#pragma once
#include "acp/client.h"
#include "rpc/rpc.h"
#include "turn/events.h"

enum speaker { SPEAKER_USER, SPEAKER_AGENT, SPEAKER_THOUGHT };

struct encoder {
    struct rpc *rpc;
    const struct client *client;
    const struct dialect *dialect;
    struct buf opening; /* of a notification, up to the update */
    struct buf held;
    bool is_holding, is_replay;
    bool is_after_prompt;     /* a block of the user's was the last thing shown */
    struct buf last_said;     /* the id of the agent's message, if that was the last thing shown */
    struct buf last_streamed; /* the id of the message that encoder_send_text was last given */
    json_t *shown_plan;       /* its entries, or NULL */
    json_t *running;          /* the dialect's notes on live calls, by id */
};

struct dialect {
    /* A stored message's content or reasoning. `id` and `blocks` are JSON text. */
    void (*message)(struct encoder *e, enum speaker speaker, struct span id, struct span blocks);
    /* Each of these three takes the reference to an update that holds what both versions share. */
    void (*call)(struct encoder *e, json_t *update, const char *live_cwd);
    void (*call_started)(struct encoder *e, json_t *update);
    void (*call_done)(struct encoder *e, json_t *update, const json_t *result);
    void (*call_output)(struct encoder *e, const char *call_id, struct span text);
    /* A call's stored content in this version's shapes. */
    json_t *(*call_content)(const json_t *content);
    /* The params of session/request_permission, less the session and the options. Takes `call`. */
    json_t *(*permission)(json_t *call);
    /* From {name, description, hint?}. */
    json_t *(*command)(const json_t *command);
    const char *thought_id_suffix;
    const char *option_id_key;
};

extern const struct dialect dialect_v1, dialect_v2;

void encoder_init(struct encoder *e, struct rpc *rpc, const struct client *client, const char *session_id);
void encoder_free(struct encoder *e);
/* While holding, updates wait in memory, as live ones must during a replay. */
void encoder_hold(struct encoder *e, bool holding);

/* As their namesakes in rpc.h, for what must not overtake the session's updates while those are held. */
void encoder_send_reply(struct encoder *e, const json_t *id, json_t *result);
void encoder_send_reply_error(struct encoder *e, const json_t *id, json_t *error);
void encoder_send_notification(struct encoder *e, const char *method, json_t *params);
int64_t encoder_send_request(struct encoder *e, const char *method, json_t *params, rpc_answer_fn *answer,
                             void *ctx);

/* Takes the reference to `update`, which gets `kind` as its `sessionUpdate`. */
void encoder_send_update(struct encoder *e, const char *kind, json_t *update);
/* For dialects: an update with a message's id and content, both as JSON text. */
void encoder_send_raw_content(struct encoder *e, const char *kind, enum speaker speaker, struct span id,
                              struct span content);

void encoder_send_text(struct encoder *e, enum speaker speaker, const char *message_id, struct span text);
/* A whole message of the user's. */
void encoder_send_prompt(struct encoder *e, const char *message_id, const json_t *content);

/* The ACP toolCallId, which the caller frees. */
char *encoder_call_id(struct call_ref call);
/* Its arguments, or NULL unless they are a JSON object. */
json_t *encoder_call_input(const json_t *call);
/* {toolCallId} and the fields of a display, which may be NULL. */
json_t *encoder_describe_call(const struct encoder *e, struct call_ref call, const json_t *display);
/* `live_cwd` is where the call is about to run, or NULL in a replay. */
void encoder_send_call(struct encoder *e, struct call_ref call, const char *live_cwd);
void encoder_send_call_started(struct encoder *e, struct call_ref call, const json_t *display);
void encoder_send_call_output(struct encoder *e, struct call_ref call, struct span text);
void encoder_send_call_done(struct encoder *e, struct call_ref call, const json_t *result);

void encoder_send_plan(struct encoder *e, const json_t *entries);
void encoder_send_notice(struct encoder *e, const char *text);
/* `summary` is the message and `error` a sentence; both may be NULL. Only for clients that show compaction.
 */
void encoder_send_compaction(struct encoder *e, const char *id, const char *status, const json_t *summary,
                             const char *error);
/* Turns [{name, description, hint?}] into the client's AvailableCommand list. */
json_t *encoder_commands(const struct encoder *e, const json_t *commands);

/* A content item that shows `text` as it is, in a Markdown fence. */
json_t *encoder_fenced_content(struct span text);
