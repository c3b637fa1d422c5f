/* Hermes Agent's state.db. It compacts by writing a summary and copies of the messages that it keeps, in the
 * same session or in a new one. Here such a chain becomes one session that holds each message once. */
#include <string.h>

#include "exchange/import/formats/formats.h"

struct lineage {
    json_t *sessions;   /* by id */
    json_t *successors; /* an id -> the session that continues it after a compaction */
};

struct hermes {
    struct foreign foreign;
    struct database *db;
    const struct import_sink *sink;
    json_t *context;   /* the rows that the model saw, without summaries; each has its `message` */
    json_t *summaries; /* a set: the keys of the summaries so far */
    json_t *archived;  /* "key time" of a message that a compaction has passed -> its row */
};

static void hermes_free(struct hermes *h)
{
    foreign_free(&h->foreign);
    json_decref(h->context);
    json_decref(h->summaries);
    json_decref(h->archived);
}

static bool recognizes(struct database *db)
{
    return database_has_column(db, "sessions", "started_at") &&
           database_has_column(db, "messages", "session_id");
}

/* Rows */

static json_t *content_of(const json_t *row)
{
    static const char marker[] = "\0json:";
    const size_t skipped = sizeof marker - 1;
    const json_t *content = json_get(row, "content");
    const char *bytes = json_string_value(content);
    size_t length = json_string_length(content);
    json_auto_t *parts = length > skipped && memcmp(bytes, marker, skipped) == 0
                             ? json_parse(bytes + skipped, length - skipped, NULL)
                             : NULL;
    json_t *blocks = foreign_content(parts ? parts : content);
    json_auto_t *items = json_array_size(blocks) ? NULL : database_parse(row, "codex_message_items");
    json_each(items, i, item) {
        json_auto_t *more = foreign_content(json_get(item, "content"));
        json_array_extend(blocks, more);
    }
    return blocks;
}

/* Rows have no id that lasts through a compaction. A copy may have a shortened result or shortened arguments,
 * so calls are known by their ids alone. */
static json_t *key_of(const json_t *row)
{
    json_auto_t *identity = json_pack("[O?,O*]", json_get(row, "role"), json_get(row, "tool_call_id"));
    json_each(json_get(row, "tool_calls"), i, call)
        json_array_append(identity, json_get(call, json_get(call, "id") ? "id" : "call_id"));
    if (json_array_size(identity) == 1)
        json_array_append(identity, json_get(row, "content"));
    return json_string(archive_content_id(identity).text);
}

static bool opens_summary(const char *text)
{
    return str_starts(text, "[CONTEXT COMPACTION") || str_starts(text, "[CONTEXT SUMMARY]:");
}

static void set_text(json_t *blocks, size_t index, const char *text, size_t length)
{
    if (length)
        json_array_set_new(blocks, index, content_text_block(json_textn(text, length)));
    else
        json_array_remove(blocks, index);
}

/* Hermes often merges a summary into the first message that it keeps. This takes it out of `blocks`, which
 * then hold that message as it was, and returns its text. NULL if there is none. */
static json_t *take_merged_summary(json_t *blocks)
{
    static const char header[] = "[PRIOR CONTEXT — for reference only; not a new message]\n";
    static const char divider[] = "\n\n[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\n";
    static const char ending[] = "respond to the message below, not the summary above ---";
    json_auto_t *first = json_ref(json_array_get(blocks, 0));
    const char *text = json_get_string(first, "text"), *found = NULL;
    if (opens_summary(text) && (found = strstr(text, ending))) { /* older versions put it first */
        const char *end = found + strlen(ending), *own = end + strspn(end, "\n");
        set_text(blocks, 0, own, strlen(own));
        return json_textn(text, (size_t)(end - text));
    }
    json_auto_t *last = json_ref(json_array_last(blocks));
    const char *tail = json_get_string(last, "text");
    for (const char *at = tail; at && (at = strstr(at, divider)); at++)
        found = at;
    if (!found || !str_starts(text, header) || (first == last && found < text + strlen(header)))
        return NULL;
    const char *start = first == last ? text + strlen(header) : tail;
    set_text(blocks, json_array_size(blocks) - 1, start, (size_t)(found - start));
    if (first != last)
        set_text(blocks, 0, text + strlen(header), strlen(text) - strlen(header));
    return json_text(found + strlen(divider));
}

