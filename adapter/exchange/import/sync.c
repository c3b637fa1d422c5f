#include "exchange/import/sync.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "exchange/import/folder.h"
#include "exchange/import/import.h"
#include "exchange/import/native_ids.h"
#include "session/turn_lock.h"
#include "store/sources.h"

enum { IMPORT_LOCK = 0 /* among the turn locks, in which no session has this key */ };

struct sync {
    struct store *store;
    const struct sync_options *options;
    json_t *cache;
    bool is_in_folder;
    /* Of the file that is being read. */
    json_t *session_ids;
    bool has_skipped, has_failed;
};

static bool stops_all(const struct error *err)
{
    return err->kind == ERR_STORAGE || err->kind == ERR_STORE_BUSY;
}

static void report_failure(struct sync *sync, const struct error *err)
{
    sync->has_failed = true;
    if (sync->options->events.failed)
        sync->options->events.failed(sync->options->ctx, err);
}

static void report_session(const struct sync *sync, const struct merge_result *result)
{
    if (sync->options->events.session)
        sync->options->events.session(sync->options->ctx, result);
}

static void report_progress(const struct sync *sync, int64_t done, int64_t total)
{
    if (sync->options->events.progress)
        sync->options->events.progress(sync->options->ctx, done, total);
}

/* Reading a file */

static bool on_session(void *ctx, const struct archive *archive, struct error *err)
{
    struct sync *sync = ctx;
    struct merge_result result;
    const bool ok = native_ids_merge(sync->store, archive, !sync->options->is_automatic, &result, err);
    AUTO_FREE char *id = result.id;
    if (ok) {
        json_array_append_new(sync->session_ids, json_text(id ? id : archive->info.id));
        if (id)
            report_session(sync, &result);
        return true;
    }
    error_set(err, err->kind, "Session %.64s was not imported. %s", archive->info.id, err->text);
    /* A full disk would fail every other session too. A session that is busy or bad fails alone. */
    if (!stops_all(err))
        report_failure(sync, err);
    return !stops_all(err);
}

static void on_skipped(void *ctx, const char *path, int64_t line, const char *reason)
{
    struct sync *sync = ctx;
    sync->has_skipped = true;
    if (sync->options->events.skipped)
        sync->options->events.skipped(sync->options->ctx, path, line, reason);
}

static void on_progress(void *ctx, int64_t done, int64_t total)
{
    const struct sync *sync = ctx;
    if (!sync->is_in_folder)
        report_progress(sync, done, total);
}

/* Stamps */

static char *stamp_with_skips(const char *stamp)
{
    return xasprintf("%s skips", stamp);
}

/* The sessions of a file that need not be read again. Otherwise NULL. */
static json_t *read_known_sessions(const struct sync *sync, const char *path, const char *stamp)
{
    struct error ignored;
    json_auto_t *ids = store_read_source(sync->store, path, stamp, &ignored);
    if (json_is_null(ids) && !sync->options->repeats_skipped) {
        AUTO_FREE char *with_skips = stamp_with_skips(stamp);
        ids = store_read_source(sync->store, path, with_skips, &ignored);
    }
    json_each(sync->options->is_automatic ? NULL : ids, i, id) {
        CLEANUP(session_info_free) struct session_info info = {0};
        if (!json_c_string(id) || !store_read_session(sync->store, json_c_string(id), &info, &ignored))
            return NULL; /* it was deleted, and is now asked for again */
    }
    return json_is_array(ids) ? json_incref(ids) : NULL;
}

/* ERR_NOT_FOUND if it is no file of sessions. */
static bool read_file(struct sync *sync, const char *path, struct error *err)
{
    const struct import_sink sink = {on_session, on_skipped, on_progress, sync, sync->cache};
    json_array_clear(sync->session_ids);
    sync->has_skipped = sync->has_failed = false;
    if (!import_file(path, &sink, err))
        return false;
    return json_array_size(sync->session_ids) || !sync->has_skipped || sync->has_failed ||
           fail(err, ERR_NOT_FOUND, "%s holds no message that stet can read.",
                str_equal(path, "-") ? "standard input" : path);
}

