/* The `_stet/` methods. They work on any stored session, open or not, with no model configured. */
#include "acp/params.h"
#include "acp/view.h"
#include "exchange/import/chat_messages.h"
#include "session/history.h"
#include "store/search/search.h"

enum {
    EXTENSION_VERSION = 1,
    DEFAULT_PAGE = 1000,
    DEFAULT_REVISIONS = 100,
    DEFAULT_HITS = 20,
    MOST_HITS = 1000
};

json_t *extension_capabilities(void)
{
    return json_pack("{s:{s:i}}", "stet", "version", EXTENSION_VERSION);
}

/* Changes */

/* Returns the result, less its `revision`. */
typedef json_t *change_fn(struct session *session, const json_t *params, int64_t expected, struct error *err);

static bool run_change(const struct call *call, change_fn *change, bool only_appends, struct error *err)
{
    int64_t expected = CURRENT_REVISION;
    if (!param_count(call->params, "expectedRevision", OPTIONAL, 0, &expected, err))
        return false;
    AUTO_SESSION struct session *own = session_of_call(call, err);
    if (!own)
        return false;
    /* With a session of its own, this is one more writer: a turn in this very process keeps it out too. */
    struct view *view = view_find(call->server, session_id(own));
    const struct backend *backend = call->server->backend;
    bool joins_turn = view && only_appends && backend->accepts_append && backend->accepts_append(view);
    struct session *session = joins_turn ? view->session : own;

    if (!session_lock(session, err))
        return false;
    int64_t before = session_info(session)->revision;
    json_t *result = change(session, call->params, expected, err);
    session_unlock(session);
    if (!result)
        return false;
    json_put(result, "revision", json_integer(session_info(session)->revision));
    view_note_change(call->server, session_id(session), before);
    return call_reply(call, result);
}

static json_t *with_ids(json_t *ids)
{
    return ids ? json_pack("{s:o}", "ids", ids) : NULL;
}

/* A new reference to `messages`, in stet's own shape. */
static json_t *read_messages(const json_t *params, enum history_match *match, struct error *err)
{
    const char *format = "stet";
    const json_t *messages = json_get(params, "messages");
    if (!param_string(params, "format", OPTIONAL, &format, err))
        return NULL;
    *match = str_equal(format, "openai") ? MATCH_OUTLINE : MATCH_WHOLE;
    if (*match == MATCH_WHOLE && !str_equal(format, "stet"))
        error_set(err, ERR_INVALID, "`format` must be \"stet\" or \"openai\".");
    else if (!json_is_array(messages))
        error_set(err, ERR_INVALID, "`messages` must be a list.");
    else
        return *match == MATCH_OUTLINE ? chat_messages_convert(messages, err) : json_ref(messages);
    return NULL;
}

static json_t *save(struct session *session, const json_t *params, int64_t expected, struct error *err)
{
    enum history_match match;
    json_auto_t *messages = read_messages(params, &match, err);
    return messages ? with_ids(history_replace(session, messages, match, expected, err)) : NULL;
}

static json_t *append(struct session *session, const json_t *params, int64_t expected, struct error *err)
{
    enum history_match match;
    json_auto_t *messages = read_messages(params, &match, err);
    return messages ? with_ids(history_append(session, messages, expected, err)) : NULL;
}

static bool on_save(const struct call *call, struct error *err)
{
    return run_change(call, save, false, err);
}

static bool on_append(const struct call *call, struct error *err)
{
    return run_change(call, append, true, err);
}

static bool on_react(const struct call *call, struct error *err)
{
    struct reaction reaction = {.author = "user"};
    if (!param_string(call->params, "messageId", REQUIRED, &reaction.message_id, err) ||
        !param_string(call->params, "emoji", json_object_get(call->params, "emoji") ? OPTIONAL : REQUIRED,
                      &reaction.emoji, err))
        return false;
    AUTO_SESSION struct session *session = session_of_call(call, err);
    json_t *reactions = session ? session_react(session, &reaction, err) : NULL;
    return reactions && call_reply(call, json_pack("{s:o}", "reactions", reactions));
}

