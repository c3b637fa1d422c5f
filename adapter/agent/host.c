/* What tools get from above: the editor through the observer, and the history through the store. */
#include <stddef.h>
#include <string.h>

#include "agent/call.h"
#include "agent/delegate.h"
#include "agent/history_text.h"
#include "agent/settings.h"
#include "message/message.h"
#include "session/files.h"

/* Work on the store for a tool. It runs from the loop, and again while the store is busy. */
struct errand {
    json_t *(*attempt)(struct call_run *run, const struct errand *errand, struct error *err);
    char *texts[2];
    bool flag;
    json_t *value;
    struct span files[2];
};

static struct conversation *root_of(const struct call_run *run)
{
    return run->c->parent ? run->c->parent : run->c;
}

static void drop_errand(struct call_run *run)
{
    struct errand *errand = run->errand;
    if (!errand)
        return;
    retry_stop(&run->retry);
    for (size_t i = 0; i < 2; i++) {
        free(errand->texts[i]);
        free((char *)errand->files[i].start);
    }
    json_decref(errand->value);
    free(errand);
    run->errand = NULL;
}

static void close_question(struct call_run *run)
{
    json_decref(run->question.details);
    run->question.details = NULL;
}

void call_answer(struct call_run *run, const json_t *answer, const struct error *err)
{
    drop_errand(run);
    run->delegate = NULL;
    run->answer(run->tool, answer, answer ? NULL : err);
}

void call_stop_waiting(struct call_run *run)
{
    if (run->question.details)
        run->c->observer->withdraw(run->c->ctx, &run->question);
    close_question(run);
    drop_errand(run);
    delegate_abort(run->delegate);
    run->delegate = NULL;
}

static void try_errand(void *ctx)
{
    struct call_run *run = ctx;
    struct error err;
    json_auto_t *answer = run->errand->attempt(run, run->errand, &err);
    if (run->delegate)
        drop_errand(run); /* the delegate will answer */
    else if (answer || !retry_later(&run->retry, run->c->agent->loop, &err, try_errand, run))
        call_answer(run, answer, &err);
}

static void run_errand(struct call_run *run, tool_answer_fn *answer, struct errand errand)
{
    run->answer = answer;
    run->errand = xmalloc(sizeof errand);
    *run->errand = errand;
    delay_soon(&run->retry.delay, run->c->agent->loop, try_errand, run);
}

/* The editor */

static json_t *remember(struct call_run *run, const struct errand *errand, struct error *err)
{
    struct session *session = root_of(run)->session;
    const json_t *known = json_get(session_info(session)->settings, "permissions");
    json_auto_t *permissions = json_is_object(known) ? json_deep_copy(known) : json_object();
    const char *list = errand->flag ? "allow" : "deny";
    if (!json_get(permissions, list))
        json_put(permissions, list, json_array());
    json_array_extend(json_get(permissions, list), errand->value);
    json_auto_t *change = json_pack("{s:O}", "permissions", permissions);
    return session_change_settings(session, change, err) ? json_boolean(errand->flag) : NULL;
}

static void on_answer(struct question *question, const json_t *answer, const struct error *err)
{
    struct call_run *run = (struct call_run *)((char *)question - offsetof(struct call_run, question));
    json_auto_t *rules = json_ref(json_get(json_get(question->details, "always"), "rules"));
    close_question(run);
    const char *choice = json_c_string(answer);
    bool allowed = str_starts(choice, "allow_");
    if (question->kind != QUESTION_PERMISSION)
        call_answer(run, answer, err);
    else if (rules && choice && strstr(choice, "_always"))
        run_errand(run, run->answer, (struct errand){remember, .flag = allowed, .value = json_incref(rules)});
    else
        call_answer(run, json_boolean(allowed), NULL);
}

static void ask(struct call_run *run, enum question_kind kind, json_t *details, tool_answer_fn *answer)
{
    run->answer = answer;
    run->question =
        (struct question){.kind = kind, .call = run->ref, .details = details, .answer = on_answer};
    run->c->observer->ask(run->c->ctx, &run->question);
}

static void ask_permission(void *ctx, const json_t *request, tool_answer_fn *answer)
{
    ask(ctx, QUESTION_PERMISSION, json_ref(request), answer);
}

