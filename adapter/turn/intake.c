/* How a prompt gets from the queue into the transcript, or leaves without that. */
#include <assert.h>

#include "message/message.h"
#include "turn/files/report.h"
#include "turn/runner_state.h"

void intake_release(struct runner *runner, struct prompt *prompt, struct event last)
{
    if (!runner->is_closing) /* else the editor may be gone, and the next load tells */
        unsent_drop(runner->unsent, prompt);
    last.tag = prompt->tag;
    prompt_free(prompt);
    runner_emit(runner, last);
}

static void drop_queued(struct runner *runner, struct prompt *prompt)
{
    TAILQ_REMOVE(&runner->queue, prompt, link);
    if (prompt->timing == PROMPT_ONLY_STEERS && !runner->is_closing) { /* its sender thinks it delivered */
        AUTO_BUF struct buf words = {0};
        AUTO_BUF struct buf report = {0};
        content_append_text(&words, prompt->content);
        unsent_append_report(&report, buf_text(&words));
        runner_say(runner, report.data);
    }
    intake_release(runner, prompt,
                   (struct event){EVENT_STOP, .outcome = &(struct outcome){.stop_reason = "cancelled"}});
}

json_t *intake_find_duplicate(const struct runner *runner, const struct prompt *prompt, struct error *err)
{
    const struct session *session = runner->options.session;
    if (!prompt->external_id)
        return json_null();
    const json_t *command = json_get(runner->command_ids, prompt->external_id);
    return command
               ? json_ref(command)
               : store_find_external(session_store(session), session_id(session), prompt->external_id, err);
}

struct event intake_repeat_of(const json_t *duplicate)
{
    return (struct event){EVENT_REPEAT, .message_id = json_string_value(duplicate)};
}

static void intake_free(struct intake *intake)
{
    json_decref(intake->before);
    json_decref(intake->after);
    json_decref(intake->settings);
}

/* What is true of every prompt: it goes in one commit with the folder that it was sent from, and with what
 * the engine adds. That commit also hides stet's keys, and gives a session its title. */
json_t *intake_commit(struct runner *runner, const struct prompt *prompt, struct error *err)
{
    CLEANUP(intake_free)
    struct intake intake = {.before = json_array(), .after = json_array(), .settings = json_object()};
    report_tell_model(runner->options.session, intake.before, intake.settings);
    if (!runner->options.engine->prepare(runner->options.self, prompt, &intake, err))
        return NULL;
    if (runner->turn.is_waiting)
        return json_null();
    json_auto_t *tail = json_shallow_copy(intake.before);
    json_array_append_new(tail, prompt_message(prompt));
    json_array_extend(tail, intake.after);
    unsent_add_removals(runner->unsent, prompt, intake.settings);
    bool has_moved = !str_equal(runner->cwd, session_info(runner->options.session)->cwd);
    struct session_change change = {.cause = "prompt",
                                    .tail = tail,
                                    .native = intake.native,
                                    .cwd = has_moved ? runner->cwd : NULL,
                                    .settings = json_object_size(intake.settings) ? intake.settings : NULL};
    json_t *stored = runner_commit(runner, &change, err);
    if (!stored)
        return NULL;
    unsent_note_saved(runner->unsent, prompt);
    runner_emit(runner, (struct event){EVENT_PROMPT, .tag = prompt->tag, .message_id = prompt->id.text,
                                       .value = json_array_get(stored, json_array_size(intake.before))});
    return stored;
}

void intake_acknowledge_command(struct runner *runner, const struct prompt *prompt)
{
    struct id id = id_ordered();
    json_auto_t *message = json_pack("{s:O}", "content", prompt->content);
    if (prompt->external_id)
        json_put(runner->command_ids, prompt->external_id, json_string(id.text));
    runner_emit(runner,
                (struct event){EVENT_PROMPT, .tag = prompt->tag, .message_id = id.text, .value = message});
}

static struct prompt *first_steering(const struct runner *runner)
{
    struct prompt *prompt;
    TAILQ_FOREACH(prompt, &runner->queue, link)
        if (prompt->timing != PROMPT_WAITS)
            break;
    return prompt;
}

bool runner_has_steering(const struct runner *runner)
{
    return first_steering(runner) != NULL;
}

json_t *runner_take_steering(struct runner *runner, struct error *err)
{
    struct prompt *prompt = first_steering(runner);
    assert(prompt && runner->turn.state == TURN_RUNNING);
    json_auto_t *duplicate = intake_find_duplicate(runner, prompt, err);
    json_t *stored = json_is_null(duplicate) ? intake_commit(runner, prompt, err)
                     : duplicate             ? json_array()
                                             : NULL;
    if (!stored)
        return NULL;
    TAILQ_REMOVE(&runner->queue, prompt, link);
    if (json_is_string(duplicate))
        intake_release(runner, prompt, intake_repeat_of(duplicate));
    else
        TAILQ_INSERT_TAIL(&runner->taken, prompt, link);
    return stored;
}

void intake_drop(struct runner *runner, const void *tag)
{
    for (struct prompt *prompt = TAILQ_FIRST(&runner->queue), *next; prompt; prompt = next) {
        next = TAILQ_NEXT(prompt, link);
        if (!tag || prompt->tag == tag)
            drop_queued(runner, prompt);
    }
}

void intake_drop_late_steering(struct runner *runner)
{
    for (struct prompt *prompt = TAILQ_FIRST(&runner->queue), *next; prompt; prompt = next) {
        next = TAILQ_NEXT(prompt, link);
        if (prompt->timing == PROMPT_ONLY_STEERS)
            drop_queued(runner, prompt);
    }
}
