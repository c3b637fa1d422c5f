#include "tool/change.h"

#include "base/file.h"
#include "tool/diff.h"

static const char *name_of(const struct tool_run *run)
{
    return workspace_name(&run->toolbox->workspace, run->place.shown);
}

static bool fail_stale(struct error *err)
{
    return fail(err, ERR_CONFLICT,
                "The file has changed since it was read. Read it again, then redo the change.");
}

static struct file_state state_of(const struct source *source)
{
    const struct buf *text = source_text(source);
    return (struct file_state){source->exists ? buf_text(text) : NULL, text->length};
}

static void finish(struct tool_run *run)
{
    const struct change *change = run->state;
    if (change->failure.kind)
        run_fail(run, "%s was not changed. %s", name_of(run), change->failure.text);
    else
        run_finish_text(run, json_textf("%s: %s", name_of(run), buf_text(&change->summary)), false,
                        json_ref(change->display));
}

static void on_corrected(struct tool_run *run, const json_t *answer, const struct error *err)
{
    (void)answer, (void)err; /* without the correction, an undo only leaves the file alone */
    finish(run);
}

static void correct_record(struct tool_run *run, const struct source *outcome)
{
    const struct change *change = run->state;
    run->host->keep_file(run->ctx, run->place.real, state_of(&change->source), state_of(outcome),
                         on_corrected);
}

static bool disk_is_as_loaded(const struct tool_run *run, struct error *err)
{
    const struct change *change = run->state;
    CLEANUP(source_free) struct source now = {0};
    AUTO_FREE char *real = path_resolve(run->place.given);
    if (!source_read_disk(run, &now, err))
        return false;
    return (str_equal(real, run->place.real) && now.exists == change->source.exists &&
            text_equal(&now.disk, &change->source.disk)) ||
           fail_stale(err);
}

static void write_to_disk(struct tool_run *run)
{
    struct change *change = run->state;
    const char *path = run->place.real;
    if (!disk_is_as_loaded(run, &change->failure) || !file_make_parents(path, 0777, &change->failure) ||
        !file_replace(path, buf_text(&change->after), change->after.length, 0666, &change->failure)) {
        correct_record(run, &change->source);
        return;
    }
    source_note_seen(run, &change->after);
    finish(run);
}

static void on_editor_wrote(struct tool_run *run, const json_t *answer, const struct error *err)
{
    (void)err;
    struct change *change = run->state;
    struct source *saved = &change->saved;
    struct error ignored;
    bool is_known = source_read_disk(run, saved, &ignored) && saved->exists;
    bool is_exact = is_known && text_equal(&saved->disk, &change->after);
    if (!answer && !is_exact) {
        write_to_disk(run);
        return;
    }
    AUTO_BUF struct buf plain = {0};
    text_append_plain(&plain, &change->after);
    source_note_synced(run, &plain);
    if (is_exact || !is_known || text_equal(&saved->disk, &change->source.disk)) {
        source_note_seen(run, &change->after);
        finish(run);
    } else {
        buf_puts(&change->summary, " The editor reformatted the file as it saved it.");
        source_note_seen(run, &saved->disk);
        correct_record(run, saved);
    }
}

static void on_kept(struct tool_run *run, const json_t *answer, const struct error *err)
{
    struct change *change = run->state;
    if (!answer) {
        change->failure = *err;
        finish(run);
        return;
    }
    AUTO_BUF struct buf plain = {0};
    text_append_plain(&plain, &change->after);
    /* An editor may drop a BOM or CRLF, which is only worth risking to keep its unsaved changes. */
    bool use_editor = run_policy(run).editor_writes && !change->source.distrusts_editor &&
                      source_suits_editor(run, &change->source.disk) && source_suits_editor(run, &plain) &&
                      (change->source.unsaved.length || plain.length == change->after.length);
    struct error ignored; /* write_to_disk meets it again, and reports it */
    if (!use_editor || !disk_is_as_loaded(run, &ignored) ||
        !file_make_parents(run->place.real, 0777, &ignored)) {
        write_to_disk(run);
        return;
    }
    json_auto_t *text = json_text_of(&plain);
    run->host->write_buffer(run->ctx, run->place.shown, text, on_editor_wrote);
}

static void keep_for_undo(struct tool_run *run)
{
    const struct change *change = run->state;
    run->host->keep_file(run->ctx, run->place.real, state_of(&change->source),
                         (struct file_state){buf_text(&change->after), change->after.length}, on_kept);
}

static void on_second_look(struct tool_run *run, const json_t *answer, const struct error *err)
{
    (void)err;
    struct change *change = run->state;
    source_take_buffer(run, &change->second_look, answer);
    if (change->second_look.exists == change->source.exists &&
        text_equal(source_text(&change->second_look), source_text(&change->source))) {
        /* The same text, though the user may have saved it meanwhile. */
        source_free(&change->source);
        change->source = change->second_look;
        change->second_look = (struct source){0};
        keep_for_undo(run);
    } else {
        fail_stale(&change->failure);
        finish(run);
    }
}

static void on_permitted(struct tool_run *run)
{
    struct change *change = run->state;
    if (!run->user_was_asked)
        keep_for_undo(run);
    else if (source_read_disk(run, &change->second_look, &change->failure))
        source_ask_editor(run, &change->second_look, on_second_look);
    else
        finish(run);
}

/* Why an edit fails says something about the file, so the model learns it only with some permission. */
static void report_failure(struct tool_run *run)
{
    struct error ignored;
    struct action reading = {.tool = read_tool.name, .effect = EFFECT_READ, .place = &run->place};
    if (run_judge(run, &reading, &ignored) == VERDICT_ALLOW)
        finish(run);
    else
        run_authorize(run, NULL, finish);
}

static void on_loaded(struct tool_run *run, const json_t *answer, const struct error *err)
{
    (void)err;
    struct change *change = run->state;
    struct source *source = &change->source;
    source_take_buffer(run, source, answer);
    if (source_changed_since_seen(run, source))
        fail_stale(&change->failure);
    if (change->failure.kind ||
        !change->work_out(run->arguments, source, &change->after, &change->summary, &change->failure)) {
        report_failure(run);
        return;
    }
    change->display =
        diff_display(run->place.shown, source->exists ? source_text(source) : NULL, &change->after);
    run_authorize(run, change->display, on_permitted);
}

void change_start(struct tool_run *run, change_fn *work_out)
{
    struct change *change = run->state;
    struct error why;
    change->work_out = work_out;
    if (run_judge(run, &run->action, &why) == VERDICT_DENY)
        run_fail(run, "%s", why.text);
    else if (source_read_disk(run, &change->source, &change->failure))
        source_ask_editor(run, &change->source, on_loaded);
    else
        report_failure(run);
}

void change_stop(struct tool_run *run)
{
    struct change *change = run->state;
    source_free(&change->source);
    source_free(&change->second_look);
    source_free(&change->saved);
    buf_free(&change->after);
    buf_free(&change->summary);
    json_decref(change->display);
}