static bool sync_file(struct sync *sync, const char *path, struct error *err)
{
    AUTO_FREE char *real_path = str_equal(path, "-") ? NULL : realpath(path, NULL);
    /* It is taken first, so that what is written during the reading changes it. */
    AUTO_FREE char *stamp = real_path ? import_stamp(real_path, sync->cache) : NULL;
    json_auto_t *known = stamp ? read_known_sessions(sync, real_path, stamp) : NULL;
    json_each(known, i, id)
        report_session(
            sync, &(struct merge_result){.outcome = MERGE_UNCHANGED, .id = (char *)json_string_value(id)});
    if (json_array_size(known))
        return true;
    if (known && sync->is_in_folder)
        return fail(err, ERR_NOT_FOUND, "%s holds no sessions.", path);

    const bool ok = read_file(sync, path, err);
    if (!stamp || sync->has_failed || (!ok && err->kind != ERR_NOT_FOUND))
        return ok;
    AUTO_FREE char *with_skips = sync->has_skipped ? stamp_with_skips(stamp) : NULL;
    struct error ignored; /* it would only be read again */
    store_put_source(sync->store, real_path, with_skips ? with_skips : stamp, sync->session_ids, &ignored);
    return ok;
}

/* Folders */

static bool may_hold_sessions(const char *path)
{
    static const char *const endings[] = {".jsonl", ".ndjson", ".json", ".db", ".sqlite", ".sqlite3"};
    if (folder_path_ends(path, ".zst")) { /* Codex may leave a plain copy too, which is newer */
        AUTO_FREE char *plain = xmemdup(path, strlen(path) - strlen(".zst"));
        return access(plain, F_OK) != 0 && !file_is_reserved(path);
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (folder_path_ends(path, endings[i]))
            return !file_is_reserved(path);
    return false;
}

static bool sync_folder(struct sync *sync, const char *folder, struct error *err)
{
    AUTO_STRING_LIST struct string_list files = {0};
    AUTO_STRING_LIST struct string_list unreadable = {0};
    folder_add_files(&files, folder, &unreadable);
    for (size_t i = 0; i < unreadable.count; i++) {
        error_set(err, ERR_SYSTEM, "Cannot list the folder %s; check its permissions.", unreadable.items[i]);
        report_failure(sync, err);
    }
    sync->is_in_folder = true;
    bool found = false;
    for (size_t i = 0; i < files.count; i++) {
        if (!may_hold_sessions(files.items[i]))
            continue;
        report_progress(sync, (int64_t)i, (int64_t)files.count);
        const bool ok = sync_file(sync, files.items[i], err);
        if (!ok && stops_all(err))
            return false;
        if (!ok && err->kind != ERR_NOT_FOUND)
            report_failure(sync, err);
        found |= ok || err->kind != ERR_NOT_FOUND;
    }
    return found || fail(err, ERR_NOT_FOUND, "The folder %s holds no file that stet imports.", folder);
}

bool sync_path(struct store *store, const char *path, const struct sync_options *options, struct error *err)
{
    json_auto_t *cache = json_object();
    json_auto_t *session_ids = json_array();
    struct sync sync = {.store = store, .options = options, .cache = cache, .session_ids = session_ids};
    if (!str_equal(path, "-") && file_is_folder(path))
        return sync_folder(&sync, path, err);
    if (!sync_file(&sync, path, err))
        return false;
    if (!folder_path_ends(path, ".jsonl"))
        return true;
    /* Claude Code keeps a session's subagents in a folder named after it. */
    AUTO_FREE char *subagents = xasprintf("%.*s/subagents", (int)(strlen(path) - strlen(".jsonl")), path);
    return !file_is_folder(subagents) || sync_folder(&sync, subagents, err) || err->kind == ERR_NOT_FOUND;
}

/* Automatic imports */

static void log_failure(void *ctx, const struct error *err)
{
    (void)ctx;
    log_info("Not imported automatically: %s", err->text);
}

bool sync_automatically(struct store *store, void (*progress)(void *ctx, int64_t done, int64_t total),
                        struct error *err)
{
    int lock = turn_lock_take(store_path(store), IMPORT_LOCK, err);
    if (lock < 0)
        return err->kind == ERR_SESSION_BUSY;
    const struct sync_options options = {.is_automatic = true,
                                         .events = {.failed = log_failure, .progress = progress}};
    CLEANUP(import_free_places) struct import_places places = STAILQ_HEAD_INITIALIZER(places);
    import_add_usual_places(&places);
    bool ok = true;
    for (const struct import_place *place = STAILQ_FIRST(&places); place && ok;
         place = STAILQ_NEXT(place, next)) {
        if (sync_path(store, place->path, &options, err) || err->kind == ERR_NOT_FOUND)
            continue;
        ok = !stops_all(err);
        log_failure(NULL, err);
    }
    turn_lock_release(&lock, store_path(store), IMPORT_LOCK, false);
    return ok;
}
