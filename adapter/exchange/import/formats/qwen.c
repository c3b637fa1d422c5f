/* Qwen Code's JSONL: a tree of lines like Claude Code's, whose messages are made of Gemini's parts. */
#include "exchange/import/formats/formats.h"
#include "exchange/import/tree.h"

static const struct foreign_injection injected[] = {FOREIGN_ELEMENT("system-reminder"), {0}};

static bool recognizes(struct span line)
{
    return span_member(line, "uuid").start && (span_member(span_member(line, "message"), "parts").start ||
                                               span_member(line, "systemPayload").start);
}

static void take_record(struct foreign *foreign, struct tree *tree, struct lines *lines, const json_t *record)
{
    struct session_info *info = &foreign->archive.info;
    const char *type = json_get_string(record, "type"), *uuid = json_get_string(record, "uuid");
    const json_t *payload = json_get(record, "systemPayload");
    if (!str_is_listed(type, "user assistant tool_result system"))
        lines_skip_unknown(lines, record);
    else if (!uuid || (!str_equal(type, "system") && !json_get(json_get(record, "message"), "parts")))
        lines_skip(lines, "a record has no uuid or no parts");
    if (json_member_is(record, "subtype", "custom_title") && json_get_string(payload, "customTitle")) {
        str_assign(&info->title, json_get_string(payload, "customTitle"));
        info->title_is_fixed = !json_member_is(payload, "titleSource", "auto");
    }
    if (!info->cwd)
        info->cwd = xstrdup(json_get_string(record, "cwd"));
    if (uuid)
        tree_add(tree, uuid,
                 json_object_get(record, "parentUuid") ? json_get_string(record, "parentUuid")
                                                       : tree_last_id(tree),
                 foreign_time(record, "timestamp", 1), json_ref(record));
}

static void add_reply(struct foreign *foreign, const json_t *record, struct foreign_origin origin)
{
    const json_t *usage = json_get(record, "usageMetadata");
    json_t *reply = foreign_add(foreign, ROLE_ASSISTANT, origin, NULL);
    foreign_add_reply_parts(reply, json_get(json_get(record, "message"), "parts"));
    json_put(reply, "model", json_text(json_get_string(record, "model")));
    foreign_set_usage(reply, foreign_number(usage, "promptTokenCount"),
                      foreign_number(usage, "candidatesTokenCount"), 0);
}

static void add_user_line(struct foreign *foreign, const json_t *record, struct foreign_origin origin)
{
    json_auto_t *rest = foreign_take_results(foreign, origin, json_get(json_get(record, "message"), "parts"));
    const json_t *payload = json_get(record, "systemPayload");
    const char *subtype = json_get_string(record, "subtype");
    if (!json_member_is(record, "type", "user") ||
        (subtype && !str_equal(subtype, "mid_turn_user_message"))) {
        if (json_array_size(rest)) /* a notification, a scheduled prompt, or an image that a tool gave */
            foreign_add_injected(foreign, origin, rest);
        return;
    }
    json_array_extend(rest, json_get(payload, "resourceLinks"));
    foreign_add_prompt(foreign, origin, rest, injected);
}

static void add_node(struct foreign *foreign, const struct tree_node *node)
{
    const struct foreign_origin origin = {node->id, node->time};
    const json_t *history = json_get(json_get(node->record, "systemPayload"), "compressedHistory");
    if (json_member_is(node->record, "type", "assistant"))
        add_reply(foreign, node->record, origin);
    else if (json_member_is(node->record, "subtype", "chat_compression"))
        foreign_add(foreign, ROLE_SUMMARY, origin, json_get(json_array_get(history, 0), "parts"));
    else if (str_is_listed(json_get_string(node->record, "type"), "user tool_result"))
        add_user_line(foreign, node->record, origin);
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(tree_free) struct tree tree = {0};
    CLEANUP(foreign_free) struct foreign foreign;
    foreign_init(&foreign, qwen_format.agent, lines_path(lines));
    static const char *const unread[] = {"toolCallResult", NULL};
    lines_ignore_members(lines, unread);
    for (json_t *record; (record = lines_next_record(lines)); json_decref(record))
        take_record(&foreign, &tree, lines, record);
    if (!tree.count)
        return lines_check(lines, err);
    tree_mark_branch(&tree, tree.count - 1, 1);
    for (size_t i = 0; i < tree.count; i++)
        if (tree.nodes[i].branch)
            add_node(&foreign, &tree.nodes[i]);

    const json_t *last = tree.nodes[tree.count - 1].record;
    const char *session = json_get_string(last, "sessionId"), *subagent = json_get_string(last, "agentId");
    const bool is_subagent = session && subagent && json_get_bool(last, "isSidechain");
    AUTO_FREE char *id =
        is_subagent ? xasprintf("%s/%s", session, subagent) : xstrdup(session ? session : tree.nodes[0].id);
    foreign_set_parent(&foreign, json_get_string(json_get(tree.nodes[0].record, "forkedFrom"), "sessionId"),
                       "fork");
    foreign_set_parent(&foreign, is_subagent ? session : NULL, "delegate");
    tree_free(&tree);
    return foreign_deliver(&foreign, id, sink, err) && lines_check(lines, err);
}

const struct import_format qwen_format = {
    .agent = "qwen",
    .name = "Qwen Code",
    .recognizes_line = recognizes,
    .read_text = read_source,
    .places = {{"QWEN_HOME", ".qwen", "/projects", false}, {"QWEN_RUNTIME_DIR", NULL, "/projects", false}},
};
