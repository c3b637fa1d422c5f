/* Codex's rollout files: a log of what the model was sent and said, among events for its own screen. */
#include <string.h>

#include "base/path.h"
#include "exchange/import/folder.h"
#include "exchange/import/formats/formats.h"

enum { MOST_BASES = 64 };

static const char bookkeeping[] =
    "world_state token_usage_record ghost_snapshot compaction compaction_summary "
    "compaction_trigger context_compaction inter_agent_communication_metadata";
static const struct foreign_injection injected[] = {
    FOREIGN_ELEMENT("environment_context"),
    FOREIGN_ELEMENT("user_instructions"),
    FOREIGN_ELEMENT("turn_aborted"),
    FOREIGN_ELEMENT("skill"),
    FOREIGN_ELEMENT("subagent_notification"),
    FOREIGN_ELEMENT("user_shell_command"),
    {"# AGENTS.md instructions", NULL},
    {"# Context from my IDE setup:", "## My request for Codex:"},
    {"# Files mentioned by the user:", "## My request for Codex:"},
    {"<image", ">"},
    {"</image", ">"},
    {0},
};

struct codex {
    struct foreign foreign;
    const struct import_sink *sink;
    char *home, *id, *model;
    json_t *reply;      /* the one that further items add to, or NULL */
    json_t *last_reply; /* the one that a count of tokens is about, or NULL */
    int bases;
    bool has_task;
};

static void codex_free(struct codex *c)
{
    foreign_free(&c->foreign);
    free(c->home);
    free(c->id);
    free(c->model);
}

static bool recognizes(struct span line)
{
    struct span type = span_member(line, "type");
    return span_is(type, "\"session_meta\"") || span_is(type, "\"response_item\"") ||
           span_is(span_member(line, "record_type"), "\"state\"");
}

static json_t *open_reply(struct codex *c, struct foreign_origin origin)
{
    if (!c->reply) {
        c->reply = c->last_reply = foreign_add(&c->foreign, ROLE_ASSISTANT, origin, NULL);
        json_put(c->reply, "model", json_text(c->model));
    }
    return c->reply;
}

static void add_message(struct codex *c, const json_t *item, struct foreign_origin origin)
{
    if (json_member_is(item, "role", "assistant")) {
        if (json_array_size(json_get(c->reply, "content")))
            c->reply = NULL;
        foreign_add_content(open_reply(c, origin), json_get(item, "content"));
    } else if (json_member_is(item, "role", "user")) { /* other roles hold Codex's own instructions */
        const char *text = json_get_string(json_array_get(json_get(item, "content"), 0), "text");
        if (!c->foreign.archive.info.cwd && str_starts(text, "<environment_context>"))
            c->foreign.archive.info.cwd = foreign_element_text(text, "cwd");
        c->reply = c->last_reply = NULL;
        foreign_add_prompt(&c->foreign, origin, json_get(item, "content"), injected);
    }
}

static void add_reasoning(struct codex *c, const json_t *item, struct foreign_origin origin)
{
    json_each(json_get(item, json_array_size(json_get(item, "content")) ? "content" : "summary"), i, part)
        foreign_add_reasoning(open_reply(c, origin), json_get(part, "text"));
}

static void add_call(struct codex *c, const json_t *item, struct foreign_origin origin)
{
    const char *name = json_member_is(item, "type", "local_shell_call")   ? "shell"
                       : json_member_is(item, "type", "tool_search_call") ? "tool_search"
                                                                          : json_get_string(item, "name");
    json_auto_t *free_text =
        json_get(item, "input") ? json_pack("{s:O}", "input", json_get(item, "input")) : NULL;
    const json_t *arguments =
        free_text ? free_text : json_get(item, json_get(item, "action") ? "action" : "arguments");
    foreign_add_call(open_reply(c, origin), json_get_string(item, "call_id"), name, arguments);
}

