#include "wrap/recorder.h"

#include <string.h>

#include "acp/encoder.h"
#include "base/clock.h"
#include "base/digest.h"
#include "message/message.h"
#include "wrap/tool_call.h"

/* The parts of a reply, in the order in which a replay shows them. Going back begins a new message. */
enum recorder_stage { STAGE_THOUGHT, STAGE_ATTACHMENT, STAGE_TEXT, STAGE_CALLS, STAGE_PLAN };

/* Each change to a call drafts its whole message again, so past this size further calls get another. */
enum { OUTLINE_BYTES = 16 * 1024 };

/* A message that is not saved yet: a reply, the result of the call that it `answers`, or an `aside`. */
struct recorder_entry {
    STAILQ_ENTRY(recorder_entry) link;
    struct id id;
    int64_t began_at;
    struct tool_call *answers;
    json_t *aside; /* a whole message that is neither: steering, or a summary */
    enum recorder_stage stage;
    char *agents_id; /* of the current stage */
    char *text_id;   /* the agent's id for the text, at which it can fork */
    struct buf reasoning, text;
    json_t *attachments, *plan;
    struct tool_call **calls;
    size_t call_count, outline_bytes;
};

struct recorder_terminal {
    LIST_ENTRY(recorder_terminal) link;
    char *id;
    struct tool_call *call; /* that shows it, or NULL */
    struct buf seen;        /* the last answer to terminal/output */
    bool is_complete;
};

struct recorder {
    recorder_sink_fn *sink;
    void *ctx;
    char *agents_session;
    STAILQ_HEAD(, recorder_entry) entries;
    struct recorder_entry *last;
    LIST_HEAD(, tool_call) calls; /* those that are open or unsaved, newest first */
    json_t *call_ids;             /* the agent's -> stet's, for every call */
    LIST_HEAD(, recorder_terminal) terminals;
    json_t *summaries; /* compaction id -> its content so far; null once it is recorded */
    char *prompt_id;
};

/* Messages */

static struct recorder_entry *begin_entry(struct recorder *recorder)
{
    struct recorder_entry *entry = xmalloc(sizeof *entry);
    *entry =
        (struct recorder_entry){.id = id_ordered(), .began_at = clock_now(), .attachments = json_array()};
    STAILQ_INSERT_TAIL(&recorder->entries, entry, link);
    return recorder->last = entry;
}

static struct recorder_entry *reply_at(struct recorder *recorder, enum recorder_stage stage,
                                       const char *agents_id)
{
    struct recorder_entry *entry = recorder->last;
    bool is_another = entry && stage == entry->stage && agents_id && entry->agents_id &&
                      !str_equal(agents_id, entry->agents_id);
    bool is_full = entry && stage == STAGE_CALLS && entry->outline_bytes > OUTLINE_BYTES;
    if (!entry || entry->answers || entry->aside || entry->stage > stage || is_another || is_full)
        entry = begin_entry(recorder);
    if (agents_id || stage != entry->stage) /* a thought and its reply may have an id each */
        str_assign(&entry->agents_id, agents_id);
    if (stage == STAGE_TEXT && agents_id)
        str_assign(&entry->text_id, agents_id);
    entry->stage = stage;
    return entry;
}

static json_t *reply_of(const struct recorder_entry *entry, bool with_text)
{
    json_t *content = json_shallow_copy(entry->attachments), *calls = entry->call_count ? json_array() : NULL;
    if (with_text && entry->text.length)
        json_array_append_new(content, content_text_block(json_text_of(&entry->text)));
    for (size_t i = 0; i < entry->call_count; i++)
        json_array_append_new(calls, tool_call_stored(entry->calls[i]));
    return json_pack("{s:s,s:o,s:o*,s:o*,s:o*}", "role", "assistant", "content", content, "reasoning",
                     with_text && entry->reasoning.length ? json_text_of(&entry->reasoning) : NULL,
                     "toolCalls", calls, "display",
                     entry->plan ? json_pack("{s:O}", "entries", entry->plan) : NULL);
}

