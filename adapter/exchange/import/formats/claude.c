/* Claude Code's JSONL. Its lines form a tree, since a rewind leaves the old branch in the file. */
#include <string.h>

#include "exchange/import/formats/formats.h"

static const char bookkeeping[] =
    "agent-color agent-name agent-setting api-request api-request-blob api-request-shape atis-latch "
    "attribution-snapshot content-replacement cost-state file-history-snapshot last-prompt mode "
    "permission-mode pr-link queue-operation tag tools-used worktree-state";

static const char *const injected[] = {"<command-name>",
                                       "<command-message>",
                                       "<local-command-",
                                       "<system-reminder>",
                                       "<task-notification>",
                                       "<ide_",
                                       "[Request interrupted by user",
                                       NULL};

/* Best first. */
static const struct {
    const char *type, *key;
} title_records[] = {{"custom-title", "customTitle"}, {"ai-title", "aiTitle"}, {"summary", "summary"}};

struct claude {
    struct foreign foreign;
    struct lines *lines;
    json_t *nodes;   /* the lines of the tree, in the file's order */
    json_t *indexes; /* a uuid -> its place in `nodes` */
    json_t *live;    /* a set: the uuids of the live branch, and the ids of its replies and calls */
    size_t title_rank;
    json_t *reply; /* the one that further lines may add to */
    const char *reply_id;
    const json_t *boundary; /* of the last compaction */
    json_t *keys;           /* a uuid -> the externalId of the message that its line began or joined */
};

static void claude_free(struct claude *c)
{
    foreign_free(&c->foreign);
    json_decref(c->nodes);
    json_decref(c->indexes);
    json_decref(c->live);
    json_decref(c->keys);
}

static bool recognizes(struct span line)
{
    return span_member(line, "type").start &&
           (span_member(line, "sessionId").start || span_member(line, "parentUuid").start ||
            span_member(line, "leafUuid").start);
}

static bool is_message(const json_t *node)
{
    return json_member_is(node, "type", "user") || json_member_is(node, "type", "assistant");
}

static bool take_title(struct claude *c, const json_t *record)
{
    for (size_t rank = 0; rank < COUNT_OF(title_records); rank++) {
        if (!json_member_is(record, "type", title_records[rank].type))
            continue;
        const char *title = json_get_string(record, title_records[rank].key);
        if (title && rank <= c->title_rank) {
            str_assign(&c->foreign.archive.info.title, title);
            c->foreign.archive.info.title_is_fixed = rank == 0;
            c->title_rank = rank;
        }
        return true;
    }
    return false;
}

/* Only what is read later, since the rest is often most of the file. */
static json_t *slim_node(const json_t *record)
{
    static const char *const kept[] = {"type",           "uuid",        "parentUuid", "logicalParentUuid",
                                       "sessionId",      "agentId",     "timestamp",  "message",
                                       "isMeta",         "isSidechain", "teamName",   "isCompactSummary",
                                       "compactMetadata"};
    json_t *node = json_object();
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        json_put(node, kept[i], json_ref(json_get(record, kept[i])));
    /* What the user typed while a turn was running. */
    const json_t *attachment = json_get(record, "attachment");
    if (json_member_is(attachment, "type", "queued_command") && json_get(attachment, "prompt")) {
        json_put(node, "type", json_string("user"));
        json_put(node, "message", json_pack("{s:O}", "content", json_get(attachment, "prompt")));
    }
    return node;
}

static void take_record(struct claude *c, const json_t *record)
{
    const char *type = json_get_string(record, "type"), *uuid = json_get_string(record, "uuid");
    if (take_title(c, record) || foreign_is_listed(type, bookkeeping))
        return;
    if (is_message(record) && (!uuid || !json_get(json_get(record, "message"), "content")))
        lines_skip(c->lines, "a message has no uuid or no content");
    else if (!is_message(record) && !foreign_is_listed(type, "system attachment progress"))
        lines_skip_unknown(c->lines, record);
    /* Even a skipped line links the chain. A resumed file repeats lines. */
    if (!uuid || json_get(c->indexes, uuid))
        return;
    if (!c->foreign.archive.info.cwd)
        c->foreign.archive.info.cwd = xstrdup(json_get_string(record, "cwd"));
    json_put(c->indexes, uuid, json_integer((json_int_t)json_array_size(c->nodes)));
    json_array_append_new(c->nodes, slim_node(record));
}

/* The last message of the main conversation, or in a subagent's file its last message. Else -1. */
static int64_t find_leaf(const struct claude *c)
{
    int64_t aside = -1;
    for (size_t i = json_array_size(c->nodes); i--;) {
        const json_t *node = json_array_get(c->nodes, i);
        if (!is_message(node) || json_get_bool(node, "isMeta"))
            continue;
        if (!json_get_bool(node, "isSidechain") && !json_get(node, "teamName"))
            return (int64_t)i;
        aside = aside < 0 ? (int64_t)i : aside;
    }
    return aside;
}

static void mark_live(struct claude *c, const char *id)
{
    if (id)
        json_put(c->live, id, json_true());
}

static bool is_live(const struct claude *c, const char *id)
{
    return id && json_get(c->live, id);
}

static void mark_branch(struct claude *c, int64_t at)
{
    while (at >= 0) {
        const json_t *node = json_array_get(c->nodes, (size_t)at);
        if (is_live(c, json_get_string(node, "uuid")))
            return;
        mark_live(c, json_get_string(node, "uuid"));
        mark_live(c, json_get_string(json_get(node, "message"), "id"));
        const char *parent = json_c_string(FOREIGN_FIRST(node, "parentUuid", "logicalParentUuid"));
        /* Where a parent's line is lost, the line before stands in, so that all before it is not lost too. */
        if (parent)
            at = json_get_int(c->indexes, parent, at - 1);
        else
            at = json_get(node, "compactMetadata") ? at - 1 : -1;
    }
}

