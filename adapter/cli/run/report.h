/* What `stet run` prints of a turn: the reply on stdout and the rest on stderr, or all of it as JSON lines.
 */
#pragma once
#include <stdio.h>

#include "session/session.h"
#include "turn/events.h"

/* Zeroed but for `as_json`, it is ready. */
struct run_report {
    bool as_json;
    struct session *session; /* borrowed, once there is one */
    FILE *open_line;         /* the stream whose last line is unfinished, or NULL */
    char *reply_id;
    struct buf reply; /* the text of that message, if no call has followed it */
    char *stop_reason;
    json_t *usage, *refused;
};

void run_report_begin(struct run_report *report, struct session *session);
void run_report_event(struct run_report *report, const struct event *event);
/* Before anything else is printed. */
void run_report_end_line(struct run_report *report);
/* Prints the result, with `err` unless it is NULL, and frees all. */
void run_report_finish(struct run_report *report, const struct error *err);

const char *run_report_title(const json_t *call);
