/* Giving a link a session of the agent's: the one that it had, by resume or by load, else a new one. */
#include "base/clock.h"
#include "wrap/link.h"

/* Some agents go on with their replay after they have answered a load. This much silence ends it. */
static const double quiet_seconds = 0.15;
/* How long the agent has to close a session, and to open it again, before a new one takes its place. */
static const double closing_seconds = 5, reopening_seconds = 60;
static const double closing_check_seconds = 0.01;

json_t *link_params(const struct link *link, const json_t *params)
{
    json_t *copy = json_shallow_copy(params);
    json_put(copy, "sessionId", json_text(link->agents_id));
    recorder_restore_call(link->recorder, copy);
    return copy;
}

void link_listen(struct link *link)
{
    link->has_prompted = true;
    link->is_muted = false;
}

const json_t *link_memory(const struct link *link)
{
    const json_t *memory = json_get(session_info(link->view->session)->settings, "inner");
    return json_member_is(memory, "agent", inner_name(link->wrap->inner)) ? memory : NULL;
}

static void ask(struct link *link, const char *method, json_t *params, rpc_answer_fn *answer)
{
    inner_send(link->wrap->inner, (struct inner_request){method, params, link->opening_id, answer, link});
}

static void finish(struct link *link, const json_t *error)
{
    struct wrap *wrap = link->wrap;
    link->attachment = error ? DETACHED : ATTACHED;
    bool is_discarded = error && link->opening_id && link->opening == OPENING_NEW;
    opening_attached(link, error);
    from_agent_release_early(wrap);
    if (is_discarded)
        return;
    relay_attached(link, error);
    turn_attached(link, error);
}

/* Letting go */

struct closing {
    struct wrap *wrap;
    char *agents_id;
};

static void on_closed(void *ctx, const json_t *result, const json_t *error)
{
    (void)result, (void)error;
    AUTO_FREE struct closing *closing = ctx;
    json_object_del(closing->wrap->closing, closing->agents_id);
    free(closing->agents_id);
}

static void retire(struct link *link)
{
    struct wrap *wrap = link->wrap;
    if (!link->agents_id)
        return;
    json_put(wrap->retired, link->agents_id, json_integer(link->seen));
    if (inner_offers(wrap->inner, "close")) {
        struct closing *closing = xmalloc(sizeof *closing);
        *closing = (struct closing){wrap, xstrdup(link->agents_id)};
        json_put(wrap->closing, link->agents_id, json_real(clock_monotonic() + closing_seconds));
        inner_send(wrap->inner,
                   (struct inner_request){.method = "session/close",
                                          .params = json_pack("{s:s}", "sessionId", link->agents_id),
                                          .answer = on_closed,
                                          .ctx = closing});
    }
    str_assign(&link->agents_id, NULL);
}

void link_detach(struct link *link)
{
    inner_forget(link->wrap->inner, link);
    delay_stop(&link->attach_timer);
    relay_let_go(link->wrap, session_id(link->view->session));
    retire(link);
    link->attachment = DETACHED;
}

void link_cancel(struct link *link)
{
    if (link->agents_id)
        inner_send(link->wrap->inner,
                   (struct inner_request){.method = "session/cancel",
                                          .params = json_pack("{s:s}", "sessionId", link->agents_id)});
}

void link_lose_agent(struct link *link)
{
    json_auto_t *running = recorder_running_calls(link->recorder);
    json_each(running, i, id)
        encode_update(&link->view->live, "tool_call_update",
                      json_pack("{s:O,s:s}", "toolCallId", id, "status", "failed"));
    str_assign(&link->agents_id, NULL);
    if (link->attachment == ATTACHED)
        link->attachment = DETACHED;
}

/* The editor's choices */

static void apply_next_choice(struct link *link);

static const json_t *next_choice(const struct link *link)
{
    return json_get(link->choices, json_string_value(json_array_get(link->unapplied, 0)));
}

static void on_applied(void *ctx, const json_t *result, const json_t *error)
{
    struct link *link = ctx;
    json_auto_t *choice = json_ref(next_choice(link));
    if (!link->agents_id) {
        finish(link, error);
        return;
    }
    if (result)
        choices_note_request(link, json_get_string(choice, "method"), json_get(choice, "params"), result);
    json_array_remove(link->unapplied, 0);
    apply_next_choice(link);
}

static void apply_next_choice(struct link *link)
{
    const json_t *choice = json_array_size(link->unapplied) ? next_choice(link) : NULL;
    if (choice)
        ask(link, json_get_string(choice, "method"), link_params(link, json_get(choice, "params")),
            on_applied);
    else
        finish(link, NULL);
}

static void apply_choices(struct link *link)
{
    json_decref(link->unapplied);
    link->unapplied = json_array();
    const char *key;
    json_t *choice;
    json_object_foreach(link->choices, key, choice)
        if (choice_is_sound(choice))
            json_array_append_new(link->unapplied, json_string(key));
    apply_next_choice(link);
}

/* Opening */

static void take_description(struct link *link, const json_t *result)
{
    json_decref(link->described);
    link->described = json_is_object(result) ? json_deep_copy(result) : json_object();
    json_object_del(link->described, "sessionId");
}

