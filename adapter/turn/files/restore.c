#include "turn/files/restore.h"

#include <string.h>

#include "base/log.h"
#include "session/files.h"
#include "session/ingest.h"
#include "store/retry.h"
#include "turn/files/report.h"
#include "workspace/snapshot/helper.h"
#include "workspace/snapshot/wire.h"

/* In order. Each of those from PHASE_LOOK to PHASE_LOCK_FOLDERS goes through all the routes. */
enum restore_phase {
    PHASE_READ,
    PHASE_INGEST,
    PHASE_PLAN,
    PHASE_LOOK,         /* by force: stores what will be replaced */
    PHASE_REMOVE,       /* from the leaves up: what must go, or make way for another kind */
    PHASE_WRITE,        /* from the top down */
    PHASE_LOCK_FOLDERS, /* from the leaves up: a folder that cannot be written gets its mode last */
    PHASE_FINISH,
};

struct route_result {
    char *obstacle; /* why it is left alone, or NULL */
    bool has_changed;
};

struct restore {
    struct ev_loop *loop;
    struct restore_request request;
    restore_done_fn *done;
    void *ctx;
    struct string_list roots;
    enum restore_phase phase;
    size_t visited; /* routes, in this phase */
    struct retry retry;

    struct files_stretch undone, redone;
    struct ingest *ingest;
    struct file_routes routes;
    struct route_result *results;
    struct helper *helper;
    json_t *found; /* the helper's answer to `look`, until it is stored */
    char *error;
};

/* The note of an unfinished restore. It names its store, since settings travel in exports. */

static json_t *place_of(const struct restore_request *request)
{
    AUTO_FREE char *both = xasprintf("%s\n%s", store_path(session_store(request->session)), request->cwd);
    return json_textf("%.16s", digest_of(both, strlen(both)).hex);
}

bool restore_begin_move(struct restore_request *request, struct error *err)
{
    request->from_revision = session_info(request->session)->revision;
    return store_begin(session_store(request->session), STORE_WRITE, err);
}

bool restore_end_move(const struct restore_request *request, bool has_moved, struct error *err)
{
    json_auto_t *note =
        json_pack("{s:{s:I,s:I,s:o}}", "restoring", "from", (json_int_t)request->from_revision, "restored",
                  (json_int_t)request->restored_revision, "place", place_of(request));
    const bool files_follow = request->manner != RESTORE_NOTHING &&
                              session_info(request->session)->revision != request->from_revision;
    return store_end(session_store(request->session),
                     has_moved && (!files_follow || session_change_settings(request->session, note, err)),
                     err);
}

bool restore_is_unfinished(struct restore_request *request)
{
    const struct session_info *info = session_info(request->session);
    const json_t *note = json_get(info->settings, "restoring");
    json_auto_t *place = note ? place_of(request) : NULL;
    request->from_revision = json_get_int(note, "from", 0);
    request->restored_revision = json_get_int(note, "restored", 0);
    request->manner = RESTORE_CAREFULLY;
    return json_equal(place, json_get(note, "place")) && info->revision == request->from_revision + 1;
}

/* Planning */

static struct store *store_of(const struct restore *restore)
{
    return session_store(restore->request.session);
}

static bool next_phase(struct restore *restore)
{
    restore->phase++;
    restore->visited = 0;
    return true;
}

static bool read_stretches(struct restore *restore, struct error *err)
{
    struct session *session = restore->request.session;
    struct divergence since;
    if (!store_read_divergence(store_of(restore), session_id(session), restore->request.from_revision, &since,
                               err) ||
        !files_read_stretch(session, restore->request.from_revision, since.common, INT64_MAX,
                            &restore->undone, err) ||
        !files_read_stretch(session, CURRENT_REVISION, since.common, INT64_MAX, &restore->redone, err))
        return false;
    restore->redone.forced_call = files_forced_call(session, restore->request.restored_revision);
    restore->ingest = ingest_new(store_of(restore), restore->undone.message_ids);
    return next_phase(restore);
}

static bool ingest_journals(struct restore *restore, struct error *err)
{
    return ingest_is_done(restore->ingest) ? next_phase(restore) : ingest_step(restore->ingest, err);
}

static bool forces(const struct restore *restore)
{
    return restore->request.manner == RESTORE_BY_FORCE;
}

static char *obstacle_of(const struct restore *restore, const struct file_route *route)
{
    const char *obstacle = files_route_obstacle(route);
    if (obstacle)
        return xasprintf(
            "%s%s", !route->from.mode && route->to.mode < 0 ? "it is gone, and cannot be put back: " : "",
            obstacle);
    if (forces(restore))
        return NULL;
    if (route->may_be_only_copy && version_kind(route->from.mode) == S_IFREG)
        return xstrdup("it may be the only copy of something that cannot be put back; --force removes it");
    return route->has_gap ? xstrdup(report_changed_reason) : NULL;
}