static void read_buffer(void *ctx, const char *path, tool_answer_fn *answer)
{
    ask(ctx, QUESTION_READ_BUFFER, json_pack("{s:o}", "path", json_text(path)), answer);
}

static void write_buffer(void *ctx, const char *path, const json_t *text, tool_answer_fn *answer)
{
    ask(ctx, QUESTION_WRITE_BUFFER, json_pack("{s:o,s:O}", "path", json_text(path), "content", text), answer);
}

static void run_in_terminal(void *ctx, const json_t *argv, const char *cwd, double timeout_seconds,
                            tool_answer_fn *answer)
{
    ask(ctx, QUESTION_TERMINAL,
        json_pack("{s:O,s:o,s:f}", "argv", argv, "cwd", json_text(cwd), "timeout", timeout_seconds), answer);
}

static struct tool_policy policy(void *ctx)
{
    const struct call_run *run = ctx;
    const struct conversation *root = root_of(run);
    struct tool_policy now = run->c->editor;
    now.mode = settings_mode(root->agent, root->session);
    now.remembered = json_get(session_info(root->session)->settings, "permissions");
    now.is_delegate = run->c->parent != NULL;
    return now;
}

/* The store */

static json_t *store_file(struct call_run *run, const struct errand *errand, struct error *err)
{
    bool kept = files_keep(session_store(run->c->session), run->ref.message_id, (int64_t)run->ref.index,
                           errand->texts[0], errand->files[0], errand->files[1], err);
    return kept ? json_true() : NULL;
}

static struct span copy_of(struct file_state file)
{
    return (struct span){file.bytes ? xmemdup(file.bytes, file.length) : NULL, file.length};
}

static void keep_file(void *ctx, const char *path, struct file_state before, struct file_state after,
                      tool_answer_fn *answer)
{
    run_errand(
        ctx, answer,
        (struct errand){store_file, .texts = {xstrdup(path)}, .files = {copy_of(before), copy_of(after)}});
}

static json_t *find_in_history(struct call_run *run, const struct errand *errand, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    bool found = history_text_search(&text, run->c->session, errand->texts[0],
                                     errand->flag ? NULL : run->c->cwd, ROLE_ASSISTANT, err);
    return found ? json_text_of(&text) : NULL;
}

static void search_history(void *ctx, const char *query, bool everywhere, tool_answer_fn *answer)
{
    run_errand(ctx, answer, (struct errand){find_in_history, .texts = {xstrdup(query)}, .flag = everywhere});
}

static json_t *store_reaction(struct call_run *run, const struct errand *errand, struct error *err)
{
    struct session *session = run->c->session;
    struct reaction reaction = {.message_id = errand->texts[1], .author = "agent", .emoji = errand->texts[0]};
    json_auto_t *latest = store_read_prompts(session_store(session), session_id(session), 1, err);
    if (!reaction.message_id)
        reaction.message_id = message_id(json_get(json_array_get(latest, 0), "message"));
    json_auto_t *reactions = latest ? session_react(session, &reaction, err) : NULL;
    if (!reactions)
        return NULL;
    return json_array_find(reactions, "author", "agent") ? json_textf("Reacted with %s.", reaction.emoji)
                                                         : json_text("Your reaction was removed.");
}

static void react(void *ctx, const char *emoji, const char *message_id, tool_answer_fn *answer)
{
    run_errand(ctx, answer, (struct errand){store_reaction, .texts = {xstrdup(emoji), xstrdup(message_id)}});
}

static json_t *start_delegate(struct call_run *run, const struct errand *errand, struct error *err)
{
    struct delegate *started = delegate_start(run, errand->texts[0], errand->flag, err);
    if (!errand->flag)
        run->delegate = started;
    return started ? json_text("The task runs in the background. Its result will reach you as a message.")
                   : NULL;
}

static void delegate(void *ctx, const char *task, bool background, tool_answer_fn *answer)
{
    run_errand(ctx, answer, (struct errand){start_delegate, .texts = {xstrdup(task)}, .flag = background});
}

const struct tool_host call_host = {
    .policy = policy,
    .started = call_on_started,
    .output = call_on_output,
    .done = call_on_done,
    .ask_permission = ask_permission,
    .read_buffer = read_buffer,
    .write_buffer = write_buffer,
    .run_in_terminal = run_in_terminal,
    .keep_file = keep_file,
    .search_history = search_history,
    .react = react,
    .delegate = delegate,
};