static void on_new(void *ctx, const json_t *result, const json_t *error)
{
    struct link *link = ctx;
    const char *id = json_get_string(result, "sessionId");
    if (!id) {
        struct error err;
        error_set(&err, ERR_AGENT, "The agent %.300s opened a session without an id.",
                  inner_name(link->wrap->inner));
        json_auto_t *nameless = rpc_error_from(&err);
        finish(link, error ? error : nameless);
        return;
    }
    str_assign(&link->agents_id, id);
    json_object_del(link->wrap->retired, id);
    take_description(link, result);
    apply_choices(link);
}

static void open_new(struct link *link)
{
    str_assign(&link->agents_id, NULL);
    link->seen = SEEN_NOTHING;
    link->is_muted = link->was_handed_over = false;
    json_decref(link->usage);
    link->usage = NULL;
    ask(link, "session/new", json_ref(link->setup), on_new);
}

static void start_over(void *ctx)
{
    struct link *link = ctx;
    inner_forget(link->wrap->inner, link);
    retire(link);
    open_new(link);
}

static void ask_to_reopen(struct link *link, const char *method, rpc_answer_fn *answer)
{
    ask(link, method, link_params(link, link->setup), answer);
    delay_start(&link->attach_timer, link->wrap->server->loop, reopening_seconds, start_over, link);
}

static void await_quiet(void *ctx)
{
    struct link *link = ctx;
    if (link->agents_id && link->replay_is_active) {
        link->replay_is_active = false;
        delay_start(&link->attach_timer, link->wrap->server->loop, quiet_seconds, await_quiet, link);
    } else if (link->agents_id && link->has_replayed) {
        apply_choices(link);
    } else {
        start_over(link); /* it has found nothing under that id, and did not say so */
    }
}

static void on_loaded(void *ctx, const json_t *result, const json_t *error)
{
    struct link *link = ctx;
    delay_stop(&link->attach_timer);
    if (error) {
        open_new(link);
        return;
    }
    take_description(link, result);
    link->replay_is_active = true;
    await_quiet(link);
}

static void load_or_open_new(struct link *link)
{
    link->has_replayed = false;
    if (link->agents_id && json_get_bool(inner_capabilities(link->wrap->inner), "loadSession"))
        ask_to_reopen(link, "session/load", on_loaded);
    else
        open_new(link);
}

static void on_resumed(void *ctx, const json_t *result, const json_t *error)
{
    struct link *link = ctx;
    delay_stop(&link->attach_timer);
    if (error) {
        load_or_open_new(link);
        return;
    }
    take_description(link, result);
    apply_choices(link);
}

/* The agent's session that has seen the transcript as it stands, or NULL. */
static const char *resumable_id(const struct link *link)
{
    const json_t *memory = link_memory(link);
    const char *id = json_get_string(memory, "sessionId");
    int64_t revision = session_info(link->view->session)->revision;
    if (!id || link->seen == SEEN_UNKNOWN || json_get_int(memory, "revision", SEEN_UNKNOWN) != revision)
        return NULL;
    /* The agent may still hold it as it was, whatever another process has added since. */
    if (json_get_int(link->wrap->retired, id, revision) != revision)
        return NULL;
    for_each_link(other, link->wrap)
        if (str_equal(other->agents_id, id))
            return NULL;
    return id;
}

static void reopen_or_open_new(void *ctx)
{
    struct link *link = ctx;
    const char *id = resumable_id(link);
    /* An agent works on requests side by side, so its close could end the session that it has just resumed.
     */
    const json_t *closed_by = id ? json_get(link->wrap->closing, id) : NULL;
    if (closed_by && clock_monotonic() < json_real_value(closed_by)) {
        delay_start(&link->attach_timer, link->wrap->server->loop, closing_check_seconds, reopen_or_open_new,
                    link);
        return;
    }
    if (!id || closed_by) {
        open_new(link);
        return;
    }
    const json_t *memory = link_memory(link);
    str_assign(&link->agents_id, id);
    json_object_del(link->wrap->retired, id);
    link->seen = session_info(link->view->session)->revision;
    link->is_muted = true;
    link->was_handed_over = json_get_bool(memory, "handedOver");
    recording_recall_usage(link, json_get(memory, "usage"));
    if (inner_offers(link->wrap->inner, "resume"))
        ask_to_reopen(link, "session/resume", on_resumed);
    else
        load_or_open_new(link);
}

static void on_agent_ready(void *ctx, const json_t *welcome, const json_t *error)
{
    struct link *link = ctx;
    const json_t *choices = json_get(link_memory(link), "choices");
    if (!welcome) {
        finish(link, error);
        return;
    }
    if (!link->choices)
        link->choices = json_is_object(choices) ? json_deep_copy(choices) : json_object();
    link->has_prompted = link->seems_dead = false;
    recorder_forget_call_ids(link->recorder);
    reopen_or_open_new(link);
}

void link_attach(struct link *link)
{
    if (link->attachment != DETACHED)
        return;
    link->attachment = ATTACHING;
    ask(link, NULL, NULL, on_agent_ready);
}
