#include "seeded.h"

#include <stdio.h>
#include <string.h>

static uint64_t state;

/* SplitMix64 */
static uint64_t next(void)
{
    uint64_t mixed = state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

void seeded_start(uint64_t round)
{
    const char *seed = getenv("STET_TEST_SEED");
    state = seed ? strtoull(seed, NULL, 10) : 0;
    state = next() + round;
    state = next();
}

size_t seeded_below(size_t limit)
{
    return limit ? next() % limit : 0;
}

bool seeded_one_in(size_t chances)
{
    return seeded_below(chances) == 0;
}

void seeded_append_text(struct buf *out, size_t most)
{
    static const char *const pieces[] = {
        "a", "plain words", " ",    "\n", "\t",           "\"", "\\", "\\u0041", "\x01", "\x7f",
        "",  "é",           "日本", "😀",  "\xe2\x80\xa8", "{",  "]",  ",",       ":"};
    for (size_t count = seeded_below(most + 1); count; count--) {
        const char *piece = SEEDED_PICK(pieces);
        buf_add(out, piece, *piece ? strlen(piece) : 1); /* the empty one stands for NUL */
    }
}

size_t seeded_rounds(size_t quick, size_t thorough)
{
    return getenv("STET_TEST_LONG") ? thorough : quick;
}

void seeded_report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = xvasprintf(format, arguments);
    va_end(arguments);
    if (getenv("STET_TEST_LONG"))
        fprintf(stderr, "%s\n", line);
}
