/* Gemini CLI's chats: a header, then each message again whenever it changes. Older versions wrote one JSON
 * document. `$patch` lines only edit what the model is sent, so the conversation does not follow them. */
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "exchange/import/folder.h"
#include "exchange/import/formats/formats.h"

static const char summary_receipt[] = "Got it. Thanks for the additional context!";
static const char attached_files[] = "\n--- Content from referenced files ---";
static const struct foreign_injection injected[] = {
    FOREIGN_ELEMENT("session_context"),
    FOREIGN_ELEMENT("hook_context"),
    {"System: Potential loop detected", NULL},
    {"System: Please continue.", NULL},
    {0},
};

struct gemini {
    struct foreign foreign;
    struct lines *lines;
    json_t *header;
    json_t *records;  /* by id, in the order in which they first came */
    json_t *answered; /* a set: the ids of the calls that have their result */
    json_t *said;     /* the hash of a record's text -> the id of the last record with it */
};

static void gemini_free(struct gemini *g)
{
    foreign_free(&g->foreign);
    json_decref(g->header);
    json_decref(g->records);
    json_decref(g->answered);
    json_decref(g->said);
}

static bool recognizes(struct span text)
{
    return span_member(text, "projectHash").start || span_is(span_member(text, "type"), "\"gemini\"");
}

/* Records */

static void take_message(struct gemini *g, const json_t *record, bool replaces)
{
    const char *id = json_get_string(record, "id"), *type = json_get_string(record, "type");
    if (!str_is_listed(type, "user gemini info error warning"))
        lines_skip_unknown(g->lines, record);
    else if (!id)
        lines_skip(g->lines, "a message has no id");
    else if (replaces || !json_get(g->records, id))
        json_put(g->records, id, json_ref(record));
}

static void rewind_to(struct gemini *g, const char *id)
{
    for (void *at = json_object_iter_at(g->records, id), *next; at; at = next) {
        next = json_object_iter_next(g->records, at);
        json_object_del(g->records, json_object_iter_key(at));
    }
}

static void take_record(struct gemini *g, json_t *record)
{
    json_t *changes = json_get(record, "sessionId") ? record : json_get(record, "$set");
    if (changes) {
        json_each(json_get(changes, "messages"), i, message)
            take_message(g, message, false);
        json_object_del(changes, "messages");
        json_object_update(g->header, changes);
    } else if (json_get_string(record, "$rewindTo")) {
        rewind_to(g, json_get_string(record, "$rewindTo"));
    } else if (!json_get(record, "$patch")) {
        take_message(g, record, true);
    }
}

/* Messages */

static json_t *text_of(const json_t *record)
{
    AUTO_BUF struct buf text = {0};
    json_auto_t *parts = foreign_list(json_get(record, "content"));
    json_each(parts, i, part)
        if (!json_get_bool(part, "thought"))
            buf_add_json_text(&text, json_is_string(part) ? part : json_get(part, "text"));
    return json_text_of(&text);
}

/* A result stands both in its call and in the next message of the user. */
static bool add_result(struct gemini *g, const json_t *part, struct foreign_origin origin)
{
    const json_t *response = json_get(part, "functionResponse");
    const char *id = json_get_string(response, "id");
    if (response && !(id && json_get(g->answered, id))) {
        AUTO_FREE char *key = xasprintf("result %s", id ? id : origin.key);
        foreign_add_result_part(&g->foreign, (struct foreign_origin){key, origin.time}, part);
    }
    if (id)
        json_put(g->answered, id, json_true());
    return response != NULL;
}

static void add_reply(struct gemini *g, const json_t *record, struct foreign_origin origin)
{
    const json_t *tokens = json_get(record, "tokens"), *calls = json_get(record, "toolCalls");
    json_t *reply = foreign_add(&g->foreign, ROLE_ASSISTANT, origin, NULL);
    json_each(json_get(record, "thoughts"), i, thought) {
        foreign_add_reasoning(reply, json_get(thought, "subject"));
        foreign_add_reasoning(reply, json_get(thought, "description"));
    }
    foreign_add_reply_parts(reply, json_get(record, "content"));
    if (json_array_size(calls))
        json_object_del(reply, "toolCalls");
    json_each(calls, i, call) {
        const char *id = json_get_string(call, "id");
        foreign_add_call(reply, id, json_get_string(call, "name"), json_get(call, "args"));
        if (id)
            json_object_del(g->answered, id);
    }
    json_put(reply, "model", json_text(json_get_string(record, "model")));
    foreign_set_usage(reply, foreign_number(tokens, "input"),
                      foreign_number(tokens, "output") + foreign_number(tokens, "thoughts"), 0);
    json_each(calls, i, call)
        json_each(json_get(call, "result"), j, part)
            add_result(g, part, origin);
}

