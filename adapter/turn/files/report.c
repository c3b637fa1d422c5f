#include "turn/files/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"
#include "message/message.h"

enum { LISTED_FILES = 50, LONGEST_LINE = 1000 };

const char report_changed_reason[] = "it has changed since";
const char report_kept_reason[] = "the user chose to keep the files";

static const char settings_key[] = "filesLeft";

/* A file's name may hold anything, a new line too. */
static void append_item(struct buf *out, const char *path, const char *reason)
{
    buf_puts(out, "\n- ");
    utf8_append_line(out, path, strlen(path), LONGEST_LINE);
    if (reason)
        buf_printf(out, " (%s)", reason);
}

void report_append_list(struct buf *out, const char *heading, const json_t *items)
{
    const size_t count = json_array_size(items);
    if (count)
        buf_printf(out, "\n\n%s", heading);
    for (size_t i = 0; i < count && i < LISTED_FILES; i++) {
        const json_t *item = json_array_get(items, i);
        append_item(out, json_string_value(json_is_string(item) ? item : json_get(item, "path")),
                    json_get_string(item, "reason"));
    }
    if (count > LISTED_FILES)
        buf_printf(out, "\n- and %zu more", count - LISTED_FILES);
}

void report_append(struct buf *out, const json_t *report)
{
    const json_t *removed = json_get(report, "removed"), *skipped = json_get(report, "skipped");
    json_auto_t *put_back = json_array();
    size_t next_removed = 0; /* both lists are in one order */
    json_each(json_get(report, "restored"), i, path) {
        if (json_equal(path, json_array_get(removed, next_removed)))
            next_removed++;
        else
            json_array_append(put_back, path);
    }
    report_append_list(out, "Files put back:", put_back);
    report_append_list(out, "Files removed:", removed);
    if (!json_array_find(skipped, "reason", report_kept_reason))
        report_append_list(out, "Files left alone:", skipped);
    if (json_array_find(skipped, "reason", report_changed_reason))
        buf_puts(out, "\n\nThe same step with `--force` also replaces what has changed since, and keeps it "
                      "for when the step is reversed.");
    if (json_get(report, "error"))
        buf_printf(out, "\n\nNot every file could be put back. %s", json_get_string(report, "error"));
    const int64_t commands = json_get_int(report, "commands", 0);
    if (commands)
        buf_printf(out, "\n\nThose turns ran %" PRId64 " command%s, whose effects are not undone%s.",
                   commands, str_plural(commands),
                   json_array_size(json_get(report, "restored")) ? " beyond these files" : "");
}

json_t *report_settings_for_model(const struct session *session, const json_t *report, bool went_back)
{
    const json_t *waiting = json_get(session_info(session)->settings, settings_key);
    json_auto_t *left = went_back && json_is_array(waiting) ? json_shallow_copy(waiting) : json_array();
    json_each(json_get(report, "skipped"), i, file)
        if (json_array_size(left) <= LISTED_FILES &&
            !json_array_find(left, "path", json_get_string(file, "path")))
            json_array_append(left, file);
    if (json_array_size(left))
        return json_pack("{s:O}", settings_key, left);
    return waiting ? json_pack("{s:n}", settings_key) : json_object();
}

void report_tell_model(const struct session *session, json_t *tail, json_t *settings)
{
    const json_t *left = json_get(session_info(session)->settings, settings_key);
    if (!left)
        return;
    AUTO_BUF struct buf text = {0};
    buf_puts(
        &text,
        "[An update from stet, not from the user.] The user has moved this conversation to another point, "
        "but these paths did not follow, so they may not be as the conversation left them:");
    json_each(left, i, file)
        if (i < LISTED_FILES && json_get_string(file, "path"))
            append_item(&text, json_get_string(file, "path"), json_get_string(file, "reason"));
    if (json_array_size(left) > LISTED_FILES)
        buf_puts(&text, "\n- and more");
    json_array_append_new(tail, message_new_hidden(&text, NULL));
    json_put(settings, settings_key, json_null());
}
