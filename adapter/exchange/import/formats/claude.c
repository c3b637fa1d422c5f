/* Claude Code's JSONL: a tree of lines, with a subagent's lines in a file of their own or among the others.
 */

#include "exchange/import/formats/formats.h"
#include "exchange/import/tree.h"

static const char bookkeeping[] =
    "agent-color agent-name agent-setting api-request api-request-blob api-request-shape atis-latch "
    "attribution-snapshot bridge-session content-replacement cost-state file-history-snapshot last-prompt "
    "mode permission-mode pr-link queue-operation tag tools-used worktree-state system attachment progress";

static const struct foreign_injection injected[] = {
    FOREIGN_ELEMENT("system-reminder"),      FOREIGN_ELEMENT("local-command-caveat"),
    FOREIGN_ELEMENT("local-command-stdout"), FOREIGN_ELEMENT("local-command-stderr"),
    FOREIGN_ELEMENT("bash-stdout"),          FOREIGN_ELEMENT("bash-stderr"),
    FOREIGN_ELEMENT("command-message"),      FOREIGN_ELEMENT("ide_opened_file"),
    FOREIGN_ELEMENT("ide_selection"),        FOREIGN_ELEMENT("ide_diagnostics"),
    {"<task-notification>", NULL}, /* an instruction to the model follows the closing tag */
    {"[Request interrupted by user", NULL},  {0},
};

/* Best first. */
static const struct {
    const char *type, *key;
} title_records[] = {{"custom-title", "customTitle"}, {"ai-title", "aiTitle"}};

enum { MAIN_BRANCH = 1 };

struct claude_file {
    struct lines *lines;
    struct tree tree;
    bool has_links, has_asides;
    char *cwd;
    char *titles[COUNT_OF(title_records)];
    json_t *summaries; /* the `summary` records, which may be about other files */
    json_t *shared;    /* strings that many lines repeat, each under its own text */
};

/* One conversation of the file. */
struct claude {
    struct foreign foreign;
    size_t branch;
    json_t *live;  /* a set: the ids of the branch's replies and calls */
    json_t *keys;  /* a uuid -> the externalId of the reply that its line began or joined */
    json_t *reply; /* the one that further lines may add to */
    char *reply_id, *keep_from;
};

static void file_free(struct claude_file *file)
{
    tree_free(&file->tree);
    free(file->cwd);
    for (size_t i = 0; i < COUNT_OF(file->titles); i++)
        free(file->titles[i]);
    json_decref(file->summaries);
    json_decref(file->shared);
}

static void claude_free(struct claude *c)
{
    foreign_free(&c->foreign);
    json_decref(c->live);
    json_decref(c->keys);
    free(c->reply_id);
    free(c->keep_from);
}

static bool recognizes(struct span line)
{
    struct span type = span_member(line, "type");
    if (span_is(type, "\"user\"") || span_is(type, "\"assistant\""))
        return span_member(line, "message").start != NULL;
    return type.start && (span_member(line, "sessionId").start || span_member(line, "parentUuid").start ||
                          span_member(line, "leafUuid").start);
}

/* Lines */

static bool is_message(const json_t *record)
{
    return json_member_is(record, "type", "user") || json_member_is(record, "type", "assistant");
}

static bool take_title(struct claude_file *file, const json_t *record)
{
    for (size_t i = 0; i < COUNT_OF(title_records); i++) {
        if (!json_member_is(record, "type", title_records[i].type))
            continue;
        if (json_get_string(record, title_records[i].key))
            str_assign(&file->titles[i], json_get_string(record, title_records[i].key));
        return true;
    }
    return json_member_is(record, "type", "summary") &&
           json_array_append_new(file->summaries, json_ref(record)) == 0;
}

static json_t *slim_message(const json_t *message)
{
    static const char *const kept[] = {"id", "model", "content", "usage"};
    json_t *slim = json_is_object(message) ? json_object() : NULL;
    for (size_t i = 0; slim && i < COUNT_OF(kept); i++)
        json_put(slim, kept[i], json_ref(json_get(message, kept[i])));
    return slim;
}

/* A new reference to an equal string that an earlier line had, or else to `value`. */
static json_t *share_string(struct claude_file *file, const json_t *value)
{
    const char *text = json_c_string(value);
    if (text && !json_get(file->shared, text))
        json_put(file->shared, text, json_ref(value));
    return json_ref(text ? json_get(file->shared, text) : value);
}

