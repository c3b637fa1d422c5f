/* Going back, forward again, and sideways. */
#include "session/history.h"

#include <string.h>

#include "message/message.h"
#include "store/upkeep/batches.h"

static json_t *read_live_message(struct session *session, const char *id, int64_t *position,
                                 struct error *err)
{
    json_auto_t *message = store_read_message(session_store(session), session_id(session), id, position, err);
    if (message && *position < 0)
        error_set(err, ERR_NOT_FOUND, "The message %s has been set aside; restore its revision first.", id);
    return message && *position >= 0 ? json_incref(message) : NULL;
}

static json_t *rewind_locked(struct session *session, const char *id, const char *cause, struct error *err)
{
    int64_t position;
    json_auto_t *message = read_live_message(session, id, &position, err);
    if (!message)
        return NULL;
    if (message_role(message) != ROLE_USER) {
        error_set(err, ERR_INVALID, "A rewind goes back to a user message, and %s is not one.", id);
        return NULL;
    }
    json_int_t count = session_info(session)->message_count - position;
    json_auto_t *stored = save_session(session, position, NULL, cause, err);
    return stored ? json_pack("{s:O,s:I}", "message", message, "count", count) : NULL;
}

json_t *history_rewind(struct session *session, const char *message_id, const char *cause, int64_t expected,
                       struct error *err)
{
    if (!session_lock_at(session, expected, err))
        return NULL;
    json_t *result = rewind_locked(session, message_id, cause, err);
    session_unlock(session);
    return result;
}

bool history_restore(struct session *session, int64_t revision, const char *cause, int64_t expected,
                     struct error *err)
{
    if (!session_lock_at(session, expected, err))
        return false;
    struct store *store = session_store(session);
    struct divergence since;
    json_auto_t *ids = store_read_divergence(store, session_id(session), revision, &since, err)
                           ? store_read_ids(store, session_id(session), revision, since.common, err)
                           : NULL;
    json_auto_t *stored = ids ? save_session(session, since.common, ids, cause, err) : NULL;
    session_unlock(session);
    return stored != NULL;
}

bool history_find_redo(struct session *session, int64_t *revision, struct error *err)
{
    /* The newest revisions are the stack: each redo cancels the nearest undo before it. */
    int64_t redone = 0;
    for (int64_t before = INT64_MAX;;) {
        json_auto_t *newest =
            store_read_revisions(session_store(session), session_id(session), before, 1, err);
        if (!newest)
            return false;
        const char *cause = json_get_string(json_array_get(newest, 0), "cause");
        before = json_get_int(json_array_get(newest, 0), "revision", 0);
        if (str_equal(cause, "redo"))
            redone++;
        else if (!str_equal(cause, "undo") && !str_equal(cause, "rewind"))
            return fail(err, ERR_INVALID,
                        "There is nothing to redo. /history lists the revisions that can be restored.");
        else if (redone-- == 0) {
            *revision = before - 1;
            return true;
        }
    }
}

struct id history_child_id(const char *message_id, size_t call)
{
    enum { DIGITS = 32 };
    AUTO_FREE char *name = xasprintf("%s %zu", message_id, call);
    struct digest digest = digest_of(name, strlen(name));
    struct id id = {0};
    memcpy(id.text, digest.hex, DIGITS);
    return id;
}

static bool create_fork(struct session *source, const char *id, const char *cwd, int64_t count,
                        struct error *err)
{
    const struct session_info *parent = session_info(source);
    /* Not what ties the parent to a delegating session, another agent's own or a prompt that waits. */
    static const char *const inherited[] = {"mode",        "model",       "effort",       "used",
                                            "permissions", "directories", "systemPrompt", "compactionModel"};
    json_auto_t *settings = json_object();
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        json_put(settings, inherited[i], json_ref(json_get(parent->settings, inherited[i])));
    struct session_info seed = {.id = (char *)id,
                                .cwd = cwd ? (char *)cwd : parent->cwd,
                                .agent = parent->agent,
                                .title = count ? parent->title : NULL,
                                .parent = parent->id,
                                .parent_kind = "fork",
                                .settings = settings};
    return store_create_session(session_store(source), &seed, err);
}

/* One batch, inside a transaction. The fork comes to be with the last, as of that moment. */
static bool copy_some(struct session *source, const char *id, const char *cwd, const char *before_id,
                      struct id *staged, bool *is_whole, struct error *err)
{
    struct store *store = session_store(source);
    const char *from = session_id(source);
    if (!session_refresh(source, err))
        return false;
    int64_t count = session_info(source)->message_count;
    json_auto_t *excluded = before_id ? read_live_message(source, before_id, &count, err) : json_null();
    const bool is_large = count > STORE_COPIED_AT_ONCE;
    if (!excluded || (is_large && !store_stage_copy(store, from, count, staged, is_whole, err)))
        return false;
    return !*is_whole || (create_fork(source, id, cwd, count, err) &&
                          (is_large ? store_adopt_transcript(store, id, staged, err)
                                    : store_copy_transcript(store, from, id, count, err)) &&
                          store_copy_annotations(store, from, id, err));
}

struct session *history_fork(struct session *source, const char *cwd, const char *before_id,
                             struct error *err)
{
    return history_fork_with(source, cwd, before_id, NULL, err);
}

struct session *history_fork_with(struct session *source, const char *cwd, const char *before_id,
                                  const json_t *settings, struct error *err)
{
    struct store *store = session_store(source);
    struct id id = id_random();
    if (!session_settle(source, err) || !store_begin(store, STORE_WRITE, err))
        return NULL;
    struct id staged = {0};
    bool is_whole = true;
    bool ok = copy_some(source, id.text, cwd, before_id, &staged, &is_whole, err);
    struct session *fork = ok && is_whole ? session_open(store, id.text, err) : NULL;
    ok = ok && (!is_whole || (fork && (!settings || session_change_settings(fork, settings, err))));
    ok = store_end(store, ok, err);
    if (ok && !is_whole)
        error_set(err, ERR_STORE_BUSY, "The fork is still being copied; ask for it again to go on.");
    else if (*staged.text)
        store_unstage(store, &staged);
    if (ok)
        return fork;
    session_close(fork);
    return NULL;
}
