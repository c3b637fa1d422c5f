#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "message/repair.h"
#include "tool/arguments.h"
#include "tool/file/names.h"
#include "tool/file/source.h"
#include "tool/output.h"

enum { DEFAULT_LINES = 2000, LONGEST_LINE = 4000 };

/* False if the line had to be cut. */
static bool append_line(struct buf *out, const char *line, size_t length)
{
    size_t kept = utf8_head(line, length, LONGEST_LINE);
    buf_add(out, line, kept);
    if (kept < length)
        buf_printf(out, "[%zu more bytes of this line left out. Use grep or shell to see them.]",
                   length - kept);
    buf_putc(out, '\n');
    return kept == length;
}

/* `file` holds the bytes that `text` was made from. It is NULL for the entries of a folder. */
static void finish_with_lines(struct tool_run *run, struct buf *text, const struct buf *file)
{
    int64_t first = json_get_int(run->arguments, "offset", 0),
            limit = json_get_int(run->arguments, "limit", 0);
    first = first ? first : 1;
    limit = limit ? limit : DEFAULT_LINES;
    secret_redact(text); /* before any cut, which could split a key */

    AUTO_BUF struct buf out = {0};
    int64_t count = 0, last_shown = 0;
    bool is_uncut = true;
    if (!file)
        buf_printf(&out, "%s is a folder. It holds:\n",
                   workspace_name(&run->toolbox->workspace, run->path.shown));
    for (const char *line = buf_text(text), *end = line + text->length; line < end;) {
        const char *feed = memchr(line, '\n', (size_t)(end - line));
        if (++count >= first && count - first < limit && out.length < OUTPUT_LIMIT) {
            if (file)
                buf_printf(&out, "%" PRId64 "\t", count);
            is_uncut &= append_line(&out, line, (size_t)((feed ? feed : end) - line));
            last_shown = count;
        }
        line = feed ? feed + 1 : end;
    }
    if (file)
        source_note_seen(run, file, first, !is_uncut ? 0 : last_shown == count ? INT64_MAX : last_shown);
    if (!count)
        buf_puts(&out, file ? "(The file is empty.)" : "(nothing)");
    else if (!last_shown)
        buf_printf(&out, "The offset is past the end: the last line is %" PRId64 ".", count);
    else if (last_shown < count)
        buf_printf(&out,
                   "[Lines %" PRId64 " to %" PRId64 " of %" PRId64 ". Read on with offset %" PRId64 ".]",
                   first, last_shown, count, last_shown + 1);
    if (file && !utf8_is_valid(buf_text(text), text->length))
        buf_puts(&out, "[The file is not UTF-8. Each " UTF8_REPLACEMENT
                       " stands for a byte of another encoding, so "
                       "edit around them, and add only ASCII.]");
    run_finish_text(run, json_text_of(&out), count && !last_shown, NULL);
}

static void finish_with_image(struct tool_run *run, const struct buf *bytes, const char *media_type)
{
    if (bytes->length > SOURCE_IMAGE_LIMIT) {
        run_fail(run, "The image has %zu bytes, and the limit is %d. Make a smaller copy and read that.",
                 bytes->length, SOURCE_IMAGE_LIMIT);
        return;
    }
    AUTO_BUF struct buf data = {0};
    base64_append(&data, bytes->data, bytes->length);
    run_finish(
        run,
        json_pack("[{s:s, s:o, s:s}]", "type", "image", "data", json_text_of(&data), "mimeType", media_type),
        false, NULL);
}

/* Decodes UTF-16, which is full of NULs but is text all the same. */
static bool decode_wide_text(const struct tool_run *run, struct buf *text)
{
    struct error ignored;
    return file_read_text(run->path.real, SOURCE_LIMIT, text, &ignored) && !text_is_binary(text);
}

static void on_buffer(struct tool_run *run, const json_t *answer, const struct error *err)
{
    struct file_source *source = run->state;
    struct error refusal;
    if (!source_take_buffer(run, source, answer, err, &refusal)) {
        run_fail(run, "%s", refusal.text);
        return;
    }
    const struct buf *bytes = source_text(source);
    source_note_seen(run, bytes, 1, 0);

    AUTO_BUF struct buf text = {0};
    const char *media_type = content_image_type(buf_text(bytes), bytes->length);
    if (media_type) {
        finish_with_image(run, bytes, media_type);
    } else if (!text_is_binary(bytes)) {
        text_append_plain(&text, bytes);
        finish_with_lines(run, &text, bytes);
    } else if (decode_wide_text(run, &text)) {
        finish_with_lines(run, &text, bytes);
    } else {
        run_finish_text(run,
                        json_textf("This is a binary file of %zu bytes, so it is not shown.", bytes->length),
                        false, NULL);
    }
}

static void load(struct tool_run *run)
{
    struct file_source *source = run->state;
    struct error err;
    AUTO_BUF struct buf names = {0};
    bool is_folder = file_is_folder(run->path.real);
    if (!(is_folder ? names_append_entries(run, &names, &err) : source_read_disk(run, source, &err))) {
        run_fail(run, "%s%s", err.text,
                 err.kind == ERR_TOO_LARGE ? " Use grep or shell to see parts of it." : "");
    } else if (is_folder) {
        finish_with_lines(run, &names, NULL);
    } else if (!source->exists) {
        names_append_similar(run, &names);
        run_fail(run, "%s does not exist.%s", run->path.shown, buf_text(&names));
    } else {
        source_ask_editor(run, source, on_buffer);
    }
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, load);
}

static void stop(struct tool_run *run)
{
    source_free(run->state);
}

/* Other agents' tools take the last line, or [first, last] with -1 for the end. */
static bool adapt(json_t *arguments, struct error *err)
{
    const json_t *range = json_get(arguments, "view_range");
    int64_t first = json_get_int(arguments, "offset", 1), last = json_get_int(arguments, "end_line", -1);
    bool is_valid = !range || (json_array_size(range) == 2 && json_to_int(json_array_get(range, 0), &first) &&
                               json_to_int(json_array_get(range, 1), &last) && first >= 0);
    first += !first;
    if (!is_valid || (last != -1 && last < first))
        return fail(err, ERR_INVALID,
                    "That is no range of lines, so nothing was run. Use `offset` and `limit`.");
    return (!range || arguments_set(arguments, "offset", json_integer(first), err)) &&
           (last == -1 || arguments_set(arguments, "limit", json_integer(last - first + 1), err));
}

const struct tool builtin_read = {
    .name = "read",
    .description =
        "Read a text file, an image or a folder. Each line comes after its number and a tab, which are not "
        "part of the file. A long file comes in parts.",
    .parameters = {{"path", PARAMETER_STRING, true,
                    .description = "Absolute, or relative to the working folder", .aliases = PATH_ALIASES},
                   {"offset", PARAMETER_COUNT, false, .description = "The first line to read, counted from 1",
                    .aliases = "start_line line_start line"},
                   {"limit", PARAMETER_COUNT, false, .description = "The most lines to read",
                    .aliases = "max_lines num_lines"},
                   {"end_line", PARAMETER_COUNT, .aliases = "line_end", .is_unlisted = true},
                   {"view_range", PARAMETER_LIST, .is_unlisted = true}},
    .ignored = "encoding=utf-8",
    .adapt = adapt,
    .kind = "read",
    .verb = "Read",
    .subject = "path",
    .effect = EFFECT_READ,
    .read_only = true,
    .state_size = sizeof(struct file_source),
    .start = start,
    .stop = stop,
};
