#include "tool/background.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "tool/output.h"
#include "tool/sandboxing.h"

enum { SHOWN_COMMAND = 120 };
/* No event tells that the last process of a group is gone. */
static const double poll_seconds = 0.02;

struct background {
    LIST_ENTRY(background) link;
    int64_t number; /* or 0, until it is listed */
    struct job *job;
    struct buf command;
    struct tool_output output;
    bool is_leftover; /* of a foreground command, whose end the model has heard of */
    bool has_exited, is_sandboxed;
    struct job_end end;
    enum { END_UNTOLD, END_IN_NEWS, END_TOLD } news;
};

static bool on_output(void *ctx, const char *bytes, size_t length)
{
    struct background *background = ctx;
    output_add(&background->output, bytes, length);
    return true;
}

static void on_ended(void *ctx, struct job_end end)
{
    struct background *background = ctx;
    background->has_exited = true;
    background->end = end;
}

static bool is_running(const struct background *background)
{
    return !background->has_exited || job_is_running(background->job);
}

void background_free(struct background *background)
{
    if (!background)
        return;
    LIST_REMOVE(background, link);
    job_stop(background->job);
    buf_free(&background->command);
    output_free(&background->output);
    free(background);
}

void background_free_all(struct toolbox *toolbox)
{
    for (struct background *each = LIST_FIRST(&toolbox->backgrounds), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        background_free(each);
    }
}

struct background *background_adopt(const struct tool_run *run, struct job *job, const struct job_end *end)
{
    static const struct job_events events = {on_output, on_ended};
    struct toolbox *toolbox = run->toolbox;
    for (struct background *each = LIST_FIRST(&toolbox->backgrounds), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->is_leftover && !is_running(each))
            background_free(each);
    }
    struct background *background = xmalloc(sizeof *background);
    /* A sandbox takes a moment to go after its command, which makes no job. */
    const bool is_unsure = end && run->action.is_sandboxed;
    *background = (struct background){.number = is_unsure ? 0 : ++toolbox->last_background,
                                      .is_sandboxed = run->action.is_sandboxed,
                                      .job = job,
                                      .output = {toolbox->spill_folder, .is_terminal = true},
                                      .is_leftover = end != NULL,
                                      .has_exited = end != NULL};
    AUTO_BUF struct buf whole = {0};
    buf_puts(&whole, run->action.text);
    secret_redact(&whole); /* before the cut, which could split a key */
    utf8_append_line(&background->command, whole.data, whole.length, SHOWN_COMMAND);
    job_listen(job, &events, background);
    LIST_INSERT_HEAD(&toolbox->backgrounds, background, link);
    return background;
}

struct background *background_find(const struct toolbox *toolbox, int64_t number)
{
    struct background *each;
    LIST_FOREACH(each, &toolbox->backgrounds, link)
        if (number && each->number == number)
            break;
    return each;
}

size_t background_count_running(const struct toolbox *toolbox)
{
    size_t count = 0;
    const struct background *each;
    LIST_FOREACH(each, &toolbox->backgrounds, link)
        count += is_running(each);
    return count;
}

static void append_state(const struct background *background, struct buf *out)
{
    json_auto_t *exit = job_exit_status(background->end);
    buf_printf(out, "Job %" PRId64 " ", background->number);
    if (is_running(background))
        buf_puts(out, "is running");
    else if (background->is_leftover)
        buf_puts(out, "has ended");
    else if (background->end.timed_out)
        buf_puts(out, "timed out and was stopped");
    else if (json_get(exit, "signal"))
        buf_printf(out, "was ended by %s", json_get_string(exit, "signal"));
    else
        buf_printf(out, "ended with exit code %" PRId64, json_get_int(exit, "exitCode", 0));
}

void background_append_list(struct toolbox *toolbox, struct buf *out)
{
    for (struct background *each = LIST_FIRST(&toolbox->backgrounds), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (!each->number && !is_running(each)) {
            background_free(each);
            continue;
        }
        if (!each->number)
            each->number = ++toolbox->last_background;
        append_state(each, out);
        buf_printf(out, ": %s\n", buf_text(&each->command));
    }
    if (LIST_EMPTY(&toolbox->backgrounds))
        buf_puts(out, "Nothing runs in the background. Jobs end when the session closes or stet restarts.");
}

void background_append_news(struct toolbox *toolbox, struct buf *out)
{
    struct background *each;
    LIST_FOREACH(each, &toolbox->backgrounds, link) {
        if (each->news == END_TOLD || each->is_leftover || is_running(each))
            continue;
        each->news = END_IN_NEWS;
        append_state(each, out);
        buf_printf(out, ": %s\n", buf_text(&each->command));
    }
}

void background_note_told(struct toolbox *toolbox)
{
    struct background *each;
    LIST_FOREACH(each, &toolbox->backgrounds, link)
        each->news = each->news == END_IN_NEWS ? END_TOLD : each->news;
}

static void report(void *ctx)
{
    struct background_wait *wait = ctx;
    struct background *background = wait->background;
    bool runs = is_running(background), goes_on = runs && !wait->stops;
    if (runs && clock_monotonic() < wait->deadline) {
        delay_start(&wait->poll, wait->run->toolbox->loop, poll_seconds, report, wait);
        return;
    }
    AUTO_BUF struct buf text = {0};
    (goes_on ? output_take : output_finish)(&background->output, &text);
    buf_puts(&text, !text.length ? "[No new output. " : text.data[text.length - 1] == '\n' ? "[" : "\n[");
    if (runs && wait->stops)
        buf_printf(&text, "Job %" PRId64 " was stopped", background->number);
    else
        append_state(background, &text);
    buf_puts(&text, goes_on ? "; the job tool reads or stops it.]" : ".]");
    bool failed = !runs && (background->end.timed_out || background->end.status);
    if (background->is_sandboxed)
        sandboxing_explain_output(wait->run, text.data, failed);
    wait->background = NULL;
    if (!goes_on)
        background_free(background);
    run_finish_text(wait->run, json_text_of(&text), failed, NULL);
}

void background_report(struct tool_run *run, struct background_wait *wait, double seconds)
{
    wait->run = run;
    wait->deadline = clock_monotonic() + seconds;
    report(wait);
}
