#include "agent/delegate.h"

#include <string.h>

#include "base/delay.h"
#include "base/utf8.h"
#include "message/message.h"
#include "session/history.h"

enum { LONGEST_REPORT = 32 * 1024, LONGEST_TITLE = 120 };

struct delegates {
    const struct conversation *parent;
    delegate_open_fn *open;
    LIST_HEAD(, delegate) running;
    bool have_news;
    /* Every background result stood in the transcript at this session_generation, so none needs looking for.
     */
    bool are_delivered;
    int64_t delivered_in;
};

struct delegate {
    LIST_ENTRY(delegate) link;
    struct delegates *all;
    struct session *session;
    struct runner *runner;
    const struct delegate_events *events; /* NULL in the background */
    void *ctx;
    char *message_id; /* of the call that began it */
    size_t call_index;
    char *failure;
    struct delay finish;
};

/* The child's last words, and whether they are its answer. */
static bool append_report(struct buf *out, struct session *child, bool *finished, struct error *err)
{
    struct page_query query = {.revision = CURRENT_REVISION, .limit = 1, .from = PAGE_LATEST};
    json_auto_t *page = store_read_page(session_store(child), session_id(child), &query, err);
    const json_t *last = json_array_get(json_get(page, "messages"), 0);
    *finished = json_member_is(last, "stopReason", "end_turn");
    if (!*finished)
        buf_puts(out,
                 "The task stopped before it was done, and its effects are unknown. It was not run again.\n");
    AUTO_BUF struct buf text = {0};
    if (message_role(last) == ROLE_ASSISTANT)
        content_append_text(&text, json_get(last, "content"));
    size_t kept = utf8_head(buf_text(&text), text.length, LONGEST_REPORT);
    buf_add(out, text.data, kept);
    if (kept < text.length)
        buf_puts(out, "\n[The report was cut here; search_history finds the rest.]");
    return page != NULL;
}

void delegate_abort(struct delegate *delegate)
{
    if (!delegate)
        return;
    LIST_REMOVE(delegate, link);
    delegate->all->have_news |= !delegate->events;
    delegate->events = NULL;
    runner_free(delegate->runner);
    delay_stop(&delegate->finish);
    session_close(delegate->session);
    free(delegate->message_id);
    free(delegate->failure);
    free(delegate);
}

void delegates_cancel(struct delegates *delegates)
{
    for (struct delegate *delegate = LIST_FIRST(&delegates->running), *next; delegate; delegate = next) {
        next = LIST_NEXT(delegate, link);
        delegate_abort(delegate);
    }
}

struct delegates *delegates_new(const struct conversation *parent, delegate_open_fn *open)
{
    struct delegates *delegates = xmalloc(sizeof *delegates);
    *delegates = (struct delegates){.parent = parent, .open = open};
    return delegates;
}

void delegates_free(struct delegates *delegates)
{
    delegates_cancel(delegates);
    free(delegates);
}

bool delegates_are_running(const struct delegates *delegates)
{
    return !LIST_EMPTY(&delegates->running);
}

bool delegates_have_news(const struct delegates *delegates)
{
    return delegates->have_news;
}

void delegates_note_delivered(struct delegates *delegates)
{
    delegates->have_news = false;
}

static const char *origin_of(const struct session_info *child)
{
    return json_get_string(json_get(child->settings, "delegation"), "messageId");
}

/* The message, if the session has set it aside. Else NULL. */
static json_t *read_if_set_aside(const struct session *session, const char *message_id)
{
    struct error ignored; /* what cannot be read is taken to stand */
    int64_t position = 0;
    json_auto_t *message = message_id ? store_read_message(session_store(session), session_id(session),
                                                           message_id, &position, &ignored)
                                      : NULL;
    return position < 0 ? json_ref(message) : NULL;
}

static bool is_undone(const struct conversation *parent, const char *origin)
{
    json_auto_t *message = read_if_set_aside(parent->session, origin);
    return message != NULL;
}

bool delegate_is_undone(const struct conversation *c)
{
    return c->parent && is_undone(c->parent, origin_of(session_info(c->session)));
}

void delegates_cancel_undone(struct delegates *delegates)
{
    for (struct delegate *delegate = LIST_FIRST(&delegates->running), *next; delegate; delegate = next) {
        next = LIST_NEXT(delegate, link);
        if (is_undone(delegates->parent, delegate->message_id))
            delegate_abort(delegate);
    }
}

static void finish(void *ctx)
{
    struct delegate *delegate = ctx;
    const struct delegate_events *events = delegate->events;
    void *waiter = delegate->ctx;
    struct error err;
    AUTO_BUF struct buf report = {0};
    bool finished;
    bool ok = delegate->failure ? fail(&err, ERR_AGENT, "The delegate failed: %s", delegate->failure)
                                : append_report(&report, delegate->session, &finished, &err);
    delegate_abort(delegate);
    json_auto_t *answer = ok ? json_text_of(&report) : NULL;
    if (events)
        events->done(waiter, answer, &err);
}

static void show_progress(struct delegate *delegate, const json_t *call)
{
    const char *title = json_get_string(json_get(call, "display"), "title");
    AUTO_BUF struct buf line = {0};
    utf8_append_line(&line, title, title ? strlen(title) : 0, LONGEST_TITLE);
    buf_putc(&line, '\n');
    delegate->events->progress(delegate->ctx, line.data, line.length);
}