static void add_user(struct gemini *g, const json_t *record, struct foreign_origin origin)
{
    json_auto_t *parts = foreign_list(json_get(record, "content"));
    json_auto_t *typed = json_array();
    json_auto_t *attached = json_array();
    bool is_attached = false;
    json_each(parts, i, part) {
        const bool is_result = add_result(g, part, origin);
        is_attached |= is_result || json_member_is(part, "text", attached_files);
        if (!is_result)
            json_array_append(is_attached ? attached : typed, part);
    }
    foreign_add_prompt(&g->foreign, origin, typed, injected);
    if (json_array_size(attached))
        foreign_add_injected(&g->foreign, origin, attached);
}

/* A compaction writes its summary as the user's, a fixed answer, and copies of the messages that it keeps.
 * If one starts at `at`, this adds the summary and returns how many records it took. */
static size_t add_compaction(struct gemini *g, const json_t *records, size_t at, struct foreign_origin origin)
{
    json_auto_t *answer = text_of(json_array_get(records, at + 1));
    json_auto_t *own = text_of(json_array_get(records, at));
    const bool is_answered = str_equal(json_string_value(answer), summary_receipt);
    const size_t left = json_array_size(records) - at;
    if (is_answered ? left == 2 : left == 1 && str_starts(json_string_value(own), "<state_snapshot>"))
        return left; /* it is still being written */
    if (!is_answered)
        return 0;
    json_t *summary =
        foreign_add(&g->foreign, ROLE_SUMMARY, origin, json_get(json_array_get(records, at), "content"));
    json_auto_t *last_text = text_of(at ? json_array_get(records, at - 1) : NULL);
    size_t end = at + 2;
    for (bool reached_last = false; !reached_last && end < json_array_size(records); end++) {
        const json_t *record = json_array_get(records, end);
        json_auto_t *text = text_of(record);
        const json_t *original = json_get(g->said, archive_content_id(text).text);
        /* A copy has no model and no count of tokens, and one without text holds calls or results. */
        if (json_get(record, "model") || (!original && json_string_length(text)))
            break;
        if (end == at + 2)
            json_put(summary, "keepFrom", json_ref(original));
        reached_last = json_string_length(text) && json_equal(text, last_text);
    }
    return end - at;
}

static void add_messages(struct gemini *g)
{
    json_auto_t *records = json_array();
    const char *id;
    json_t *record;
    json_object_foreach(g->records, id, record)
        if (str_is_listed(json_get_string(record, "type"), "user gemini"))
            json_array_append(records, record);
    for (size_t at = 0, taken; (record = json_array_get(records, at)); at += taken ? taken : 1) {
        const struct foreign_origin origin = {json_get_string(record, "id"),
                                              foreign_time(record, "timestamp", 1)};
        if ((taken = add_compaction(g, records, at, origin)))
            continue;
        json_auto_t *text = text_of(record);
        if (json_string_length(text))
            json_put(g->said, archive_content_id(text).text, json_string(origin.key));
        if (json_member_is(record, "type", "user"))
            add_user(g, record, origin);
        else
            add_reply(g, record, origin);
    }
}

/* The file is PROJECT/chats/NAME, or a subagent's PROJECT/chats/PARENT/NAME. */
static void take_place(struct gemini *g, const char *path)
{
    AUTO_FREE char *project = folder_above(path, "chats");
    AUTO_FREE char *folder = project ? folder_above(path, path_name(path)) : NULL;
    if (!project)
        return;
    if (folder && json_member_is(g->header, "kind", "subagent") && !folder_path_ends(folder, "/chats"))
        foreign_set_parent(&g->foreign, path_name(folder), "delegate");
    AUTO_FREE char *marker = xasprintf("%s/.project_root", project);
    AUTO_BUF struct buf root = {0};
    struct error ignored;
    if (file_read_text(marker, FOLDER_SIDE_FILE_BYTES, &root, &ignored))
        g->foreign.archive.info.cwd = xmemdup(buf_text(&root), strcspn(buf_text(&root), "\n"));
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(gemini_free)
    struct gemini g = {.lines = lines,
                       .header = json_object(),
                       .records = json_object(),
                       .answered = json_object(),
                       .said = json_object()};
    foreign_init(&g.foreign, gemini_format.agent, lines_path(lines));
    const char *head = lines_peek(lines, 0).start;
    head += strspn(head, " \t\r\n");
    if (*head == '{' && strchr("\r\n", head[1 + strspn(head + 1, " \t")])) {
        json_auto_t *document = lines_read_document(lines, err);
        if (!document)
            return false;
        take_record(&g, document);
    }
    for (json_t *record; (record = lines_next_record(lines)); json_decref(record))
        take_record(&g, record);
    add_messages(&g);
    json_object_clear(g.records);
    take_place(&g, lines_path(lines));
    g.foreign.archive.info.title = xstrdup(json_get_string(g.header, "summary"));
    return foreign_deliver(&g.foreign, json_get_string(g.header, "sessionId"), sink, err) &&
           lines_check(lines, err);
}

const struct import_format gemini_format = {
    .agent = "gemini",
    .name = "Gemini CLI",
    .recognizes_line = recognizes,
    .recognizes_head = recognizes,
    .read_text = read_source,
    .places = {{"GEMINI_CLI_HOME", "", "/.gemini/tmp/*/chats", true}},
};
