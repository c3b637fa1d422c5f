/* The transcripts of Cursor's agent: a message a line, without ids and mostly without results. The file is
 * PROJECT/agent-transcripts/ID/ID.jsonl, or a subagent's .../PARENT/subagents/ID.jsonl. */
#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/path.h"
#include "exchange/import/folder.h"
#include "exchange/import/formats/formats.h"

struct cursor {
    struct foreign foreign;
    json_t *unanswered; /* the ids of the last reply's calls that have no result */
    int64_t time;       /* of the last prompt that told its own */
    size_t calls;
};

static void cursor_free(struct cursor *c)
{
    foreign_free(&c->foreign);
    json_decref(c->unanswered);
}

static bool recognizes(struct span line)
{
    return span_member(line, "role").start && span_member(span_member(line, "message"), "content").start;
}

/* Messages */

/* "Monday, Jun 22, 2026, 11:09 AM (UTC+5:30)", or RFC 3339. 0 for anything else. */
static int64_t parse_time(const char *text)
{
    int64_t time;
    struct tm local = {0};
    if (clock_parse(text, &time))
        return time;
    const char *zone = text ? strptime(text, "%A, %b %d, %Y, %I:%M %p (UTC", &local) : NULL;
    if (!zone)
        return 0;
    char *end;
    const int64_t hours = strtol(zone, &end, 10) % 24,
                  minutes = *end == ':' ? strtol(end + 1, NULL, 10) % 60 : 0;
    return (timegm(&local) - hours * 3600 - (*zone == '-' ? -minutes : minutes) * 60) * 1000;
}

static void answer_next_call(struct cursor *c, const json_t *content, bool is_error)
{
    const char *id = json_string_value(json_array_get(c->unanswered, 0));
    foreign_add_result(&c->foreign, (struct foreign_origin){id, c->time}, id, content, is_error);
    json_array_remove(c->unanswered, 0);
}

/* A call without a result would be shown as interrupted. */
static void answer_remaining_calls(struct cursor *c)
{
    json_auto_t *note = json_string("Cursor did not record this result.");
    while (json_array_size(c->unanswered))
        answer_next_call(c, note, false);
}

/* What the user typed stands in <user_query>, among the context that Cursor adds. */
static void add_user(struct cursor *c, const json_t *parts, const char *key)
{
    json_auto_t *typed = json_array();
    json_auto_t *context = json_array();
    json_each(parts, i, part) {
        const char *text = json_c_string(json_is_string(part) ? part : json_get(part, "text"));
        AUTO_FREE char *query = foreign_element_text(text, "user_query");
        if (str_is_listed(json_get_string(part, "type"), "tool_result tool-result")) {
            answer_next_call(c, json_get(part, "content"), json_get_bool(part, "is_error"));
        } else if (query) {
            AUTO_FREE char *stamp = foreign_element_text(text, "timestamp");
            const int64_t time = parse_time(stamp);
            c->time = time > 0 ? time : c->time;
            json_array_append_new(context, json_textn(text, (size_t)(strstr(text, "<user_query>") - text)));
            json_array_append_new(typed, json_text(query));
        } else {
            json_array_append(typed, part);
        }
    }
    answer_remaining_calls(c);
    foreign_add_injected(&c->foreign, (struct foreign_origin){key, c->time}, context);
    foreign_add(&c->foreign, ROLE_USER, (struct foreign_origin){key, c->time}, typed);
}

/* Cursor puts this in place of reasoning that it does not record. */
static void drop_redaction_mark(json_t *part)
{
    const char *text = json_get_string(part, "text");
    if (!text || !folder_path_ends(text, "[REDACTED]"))
        return;
    size_t length = strlen(text) - strlen("[REDACTED]");
    if (length && text[length - 1] != '\n')
        return;
    while (length && text[length - 1] == '\n')
        length--;
    json_put(part, "text", json_textn(text, length));
}