/* Streamed text reaches the draft by itself, so an outline is made without it. */
static json_t *message_of(const struct recorder *recorder, const struct recorder_entry *entry, bool with_text)
{
    json_t *message = entry->aside     ? json_shallow_copy(entry->aside)
                      : entry->answers ? tool_call_result(entry->answers, with_text)
                                       : reply_of(entry, with_text);
    json_put(message, "id", json_string(entry->id.text));
    json_put(message, "createdAt", json_string(clock_format(entry->began_at).text));
    if (entry->text_id && recorder->agents_session)
        json_put(message, "_meta",
                 json_pack("{s:{s:s,s:s}}", "stet", "agentSessionId", recorder->agents_session,
                           "agentMessageId", entry->text_id));
    return message;
}

struct recorder_origin recorder_origin_of(const json_t *message)
{
    return (struct recorder_origin){json_c_string(json_get_stet_meta(message, "agentSessionId")),
                                    json_c_string(json_get_stet_meta(message, "agentMessageId"))};
}

static void draft_piece(const struct recorder *recorder, const struct recorder_entry *entry,
                        enum draft_part part, struct span data)
{
    if (recorder->sink && data.length)
        recorder->sink(recorder->ctx, entry->id.text, part, data);
}

static void draft_outline(struct recorder *recorder, struct recorder_entry *entry)
{
    if (!recorder->sink)
        return;
    json_auto_t *outline = message_of(recorder, entry, false);
    AUTO_BUF struct buf text = {0};
    json_append(&text, outline);
    entry->outline_bytes = text.length;
    draft_piece(recorder, entry, DRAFT_MESSAGE, span_of_buf(&text));
}

void recorder_take_more_text(struct recorder *recorder, struct span text)
{
    struct recorder_entry *entry = recorder->last;
    bool is_thought = entry->stage == STAGE_THOUGHT;
    buf_add(is_thought ? &entry->reasoning : &entry->text, text.start, text.length);
    draft_piece(recorder, entry, is_thought ? DRAFT_REASONING : DRAFT_TEXT, text);
}

static void take_chunk(struct recorder *recorder, json_t *update)
{
    const json_t *block = json_get(update, "content");
    bool is_thought = json_member_is(update, "sessionUpdate", "agent_thought_chunk");
    bool is_text = json_member_is(block, "type", "text");
    if (content_block_problem(block) || (!is_text && (is_thought || !tool_call_is_shallow(block))))
        return;
    struct recorder_entry *entry = reply_at(recorder,
                                            is_thought ? STAGE_THOUGHT
                                            : is_text  ? STAGE_TEXT
                                                       : STAGE_ATTACHMENT,
                                            json_get_string(update, "messageId"));
    json_put(update, "messageId", json_string(entry->id.text));
    if (is_text) {
        recorder_take_more_text(recorder, span_of_json(json_get(block, "text")));
    } else {
        json_array_append_new(entry->attachments, json_ref(block));
        draft_outline(recorder, entry);
    }
}

static void take_aside(struct recorder *recorder, json_t *message)
{
    struct recorder_entry *entry = begin_entry(recorder);
    entry->aside = message;
    draft_outline(recorder, entry);
}

void recorder_take_prompt(struct recorder *recorder, json_t *content)
{
    take_aside(
        recorder,
        json_pack("{s:s,s:o,s:o*}", "role", "user", "content", content, "_meta",
                  recorder->prompt_id ? json_pack("{s:{s:s}}", "stet", "joins", recorder->prompt_id) : NULL));
}

static void add_storable_block(json_t *content, const json_t *block)
{
    if (block && !content_block_problem(block) && tool_call_is_shallow(block))
        json_array_append_new(content, json_ref(block));
}

/* Codex tells of a compaction without its summary, and an empty summary would mean a reset. */
static void take_compaction(struct recorder *recorder, json_t *update)
{
    const char *id = json_get_string(update, "compactionId");
    if (!id || json_is_null(json_object_get(recorder->summaries, id)))
        return;
    if (!json_get(recorder->summaries, id) || json_get(update, "summary"))
        json_put(recorder->summaries, id, json_array());
    json_t *content = json_get(recorder->summaries, id);
    json_each(json_get(update, "summary"), i, block)
        add_storable_block(content, block);
    add_storable_block(content, json_get(update, "content"));
    if (!json_member_is(update, "status", "completed") || !json_array_size(content))
        return;
    take_aside(recorder, json_pack("{s:s,s:O,s:s*}", "role", "summary", "content", content, "keepFrom",
                                   recorder->prompt_id));
    json_put(recorder->summaries, id, json_null());
}

