/* The nearest place is found by vote. Both texts are squeezed, so that white space and the kind of a quote do
 * not count. Then short probes of the wanted text each vote for where it would start. */
#include "tool/file/mismatch.h"

#include <string.h>

#include "base/json.h"
#include "base/json_span.h"
#include "base/utf8.h"
#include "workspace/near.h"

enum { PROBES = 32, LONGEST_PROBE = 12, VOTES_OF_A_PROBE = 64 };
enum { SHOWN_LINES = 20, SHOWN_BYTES = 240, LISTED_MATCHES = 20 };

struct probe_vote {
    ptrdiff_t start; /* of the wanted text, in the squeezed file */
    size_t probe;    /* where the probe begins in the squeezed wanted text */
};

/* Appends at most `limit` bytes, and returns how far into `text` that took it. */
static size_t squeeze(struct buf *out, const struct buf *text, size_t limit)
{
    size_t at = 0;
    for (size_t size; at < text->length; at += size) {
        int32_t code = (unsigned char)text->data[at];
        size = code < 0x80 ? 1 : utf8_decode(text->data + at, text->length - at, &code);
        size += !size;
        code = near_plain_character(code);
        if (code <= ' ')
            continue;
        if (out->length == limit)
            break;
        buf_putc(out, (char)(code < 0x80 ? code : code | 0x80));
    }
    return at;
}

/* The line, from 0, of a position in the squeezed `text`. */
static size_t line_of(const struct buf *text, size_t position)
{
    AUTO_BUF struct buf squeezed = {0};
    return str_count_newlines(text->data, squeeze(&squeezed, text, position));
}

static int by_start(const void *a, const void *b)
{
    const struct probe_vote *x = a, *y = b;
    return x->start != y->start ? (x->start > y->start) - (x->start < y->start)
                                : (x->probe > y->probe) - (x->probe < y->probe);
}

/* The vote of the earliest probe among those that agree most. False if fewer than a third agree. */
static bool elect(const struct buf *file, const struct buf *wanted, struct probe_vote *winner)
{
    struct probe_vote votes[PROBES * VOTES_OF_A_PROBE];
    size_t size = wanted->length / 4 < 4               ? 4
                  : wanted->length / 4 < LONGEST_PROBE ? wanted->length / 4
                                                       : LONGEST_PROBE;
    size_t count = 0, probes = 0, best = 0;
    const char *start = buf_text(file), *end = start + file->length;
    for (size_t probe = 0; probe + size <= wanted->length; probe += wanted->length / PROBES + 1, probes++) {
        const char *hit = start;
        for (int i = 0;
             i < VOTES_OF_A_PROBE && (hit = memmem(hit, (size_t)(end - hit), wanted->data + probe, size));
             i++)
            votes[count++] = (struct probe_vote){hit++ - start - (ptrdiff_t)probe, probe};
    }
    qsort(votes, count, sizeof *votes, by_start);
    size_t best_score = 0;
    for (size_t first = 0; first < count; first++) {
        uint64_t voters = 0;
        size_t exact = 0, earliest = first;
        for (size_t i = first;
             i < count && votes[i].start - votes[first].start <= (ptrdiff_t)wanted->length / 4; i++) {
            voters |= 1ULL << (votes[i].probe / (wanted->length / PROBES + 1));
            exact += votes[i].start == votes[first].start;
            earliest = votes[i].probe < votes[earliest].probe ? i : earliest;
        }
        size_t agreeing = (size_t)__builtin_popcountll(voters), score = agreeing * 2 * PROBES + exact;
        if (score > best_score) {
            best_score = score;
            best = agreeing;
            *winner = votes[earliest];
        }
    }
    return best && best * 3 >= probes;
}

/* The line of that number from 0, without its feed. Empty past the end. */
static struct span line_at(const struct buf *text, size_t number)
{
    const char *at = buf_text(text), *end = at + text->length, *feed;
    while ((feed = memchr(at, '\n', (size_t)(end - at))) && number) {
        at = feed + 1;
        number--;
    }
    return (struct span){at, number ? 0 : (size_t)((feed ? feed : end) - at)};
}

static struct span line_after(const struct buf *text, struct span line)
{
    const char *at = line.start + line.length, *end = buf_text(text) + text->length;
    at += at < end;
    const char *feed = memchr(at, '\n', (size_t)(end - at));
    return (struct span){at, (size_t)((feed ? feed : end) - at)};
}

/* The wanted text may begin and end in the middle of a line. */
static bool line_fits(struct span line, struct span part, bool is_first, bool is_last)
{
    if (part.length > line.length || (!is_first && !is_last && part.length < line.length))
        return false;
    if (is_first && is_last)
        return memmem(line.start, line.length, part.start, part.length) != NULL;
    return memcmp(line.start + (is_first ? line.length - part.length : 0), part.start, part.length) == 0;
}

