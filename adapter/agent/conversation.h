/* stet's own agent at work in one session, as an engine of the turn runner. */
#pragma once
#include "agent/choices.h"
#include "turn/runner.h"

struct conversation;

struct conversation_options {
    const char *cwd;
    const json_t *directories; /* more of the workspace, or NULL */
    const json_t *mcp_servers; /* passed by mcp_check_servers, or NULL */
    bool without_servers;      /* not even the configured ones */
    bool editor_reads, editor_writes, editor_terminal, editor_forms, editor_links, editor_choices;
    bool outlasts_turns; /* as in an editor, where a sign-in can go on after its turn */
};

/* Borrows `agent` and `session`, which must outlive it. Writes nothing. Freeing its runner frees it. */
struct conversation *conversation_new(struct agent *agent, struct session *session,
                                      const struct conversation_options *options,
                                      const struct observer *observer, void *ctx);
struct runner *conversation_runner(const struct conversation *conversation);
struct choices *conversation_choices(const struct conversation *conversation);
/* Gives it other folders and servers. No turn but a compaction may be running. */
void conversation_move(struct conversation *conversation, const struct conversation_options *options);

bool conversation_has_delegates(const struct conversation *conversation);
/* While it only waits for a summary, messages can safely be appended to its session. */
bool conversation_is_compacting(const struct conversation *conversation);
/* As much of the reply being streamed as events have shown, as a new message, or NULL. */
json_t *conversation_unsaved_reply(const struct conversation *conversation);
/* [{name, description, hint?}] */
json_t *conversation_commands(const struct conversation *conversation);
/* False if there is no model, or the store cannot be read. */
bool conversation_context_use(const struct conversation *conversation, int64_t *used, int64_t *size);
