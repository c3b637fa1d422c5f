/* Opening a session for the editor: new, load, resume and fork. The stored side comes first, and the answer
 * waits for the agent's side, since only the answer can tell the editor its modes. */
#include "acp/params.h"
#include "acp/setup.h"
#include "base/log.h"
#include "wrap/link.h"

/* How long a stored session waits for the agent. */
static const double patience_seconds = 10;
/* One editor drops updates until it has handled the answer, so commands are announced a second time. */
static const double second_announcement_seconds = 0.3;

/* The settings that the request gives, or NULL if its params are wrong. */
static json_t *read_settings(const struct call *call, const char **cwd, struct error *err)
{
    const json_t *directories;
    if (!param_path(call->params, "cwd", REQUIRED, cwd, err) ||
        !param_directories(call->params, &directories, err))
        return NULL;
    return json_pack("{s:O?}", "directories", directories);
}

static json_t *setup_of(const struct call *call)
{
    json_t *setup = json_shallow_copy(call->params);
    json_object_del(setup, "sessionId");
    if (!json_get(setup, "mcpServers"))
        json_put(setup, "mcpServers", json_array());
    return setup;
}

/* Links */

static struct link *link_new(const struct call *call, struct session *session)
{
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){.wrap = call->server->backend_state,
                          .view = view_open(call->server, session),
                          .setup = setup_of(call),
                          .seen = SEEN_NOTHING};
    recording_init(link);
    return link->view->worker = link;
}

static void refuse_opening(struct link *link, const json_t *error)
{
    if (link->opening_id)
        relay_answer(link->wrap->server->rpc, link->opening_id, NULL, error);
    json_decref(link->opening_id);
    link->opening_id = NULL;
}

void link_free(struct view *view)
{
    struct link *link = view->worker;
    struct error err;
    error_set(&err, ERR_CANCELLED, "The session was closed.");
    json_auto_t *closed = rpc_error_from(&err);
    refuse_opening(link, closed);
    relay_attached(link, closed);
    turn_close(link);
    link_detach(link);
    delay_stop(&link->opening_timer);
    draft_free(link->draft);
    recorder_free(link->recorder);
    json_t *const owned[] = {link->setup,     link->described, link->choices,
                             link->unapplied, link->commands,  link->usage};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        json_decref(owned[i]);
    free(link->title);
    free(link);
    view->worker = NULL;
}

/* Answering */

static void announce_again(void *link)
{
    commands_show(link);
}

static void answer(void *ctx)
{
    struct link *link = ctx;
    struct view *view = link->view;
    json_t *result = link->described ? json_shallow_copy(link->described) : json_object();
    if (link->opening != OPENING_STORED)
        json_put(result, "sessionId", json_text(session_id(view->session)));
    rpc_reply(view->server->rpc, link->opening_id, result);
    json_decref(link->opening_id);
    link->opening_id = NULL;

    view_show_title(view);
    if (link->usage)
        encode_update(&view->live, "usage_update", json_ref(link->usage));
    commands_show(link);
    delay_start(&link->opening_timer, view->server->loop, second_announcement_seconds, announce_again, link);
}

static void discard(struct link *link)
{
    struct error ignored; /* a session that never held a message is not listed anyway */
    session_delete(link->view->session, &ignored);
    view_close(link->view);
}

void opening_attached(struct link *link, const json_t *error)
{
    if (!link->opening_id) {
        if (!error)
            choices_show(link);
    } else if (error && link->opening == OPENING_NEW) {
        refuse_opening(link, error);
        discard(link);
    } else {
        /* Editors start a new session when a load fails. The next prompt tries again, and gets the error. */
        const char *reason = json_get_string(error, "message");
        if (reason)
            log_warn("The session is open without its agent. %s", reason);
        answer(link);
    }
}

static bool open_agents_side(struct link *link, const json_t *request_id, enum opening opening)
{
    link->opening_id = json_ref(request_id);
    link->opening = opening;
    if (link->attachment == ATTACHED) {
        answer(link);
        return true;
    }
    if (opening != OPENING_NEW)
        delay_start(&link->opening_timer, link->view->server->loop, patience_seconds, answer, link);
    link_attach(link);
    return true;
}

/* Methods */

bool wrap_new_session(const struct call *call, struct error *err)
{
    const struct wrap *wrap = call->server->backend_state;
    const char *cwd;
    json_auto_t *settings = read_settings(call, &cwd, err);
    struct store *store = settings ? server_store(call->server, err) : NULL;
    if (!store)
        return false;
    if (!json_get(settings, "directories"))
        json_object_clear(settings);
    struct session_info seed = {
        .cwd = (char *)cwd, .agent = (char *)inner_name(wrap->inner), .settings = settings};
    struct session *session = session_create(store, &seed, err);
    return session && open_agents_side(link_new(call, session), call->id, OPENING_NEW);
}

bool wrap_fork(const struct call *call, struct error *err)
{
    const char *cwd;
    json_auto_t *settings = read_settings(call, &cwd, err);
    struct session *fork = settings ? setup_fork(call, cwd, settings, err) : NULL;
    if (!fork)
        return false;
    const struct link *source = link_of(call->server->backend_state, call->params);
    struct link *link = link_new(call, fork);
    link->choices = source ? json_deep_copy(source->choices) : NULL;
    return open_agents_side(link, call->id, OPENING_FORK);
}

/* An open session keeps the agent's side, unless it is idle and the request has other servers or folders, or
 * that side may have died while the agent lives on. */
static struct link *reopen(const struct call *call, struct error *err)
{
    const char *cwd;
    json_auto_t *settings = read_settings(call, &cwd, err);
    AUTO_SESSION struct session *session = settings ? session_of_call(call, err) : NULL;
    if (!session || !setup_store(session, settings, err))
        return NULL;
    struct link *link = link_of(call->server->backend_state, call->params);
    if (link &&
        (view_is_replaying(link->view) || link->opening_id || (link->is_recording && !link->prompts))) {
        error_set(err, ERR_STORE_BUSY, "This session is still being loaded or saved; try again.");
        return NULL;
    }
    json_auto_t *setup = setup_of(call);
    if (link && (link->prompts || (json_equal(setup, link->setup) && !link->seems_dead)))
        return session_refresh(link->view->session, err) ? link : NULL;
    if (link)
        view_close(link->view);
    link = link_new(call, session);
    session = NULL;
    return link;
}

static void on_replayed(struct view *view, const json_t *request_id, const struct error *err)
{
    if (err)
        rpc_reply_error(view->server->rpc, request_id, rpc_error_from(err));
    else
        open_agents_side(view->worker, request_id, OPENING_STORED);
}

bool wrap_load(const struct call *call, struct error *err)
{
    struct link *link = reopen(call, err);
    if (!link)
        return false;
    json_auto_t *unsaved = recorder_messages(link->recorder, NULL, NULL);
    json_each(unsaved, i, message)
        view_repeat_after_replay(link->view, message);
    view_replay(link->view, call->id, on_replayed);
    return true;
}

bool wrap_resume(const struct call *call, struct error *err)
{
    struct link *link = reopen(call, err);
    return link && open_agents_side(link, call->id, OPENING_STORED);
}
