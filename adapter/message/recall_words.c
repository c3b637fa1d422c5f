/* The words that a message is entered in the indexes with. */
#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "message/message.h"
#include "message/searchable.h"
#include "message/words.h"

static bool is_searchable(const json_t *message)
{
    enum role role = message_role(message);
    return role != ROLE_SUMMARY && role != ROLE_SYSTEM && message_is_for(message, "user");
}

void words_append_searchable(struct buf *out, const json_t *message)
{
    if (is_searchable(message))
        content_append_text(out, json_get(message, "content"));
}

/* Takes back what was appended after `mark` if the same was appended before. */
static void keep_once(struct buf *out, size_t mark, json_t *seen)
{
    if (json_object_get(seen, buf_text(out) + mark))
        buf_truncate(out, mark);
    else
        json_object_set_new_nocheck(seen, buf_text(out) + mark, json_true());
}

static void append_parts(struct buf *out, const struct buf *text)
{
    json_auto_t *seen = json_object();
    for (struct word_reader r = {.text = buf_text(text), .length = text->length}; words_find_name(&r);) {
        const size_t mark = out->length;
        if (words_append_parts(out, &r))
            keep_once(out, mark, seen);
    }
}

/* The two sides of an edit, and its diff, repeat most of their lines. */
static void append_lines_once(struct buf *out, const struct buf *text)
{
    json_auto_t *seen = json_object();
    for (const char *line = buf_text(text), *end = line + text->length; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line)), *next = newline ? newline + 1 : end;
        const size_t mark = out->length;
        if (words_fold(out, line, (size_t)(next - line)))
            keep_once(out, mark, seen);
        line = next;
    }
}

static void append_file_names(struct buf *out, const json_t *display)
{
    json_auto_t *paths = searchable_changed_paths(display);
    json_each(paths, i, item) {
        const char *name = path_name(json_string_value(item));
        words_fold(out, name, strlen(name));
    }
}

static int64_t count_words(const struct buf *folded)
{
    int64_t count = 0;
    for (size_t at = 0; at < folded->length; at++)
        count += folded->data[at] == ' ';
    return count;
}

void words_for_recall(struct recall_words *zeroed, const json_t *message)
{
    if (!is_searchable(message))
        return;
    struct buf *columns = zeroed->columns;
    AUTO_BUF struct buf content = {0}, calls = {0};
    content_append_text(&content, json_get(message, "content"));
    const bool is_output = message_role(message) == ROLE_TOOL;
    if (!is_output)
        words_fold(&columns[RECALL_PROSE], buf_text(&content), content.length);
    append_parts(&columns[is_output ? RECALL_PARTS : RECALL_PROSE], &content);

    searchable_append_calls(&calls, message);
    append_lines_once(&columns[RECALL_CALLS], &calls);
    append_parts(&columns[RECALL_CALLS], &calls);

    append_file_names(&columns[RECALL_FILES], json_get(message, "display"));
    json_each(json_get(message, "toolCalls"), i, call)
        append_file_names(&columns[RECALL_FILES], json_get(call, "display"));

    for (size_t i = 0; i < RECALL_COLUMNS; i++)
        zeroed->counts[i] = count_words(&columns[i]);
    zeroed->has_time = clock_parse(json_get_string(message, "createdAt"), &zeroed->time);
}

int64_t words_count_recall(const struct recall_words *words)
{
    int64_t count = 0;
    for (size_t i = 0; i < RECALL_COLUMNS; i++)
        count += words->counts[i];
    return count;
}

void words_free_recall(struct recall_words *words)
{
    for (size_t i = 0; i < RECALL_COLUMNS; i++)
        buf_free(&words->columns[i]);
}
