/* The life of one call. The host may abort a run inside any event, so an event is always the last thing
 * that a callback does, and the next step follows from the loop. */
#include "tool/run.h"

#include "base/secret.h"
#include "base/utf8.h"
#include "config/project_rules.h"
#include "message/message.h"
#include "tool/arguments.h"
#include "tool/output.h"
#include "workspace/near.h"
#include "workspace/repository.h"

enum { LIVE_LIMIT = 256 * 1024 };
/* Most commands end right after they print, and their output is then written once, with the result. */
static const double live_delay_seconds = 0.005;

static void stop_tool(struct tool_run *run)
{
    if (run->state && run->tool->stop)
        run->tool->stop(run);
    free(run->state);
    run->state = NULL;
}

static void run_free(struct tool_run *run)
{
    stop_tool(run);
    delay_stop(&run->step);
    delay_stop(&run->flush);
    buf_free(&run->live);
    buf_free(&run->note);
    buf_free(&run->remark);
    workspace_path_free(&run->path);
    json_decref(run->arguments);
    json_decref(run->call);
    json_decref(run->result);
    json_decref(run->project_offer);
    free(run);
}

void tool_abort(struct tool_run *run)
{
    if (run && run->is_delivering)
        run->is_aborted = true;
    else if (run)
        run_free(run);
}

static void flush_live(void *ctx)
{
    struct tool_run *run = ctx;
    AUTO_BUF struct buf text = run->live;
    run->live = (struct buf){0};
    delay_stop(&run->flush);
    run->host->output(run->ctx, buf_text(&text), text.length);
}

void run_show(struct tool_run *run, const char *text, size_t length)
{
    static const char notice[] = "\n[The rest of the output is not shown live.]\n";
    if (!length || run->live_total >= LIVE_LIMIT)
        return;
    AUTO_BUF struct buf valid = {0};
    utf8_append_valid(&valid, text, length);
    size_t fits = utf8_head(valid.data, valid.length, LIVE_LIMIT - sizeof notice - run->live_total);
    buf_add(&run->live, valid.data, fits);
    run->live_total += fits;
    if (fits < valid.length) {
        buf_puts(&run->live, notice);
        run->live_total = LIVE_LIMIT;
    }
    if (!delay_is_waiting(&run->flush))
        delay_start(&run->flush, run->toolbox->loop, live_delay_seconds, flush_live, run);
}

static void deliver(void *ctx)
{
    struct tool_run *run = ctx;
    run->is_delivering = true;
    if (run->live.length)
        flush_live(run);
    if (!run->is_aborted)
        run->host->done(run->ctx, run->result);
    run_free(run);
}

void run_finish(struct tool_run *run, json_t *content, bool is_error, json_t *display)
{
    if (run->note.length)
        json_array_append_new(content, content_text_block(json_text_of(&run->note)));
    json_auto_t *result =
        json_pack("{s:o, s:b, s:o*}", "content", content, "isError", is_error, "display", display);
    run->result = secret_redact_json(result);
    stop_tool(run);
    delay_soon(&run->step, run->toolbox->loop, deliver, run);
}

void run_finish_text(struct tool_run *run, json_t *text, bool is_error, json_t *display)
{
    if (utf8_is_blank(json_string_value(text), json_string_length(text)))
        json_string_set(text, "(no output)");
    run_finish(run, json_pack("[o]", content_text_block(text)), is_error, display);
}

void run_fail(struct tool_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    run_finish_text(run, json_text(text), true, NULL);
}

/* The mark lets a script tell a refusal from a failure. Takes the reference. */
static void refuse(struct tool_run *run, json_t *reason)
{
    run_finish_text(run, reason, true, json_pack("{s:b}", "refused", true));
}

void run_finish_with_answer(struct tool_run *run, const json_t *answer, const struct error *err)
{
    if (!answer) {
        run_fail(run, "%s", err->text);
        return;
    }
    AUTO_BUF struct buf text = {0};
    output_clip((struct tool_output){.spill_folder = run->toolbox->spill_folder}, json_string_value(answer),
                json_string_length(answer), &text);
    run_finish_text(run, json_text_of(&text), false, NULL);
}

struct tool_policy run_policy(const struct tool_run *run)
{
    return run->host->policy(run->ctx);
}

/* Read at each use, since another window or `stet rules` may have changed them. A damaged file allows
 * nothing. */
static json_t *project_rules(const struct toolbox *toolbox, const struct tool_action *action)
{
    if (action->effect != EFFECT_COMMAND || action->is_sandboxed)
        return NULL;
    struct error ignored;
    json_auto_t *all = project_rules_read(toolbox->config, &ignored);
    AUTO_FREE char *project =
        json_object_size(all) ? repository_project(workspace_cwd(&toolbox->workspace)) : NULL;
    return project ? json_ref(json_get(all, project)) : NULL;
}

