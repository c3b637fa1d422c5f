/* Giving a link a session of the agent's: the one that it had, by resume or by load, else a new one. */
#include "wrap/link.h"

/* Some agents go on with their replay after they have answered a load. This much silence ends it. */
static const double quiet_seconds = 0.15;

json_t *link_params(const struct link *link, const json_t *params)
{
    json_t *copy = json_shallow_copy(params);
    json_put(copy, "sessionId", json_text(link->agents_id));
    return copy;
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

static void ignore_answer(void *ctx, const json_t *result, const json_t *error)
{
    (void)ctx, (void)result, (void)error;
}

static void retire(struct link *link)
{
    struct wrap *wrap = link->wrap;
    if (!link->agents_id)
        return;
    json_put(wrap->retired, link->agents_id, json_integer(link->seen));
    if (inner_offers(wrap->inner, "close"))
        inner_send(wrap->inner,
                   (struct inner_request){.method = "session/close",
                                          .answer = ignore_answer,
                                          .params = json_pack("{s:s}", "sessionId", link->agents_id)});
    str_assign(&link->agents_id, NULL);
}

void link_detach(struct link *link)
{
    inner_forget(link->wrap->inner, link);
    delay_stop(&link->quiet);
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

static void await_quiet(void *ctx)
{
    struct link *link = ctx;
    if (link->agents_id && link->replay_is_active) {
        link->replay_is_active = false;
        delay_start(&link->quiet, link->wrap->server->loop, quiet_seconds, await_quiet, link);
    } else if (link->agents_id && link->has_replayed) {
        apply_choices(link);
    } else {
        retire(link); /* it has found nothing under that id, and did not say so */
        open_new(link);
    }
}

static void on_loaded(void *ctx, const json_t *result, const json_t *error)
{
    struct link *link = ctx;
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
        ask(link, "session/load", link_params(link, link->setup), on_loaded);
    else
        open_new(link);
}

static void on_resumed(void *ctx, const json_t *result, const json_t *error)
{
    struct link *link = ctx;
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

static void on_agent_ready(void *ctx, const json_t *welcome, const json_t *error)
{
    struct link *link = ctx;
    const json_t *memory = link_memory(link);
    if (!welcome) {
        finish(link, error);
        return;
    }
    if (!link->choices)
        link->choices = json_is_object(json_get(memory, "choices"))
                            ? json_deep_copy(json_get(memory, "choices"))
                            : json_object();
    link->has_prompted = false;
    str_assign(&link->agents_id, resumable_id(link));
    if (!link->agents_id) {
        open_new(link);
        return;
    }
    json_object_del(link->wrap->retired, link->agents_id);
    link->seen = session_info(link->view->session)->revision;
    link->is_muted = true;
    link->was_handed_over = json_get_bool(memory, "handedOver");
    recording_recall_usage(link, json_get(memory, "usage"));
    if (inner_offers(link->wrap->inner, "resume"))
        ask(link, "session/resume", link_params(link, link->setup), on_resumed);
    else
        load_or_open_new(link);
}

void link_attach(struct link *link)
{
    if (link->attachment != DETACHED)
        return;
    link->attachment = ATTACHING;
    ask(link, NULL, NULL, on_agent_ready);
}