/* Codex tells of a command's failure only in the lines before its output, or in JSON around it. */
static bool reports_failure(const json_t *output)
{
    static const char *const markers[] = {"Process exited with code ", "Exit code: "};
    const char *text = json_c_string(output), *end = text ? strstr(text, "Output:") : NULL;
    for (size_t i = 0; end && i < COUNT_OF(markers); i++) {
        const char *marker = memmem(text, (size_t)(end - text), markers[i], strlen(markers[i]));
        if (marker)
            return marker[strlen(markers[i])] != '0';
    }
    json_auto_t *wrapped =
        str_starts(text, "{\"output\":") ? json_parse(text, json_string_length(output), NULL) : NULL;
    return json_get_int(json_get(wrapped, "metadata"), "exit_code", 0) != 0;
}

static void add_result(struct codex *c, const json_t *item, struct foreign_origin origin)
{
    const json_t *output = json_get(item, json_get(item, "output") ? "output" : "tools");
    c->reply = NULL;
    foreign_add_result(&c->foreign, origin, json_get_string(item, "call_id"), output,
                       reports_failure(output));
}

/* A call whose result does not follow in the file. Its id is its name. */
static void add_finished_call(struct codex *c, const char *name, const json_t *arguments,
                              const json_t *outcome, struct foreign_origin origin)
{
    foreign_add_call(open_reply(c, origin), name, name, arguments);
    foreign_add_result(&c->foreign, origin, name, outcome, false);
    c->reply = NULL;
}

static void add_web_search(struct codex *c, const json_t *item, struct foreign_origin origin)
{
    json_auto_t *outcome = json_string("The results of this search were not recorded.");
    add_finished_call(c, "web_search", json_get(item, "action"), outcome, origin);
}

static void add_generated_image(struct codex *c, const json_t *item, struct foreign_origin origin)
{
    json_auto_t *arguments = json_pack("{s:O*}", "description", json_get(item, "revised_prompt"));
    json_auto_t *image =
        json_string_length(json_get(item, "result"))
            ? json_pack("{s:s,s:O}", "mimeType", "image/png", "data", json_get(item, "result"))
            : NULL;
    add_finished_call(c, "image_generation", arguments, image, origin);
}

/* From another agent. A subagent's first one is its task. */
static void add_agent_message(struct codex *c, const json_t *item, struct foreign_origin origin)
{
    json_auto_t *content = json_array();
    json_each(json_get(item, "content"), i, part)
        json_array_append_new(content, json_get(part, "encrypted_content") ? json_string("[encrypted]")
                                                                           : json_ref(part));
    json_auto_t *arguments =
        json_pack("{s:O*,s:O*}", "from", json_get(item, "author"), "to", json_get(item, "recipient"));
    if (!c->has_task && str_equal(c->foreign.archive.info.parent_kind, "delegate")) {
        c->reply = c->last_reply = NULL;
        foreign_add(&c->foreign, ROLE_USER, origin, content);
    } else {
        add_finished_call(c, "agent_message", arguments, content, origin);
    }
    c->has_task = true;
}

static void add_item(struct codex *c, struct lines *lines, const json_t *item, struct foreign_origin origin)
{
    static const struct {
        const char *type;
        void (*add)(struct codex *c, const json_t *item, struct foreign_origin origin);
    } kinds[] = {
        {"message", add_message},
        {"reasoning", add_reasoning},
        {"function_call", add_call},
        {"custom_tool_call", add_call},
        {"local_shell_call", add_call},
        {"tool_search_call", add_call},
        {"web_search_call", add_web_search},
        {"image_generation_call", add_generated_image},
        {"agent_message", add_agent_message},
        {"function_call_output", add_result},
        {"custom_tool_call_output", add_result},
        {"tool_search_output", add_result},
    };
    size_t i = 0;
    while (i < COUNT_OF(kinds) && !json_member_is(item, "type", kinds[i].type))
        i++;
    if (i < COUNT_OF(kinds))
        kinds[i].add(c, item, origin);
    else if (!str_is_listed(json_get_string(item, "type"), bookkeeping))
        lines_skip_unknown(lines, item);
}