enum verdict run_judge(const struct tool_run *run, const struct tool_action *action, struct error *why)
{
    const struct toolbox *toolbox = run->toolbox;
    json_auto_t *project = project_rules(toolbox, action);
    struct permission_context context = {&toolbox->workspace, toolbox->config->permissions, run_policy(run),
                                         project};
    return permission_judge(&context, action, why);
}

static json_t *offer_for_project(const struct tool_run *run)
{
    const struct toolbox *toolbox = run->toolbox;
    json_auto_t *project = project_rules(toolbox, &run->action);
    struct permission_context context = {&toolbox->workspace, toolbox->config->permissions, run_policy(run),
                                         project};
    return permission_for_project(&context, &run->action);
}

static void keep_for_project(const struct tool_run *run)
{
    struct error err;
    AUTO_FREE char *project = repository_project(workspace_cwd(&run->toolbox->workspace));
    if (project_rules_add(run->toolbox->config, project, json_get(run->project_offer, "rules"), &err))
        return;
    AUTO_FREE char *notice =
        xasprintf("The rule could not be kept, so this is allowed only this once. %s", err.text);
    run->host->notify(run->ctx, notice);
}

static void take_next_step(void *ctx)
{
    struct tool_run *run = ctx;
    run->next(run);
}

static void on_snapshot_taken(struct tool_run *run, const json_t *answer, const struct error *err)
{
    (void)answer, (void)err;
    take_next_step(run);
}

static void proceed(struct tool_run *run, const json_t *display)
{
    /* Only now, so that what the user edits while a question is open does not pass for the call's work. */
    const bool may_change_anything =
        run->action.effect == EFFECT_COMMAND || run->action.effect == EFFECT_UNKNOWN;
    if (may_change_anything && !run->has_started && run->host->take_snapshot)
        run->host->take_snapshot(run->ctx, on_snapshot_taken);
    else
        delay_soon(&run->step, run->toolbox->loop, take_next_step, run);
    if (run->has_started)
        return;
    run->has_started = true;
    json_auto_t *clean = secret_redact_json(display), *shown = json_shallow_copy(clean);
    json_object_del(shown, "title"); /* a longer title is for the question alone */
    run->host->started(run->ctx, shown);
}

/* The mode, the rules and the links on a path can all change while the user thinks. */
static bool is_still_permitted(const struct tool_run *run, struct error *err)
{
    const struct workspace_path *path = run->action.path ? run->action.path : run->action.workdir;
    AUTO_FREE char *real = path ? path_resolve(path->given) : NULL;
    if (path && !str_equal(real, path->real))
        return fail(err, ERR_INVALID, "%s now leads somewhere else, so nothing was done.", path->given);
    return run_judge(run, &run->action, err) != VERDICT_DENY;
}

static void on_permission(struct tool_run *run, const json_t *answer, const struct error *err)
{
    struct error why;
    if (run->project_offer && str_equal(json_string_value(answer), "allow_project")) {
        keep_for_project(run);
        answer = json_true();
    }
    if (!answer && run_judge(run, &run->action, &why) == VERDICT_ASK_EACH_TIME)
        buf_printf(&run->note, "[%s]", why.text);
    if (!answer)
        refuse(run, json_textf("This needs permission, and nobody gave an answer, so nothing was done. %s%s",
                               err->text, run->must_ask ? " Read all of the file first, or use edit." : ""));
    else if (json_get_string(answer, "words"))
        refuse(run, json_textf("The user refused permission, so nothing was done. They said: %s",
                               json_get_string(answer, "words")));
    else if (!json_is_true(answer))
        refuse(
            run,
            json_textf(
                "The user refused permission, so nothing was done. Do not try another way to do the same."));
    else if (!is_still_permitted(run, &why))
        refuse(run, json_text(why.text));
    else
        proceed(run, NULL);
}

