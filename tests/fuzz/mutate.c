#include "mutate.h"

#include <string.h>

#include "fuzz.h"
#include "seeded.h"

static const char *const awkward_values[] = {"null",
                                             "true",
                                             "false",
                                             "0",
                                             "1",
                                             "2",
                                             "-1",
                                             "0.5",
                                             "1e308",
                                             "-1e308",
                                             "4294967296",
                                             "9223372036854775807",
                                             "-9223372036854775808",
                                             "99999999999999999999",
                                             "\"\"",
                                             "\" \"",
                                             "\"\\u0000\"",
                                             "\"a\\u0000b\"",
                                             "\"\\ud800\"",
                                             "\"\\n\"",
                                             "\"\xff\"",
                                             "\"%s%n\"",
                                             "\"日本😀\"",
                                             "[]",
                                             "{}",
                                             "[null]",
                                             "[[]]",
                                             "[{}]",
                                             "[\"\"]",
                                             "{\"\":{}}"};
static const char *const awkward_text[] = {"\\u0000",
                                           "\\ud83d",
                                           "\\n",
                                           "\\\"",
                                           "\\",
                                           "\"",
                                           "'",
                                           "\n",
                                           "\r",
                                           " ",
                                           "\xff",
                                           "\xe2\x80",
                                           "\xef\xbb\xbf",
                                           "é",
                                           "😀",
                                           "\xe2\x80\xa8",
                                           "{",
                                           "}",
                                           "[",
                                           "]",
                                           "<",
                                           ">",
                                           "*",
                                           "/",
                                           "&",
                                           ",",
                                           ":",
                                           "-",
                                           "9999999999"};

static struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static struct span pick_range(struct span text, size_t longest)
{
    size_t at = seeded_below(text.length + 1), rest = text.length - at;
    return (struct span){text.start + at, seeded_below((rest < longest ? rest : longest) + 1)};
}

static struct span pick_line(struct span text)
{
    const char *start = pick_range(text, 0).start, *end = start;
    while (start > text.start && start[-1] != '\n')
        start--;
    while (end < text.start + text.length && *end++ != '\n')
        continue;
    return (struct span){start, (size_t)(end - start)};
}

/* What follows a random colon, or failing that a few bytes. */
static struct span pick_value(struct span text)
{
    struct span from = pick_range(text, 0), value;
    const char *end = text.start + text.length, *colon = memchr(from.start, ':', (size_t)(end - from.start));
    struct span_cursor cursor = {.at = colon, .end = end};
    return span_next(&cursor, NULL, &value) ? value : pick_range(text, 4);
}

/* `new` may lie in `input`, and `old` does. */
static void replace(struct buf *input, struct span old, struct span new, size_t times)
{
    struct buf changed = {0};
    const char *text = buf_text(input), *rest = old.start + old.length;
    buf_add(&changed, text, (size_t)(old.start - text));
    while (times--)
        buf_add(&changed, new.start, new.length);
    buf_add(&changed, rest, (size_t)(text + input->length - rest));
    buf_free(input);
    *input = changed;
}

/* Near the limit, where whatever is wrapped around the value later takes it past. */
static void nest_deeply(struct buf *input)
{
    AUTO_BUF struct buf nest = {0};
    const size_t depth = JSON_DEPTH_LIMIT - 1 - seeded_below(8);
    for (size_t i = 0; i < 2 * depth; i++)
        buf_putc(&nest, i < depth ? '[' : ']');
    replace(input, pick_value((struct span){buf_text(input), input->length}), span_of(buf_text(&nest)), 1);
}

static void change_once(struct buf *input, struct span donor)
{
    const struct span text = {buf_text(input), input->length};
    const char byte = (char)seeded_below(256);
    struct span old, new = span_of("");
    size_t kind = seeded_below(16), times = 1;
    if (kind < 8) {
        old = pick_value(text);
        new = kind < 5 ? span_of(SEEDED_PICK(awkward_values)) : pick_value(donor);
    } else if (kind < 11) {
        old = pick_line(text);
        old.length *= kind != 8;
        new = kind == 10 ? new : pick_line(donor);
    } else if (kind < 14) {
        old = pick_range(text, 0);
        new = kind == 13 ? pick_range(donor, 24) : span_of(SEEDED_PICK(awkward_text));
        times = seeded_one_in(8) ? seeded_below(300) : 1;
    } else {
        old = pick_range(text, kind == 14 ? 24 : 1);
        new = (struct span){&byte, kind == 14 ? 0 : old.length};
    }
    replace(input, old, new, times);
}

void mutate(struct buf *input, const json_t *seeds, size_t limit)
{
    for (size_t count = 1 + seeded_below(4); count; count--)
        change_once(input, bytes_of(json_array_get(seeds, seeded_below(json_array_size(seeds)))));
    if (seeded_one_in(40))
        nest_deeply(input);
    if (input->length > limit)
        buf_truncate(input, limit);
}
