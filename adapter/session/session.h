/* An open session: what memory holds of it, its turn lock, and save_session. Memory never keeps what
 * the store has not committed: inside store_begin it follows the transaction, and a rollback takes it back.
 * Any call may fail with ERR_STORE_BUSY and be tried again. */
#pragma once
#include "store/natives.h"
#include "store/store.h"

struct session;

/* Opening writes nothing. The caller closes the result, before the store. */
struct session *session_open(struct store *store, const char *id, struct error *err);
/* Stores a new session, under a new id if `seed` has none. */
struct session *session_create(struct store *store, const struct session_info *seed, struct error *err);
void session_close(struct session *session); /* accepts NULL */
void session_close_at(struct session **session);
#define AUTO_SESSION CLEANUP(session_close_at)

struct store *session_store(const struct session *session);
const char *session_id(const struct session *session);
/* As of the last save, lock or refresh, which also end the life of its strings. */
const struct session_info *session_info(const struct session *session);
/* Takes up what other processes, and calls made straight to the store, have changed. */
bool session_refresh(struct session *session, struct error *err);
/* What the model's view is made from, read on first use. Borrowed until the next save, lock or refresh. */
const json_t *session_context(struct session *session, struct error *err);
/* Stays the same for as long as this object only appends to the transcript, and nobody else changes it. */
int64_t session_generation(const struct session *session);

/* Takes the turn lock, or fails with ERR_SESSION_BUSY. Whoever takes it catches up, and first commits any
 * draft that a crash left. Calls nest, and each that succeeds needs a session_unlock. */
bool session_lock(struct session *session, struct error *err);
/* ERR_CONFLICT unless `expected` is the session's revision, or CURRENT_REVISION. */
bool session_check_revision(const struct session *session, int64_t expected, struct error *err);
/* Both in one: on failure the lock is not held. */
bool session_lock_at(struct session *session, int64_t expected, struct error *err);
void session_unlock(struct session *session);
/* Tries the lock, and lets it go again. */
bool session_is_in_another_turn(struct session *session);
bool session_is_locked(const struct session *session); /* by this object */
/* For readers: refreshes, and commits a crashed draft if that can be done now. */
bool session_settle(struct session *session, struct error *err);
/* The same for a mere reader. Returns the drafts that a backup keeps, to be shown after its transcript. */
json_t *session_settle_unless_backup(struct session *session, struct error *err);

/* In place of `keep`. */
#define KEEP_ALL INT64_C(-1)

/* Keeps the first `keep` messages, sets the others aside and adds `tail` (see struct replacement), under
 * the turn lock. Returns the tail as stored. On failure the store and the session are as they were. */
json_t *save_session(struct session *session, int64_t keep, const json_t *tail, const char *cause,
                     struct error *err);
/* The same, to append one message. */
bool session_add(struct session *session, const json_t *message, const char *cause, struct error *err);

/* What must change together. A member that is zero changes nothing. */
struct session_change {
    const char *cause; /* with one, save_session is called: it takes the turn lock, and nothing else does */
    const json_t *tail;
    bool truncates; /* keeps only the first `keep` messages, and otherwise all */
    int64_t keep;

    const json_t *settings;      /* sets each member, and removes those that are null */
    const struct native *native; /* gets the revision that this commit leaves, unless its own is unknown */

    const char *cwd, *agent;
    const char *title; /* never replaces the user's own */
    const json_t *pin;
    const json_t *refusals; /* as store_add_refusals */
    const char *refused_by; /* their model */
    const struct kept_file *files;
    size_t file_count;

    bool resets_compaction;         /* forgets earlier failures, before the next member counts */
    int64_t compaction_retry_at;    /* notes a failure; session_info then has the count of overloads */
    bool compaction_was_overloaded; /* why it failed */
};

/* Commits all of `change` or none. Returns the tail as stored, which is empty if there was none. */
json_t *session_commit(struct session *session, const struct session_change *change, struct error *err);

/* These need no turn lock. */
bool session_change_settings(struct session *session, const json_t *changes, struct error *err);
/* Sets the user's own title, as one line. An empty one is ERR_INVALID. */
bool session_rename(struct session *session, const char *title, size_t length, struct error *err);
/* Checks that `reaction->emoji` is a short symbol, then as store_react. */
json_t *session_react(struct session *session, const struct reaction *reaction, struct error *err);

/* Fails with ERR_SESSION_BUSY during another's turn. Afterwards the session can only be closed. */
bool session_delete(struct session *session, struct error *err);