/* A summary becomes a row {summary, key, timestamp} of its own. A copy of an earlier one is left out. */
static void add_summary_row(struct hermes *h, json_t *rows, const json_t *row, const json_t *content)
{
    json_t *blocks = foreign_content(content);
    AUTO_FREE char *key = xasprintf("summary %s", archive_content_id(blocks).text);
    json_auto_t *summary =
        json_pack("{s:o,s:s,s:O*}", "summary", blocks, "key", key, "timestamp", json_get(row, "timestamp"));
    if (!json_get(h->summaries, key))
        json_array_append(rows, summary);
    json_put(h->summaries, key, json_true());
}

/* Returns whether `row` holds a message too. */
static bool take_summaries(struct hermes *h, json_t *rows, json_t *row)
{
    json_t *blocks = json_get(row, "content");
    bool found = false;
    if (json_member_is(row, "role", "tool"))
        return true;
    for (json_t *text; (text = take_merged_summary(blocks)); json_decref(text)) {
        add_summary_row(h, rows, row, text);
        found = true;
    }
    if (!found && (json_get_int(row, "_compressed_summary", 0) ||
                   opens_summary(json_get_string(json_array_get(blocks, 0), "text")))) {
        add_summary_row(h, rows, row, blocks);
        json_array_clear(blocks);
        found = true;
    }
    return !found || json_array_size(blocks) || json_array_size(json_get(row, "tool_calls"));
}

/* The rows that were not undone, decoded, each with a `key`. */
static json_t *read_rows(struct hermes *h, const char *session)
{
    json_auto_t *all = database_rows(h->db, "SELECT * FROM messages WHERE session_id = ? ORDER BY id",
                                     session, "api_content");
    json_t *rows = json_array();
    json_each(all, i, row) {
        if (!json_get_int(row, "active", 1) && !json_get_int(row, "compacted", 0))
            continue;
        json_put(row, "content", content_of(row));
        json_put(row, "tool_calls", database_parse(row, "tool_calls"));
        struct session_info *info = &h->foreign.archive.info;
        if (foreign_time(row, "timestamp", 1000) > info->updated_at)
            info->updated_at = foreign_time(row, "timestamp", 1000);
        if (take_summaries(h, rows, row)) {
            json_put(row, "key", key_of(row));
            json_array_append(rows, row);
        }
    }
    return rows;
}

/* Messages */

static void add_reactions(json_t *message, const json_t *row)
{
    json_auto_t *metadata = database_parse(row, "display_metadata");
    json_auto_t *inner = json_is_string(metadata)
                             ? json_parse(json_string_value(metadata), json_string_length(metadata), NULL)
                             : NULL;
    json_t *reactions = json_array();
    json_each(json_get(inner ? inner : metadata, "reactions"), i, given) {
        const char *author = json_get_string(given, "author");
        int64_t time = foreign_time(given, "at", 1000);
        json_array_append_new(reactions,
                              json_pack("{s:s,s:O?,s:I}", "author", author ? author : "user", "emoji",
                                        json_get(given, "emoji"), "time",
                                        (json_int_t)(time ? time : foreign_time(row, "timestamp", 1000))));
    }
    if (json_array_size(reactions))
        json_object_set(message, "reactions", reactions);
    json_decref(reactions);
}

/* A tool's result is JSON, which tells of a failure in one of three ways. */
static bool reports_failure(const json_t *content)
{
    const json_t *text = json_get(json_array_get(content, 0), "text");
    const struct span result = {json_string_value(text), json_string_length(text)};
    const struct span code = span_member(result, "exit_code"), error = span_member(result, "error");
    if (code.start && !span_is(code, "null"))
        return !span_is(code, "0");
    return span_is(span_member(result, "success"), "false") ||
           (error.length > strlen("\"\"") && *error.start == '"');
}

