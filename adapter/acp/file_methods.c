/* The `_stet/` methods that concern files: going back and forth with them, and listing what changed. */
#include "acp/params.h"
#include "acp/view.h"
#include "session/files.h"
#include "session/history.h"
#include "turn/files/restore.h"

static const char *cwd_of(const struct call *call, const struct session *session)
{
    const struct view *view = view_find(call->server, session_id(session));
    return view ? runner_cwd(view->runner) : session_info(session)->cwd;
}

/* A request whose transcript has moved, and whose files are following. */
struct following {
    struct server *server;
    struct deferred *held;
    json_t *id, *result;
    struct session *session; /* locked */
    char *cwd;
    struct restore *restore;
};

static void answer_with_files(void *ctx, const json_t *report)
{
    struct following *following = ctx;
    json_put(following->result, "files", json_ref(report));
    session_close(following->session);
    rpc_reply(following->server->rpc, following->id, following->result);
    server_release(following->held);
    json_decref(following->id);
    free(following->cwd);
    free(following);
}

static void stop_following(void *ctx)
{
    struct following *following = ctx;
    json_auto_t *report =
        json_pack("{s:s}", "error", "stet was stopped; the session's next prompt finishes this.");
    restore_abort(following->restore);
    answer_with_files(following, report);
}

/* Returns the result, less its `revision`. */
typedef json_t *move_fn(struct session *session, const json_t *params, int64_t expected, struct error *err);

static bool run_move(const struct call *call, move_fn *move, struct error *err)
{
    int64_t expected = CURRENT_REVISION;
    bool restores_files = false;
    if (!param_count(call->params, "expectedRevision", OPTIONAL, 0, &expected, err) ||
        !param_flag(call->params, "restoreFiles", &restores_files, err))
        return false;
    /* With a session of its own, this is one more writer: a turn in this very process keeps it out too. */
    AUTO_SESSION struct session *session = session_of_call(call, err);
    if (!session || !session_lock(session, err))
        return false;
    AUTO_FREE char *cwd = xstrdup(cwd_of(call, session));
    struct restore_request request = {session, cwd,
                                      .manner = restores_files ? RESTORE_CAREFULLY : RESTORE_NOTHING};
    request.restored_revision = json_get_int(call->params, "revision", 0);
    if (!restore_begin_move(&request, err))
        return false;
    json_auto_t *result = move(session, call->params, expected, err);
    if (!restore_end_move(&request, result != NULL, err))
        return false;
    json_put(result, "revision", json_integer(session_info(session)->revision));
    view_note_change(call->server, session_id(session), request.from_revision);
    if (!restores_files)
        return call_reply(call, json_incref(result));

    struct following *following = xmalloc(sizeof *following);
    *following = (struct following){call->server,
                                    server_hold(call, stop_following, following),
                                    json_ref(call->id),
                                    json_incref(result),
                                    session,
                                    cwd,
                                    NULL};
    following->restore = restore_start(call->server->loop, &request, answer_with_files, following);
    session = NULL;
    cwd = NULL;
    return true;
}

static json_t *rewind_session(struct session *session, const json_t *params, int64_t expected,
                              struct error *err)
{
    const char *id;
    return param_string(params, "messageId", REQUIRED, &id, err)
               ? history_rewind(session, id, "rewind", expected, err)
               : NULL;
}

static json_t *restore_revision(struct session *session, const json_t *params, int64_t expected,
                                struct error *err)
{
    int64_t revision;
    return param_count(params, "revision", REQUIRED, 0, &revision, err) &&
                   history_restore(session, revision, "restore", expected, err)
               ? json_object()
               : NULL;
}

static bool on_rewind(const struct call *call, struct error *err)
{
    return run_move(call, rewind_session, err);
}

static bool on_restore(const struct call *call, struct error *err)
{
    return run_move(call, restore_revision, err);
}

static json_t *describe_change(const struct file_route *route)
{
    const int mode = route->to.mode ? route->to.mode : route->from.mode,
              unrecorded = route->from.mode < 0 ? route->from.mode : route->to.mode;
    const int kind = version_kind(mode);
    return json_pack("{s:o,s:s,s:s*,s:s*}", "path", json_text(route->path), "change",
                     !route->from.mode ? "added"
                     : !route->to.mode ? "deleted"
                                       : "modified",
                     "kind",
                     kind == S_IFREG   ? "file"
                     : kind == S_IFLNK ? "link"
                     : kind == S_IFDIR ? "folder"
                                       : NULL,
                     "unrecorded", unrecorded < 0 ? version_unrecorded_reason(unrecorded) : NULL);
}

static bool on_changes(const struct call *call, struct error *err)
{
    const char *prompt_id = NULL;
    AUTO_SESSION struct session *session = param_string(call->params, "messageId", OPTIONAL, &prompt_id, err)
                                               ? session_of_call(call, err)
                                               : NULL;
    CLEANUP(files_routes_free) struct file_routes routes = {0};
    if (!session || !files_review(session, cwd_of(call, session), prompt_id, &routes, err))
        return false;
    json_t *files = json_array();
    for (size_t i = 0; i < routes.count; i++)
        json_array_append_new(files, describe_change(&routes.items[i]));
    return call_reply(call, json_pack("{s:o,s:I}", "files", files, "revision",
                                      (json_int_t)session_info(session)->revision));
}

const struct method file_methods[] = {
    {"_stet/session/rewind", on_rewind, V1_V2},
    {"_stet/session/restore", on_restore, V1_V2},
    {"_stet/session/changes", on_changes, V1_V2},
    {0},
};
