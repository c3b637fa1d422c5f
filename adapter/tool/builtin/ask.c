/* A question for the user: as a form, else as a permission request whose options are the answers, else left
 * to the model's reply. */
#include <string.h>

#include "base/secret.h"
#include "base/utf8.h"
#include "tool/run.h"

enum { OPTION_LIMIT = 20 };

struct ask_state {
    json_t *options; /* their texts */
};

static bool has_words(const char *text)
{
    return text && !utf8_is_blank(text, strlen(text));
}

static json_t *without_keys(const char *text)
{
    AUTO_BUF struct buf shown = {0};
    buf_puts(&shown, text);
    secret_redact(&shown);
    return json_text_of(&shown);
}

/* Either may be NULL. */
static void finish(struct tool_run *run, const char *choice, const char *words)
{
    AUTO_BUF struct buf text = {0};
    if (has_words(choice) || has_words(words))
        buf_printf(&text, "The user answered: %s", has_words(choice) ? choice : words);
    else
        buf_puts(&text, "The user gave no answer. Do not put this question again with this tool.");
    if (has_words(choice) && has_words(words))
        buf_printf(&text, "\nThey added: %s", words);
    run_finish_text(run, json_text_of(&text), false, NULL);
}

static void finish_unasked(struct tool_run *run)
{
    run_finish_text(run,
                    json_text("The question cannot be shown here. Ask it in your reply, and end your turn."),
                    false, NULL);
}

static void on_no_answer(struct tool_run *run, const struct error *err)
{
    if (err->kind == ERR_CANCELLED)
        finish(run, NULL, NULL);
    else
        finish_unasked(run);
}

static void on_form(struct tool_run *run, const json_t *answer, const struct error *err)
{
    const json_t *filled = json_member_is(answer, "action", "accept") ? json_get(answer, "content") : NULL;
    if (answer)
        finish(run, json_get_string(filled, "answer"), json_get_string(filled, "other"));
    else
        on_no_answer(run, err);
}

static json_t *form_of(const json_t *options)
{
    if (!json_array_size(options))
        return json_pack("{s:s,s:{s:{s:s,s:s}},s:[s]}", "type", "object", "properties", "answer", "type",
                         "string", "title", "Answer", "required", "answer");
    return json_pack("{s:s,s:{s:{s:s,s:s,s:O},s:{s:s,s:s}}}", "type", "object", "properties", "answer",
                     "type", "string", "title", "Answer", "enum", options, "other", "type", "string", "title",
                     "Or in your own words");
}

static void on_choice(struct tool_run *run, const json_t *answer, const struct error *err)
{
    const struct ask_state *state = run->state;
    const size_t number = json_is_string(answer) ? strtoul(json_string_value(answer), NULL, 10) : 0;
    if (answer)
        finish(run, json_string_value(json_array_get(state->options, number - 1)),
               json_get_string(answer, "words"));
    else
        on_no_answer(run, err);
}

static json_t *choices_of(const json_t *options)
{
    json_t *choices = json_array();
    json_each(options, i, option)
        json_array_append_new(choices, json_pack("{s:o,s:O,s:s}", "id", json_textf("%zu", i + 1), "name",
                                                 option, "kind", "allow_once"));
    json_array_append_new(
        choices, json_pack("{s:s,s:s,s:s}", "id", "none", "name", "None of these", "kind", "reject_once"));
    return choices;
}

static void ask(struct tool_run *run)
{
    const struct ask_state *state = run->state;
    const struct tool_policy policy = run_policy(run);
    json_auto_t *question = without_keys(json_get_string(run->arguments, "question"));
    if (policy.editor_forms) {
        json_auto_t *request = json_pack("{s:s,s:O,s:o}", "mode", "form", "message", question,
                                         "requestedSchema", form_of(state->options));
        run->host->elicit(run->ctx, request, on_form);
    } else if (policy.editor_choices && json_array_size(state->options)) {
        json_auto_t *request =
            json_pack("{s:{s:O},s:o}", "display", "title", question, "choices", choices_of(state->options));
        run->host->ask_permission(run->ctx, request, on_choice);
    } else {
        finish_unasked(run);
    }
}

/* Models that know Claude Code's tool write an option as {label, description}. NULL if it has no words. */
static json_t *text_of_option(const json_t *option)
{
    const char *label = json_is_string(option) ? json_c_string(option) : json_get_string(option, "label");
    const char *about = json_get_string(option, "description");
    AUTO_FREE char *text = json_is_number(option)      ? json_encode(option)
                           : label && has_words(about) ? xasprintf("%s: %s", label, about)
                                                       : xstrdup(label);
    return has_words(text) ? without_keys(text) : NULL;
}

static void start(struct tool_run *run)
{
    struct ask_state *state = run->state;
    state->options = json_array();
    json_each(json_get(run->arguments, "options"), i, given) {
        json_auto_t *text = text_of_option(given);
        if (!text || i == OPTION_LIMIT) {
            run_fail(run, "\"options\" must be at most %d strings, none of them blank.", OPTION_LIMIT);
            return;
        }
        if (!json_array_has(state->options, json_string_value(text)))
            json_array_append(state->options, text);
    }
    run_authorize(run, NULL, ask);
}

static void stop(struct tool_run *run)
{
    const struct ask_state *state = run->state;
    json_decref(state->options);
}

const struct tool builtin_ask = {
    .name = "ask",
    .description = "Ask the user what only they can decide, and wait for the answer.",
    .parameters = {{"question", PARAMETER_STRING, true, .aliases = "prompt message"},
                   {"options", PARAMETER_LIST, false, .description = "Answers to choose from",
                    .items = "{\"type\":\"string\"}", .aliases = "choices"}},
    .ignored = "header",
    .kind = "other",
    .verb = "Ask",
    .subject = "question",
    .effect = EFFECT_NONE,
    .is_not_for_delegates = true,
    .state_size = sizeof(struct ask_state),
    .start = start,
    .stop = stop,
};
