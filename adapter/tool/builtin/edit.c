/* Matching happens in a copy of the file with LF endings. Everything else is copied from the original. */
#include <string.h>

#include "base/secret.h"
#include "base/utf8.h"
#include "tool/file/change.h"
#include "tool/file/mismatch.h"

static const char *find(const struct buf *text, const char *from, const struct buf *wanted)
{
    return memmem(from, text->length - (size_t)(from - buf_text(text)), wanted->data, wanted->length);
}

/* Moves through the original by `count` bytes of the copy. */
static const char *advance(const char *at, size_t count)
{
    for (; count; count--)
        at += at[0] == '\r' && at[1] == '\n' ? 2 : 1;
    return at;
}

/* The ending of the line that `at` is in; on an unfinished last line, of the one before. `*feed` carries
 * the search from call to call, so that many matches in one long line stay quick. */
static const char *ending_at(const struct buf *text, const char *at, const char **feed)
{
    const char *start = buf_text(text), *end = start + text->length;
    while (*feed < end && (*feed < at || **feed != '\n'))
        ++*feed;
    const char *nearest = *feed;
    while (nearest > start && *nearest != '\n')
        nearest--;
    return nearest > start && nearest[-1] == '\r' ? "\r\n" : "\n";
}

static size_t replace(const struct buf *before, const struct buf *plain, const struct buf *wanted,
                      const json_t *replacement, struct buf *after)
{
    const char *from = buf_text(before), *end = from + before->length, *feed = from, *ending = NULL;
    size_t count = 0;
    for (const char *at = buf_text(plain), *hit; (hit = find(plain, at, wanted)); count++) {
        const char *start = advance(from, (size_t)(hit - at));
        if (!ending || feed < start)
            ending = ending_at(before, start, &feed);
        buf_add(after, from, (size_t)(start - from));
        text_append_with_endings(after, json_string_value(replacement), json_string_length(replacement),
                                 ending);
        if (after->length > SOURCE_LIMIT)
            break;
        from = advance(start, wanted->length);
        at = hit + wanted->length;
    }
    buf_add(after, from, (size_t)(end - from));
    return count;
}

/* Keys go first, since the cut of a line could split one. */
static void explain(struct buf *out, const struct buf *plain, const struct buf *wanted)
{
    AUTO_BUF struct buf shown = {0}, nearest = {0};
    text_append_plain(&shown, plain);
    secret_redact(&shown);
    if (!text_is_binary(&shown) && !find(&shown, buf_text(&shown), wanted))
        mismatch_append_nearest(&nearest, &shown, wanted);
    if (nearest.length)
        buf_printf(out, "\n%s", nearest.data);
}

static bool fail_no_match(const struct file_source *source, const struct buf *wanted, struct error *err)
{
    const struct buf *text = source_text(source);
    if (text_is_binary(text))
        return fail(err, ERR_INVALID, "`old_text` was not found. The file is binary or UTF-16, not UTF-8.");
    if (strstr(wanted->data, UTF8_REPLACEMENT) || strstr(wanted->data, "[redacted]"))
        return fail(err, ERR_INVALID,
                    "`old_text` was not found. Leave out " UTF8_REPLACEMENT
                    " and [redacted], which stand for other bytes.");
    return fail(err, ERR_INVALID,
                "`old_text` was not found. Copy it exactly, with its white space and without line numbers.%s",
                source->is_stale ? " The file has changed since it was read." : "");
}

static bool compute(const json_t *arguments, const struct file_source *source, struct buf *after,
                    struct buf *summary, struct error *err)
{
    const json_t *old_text = json_get(arguments, "old_text");
    const struct buf *before = source_text(source);
    if (!source->exists)
        return fail(err, ERR_NOT_FOUND, "It does not exist. To create it, use write.");
    if (!json_string_length(old_text))
        return fail(err, ERR_INVALID, "`old_text` is empty. To replace the whole file, use write.");

    AUTO_BUF struct buf plain = {0}, wanted = {0};
    text_append_with_endings(&plain, buf_text(before), before->length, "\n");
    text_append_with_endings(&wanted, json_string_value(old_text), json_string_length(old_text), "\n");
    const char *first = find(&plain, buf_text(&plain), &wanted);
    if (!first) {
        explain(summary, &plain, &wanted);
        return fail_no_match(source, &wanted, err);
    }
    /* One exact match is safe whatever else has changed, as after a formatter. */
    if (find(&plain, first + 1, &wanted) && (source->is_stale || !json_get_bool(arguments, "replace_all"))) {
        buf_putc(summary, ' ');
        mismatch_append_lines(summary, &plain, &wanted);
        return fail(err, ERR_INVALID, "`old_text` occurs more than once. %s",
                    source->is_stale ? "The file has changed since it was read, so read it again."
                                     : "Add the lines around it, or set `replace_all`.");
    }
    if (!text_check_encoding(before, json_get(arguments, "new_text"), err))
        return false;

    size_t count = replace(before, &plain, &wanted, json_get(arguments, "new_text"), after);
    if (after->length > SOURCE_LIMIT)
        return fail(err, ERR_INVALID, "It would grow past the limit of %d bytes.", SOURCE_LIMIT);
    if (text_equal(before, after))
        return fail(err, ERR_INVALID, "`new_text` is the same as `old_text`.");
    buf_printf(summary, "replaced %zu %s.", count, count == 1 ? "match" : "matches");
    if (source->is_stale)
        buf_puts(summary, " Other parts of the file have changed since you read it.");
    return true;
}

static void start(struct tool_run *run)
{
    change_start(run, compute, false);
}

const struct tool builtin_edit = {
    .name = "edit",
    .description = "Replace exact text in a file. Read the file first. `old_text` must occur once, unless "
                   "`replace_all` is set.",
    .parameters = {{"path", PARAMETER_STRING, true,
                    .description = "Absolute, or relative to the working folder", .aliases = PATH_ALIASES},
                   {"old_text", PARAMETER_TEXT, true,
                    .description = "The text as it stands, without line numbers",
                    .aliases = "old old_string old_str search"},
                   {"new_text", PARAMETER_TEXT, true, .aliases = "new new_string new_str replacement"},
                   {"replace_all", PARAMETER_FLAG, false, .aliases = "allow_multiple"}},
    .ignored = "expected_replacements=1",
    .kind = "edit",
    .verb = "Edit",
    .subject = "path",
    .effect = EFFECT_EDIT,
    .state_size = sizeof(struct file_change),
    .start = start,
    .stop = change_stop,
};
