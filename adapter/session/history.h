/* The ways of changing a history, each one call of save_session.
 * `expected` is the revision that the session must be at, or CURRENT_REVISION for any. */
#pragma once
#include "base/digest.h"
#include "session/session.h"

/* Makes the transcript exactly `messages`, which come from outside, and returns their ids. A message is one
 * that the session holds if the two are equal, or with MATCH_OUTLINE if the one held only says more: the
 * caller's format may have no place for usage, displays or a provider's data. */
enum history_match { MATCH_WHOLE, MATCH_OUTLINE };
json_t *history_replace(struct session *session, const json_t *messages, enum history_match match,
                        int64_t expected, struct error *err);
/* Adds those of `messages` whose externalId is new. Returns the ids of all. */
json_t *history_append(struct session *session, const json_t *messages, int64_t expected, struct error *err);

/* Sets a user message aside with all after it. Returns {message, count}. */
json_t *history_rewind(struct session *session, const char *message_id, const char *cause, int64_t expected,
                       struct error *err);
/* Makes a new revision with the transcript of an old one. */
bool history_restore(struct session *session, int64_t revision, const char *cause, int64_t expected,
                     struct error *err);
/* The revision that a redo goes back to, or ERR_INVALID if there is nothing to redo. */
bool history_find_redo(struct session *session, int64_t *revision, struct error *err);

/* The id of the session that a call starts. It follows from the call, so that a fork finds it too. */
struct id history_child_id(const char *message_id, size_t call);

/* A new session that shares the transcript, or the part before `before_id`, and needs no turn lock.
 * `cwd` and `before_id` may be NULL. The caller closes the result. A long transcript is copied a batch a
 * call, and until the last the call fails with ERR_STORE_BUSY. */
struct session *history_fork(struct session *source, const char *cwd, const char *before_id,
                             struct error *err);
/* The same, with changes to its settings in the same commit. */
struct session *history_fork_with(struct session *source, const char *cwd, const char *before_id,
                                  const json_t *settings, struct error *err);