static void add_message(struct hermes *h, json_t *row, const char *model)
{
    const json_t *content = json_get(row, "content");
    struct foreign_origin origin = {json_get_string(row, "key"), foreign_time(row, "timestamp", 1000)};
    const char *name = json_get_string(row, "role");
    enum role role;
    if (!message_parse_role(name, &role)) {
        AUTO_FREE char *reason = xasprintf("message %lld has the unknown role \"%.64s\"",
                                           (long long)json_get_int(row, "id", 0), name ? name : "");
        if (!str_equal(name, "session_meta"))
            h->sink->skipped(h->sink->ctx, database_path(h->db), 0, reason);
        return;
    }
    json_t *message = role == ROLE_TOOL
                          ? foreign_add_result(&h->foreign, origin, json_get_string(row, "tool_call_id"),
                                               content, reports_failure(content))
                          : foreign_add(&h->foreign, role, origin, content);
    if (role == ROLE_ASSISTANT) {
        foreign_add_reasoning(message, json_get(row, json_string_length(json_get(row, "reasoning_content"))
                                                         ? "reasoning_content"
                                                         : "reasoning"));
        foreign_add_openai_calls(message, json_get(row, "tool_calls"));
        json_put(message, "model", json_text(model));
    }
    if (json_member_is(row, "display_kind", "hidden") ||
        str_starts(json_get_string(json_array_get(content, 0), "text"),
                   "[Your active task list was preserved"))
        json_put(message, "audience", json_pack("[s]", "assistant"));
    add_reactions(message, row);
    json_object_set(row, "message", message);
    json_array_append(h->context, row);
}

/* Compactions */

/* Its text, without the notes that a compaction leaves in place of images and calls. */
static struct id text_id(const json_t *row)
{
    json_auto_t *texts = json_array();
    json_each(json_get(row, "content"), i, block) {
        const char *text = json_get_string(block, "text");
        if (!str_starts(text, "[Attached image") && !str_equal(text, "(tool call removed)"))
            json_array_append(texts, json_get(block, "text"));
    }
    return archive_content_id(texts);
}

static bool is_copy(const json_t *row, const json_t *original)
{
    if (!row || !original || !json_equal(json_get(row, "role"), json_get(original, "role")))
        return false;
    if (json_equal(json_get(row, "key"), json_get(original, "key")))
        return true;
    /* A copy loses the calls that have no result. */
    const json_t *call = json_array_get(json_get(row, "tool_calls"), 0);
    if (call)
        return json_array_find(json_get(original, "tool_calls"), "id", json_get_string(call, "id")) != NULL;
    return !json_member_is(row, "role", "tool") && str_equal(text_id(row).text, text_id(original).text);
}

/* How many rows from `from` on repeat the context from `*at` on, which is moved past them. */
static size_t count_copies(const struct hermes *h, const json_t *rows, size_t from, size_t *at)
{
    size_t count = 0;
    for (const json_t *original; (original = json_array_get(h->context, *at)); ++*at) {
        if (is_copy(json_array_get(rows, from + count), original))
            count++;
        else if ((!count && *at) ||
                 !json_member_is(original, "role", "tool")) /* a result without its call is not copied */
            break;
    }
    return count;
}

/* The summary at `at` stands between copies of the context's first `head` messages and copies of its last
 * ones. Returns how many of the latter there are. */