/* Only what is read later, since all of a file's lines are in memory at once. */
static json_t *slim_record(struct claude_file *file, const json_t *record)
{
    static const char *const kept[] = {"type", "sessionId", "agentId", "teamName", "compactMetadata"};
    static const char *const flags[] = {"isMeta", "isSidechain", "isCompactSummary"};
    json_t *slim = json_object();
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        json_put(slim, kept[i], share_string(file, json_get(record, kept[i])));
    json_put(slim, "message", slim_message(json_get(record, "message")));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        json_put(slim, flags[i], json_get_bool(record, flags[i]) ? json_true() : NULL);
    /* What the user typed while a turn was running. */
    const json_t *attachment = json_get(record, "attachment");
    if (json_member_is(attachment, "type", "queued_command") && json_get(attachment, "prompt")) {
        json_put(slim, "type", json_string("user"));
        json_put(slim, "message", json_pack("{s:O}", "content", json_get(attachment, "prompt")));
    }
    return slim;
}

static void take_record(struct claude_file *file, const json_t *record)
{
    const json_t *content = json_get(json_get(record, "message"), "content");
    if (take_title(file, record))
        return;
    if (is_message(record) && !content)
        lines_skip(file->lines, "a message has no content");
    else if (!is_message(record) && !str_is_listed(json_get_string(record, "type"), bookkeeping))
        lines_skip_unknown(file->lines, record);

    /* Even a skipped line links the chain. One that says nothing of its parent follows the line before. */
    const char *uuid = json_get_string(record, "uuid"), *before = tree_last_id(&file->tree);
    const char *parent = json_c_string(FOREIGN_FIRST(record, "parentUuid", "logicalParentUuid"));
    file->has_links |= parent != NULL;
    if (!parent && (!json_object_get(record, "parentUuid") || json_get(record, "compactMetadata")))
        parent = before;
    file->has_asides |= json_get_bool(record, "isSidechain") || json_get(record, "teamName");
    if (!uuid && !content)
        return;
    if (!file->cwd)
        file->cwd = xstrdup(json_get_string(record, "cwd"));
    tree_add(&file->tree,
             uuid ? uuid : archive_derive_id(before ? before : "", archive_content_id(content).text).text,
             parent, foreign_time(record, "timestamp", 1), slim_record(file, record));
}

/* Branches */

static bool can_be_leaf(const struct tree_node *node)
{
    return is_message(node->record) && !json_get(node->record, "isMeta") && !node->branch;
}

static bool is_aside(const struct tree_node *node)
{
    return json_get(node->record, "isSidechain") || json_get(node->record, "teamName");
}

/* The last message before `end` that is not a subagent's or a teammate's, or NULL. */
static struct tree_node *find_main_leaf(const struct tree *tree, size_t end)
{
    while (end--)
        if (can_be_leaf(&tree->nodes[end]) && !is_aside(&tree->nodes[end]))
            return &tree->nodes[end];
    return NULL;
}

/* Clearing the context starts a new root in the same file, so the branch before each root is marked too. */
static void mark_main_branches(struct claude_file *file, const struct tree_node *leaf)
{
    while (leaf) {
        size_t root = tree_mark_branch(&file->tree, (size_t)(leaf - file->tree.nodes), MAIN_BRANCH);
        leaf = find_main_leaf(&file->tree, root);
        if (leaf && file->has_links && !file->tree.nodes[root].parent)
            json_put(file->tree.nodes[root].record, "followsReset", json_true());
    }
}

/* A resumed session goes on from before its last commands, such as /exit. They were not rewound. */
static void mark_local_commands(struct tree *tree)
{
    for (struct tree_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        const char *text = json_get_string(json_get(node->record, "message"), "content");
        const struct tree_node *parent = tree_find(tree, node->parent);
        if (parent && parent->branch &&
            (str_starts(text, "<command-name>") || str_starts(text, "<local-command-")))
            node->branch = MAIN_BRANCH;
    }
}

/* Messages */

static bool is_live(const struct claude *c, const char *id)
{
    return id && json_get(c->live, id);
}

static void mark_live(struct claude *c, const char *id)
{
    if (id)
        json_put(c->live, id, json_true());
}