static void ask(struct tool_run *run, const json_t *display, bool offer_always)
{
    json_t *shown = tool_describe(run->toolbox, run->call);
    if (run->action.path) {
        /* The user decides on where the path leads, which its spelling may hide. */
        const char *name = workspace_name(&run->toolbox->workspace, run->path.shown);
        bool is_subject = str_equal(run->tool->subject, "path");
        json_put(shown, "title",
                 is_subject ? json_textf("%s %s", run->tool->verb, name)
                            : json_textf("%s in %s", json_get_string(shown, "title"), name));
        json_put(shown, "locations", json_pack("[{s:o}]", "path", json_text(run->path.shown)));
    }
    json_object_update(shown, (json_t *)display);
    if (run->remark.length)
        json_put(shown, "content",
                 json_pack("[{s:s, s:o}]", "type", "content", "content",
                           content_text_block(json_text_of(&run->remark))));
    run->toolbox->has_asked_about_command |= run->action.effect == EFFECT_COMMAND;
    json_decref(run->project_offer);
    run->project_offer = offer_always ? offer_for_project(run) : NULL;
    json_auto_t *request =
        json_pack("{s:o, s:o*, s:O*}", "display", shown, "always",
                  offer_always ? permission_always(&run->action) : NULL, "project", run->project_offer);
    json_auto_t *clean = secret_redact_json(request);
    run->user_was_asked = true;
    run->host->ask_permission(run->ctx, clean, on_permission);
}

void run_offer(struct tool_run *run, json_t *display, json_t *choices, tool_answer_fn *answer)
{
    json_t *shown = tool_describe(run->toolbox, run->call);
    json_object_update_new(shown, display);
    json_auto_t *request = json_pack("{s:o, s:o}", "display", shown, "choices", choices),
                *clean = secret_redact_json(request);
    run->host->ask_permission(run->ctx, clean, answer);
}

void run_authorize(struct tool_run *run, const json_t *display, tool_step_fn *next)
{
    struct error why;
    enum verdict verdict = run_judge(run, &run->action, &why);
    const enum mode mode = run_policy(run).mode;
    if (verdict == VERDICT_ALLOW && run->must_ask && mode != MODE_AUTO &&
        !(mode == MODE_SANDBOX && run->path.in_workspace))
        verdict = VERDICT_ASK_EACH_TIME;
    if (verdict == VERDICT_ASK_EACH_TIME && run->action.effect == EFFECT_COMMAND)
        buf_printf(&run->remark, "%s%s", run->remark.length ? " " : "", why.text);
    run->next = next;
    if (verdict == VERDICT_DENY)
        refuse(run, json_text(why.text));
    else if (verdict == VERDICT_ALLOW)
        proceed(run, display);
    else
        ask(run, display, verdict == VERDICT_ASK);
}

/* A model cannot see, and often cannot write, what sets two such names apart. */
static bool locate(struct tool_run *run, const char *given, struct error *err)
{
    const struct workspace *workspace = &run->toolbox->workspace;
    struct error ignored;
    AUTO_FREE char *absolute = toolbox_path(run->toolbox, given);
    if (!workspace_locate(workspace, absolute, &run->path, err))
        return false;
    AUTO_FREE char *on_disk = near_same_looking(run->path.given);
    if (!on_disk || run_judge(run, &run->action, &ignored) == VERDICT_DENY)
        return true;
    buf_printf(&run->note, "[On disk that name has other Unicode characters, which a command needs: %s]",
               workspace_name(workspace, on_disk));
    workspace_path_free(&run->path);
    return workspace_locate(workspace, on_disk, &run->path, err);
}

static bool prepare(struct tool_run *run, struct error *err)
{
    const char *name = json_get_string(run->call, "name");
    run->tool = tool_find(name);
    if (!run->tool) {
        tool_explain_unknown(run->toolbox, name, run_policy(run).is_delegate, err);
        return false;
    }
    run->arguments = arguments_read(run->tool, run->call, err);
    if (!run->arguments)
        return false;
    run->action = (struct tool_action){.tool = name, .effect = run->tool->effect};
    workspace_prepare(&run->toolbox->workspace);
    if (run->tool->effect != EFFECT_READ && run->tool->effect != EFFECT_EDIT)
        return true;
    const char *path = json_get_string(run->arguments, "path");
    run->action.path = &run->path;
    return locate(run, path ? path : "", err);
}

static void begin(void *ctx)
{
    struct tool_run *run = ctx;
    struct error err;
    if (!prepare(run, &err)) {
        run_fail(run, "%s", err.text);
        return;
    }
    run->state = run->tool->state_size ? xzalloc(run->tool->state_size) : NULL;
    run->tool->start(run);
}

struct tool_run *tool_start(struct toolbox *toolbox, const json_t *call, const struct tool_host *host,
                            void *ctx)
{
    struct tool_run *run = xmalloc(sizeof *run);
    *run = (struct tool_run){.toolbox = toolbox, .host = host, .ctx = ctx, .call = json_ref(call)};
    /* Input comes first, so that a cancel gets in between the calls of a long reply. */
    delay_start(&run->step, toolbox->loop, 0, begin, run);
    return run;
}