static void take_plan(struct recorder *recorder, json_t *update)
{
    const json_t *plan = json_get(update, "plan");
    json_t *entries = json_member_is(update, "sessionUpdate", "plan_removed")
                          ? json_array()
                          : tool_call_storable_items("entries", json_get(plan ? plan : update, "entries"));
    if (!entries)
        return;
    struct recorder_entry *entry = reply_at(recorder, STAGE_PLAN, NULL);
    json_decref(entry->plan);
    entry->plan = entries;
    draft_outline(recorder, entry);
}

/* Terminals */

static void begin_result(struct recorder *recorder, struct tool_call *call)
{
    call->result = begin_entry(recorder);
    call->result->answers = call;
    draft_outline(recorder, call->result);
    if (call->announcement)
        draft_outline(recorder, call->announcement);
}

static void add_output(struct recorder *recorder, struct tool_call *call, struct span text)
{
    if (!call || !text.length)
        return;
    if (!call->result)
        begin_result(recorder, call);
    buf_add(&call->output, text.start, text.length);
    draft_piece(recorder, call->result, DRAFT_TEXT, text);
}

static struct recorder_terminal *find_terminal(const struct recorder *recorder, const char *id)
{
    struct recorder_terminal *terminal;
    LIST_FOREACH(terminal, &recorder->terminals, link)
        if (str_equal(terminal->id, id))
            break;
    return terminal;
}

static struct recorder_terminal *terminal_named(struct recorder *recorder, const char *id)
{
    struct recorder_terminal *terminal = find_terminal(recorder, id);
    if (terminal)
        return terminal;
    terminal = xmalloc(sizeof *terminal);
    *terminal = (struct recorder_terminal){.id = xstrdup(id)};
    LIST_INSERT_HEAD(&recorder->terminals, terminal, link);
    return terminal;
}

void recorder_take_output(struct recorder *recorder, const char *terminal_id, const json_t *result)
{
    if (!json_is_string(json_get(result, "output")))
        return;
    const struct span whole = span_of_json(json_get(result, "output"));
    struct recorder_terminal *terminal = terminal_named(recorder, terminal_id);
    /* Each answer repeats the one before, unless the editor has dropped the start. */
    size_t known = terminal->seen.length;
    if (known > whole.length || memcmp(buf_text(&terminal->seen), whole.start, known) != 0)
        known = 0;
    add_output(recorder, terminal->call, (struct span){whole.start + known, whole.length - known});
    buf_clear(&terminal->seen);
    buf_add(&terminal->seen, whole.start, whole.length);
    terminal->is_complete = json_get(result, "exitStatus") != NULL;
}

bool recorder_misses_output(const struct recorder *recorder, const char *terminal_id)
{
    const struct recorder_terminal *terminal = find_terminal(recorder, terminal_id);
    return terminal && terminal->call && !terminal->is_complete;
}

static void take_terminals(struct recorder *recorder, struct tool_call *call, const json_t *update)
{
    json_each(json_get(update, "content"), i, item) {
        const char *id =
            json_member_is(item, "type", "terminal") ? json_get_string(item, "terminalId") : NULL;
        struct recorder_terminal *terminal = id ? terminal_named(recorder, id) : NULL;
        if (!terminal || terminal->call == call)
            continue;
        if (terminal->call) /* the id is in use again, for another command */
            buf_clear(&terminal->seen);
        terminal->is_complete &= !terminal->call;
        terminal->call = call;
        add_output(recorder, call, span_of_buf(&terminal->seen));
    }
    /* Zed draws a terminal from these for a command that the agent runs itself. */
    const json_t *meta = json_get(update, "_meta"), *delta = json_get(meta, "terminal_output_delta");
    add_output(recorder, call,
               span_of_json(json_get(delta ? delta : json_get(meta, "terminal_output"), "data")));
}

/* Calls */