static bool plan(struct restore *restore, struct error *err)
{
    static const struct string_list no_roots;
    if (!files_find_routes(store_of(restore), &restore->undone, &restore->redone, &restore->roots,
                           &restore->routes, err))
        return false;
    const bool has_work = restore->routes.count && restore->request.manner != RESTORE_NOTHING;
    if (has_work &&
        !(restore->helper = helper_start(restore->loop, store_path(store_of(restore)), &no_roots, err)))
        return false;
    restore->results = xzalloc((restore->routes.count + 1) * sizeof *restore->results);
    for (size_t i = 0; i < restore->routes.count; i++) {
        restore->results[i].obstacle =
            has_work ? obstacle_of(restore, &restore->routes.items[i]) : xstrdup(report_kept_reason);
    }
    return next_phase(restore);
}

/* The routes, one at a time */

static void advance(void *ctx);

static size_t current_index(const struct restore *restore)
{
    const bool goes_up = restore->phase == PHASE_REMOVE || restore->phase == PHASE_LOCK_FOLDERS;
    return goes_up ? restore->routes.count - 1 - restore->visited : restore->visited;
}

static void on_answer(void *ctx, const json_t *result, const json_t *error)
{
    struct restore *restore = ctx;
    struct route_result *outcome = &restore->results[current_index(restore)];
    outcome->has_changed |= json_get_bool(result, "changed");
    if (error && rpc_has_ended(helper_rpc(restore->helper))) {
        restore->error = xstrdup("The process that restores files has died.");
        restore->phase = PHASE_FINISH;
    } else if (error) {
        outcome->obstacle = xstrdup(json_get_string(error, "message"));
    } else if (json_get(result, "version")) {
        restore->found = json_ref(result);
    } else {
        restore->visited++;
    }
    advance(restore);
}

/* It is filed as the last change of the undone turns, so that a redo ends with it. If none are undone, it is
 * the first change of those that are redone, so that an undo ends with it. */
static bool keep_found(struct restore *restore, struct file_route *route, struct error *err)
{
    const struct file_version found = wire_take_version(json_get(restore->found, "version"));
    AUTO_BUF struct buf left = {0}, content = {0};
    if (!version_equal(&found, &route->from) && !version_equal(&found, &route->to)) {
        if (*route->from.hash.hex && !store_read_blob(store_of(restore), route->from.hash.hex, &left, err))
            return false;
        const bool goes_back = restore->undone.last_id != NULL;
        const int64_t call = files_forced_call(restore->request.session, restore->request.from_revision);
        const struct span expected = {*route->from.hash.hex ? buf_text(&left) : NULL, left.length},
                          replaced = wire_take_bytes(json_get(restore->found, "content"), &content);
        const struct kept_file file = {.message_id =
                                           goes_back ? restore->undone.last_id : restore->redone.first_id,
                                       .call = goes_back ? call : -call,
                                       .path = route->path,
                                       .before = goes_back ? expected : replaced,
                                       .after = goes_back ? replaced : expected,
                                       .before_mode = goes_back ? route->from.mode : found.mode,
                                       .after_mode = goes_back ? found.mode : route->from.mode,
                                       .root = files_root_length(restore->request.cwd, route->path)};
        if (!store_keep_change(store_of(restore), &file, err))
            return false;
        route->from = found;
    }
    json_decref(restore->found);
    restore->found = NULL;
    restore->visited++;
    return true;
}

/* What this phase does to a route. False if nothing. */
static bool choose_swap(enum restore_phase phase, const struct file_route *route,
                        struct file_version *expected, struct file_version *wanted)
{
    const bool changes_kind = version_kind(route->from.mode) != version_kind(route->to.mode);
    struct file_version open = route->to;
    if (version_kind(open.mode) == S_IFDIR && !(open.mode & ANY_PERMISSIONS))
        open.mode |= S_IRWXU;
    *expected = phase == PHASE_LOCK_FOLDERS            ? open
                : phase == PHASE_WRITE && changes_kind ? (struct file_version){0}
                                                       : route->from;
    *wanted = phase == PHASE_REMOVE ? (struct file_version){0} : phase == PHASE_WRITE ? open : route->to;
    return phase == PHASE_REMOVE  ? changes_kind && route->from.mode
           : phase == PHASE_WRITE ? route->to.mode != 0
                                  : phase == PHASE_LOCK_FOLDERS && open.mode != route->to.mode;
}

