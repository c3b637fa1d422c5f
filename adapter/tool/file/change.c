#include "tool/file/change.h"

#include "base/file.h"
#include "tool/file/names.h"
#include "tool/file/preview.h"

static const char *name_of(const struct tool_run *run)
{
    return workspace_name(&run->toolbox->workspace, run->path.shown);
}

static bool fail_stale(struct error *err)
{
    return fail(err, ERR_CONFLICT,
                "The file has changed since it was read. Read it again, then redo the change.");
}

static struct file_state state_of(const struct file_source *source)
{
    const struct buf *text = source_text(source);
    return (struct file_state){source->exists ? buf_text(text) : NULL, text->length};
}

static void finish(struct tool_run *run)
{
    const struct file_change *change = run->state;
    if (change->failure.kind)
        run_fail(run, "%s was not changed. %s%s", name_of(run), change->failure.text,
                 change->display ? "" : buf_text(&change->summary));
    else
        run_finish_text(run, json_textf("%s: %s", name_of(run), buf_text(&change->summary)), false,
                        json_ref(change->display));
}

static void on_corrected(struct tool_run *run, const json_t *answer, const struct error *err)
{
    (void)answer, (void)err; /* without the correction, an undo only leaves the file alone */
    finish(run);
}

static void correct_record(struct tool_run *run, const struct file_source *outcome)
{
    const struct file_change *change = run->state;
    run->host->keep_file(run->ctx, run->path.real, state_of(&change->source), state_of(outcome),
                         on_corrected);
}

static bool disk_is_as_loaded(const struct tool_run *run, struct error *err)
{
    const struct file_change *change = run->state;
    CLEANUP(source_free) struct file_source now = {0};
    AUTO_FREE char *real = path_resolve(run->path.given);
    if (!source_read_disk(run, &now, err))
        return false;
    return (str_equal(real, run->path.real) && now.exists == change->source.exists &&
            text_equal(&now.disk, &change->source.disk)) ||
           fail_stale(err);
}

/* After an edit of a stale file, the model has still not seen what else had changed. */
static void note_written(const struct tool_run *run, const struct buf *text)
{
    const struct file_change *change = run->state;
    if (!change->source.is_stale)
        source_note_seen(run, text, 1, change->replaces_all || change->was_all_seen ? INT64_MAX : 0);
}

static void write_to_disk(struct tool_run *run)
{
    struct file_change *change = run->state;
    const char *path = run->path.real;
    if (!disk_is_as_loaded(run, &change->failure) || !file_make_parents(path, 0777, &change->failure) ||
        !file_replace(path, buf_text(&change->after), change->after.length, 0666, &change->failure)) {
        correct_record(run, &change->source);
        return;
    }
    note_written(run, &change->after);
    finish(run);
}

static void on_editor_wrote(struct tool_run *run, const json_t *answer, const struct error *err)
{
    struct file_change *change = run->state;
    struct file_source *saved = &change->saved;
    struct error ignored;
    bool is_known = source_read_disk(run, saved, &ignored) && saved->exists;
    bool is_exact = is_known && text_equal(&saved->disk, &change->after);
    if (!answer && !is_exact && source_is_refusal(run, err)) {
        error_set(&change->failure, ERR_INVALID, "The editor refused, so do not try another way. %s",
                  err->text);
        correct_record(run, &change->source);
        return;
    }
    if (!answer && !is_exact) {
        write_to_disk(run);
        return;
    }
    AUTO_BUF struct buf plain = {0};
    text_append_plain(&plain, &change->after);
    source_note_synced(run, &plain);
    if (is_exact || !is_known || text_equal(&saved->disk, &change->source.disk)) {
        note_written(run, &change->after);
        finish(run);
    } else {
        buf_puts(&change->summary, " The editor reformatted the file as it saved it.");
        note_written(run, &saved->disk);
        correct_record(run, saved);
    }
}

