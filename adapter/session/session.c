#include "session/session.h"

#include <string.h>

#include "base/digest.h"
#include "base/log.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "message/message.h"
#include "session/files.h"
#include "session/turn_lock.h"

enum { LONGEST_TITLE = 500, LONGEST_EMOJI = 64 };

struct session {
    struct store *store;
    char *id;
    struct session_info info;
    struct session_info committed; /* while `watcher` waits: what a rollback goes back to */
    struct store_watcher watcher;
    json_t *context;    /* at info.revision, or NULL until it is needed */
    int64_t generation; /* how often that was forgotten */
    int lock;
    int lock_depth;
    int64_t locked_key;
    bool is_deleted;
};

static void forget_context(struct session *session)
{
    json_decref(session->context);
    session->context = NULL;
    session->generation++;
}

static void on_transaction_end(void *ctx, bool committed)
{
    struct session *session = ctx;
    if (!committed) {
        forget_context(session);
        struct error ignored;
        if (session->committed.id)
            session_info_move(&session->info, &session->committed);
        else /* it was opened inside the transaction, so it has no earlier row */
            session_refresh(session, &ignored);
    }
    session_info_free(&session->committed);
}

/* Makes `fresh` the session's row. Inside a write transaction that holds only if the transaction commits. */
static void publish(struct session *session, struct session_info *fresh)
{
    if (store_watch(session->store, &session->watcher))
        session_info_move(&session->committed, &session->info);
    session_info_move(&session->info, fresh);
}

struct session *session_open(struct store *store, const char *id, struct error *err)
{
    struct session *session = xmalloc(sizeof *session);
    *session = (struct session){.store = store, .id = xstrdup(id), .lock = -1};
    session->watcher = (struct store_watcher){.on_end = on_transaction_end, .ctx = session};
    if (session_refresh(session, err))
        return session;
    session_close(session);
    return NULL;
}

struct session *session_create(struct store *store, const struct session_info *seed, struct error *err)
{
    struct id id = id_random();
    struct session_info named = *seed;
    named.id = seed->id ? seed->id : id.text;
    if (!store_begin(store, STORE_WRITE, err))
        return NULL;
    struct session *session =
        store_create_session(store, &named, err) ? session_open(store, named.id, err) : NULL;
    if (store_end(store, session != NULL, err))
        return session;
    session_close(session);
    return NULL;
}

void session_close(struct session *session)
{
    if (!session)
        return;
    while (session->lock_depth)
        session_unlock(session);
    store_unwatch(&session->watcher);
    session_info_free(&session->committed);
    session_info_free(&session->info);
    json_decref(session->context);
    free(session->id);
    free(session);
}

void session_close_at(struct session **session)
{
    session_close(*session);
}

struct store *session_store(const struct session *session)
{
    return session->store;
}

const char *session_id(const struct session *session)
{
    return session->id;
}

const struct session_info *session_info(const struct session *session)
{
    return &session->info;
}

bool session_refresh(struct session *session, struct error *err)
{
    CLEANUP(session_info_free) struct session_info fresh = {0};
    if (!store_read_session(session->store, session->id, &fresh, err))
        return false;
    if (fresh.revision != session->info.revision || fresh.key != session->info.key ||
        fresh.redactions != session->info.redactions)
        forget_context(session);
    publish(session, &fresh);
    return true;
}

const json_t *session_context(struct session *session, struct error *err)
{
    if (!session->context)
        session->context = store_read_context(session->store, session->id, session->info.revision, err);
    return session->context;
}

int64_t session_generation(const struct session *session)
{
    return session->generation;
}

/* Saving */

static bool only_extends_context(const json_t *stored)
{
    json_each(stored, i, message)
        if (!json_is_object(message) || message_role(message) == ROLE_SUMMARY)
            return false;
    return true;
}

