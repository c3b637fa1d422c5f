/* Turns what a wrapped agent says into messages, and gives them and their calls stet's ids. It does no I/O:
 * each change goes to a sink as a piece of a draft. What it cannot understand it leaves as it is. */
#pragma once
#include "store/store.h"

struct recorder;

/* A DRAFT_MESSAGE replaces the one before it, and the other parts append. */
typedef void recorder_sink_fn(void *ctx, const char *message_id, enum draft_part part, struct span data);

/* `sink` is NULL where nothing is drafted. */
struct recorder *recorder_new(recorder_sink_fn *sink, void *ctx);
void recorder_free(struct recorder *recorder);

/* Where a stored reply stands in the agent's own history. Both are NULL if that is not known. */
struct recorder_origin {
    const char *session_id, *message_id;
};
struct recorder_origin recorder_origin_of(const json_t *message);
/* The agent's session that replies name as their origin, or NULL for none. */
void recorder_set_session(struct recorder *recorder, const char *agents_id);
/* Until recorder_clear: the turn's prompt, from which a summary keeps the messages. */
void recorder_set_prompt(struct recorder *recorder, const char *message_id);

/* Whether a session update is of a kind that becomes part of a message. */
bool recorder_wants(const json_t *update);
/* Records it, and replaces the ids in it. */
void recorder_take_update(struct recorder *recorder, json_t *update);
/* The same for the `toolCall` of a request for permission, which may be the first word of that call. */
void recorder_take_permission(struct recorder *recorder, json_t *tool_call);
/* Whether it is a chunk of a reply or a thought that is recorded as text. */
bool recorder_is_text(const json_t *update);
/* Right after such a chunk: another that differs from it only in its text. */
void recorder_take_more_text(struct recorder *recorder, struct span text);
/* A message of the user's in the middle of a turn, such as steering. Takes the reference. */
void recorder_take_prompt(struct recorder *recorder, json_t *content);
/* The result of terminal/output. */
void recorder_take_output(struct recorder *recorder, const char *terminal_id, const json_t *result);

/* Whether a call shows this terminal, and its output has not been seen to the end. */
bool recorder_misses_output(const struct recorder *recorder, const char *terminal_id);
/* Replaces the `toolCallId` in `object`, if that call is known. */
void recorder_rename_call(const struct recorder *recorder, json_t *object);
/* The reverse, for what goes to the agent. */
void recorder_restore_call(const struct recorder *recorder, json_t *object);
/* For another session of the agent's, which may use the same ids for other calls. */
void recorder_forget_call_ids(struct recorder *recorder);
/* The ids of the calls that have begun since the last recorder_clear, and not ended. */
json_t *recorder_running_calls(const struct recorder *recorder);

bool recorder_is_empty(const struct recorder *recorder);
/* What has been recorded since the last recorder_clear, ready to be saved. The last reply gets `stop_reason`
 * and `usage`, which may be NULL. */
json_t *recorder_messages(const struct recorder *recorder, const char *stop_reason, const json_t *usage);
/* Calls that have not ended can still be given their result afterwards. */
void recorder_clear(struct recorder *recorder);
