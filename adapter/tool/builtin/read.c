#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "message/repair.h"
#include "tool/file/source.h"
#include "tool/output.h"

enum { DEFAULT_LINES = 2000, LONGEST_LINE = 4000, LARGEST_IMAGE = 5 * 1024 * 1024 };

static void append_line(struct buf *out, int64_t number, const char *line, size_t length)
{
    size_t kept = utf8_head(line, length, LONGEST_LINE);
    buf_printf(out, "%" PRId64 "\t", number);
    buf_add(out, line, kept);
    if (kept < length)
        buf_printf(out, "[%zu more bytes of this line left out. Use shell to see them.]", length - kept);
    buf_putc(out, '\n');
}

static void finish_with_lines(struct tool_run *run, struct buf *text)
{
    int64_t first = json_get_int(run->arguments, "offset", 0),
            limit = json_get_int(run->arguments, "limit", 0);
    first = first ? first : 1;
    limit = limit ? limit : DEFAULT_LINES;
    secret_redact(text); /* before any cut, which could split a key */

    AUTO_BUF struct buf out = {0};
    int64_t count = 0, last_shown = 0;
    for (const char *line = buf_text(text), *end = line + text->length; line < end;) {
        const char *feed = memchr(line, '\n', (size_t)(end - line));
        if (++count >= first && count - first < limit && out.length < OUTPUT_LIMIT) {
            append_line(&out, count, line, (size_t)((feed ? feed : end) - line));
            last_shown = count;
        }
        line = feed ? feed + 1 : end;
    }
    if (!count)
        buf_puts(&out, "(The file is empty.)");
    else if (!last_shown)
        buf_printf(&out, "The offset is past the end: the last line is %" PRId64 ".", count);
    else if (last_shown < count)
        buf_printf(&out,
                   "[Lines %" PRId64 " to %" PRId64 " of %" PRId64 ". Read on with offset %" PRId64 ".]",
                   first, last_shown, count, last_shown + 1);
    run_finish_text(run, json_text_of(&out), count && !last_shown, NULL);
}

static void finish_with_image(struct tool_run *run, const struct buf *bytes, const char *media_type)
{
    if (bytes->length > LARGEST_IMAGE) {
        run_fail(run, "The image has %zu bytes, and the limit is %d. Make a smaller copy and read that.",
                 bytes->length, LARGEST_IMAGE);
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
    (void)err;
    struct file_source *source = run->state;
    source_take_buffer(run, source, answer);
    const struct buf *bytes = source_text(source);
    source_note_seen(run, bytes);

    AUTO_BUF struct buf text = {0};
    const char *media_type = content_image_type(buf_text(bytes), bytes->length);
    if (media_type) {
        finish_with_image(run, bytes, media_type);
    } else if (!text_is_binary(bytes)) {
        text_append_plain(&text, bytes);
        finish_with_lines(run, &text);
    } else if (decode_wide_text(run, &text)) {
        finish_with_lines(run, &text);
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
    if (!source_read_disk(run, source, &err))
        run_fail(run, "%s%s", err.text,
                 err.kind == ERR_TOO_LARGE ? " Use grep or shell to see parts of it." : "");
    else if (!source->exists)
        run_fail(run, "%s does not exist.", run->path.shown);
    else
        source_ask_editor(run, source, on_buffer);
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, load);
}

static void stop(struct tool_run *run)
{
    source_free(run->state);
}

const struct tool builtin_read = {
    .name = "read",
    .description = "Read a text file or an image. Each line comes after its number and a tab, which are not "
                   "part of the file. A long file comes in parts. To list a folder, use glob.",
    .parameters = {{"path", PARAMETER_STRING, true,
                    .description = "Absolute, or relative to the working folder"},
                   {"offset", PARAMETER_COUNT, false,
                    .description = "The first line to read, counted from 1"},
                   {"limit", PARAMETER_COUNT, false, .description = "The most lines to read"}},
    .kind = "read",
    .verb = "Read",
    .subject = "path",
    .effect = EFFECT_READ,
    .read_only = true,
    .state_size = sizeof(struct file_source),
    .start = start,
    .stop = stop,
};
