#include "wrap/from_agent.h"

#include <string.h>

#include "message/preamble.h"
#include "turn/engine.h"
#include "wrap/commands.h"
#include "wrap/native/binding.h"
#include "wrap/native/retired.h"
#include "wrap/picks.h"
#include "wrap/recording.h"
#include "wrap/relay.h"
#include "wrap/subagents.h"

static struct link *link_of_agents(const struct wrap *wrap, const char *agents_id)
{
    for_each_link(link, wrap)
        if (str_equal(binding_id(link->binding), agents_id))
            return link;
    return NULL;
}

/* Streaming. Chunks of one reply come in lines that differ only in their text. Once such a line has been
 * parsed, those that follow it are recognised by what is around the text, and are spliced. */

static bool frame_learn(struct frame *frame, struct span line)
{
    static const char *const path[] = {"params", "update", "content", "text"};
    buf_clear(&frame->before);
    buf_clear(&frame->after);
    struct span text = line;
    for (size_t i = 0; i < COUNT_OF(path); i++)
        text = span_member(text, path[i]);
    if (!text.start)
        return false;
    size_t start = (size_t)(text.start - line.start), end = start + text.length;

    buf_add(&frame->before, line.start, start);
    buf_add(&frame->after, line.start + end, line.length - end);
    return true;
}

/* Appends the string that stands in the frame, if the line is just that. */
static bool frame_read(const struct frame *frame, struct span line, struct buf *text)
{
    size_t around = frame->before.length + frame->after.length;
    if (line.length < around + 2 || memcmp(line.start, frame->before.data, frame->before.length) != 0 ||
        memcmp(line.start + line.length - frame->after.length, frame->after.data, frame->after.length) != 0)
        return false;
    struct span string = {line.start + frame->before.length, line.length - around};
    bool is_checked_by_parser = memchr(string.start, '\\', string.length) != NULL;
    return (is_checked_by_parser ||
            memchr(string.start + 1, '"', string.length - 1) == string.start + string.length - 1) &&
           span_append_text(text, string);
}

bool from_agent_line(void *ctx, const char *line, size_t length)
{
    struct wrap *wrap = ctx;
    struct link *link = wrap->streaming;
    struct buf *text = &wrap->chunk_text;

    server_note_progress(wrap->server);
    buf_clear(text);
    if (!link || !frame_read(&wrap->chunk_in, (struct span){line, length}, text)) {
        wrap->streaming = NULL;
        frame_learn(&wrap->chunk_in, (struct span){line, length});
        return false;
    }
    recorder_take_more_text(recording_recorder(link->recording), span_of_buf(text));
    struct buf *out = rpc_output(wrap->server->rpc);
    buf_add(out, wrap->chunk_out.before.data, wrap->chunk_out.before.length);
    json_append_string(out, buf_text(text), text->length);
    buf_add(out, wrap->chunk_out.after.data, wrap->chunk_out.after.length);
    if (rpc_is_congested(wrap->server->rpc))
        link_check_pressure(wrap);
    return true;
}

/* Updates. Each of these says whether the update goes on to the editor. */

static bool is_kind(const json_t *update, const char *kind)
{
    return json_member_is(update, "sessionUpdate", kind);
}

static bool is_history(const json_t *update)
{
    return recorder_wants(update) || is_kind(update, "user_message_chunk");
}

/* The prompt is stored already. An agent that repeats it must not show the hand-over that came with it. */
static bool take_echo(const struct link *link, json_t *update)
{
    json_put(update, "messageId", json_text(runner_prompt_id(link->view->runner)));
    const char *text = json_get_string(json_get(update, "content"), "text");
    return !binding_holding(link->binding)->was_handed_over || !text || preamble_skip(text) == text;
}

static void rename_session(const struct wrap *wrap, json_t *object, const char *key)
{
    const struct link *link = link_of_agents(wrap, json_get_string(object, key));
    if (link)
        json_put(object, key, json_text(link->view->id));
}

static bool take_update(struct link *link, json_t *update)
{
    if (recorder_wants(update)) {
        if (recording_failure(link->recording))
            return false;
        if (recording_is_ready(link->recording))
            recorder_take_update(recording_recorder(link->recording), update);
        else
            recorder_rename_call(recording_recorder(link->recording), update);
    } else if (is_kind(update, "user_message_chunk")) {
        return take_echo(link, update);
    } else if (is_kind(update, "available_commands_update")) {
        wrap_commands_merge(link->commands, &link->view->encoder, update);
    } else if (is_kind(update, "session_info_update")) {
        recording_note_title(link->recording, update);
    } else if (is_kind(update, "usage_update")) {
        recording_note_usage(link->recording, update);
    } else {
        picks_note_update(link->picks, update);
    }
    return true;
}

static void pass_update(struct wrap *wrap, struct link *link, json_t *params)
{
    json_t *update = json_get(params, "update");
    if (is_kind(update, "subagent_update"))
        subagents_announce(wrap, link, json_get_string(params, "sessionId"), update);
    else if (!link)
        subagents_take_update(wrap, json_get_string(params, "sessionId"), update);
    rename_session(wrap, update, "senderSessionId");
    rename_session(wrap, update, "recipientSessionId");
    if (link && !take_update(link, update))
        return;
    struct buf *out = rpc_output(wrap->server->rpc);
    size_t start = out->length;
    rpc_notify(wrap->server->rpc, "session/update", json_ref(params));
    if (link && link_is_running(link) && recorder_is_text(update) && wrap->chunk_in.before.length &&
        frame_learn(&wrap->chunk_out, (struct span){out->data + start, out->length - start}))
        wrap->streaming = link;
}

