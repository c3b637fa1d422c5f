#include "cli/run/question.h"

#include <stdio.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "base/utf8.h"
#include "cli/console.h"
#include "cli/run/report.h"
#include "exchange/export/document.h"
#include "message/message.h"

/* What a call would do: its diff or its plan, or else its arguments. A command's title holds all of it. */
static void show_request(const json_t *call, const json_t *choices)
{
    CLEANUP(document_call_free) struct document_call view;
    document_call_init(&view, call);
    AUTO_BUF struct buf text = {0}, said = {0};
    content_append_text(&said, view.blocks);
    /* A remark on a command goes first, so that it cannot be taken for a line of it. */
    const bool is_command = str_equal(view.kind, "execute");
    if (is_command && said.length)
        console_note("%s", said.data);
    buf_printf(&text, "%s\n%s", run_report_title(call), choices || is_command ? "" : buf_text(&view.input));
    json_each(view.diffs, i, diff)
        buf_add_json_text(&text, json_get(diff, "hunks"));
    buf_add(&text, buf_text(&said), is_command ? 0 : said.length);
    buf_truncate(&text, text.length - (text.data[text.length - 1] == '\n'));
    json_each(choices, i, choice)
        buf_printf(&text, "\n%4zu  %s", i + 1, json_get_string(choice, "name"));
    AUTO_BUF struct buf printable = {0}; /* so that a NUL does not hide the rest */
    utf8_append_printable(&printable, text.data, text.length);
    console_note("%s", buf_text(&printable));
}

static bool is_word(const char *typed, const char *letter, const char *word)
{
    return strcasecmp(typed, letter) == 0 || strcasecmp(typed, word) == 0;
}

/* NULL for an answer that was not offered. */
static json_t *understand(const char *typed, const json_t *details)
{
    const json_t *choices = json_get(details, "choices");
    if (!typed || (!choices && is_word(typed, "n", "no")))
        return json_string("reject_once");
    char *rest;
    const size_t number = strtoul(typed, &rest, 10);
    if (choices && !*rest)
        return json_ref(json_get(json_array_get(choices, number - 1), "id"));
    /* Which of several choices a bare yes means is not for stet to guess. */
    if (is_word(typed, "y", "yes"))
        return choices ? NULL : json_string("allow_once");
    if (!choices && is_word(typed, "a", "always"))
        return json_get(details, "always") ? json_string("allow_always") : NULL;
    if (!choices && is_word(typed, "p", "project"))
        return json_get(details, "project") ? json_string("allow_project") : NULL;
    return json_pack("{s:o}", "words", json_text(typed));
}

json_t *run_question_ask(const struct question *question, struct error *err)
{
    /* The question's own display has the whole command, the diff, and where a path or a redirect leads. */
    json_auto_t *call = json_shallow_copy(question->call.call);
    json_put(call, "display", json_ref(json_get(question->details, "display")));
    if (!isatty(STDIN_FILENO)) {
        console_note("Refused, since there is no terminal to ask on (see --mode and --allow): %s",
                     run_report_title(call));
        error_set(err, ERR_CANCELLED,
                  "stet runs from a script, with no terminal to ask on, so say what you need.");
        return NULL;
    }
    /* What was typed before the question is no answer to it. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    clearerr(stdin);
    const json_t *choices = json_get(question->details, "choices");
    show_request(call, choices);
    const char *scope = json_get_string(json_get(question->details, "always"), "label");
    const char *wider = json_get_string(json_get(question->details, "project"), "label");
    AUTO_FREE char *for_project = wider ? xasprintf("; p: always allow %s", wider) : xstrdup("");
    AUTO_FREE char *prompt =
        choices ? xstrdup("A number, or your own words:")
        : scope ? xasprintf("Allow? (a: always allow %s%s; other words refuse, and go to the model) [y/N]",
                            scope, for_project)
                : xstrdup("Allow? (other words refuse, and go to the model) [y/N]");
    json_t *answer = NULL;
    while (!answer) {
        AUTO_FREE char *typed = console_ask(prompt);
        answer = understand(typed, question->details);
    }
    return answer;
}