static void add_reply_block(struct claude *c, const json_t *block)
{
    const char *type = json_get_string(block, "type"), *id = json_get_string(block, "id");
    if (str_equal(type, "tool_use")) {
        mark_live(c, id);
        foreign_add_call(c->reply, id, json_get_string(block, "name"), json_get(block, "input"));
    } else if (str_equal(type, "thinking")) {
        foreign_add_reasoning(c->reply, json_get(block, "thinking"));
    } else if (!str_equal(type, "redacted_thinking")) {
        foreign_add_content(c->reply, block);
    }
}

/* One reply spans several lines, which repeat its id and its usage. */
static void add_reply(struct claude *c, const json_t *message, struct foreign_origin origin)
{
    const char *id = json_get_string(message, "id");
    const json_t *content = json_get(message, "content"), *usage = json_get(message, "usage");
    if (!str_equal(id, c->reply_id))
        c->reply = foreign_add(&c->foreign, ROLE_ASSISTANT, origin, NULL);
    c->reply_id = id;
    if (!json_is_array(content))
        foreign_add_content(c->reply, content);
    json_each(content, i, block)
        add_reply_block(c, block);
    json_put(c->reply, "model", json_text(json_get_string(message, "model")));
    foreign_set_usage(c->reply,
                      foreign_number(usage, "input_tokens") +
                          foreign_number(usage, "cache_read_input_tokens") +
                          foreign_number(usage, "cache_creation_input_tokens"),
                      foreign_number(usage, "output_tokens"), 0);
    json_object_set(c->keys, origin.key, json_get(c->reply, "externalId"));
}

static void add_summary(struct claude *c, const json_t *content, struct foreign_origin origin)
{
    const char *head = json_get_string(json_get(c->boundary, "preservedSegment"), "headUuid");
    json_t *summary = foreign_add(&c->foreign, ROLE_SUMMARY, origin, content);
    json_put(summary, "keepFrom",
             head && json_get(c->keys, head) ? json_ref(json_get(c->keys, head)) : json_text(head));
}

static void add_user_line(struct claude *c, const json_t *node, struct foreign_origin origin)
{
    const json_t *content = json_get(json_get(node, "message"), "content");
    bool on_branch = is_live(c, origin.key);
    json_auto_t *rest = json_is_array(content) ? json_array() : json_pack("[O*]", content);
    json_each(content, i, block) {
        const char *call = json_get_string(block, "tool_use_id");
        if (!json_member_is(block, "type", "tool_result"))
            json_array_append(rest, block);
        else if (on_branch || is_live(c, call)) /* the results of parallel calls hang off the branch */
            foreign_add_result(&c->foreign, origin, call, json_get(block, "content"),
                               json_get_bool(block, "is_error"));
    }
    if (!on_branch || !json_array_size(rest))
        return;
    c->reply_id = NULL;
    if (json_get_bool(node, "isCompactSummary"))
        add_summary(c, rest, origin);
    else if (json_get_bool(node, "isMeta"))
        foreign_add_injected(&c->foreign, origin, rest);
    else
        foreign_add_prompt(&c->foreign, origin, rest, injected);
}

static void add_node(struct claude *c, const json_t *node)
{
    const json_t *message = json_get(node, "message");
    struct foreign_origin origin = {json_get_string(node, "uuid"), foreign_time(node, "timestamp", 1)};
    if (json_get(node, "compactMetadata"))
        c->boundary = json_get(node, "compactMetadata");
    else if (json_member_is(node, "type", "user"))
        add_user_line(c, node, origin);
    else if (is_message(node) && (is_live(c, origin.key) || is_live(c, json_get_string(message, "id"))))
        add_reply(c, message, origin);
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(claude_free)
    struct claude c = {
        .lines = lines,
        .nodes = json_array(),
        .indexes = json_object(),
        .live = json_object(),
        .keys = json_object(),
        .title_rank = COUNT_OF(title_records),
    };
    foreign_init(&c.foreign, claude_format.agent, lines_path(lines));
    for (json_t *record; (record = lines_next_record(lines)); json_decref(record))
        take_record(&c, record);
    int64_t leaf_at = find_leaf(&c);
    if (leaf_at < 0)
        return lines_check(lines, err);
    mark_branch(&c, leaf_at);
    json_each(c.nodes, i, node)
        add_node(&c, node);

    const json_t *leaf = json_array_get(c.nodes, (size_t)leaf_at);
    const char *first = json_get_string(json_array_get(c.nodes, 0), "uuid");
    const char *session = json_get_string(leaf, "sessionId"), *subagent = json_get_string(leaf, "agentId");
    bool is_subagent = session && json_get_bool(leaf, "isSidechain");
    AUTO_FREE char *id = is_subagent ? xasprintf("%s/%s", session, subagent ? subagent : first)
                                     : xstrdup(session ? session : first);
    foreign_set_parent(&c.foreign, is_subagent ? session : NULL, "delegate");
    json_array_clear(c.nodes);
    return foreign_deliver(&c.foreign, id, sink, err) && lines_check(lines, err);
}

const struct import_format claude_format = {
    .agent = "claude-code",
    .name = "Claude Code",
    .recognizes_line = recognizes,
    .read_text = read_source,
    .places = {{"CLAUDE_CONFIG_DIR", ".claude", "/projects"}},
};
