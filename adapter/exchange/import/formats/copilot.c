/* GitHub Copilot CLI's events.jsonl: a log of events, with those of its subagents among them. */
#include <string.h>

#include "base/file.h"
#include "exchange/import/folder.h"
#include "exchange/import/formats/formats.h"

/* An event's type is FAMILY.NAME. In these families, one that `handlers` lacks is bookkeeping. */
static const char families[] =
    "abort assistant auto_mode_switch capabilities command commands elicitation exit_plan_mode "
    "external_tool factory hook mcp mcp_app model pending_messages permission sampling session skill "
    "subagent system tool "
    "tool_search ui user_input";

struct copilot_file {
    json_t *start;   /* the data of session.start */
    json_t *threads; /* "" or a subagent's id -> its events */
    json_t *assets;  /* images by id */
};

struct copilot {
    struct foreign foreign;
    const struct copilot_file *file;
    const json_t *usage; /* of the request that the next reply answers */
    json_t *reply;       /* the one that this step's reasoning began, or NULL */
};

static void file_free(struct copilot_file *file)
{
    json_decref(file->start);
    json_decref(file->threads);
    json_decref(file->assets);
}

static void copilot_free(struct copilot *c)
{
    foreign_free(&c->foreign);
}

static bool recognizes(struct span line)
{
    struct span type = span_member(line, "type");
    return (span_is(type, "\"session.start\"") || span_is(type, "\"user.message\"") ||
            span_is(type, "\"assistant.message\"")) &&
           span_member(line, "data").start;
}

/* Messages */

static json_t *attachment_part(const struct copilot *c, const json_t *attachment)
{
    const char *id = json_get_string(attachment, "assetId"),
               *path = json_c_string(FOREIGN_FIRST(attachment, "path", "filePath"));
    const json_t *asset = id ? json_get(c->file->assets, id) : NULL;
    if (asset || !path)
        return json_ref(asset ? asset : attachment);
    return json_pack("{s:o,s:O*}", "uri", json_textf("file://%s", path), "name",
                     json_get(attachment, "displayName"));
}

static void add_prompt(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    const char *source = json_get_string(data, "source");
    const json_t *content = json_get(data, "content");
    json_t *prompt = str_starts(source, "skill") || str_equal(source, "system")
                         ? foreign_add_injected(&c->foreign, origin, content)
                         : foreign_add(&c->foreign, ROLE_USER, origin, content);
    json_each(json_get(data, "attachments"), i, attachment) {
        json_auto_t *part = attachment_part(c, attachment);
        foreign_add_content(prompt, part);
    }
    c->reply = NULL;
}

static void add_reasoning(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    json_t *last = json_array_last(c->foreign.messages);
    if (!c->reply && last && message_role(last) == ROLE_ASSISTANT) { /* it may follow its reply */
        if (!json_get(last, "reasoning"))
            foreign_add_reasoning(last, json_get(data, "content"));
        return;
    }
    if (!c->reply)
        c->reply = foreign_add(&c->foreign, ROLE_ASSISTANT, origin, NULL);
    foreign_add_reasoning(c->reply, json_get(data, "content"));
}

static void add_reply(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    json_t *reply = c->reply ? c->reply : foreign_add(&c->foreign, ROLE_ASSISTANT, origin, NULL);
    foreign_add_content(reply, json_get(data, "content"));
    if (!json_get(reply, "reasoning"))
        foreign_add_reasoning(reply, json_get(data, "reasoningText"));
    json_each(json_get(data, "toolRequests"), i, call)
        foreign_add_call(reply, json_get_string(call, "toolCallId"), json_get_string(call, "name"),
                         json_get(call, "arguments"));
    json_put(reply, "model", json_text(json_get_string(data, "model")));
    foreign_set_usage(reply, foreign_number(c->usage, "inputTokens"),
                      foreign_number(c->usage ? c->usage : data, "outputTokens"), 0);
    c->reply = NULL;
    c->usage = NULL;
}

/* A command that the user ran with `!`. Its result follows like that of any call. */
static void add_user_call(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    foreign_add_call(foreign_add(&c->foreign, ROLE_ASSISTANT, origin, NULL),
                     json_get_string(data, "toolCallId"), json_get_string(data, "toolName"),
                     json_get(data, "arguments"));
}

static void add_result(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    const json_t *output = json_get(json_get(data, "result"), "content");
    foreign_add_result(&c->foreign, origin, json_get_string(data, "toolCallId"),
                       output ? output : json_get(json_get(data, "error"), "message"),
                       json_is_false(json_get(data, "success")) ||
                           json_get_int(json_get(data, "shellExecution"), "exitCode", 0));
}

static void add_context(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    foreign_add_injected(&c->foreign, origin, json_get(data, "content"));
}

static void add_summary(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    if (json_get_bool(data, "success"))
        foreign_add(&c->foreign, ROLE_SUMMARY, origin, json_get(data, "summaryContent"));
}

static void add_reset(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    (void)data;
    foreign_add_reset(&c->foreign, origin);
}

static void take_usage(struct copilot *c, const json_t *data, struct foreign_origin origin)
{
    (void)origin;
    c->usage = json_get(data, "usage");
}

