/* ACP's methods for sessions as a whole, which need no agent. */
#include <inttypes.h>
#include <string.h>

#include "acp/params.h"
#include "acp/view.h"
#include "base/clock.h"
#include "tool/spill.h"

/* agent-shell reads only the first page. */
enum { SESSIONS_PER_PAGE = 200 };

struct session_page {
    struct buf *sessions;
    size_t count;
    int64_t last_time, last_key;
    bool has_more;
};

static void append_member(struct buf *out, const char *opening, const char *text)
{
    if (!text)
        return;
    buf_puts(out, opening);
    json_append_string(out, text, strlen(text));
}

/* Written straight to text: agent-shell lists at start and twice in every turn. */
static bool list_one(void *ctx, const struct session_info *info)
{
    struct session_page *page = ctx;
    page->has_more = page->count == SESSIONS_PER_PAGE;
    if (page->has_more)
        return false;
    struct buf *out = page->sessions;
    append_member(out, page->count++ ? ",{\"sessionId\":" : "{\"sessionId\":", info->id);
    append_member(out, ",\"cwd\":", info->cwd);
    append_member(out, ",\"title\":", info->title);
    append_member(out, ",\"updatedAt\":", clock_format(info->updated_at).text);
    if (json_array_size(json_get(info->settings, "directories"))) {
        buf_puts(out, ",\"additionalDirectories\":");
        json_append(out, json_get(info->settings, "directories"));
    }
    buf_puts(out, info->archived ? ",\"archived\":true}" : ",\"archived\":false}");
    page->last_time = info->updated_at;
    page->last_key = info->key;
    return true;
}

static bool read_cursor(const char *cursor, struct session_filter *filter, struct error *err)
{
    char *end = NULL;
    if (!cursor)
        return true;
    if (*cursor == 't')
        filter->before_time = strtoll(cursor + 1, &end, 10);
    if (end && *end == 'k')
        filter->before_key = strtoll(end + 1, &end, 10);
    return (filter->before_key > 0 && end && !*end) ||
           fail(err, ERR_INVALID, "`cursor` must be the `nextCursor` of an earlier page.");
}

static bool read_filter(const json_t *params, struct session_filter *filter, struct error *err)
{
    const char *cursor = NULL, *archived = "exclude";
    if (!param_path(params, "cwd", OPTIONAL, &filter->cwd, err) ||
        !param_string(params, "cursor", OPTIONAL, &cursor, err) ||
        !param_string(params, "archived", OPTIONAL, &archived, err) || !read_cursor(cursor, filter, err))
        return false;
    filter->archived = str_equal(archived, "include") ? ARCHIVED_INCLUDE
                       : str_equal(archived, "only")  ? ARCHIVED_ONLY
                                                      : ARCHIVED_EXCLUDE;
    return filter->archived != ARCHIVED_EXCLUDE || str_equal(archived, "exclude") ||
           fail(err, ERR_INVALID, "`archived` must be exclude, include or only.");
}

bool session_methods_append_list(struct buf *out, struct server *server, const json_t *params,
                                 struct error *err)
{
    struct session_filter filter = {0};
    struct session_page page = {.sessions = out};
    struct store *store = read_filter(params, &filter, err) ? server_store(server, err) : NULL;
    buf_puts(out, "{\"sessions\":[");
    if (!store || !store_list_sessions(store, &filter, list_one, &page, err))
        return false;
    buf_putc(out, ']');
    if (page.has_more)
        buf_printf(out, ",\"nextCursor\":\"t%" PRId64 "k%" PRId64 "\"", page.last_time, page.last_key);
    buf_putc(out, '}');
    return true;
}

static bool on_list(const struct call *call, struct error *err)
{
    AUTO_BUF struct buf result = {0};
    if (!session_methods_append_list(&result, call->server, call->params, err))
        return false;
    struct buf *out = rpc_output(call->server->rpc);
    buf_puts(out, "{\"jsonrpc\":\"2.0\",\"id\":");
    json_append(out, call->id);
    buf_puts(out, ",\"result\":");
    buf_add(out, result.data, result.length);
    buf_puts(out, "}\n");
    return true;
}

static struct view *open_view(const struct call *call)
{
    return view_find(call->server, json_get_string(call->params, "sessionId"));
}

static bool close_and_reply(const struct call *call)
{
    if (open_view(call))
        view_close(open_view(call));
    return call_reply(call, json_object());
}

static bool on_close(const struct call *call, struct error *err)
{
    const char *id;
    return param_string(call->params, "sessionId", REQUIRED, &id, err) && close_and_reply(call);
}

/* A delegate belongs to its parent's turn. */
static struct session *listed_session_of(const struct call *call, struct error *err)
{
    struct session *session = session_of_call(call, err);
    if (!session || !str_equal(session_info(session)->parent_kind, "delegate"))
        return session;
    error_set(err, ERR_INVALID, "That session is a delegate's, and goes with its parent.");
    session_close(session);
    return NULL;
}

static bool on_delete(const struct call *call, struct error *err)
{
    AUTO_SESSION struct session *session = listed_session_of(call, err);
    if (!session)
        return err->kind == ERR_NOT_FOUND && close_and_reply(call);
    /* A delete that another process's turn refuses must leave the session open here. */
    struct view *view = open_view(call);
    if (view && !session_is_locked(view->session) && !session_lock(session, err) &&
        err->kind != ERR_NOT_FOUND)
        return false;
    if (view)
        view_close(view);
    json_auto_t *family = store_read_family(session_store(session), session_id(session), err);
    if (!(family && session_delete(session, err)) && err->kind != ERR_NOT_FOUND)
        return false;
    spill_remove(family);
    return call_reply(call, json_object());
}

static bool on_archive(const struct call *call, struct error *err)
{
    bool archived = str_equal(call->method, "session/archive");
    AUTO_SESSION struct session *session = listed_session_of(call, err);
    if (!session || !store_set_archived(session_store(session), session_id(session), archived, err))
        return false;
    return archived ? close_and_reply(call) : call_reply(call, json_object());
}

static bool on_set_title(const struct call *call, struct error *err)
{
    const json_t *title = json_get(call->params, "title");
    if (!json_is_string(title))
        return fail(err, ERR_INVALID, "`title` must be a string.");
    AUTO_SESSION struct session *session = listed_session_of(call, err);
    if (!session || !session_rename(session, json_string_value(title), json_string_length(title), err))
        return false;
    struct view *view = open_view(call);
    if (view && session_refresh(view->session, err))
        view_show_title(view);
    return call_reply(call, json_pack("{s:o}", "title", json_text(session_info(session)->title)));
}

const struct method session_methods[] = {
    {"session/list", on_list, V1_V2},
    {"session/close", on_close, V1_V2},
    {"session/delete", on_delete, V1_V2},
    {"session/archive", on_archive, V1_V2},
    {"session/unarchive", on_archive, V1_V2},
    {"session/set_title", on_set_title, V1_V2},
    {0},
};