static void add_summary(struct codex *c, const json_t *compacted, struct foreign_origin origin)
{
    c->reply = c->last_reply = NULL;
    json_t *summary = foreign_add(&c->foreign, ROLE_SUMMARY, origin, json_get(compacted, "message"));
    if (json_array_size(json_get(summary, "content")))
        return;
    json_auto_t *note =
        json_string("Codex compacted the conversation here, into a summary that only its provider "
                    "can read. It also kept these messages of the user:");
    foreign_add_content(summary, note);
    json_each(json_get(compacted, "replacement_history"), i, item)
        if (json_member_is(item, "role", "user"))
            foreign_add_content(summary, json_get(item, "content"));
}

static void take_event(struct codex *c, const json_t *event)
{
    const json_t *usage = json_get(json_get(event, "info"), "last_token_usage");
    if (usage && c->last_reply) {
        foreign_set_usage(c->last_reply, foreign_number(usage, "input_tokens"),
                          foreign_number(usage, "output_tokens"), 0);
        c->last_reply = NULL;
    }
    if (!json_member_is(event, "type", "thread_rolled_back"))
        return;
    json_t *messages = c->foreign.messages;
    c->reply = c->last_reply = NULL;
    for (int64_t turns = json_get_int(event, "num_turns", 0); turns > 0 && json_array_size(messages);) {
        turns -= message_is_prompt(json_array_last(messages));
        json_array_remove(messages, json_array_size(messages) - 1);
    }
}

static void read_rollout(struct codex *c, struct lines *lines, int64_t end_offset);

static char *find_rollout(const struct codex *c, const char *id)
{
    AUTO_FREE char *ending = xasprintf("%s.jsonl", id);
    AUTO_FREE char *packed = xasprintf("%s.zst", ending);
    AUTO_STRING_LIST struct string_list files = {0};
    folder_add_files(&files, c->home, NULL);
    for (size_t i = 0; i < files.count; i++)
        if (folder_path_ends(files.items[i], ending) || folder_path_ends(files.items[i], packed))
            return xstrdup(files.items[i]);
    return NULL;
}

/* A fork, or a thread that was reverted, begins in another file. */
static void read_base(struct codex *c, struct lines *lines, const json_t *base)
{
    const char *id = json_get_string(base, "thread_id");
    struct error why;
    AUTO_FREE char *path = id && *id && c->bases++ < MOST_BASES ? find_rollout(c, id) : NULL;
    AUTO_LINES struct lines *earlier = path ? lines_open(path, c->sink, &why) : NULL;
    if (earlier)
        read_rollout(c, earlier, json_get_int(base, "end_byte_offset", INT64_MAX));
    if (!earlier || !lines_check(earlier, &why))
        lines_skip(lines, "the history begins in another rollout, which is missing or cannot be read");
}

static void take_meta(struct codex *c, const json_t *meta)
{
    const json_t *spawn = json_get(json_get(json_get(meta, "source"), "subagent"), "thread_spawn");
    c->id = xstrdup(json_get_string(meta, "id"));
    str_assign(&c->foreign.archive.info.cwd, json_get_string(meta, "cwd"));
    c->foreign.archive.info.created_at = foreign_time(meta, "timestamp", 1);
    foreign_set_parent(&c->foreign, json_get_string(meta, "forked_from_id"), "fork");
    foreign_set_parent(&c->foreign, json_get_string(spawn ? spawn : meta, "parent_thread_id"), "delegate");
}

