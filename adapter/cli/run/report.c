#include "cli/run/report.h"

#include <string.h>
#include <unistd.h>

#include "base/utf8.h"
#include "cli/console.h"
#include "message/message.h"
#include "session/history.h"

const char *run_report_title(const json_t *call)
{
    const char *title = json_get_string(json_get(call, "display"), "title");
    return title ? title : "a tool";
}

static void print_object(json_t *object)
{
    console_json(object);
    json_decref(object);
    console_flush();
}

static json_t *text_of(const json_t *message)
{
    AUTO_BUF struct buf text = {0};
    content_append_text(&text, json_get(message, "content"));
    return json_text_of(&text);
}

/* Refusals */

static bool was_refused(const json_t *result)
{
    return json_get_bool(json_get(result, "display"), "refused");
}

static void note_refusal(struct run_report *report, const json_t *call, const json_t *result)
{
    if (was_refused(result))
        json_array_append_new(report->refused,
                              json_pack("{s:O?,s:s,s:o}", "name", json_get(call, "name"), "title",
                                        run_report_title(call), "reason", text_of(result)));
}

struct delegate_scan {
    struct run_report *report;
    json_t *calls; /* of its last reply */
};

static bool scan_for_refusals(void *ctx, int64_t position, struct span text)
{
    (void)position;
    struct delegate_scan *scan = ctx;
    json_auto_t *message = json_parse(text.start, text.length, NULL);
    if (message_role(message) == ROLE_ASSISTANT) {
        json_decref(scan->calls);
        scan->calls = json_ref(json_get(message, "toolCalls"));
    }
    note_refusal(scan->report, json_array_find(scan->calls, "id", json_get_string(message, "toolCallId")),
                 message);
    return true;
}

/* A delegate's calls make no events here. For any other call there is no such session. */
static void note_refusals_of_delegate(struct run_report *report, struct call_ref call)
{
    struct error ignored;
    struct delegate_scan scan = {report, NULL};
    store_scan(session_store(report->session), history_child_id(call.message_id, call.index).text,
               CURRENT_REVISION, 0, scan_for_refusals, &scan, &ignored);
    json_decref(scan.calls);
}

/* As JSON */

static json_t *call_object(const char *type, struct call_ref call)
{
    return json_pack("{s:s,s:o}", "type", type, "callId", json_textf("%s:%zu", call.message_id, call.index));
}

/* NULL for an event that is not printed. */
static json_t *object_of(const struct event *event)
{
    static const char *const types[] = {
        [EVENT_TEXT] = "text", [EVENT_THOUGHT] = "thought", [EVENT_NOTICE] = "notice"};
    const json_t *call = event->call.call;
    json_t *object = NULL;
    if (event->kind == EVENT_TEXT || event->kind == EVENT_THOUGHT || event->kind == EVENT_NOTICE) {
        object = json_pack("{s:s,s:s*,s:o}", "type", types[event->kind], "messageId", event->message_id,
                           "text", json_textn(event->text.start, event->text.length));
    } else if (event->kind == EVENT_CALL) {
        object = call_object("tool_call", event->call);
        json_object_update_new(object,
                               json_pack("{s:O?,s:s,s:O?}", "name", json_get(call, "name"), "title",
                                         run_report_title(call), "arguments", json_get(call, "arguments")));
    } else if (event->kind == EVENT_CALL_OUTPUT) {
        object = call_object("tool_output", event->call);
        json_put(object, "text", json_textn(event->text.start, event->text.length));
    } else if (event->kind == EVENT_CALL_DONE) {
        object = call_object("tool_result", event->call);
        json_object_update_new(object, json_pack("{s:o,s:b,s:b}", "text", text_of(event->value), "isError",
                                                 json_get_bool(event->value, "isError"), "refused",
                                                 was_refused(event->value)));
    }
    return object;
}

/* As text */

void run_report_end_line(struct run_report *report)
{
    if (report->open_line == stdout)
        console_write("\n", 1);
    else if (report->open_line)
        fputc('\n', stderr);
    report->open_line = NULL;
    console_flush();
}

