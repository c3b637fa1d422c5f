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
    json_t *messages; /* so far, without the summaries */
    json_t *keys;     /* for each of those, a hash that its copies have too */
    json_t *archived; /* "key time" of a message that a compaction has passed -> the message */
};

static void hermes_free(struct hermes *h)
{
    foreign_free(&h->foreign);
    json_decref(h->messages);
    json_decref(h->keys);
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

/* A copy may have a shortened result or shortened arguments, so calls are known by their ids alone. */
static json_t *key_of(const json_t *row)
{
    json_auto_t *identity = json_pack("[O?,O*]", json_get(row, "role"), json_get(row, "tool_call_id"));
    json_each(json_get(row, "tool_calls"), i, call)
        json_array_append(identity, json_get(call, json_get(call, "id") ? "id" : "call_id"));
    if (json_array_size(identity) == 1)
        json_array_append(identity, json_get(row, "content"));
    return json_string(archive_content_id(identity).text);
}

static bool is_summary(const json_t *row)
{
    const char *text = json_string_value(json_get(json_array_get(json_get(row, "content"), 0), "text"));
    return !json_member_is(row, "role", "tool") &&
           (json_get_int(row, "_compressed_summary", 0) || str_starts(text, "[CONTEXT COMPACTION") ||
            str_starts(text, "[CONTEXT SUMMARY]:"));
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
        json_put(row, "key", key_of(row));
        json_array_append(rows, row);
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

static json_t *add_message(struct hermes *h, const json_t *row, const json_t *content, const char *model)
{
    struct foreign_origin origin = {json_get_string(row, "key"), foreign_time(row, "timestamp", 1000)};
    const char *name = json_get_string(row, "role");
    enum role role;
    if (!message_parse_role(name, &role)) {
        AUTO_FREE char *reason = xasprintf("message %lld has the unknown role \"%.64s\"",
                                           (long long)json_get_int(row, "id", 0), name ? name : "");
        if (!str_equal(name, "session_meta"))
            h->sink->skipped(h->sink->ctx, database_path(h->db), 0, reason);
        return NULL;
    }
    json_t *message =
        role == ROLE_TOOL
            ? foreign_add_result(&h->foreign, origin, json_get_string(row, "tool_call_id"), content, false)
            : foreign_add(&h->foreign, role, origin, content);
    if (role == ROLE_ASSISTANT) {
        foreign_add_reasoning(message, json_get(row, json_string_length(json_get(row, "reasoning_content"))
                                                         ? "reasoning_content"
                                                         : "reasoning"));
        foreign_add_openai_calls(message, json_get(row, "tool_calls"));
        json_put(message, "model", json_text(model));
    }
    if (json_member_is(row, "display_kind", "hidden"))
        json_put(message, "audience", json_pack("[s]", "assistant"));
    add_reactions(message, row);
    json_array_append(h->messages, message);
    json_array_append(h->keys, json_get(row, "key"));
    return message;
}

/* How many rows from `from` on repeat, in order, the messages from `start` on. */
static size_t count_copies(const struct hermes *h, const json_t *rows, size_t from, size_t start)
{
    size_t count = 0;
    while (json_equal(json_get(json_array_get(rows, from + count), "key"),
                      json_array_get(h->keys, start + count)))
        count++;
    return count;
}

/* Returns how many of the rows after it are copies of the last messages, which it keeps instead. */
static size_t add_summary(struct hermes *h, const json_t *rows, size_t at, const char *model)
{
    const json_t *row = json_array_get(rows, at);
    AUTO_FREE char *key = xasprintf("summary %s", archive_content_id(json_get(row, "content")).text);
    struct foreign_origin origin = {key, foreign_time(row, "timestamp", 1000)};
    json_t *summary = foreign_add(&h->foreign, ROLE_SUMMARY, origin, json_get(row, "content"));
    /* It may have been merged into the first of the kept messages. */
    bool has_calls = json_array_size(json_get(row, "tool_calls")) > 0;
    const size_t from = has_calls ? at : at + 1, count = json_array_size(h->messages);
    for (size_t start = 0; start < count; start++) {
        if (count_copies(h, rows, from, start) != count - start)
            continue;
        json_object_set(summary, "keepFrom", json_get(json_array_get(h->messages, start), "externalId"));
        for (size_t i = start; i < count; i++)
            add_reactions(json_array_get(h->messages, i), json_array_get(rows, from + i - start));
        return from + (count - start) - (at + 1);
    }
    if (has_calls)
        add_message(h, row, NULL, model);
    return 0;
}

/* A copy that kept its time is known wherever it stands. */
static void add_unless_copy(struct hermes *h, const json_t *row, bool is_last_session, const char *model)
{
    AUTO_FREE char *stamp = xasprintf("%s %f", json_get_string(row, "key"), foreign_number(row, "timestamp"));
    json_t *original = json_get(h->archived, stamp), *last = json_array_last(h->foreign.messages);
    if (original) {
        add_reactions(original, row);
        if (message_role(last) == ROLE_SUMMARY && !json_get(last, "keepFrom"))
            json_object_set(last, "keepFrom", json_get(original, "externalId"));
        return;
    }
    json_t *message = add_message(h, row, json_get(row, "content"), model);
    if (!is_last_session || !json_get_int(row, "active", 1))
        json_put(h->archived, stamp, json_ref(message));
}

static void add_session(struct hermes *h, const json_t *session, bool is_last)
{
    const char *model = json_get_string(session, "model");
    json_auto_t *rows = read_rows(h, json_get_string(session, "id"));
    for (size_t at = 0; at < json_array_size(rows); at++) {
        /* Before a summary stand copies of the conversation's opening. */
        size_t opening = count_copies(h, rows, at, 0);
        if (is_summary(json_array_get(rows, at + opening)))
            at += opening + add_summary(h, rows, at + opening, model);
        else
            add_unless_copy(h, json_array_get(rows, at), is_last, model);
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
    if (foreign_is_listed(ending, resets) &&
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
    struct hermes h = {
        .db = db, .sink = sink, .messages = json_array(), .keys = json_array(), .archived = json_object()};
    foreign_init(&h.foreign, hermes_format.agent, database_path(db));
    h.foreign.archive.info.created_at = foreign_time(root, "started_at", 1000);
    enum relation relation = relation_of(lineage, root);
    if (relation != RELATION_NONE)
        foreign_set_parent(&h.foreign, json_get_string(root_of(lineage, parent_of(lineage, root)), "id"),
                           relation == RELATION_SUBAGENT ? "delegate" : "fork");
    for (const json_t *session = root; session; session = successor_of(lineage, session)) {
        take_info(&h.foreign.archive.info, session);
        add_session(&h, session, !successor_of(lineage, session));
    }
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
    .places = {{"HERMES_HOME", ".hermes", "/state.db"}, {"HERMES_HOME", ".hermes", "/profiles/*/state.db"}},
};
