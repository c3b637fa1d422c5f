#include "tool/file/source.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/utf8.h"

bool source_read_disk(const struct tool_run *run, struct file_source *source, struct error *err)
{
    struct stat info;
    source->exists = stat(run->path.real, &info) == 0 || errno != ENOENT;
    return !source->exists || file_read(run->path.real, SOURCE_LIMIT, &source->disk, err);
}

bool source_suits_editor(const struct tool_run *run, const struct buf *text)
{
    return run->path.in_workspace && utf8_is_valid(run->path.shown, strlen(run->path.shown)) &&
           !text_is_binary(text) && utf8_is_valid(buf_text(text), text->length);
}

void source_ask_editor(struct tool_run *run, const struct file_source *source, tool_answer_fn *answer)
{
    if (source->exists && run_policy(run).editor_reads && source_suits_editor(run, &source->disk))
        run->host->read_buffer(run->ctx, run->path.shown, answer);
    else
        answer(run, json_null(), NULL);
}

static int64_t checksum(const struct buf *text)
{
    return digest_checksum(buf_text(text), text->length) | 1; /* never 0, which stands for none */
}

static struct known_file *known(const struct tool_run *run)
{
    struct known_file *file;
    LIST_FOREACH(file, &run->toolbox->known_files, link)
        if (str_equal(file->path, run->path.real))
            return file;
    file = xmalloc(sizeof *file);
    *file = (struct known_file){.path = xstrdup(run->path.real)};
    LIST_INSERT_HEAD(&run->toolbox->known_files, file, link);
    return file;
}

bool source_is_refusal(const struct tool_run *run, const struct error *why)
{
    static const char *const words[] = {"denied",    "not allowed", "not permitted", "refus",
                                        "reject",    "declin",      "forbidden",     "blocked",
                                        "unauthori", "EACCES",      "EPERM"};
    AUTO_FREE char *text = xstrdup(why->text);
    const char *name = workspace_name(&run->toolbox->workspace, run->path.shown);
    for (char *at = text; (at = strstr(at, name)); at += strlen(name)) /* the file may be rejected.txt */
        if (at == text || !isalnum((unsigned char)at[-1]))
            memset(at, '/', isalnum((unsigned char)at[strlen(name)]) ? 0 : strlen(name));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return why->kind == ERR_CANCELLED;
}

static void take_buffer(const struct tool_run *run, struct file_source *source, const json_t *answer)
{
    source->bypasses_editor = !answer;
    if (!json_is_string(answer))
        return;
    AUTO_BUF struct buf buffer = {0}, plain_buffer = {0}, plain_disk = {0};
    buf_add_json_text(&buffer, answer);
    text_append_plain(&plain_buffer, &buffer);
    text_append_plain(&plain_disk, &source->disk);
    if (text_equal(&plain_buffer, &plain_disk))
        source_note_synced(run, &plain_buffer);
    /* CodeCompanion answers "" for a file that it cannot read. Emacs does not reload a buffer when
     * its file changes, so a text that once was on disk is old, not unsaved. */
    else if (!buffer.length || known(run)->synced == checksum(&plain_buffer))
        source->bypasses_editor = true;
    else
        text_append_like(&source->unsaved, buffer.data, buffer.length, &source->disk);
}

bool source_take_buffer(const struct tool_run *run, struct file_source *source, const json_t *answer,
                        const struct error *why, struct error *err)
{
    if (!answer && source_is_refusal(run, why))
        return fail(err, ERR_INVALID, "The editor refused to let it be read, so do not try another way. %s",
                    why->text);
    take_buffer(run, source, answer);
    int64_t seen = known(run)->seen;
    source->is_stale = source->exists && seen && seen != checksum(source_text(source));
    return true;
}

const struct buf *source_text(const struct file_source *source)
{
    return source->unsaved.length ? &source->unsaved : &source->disk;
}

void source_free(struct file_source *source)
{
    buf_free(&source->disk);
    buf_free(&source->unsaved);
}

void source_note_seen(const struct tool_run *run, const struct buf *text, int64_t first, int64_t last)
{
    struct known_file *file = known(run);
    int64_t now = checksum(text);
    if (file->seen != now)
        file->lines_seen = 0;
    file->seen = now;
    if (first - 1 <= file->lines_seen && last > file->lines_seen)
        file->lines_seen = last;
}

void source_note_synced(const struct tool_run *run, const struct buf *plain)
{
    known(run)->synced = checksum(plain);
}

bool source_is_all_seen(const struct tool_run *run, const struct file_source *source)
{
    return !source_text(source)->length || (!source->is_stale && known(run)->lines_seen == INT64_MAX);
}
