#include "acp/questions.h"

#include "acp/live.h"
#include "acp/terminal.h"

enum { REQUEST_CANCELLED = -32800 };

struct open_question {
    struct view *view;
    struct question *question;
    int64_t request;
    struct editor_terminal *terminal;
    json_t *options; /* of a permission */
    bool holds_turn; /* as a permission or a form does, and a link does not */
};

static void pending_free(struct open_question *pending)
{
    pending->view->live.permissions_open -= pending->holds_turn;
    json_decref(pending->options);
    free(pending);
}

/* Only an option that was offered counts. */
static json_t *chosen_option(const struct open_question *pending, const json_t *result)
{
    const json_t *outcome = json_get(result, "outcome");
    const json_t *option =
        json_array_find(pending->options, "optionId", json_get_string(outcome, "optionId"));
    return json_member_is(outcome, "outcome", "selected") ? json_ref(json_get(option, "optionId")) : NULL;
}

static void explain_no_answer(const json_t *result, const json_t *error, struct error *err)
{
    const char *message = json_get_string(error, "message");
    /* The SDKs answer "Internal error", and put the cause in `data`. */
    AUTO_FREE char *data = json_get(error, "data") ? json_encode(json_get(error, "data")) : NULL;
    if (json_member_is(json_get(result, "outcome"), "outcome", "cancelled") ||
        json_get_int(error, "code", 0) == REQUEST_CANCELLED)
        error_set(err, ERR_CANCELLED, "The request was dismissed in the editor.");
    else
        error_set(err, ERR_AGENT, "The editor answered: %s%s%s", message ? message : "nothing usable.",
                  data ? " " : "", data ? data : "");
}

static void on_answer(void *ctx, const json_t *result, const json_t *error)
{
    struct open_question *pending = ctx;
    struct view *view = pending->view;
    struct question *question = pending->question;
    json_auto_t *answer = question->kind == QUESTION_PERMISSION    ? chosen_option(pending, result)
                          : question->kind != QUESTION_READ_BUFFER ? json_ref(result)
                          : json_is_string(json_get(result, "content"))
                              ? json_ref(json_get(result, "content"))
                              : NULL;
    struct error err;
    if (!answer)
        explain_no_answer(result, error, &err);
    pending_free(pending);
    live_show_state(view, false);
    question->answer(question, answer, answer ? NULL : &err);
}

static void add_option(json_t *options, const char *id, const char *kind, const char *verb, const char *scope)
{
    json_array_append_new(options, json_pack("{s:s,s:o,s:s}", "optionId", id, "name",
                                             scope ? json_textf("%s %s", verb, scope) : json_text(verb),
                                             "kind", kind));
}

static json_t *options_of(const json_t *details, const struct client *client)
{
    json_t *options = json_array();
    json_each(json_get(details, "choices"), i, choice)
        if (!client->hides_option_names || !json_array_find(options, "kind", json_get_string(choice, "kind")))
            json_array_append_new(options,
                                  json_pack("{s:O,s:O,s:O}", "optionId", json_get(choice, "id"), "name",
                                            json_get(choice, "name"), "kind", json_get(choice, "kind")));
    if (json_array_size(options))
        return options;
    const char *scope = json_get_string(json_get(details, "always"), "label");
    const char *wider = json_get_string(json_get(details, "project"), "label");
    add_option(options, "allow_once", "allow_once", "Allow", NULL);
    if (scope)
        add_option(options, "allow_always", "allow_always", "Always allow", scope);
    /* CodeCompanion shows only the kinds, so it gets one option of each. */
    if (wider && !client->hides_option_names)
        add_option(options, "allow_project", "allow_always", "Always allow", wider);
    add_option(options, "reject_once", "reject_once", "Reject", NULL);
    if (scope)
        add_option(options, "reject_always", "reject_always", "Always reject", scope);
    return options;
}

static json_t *permission_params(struct open_question *pending)
{
    const struct question *question = pending->question;
    const struct encoder *e = &pending->view->encoder;
    pending->options = options_of(question->details, &pending->view->server->client);

    json_t *call = encoder_describe_call(e, question->call, json_get(question->call.call, "display"));
    json_object_update_new(call,
                           encoder_describe_call(e, question->call, json_get(question->details, "display")));
    json_put(call, "rawInput", encoder_call_input(question->call.call));
    json_t *params = e->dialect->permission(call);
    json_object_set(params, "options", pending->options);
    return params;
}

void questions_ask(void *ctx, struct question *question)
{
    static const char *const methods[] = {[QUESTION_PERMISSION] = "session/request_permission",
                                          [QUESTION_ELICITATION] = "elicitation/create",
                                          [QUESTION_READ_BUFFER] = "fs/read_text_file",
                                          [QUESTION_WRITE_BUFFER] = "fs/write_text_file"};
    struct open_question *pending = xmalloc(sizeof *pending);
    *pending = (struct open_question){.view = ctx, .question = question};
    question->pending = pending;
    struct view *view = pending->view;
    if (question->kind == QUESTION_TERMINAL) {
        pending->terminal = terminal_start(view, question->call, question->details, on_answer, pending);
        return;
    }
    json_t *params = question->kind == QUESTION_PERMISSION ? permission_params(pending)
                                                           : json_shallow_copy(question->details);
    pending->holds_turn = pending->options || json_get(params, "requestedSchema");
    view->live.permissions_open += pending->holds_turn;
    if (pending->holds_turn)
        live_show_state(view, false);
    json_put(params, "sessionId", json_string(view->id));
    pending->request =
        encoder_send_request(&view->encoder, methods[question->kind], params, on_answer, pending);
}

void questions_withdraw(void *ctx, struct question *question)
{
    struct open_question *pending = question->pending;
    struct encoder *e = &((struct view *)ctx)->encoder;
    if (pending->terminal) {
        terminal_abort(pending->terminal);
    } else {
        rpc_forget(e->rpc, pending->request);
        encoder_send_notification(e, "$/cancel_request",
                                  json_pack("{s:I}", "requestId", (json_int_t)pending->request));
    }
    pending_free(pending);
}