static size_t add_summary(struct hermes *h, const json_t *rows, size_t at, size_t head)
{
    const json_t *row = json_array_get(rows, at);
    const struct foreign_origin origin = {json_get_string(row, "key"), foreign_time(row, "timestamp", 1000)};
    json_t *summary = foreign_add(&h->foreign, ROLE_SUMMARY, origin, json_get(row, "summary"));
    size_t start = head, copies = 0;
    for (size_t end = start; start < json_array_size(h->context); end = ++start) {
        const size_t count = count_copies(h, rows, at + 1, &end);
        if (end == json_array_size(h->context)) {
            copies = count;
            break;
        }
    }
    json_t *context = json_array();
    json_each(h->context, i, kept) {
        json_t *message = json_get(kept, "message");
        if (i == start)
            json_object_set(summary, "keepFrom", json_get(message, "externalId"));
        if (i >= start && is_copy(json_array_get(rows, at + 1 + i - start), kept))
            add_reactions(message, json_array_get(rows, at + 1 + i - start));
        if (i < head || i >= start)
            json_array_append(context, kept);
    }
    json_decref(h->context);
    h->context = context;
    return copies;
}

/* A copy that kept its time is known wherever it stands. */
static void add_unless_copy(struct hermes *h, json_t *row, bool is_last_session, const char *model)
{
    AUTO_FREE char *stamp = xasprintf("%s %f", json_get_string(row, "key"), foreign_number(row, "timestamp"));
    json_t *original = json_get(h->archived, stamp), *last = json_array_last(h->foreign.messages);
    if (original) {
        json_t *message = json_get(original, "message");
        add_reactions(message, row);
        if (message_role(last) == ROLE_SUMMARY && !json_get(last, "keepFrom"))
            json_object_set(last, "keepFrom", json_get(message, "externalId"));
        json_array_append(h->context, original);
        return;
    }
    add_message(h, row, model);
    if (json_get(row, "message") && (!is_last_session || !json_get_int(row, "active", 1)))
        json_object_set(h->archived, stamp, row);
}

static void add_session(struct hermes *h, const json_t *session, bool is_last)
{
    json_auto_t *rows = read_rows(h, json_get_string(session, "id"));
    for (size_t at = 0; at < json_array_size(rows); at++) {
        size_t head = 0;
        const size_t copies = count_copies(h, rows, at, &head);
        if (json_get(json_array_get(rows, at + copies), "summary"))
            at += copies + add_summary(h, rows, at + copies, copies ? head : 0);
        else
            add_unless_copy(h, json_array_get(rows, at), is_last, json_get_string(session, "model"));
    }
}

/* Sessions */

enum relation { RELATION_NONE, RELATION_BRANCH, RELATION_SUBAGENT, RELATION_CONTINUATION };

static const json_t *parent_of(const struct lineage *lineage, const json_t *session)
{
    const char *id = json_get_string(session, "parent_session_id");
    return id ? json_get(lineage->sessions, id) : NULL;
}

static enum relation relation_of(const struct lineage *lineage, const json_t *session)
{
    static const char resets[] = "session_reset session_switch idle daily suspended resume_pending_expired";
    const json_t *parent = parent_of(lineage, session), *config = json_get(session, "model_config");
    const char *id = json_get_string(parent, "id"), *ending = json_get_string(parent, "end_reason");
    if (!parent)
        return RELATION_NONE;
    if (json_member_is(config, "_branched_from", id))
        return RELATION_BRANCH;
    if (json_member_is(config, "_reset_from", id))
        return RELATION_NONE;
    if (json_member_is(config, "_delegate_from", id) || json_member_is(session, "source", "tool"))
        return RELATION_SUBAGENT;
    if (str_equal(ending, "branched"))
        return RELATION_BRANCH;
    if (str_is_listed(ending, resets) &&
        str_equal(json_get_string(session, "session_key"), json_get_string(parent, "session_key")))
        return RELATION_NONE;
    /* An older subagent has no marker, and its parent may have been compacted since. */
    bool is_peer =
        !json_member_is(session, "source", "subagent") || json_member_is(parent, "source", "subagent");
    return str_equal(ending, "compression") && is_peer ? RELATION_CONTINUATION : RELATION_SUBAGENT;
}

static const json_t *successor_of(const struct lineage *lineage, const json_t *session)
{
    return json_get(lineage->successors, json_get_string(session, "id"));
}

