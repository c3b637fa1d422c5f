#include "message/snippet.h"

#include <string.h>

#include "base/utf8.h"
#include "message/words.h"

enum { SNIPPET_BEFORE = 60, SNIPPET_AFTER = 140, LONGEST_ENDING = 5, LONGEST_PLAIN = 256 };

struct match_finder {
    const struct snippet_query *query;
    struct word_reader reader; /* at the first word of the last match */
    size_t match_end;
    uint32_t bits; /* of every pattern that matches there */
    struct buf word, parts;
};

static void finder_free(struct match_finder *finder)
{
    buf_free(&finder->word);
    buf_free(&finder->parts);
}

static bool is_form_of(const struct snippet_pattern *pattern, const char *word, size_t length)
{
    if (!pattern->root || length < pattern->root || memcmp(word, pattern->words, pattern->root) != 0)
        return false;
    return pattern->any_ending || length - pattern->root < LONGEST_ENDING;
}

/* Where the pattern ends if it starts with the word that was just read. Else 0. */
static size_t match_end(const struct match_finder *finder, const struct snippet_pattern *pattern)
{
    const struct buf *first = &finder->word;
    if (*pattern->words != *first->data)
        return 0;
    if (is_form_of(pattern, first->data, first->length - 1))
        return finder->reader.end;
    if (strncmp(pattern->words, first->data, first->length) != 0)
        return 0;
    struct word_reader ahead = finder->reader;
    AUTO_BUF struct buf word = {0};
    for (const char *rest = pattern->words + first->length; *rest; rest += word.length) {
        buf_truncate(&word, 0);
        if (!words_read(&ahead, &word) || !str_starts(rest, word.data))
            return 0;
    }
    return ahead.end;
}

static bool matches_a_part(const struct buf *parts, const struct snippet_pattern *pattern)
{
    for (const char *part = buf_text(parts); *part; part = strchr(part, ' ') + 1)
        if (*part == *pattern->words &&
            (str_starts(part, pattern->words) || is_form_of(pattern, part, strcspn(part, " "))))
            return true;
    return false;
}

static bool find_next(struct match_finder *finder)
{
    const struct snippet_query *query = finder->query;
    for (buf_truncate(&finder->word, 0); words_read(&finder->reader, &finder->word);
         buf_truncate(&finder->word, 0)) {
        buf_truncate(&finder->parts, 0);
        bool has_parts = query->is_loose && words_append_parts(&finder->parts, &finder->reader);
        size_t longest = 0;
        finder->bits = 0;
        for (size_t i = 0; i < query->count && (query->is_loose || !longest); i++) {
            size_t end = match_end(finder, &query->patterns[i]);
            if (!end && has_parts && matches_a_part(&finder->parts, &query->patterns[i]))
                end = finder->reader.end;
            finder->bits |= end ? query->patterns[i].bit : 0;
            longest = end > longest ? end : longest;
        }
        if (longest) {
            finder->match_end = longest;
            return true;
        }
    }
    return false;
}

/* Rules out most short texts several times faster than reading their words would. Folding only lowers the
 * case of ASCII, and dashes, quotes and "…", which start with the two bytes below, are no part of a word. */
static bool may_match(const char *text, size_t length, const struct snippet_query *query)
{
    char lower[LONGEST_PLAIN];
    if (length > sizeof lower)
        return true;
    for (size_t at = 0; at < length; at++) {
        const unsigned char byte = (unsigned char)text[at];
        if (byte >= 0xc0 && (length - at < 2 || memcmp(text + at, "\xe2\x80", 2) != 0))
            return true;
        lower[at] = (char)(byte | 0x20);
    }
    for (const struct snippet_pattern *pattern = query->patterns; pattern < query->patterns + query->count;
         pattern++)
        if (memmem(lower, length, pattern->words,
                   pattern->root ? pattern->root : strcspn(pattern->words, " ")))
            return true;
    return false;
}

uint32_t snippet_find_all(const char *text, size_t length, const struct snippet_query *query)
{
    if (!may_match(text, length, query))
        return 0;
    CLEANUP(finder_free)
    struct match_finder finder = {.query = query, .reader = {.text = text, .length = length}};
    uint32_t bits = 0;
    while (find_next(&finder))
        bits |= finder.bits;
    return bits;
}

static double worth_of(const struct snippet_query *query, uint32_t bits)
{
    double worth = 0;
    for (size_t i = 0; i < query->count && bits; i++) {
        worth += bits & query->patterns[i].bit ? query->patterns[i].weight : 0;
        bits &= ~query->patterns[i].bit;
    }
    return worth;
}

struct text_match {
    size_t start;
    uint32_t bits;
};

/* The match that the line should begin with, or SIZE_MAX. */
static size_t find_line(const char *text, size_t length, const struct snippet_query *query)
{
    CLEANUP(finder_free)
    struct match_finder finder = {.query = query, .reader = {.text = text, .length = length}};
    if (!query->is_loose)
        return find_next(&finder) ? finder.reader.start : SIZE_MAX;
    AUTO_BUF struct buf found = {0};
    while (find_next(&finder))
        buf_add(&found, &(struct text_match){finder.reader.start, finder.bits}, sizeof(struct text_match));
    const struct text_match *matches = (const void *)found.data;
    const size_t count = found.length / sizeof *matches;
    size_t best = SIZE_MAX;
    double best_worth = -1;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        for (size_t next = i; next < count && matches[next].start < matches[i].start + SNIPPET_AFTER; next++)
            bits |= matches[next].bits;
        const double worth = worth_of(query, bits);
        if (worth > best_worth) {
            best_worth = worth;
            best = matches[i].start;
        }
    }
    return best;
}

struct snippet snippet_make(const char *text, size_t length, const struct snippet_query *query)
{
    const size_t match = find_line(text, length, query), at = match == SIZE_MAX ? 0 : match;
    const size_t from = utf8_tail(text, at, SNIPPET_BEFORE);
    AUTO_BUF struct buf line = {0};
    buf_puts(&line, from ? "…" : "");
    utf8_append_line(&line, text + from, length - from, SNIPPET_BEFORE + SNIPPET_AFTER);

    json_t *highlights = json_array();
    CLEANUP(finder_free)
    struct match_finder finder = {.query = query, .reader = {.text = buf_text(&line), .length = line.length}};
    while (find_next(&finder)) {
        json_array_append_new(
            highlights, json_pack("[I,I]", (json_int_t)finder.reader.start, (json_int_t)finder.match_end));
        finder.reader.end = finder.match_end; /* highlights never overlap */
    }
    return (struct snippet){json_pack("{s:o,s:o}", "snippet", json_text_of(&line), "highlights", highlights),
                            at, match != SIZE_MAX};
}
