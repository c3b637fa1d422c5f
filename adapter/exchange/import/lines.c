#include "exchange/import/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"
#include "base/zstd_loader.h"

enum { STEP = 128 * 1024, MAGIC_BYTES = 4, LONGEST_LINE = 512 * 1024 * 1024 };

/* Bytes go from the file to `packed`, from there to `encoded`, and from there to `text`. */
struct lines {
    char *path;
    const struct import_sink *sink;
    int fd;
    size_t bytes_read, file_size; /* a pipe's size is 0 */
    struct buf packed, encoded, text;
    size_t packed_at, text_at; /* the first byte not yet used */
    ZSTD_DStream *zstd;
    bool is_in_frame, has_more_output;
    bool knows_encoding, is_utf16;
    iconv_t utf16;
    char line_end;
    bool file_ended, ended, failed;
    int64_t number, offset;
    struct span rest; /* of the last line, after the records that were taken from it */
    const char *const *ignored;
    struct error failure;
};

static bool read_more(struct lines *in, struct buf *out)
{
    if (in->file_ended) /* a terminal would wait for a second Ctrl-D */
        return true;
    import_note_progress(in->sink, in->bytes_read, in->file_size);
    const ssize_t count = file_read_some(in->fd, out, STEP);
    if (count < 0)
        return fail_errno(&in->failure, "Cannot read %s", in->path);
    in->bytes_read += (size_t)count;
    in->file_ended = count == 0;
    return true;
}

/* One bounded step, so that a small file that unpacks to a huge one never has to fit in memory. */
static bool unpack_more(struct lines *in)
{
    if (in->packed_at == in->packed.length && !in->has_more_output) {
        buf_truncate(&in->packed, 0);
        in->packed_at = 0;
        if (!read_more(in, &in->packed))
            return false;
        if (in->file_ended)
            return !in->is_in_frame ||
                   fail(&in->failure, ERR_INVALID, "%s is a zstd file that is cut short.", in->path);
    }
    ZSTD_inBuffer from = {in->packed.data, in->packed.length, in->packed_at};
    ZSTD_outBuffer to = {buf_reserve(&in->encoded, STEP), STEP, 0};
    size_t code = libzstd.decompressStream(in->zstd, &to, &from);
    if (libzstd.isError(code))
        return fail(&in->failure, ERR_INVALID, "%s is a damaged zstd file.", in->path);
    buf_advance(&in->encoded, to.pos);
    in->packed_at = from.pos;
    in->is_in_frame = code != 0;
    in->has_more_output = code != 0 && to.pos == to.size;
    return true;
}

static bool choose_encoding(struct lines *in)
{
    const char *encoding = file_utf16_encoding(&in->encoded);
    in->knows_encoding = true;
    if (!encoding)
        return true;
    in->utf16 = iconv_open("UTF-8", encoding);
    in->is_utf16 = (intptr_t)in->utf16 != -1;
    return in->is_utf16 || fail(&in->failure, ERR_INVALID, "%s is UTF-16; save it as UTF-8.", in->path);
}

static bool decode(struct lines *in)
{
    size_t unread = in->encoded.length;
    if (!in->knows_encoding && unread < MAGIC_BYTES && !in->file_ended)
        return true;
    if (!in->knows_encoding && !choose_encoding(in))
        return false;
    if (!in->is_utf16) {
        buf_add(&in->text, buf_text(&in->encoded), unread);
        buf_truncate(&in->encoded, 0);
        return true;
    }
    size_t size = unread * 2, room = size;
    char *from = in->encoded.data, *to = buf_reserve(&in->text, size);
    bool valid = iconv(in->utf16, &from, &unread, &to, &room) != (size_t)-1 || errno == EINVAL;
    buf_advance(&in->text, size - room);
    buf_drop_front(&in->encoded, in->encoded.length - unread);
    return valid ||
           fail(&in->failure, ERR_INVALID,
                "%s looks like UTF-16 or UTF-32, but is not valid UTF-16; save it as UTF-8.", in->path);
}

static void fill(struct lines *in)
{
    if (in->text_at)
        buf_drop_front(&in->text, in->text_at);
    in->text_at = 0;
    if (in->text.length > LONGEST_LINE)
        in->failed =
            !fail(&in->failure, ERR_TOO_LARGE, "%s holds a record over the limit of 512 MiB.", in->path);
    else
        in->failed = !(in->zstd ? unpack_more(in) : read_more(in, &in->encoded)) || !decode(in);
    in->ended = in->failed || in->file_ended;
}

static bool start(struct lines *in)
{
    while (in->encoded.length < MAGIC_BYTES && !in->file_ended)
        if (!read_more(in, &in->encoded))
            return false;
    if (str_starts(buf_text(&in->encoded), "\x28\xb5\x2f\xfd")) {
        if (!libzstd_load(&in->failure))
            return false;
        in->zstd = libzstd.createDStream();
        in->packed = in->encoded;
        in->encoded = (struct buf){0};
    }
    if (str_starts(lines_peek(in, MAGIC_BYTES).start, UTF8_BOM))
        in->text_at = strlen(UTF8_BOM);
    struct span head = lines_peek(in, STEP);
    bool has_cr_alone = !memchr(head.start, '\n', head.length) && strstr(head.start, "}\r{");
    in->line_end = has_cr_alone ? '\r' : '\n';
    return !in->failed || head.length; /* what came before a failure is still read */
}