static struct tool_call *begin_call(struct recorder *recorder, const char *agents_id)
{
    struct recorder_entry *entry = reply_at(recorder, STAGE_CALLS, NULL);
    struct tool_call *call =
        tool_call_new(encoder_call_id((struct call_ref){entry->id.text, entry->call_count, NULL}));
    entry->calls = xrealloc(entry->calls, (entry->call_count + 1) * sizeof(struct tool_call *));
    entry->calls[entry->call_count++] = call;
    call->announcement = entry;
    LIST_INSERT_HEAD(&recorder->calls, call, link);
    json_put(recorder->call_ids, agents_id, json_string(call->id));
    return call;
}

static void rename_member(const struct recorder *recorder, json_t *object, const char *key)
{
    const char *id = json_get_string(object, key);
    json_put(object, key, id ? json_ref(json_get(recorder->call_ids, id)) : NULL);
}

void recorder_rename_call(const struct recorder *recorder, json_t *object)
{
    rename_member(recorder, object, "toolCallId");
}

/* Claude nests the work of a subagent under the call that started it. */
static void rename_parent_call(const struct recorder *recorder, json_t *update)
{
    rename_member(recorder, json_get(json_get(update, "_meta"), "claudeCode"), "parentToolUseId");
}

void recorder_restore_call(const struct recorder *recorder, json_t *object)
{
    const char *agents_id;
    json_t *id;
    if (!json_get(object, "toolCallId"))
        return;
    json_object_foreach(recorder->call_ids, agents_id, id)
        if (json_equal(id, json_get(object, "toolCallId")))
            json_put(object, "toolCallId", json_string(agents_id));
}

void recorder_forget_call_ids(struct recorder *recorder)
{
    json_object_clear(recorder->call_ids);
    json_object_clear(recorder->summaries);
}

void recorder_set_session(struct recorder *recorder, const char *agents_id)
{
    str_assign(&recorder->agents_session, agents_id);
}

void recorder_set_prompt(struct recorder *recorder, const char *message_id)
{
    str_assign(&recorder->prompt_id, message_id);
}

json_t *recorder_running_calls(const struct recorder *recorder)
{
    json_t *ids = json_array();
    const struct tool_call *call;
    LIST_FOREACH(call, &recorder->calls, link)
        if (call->announcement && call->status == CALL_OPEN)
            json_array_append_new(ids, json_string(call->id));
    return ids;
}

enum recorder_mention { ANNOUNCES, ASKS, UPDATES };

static void take_call(struct recorder *recorder, json_t *update, enum recorder_mention mention)
{
    const char *agents_id = json_get_string(update, "toolCallId");
    if (!agents_id)
        return;
    const char *known_id = json_get_string(recorder->call_ids, agents_id);
    struct tool_call *call = known_id ? LIST_FIRST(&recorder->calls) : NULL;
    while (call && !str_equal(call->id, known_id))
        call = LIST_NEXT(call, link);
    /* A call may be announced again while it runs. opencode passes on a model's ids, which can repeat. */
    bool is_running = call && call->status == CALL_OPEN && (call->announcement || mention == ASKS);
    bool is_new = !known_id || (mention != UPDATES && !is_running);
    if (is_new)
        call = begin_call(recorder, agents_id);
    recorder_rename_call(recorder, update);
    if (!call)
        return;

    bool changed = tool_call_merge(call, update, mention == ASKS) || is_new;
    if (changed && call->announcement)
        draft_outline(recorder, call->announcement);
    if (changed && call->result)
        draft_outline(recorder, call->result);
    else if (!call->result && call->status != CALL_OPEN)
        begin_result(recorder, call);
    take_terminals(recorder, call, update);
}

static void take_announcement(struct recorder *recorder, json_t *update)
{
    take_call(recorder, update, ANNOUNCES);
}

static void take_call_update(struct recorder *recorder, json_t *update)
{
    take_call(recorder, update, UPDATES);
}

void recorder_take_permission(struct recorder *recorder, json_t *tool_call)
{
    rename_parent_call(recorder, tool_call);
    take_call(recorder, tool_call, ASKS);
}

/* Updates */

typedef void take_fn(struct recorder *recorder, json_t *update);

static take_fn *taker_of(const json_t *update)
{
    static const struct {
        const char *kind;
        take_fn *take;
    } takers[] = {
        {"agent_message_chunk", take_chunk},
        {"agent_thought_chunk", take_chunk},
        {"tool_call", take_announcement},
        {"tool_call_update", take_call_update},
        {"plan", take_plan},
        {"plan_update", take_plan},
        {"plan_removed", take_plan},
        {"compaction_update", take_compaction},
        {"compaction_summary_chunk", take_compaction},
    };
    const char *kind = json_get_string(update, "sessionUpdate");
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        if (str_equal(takers[i].kind, kind))
            return takers[i].take;
    return NULL;
}