static void take_record(struct codex *c, struct lines *lines, const json_t *record)
{
    const char *type = json_get_string(record, "type");
    const json_t *payload = json_get(record, "payload");
    struct foreign_origin origin = {json_get_string(record, "timestamp"),
                                    foreign_time(record, "timestamp", 1)};
    if (str_equal(type, "session_meta")) {
        if (!c->id)
            take_meta(c, payload);
        if (json_get(payload, "history_base") && !json_array_size(c->foreign.messages))
            read_base(c, lines, json_get(payload, "history_base"));
    } else if (str_equal(type, "response_item")) {
        /* The `compacted` record that follows repeats a compaction's output. */
        if (!json_get_bool(json_get(record, "metadata"), "compaction_output"))
            add_item(c, lines, payload, origin);
    } else if (str_equal(type, "compacted")) {
        add_summary(c, payload, origin);
    } else if (str_equal(type, "event_msg")) {
        take_event(c, payload);
    } else if (str_equal(type, "turn_context")) {
        str_assign(&c->model, json_get_string(payload, "model"));
    } else if (!payload && type) { /* the oldest files hold bare items, after a bare header */
        add_item(c, lines, record, origin);
    } else if (!payload && !c->id && json_get_string(record, "id")) {
        take_meta(c, record);
    } else if (!str_is_listed(type, bookkeeping) && !json_get(record, "record_type")) {
        lines_skip_unknown(lines, record);
    }
}

static void read_rollout(struct codex *c, struct lines *lines, int64_t end_offset)
{
    for (json_t *record; lines_offset(lines) < end_offset && (record = lines_next_record(lines));
         json_decref(record))
        take_record(c, lines, record);
}

/* The folder that holds sessions/, or else the file's own. */
static char *find_home(const char *path, bool *is_archived)
{
    char *home = folder_above(path, "archived_sessions");
    *is_archived = home != NULL;
    home = home ? home : folder_above(path, "sessions");
    home = home ? home : folder_above(path, path_name(path));
    return home ? home : xstrdup("");
}

/* A thread's id -> its name. */
static json_t *read_titles(const char *home)
{
    struct error ignored;
    AUTO_FREE char *path = xasprintf("%s/session_index.jsonl", home);
    AUTO_LINES struct lines *index = lines_open(path, NULL, &ignored);
    json_t *titles = json_object();
    for (json_t *entry; index && (entry = lines_next_record(index)); json_decref(entry))
        if (json_get_string(entry, "id"))
            json_put(titles, json_get_string(entry, "id"), json_ref(json_get(entry, "thread_name")));
    return titles;
}

static char *title_of(const char *home, const char *id, json_t *cache)
{
    AUTO_FREE char *key = xasprintf("codex %s", archive_derive_id("", home).text);
    if (!json_get(cache, key))
        json_put(cache, key, read_titles(home));
    return xstrdup(id ? json_get_string(json_get(cache, key), id) : NULL);
}

static char *find_title(const char *path, json_t *cache)
{
    const size_t id_at = strlen("rollout-2026-03-14T09-26-53-");
    const char *name = path_name(path);
    if (!str_starts(name, "rollout-") || strlen(name) < id_at)
        return NULL;
    AUTO_FREE char *id = xmemdup(name + id_at, strcspn(name + id_at, "_."));
    AUTO_FREE char *home = find_home(path, &(bool){false});
    return title_of(home, id, cache);
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(codex_free) struct codex c = {.sink = sink};
    foreign_init(&c.foreign, codex_format.agent, lines_path(lines));
    c.home = find_home(lines_path(lines), &c.foreign.archive.info.archived);
    read_rollout(&c, lines, INT64_MAX);
    json_auto_t *own_cache = json_object();
    c.foreign.archive.info.title = title_of(c.home, c.id, sink->cache ? sink->cache : own_cache);
    return foreign_deliver(&c.foreign, c.id, sink, err) && lines_check(lines, err);
}

const struct import_format codex_format = {
    .agent = "codex",
    .name = "Codex",
    .recognizes_line = recognizes,
    .read_text = read_source,
    .find_title = find_title,
    .places = {{"CODEX_HOME", ".codex", "/sessions", false},
               {"CODEX_HOME", ".codex", "/archived_sessions", false}},
};