struct lines *lines_open(const char *path, const struct import_sink *sink, struct error *err)
{
    bool is_stdin = str_equal(path, "-");
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : file_open(path, err);
    if (fd < 0 && is_stdin)
        error_set_errno(err, "Cannot read standard input");
    if (fd < 0)
        return NULL;
    struct lines *in = xmalloc(sizeof *in);
    *in = (struct lines){.path = xstrdup(is_stdin ? "standard input" : path), .sink = sink, .fd = fd};
    struct stat info;
    in->file_size = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    if (!start(in)) {
        *err = in->failure;
        lines_close_at(&in);
    }
    return in;
}

void lines_close_at(struct lines **lines)
{
    struct lines *in = *lines;
    if (!in)
        return;
    if (in->zstd)
        libzstd.freeDStream(in->zstd);
    if (in->is_utf16)
        iconv_close(in->utf16);
    fd_close(&in->fd);
    buf_free(&in->packed);
    buf_free(&in->encoded);
    buf_free(&in->text);
    free(in->path);
    free(in);
    *lines = NULL;
}

const char *lines_path(const struct lines *lines)
{
    return lines->path;
}

struct span lines_peek(struct lines *lines, size_t length)
{
    while (lines->text.length - lines->text_at < length && !lines->ended)
        fill(lines);
    return (struct span){buf_text(&lines->text) + lines->text_at, lines->text.length - lines->text_at};
}

static bool take_line(struct lines *in, struct span *line)
{
    const char *end = NULL;
    for (size_t searched = 0;; searched = line->length) {
        *line = lines_peek(in, searched + 1);
        end = memchr(line->start + searched, in->line_end, line->length - searched);
        if (end || line->length == searched)
            break;
    }
    if (end)
        line->length = (size_t)(end - line->start) + 1;
    else if (in->failed)
        line->length = 0;
    if (!line->length)
        return false;
    in->text_at += line->length;
    in->offset += (int64_t)line->length;
    in->number++;
    return true;
}

void lines_ignore_members(struct lines *lines, const char *const *keys)
{
    lines->ignored = keys;
}

static bool is_ignored(const struct lines *in, struct span key)
{
    for (const char *const *ignored = in->ignored; ignored && *ignored; ignored++)
        if (span_is(key, *ignored))
            return true;
    return false;
}

/* Takes the object that `in->rest` begins with. NULL if there is none. */
static json_t *take_object(struct lines *in)
{
    const char *line_end = in->rest.start + in->rest.length;
    if (str_starts(in->rest.start, UTF8_BOM)) /* of a file that was joined to another */
        in->rest = (struct span){in->rest.start + strlen(UTF8_BOM), in->rest.length - strlen(UTF8_BOM)};
    struct span_cursor cursor = span_enter(in->rest);
    if (!cursor.in_object)
        return NULL;
    AUTO_BUF struct buf wanted = {0};
    const char *end = cursor.at;
    buf_putc(&wanted, '{');
    for (struct span key, value; span_next(&cursor, &key, &value); end = cursor.at) {
        if (is_ignored(in, key))
            continue;
        buf_puts(&wanted, wanted.length > 1 ? ",\"" : "\"");
        buf_add(&wanted, key.start, (size_t)(cursor.at - key.start));
    }
    end += strspn(end, " \t");
    if (end >= line_end || *end != '}')
        return NULL;
    buf_putc(&wanted, '}');
    in->rest = (struct span){end + 1, (size_t)(line_end - end - 1)};
    return json_parse(wanted.data, wanted.length, NULL);
}

json_t *lines_next_record(struct lines *lines)
{
    for (;;) {
        while (!lines->rest.length || utf8_is_blank(lines->rest.start, lines->rest.length))
            if (!take_line(lines, &lines->rest))
                return NULL;
        const bool is_cut = lines->rest.start[lines->rest.length - 1] != lines->line_end;
        json_t *record = take_object(lines);
        if (record)
            return record;
        lines_skip(lines, is_cut ? "the last line is cut short" : "it is not a JSON object");
        lines->rest.length = 0;
    }
}

json_t *lines_read_document(struct lines *lines, struct error *err)
{
    struct span text = lines_peek(lines, SIZE_MAX);
    if (!lines_check(lines, err))
        return NULL;
    lines->text_at += text.length;
    json_t *document = json_parse(text.start, text.length, err);
    if (!document)
        error_set(err, ERR_PARSE, "%s: line %lld: %s", lines->path, (long long)err->number, err->text);
    return document;
}

void lines_skip(struct lines *lines, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *reason = xvasprintf(format, arguments);
    va_end(arguments);
    if (lines->sink)
        lines->sink->skipped(lines->sink->ctx, lines->path, lines->number, reason);
}

void lines_skip_unknown(struct lines *lines, const json_t *record)
{
    const char *type = json_get_string(record, "type");
    if (type)
        lines_skip(lines, "unknown record type \"%.64s\"", type);
    else
        lines_skip(lines, "the record has no type");
}

int64_t lines_offset(const struct lines *lines)
{
    return lines->offset;
}

bool lines_check(const struct lines *lines, struct error *err)
{
    if (lines->failed)
        *err = lines->failure;
    return !lines->failed;
}
