/* What the runner does for an engine without moving the turn. */
#include <string.h>

#include "message/message.h"
#include "turn/runner_state.h"

bool runner_lock(struct runner *runner, struct error *err)
{
    if (!draft_flush(runner->draft, err) || !session_lock(runner->options.session, err))
        return false;
    runner_emit(runner, (struct event){.kind = EVENT_LOCKED});
    return true;
}

json_t *runner_commit(struct runner *runner, const struct session_change *change, struct error *err)
{
    json_t *stored = session_commit(runner->options.session, change, err);
    json_each(stored, i, message)
        draft_forget(runner->draft, message_id(message));
    if (stored)
        runner_emit(runner, (struct event){.kind = EVENT_SAVED});
    return stored;
}

json_t *runner_append(struct runner *runner, const json_t *message, const char *cause, struct error *err)
{
    json_auto_t *tail = json_pack("[O]", message);
    json_auto_t *stored = runner_commit(runner, &(struct session_change){.cause = cause, .tail = tail}, err);
    return json_ref(json_array_get(stored, 0));
}

void runner_emit(struct runner *runner, struct event event)
{
    runner->options.observer->on_event(runner->options.ctx, &event);
}

void runner_say(struct runner *runner, const char *text)
{
    runner_emit(runner,
                (struct event){EVENT_TEXT, .message_id = id_ordered().text, .text = {text, strlen(text)}});
}

void runner_notify(struct runner *runner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (runner->turn.state != TURN_QUEUED)
        runner_emit(runner, (struct event){EVENT_NOTICE, .text = {text, strlen(text)}});
    else
        json_array_append_new(runner->held_notices, json_text(text));
}

void runner_show_leftovers(struct runner *runner)
{
    AUTO_BUF struct buf report = {0};
    unsent_append_abandoned(runner->unsent, &report);
    struct restore_request unfinished = {.session = runner->options.session, .cwd = runner->cwd};
    if (runner->turn.state == TURN_QUEUED && restore_is_unfinished(&unfinished))
        buf_puts(&report,
                 "A restore of files was cut short. It is finished before your next prompt or command.\n\n");
    if (report.length)
        runner_say(runner, report.data);
}

void runner_ask(struct runner *runner, struct question *question)
{
    runner->options.observer->ask(runner->options.ctx, question);
}

void runner_withdraw(struct runner *runner, struct question *question)
{
    runner->options.observer->withdraw(runner->options.ctx, question);
}

bool runner_is_working(const struct runner *runner)
{
    return runner->turn.state != TURN_QUEUED || !TAILQ_EMPTY(&runner->queue);
}

enum turn_state runner_state(const struct runner *runner)
{
    return runner->turn.state;
}

const char *runner_prompt_id(const struct runner *runner)
{
    return runner->turn.state >= TURN_RUNNING ? TAILQ_FIRST(&runner->taken)->id.text : NULL;
}

bool runner_is_paused(const struct runner *runner)
{
    return runner->is_paused;
}

struct draft *runner_draft(const struct runner *runner)
{
    return runner->draft;
}

struct watch *runner_watch(const struct runner *runner)
{
    return runner->watch;
}

const char *runner_cwd(const struct runner *runner)
{
    return runner->cwd;
}

void runner_set_cwd(struct runner *runner, const char *cwd)
{
    str_assign(&runner->cwd, cwd);
}