static void on_event(void *ctx, const struct event *event)
{
    struct delegate *delegate = ctx;
    if (event->kind == EVENT_CALL && delegate->events)
        show_progress(delegate, event->call.call);
    if (event->kind == EVENT_STOP) {
        str_assign(&delegate->failure, event->outcome->error ? event->outcome->error->text : NULL);
        delay_soon(&delegate->finish, delegate->all->parent->agent->loop, finish, delegate);
    }
}

/* The editor knows only the parent's call, so the child asks in its name. */
static void ask(void *ctx, struct question *question)
{
    struct delegate *delegate = ctx;
    question->call.message_id = delegate->message_id;
    question->call.index = delegate->call_index;
    runner_ask(delegate->all->parent->runner, question);
}

static void withdraw(void *ctx, struct question *question)
{
    struct delegate *delegate = ctx;
    runner_withdraw(delegate->all->parent->runner, question);
}

struct delegate *delegate_start(struct delegates *delegates, struct call_ref call, const char *task,
                                const struct delegate_events *events, void *ctx, struct error *err)
{
    static const struct observer observer = {on_event, ask, withdraw};
    const struct conversation *parent = delegates->parent;
    const struct session_info *info = session_info(parent->session);
    json_auto_t *settings =
        json_pack("{s:{s:b,s:s},s:O*}", "delegation", "background", !events, "messageId", call.message_id,
                  "systemPrompt", json_get(info->settings, "systemPrompt"));
    struct id id = history_child_id(call.message_id, call.index);
    struct session_info seed = {.id = id.text,
                                .cwd = (char *)runner_cwd(parent->runner),
                                .agent = "stet",
                                .parent = info->id,
                                .parent_kind = "delegate",
                                .settings = settings};
    struct session *session = session_create(session_store(parent->session), &seed, err);
    if (!session)
        return NULL;

    struct delegate *delegate = xmalloc(sizeof *delegate);
    *delegate = (struct delegate){.all = delegates,
                                  .session = session,
                                  .events = events,
                                  .ctx = ctx,
                                  .message_id = xstrdup(call.message_id),
                                  .call_index = call.index};
    delegates->are_delivered &= events != NULL;
    LIST_INSERT_HEAD(&delegates->running, delegate, link);
    delegate->runner = delegates->open(parent, session, &observer, delegate);
    json_auto_t *content = json_pack("[o]", content_text_block(json_text(task)));
    runner_submit(delegate->runner, &(struct prompt_request){.tag = delegate, .content = content});
    return delegate;
}

/* Background results */

static bool collect_background(void *ctx, const struct session_info *info)
{
    if (str_equal(info->parent_kind, "delegate") &&
        json_get_bool(json_get(info->settings, "delegation"), "background"))
        json_array_insert_new(ctx, 0, json_pack("{s:s,s:s*}", "id", info->id, "origin", origin_of(info)));
    return true;
}

static bool is_running_here(const struct conversation *parent, const char *id)
{
    const struct delegate *delegate;
    LIST_FOREACH(delegate, &parent->delegates->running, link)
        if (str_equal(session_id(delegate->session), id))
            return true;
    return false;
}

static bool gather_one(const struct conversation *parent, const char *id, json_t *tail, bool *is_awaited,
                       struct error *err)
{
    struct store *store = session_store(parent->session);
    AUTO_FREE char *key = xasprintf("delegate:%s", id);
    if (json_array_find(session_context(parent->session, err), "externalId", key))
        return true;
    json_auto_t *delivered = store_find_external(store, session_id(parent->session), key, err);
    /* An undo of a later turn has taken the result away, though the task is still asked for. */
    json_array_append_new(tail, read_if_set_aside(parent->session, json_string_value(delivered)));
    *is_awaited |= json_is_null(delivered);
    if (!json_is_null(delivered) || is_running_here(parent, id))
        return delivered != NULL;
    AUTO_SESSION struct session *child = session_open(store, id, err);
    if (!child || !session_lock(child, err))
        return err->kind == ERR_SESSION_BUSY; /* it still runs, in another process */

    const char *title = session_info(child)->title;
    AUTO_BUF struct buf text = {0};
    bool finished;
    buf_printf(&text, "[The background task \"%s\" has ended.]\n", title ? title : "untitled");
    if (!append_report(&text, child, &finished, err))
        return false;
    json_t *message = message_new_hidden(&text, key);
    json_put(message, "_meta",
             json_pack("{s:{s:o}}", "stet", "notice",
                       json_textf("The background task \"%s\" has %s.", title ? title : "untitled",
                                  finished ? "finished" : "stopped before it was done")));
    json_array_append_new(tail, message);
    return true;
}

bool delegates_gather(struct delegates *delegates, json_t *tail, struct error *err)
{
    const struct conversation *parent = delegates->parent;
    if (delegates->are_delivered && delegates->delivered_in == session_generation(parent->session))
        return true;
    const size_t count = json_array_size(tail);
    bool is_awaited = false;
    json_auto_t *children = json_array();
    struct session_filter filter = {
        .parent = session_id(parent->session), .archived = ARCHIVED_INCLUDE, .with_hidden = true};
    if (!store_list_sessions(session_store(parent->session), &filter, collect_background, children, err))
        return false;
    json_each(children, i, child)
        if (!is_undone(parent, json_get_string(child, "origin")) &&
            !gather_one(parent, json_get_string(child, "id"), tail, &is_awaited, err))
            return false;
    delegates->are_delivered = !is_awaited && json_array_size(tail) == count;
    delegates->delivered_in = session_generation(parent->session);
    return true;
}