bool recorder_wants(const json_t *update)
{
    return taker_of(update) != NULL;
}

bool recorder_is_text(const json_t *update)
{
    const json_t *block = json_get(update, "content");
    return taker_of(update) == take_chunk && json_member_is(block, "type", "text") &&
           !content_block_problem(block);
}

void recorder_take_update(struct recorder *recorder, json_t *update)
{
    take_fn *take = taker_of(update);
    rename_parent_call(recorder, update);
    if (take)
        take(recorder, update);
}

/* Saving */

static bool is_empty(const struct recorder_entry *entry)
{
    return !entry->answers && !entry->aside && !entry->text.length && !entry->reasoning.length &&
           !entry->call_count && !entry->plan && !json_array_size(entry->attachments);
}

bool recorder_is_empty(const struct recorder *recorder)
{
    return !recorder->last;
}

json_t *recorder_messages(const struct recorder *recorder, const char *stop_reason, const json_t *usage)
{
    json_t *messages = json_array(), *last_reply = NULL;
    /* An aside goes behind the results of the calls that were running, where a model would read it. */
    json_auto_t *asides = json_array();
    size_t running = 0;
    const struct recorder_entry *entry;
    STAILQ_FOREACH(entry, &recorder->entries, link) {
        if (is_empty(entry))
            continue;
        json_array_append_new(entry->aside ? asides : messages, message_of(recorder, entry, true));
        last_reply = entry->answers || entry->aside ? last_reply : json_array_last(messages);
        running += entry->call_count;
        running -= entry->answers && entry->answers->announcement;
        if (!running) {
            json_array_extend(messages, asides);
            json_array_clear(asides);
        }
    }
    json_array_extend(messages, asides);
    if (last_reply) {
        json_put(last_reply, "stopReason", json_text(stop_reason));
        json_put(last_reply, "usage", json_ref(usage));
    }
    return messages;
}

static void drop_terminals(struct recorder *recorder, bool all)
{
    for (struct recorder_terminal *terminal = LIST_FIRST(&recorder->terminals), *next; terminal;
         terminal = next) {
        next = LIST_NEXT(terminal, link);
        if (!all && terminal->call && terminal->call->status == CALL_OPEN)
            continue;
        LIST_REMOVE(terminal, link);
        free(terminal->id);
        buf_free(&terminal->seen);
        free(terminal);
    }
}

static void drop_calls(struct recorder *recorder, bool all)
{
    drop_terminals(recorder, all);
    for (struct tool_call *call = LIST_FIRST(&recorder->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        if (!all && call->status == CALL_OPEN) {
            call->announcement = call->result = NULL;
            buf_free(&call->output);
            continue;
        }
        LIST_REMOVE(call, link);
        tool_call_free(call);
    }
}

void recorder_clear(struct recorder *recorder)
{
    for (struct recorder_entry *entry; (entry = STAILQ_FIRST(&recorder->entries));) {
        STAILQ_REMOVE_HEAD(&recorder->entries, link);
        free(entry->agents_id);
        free(entry->text_id);
        buf_free(&entry->reasoning);
        buf_free(&entry->text);
        json_decref(entry->attachments);
        json_decref(entry->plan);
        json_decref(entry->aside);
        free(entry->calls);
        free(entry);
    }
    recorder->last = NULL;
    str_assign(&recorder->prompt_id, NULL);
    drop_calls(recorder, false);
}

struct recorder *recorder_new(recorder_sink_fn *sink, void *ctx)
{
    struct recorder *recorder = xmalloc(sizeof *recorder);
    *recorder =
        (struct recorder){.sink = sink, .ctx = ctx, .call_ids = json_object(), .summaries = json_object()};
    STAILQ_INIT(&recorder->entries);
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    recorder_clear(recorder);
    drop_calls(recorder, true);
    json_decref(recorder->call_ids);
    json_decref(recorder->summaries);
    free(recorder->agents_session);
    free(recorder);
}
