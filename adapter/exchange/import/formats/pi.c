/* pi's JSONL: a header, then entries that form a tree, or in its first version a plain list. */
#include <string.h>

#include "exchange/import/formats/formats.h"
#include "exchange/import/tree.h"

static const char entry_types[] =
    "message compaction branch_summary custom_message session_info model_change "
    "thinking_level_change usage custom label context_edit";
static const char roles[] = "user assistant toolResult bashExecution custom hookMessage system";
static const struct foreign_injection injected[] = {{"<skill name=", "</skill>"}, {0}};

static bool recognizes(struct span line)
{
    struct span type = span_member(line, "type");
    return span_member(line, "timestamp").start &&
           ((span_is(type, "\"session\"") && span_member(line, "cwd").start) ||
            (span_is(type, "\"message\"") && span_member(span_member(line, "message"), "timestamp").start));
}

/* A fork names its parent's file, which is TIME_ID.jsonl. */
static void take_header(struct foreign *foreign, const json_t *header)
{
    const char *path = json_c_string(FOREIGN_FIRST(header, "parentSession", "branchedFrom"));
    const char *name = path ? strrchr(path, '/') : NULL, *id = name ? strchr(name, '_') : NULL;
    AUTO_FREE char *parent = id ? xmemdup(id + 1, strcspn(id + 1, ".")) : NULL;
    foreign_set_parent(foreign, parent, "fork");
    str_assign(&foreign->archive.info.cwd, json_get_string(header, "cwd"));
    foreign->archive.info.created_at = foreign_time(header, "timestamp", 1);
}

static void take_entry(struct foreign *foreign, struct tree *tree, struct lines *lines, const json_t *entry)
{
    const char *type = json_get_string(entry, "type"), *id = json_get_string(entry, "id");
    if (!str_is_listed(type, entry_types))
        lines_skip_unknown(lines, entry);
    else if (str_equal(type, "message") &&
             !str_is_listed(json_get_string(json_get(entry, "message"), "role"), roles))
        lines_skip(lines, "a message has no known role");
    if (str_equal(type, "session_info")) {
        str_assign(&foreign->archive.info.title, json_get_string(entry, "name"));
        foreign->archive.info.title_is_fixed = true;
    }
    /* The first version names an entry by its place in the file, in which the header is 0. */
    AUTO_FREE char *place = xasprintf("%zu", tree->count + 1);
    tree_add(tree, id ? id : place,
             json_object_get(entry, "parentId") ? json_get_string(entry, "parentId") : tree_last_id(tree),
             foreign_time(entry, "timestamp", 1), json_ref(entry));
}

static void add_reply(struct foreign *foreign, const json_t *message, struct foreign_origin origin)
{
    const json_t *usage = json_get(message, "usage");
    json_t *reply = foreign_add(foreign, ROLE_ASSISTANT, origin, NULL);
    foreign_add_reply_parts(reply, json_get(message, "content"));
    json_put(reply, "model", json_text(json_get_string(message, "model")));
    foreign_set_usage(reply,
                      foreign_number(usage, "input") + foreign_number(usage, "cacheRead") +
                          foreign_number(usage, "cacheWrite"),
                      foreign_number(usage, "output"), foreign_number(json_get(usage, "cost"), "total"));
    if (json_member_is(message, "stopReason", "aborted"))
        json_put(reply, "stopReason", json_string("interrupted"));
}

/* A command that the user ran with `!`, or with `!!` to keep it from the model. */
static void add_command(struct foreign *foreign, const json_t *message, struct foreign_origin origin)
{
    const char *command = json_get_string(message, "command");
    const bool is_private = json_get_bool(message, "excludeFromContext");
    json_auto_t *content =
        json_pack("[o,O*]", json_textf("%s%s", is_private ? "!!" : "!", command ? command : ""),
                  json_get(message, "output"));
    json_put(foreign_add(foreign, ROLE_USER, origin, json_array_get(content, 0)), "audience",
             is_private ? json_pack("[s]", "user") : NULL);
    if (!is_private)
        foreign_add_injected(foreign, origin, json_array_get(content, 1));
}

static void add_message(struct foreign *foreign, const json_t *message, struct foreign_origin origin)
{
    const char *role = json_get_string(message, "role");
    const json_t *content = json_get(message, "content");
    if (str_equal(role, "user"))
        foreign_add_prompt(foreign, origin, content, injected);
    else if (str_equal(role, "assistant"))
        add_reply(foreign, message, origin);
    else if (str_equal(role, "toolResult"))
        foreign_add_result(foreign, origin, json_get_string(message, "toolCallId"), content,
                           json_get_bool(message, "isError"));
    else if (str_equal(role, "bashExecution"))
        add_command(foreign, message, origin);
    else if (str_is_listed(role, "custom hookMessage"))
        foreign_add_injected(foreign, origin, content);
}

/* The first entry that a compaction kept may be one that is no message. */
static json_t *first_kept(const struct tree *tree, const json_t *compaction)
{
    AUTO_FREE char *place = xasprintf("%lld", (long long)json_get_int(compaction, "firstKeptEntryIndex", 0));
    const char *id = json_get_string(compaction, "firstKeptEntryId");
    for (const struct tree_node *node = tree_find(tree, id ? id : place);
         node && node < tree->nodes + tree->count; node++)
        if (node->branch && json_member_is(node->record, "type", "message"))
            return json_text(node->id);
    return NULL;
}

static void add_node(struct foreign *foreign, const struct tree *tree, const struct tree_node *node)
{
    const struct foreign_origin origin = {node->id, node->time};
    const json_t *entry = node->record;
    if (json_member_is(entry, "type", "message"))
        add_message(foreign, json_get(entry, "message"), origin);
    else if (json_member_is(entry, "type", "compaction"))
        json_put(foreign_add(foreign, ROLE_SUMMARY, origin, json_get(entry, "summary")), "keepFrom",
                 first_kept(tree, entry));
    else if (str_is_listed(json_get_string(entry, "type"), "branch_summary custom_message"))
        foreign_add_injected(foreign, origin,
                             json_get(entry, json_get(entry, "summary") ? "summary" : "content"));
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(tree_free) struct tree tree = {0};
    CLEANUP(foreign_free) struct foreign foreign;
    foreign_init(&foreign, pi_format.agent, lines_path(lines));
    AUTO_FREE char *id = NULL;
    for (json_t *record; (record = lines_next_record(lines)); json_decref(record)) {
        if (json_member_is(record, "type", "session")) {
            take_header(&foreign, record);
            str_assign(&id, json_get_string(record, "id"));
        } else {
            take_entry(&foreign, &tree, lines, record);
        }
    }
    if (tree.count)
        tree_mark_branch(&tree, tree.count - 1, 1);
    for (size_t i = 0; i < tree.count; i++)
        if (tree.nodes[i].branch)
            add_node(&foreign, &tree, &tree.nodes[i]);
    tree_free(&tree);
    return foreign_deliver(&foreign, id, sink, err) && lines_check(lines, err);
}

const struct import_format pi_format = {
    .agent = "pi",
    .name = "pi",
    .recognizes_line = recognizes,
    .read_text = read_source,
    .places = {{"PI_CODING_AGENT_DIR", ".pi/agent", "/sessions", false}},
};
