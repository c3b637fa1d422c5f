#include "wrap/attachment.h"

#include "base/clock.h"
#include "wrap/picks.h"

/* Gemini CLI goes on with its replay after it has answered a load. This much silence ends it. */
static const double quiet_seconds = 0.15;
/* How long the agent has to close a session, and to open it again, before a new one takes its place. */
static const double closing_seconds = 5, reopening_seconds = 60;
static const double closing_check_seconds = 0.01;

struct attachment {
    struct link *link;
    attached_fn *done;
    enum attachment_state state;
    char *id;
    enum attachment_seen seen; /* when the session was at `revision` */
    int64_t revision;
    bool was_handed_over;
    enum { SPEECH_GREETING, SPEECH_REPLAY, SPEECH_CONVERSATION } speech; /* what the agent's messages are */
    bool has_replayed, replay_is_active;
    json_t *unrepeated; /* the picks that a new session of the agent's has yet to get */
    struct delay timer;
};

struct retired_session {
    LIST_ENTRY(retired_session) link;
    char *id;
    int64_t revision; /* that it had seen, or -1 */
    double closed_by; /* when to stop waiting for the agent to close it; 0 once it has */
};

static int64_t current_revision(const struct attachment *a)
{
    return session_info(a->link->view->session)->revision;
}

static void start_timer(struct attachment *a, double seconds, delay_fn *fn)
{
    delay_start(&a->timer, a->link->wrap->server->loop, seconds, fn, a);
}

static void ask(struct attachment *a, const char *method, json_t *params, rpc_answer_fn *answer)
{
    inner_send(a->link->wrap->inner,
               (struct inner_request){method, params, opening_request(a->link->view), answer, a});
}

static void finish(struct attachment *a, const json_t *error)
{
    a->state = error ? DETACHED : ATTACHED;
    a->done(a->link, error);
}

/* Letting go */

static struct retired_session *find_retired(const struct wrap *wrap, const char *id)
{
    struct retired_session *retired;
    LIST_FOREACH(retired, &wrap->retired, link)
        if (str_equal(retired->id, id))
            break;
    return retired;
}

bool attachment_is_retired(const struct wrap *wrap, const char *agents_id)
{
    return find_retired(wrap, agents_id) != NULL;
}

static void drop_retired(struct wrap *wrap, struct retired_session *retired)
{
    LIST_REMOVE(retired, link);
    inner_forget(wrap->inner, retired);
    free(retired->id);
    free(retired);
}

void attachment_forget_retired(struct wrap *wrap)
{
    for (struct retired_session *retired = LIST_FIRST(&wrap->retired), *next; retired; retired = next) {
        next = LIST_NEXT(retired, link);
        drop_retired(wrap, retired);
    }
}

static void on_closed(void *ctx, const json_t *result, const json_t *error)
{
    (void)result, (void)error;
    struct retired_session *retired = ctx;
    retired->closed_by = 0;
}

static void retire(struct attachment *a)
{
    struct wrap *wrap = a->link->wrap;
    if (!a->id)
        return;
    struct retired_session *retired = xmalloc(sizeof *retired);
    *retired = (struct retired_session){.id = a->id, .revision = a->seen == SEEN_ALL ? a->revision : -1};
    LIST_INSERT_HEAD(&wrap->retired, retired, link);
    a->id = NULL;
    if (!inner_offers(wrap->inner, "close"))
        return;
    retired->closed_by = clock_monotonic() + closing_seconds;
    inner_send(wrap->inner, (struct inner_request){.method = "session/close",
                                                   .params = json_pack("{s:s}", "sessionId", retired->id),
                                                   .answer = on_closed,
                                                   .ctx = retired});
}

static void take_id(struct attachment *a, const char *id)
{
    struct retired_session *retired = find_retired(a->link->wrap, id);
    str_assign(&a->id, id);
    if (retired)
        drop_retired(a->link->wrap, retired);
}