static json_t *save_locked(struct session *session, int64_t keep, const json_t *tail, const char *cause,
                           struct error *err)
{
    const int64_t count = session->info.message_count;
    struct replacement change = {session->info.revision, keep == KEEP_ALL ? count : keep, tail, cause, 0};
    CLEANUP(session_info_free) struct session_info fresh = {.id = xstrdup(session->id)};
    json_t *stored = store_replace_messages(session->store, &fresh, &change, err);
    if (!stored)
        return NULL;
    publish(session, &fresh);
    if (change.keep == count && only_extends_context(stored))
        json_array_extend(session->context, stored);
    else
        forget_context(session);
    return stored;
}

json_t *save_session(struct session *session, int64_t keep, const json_t *tail, const char *cause,
                     struct error *err)
{
    if (!session_lock(session, err))
        return NULL;
    json_t *stored = save_locked(session, keep, tail, cause, err);
    session_unlock(session);
    return stored;
}

bool session_add(struct session *session, const json_t *message, const char *cause, struct error *err)
{
    json_auto_t *tail = json_pack("[O]", message);
    json_auto_t *stored = save_session(session, KEEP_ALL, tail, cause, err);
    return stored != NULL;
}

/* The turn lock */

static bool commit_drafts(struct session *session, struct error *err)
{
    json_auto_t *drafts = store_read_drafts(session->store, session->id, err);
    if (!json_array_size(drafts))
        return drafts != NULL;
    json_auto_t *stored = save_locked(session, KEEP_ALL, drafts, "recover", err);
    return stored != NULL;
}

bool session_lock(struct session *session, struct error *err)
{
    if (session->lock_depth) {
        session->lock_depth++;
        return true;
    }
    session->locked_key = session->info.key;
    session->lock = turn_lock_take(store_path(session->store), session->locked_key, err);
    if (session->lock < 0)
        return false;
    session->lock_depth = 1;
    bool exists = session_refresh(session, err);
    /* An import may bring the id of a deleted session back, under a new key and so a new lock. */
    session->is_deleted = exists ? session->info.key != session->locked_key : err->kind == ERR_NOT_FOUND;
    if (exists && !session->is_deleted && commit_drafts(session, err))
        return true;
    session_unlock(session);
    return exists && session->is_deleted && session_lock(session, err);
}

bool session_check_revision(const struct session *session, int64_t expected, struct error *err)
{
    return expected == CURRENT_REVISION || expected == session->info.revision ||
           store_fail_conflict(err, session->info.revision);
}

bool session_lock_at(struct session *session, int64_t expected, struct error *err)
{
    if (!session_lock(session, err))
        return false;
    if (session_check_revision(session, expected, err))
        return true;
    session_unlock(session);
    return false;
}

void session_unlock(struct session *session)
{
    if (--session->lock_depth == 0)
        turn_lock_release(&session->lock, store_path(session->store), session->locked_key,
                          session->is_deleted);
}

bool session_is_in_another_turn(struct session *session)
{
    struct error err;
    if (!session_lock(session, &err))
        return err.kind == ERR_SESSION_BUSY;
    session_unlock(session);
    return false;
}

bool session_is_locked(const struct session *session)
{
    return session->lock_depth > 0;
}

bool session_settle(struct session *session, struct error *err)
{
    /* Readers stay away from the lock unless there is a draft, so that they never make a turn fail. */
    json_auto_t *drafts =
        session->lock_depth ? json_array() : store_read_drafts(session->store, session->id, err);
    if (!drafts)
        return false;
    if (json_array_size(drafts)) {
        if (session_lock(session, err))
            session_unlock(session);
        else if (err->kind == ERR_STORE_BUSY)
            return false;
        else if (err->kind != ERR_SESSION_BUSY)
            log_warn("An interrupted reply stays a draft for now. %s", err->text);
    }
    return session_refresh(session, err);
}

json_t *session_settle_unless_backup(struct session *session, struct error *err)
{
    if (store_is_backup(session->store))
        return store_read_drafts(session->store, session->id, err);
    return session_settle(session, err) ? json_array() : NULL;
}

/* What stands beside the transcript */