static void print_part(struct run_report *report, FILE *stream, struct span text)
{
    if (!text.length)
        return;
    if (report->open_line != stream)
        run_report_end_line(report);
    AUTO_BUF struct buf safe = {0};
    utf8_append_printable(&safe, text.start, text.length);
    if (stream == stdout)
        console_write(safe.data, safe.length);
    else
        fwrite(safe.data, 1, safe.length, stream);
    console_flush();
    report->open_line = text.start[text.length - 1] == '\n' ? NULL : stream;
}

static void print_event(struct run_report *report, const struct event *event)
{
    const json_t *call = event->call.call;
    const bool is_watched_command =
        json_member_is(json_get(call, "display"), "kind", "execute") && isatty(STDERR_FILENO);
    if (event->kind == EVENT_TEXT) {
        print_part(report, stdout, event->text);
    } else if (event->kind == EVENT_CALL_OUTPUT && is_watched_command) {
        print_part(report, stderr, event->text);
    } else if (event->kind == EVENT_CALL_STARTED && is_watched_command) {
        run_report_end_line(report);
        console_note("[running] %s", run_report_title(call));
    } else if (event->kind == EVENT_CALL_DONE) {
        run_report_end_line(report);
        console_note("[%s] %s", json_get_bool(event->value, "isError") ? "failed" : "done",
                     run_report_title(call));
        json_auto_t *reason =
            was_refused(event->value) && isatty(STDERR_FILENO) ? text_of(event->value) : NULL;
        if (reason)
            console_note("%s", json_string_value(reason));
    } else if (event->kind == EVENT_NOTICE) {
        run_report_end_line(report);
        console_note("%s", event->text.start);
    } else if (event->kind == EVENT_CALL || event->kind == EVENT_STOP) {
        run_report_end_line(report);
    }
}

/* The result */

static void gather_result(struct run_report *report, const struct event *event)
{
    if (event->kind == EVENT_CALL ||
        (event->kind == EVENT_TEXT && !str_equal(event->message_id, report->reply_id))) {
        buf_clear(&report->reply);
        str_assign(&report->reply_id, event->message_id);
    }
    if (event->kind == EVENT_TEXT) {
        buf_add(&report->reply, event->text.start, event->text.length);
    } else if (event->kind == EVENT_CALL_DONE) {
        note_refusal(report, event->call.call, event->value);
        note_refusals_of_delegate(report, event->call);
    } else if (event->kind == EVENT_STOP) {
        str_assign(&report->stop_reason, event->outcome->stop_reason);
        report->usage = json_ref(event->outcome->usage);
    }
}

void run_report_begin(struct run_report *report, struct session *session)
{
    report->session = session;
    report->refused = json_array();
    if (report->as_json)
        print_object(json_pack("{s:s,s:o}", "type", "session", "sessionId", json_text(session_id(session))));
}

static struct event notice_of_compaction(const json_t *summary)
{
    const char *text =
        json_get(summary, "keepFrom")
            ? "Earlier turns were summarised to free the model's window."
            : "All of the conversation, its last message too, was summarised to fit the model's window.";
    return (struct event){EVENT_NOTICE, .text = {text, strlen(text)}};
}

void run_report_event(struct run_report *report, const struct event *event)
{
    struct event notice;
    if (event->kind == EVENT_COMPACTION && event->value) {
        notice = notice_of_compaction(event->value);
        event = &notice;
    }
    if (!report->as_json) {
        print_event(report, event);
        return;
    }
    gather_result(report, event);
    json_t *object = object_of(event);
    if (object)
        print_object(object);
}

void run_report_finish(struct run_report *report, const struct error *err)
{
    json_auto_t *usage = json_pack("{s:i,s:i}", "inputTokens", 0, "outputTokens", 0), *none = json_array();
    json_object_update(usage, report->usage);
    if (report->as_json)
        print_object(json_pack("{s:s,s:o?,s:o,s:s,s:O,s:O,s:o*}", "type", "result", "sessionId",
                               report->session ? json_text(session_id(report->session)) : NULL, "text",
                               json_text_of(&report->reply), "stopReason",
                               report->stop_reason ? report->stop_reason : "error", "usage", usage, "refused",
                               report->refused ? report->refused : none, "error",
                               err ? json_text(err->text) : NULL));
    free(report->reply_id);
    buf_free(&report->reply);
    free(report->stop_reason);
    json_decref(report->usage);
    json_decref(report->refused);
}