/* One reply spans several lines, which repeat its id and its usage. */
static void add_reply(struct claude *c, const json_t *message, struct foreign_origin origin)
{
    const char *id = json_get_string(message, "id");
    const json_t *usage = json_get(message, "usage");
    if (!str_equal(id, c->reply_id))
        c->reply = foreign_add(&c->foreign, ROLE_ASSISTANT, origin, NULL);
    str_assign(&c->reply_id, id);
    /* Claude Code wrote it, not a model: an API error, or "No response requested." It stays empty. */
    if (json_member_is(message, "model", "<synthetic>"))
        return;
    foreign_add_reply_parts(c->reply, json_get(message, "content"));
    json_each(json_get(message, "content"), i, block)
        mark_live(c, json_get_string(block, "id"));
    json_put(c->reply, "model", json_text(json_get_string(message, "model")));
    foreign_set_usage(c->reply,
                      foreign_number(usage, "input_tokens") +
                          foreign_number(usage, "cache_read_input_tokens") +
                          foreign_number(usage, "cache_creation_input_tokens"),
                      foreign_number(usage, "output_tokens"), 0);
    json_object_set(c->keys, origin.key, json_get(c->reply, "externalId"));
}

/* A slash command or a `!` command as it was typed, in place of the tags that it is stored in. */
static json_t *as_typed(const json_t *block)
{
    const char *text = json_c_string(json_is_string(block) ? block : json_get(block, "text"));
    if (str_starts(text, "<bash-input>")) {
        AUTO_FREE char *command = foreign_element_text(text, "bash-input");
        return command ? json_textf("!%s", command) : json_ref(block);
    }
    AUTO_FREE char *name = str_starts(text, "<command-") ? foreign_element_text(text, "command-name") : NULL;
    if (!name)
        return json_ref(block);
    AUTO_FREE char *arguments = foreign_element_text(text, "command-args");
    const bool has_arguments = arguments && *arguments;
    return json_textf("%s%s%s%s", *name == '/' ? "" : "/", name, has_arguments ? " " : "",
                      has_arguments ? arguments : "");
}

static void add_user_line(struct claude *c, const struct tree_node *node, struct foreign_origin origin)
{
    json_auto_t *parts = foreign_list(json_get(json_get(node->record, "message"), "content"));
    /* The results of parallel calls hang off the branch, with whatever the user added when allowing them. */
    bool is_kept = node->branch == c->branch;
    json_each(parts, i, part)
        is_kept |= is_live(c, json_get_string(part, "tool_use_id"));
    json_auto_t *rest = json_array();
    json_each(is_kept ? parts : NULL, i, part)
        if (!foreign_add_result_part(&c->foreign, origin, part))
            json_array_append_new(rest, as_typed(part));
    if (!json_array_size(rest))
        return;
    str_assign(&c->reply_id, NULL);
    if (json_get(node->record, "isCompactSummary")) {
        const char *joined = c->keep_from ? json_get_string(c->keys, c->keep_from) : NULL;
        json_put(foreign_add(&c->foreign, ROLE_SUMMARY, origin, rest), "keepFrom",
                 json_text(joined ? joined : c->keep_from));
    } else if (json_get(node->record, "isMeta")) {
        foreign_add_injected(&c->foreign, origin, rest);
    } else {
        foreign_add_prompt(&c->foreign, origin, rest, injected);
    }
}

static void add_node(struct claude *c, const struct tree_node *node)
{
    const json_t *message = json_get(node->record, "message"),
                 *compaction = json_get(node->record, "compactMetadata");
    const struct foreign_origin origin = {node->id, node->time};
    if (node->branch == c->branch && json_get(node->record, "followsReset"))
        foreign_add_reset(&c->foreign, origin);
    if (compaction)
        str_assign(&c->keep_from, json_get_string(json_get(compaction, "preservedSegment"), "headUuid"));
    else if (json_member_is(node->record, "type", "user"))
        add_user_line(c, node, origin);
    else if (is_message(node->record) &&
             (node->branch == c->branch || is_live(c, json_get_string(message, "id"))))
        add_reply(c, message, origin);
}

/* Sessions */