/* Reads the changed row before it commits, so that no failure can come after the commit. */
static bool end_change(struct session *session, bool changed, struct error *err)
{
    return store_end(session->store, changed && session_refresh(session, err), err);
}

static bool write_native(struct session *session, struct native native, struct error *err)
{
    if (native.revision != NATIVE_UNKNOWN_REVISION)
        native.revision = session->info.revision;
    return store_put_native(session->store, session->id, &native, err);
}

static bool write_beside_transcript(struct session *session, const struct session_change *change,
                                    struct error *err)
{
    struct store *store = session->store;
    const char *id = session->id;
    for (size_t i = 0; i < change->file_count; i++)
        if (!files_keep_change(store, &change->files[i], err))
            return false;
    return (!change->settings || store_change_settings(store, id, change->settings, err)) &&
           (!change->cwd || store_set_cwd(store, id, change->cwd, err)) &&
           (!change->agent || store_set_agent(store, id, change->agent, err)) &&
           (!change->title || store_set_title(store, id, change->title, false, err)) &&
           (!change->pin || store_set_pin(store, id, change->pin, err)) &&
           (!change->refusals || store_add_refusals(store, id, change->refused_by, change->refusals, err)) &&
           (!change->resets_compaction || store_reset_compaction(store, id, err)) &&
           (!change->compaction_retry_at ||
            store_note_compaction_failure(store, id, change->compaction_was_overloaded,
                                          change->compaction_retry_at, err)) &&
           (!change->native || write_native(session, *change->native, err));
}

static json_t *commit_locked(struct session *session, const struct session_change *change, struct error *err)
{
    if (!store_begin(session->store, STORE_WRITE, err))
        return NULL;
    json_auto_t *stored = change->cause ? save_session(session, change->truncates ? change->keep : KEEP_ALL,
                                                       change->tail, change->cause, err)
                                        : json_array();
    return end_change(session, stored && write_beside_transcript(session, change, err), err)
               ? json_incref(stored)
               : NULL;
}

json_t *session_commit(struct session *session, const struct session_change *change, struct error *err)
{
    if (change->cause && !session_lock(session, err))
        return NULL;
    json_t *stored = commit_locked(session, change, err);
    if (change->cause)
        session_unlock(session);
    return stored;
}

bool session_change_settings(struct session *session, const json_t *changes, struct error *err)
{
    json_auto_t *stored = session_commit(session, &(struct session_change){.settings = changes}, err);
    return stored != NULL;
}

bool session_rename(struct session *session, const char *title, size_t length, struct error *err)
{
    AUTO_BUF struct buf whole = {0};
    AUTO_BUF struct buf line = {0};
    buf_add(&whole, title, length);
    secret_redact(&whole); /* before the cut, which could split a key */
    utf8_append_line(&line, buf_text(&whole), whole.length, LONGEST_TITLE);
    if (!line.length)
        return fail(err, ERR_INVALID, "A title cannot be empty.");
    return store_begin(session->store, STORE_WRITE, err) &&
           end_change(session, store_set_title(session->store, session->id, line.data, true, err), err);
}

json_t *session_react(struct session *session, const struct reaction *reaction, struct error *err)
{
    AUTO_BUF struct buf line = {0};
    if (reaction->emoji)
        utf8_append_line(&line, reaction->emoji, strlen(reaction->emoji), LONGEST_EMOJI);
    if (!reaction->emoji ||
        (str_equal(line.data, reaction->emoji) && line.length <= LONGEST_EMOJI && !strchr(line.data, ' ')))
        return store_react(session->store, session->id, reaction, err);
    error_set(err, ERR_INVALID, "A reaction is one emoji, of at most %d bytes and without spaces.",
              LONGEST_EMOJI);
    return NULL;
}

bool session_delete(struct session *session, struct error *err)
{
    if (!session_lock(session, err))
        return false;
    session->is_deleted = store_delete_session(session->store, session->id, err);
    session_unlock(session);
    return session->is_deleted;
}
