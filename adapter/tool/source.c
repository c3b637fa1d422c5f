#include "tool/source.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/utf8.h"

bool text_equal(const struct buf *a, const struct buf *b)
{
    return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

bool text_is_binary(const struct buf *text)
{
    return memchr(buf_text(text), '\0', text->length < 8192 ? text->length : 8192) != NULL;
}

void text_append_with_endings(struct buf *out, const char *text, size_t length, const char *newline)
{
    const char *end = text + length;
    for (const char *feed; (feed = memchr(text, '\n', (size_t)(end - text))); text = feed + 1) {
        buf_add(out, text, (size_t)(feed - text - (feed > text && feed[-1] == '\r')));
        buf_puts(out, newline);
    }
    buf_add(out, text, (size_t)(end - text));
}

void text_append_plain(struct buf *out, const struct buf *text)
{
    size_t skip = str_starts(buf_text(text), UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    text_append_with_endings(out, buf_text(text) + skip, text->length - skip, "\n");
}

void text_append_like(struct buf *out, const char *text, size_t length, const struct buf *model)
{
    const char *start = buf_text(model), *feed = memchr(start, '\n', model->length);
    if (str_starts(start, UTF8_BOM) && !str_starts(text, UTF8_BOM))
        buf_puts(out, UTF8_BOM);
    if (feed && feed > start && feed[-1] == '\r')
        text_append_with_endings(out, text, length, "\r\n");
    else
        buf_add(out, text, length);
}

bool source_read_disk(const struct tool_run *run, struct source *source, struct error *err)
{
    struct stat info;
    source->exists = stat(run->place.real, &info) == 0 || errno != ENOENT;
    return !source->exists || file_read(run->place.real, SOURCE_LIMIT, &source->disk, err);
}

bool source_suits_editor(const struct tool_run *run, const struct buf *text)
{
    return run->place.in_workspace && utf8_is_valid(run->place.shown, strlen(run->place.shown)) &&
           !text_is_binary(text) && utf8_is_valid(buf_text(text), text->length);
}

void source_ask_editor(struct tool_run *run, const struct source *source, tool_answer_fn *answer)
{
    if (source->exists && run_policy(run).editor_reads && source_suits_editor(run, &source->disk))
        run->host->read_buffer(run->ctx, run->place.shown, answer);
    else
        answer(run, json_null(), NULL);
}

static void note(json_t *checksums, const struct tool_run *run, const struct buf *text)
{
    json_object_set_new_nocheck(checksums, run->place.real,
                                json_integer(checksum_of(buf_text(text), text->length)));
}

static bool is_noted(const json_t *checksums, const struct tool_run *run, const struct buf *text)
{
    const json_t *noted = json_get(checksums, run->place.real);
    return noted && json_integer_value(noted) == checksum_of(buf_text(text), text->length);
}

void source_take_buffer(const struct tool_run *run, struct source *source, const json_t *answer)
{
    source->distrusts_editor = !answer;
    if (!json_is_string(answer))
        return;
    AUTO_BUF struct buf buffer = {0}, plain_buffer = {0}, plain_disk = {0};
    buf_add_json_text(&buffer, answer);
    text_append_plain(&plain_buffer, &buffer);
    text_append_plain(&plain_disk, &source->disk);
    if (text_equal(&plain_buffer, &plain_disk))
        source_note_synced(run, &plain_buffer);
    /* Some editors answer with nothing when they cannot tell, and some are slow to reload a file. */
    else if (!buffer.length || is_noted(run->toolbox->synced, run, &plain_buffer))
        source->distrusts_editor = true;
    else
        text_append_like(&source->unsaved, buffer.data, buffer.length, &source->disk);
}

const struct buf *source_text(const struct source *source)
{
    return source->unsaved.length ? &source->unsaved : &source->disk;
}

void source_free(struct source *source)
{
    buf_free(&source->disk);
    buf_free(&source->unsaved);
}

void source_note_seen(const struct tool_run *run, const struct buf *text)
{
    note(run->toolbox->seen, run, text);
}

void source_note_synced(const struct tool_run *run, const struct buf *plain)
{
    note(run->toolbox->synced, run, plain);
}

bool source_changed_since_seen(const struct tool_run *run, const struct source *source)
{
    const json_t *seen = run->toolbox->seen;
    return source->exists && json_get(seen, run->place.real) && !is_noted(seen, run, source_text(source));
}