/* Sets `*has_asked` if the helper's answer goes on from here. */
static bool visit_route(struct restore *restore, bool *has_asked, struct error *err)
{
    if (restore->visited == restore->routes.count || (restore->phase == PHASE_LOOK && !forces(restore)))
        return next_phase(restore);
    struct file_route *route = &restore->routes.items[current_index(restore)];
    struct route_result *outcome = &restore->results[current_index(restore)];
    struct file_version expected, wanted;
    if (restore->found)
        return keep_found(restore, route, err);
    const bool swaps = choose_swap(restore->phase, route, &expected, &wanted);
    if (outcome->obstacle || !(swaps || restore->phase == PHASE_LOOK)) {
        restore->visited++;
        return true;
    }
    /* Before anything is removed to make way for it, too. */
    AUTO_BUF struct buf content = {0};
    if (swaps && *route->to.hash.hex &&
        !store_read_blob(store_of(restore), route->to.hash.hex, &content, err)) {
        if (err->kind != ERR_STORE_BUSY)
            outcome->obstacle = xstrdup(err->text);
        return err->kind != ERR_STORE_BUSY;
    }
    json_t *params = json_pack("{s:o,s:o,s:o,s:o,s:o}", "path", wire_text(route->path), "expected",
                               wire_version(&expected), "wanted", wire_version(&wanted), "final",
                               wire_version(&route->to), "content", wire_bytes(span_of_buf(&content)));
    rpc_request(helper_rpc(restore->helper), swaps ? "swap" : "look", params, on_answer, restore);
    return *has_asked = true;
}

/* The end */

static json_t *make_report(const struct restore *restore)
{
    json_t *report = json_pack("{s:[],s:[],s:I,s:o*}", "restored", "skipped", "commands",
                               (json_int_t)restore->undone.commands, "error", json_text(restore->error));
    json_auto_t *removed = json_array();
    for (size_t i = 0; restore->results && i < restore->routes.count; i++) {
        const struct file_route *route = &restore->routes.items[i];
        const char *obstacle = restore->results[i].obstacle;
        const bool is_folder = version_kind(route->to.mode ? route->to.mode : route->from.mode) == S_IFDIR;
        if (obstacle && !(is_folder && str_equal(obstacle, report_kept_reason)))
            json_array_append_new(
                json_get(report, "skipped"),
                json_pack("{s:o,s:o}", "path", json_text(route->path), "reason", json_text(obstacle)));
        if (obstacle || !restore->results[i].has_changed || is_folder)
            continue;
        json_array_append_new(json_get(report, "restored"), json_text(route->path));
        if (!route->to.mode)
            json_array_append_new(removed, json_text(route->path));
    }
    if (json_array_size(removed))
        json_object_set(report, "removed", removed);
    return report;
}

static void finish(struct restore *restore)
{
    struct session *session = restore->request.session;
    json_auto_t *report = make_report(restore);
    json_auto_t *settings = report_settings_for_model(session, report, restore->undone.last_id != NULL);
    if (!restore->error && json_get(session_info(session)->settings, "restoring"))
        json_put(settings, "restoring", json_null());
    struct error err;
    if (json_object_size(settings) && !session_change_settings(session, settings, &err)) {
        if (retry_later(&restore->retry, restore->loop, &err, advance, restore))
            return;
        log_warn("The end of a restore was not noted. %s", err.text);
    }
    const struct restore ended = *restore;
    restore_abort(restore);
    ended.done(ended.ctx, report);
}

/* Runs until it waits for the helper or the store, or has written a batch. */
static void advance(void *ctx)
{
    struct restore *restore = ctx;
    for (bool has_asked = false; !has_asked;) {
        const enum restore_phase phase = restore->phase;
        struct error err;
        if (phase == PHASE_FINISH) {
            finish(restore);
            return;
        }
        const bool ok = phase == PHASE_READ     ? read_stretches(restore, &err)
                        : phase == PHASE_INGEST ? ingest_journals(restore, &err)
                        : phase == PHASE_PLAN   ? plan(restore, &err)
                                                : visit_route(restore, &has_asked, &err);
        if (!ok && retry_later(&restore->retry, restore->loop, &err, advance, restore))
            return;
        retry_stop(&restore->retry);
        if (!ok) {
            restore->error = xstrdup(err.text);
            restore->phase = PHASE_FINISH;
        } else if (restore->phase == PHASE_INGEST && !ingest_is_done(restore->ingest)) {
            delay_start(&restore->retry.delay, restore->loop, 0, advance, restore);
            return;
        }
    }
}

struct restore *restore_start(struct ev_loop *loop, const struct restore_request *request,
                              restore_done_fn *done, void *ctx)
{
    struct restore *restore = xmalloc(sizeof *restore);
    *restore = (struct restore){.loop = loop,
                                .request = *request,
                                .done = done,
                                .ctx = ctx,
                                .roots = files_roots(request->session, request->cwd)};
    delay_soon(&restore->retry.delay, loop, advance, restore);
    return restore;
}

void restore_abort(struct restore *restore)
{
    if (!restore)
        return;
    retry_stop(&restore->retry);
    helper_dismiss(restore->helper);
    ingest_free(restore->ingest);
    for (size_t i = 0; restore->results && i < restore->routes.count; i++)
        free(restore->results[i].obstacle);
    free(restore->results);
    files_routes_free(&restore->routes);
    files_stretch_free(&restore->undone);
    files_stretch_free(&restore->redone);
    string_list_free(&restore->roots);
    json_decref(restore->found);
    free(restore->error);
    free(restore);
}