void attachment_close(struct attachment *a)
{
    inner_forget(a->link->wrap->inner, a);
    delay_stop(&a->timer);
    retire(a);
    a->state = DETACHED;
}

void attachment_lose_agent(struct attachment *a)
{
    str_assign(&a->id, NULL);
    if (a->state == ATTACHED)
        a->state = DETACHED;
}

/* The editor's picks */

static void repeat_next_pick(struct attachment *a);

static void on_repeated(void *ctx, const json_t *result, const json_t *error)
{
    struct attachment *a = ctx;
    const json_t *pick = json_array_get(a->unrepeated, 0);
    if (!a->id) {
        finish(a, error);
        return;
    }
    if (result)
        picks_note_request(a->link->picks, json_get_string(pick, "method"), json_get(pick, "params"), result);
    json_array_remove(a->unrepeated, 0);
    repeat_next_pick(a);
}

static void repeat_next_pick(struct attachment *a)
{
    const json_t *pick = json_array_get(a->unrepeated, 0);
    if (pick)
        ask(a, json_get_string(pick, "method"), attachment_params(a, json_get(pick, "params")), on_repeated);
    else
        finish(a, NULL);
}

static void repeat_picks(struct attachment *a)
{
    json_decref(a->unrepeated);
    a->unrepeated = picks_to_repeat(a->link->picks);
    repeat_next_pick(a);
}

/* Opening */

static void on_new(void *ctx, const json_t *result, const json_t *error)
{
    struct attachment *a = ctx;
    const char *id = json_get_string(result, "sessionId");
    if (!id) {
        struct error err;
        error_set(&err, ERR_AGENT, "The agent %.300s opened a session without an id.",
                  inner_name(a->link->wrap->inner));
        json_auto_t *nameless = rpc_error_from(&err);
        finish(a, error ? error : nameless);
        return;
    }
    take_id(a, id);
    picks_note_description(a->link->picks, result);
    repeat_picks(a);
}

static void open_new(struct attachment *a)
{
    str_assign(&a->id, NULL);
    a->seen = SEEN_NOTHING;
    a->speech = SPEECH_GREETING;
    a->was_handed_over = false;
    ask(a, "session/new", json_ref(a->link->setup), on_new);
}

static void start_over(void *ctx)
{
    struct attachment *a = ctx;
    inner_forget(a->link->wrap->inner, a);
    retire(a);
    open_new(a);
}

static void ask_to_reopen(struct attachment *a, const char *method, rpc_answer_fn *answer)
{
    ask(a, method, attachment_params(a, a->link->setup), answer);
    start_timer(a, reopening_seconds, start_over);
}

static void await_quiet(void *ctx)
{
    struct attachment *a = ctx;
    if (a->id && a->replay_is_active) {
        a->replay_is_active = false;
        start_timer(a, quiet_seconds, await_quiet);
    } else if (a->id && a->has_replayed) {
        repeat_picks(a);
    } else {
        start_over(a); /* it has found nothing under that id, and did not say so */
    }
}

static void on_loaded(void *ctx, const json_t *result, const json_t *error)
{
    struct attachment *a = ctx;
    delay_stop(&a->timer);
    if (error) {
        open_new(a);
        return;
    }
    picks_note_description(a->link->picks, result);
    a->replay_is_active = true;
    await_quiet(a);
}

static void load_or_open_new(struct attachment *a)
{
    a->has_replayed = false;
    if (a->id && json_get_bool(inner_capabilities(a->link->wrap->inner), "loadSession"))
        ask_to_reopen(a, "session/load", on_loaded);
    else
        open_new(a);
}

static void on_resumed(void *ctx, const json_t *result, const json_t *error)
{
    struct attachment *a = ctx;
    delay_stop(&a->timer);
    if (error) {
        load_or_open_new(a);
        return;
    }
    picks_note_description(a->link->picks, result);
    repeat_picks(a);
}