/* In quotes, so that white space shows, and from shortly before `focus` if it is long. */
static void append_quoted(struct buf *out, const char *label, struct span line, size_t focus)
{
    size_t from = focus > SHOWN_BYTES / 2 ? utf8_head(line.start, line.length, focus - SHOWN_BYTES / 2) : 0;
    size_t length = utf8_head(line.start + from, line.length - from, SHOWN_BYTES);
    buf_printf(out, "\n%s%s", label, from ? "…" : "");
    json_append_string(out, line.start + from, length);
    buf_puts(out, from + length < line.length ? "…" : "");
}

static void append_character(struct buf *out, struct span line, size_t at)
{
    int32_t code = 0xfffd;
    if (at < line.length)
        utf8_decode(line.start + at, line.length - at, &code);
    if (at == line.length)
        buf_puts(out, "the end of the line");
    else if (code == ' ' || code == '\t')
        buf_puts(out, code == ' ' ? "a space" : "a tab");
    else if (code > ' ' && code < 0x7f)
        buf_printf(out, "`%c`", (char)code);
    else
        buf_printf(out, "U+%04X", (unsigned)code);
}

static size_t common_start(struct span a, struct span b)
{
    size_t length = 0;
    while (length < a.length && length < b.length && a.start[length] == b.start[length])
        length++;
    return utf8_head(a.start, a.length, length);
}

static void append_difference(struct buf *out, struct span line, struct span part, bool may_start_inside)
{
    size_t skip = 0, same = common_start(line, part);
    for (size_t at = 1; may_start_inside && at < line.length && same < SHOWN_BYTES; at++) {
        size_t length = common_start((struct span){line.start + at, line.length - at}, part);
        if (length > same && length > strspn(part.start, " \t"))
            skip = at, same = length;
    }
    append_quoted(out, "file:     ", line, skip + same);
    append_quoted(out, "old_text: ", part, same);
    buf_puts(out, "\nThe file has ");
    append_character(out, line, skip + same);
    buf_puts(out, " where `old_text` has ");
    append_character(out, part, same);
    buf_putc(out, '.');
}

static void append_place(struct buf *out, const struct buf *file, size_t first, size_t count)
{
    buf_puts(out, "\nThe file there:");
    struct span line = line_at(file, first);
    for (size_t i = 0; i < count && i < SHOWN_LINES && line.start < file->data + file->length; i++) {
        size_t length = utf8_head(line.start, line.length, SHOWN_BYTES);
        buf_printf(out, "\n%zu\t%.*s%s", first + i + 1, (int)length, line.start,
                   length < line.length ? "…" : "");
        line = line_after(file, line);
    }
}

void mismatch_append_nearest(struct buf *out, const struct buf *file, const struct buf *wanted)
{
    AUTO_BUF struct buf squeezed_file = {0}, squeezed_wanted = {0};
    squeeze(&squeezed_file, file, SIZE_MAX);
    squeeze(&squeezed_wanted, wanted, SIZE_MAX);
    const char *same = memmem(buf_text(&squeezed_file), squeezed_file.length, buf_text(&squeezed_wanted),
                              squeezed_wanted.length);
    struct probe_vote vote = {same ? same - buf_text(&squeezed_file) : 0, 0};
    if (!squeezed_wanted.length || (!same && !elect(&squeezed_file, &squeezed_wanted, &vote)))
        return;
    size_t in_file = line_of(file, (size_t)(vote.start + (ptrdiff_t)vote.probe)),
           in_wanted = line_of(wanted, vote.probe);
    size_t first = in_file > in_wanted ? in_file - in_wanted : 0;
    size_t last = str_count_newlines(wanted->data, wanted->length), i = 0;
    struct span line = line_at(file, first), part = line_at(wanted, 0);
    for (; i < last && line_fits(line, part, i == 0, false); i++) {
        line = line_after(file, line);
        part = line_after(wanted, part);
    }
    buf_printf(out, "The nearest text starts at line %zu%s. It first differs at line %zu:", first + 1,
               same ? ", and only its white space, quotes or dashes are other" : "", first + i + 1);
    append_difference(out, line, part, i == 0);
    size_t shown_from = i > SHOWN_LINES / 2 ? i - SHOWN_LINES / 2 : 0;
    if (last)
        append_place(out, file, first + shown_from, last + 1 - shown_from);
}

void mismatch_append_lines(struct buf *out, const struct buf *file, const struct buf *wanted)
{
    AUTO_BUF struct buf lines = {0};
    size_t count = 0, line = 1;
    const char *counted = file->data, *end = file->data + file->length;
    for (const char *hit = counted;
         count <= LISTED_MATCHES && (hit = memmem(hit, (size_t)(end - hit), wanted->data, wanted->length));
         counted = hit++) {
        line += str_count_newlines(counted, (size_t)(hit - counted));
        if (count++ < LISTED_MATCHES)
            buf_printf(&lines, "%s%zu", lines.length ? ", " : "", line);
    }
    if (count > LISTED_MATCHES)
        buf_printf(out, "It occurs more than %d times, first at lines %s.", LISTED_MATCHES, buf_text(&lines));
    else
        buf_printf(out, "It occurs %zu times, at lines %s.", count, buf_text(&lines));
}
