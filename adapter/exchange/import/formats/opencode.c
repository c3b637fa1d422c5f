/* opencode's database: messages and their parts, or in newer versions one row for each whole message. */
#include "exchange/import/formats/formats.h"

/* Parts and rows that say nothing to the user or the model. */
static const char bookkeeping[] =
    "step-start step-finish snapshot patch agent retry compaction agent-switched model-switched "
    "location-switched";

struct opencode {
    struct foreign foreign;
    struct database *db;
    const struct import_sink *sink;
    const char *session;
    char *tail_start; /* the first message that the coming summary leaves in the context */
};

static void opencode_free(struct opencode *o)
{
    foreign_free(&o->foreign);
    free(o->tail_start);
}

static bool recognizes(struct database *db)
{
    return database_has_column(db, "session", "directory") &&
           (database_has_column(db, "part", "message_id") ||
            database_has_column(db, "session_message", "seq"));
}

static void skip(struct opencode *o, const char *id, const char *type)
{
    if (str_is_listed(type, bookkeeping))
        return;
    AUTO_FREE char *reason =
        xasprintf("message %.64s of session %.64s has a record of unknown type \"%.64s\"", id, o->session,
                  type ? type : "");
    o->sink->skipped(o->sink->ctx, database_path(o->db), 0, reason);
}

static void add_user(struct opencode *o, const json_t *parts, struct foreign_origin origin)
{
    json_auto_t *typed = json_array();
    json_auto_t *hidden = json_array();
    json_each(parts, i, part) {
        const char *type = json_get_string(part, "type");
        if (str_equal(type, "compaction"))
            str_assign(&o->tail_start, json_get_string(part, "tail_start_id"));
        else if (str_equal(type, "subtask"))
            json_array_append(typed, json_get(part, "prompt"));
        else if (str_equal(type, "text") || str_equal(type, "file"))
            json_array_append(json_get_bool(part, "synthetic") ? hidden : typed, part);
        else
            skip(o, origin.key, type);
    }
    foreign_add_prompt(&o->foreign, origin, typed, (const struct foreign_injection[]){{0}});
    if (json_array_size(hidden))
        foreign_add_injected(&o->foreign, origin, hidden);
}

/* A call that was still pending or running has none. */
static void add_result(struct opencode *o, const json_t *part, struct foreign_origin origin, size_t index)
{
    const json_t *state = json_get(part, "state"), *error = json_get(state, "error");
    bool failed = json_member_is(state, "status", "error");
    if (!failed && !json_member_is(state, "status", "completed"))
        return;
    const json_t *output = json_get(state, json_get(state, "output") ? "output" : "content");
    AUTO_FREE char *key = xasprintf("%s/%zu", origin.key, index);
    int64_t ended = foreign_time(json_get(state, "time"), "end", 1);
    json_t *result =
        foreign_add_result(&o->foreign, (struct foreign_origin){key, ended ? ended : origin.time},
                           json_c_string(FOREIGN_FIRST(part, "callID", "id")),
                           !failed                 ? output
                           : json_is_object(error) ? json_get(error, "message")
                                                   : error,
                           failed);
    foreign_add_content(result, json_get(state, "attachments"));
}

static void describe_reply(json_t *reply, const json_t *data)
{
    const json_t *tokens = json_get(data, "tokens"), *cache = json_get(tokens, "cache");
    const char *model = json_get(data, "model") ? json_get_string(json_get(data, "model"), "id")
                                                : json_get_string(data, "modelID");
    json_put(reply, "model", json_text(model));
    foreign_set_usage(
        reply,
        foreign_number(tokens, "input") + foreign_number(cache, "read") + foreign_number(cache, "write"),
        foreign_number(tokens, "output") + foreign_number(tokens, "reasoning"), foreign_number(data, "cost"));
}

static void add_reply(struct opencode *o, const json_t *data, const json_t *parts,
                      struct foreign_origin origin)
{
    json_t *reply = foreign_add(&o->foreign, ROLE_ASSISTANT, origin, NULL);
    describe_reply(reply, data);
    json_each(parts, i, part) {
        const char *type = json_get_string(part, "type");
        if (str_equal(type, "text") || str_equal(type, "file")) {
            foreign_add_content(reply, part);
        } else if (str_equal(type, "reasoning")) {
            foreign_add_reasoning(reply, json_get(part, "text"));
        } else if (str_equal(type, "tool")) {
            foreign_add_call(reply, json_c_string(FOREIGN_FIRST(part, "callID", "id")),
                             json_c_string(FOREIGN_FIRST(part, "tool", "name")),
                             json_get(json_get(part, "state"), "input"));
            add_result(o, part, origin, i);
        } else {
            skip(o, origin.key, type);
        }
    }
}

