/* Stet's own agent at work in one session: prompts go in, one turn at a time, and events come out. */
#pragma once
#include "agent/agent.h"
#include "agent/events.h"
#include "session/session.h"

struct conversation;

struct conversation_options {
    const char *cwd;
    const json_t *directories; /* more of the workspace, or NULL */
    const json_t *mcp_servers; /* passed by mcp_check_servers, or NULL */
    bool without_servers;      /* not even the configured ones */
    bool editor_reads, editor_writes, editor_terminal;
};

/* Borrows `agent` and `session`, which must outlive it. Writes nothing. */
struct conversation *conversation_new(struct agent *agent, struct session *session,
                                      const struct conversation_options *options,
                                      const struct observer *observer, void *ctx);
/* Cancels first, so every ticket gets its last event. Accepts NULL. */
void conversation_free(struct conversation *conversation);

/* Runs a prompt of valid content blocks, now or when its turn comes. `ticket` is the caller's name for it in
 * events. With a `key`, a prompt that was taken before under that key is not taken again. */
void conversation_prompt(struct conversation *conversation, const json_t *content, const char *key,
                         void *ticket);
/* Queues a compaction, whose EVENT_STOP has the value {compacted, messageId?, fallback?}. `focus` may be
 * NULL. */
void conversation_compact(struct conversation *conversation, const char *focus, void *ticket);

/* Stops the turn, the queue and the delegates. What was said is saved before it returns. */
void conversation_cancel(struct conversation *conversation);
void conversation_cancel_ticket(struct conversation *conversation, const void *ticket);
/* Holds back the model while the observer cannot keep up. */
void conversation_set_paused(struct conversation *conversation, bool paused);

bool conversation_is_working(const struct conversation *conversation);
bool conversation_has_delegates(const struct conversation *conversation);
/* While it only waits for a summary, messages can safely be appended to its session. */
bool conversation_is_compacting(const struct conversation *conversation);

/* As much of the reply being streamed as events have shown, as a new message, or NULL. */
json_t *conversation_unsaved_reply(const struct conversation *conversation);

/* [{name, description, hint?}] */
json_t *conversation_commands(const struct conversation *conversation);

struct context_use {
    int64_t used, size; /* tokens */
};
/* False if there is no model, or the store cannot be read. */
bool conversation_context_use(struct conversation *conversation, struct context_use *use);