static void add_reply(struct cursor *c, const json_t *parts, const char *key)
{
    answer_remaining_calls(c);
    json_t *reply = foreign_add(&c->foreign, ROLE_ASSISTANT, (struct foreign_origin){key, c->time}, NULL);
    json_each(parts, i, part)
        drop_redaction_mark(part);
    foreign_add_reply_parts(reply, parts);
    json_each(json_get(reply, "toolCalls"), i, call) {
        json_put(call, "id", json_textf("call_%zu", ++c->calls));
        json_array_append(c->unanswered, json_get(call, "id"));
    }
}

/* The folder */

/* How much of `encoded` is `name`, in which Cursor writes each run of other characters than letters and
 * digits as a dash. 0 if it does not start with it. */
static size_t encoded_length(const char *name, const char *encoded)
{
    size_t at = 0;
    for (bool is_gap = false; *name; name++) {
        const bool is_kept = isalnum((unsigned char)*name);
        if (is_kept && ((is_gap && at && encoded[at++] != '-') || encoded[at++] != *name))
            return 0;
        is_gap = !is_kept;
    }
    return encoded[at] == '-' || !encoded[at] ? at : 0;
}

/* That encoding loses the slashes, so the folder is looked for on this machine. NULL if it is not here. */
static char *find_folder(const char *above, const char *encoded)
{
    DIR *entries = opendir(*above ? above : "/");
    char *found = entries && !*encoded ? xstrdup(above) : NULL;
    for (const struct dirent *entry; entries && !found && (entry = readdir(entries));) {
        const size_t length = encoded_length(entry->d_name, encoded);
        AUTO_FREE char *below = length ? xasprintf("%s/%s", above, entry->d_name) : NULL;
        found = below ? find_folder(below, encoded + length + (encoded[length] == '-')) : NULL;
    }
    if (entries)
        closedir(entries);
    return found;
}

/* Returns the session's id, or NULL if the file is not named by one. */
static char *take_place(struct foreign *foreign, const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0)
        foreign->archive.info.updated_at = (int64_t)info.st_mtime * 1000;
    AUTO_FREE char *project = folder_above(path, "agent-transcripts");
    AUTO_FREE char *parent = project ? folder_above(path, "subagents") : NULL;
    if (project)
        foreign->archive.info.cwd = find_folder("", path_name(project));
    foreign_set_parent(foreign, parent ? path_name(parent) : NULL, "delegate");
    const char *name = path_name(path);
    const bool is_uuid = strspn(name, "0123456789abcdef-") == strlen("01234567-89ab-cdef-0123-456789abcdef");
    return project || is_uuid ? xmemdup(name, strcspn(name, ".")) : NULL;
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(cursor_free) struct cursor c = {.unanswered = json_array()};
    foreign_init(&c.foreign, cursor_format.agent, lines_path(lines));
    AUTO_FREE char *id = take_place(&c.foreign, lines_path(lines));
    struct id key = {0}; /* a message is named by what it and all before it say */
    for (json_t *record; (record = lines_next_record(lines)); json_decref(record)) {
        json_auto_t *parts = foreign_list(json_get(json_get(record, "message"), "content"));
        const char *role = json_array_size(parts) ? json_get_string(record, "role") : NULL;
        if (role)
            key = archive_derive_id(key.text, archive_content_id(parts).text);
        if (str_equal(role, "user"))
            add_user(&c, parts, key.text);
        else if (str_equal(role, "assistant"))
            add_reply(&c, parts, key.text);
        else if (!json_member_is(record, "type", "turn_ended"))
            lines_skip(lines, "the record has no known role, or no content");
    }
    answer_remaining_calls(&c);
    return foreign_deliver(&c.foreign, id, sink, err) && lines_check(lines, err);
}

const struct import_format cursor_format = {
    .agent = "cursor",
    .name = "Cursor",
    .recognizes_line = recognizes,
    .read_text = read_source,
    .places = {{"CURSOR_DATA_DIR", ".cursor", "/projects/*/agent-transcripts", true}},
};