/* Calls */

/* For a session of the agent's that no link has: how many links wait to learn their session's id, and so may
 * turn out to have it. `one` gets one of those. */
static size_t count_claimants(const struct wrap *wrap, const char *agents_id, struct link **one)
{
    size_t count = 0;
    if (!agents_id || subagents_root(wrap, agents_id))
        return 0;
    for_each_link(link, wrap) {
        if (binding_state(link->binding) == BINDING && !binding_id(link->binding)) {
            *one = link;
            count++;
        }
    }
    return count;
}

static void rename_ids(struct link *link, const char *method, json_t *params)
{
    json_put(params, "sessionId", json_text(link->view->id));
    recorder_rename_call(recording_recorder(link->recording), params);
    if (!str_equal(method, "session/request_permission"))
        return;
    if (recording_is_ready(link->recording))
        recorder_take_permission(recording_recorder(link->recording), json_get(params, "toolCall"));
    else
        recorder_rename_call(recording_recorder(link->recording), json_get(params, "toolCall"));
}

static void take_request(struct wrap *wrap, const json_t *id, const char *method, json_t *params)
{
    const char *agents_id = json_get_string(params, "sessionId");
    struct link *link = link_of_agents(wrap, agents_id);
    struct link *claimant = NULL;
    if (retired_holding(wrap, agents_id)) {
        relay_turn_away(wrap, id, method);
        return;
    }
    /* It may need the answer before it can name the session. */
    if (!link && count_claimants(wrap, agents_id, &claimant) == 1)
        link = claimant;
    if (link)
        rename_ids(link, method, params);
    if (str_starts(method, "elicitation/"))
        json_put(params, "requestId", json_ref(inner_origin_of(wrap->inner, json_get(params, "requestId"))));
    relay_to_editor(wrap, id, method, json_ref(params));
}

/* stet's own replay leaves delegates out, so the agent's goes to an editor that is loading, unrecorded. */
static bool take_replayed_subagent(struct wrap *wrap, struct link *link, json_t *params)
{
    const char *sender = json_get_string(params, "sessionId");
    json_t *update = json_get(params, "update");
    const struct link *root = link ? link : subagents_root(wrap, sender);
    const bool announces = is_kind(update, "subagent_update");
    if (!root || !binding_is_replaying(root->binding) ||
        (link && !announces && !str_starts(json_get_string(update, "sessionUpdate"), "session_message")))
        return false;
    if (announces)
        subagents_announce(wrap, link, sender, update);
    if (!opening_request(root->view) || root->view->opening.kind != OPENING_LOAD)
        return true;
    rename_session(wrap, update, "senderSessionId");
    rename_session(wrap, update, "recipientSessionId");
    rename_session(wrap, params, "sessionId");
    rpc_notify(wrap->server->rpc, "session/update", json_ref(params));
    return true;
}

static void take_notification(struct wrap *wrap, const char *method, json_t *params)
{
    const char *agents_id = json_get_string(params, "sessionId");
    struct link *link = link_of_agents(wrap, agents_id);
    bool is_update = str_equal(method, "session/update");
    struct link *claimant;
    if (retired_holding(wrap, agents_id) || (is_update && take_replayed_subagent(wrap, link, params)))
        return;
    if (link && is_update && is_history(json_get(params, "update")) &&
        binding_take_replay(link->binding, json_get(params, "update")))
        return;
    if (link ? binding_state(link->binding) == BINDING : count_claimants(wrap, agents_id, &claimant) > 0) {
        json_array_append_new(wrap->early, json_pack("[s,O]", method, params));
    } else if (str_equal(method, "$/cancel_request")) {
        relay_cancel_in_editor(wrap, json_get(params, "requestId"));
    } else {
        if (link)
            rename_ids(link, method, params);
        if (is_update)
            pass_update(wrap, link, params);
        else
            rpc_notify(wrap->server->rpc, method, json_ref(params));
    }
}

static bool is_action(const char *method, const json_t *params)
{
    const json_t *update = json_get(params, "update");
    if (!is_kind(update, "tool_call") && !(is_kind(update, "tool_call_update") && json_get(update, "kind")))
        return str_equal(method, "fs/write_text_file") || str_equal(method, "terminal/create") ||
               str_equal(method, "session/request_permission");
    return !json_member_is(update, "kind", "read") && !json_member_is(update, "kind", "search") &&
           !json_member_is(update, "kind", "fetch");
}

void from_agent_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    struct wrap *wrap = ctx;
    json_t *own = (json_t *)params; /* parsed for this call alone, and changed in place to spare a copy */
    wrap->actions += is_action(method, params);
    if (id)
        take_request(wrap, id, method, own);
    else
        take_notification(wrap, method, own);
    link_check_pressure(wrap);
}

void from_agent_release_early(struct wrap *wrap)
{
    json_auto_t *early = wrap->early;
    wrap->early = json_array();
    buf_clear(&wrap->chunk_in.before); /* none of these is the last line */
    json_each(early, i, notification) {
        json_t *params = json_array_get(notification, 1);
        const json_t *update = json_get(params, "update");
        const struct link *link = link_of_agents(wrap, json_get_string(params, "sessionId"));
        /* The defaults that the agent began with have since been replaced by the editor's choices. */
        if (!link || !picks_all(link->picks) ||
            !(is_kind(update, "current_mode_update") || is_kind(update, "config_option_update")))
            take_notification(wrap, json_string_value(json_array_get(notification, 0)), params);
    }
}
