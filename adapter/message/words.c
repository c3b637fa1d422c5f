#include "message/words.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"
#include "message/message.h"

enum { LONGEST_WORD = 128, SNIPPET_BEFORE = 60, SNIPPET_AFTER = 140 };

enum character_class { SEPARATOR, LETTER, WORD_BY_ITSELF };

struct word_reader {
    const char *text;
    size_t length;
    size_t start, end; /* of the last word */
};

static bool is_unspaced_script(int32_t code)
{
    static const int32_t ranges[][2] = {
        {0x0e00, 0x0eff}, {0x1000, 0x109f},   {0x1780, 0x17ff}, /* Thai and Lao, Myanmar, Khmer */
        {0x2e80, 0x9fff}, {0xac00, 0xd7af},   {0xf900, 0xfaff}, /* kana and ideographs, Hangul */
        {0xff66, 0xff9f}, {0x20000, 0x3ffff},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return false;
}

static enum character_class classify(int32_t code)
{
    if (code < 0x80)
        return isalnum(code) ? LETTER : SEPARATOR;
    utf8proc_category_t category = utf8proc_category(code);
    bool is_variation_selector = code >= 0xfe00 && code <= 0xfe0f;
    if (category == UTF8PROC_CATEGORY_SO)
        return WORD_BY_ITSELF;
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO || is_variation_selector)
        return SEPARATOR;
    return is_unspaced_script(code) ? WORD_BY_ITSELF : LETTER;
}

/* Letters whose accent is a stroke, which Unicode does not split off. */
static int32_t without_stroke(int32_t code)
{
    return code == 0xf8 ? 'o' : code == 0x142 ? 'l' : code == 0x111 ? 'd' : code == 0x131 ? 'i' : code;
}

static void append_folded(struct buf *out, int32_t code)
{
    if (code < 0x80) {
        buf_putc(out, (char)tolower(code));
        return;
    }
    int32_t parts[20];
    int boundary = 0;
    utf8proc_ssize_t count = utf8proc_decompose_char(
        code, parts, COUNT_OF(parts), UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD, &boundary);
    for (utf8proc_ssize_t i = 0; i < count && i < (utf8proc_ssize_t)COUNT_OF(parts); i++) {
        int32_t part = without_stroke(utf8proc_tolower(parts[i]));
        bool is_accent = part >= 0x300 && part <= 0x36f;
        if (!is_accent && (part >= 0x80 || isalnum(part)))
            buf_advance(out, (size_t)utf8proc_encode_char(part, (uint8_t *)buf_reserve(out, 4)));
    }
}

/* A kana and its voicing mark may be one character or two, as in the file names of macOS. */
static size_t append_voicing_mark(struct buf *out, const char *text, size_t length)
{
    int32_t code;
    size_t size = utf8_decode(text, length, &code);
    if (!size || (code != 0x3099 && code != 0x309a && code != 0xff9e && code != 0xff9f))
        return 0;
    append_folded(out, code);
    return size;
}

static bool is_ascii_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9');
}

/* Most words are lower-case ASCII, which needs no folding. Returns the length of that start of `text`. */
static size_t append_plain_start(struct buf *out, const char *text, size_t length)
{
    size_t plain = 0;
    while (plain < length && plain < LONGEST_WORD && is_ascii_word_byte(text[plain]))
        plain++;
    buf_add(out, text, plain);
    return plain;
}

/* Appends the next word and a space. False at the end of the text. */
static bool read_word(struct word_reader *r, struct buf *out)
{
    const size_t mark = out->length;
    size_t at = r->end;
    while (at < r->length && r->text[at] == ' ')
        at++;
    r->start = at;
    at += append_plain_start(out, r->text + at, r->length - at);
    for (size_t size; at < r->length; at += size) {
        int32_t code;
        size = utf8_decode(r->text + at, r->length - at, &code);
        enum character_class class = size ? classify(code) : SEPARATOR;
        size += !size;
        if (out->length > mark && class != LETTER)
            break;
        if (out->length == mark)
            r->start = at;
        if (class != SEPARATOR && out->length - mark < LONGEST_WORD)
            append_folded(out, code);
        if (class == WORD_BY_ITSELF && out->length > mark) {
            at += size;
            at += append_voicing_mark(out, r->text + at, r->length - at);
            break;
        }
    }
    r->end = at;
    if (out->length == mark)
        return false;
    buf_putc(out, ' ');
    return true;
}

int64_t words_fold(struct buf *out, const char *text, size_t length)
{
    struct word_reader r = {.text = text, .length = length};
    int64_t count = 0;
    while (read_word(&r, out))
        count++;
    return count;
}

void words_append_searchable(struct buf *out, const json_t *message)
{
    enum role role = message_role(message);
    if (role != ROLE_SUMMARY && role != ROLE_SYSTEM && message_is_for(message, "user"))
        content_append_text(out, json_get(message, "content"));
}

json_t *words_of_query(const char *query, size_t length)
{
    json_t *phrases = json_array();
    bool quoted = false;
    for (size_t start = 0, at = 0, size; at <= length; at += size) {
        size = utf8_decode(query + at, length - at, NULL);
        size += !size;
        bool is_quote = at < length && query[at] == '"';
        if (at < length && !is_quote && (quoted || !utf8_is_blank(query + at, size)))
            continue;
        AUTO_BUF struct buf phrase = {0};
        if (words_fold(&phrase, query + start, at - start))
            json_array_append_new(phrases, json_text_of(&phrase));
        quoted ^= is_quote && (quoted || memchr(query + at + 1, '"', length - at - 1));
        start = at + size;
    }
    return phrases;
}

/* Where the phrase ends if it starts with `first`, the word that `r` has just read. Else 0. */
static size_t match_end(struct word_reader r, const struct buf *first, const char *phrase)
{
    if (!str_starts(phrase, buf_text(first)))
        return 0;
    AUTO_BUF struct buf word = {0};
    for (phrase += first->length; *phrase; phrase += word.length) {
        buf_clear(&word);
        if (!read_word(&r, &word) || !str_starts(phrase, buf_text(&word)))
            return 0;
    }
    return r.end;
}

/* Moves `r` to the next match of any phrase. */
static bool find_match(struct word_reader *r, const json_t *phrases)
{
    AUTO_BUF struct buf word = {0};
    for (; read_word(r, &word); buf_clear(&word)) {
        json_each(phrases, i, phrase) {
            size_t end = match_end(*r, &word, json_string_value(phrase));
            if (end) {
                r->end = end;
                return true;
            }
        }
    }
    return false;
}

json_t *words_snippet(const char *text, size_t length, const json_t *phrases)
{
    struct word_reader first = {.text = text, .length = length};
    size_t at = find_match(&first, phrases) ? first.start : 0;
    size_t from = utf8_tail(text, at, SNIPPET_BEFORE);
    AUTO_BUF struct buf line = {0};
    buf_puts(&line, from ? "…" : "");
    utf8_append_line(&line, text + from, length - from, SNIPPET_BEFORE + SNIPPET_AFTER);

    json_t *highlights = json_array();
    for (struct word_reader r = {.text = buf_text(&line), .length = line.length}; find_match(&r, phrases);)
        json_array_append_new(highlights, json_pack("[I,I]", (json_int_t)r.start, (json_int_t)r.end));
    return json_pack("{s:o,s:o}", "snippet", json_text_of(&line), "highlights", highlights);
}