static void on_kept(struct tool_run *run, const json_t *answer, const struct error *err)
{
    struct file_change *change = run->state;
    if (!answer) {
        change->failure = *err;
        finish(run);
        return;
    }
    AUTO_BUF struct buf plain = {0};
    text_append_plain(&plain, &change->after);
    /* ACP does not say that an editor keeps a BOM or CRLF. Only unsaved changes are worth that risk. */
    bool use_editor = run_policy(run).editor_writes && !change->source.bypasses_editor &&
                      source_suits_editor(run, &change->source.disk) && source_suits_editor(run, &plain) &&
                      (change->source.unsaved.length || plain.length == change->after.length);
    struct error ignored; /* write_to_disk meets it again, and reports it */
    if (!use_editor || !disk_is_as_loaded(run, &ignored) ||
        !file_make_parents(run->path.real, 0777, &ignored)) {
        write_to_disk(run);
        return;
    }
    json_auto_t *text = json_text_of(&plain);
    run->host->write_buffer(run->ctx, run->path.shown, text, on_editor_wrote);
}

static void keep_for_undo(struct tool_run *run)
{
    const struct file_change *change = run->state;
    run->host->keep_file(run->ctx, run->path.real, state_of(&change->source),
                         (struct file_state){buf_text(&change->after), change->after.length}, on_kept);
}

static void on_rechecked(struct tool_run *run, const json_t *answer, const struct error *err)
{
    struct file_change *change = run->state;
    if (!source_take_buffer(run, &change->recheck, answer, err, &change->failure)) {
        finish(run);
    } else if (change->recheck.exists == change->source.exists &&
               text_equal(source_text(&change->recheck), source_text(&change->source))) {
        /* The same text, though the user may have saved it meanwhile. */
        source_free(&change->source);
        change->source = change->recheck;
        change->recheck = (struct file_source){0};
        keep_for_undo(run);
    } else {
        fail_stale(&change->failure);
        finish(run);
    }
}

static void on_permitted(struct tool_run *run)
{
    struct file_change *change = run->state;
    if (!run->user_was_asked)
        keep_for_undo(run);
    else if (source_read_disk(run, &change->recheck, &change->failure))
        source_ask_editor(run, &change->recheck, on_rechecked);
    else
        finish(run);
}

/* The reason for a failure reveals something of the file, so the model needs permission to hear it. */
static void report_failure(struct tool_run *run)
{
    struct file_change *change = run->state;
    if (toolbox_judge_read(run->toolbox, run_policy(run), &run->path) != VERDICT_ALLOW) {
        buf_clear(&change->summary);
        run_authorize(run, NULL, finish);
        return;
    }
    if (change->failure.kind == ERR_NOT_FOUND)
        names_append_similar(run, &change->summary);
    finish(run);
}

static void on_loaded(struct tool_run *run, const json_t *answer, const struct error *err)
{
    struct file_change *change = run->state;
    struct file_source *source = &change->source;
    if (source_take_buffer(run, source, answer, err, &change->failure) && source->is_stale &&
        change->replaces_all)
        fail_stale(&change->failure);
    if (change->failure.kind ||
        !change->compute(run->arguments, source, &change->after, &change->summary, &change->failure)) {
        report_failure(run);
        return;
    }
    change->display =
        preview_of_change(run->path.shown, source->exists ? source_text(source) : NULL, &change->after);
    change->was_all_seen = source_is_all_seen(run, source);
    run->must_ask = change->replaces_all && !change->was_all_seen;
    json_auto_t *question = json_shallow_copy(change->display);
    if (run->must_ask)
        json_put(question, "title",
                 json_textf("Overwrite %s, which the model has not read in full", name_of(run)));
    run_authorize(run, question, on_permitted);
}

void change_start(struct tool_run *run, change_fn *compute, bool replaces_all)
{
    struct file_change *change = run->state;
    struct error why;
    change->compute = compute;
    change->replaces_all = replaces_all;
    if (run_judge(run, &run->action, &why) == VERDICT_DENY)
        run_fail(run, "%s", why.text);
    else if (source_read_disk(run, &change->source, &change->failure))
        source_ask_editor(run, &change->source, on_loaded);
    else
        report_failure(run);
}

void change_stop(struct tool_run *run)
{
    struct file_change *change = run->state;
    source_free(&change->source);
    source_free(&change->recheck);
    source_free(&change->saved);
    buf_free(&change->after);
    buf_free(&change->summary);
    json_decref(change->display);
}