static const json_t *root_of(const struct lineage *lineage, const json_t *session)
{
    for (const json_t *parent;
         (parent = parent_of(lineage, session)) && successor_of(lineage, parent) == session;)
        session = parent;
    return session;
}

static void take_info(struct session_info *info, const json_t *session)
{
    const char *cwd = json_get_string(session, "cwd"), *title = json_get_string(session, "title");
    cwd = str_starts(cwd, "/") ? cwd : json_get_string(json_get(session, "model_config"), "cwd");
    if (str_starts(cwd, "/"))
        str_assign(&info->cwd, cwd);
    if (title)
        str_assign(&info->title, title);
    info->archived = json_get_int(session, "archived", 0) != 0;
}

static bool read_chain(struct database *db, const struct lineage *lineage, const json_t *root,
                       const struct import_sink *sink, struct error *err)
{
    CLEANUP(hermes_free)
    struct hermes h = {.db = db,
                       .sink = sink,
                       .context = json_array(),
                       .summaries = json_object(),
                       .archived = json_object()};
    foreign_init(&h.foreign, hermes_format.agent, database_path(db));
    h.foreign.archive.info.created_at = foreign_time(root, "started_at", 1000);
    enum relation relation = relation_of(lineage, root);
    if (relation != RELATION_NONE)
        foreign_set_parent(&h.foreign, json_get_string(root_of(lineage, parent_of(lineage, root)), "id"),
                           relation == RELATION_SUBAGENT ? "delegate" : "fork");
    double input = 0, output = 0, cost = 0;
    for (const json_t *session = root; session; session = successor_of(lineage, session)) {
        take_info(&h.foreign.archive.info, session);
        add_session(&h, session, !successor_of(lineage, session));
        input += foreign_number(session, "input_tokens") + foreign_number(session, "cache_read_tokens") +
                 foreign_number(session, "cache_write_tokens");
        output += foreign_number(session, "output_tokens");
        cost +=
            foreign_number(session, foreign_number(session, "actual_cost_usd") > 0 ? "actual_cost_usd"
                                                                                   : "estimated_cost_usd");
    }
    foreign_share_usage(h.foreign.messages, input, output, cost);
    h.foreign.archive.has_usage_total = true;
    return database_check(db, err) && foreign_deliver(&h.foreign, json_get_string(root, "id"), sink, err);
}

static bool read_source(struct database *db, const struct import_sink *sink, struct error *err)
{
    json_auto_t *rows =
        database_rows(db, "SELECT * FROM sessions ORDER BY started_at, id", NULL, "system_prompt");
    json_auto_t *sessions = json_object();
    json_auto_t *successors = json_object();
    const struct lineage lineage = {sessions, successors};
    json_each(rows, i, row) {
        const char *id = json_get_string(row, "id");
        if (!id || json_get(sessions, id))
            continue;
        json_put(row, "model_config", database_parse(row, "model_config"));
        json_object_set(sessions, id, row);
    }
    const char *id;
    json_t *session;
    /* A session continues only one that is not already its own descendant, so no chain is a loop. */
    json_object_foreach(sessions, id, session)
        if (relation_of(&lineage, session) == RELATION_CONTINUATION &&
            root_of(&lineage, parent_of(&lineage, session)) != session)
            json_object_set(successors, json_get_string(session, "parent_session_id"), session);
    size_t done = 0;
    json_object_foreach(sessions, id, session) {
        import_note_progress(sink, done++, json_object_size(sessions));
        if (root_of(&lineage, session) == session && !read_chain(db, &lineage, session, sink, err))
            return false;
    }
    return database_check(db, err);
}

const struct import_format hermes_format = {
    .agent = "hermes",
    .name = "Hermes Agent",
    .recognizes_database = recognizes,
    .read_database = read_source,
    .places = {{"HERMES_HOME", ".hermes", "/state.db", false},
               {"HERMES_HOME", ".hermes", "/profiles/*/state.db", false}},
};