/* Reading */

static bool read_anchor(const json_t *params, struct page_query *query, struct error *err)
{
    static const char *const keys[] = {
        [PAGE_AFTER] = "after", [PAGE_BEFORE] = "before", [PAGE_AROUND] = "around"};
    bool latest = false;
    if (!param_flag(params, "latest", &latest, err))
        return false;
    query->from = latest ? PAGE_LATEST : PAGE_FIRST;
    for (unsigned from = PAGE_AFTER; from <= PAGE_AROUND; from++) {
        if (!json_get(params, keys[from]))
            continue;
        if (query->from != PAGE_FIRST)
            return fail(err, ERR_INVALID, "Give only one of `after`, `before`, `around` and `latest`.");
        if (!param_string(params, keys[from], REQUIRED, &query->anchor, err))
            return false;
        query->from = from;
    }
    return true;
}

static bool on_messages(const struct call *call, struct error *err)
{
    struct page_query query = {.revision = CURRENT_REVISION, .limit = DEFAULT_PAGE};
    const char *view = "transcript";
    if (!param_string(call->params, "view", OPTIONAL, &view, err) ||
        !param_count(call->params, "revision", OPTIONAL, 0, &query.revision, err) ||
        !param_count(call->params, "limit", OPTIONAL, 1, &query.limit, err) ||
        !read_anchor(call->params, &query, err))
        return false;
    if (!store_parse_view(view, &query.view))
        return fail(err, ERR_INVALID, "`view` must be transcript, model or audit.");
    AUTO_SESSION struct session *session = session_of_call(call, err);
    json_t *page = session ? store_read_page(session_store(session), session_id(session), &query, err) : NULL;
    return page && call_reply(call, page);
}

static bool on_revisions(const struct call *call, struct error *err)
{
    int64_t limit = DEFAULT_REVISIONS, before = INT64_MAX;
    if (!param_count(call->params, "limit", OPTIONAL, 1, &limit, err) ||
        !param_count(call->params, "before", OPTIONAL, 0, &before, err))
        return false;
    AUTO_SESSION struct session *session = session_of_call(call, err);
    json_t *revisions =
        session ? store_read_revisions(session_store(session), session_id(session), before, limit, err)
                : NULL;
    if (!revisions)
        return false;
    bool has_more = json_get_int(json_array_last(revisions), "revision", 0) > 1;
    return call_reply(call, json_pack("{s:o,s:b}", "revisions", revisions, "hasMore", has_more));
}

static bool on_search(const struct call *call, struct error *err)
{
    const json_t *text = json_get(call->params, "query");
    struct search_query query = {
        .text = json_string_value(text), .length = json_string_length(text), .limit = DEFAULT_HITS};
    if (!query.text)
        return fail(err, ERR_INVALID, "`query` must be a string.");
    if (!param_string(call->params, "sessionId", OPTIONAL, &query.session_id, err) ||
        !param_path(call->params, "cwd", OPTIONAL, &query.cwd, err) ||
        !param_count(call->params, "limit", OPTIONAL, 1, &query.limit, err) ||
        !search_read_filters(call->params, &query, err))
        return false;
    if (json_get(call->params, "match") &&
        !search_parse_match(json_get_string(call->params, "match"), &query.match))
        return fail(err, ERR_INVALID, "`match` must be \"all\" or \"best\".");
    query.limit = query.limit < MOST_HITS ? query.limit : MOST_HITS;
    struct store *store = server_store(call->server, err);
    json_t *hits = store ? store_search(store, &query, err) : NULL;
    return hits && call_reply(call, json_pack("{s:o}", "hits", hits));
}

const struct method extension_methods[] = {
    {"_stet/session/save", on_save, V1_V2},
    {"_stet/session/append", on_append, V1_V2},
    {"_stet/session/messages", on_messages, V1_V2},
    {"_stet/session/revisions", on_revisions, V1_V2},
    {"_stet/message/react", on_react, V1_V2},
    {"_stet/search", on_search, V1_V2},
    {0},
};