/* One that failed or is still being written has replaced nothing. */
static void add_summary(struct opencode *o, const json_t *data, const json_t *parts,
                        struct foreign_origin origin)
{
    if (!json_get(data, "finish") || json_get(data, "error"))
        return;
    json_t *summary = foreign_add(&o->foreign, ROLE_SUMMARY, origin, NULL);
    json_each(parts, i, part)
        if (json_member_is(part, "type", "text"))
            foreign_add_content(summary, part);
    json_put(summary, "keepFrom", json_text(o->tail_start));
    describe_reply(summary, data);
}

static json_t *read_parts(struct opencode *o, const char *message)
{
    json_auto_t *rows =
        database_rows(o->db, "SELECT data FROM part WHERE message_id = ? ORDER BY id", message, NULL);
    json_t *parts = json_array();
    json_each(rows, i, row) {
        json_t *part = database_parse(row, "data");
        json_array_append_new(parts, part ? part : json_null());
    }
    return parts;
}

static void add_with_parts(struct opencode *o, const json_t *data, struct foreign_origin origin)
{
    json_auto_t *parts = read_parts(o, origin.key);
    if (json_member_is(data, "role", "user"))
        add_user(o, parts, origin);
    else if (!json_member_is(data, "role", "assistant"))
        skip(o, origin.key, json_get_string(data, "role"));
    else if (json_get_bool(data, "summary"))
        add_summary(o, data, parts, origin);
    else
        add_reply(o, data, parts, origin);
}

static void add_whole(struct opencode *o, const char *type, const json_t *data, struct foreign_origin origin)
{
    if (str_equal(type, "user")) {
        foreign_add_content(foreign_add(&o->foreign, ROLE_USER, origin, json_get(data, "text")),
                            json_get(data, "files"));
    } else if (str_equal(type, "assistant")) {
        add_reply(o, data, json_get(data, "content"), origin);
    } else if (str_equal(type, "compaction")) {
        if (!json_member_is(data, "status", "running"))
            foreign_add_content(foreign_add(&o->foreign, ROLE_SUMMARY, origin, json_get(data, "summary")),
                                json_get(data, "recent"));
    } else if (json_get(data, "text")) {
        foreign_add_injected(&o->foreign, origin, json_get(data, "text"));
    } else {
        skip(o, origin.key, type);
    }
}

static json_t *read_messages(struct opencode *o)
{
    json_t *rows = NULL;
    if (database_has_column(o->db, "part", "message_id"))
        rows = database_rows(
            o->db,
            "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id",
            o->session, NULL);
    if (json_array_size(rows) || !database_has_column(o->db, "session_message", "seq"))
        return rows;
    json_decref(rows);
    return database_rows(o->db, "SELECT * FROM session_message WHERE session_id = ? ORDER BY seq", o->session,
                         NULL);
}

static bool read_session(struct database *db, const json_t *session, const struct import_sink *sink,
                         struct error *err)
{
    CLEANUP(opencode_free)
    struct opencode o = {.db = db, .sink = sink, .session = json_get_string(session, "id")};
    foreign_init(&o.foreign, opencode_format.agent, database_path(db));
    if (!o.session)
        return true;
    struct session_info *info = &o.foreign.archive.info;
    const char *title = json_get_string(session, "title");
    info->title = str_starts(title, "New session - ") ? NULL : xstrdup(title);
    info->cwd = xstrdup(json_get_string(session, "directory"));
    info->created_at = foreign_time(session, "time_created", 1);
    info->archived = foreign_time(session, "time_archived", 1) != 0;
    foreign_set_parent(&o.foreign, json_get_string(session, "parent_id"), "delegate");

    json_auto_t *undo = database_parse(session, "revert");
    json_auto_t *rows = read_messages(&o);
    json_each(rows, i, row) {
        struct foreign_origin origin = {json_get_string(row, "id"), foreign_time(row, "time_created", 1)};
        json_auto_t *data = database_parse(row, "data");
        if (!origin.key)
            continue;
        if (json_member_is(undo, "messageID", origin.key))
            break;
        if (json_get(row, "type"))
            add_whole(&o, json_get_string(row, "type"), data, origin);
        else
            add_with_parts(&o, data, origin);
    }
    return database_check(db, err) && foreign_deliver(&o.foreign, o.session, sink, err);
}

static bool read_source(struct database *db, const struct import_sink *sink, struct error *err)
{
    json_auto_t *sessions =
        database_rows(db, "SELECT * FROM session ORDER BY time_created, id", NULL, "summary_diffs");
    json_each(sessions, i, session) {
        import_note_progress(sink, i, json_array_size(sessions));
        if (!read_session(db, session, sink, err))
            return false;
    }
    return database_check(db, err);
}

const struct import_format opencode_format = {
    .agent = "opencode",
    .name = "opencode",
    .recognizes_database = recognizes,
    .read_database = read_source,
    .places = {{"OPENCODE_DB", NULL, "", false},
               {"XDG_DATA_HOME", ".local/share", "/opencode/opencode*.db", false}},
};