static void choose_title(const struct claude_file *file, struct session_info *info)
{
    json_each(file->summaries, i, summary) {
        const char *leaf = json_get_string(summary, "leafUuid");
        if (json_get_string(summary, "summary") && (!leaf || tree_find(&file->tree, leaf)))
            str_assign(&info->title, json_get_string(summary, "summary"));
    }
    for (size_t i = COUNT_OF(file->titles); i--;)
        if (file->titles[i])
            str_assign(&info->title, file->titles[i]);
    info->title_is_fixed = file->titles[0] != NULL;
}

/* The branch of `leaf`, which lies between `first` and `last`. */
static bool deliver_branch(struct claude_file *file, const struct tree_node *leaf, struct tree_node *first,
                           const struct tree_node *last, const struct import_sink *sink, struct error *err)
{
    CLEANUP(claude_free)
    struct claude c = {.branch = leaf->branch, .live = json_object(), .keys = json_object()};
    foreign_init(&c.foreign, claude_format.agent, lines_path(file->lines));
    c.foreign.archive.info.cwd = xstrdup(file->cwd);
    const char *session = json_get_string(leaf->record, "sessionId"),
               *subagent = json_get_string(leaf->record, "agentId");
    const bool is_subagent = session && (c.branch != MAIN_BRANCH || json_get(leaf->record, "isSidechain"));
    AUTO_FREE char *id = is_subagent ? xasprintf("%s/%s", session, subagent ? subagent : first->id)
                                     : xstrdup(session ? session : first->id);
    foreign_set_parent(&c.foreign, is_subagent ? session : NULL, "delegate");
    if (c.branch == MAIN_BRANCH)
        choose_title(file, &c.foreign.archive.info);

    for (const struct tree_node *node = first; node <= last; node++)
        if (node->branch == c.branch)
            mark_live(&c, json_get_string(json_get(node->record, "message"), "id"));
    for (struct tree_node *node = first; node <= last; node++) {
        add_node(&c, node);
        if (node->branch == c.branch && !is_aside(node)) { /* a large session need not be in memory twice */
            json_decref(node->record);
            node->record = NULL;
        }
    }
    json_object_clear(c.live);
    json_object_clear(c.keys);
    if (!file->has_asides) /* then this is its only branch */
        tree_free(&file->tree);
    return foreign_deliver(&c.foreign, id, sink, err);
}

/* Older versions kept a subagent's lines in its parent's file, under a root of their own. */
static bool deliver_subagents(struct claude_file *file, const struct import_sink *sink, struct error *err)
{
    struct tree_node *nodes = file->tree.nodes;
    for (size_t at = file->tree.count, branch = MAIN_BRANCH; at--;) {
        if (!can_be_leaf(&nodes[at]) || !is_aside(&nodes[at]))
            continue;
        struct tree_node *root = &nodes[tree_mark_branch(&file->tree, at, ++branch)];
        const struct tree_node *parent = tree_find(&file->tree, root->parent);
        const bool was_rewound = parent && is_aside(parent);
        if (!was_rewound && !deliver_branch(file, &nodes[at], root, &nodes[at], sink, err))
            return false;
    }
    return true;
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(file_free)
    struct claude_file file = {.lines = lines, .summaries = json_array(), .shared = json_object()};
    static const char *const unread[] = {"data", "toolUseResult", "snapshot", NULL};
    lines_ignore_members(lines, unread);
    for (json_t *record; (record = lines_next_record(lines)); json_decref(record))
        take_record(&file, record);
    struct tree *tree = &file.tree;
    const struct tree_node *leaf = find_main_leaf(tree, tree->count);
    for (size_t at = tree->count; !leaf && at--;) /* the file is a subagent's or a teammate's own */
        leaf = can_be_leaf(&tree->nodes[at]) ? &tree->nodes[at] : NULL;
    if (!leaf)
        return lines_check(lines, err);
    mark_main_branches(&file, leaf);
    mark_local_commands(tree);
    return deliver_branch(&file, leaf, tree->nodes, &tree->nodes[tree->count - 1], sink, err) &&
           deliver_subagents(&file, sink, err) && lines_check(lines, err);
}

const struct import_format claude_format = {
    .agent = "claude-code",
    .name = "Claude Code",
    .recognizes_line = recognizes,
    .read_text = read_source,
    .places = {{"CLAUDE_CONFIG_DIR", ".claude", "/projects", false}},
};