static const struct copilot_handler {
    const char *type;
    void (*add)(struct copilot *c, const json_t *data, struct foreign_origin origin);
} handlers[] = {
    {"user.message", add_prompt},
    {"assistant.reasoning", add_reasoning},
    {"assistant.message", add_reply},
    {"tool.user_requested", add_user_call},
    {"tool.execution_complete", add_result},
    {"system.notification", add_context},
    {"skill.invoked", add_context},
    {"session.compaction_complete", add_summary},
    {"session.context_cleared", add_reset},
    {"session.usage_record", take_usage},
};

static const struct copilot_handler *handler_of(const json_t *event)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (json_member_is(event, "type", handlers[i].type))
            return &handlers[i];
    return NULL;
}

/* Events */

static void rewind_to(json_t *events, const char *id)
{
    const json_t *first = json_array_find(events, "id", id);
    for (bool done = !first; !done; json_array_remove(events, json_array_size(events) - 1))
        done = json_array_last(events) == first;
}

static void take_event(struct copilot_file *file, struct lines *lines, const json_t *event)
{
    const json_t *data = json_get(event, "data");
    const char *type = json_get_string(event, "type"), *subagent = json_get_string(event, "agentId");
    subagent = subagent ? subagent : json_get_string(data, "parentToolCallId");
    AUTO_FREE char *family = type ? xmemdup(type, strcspn(type, ".")) : NULL;
    if (handler_of(event)) {
        if (subagent && !json_get(file->threads, subagent))
            json_put(file->threads, subagent, json_array());
        json_array_append_new(json_get(file->threads, subagent ? subagent : ""), json_ref(event));
    } else if (str_equal(type, "session.start") && !file->start) {
        file->start = json_ref(data);
    } else if (str_equal(type, "session.binary_asset") && json_get_string(data, "assetId")) {
        json_put(
            file->assets, json_get_string(data, "assetId"),
            json_pack("{s:O*,s:O*}", "mimeType", json_get(data, "mimeType"), "data", json_get(data, "data")));
    } else if (str_equal(type, "session.snapshot_rewind")) {
        rewind_to(json_get(file->threads, ""), json_get_string(data, "upToEventId"));
    } else if (!str_is_listed(family, families)) {
        lines_skip_unknown(lines, event);
    }
}

/* The `name` in the workspace.yaml beside the file, if it stands on one line. */
static char *find_title(const char *path, json_t *cache)
{
    (void)cache;
    if (!folder_path_ends(path, "/events.jsonl"))
        return NULL;
    AUTO_FREE char *yaml =
        xasprintf("%.*sworkspace.yaml", (int)(strlen(path) - strlen("events.jsonl")), path);
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    const char *name = file_read_text(yaml, FOLDER_SIDE_FILE_BYTES, &text, &ignored)
                           ? strstr(buf_text(&text), "\nname: ")
                           : NULL;
    if (!name)
        return NULL;
    name += strlen("\nname: ");
    const size_t length = strcspn(name, "\n");
    json_auto_t *quoted = *name == '"' ? json_parse(name, length, NULL) : NULL;
    if (*name == '\'' && length > 2 && name[length - 1] == '\'')
        return xmemdup(name + 1, length - 2);
    return strchr("\"'|>", *name) ? xstrdup(json_c_string(quoted)) : xmemdup(name, length);
}

static bool deliver_thread(const struct copilot_file *file, const char *subagent, const char *path,
                           const struct import_sink *sink, struct error *err)
{
    CLEANUP(copilot_free) struct copilot c = {.file = file};
    foreign_init(&c.foreign, copilot_format.agent, path);
    json_each(json_get(file->threads, subagent), i, event)
        handler_of(event)->add(
            &c, json_get(event, "data"),
            (struct foreign_origin){json_get_string(event, "id"), foreign_time(event, "timestamp", 1)});
    json_array_clear(json_get(file->threads, subagent));
    const char *session = json_get_string(file->start, "sessionId");
    AUTO_FREE char *id = *subagent ? xasprintf("%s/%s", session ? session : "", subagent) : xstrdup(session);
    foreign_set_parent(&c.foreign, *subagent ? session : NULL, "delegate");
    c.foreign.archive.info.cwd = xstrdup(json_get_string(json_get(file->start, "context"), "cwd"));
    c.foreign.archive.info.title = *subagent ? NULL : find_title(path, NULL);
    return foreign_deliver(&c.foreign, id, sink, err);
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(file_free)
    struct copilot_file file = {.threads = json_pack("{s:[]}", ""), .assets = json_object()};
    for (json_t *event; (event = lines_next_record(lines)); json_decref(event))
        take_event(&file, lines, event);
    const char *subagent;
    json_t *events;
    json_object_foreach(file.threads, subagent, events)
        if (!deliver_thread(&file, subagent, lines_path(lines), sink, err))
            return false;
    return lines_check(lines, err);
}

const struct import_format copilot_format = {
    .agent = "copilot",
    .name = "Copilot CLI",
    .recognizes_line = recognizes,
    .read_text = read_source,
    .find_title = find_title,
    .places = {{"COPILOT_HOME", ".copilot", "/session-state", false}},
};