/* The agent's session that has seen the transcript as it stands, or NULL. */
static const char *resumable_id(const struct attachment *a)
{
    const json_t *memory = link_memory(a->link);
    const char *id = json_get_string(memory, "sessionId");
    if (!id || a->seen == SEEN_OTHER || json_get_int(memory, "revision", -1) != current_revision(a))
        return NULL;
    /* The agent may still hold it as it was, whatever another process has added since. */
    const struct retired_session *retired = find_retired(a->link->wrap, id);
    if (retired && retired->revision != current_revision(a))
        return NULL;
    for_each_link(other, a->link->wrap)
        if (str_equal(other->attachment->id, id))
            return NULL;
    return id;
}

static void reopen_or_open_new(void *ctx)
{
    struct attachment *a = ctx;
    const char *id = resumable_id(a);
    /* An agent works on requests side by side, so its close could end the session that it has just resumed.
     */
    const struct retired_session *retired = find_retired(a->link->wrap, id);
    const double closed_by = retired ? retired->closed_by : 0;
    if (clock_monotonic() < closed_by) {
        start_timer(a, closing_check_seconds, reopen_or_open_new);
        return;
    }
    if (!id || closed_by > 0) {
        open_new(a);
        return;
    }
    take_id(a, id);
    attachment_note_seen(a, SEEN_ALL);
    a->speech = SPEECH_REPLAY;
    a->was_handed_over = json_get_bool(link_memory(a->link), "handedOver");
    if (inner_offers(a->link->wrap->inner, "resume"))
        ask_to_reopen(a, "session/resume", on_resumed);
    else
        load_or_open_new(a);
}

static void on_agent_ready(void *ctx, const json_t *welcome, const json_t *error)
{
    struct attachment *a = ctx;
    if (!welcome) {
        finish(a, error);
        return;
    }
    picks_recall(a->link->picks);
    a->speech = SPEECH_GREETING;
    reopen_or_open_new(a);
}

void attachment_open(struct attachment *a)
{
    if (a->state != DETACHED)
        return;
    a->state = ATTACHING;
    ask(a, NULL, NULL, on_agent_ready);
}

/* An open one */

struct attachment *attachment_new(struct link *link, attached_fn *done)
{
    struct attachment *a = xmalloc(sizeof *a);
    *a = (struct attachment){.link = link, .done = done};
    return a;
}

void attachment_free(struct attachment *a)
{
    attachment_close(a);
    json_decref(a->unrepeated);
    free(a);
}

enum attachment_state attachment_state(const struct attachment *a)
{
    return a->state;
}

const char *attachment_id(const struct attachment *a)
{
    return a->id;
}

json_t *attachment_params(const struct attachment *a, const json_t *params)
{
    json_t *copy = params ? json_shallow_copy(params) : json_object();
    json_put(copy, "sessionId", json_text(a->id));
    return copy;
}

void attachment_cancel(const struct attachment *a, const json_t *params)
{
    if (a->id)
        inner_send(a->link->wrap->inner, (struct inner_request){.method = "session/cancel",
                                                                .params = attachment_params(a, params)});
}

enum attachment_seen attachment_seen(const struct attachment *a)
{
    return a->seen == SEEN_ALL && a->revision != current_revision(a) ? SEEN_OTHER : a->seen;
}

void attachment_note_seen(struct attachment *a, enum attachment_seen seen)
{
    a->seen = seen;
    a->revision = current_revision(a);
}

bool attachment_was_handed_over(const struct attachment *a)
{
    return a->was_handed_over;
}

void attachment_note_handover(struct attachment *a)
{
    a->was_handed_over = true;
}

void attachment_listen(struct attachment *a)
{
    a->speech = SPEECH_CONVERSATION;
}

bool attachment_is_listening(const struct attachment *a)
{
    return a->speech == SPEECH_CONVERSATION;
}

bool attachment_take_replay(struct attachment *a)
{
    if (a->speech == SPEECH_REPLAY)
        a->has_replayed = a->replay_is_active = true;
    return a->speech == SPEECH_REPLAY;
}
