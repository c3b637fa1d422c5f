#include "message/words.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"

enum { LONGEST_WORD = 128, LONGEST_IDENTIFIER = 64 };

enum character_class { SEPARATOR, LETTER, WORD_BY_ITSELF };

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

bool words_read(struct word_reader *r, struct buf *out)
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

/* Each ASCII byte folded, or a space for a separator. */
static const char folded_ascii[] = "                                                0123456789      "
                                   " abcdefghijklmnopqrstuvwxyz      abcdefghijklmnopqrstuvwxyz     ";

/* Does what words_read would, up to the first word that is long, has more than ASCII, or ends the text. Words
 * are too short and too unequal for a processor to foresee their ends, so no branch depends on those. */
static int64_t fold_ascii_words(struct word_reader *r, struct buf *out)
{
    const unsigned char *text = (const unsigned char *)r->text;
    const size_t length = r->length;
    char *folded = buf_reserve(out, length - r->end);
    size_t at = r->end, written = 0, in_word = 0;
    int64_t count = 0;
    for (; at < length && text[at] < 0x80 && in_word < LONGEST_WORD; at++) {
        const char byte = folded[written] = folded_ascii[text[at]];
        const size_t is_letter = byte != ' ', follows_letter = in_word > 0;
        written += is_letter | follows_letter;
        count += follows_letter > is_letter;
        in_word = (in_word + 1) * is_letter;
    }
    buf_advance(out, written - in_word);
    r->end = at - in_word;
    return count;
}

int64_t words_fold(struct buf *out, const char *text, size_t length)
{
    struct word_reader r = {.text = text, .length = length};
    int64_t count = 0;
    while (r.end < length) {
        count += fold_ascii_words(&r, out);
        count += words_read(&r, out);
    }
    return count;
}

static bool is_lower(char byte)
{
    return byte >= 'a' && byte <= 'z';
}

static bool is_upper(char byte)
{
    return byte >= 'A' && byte <= 'Z';
}

/* At the `U` of getUser and the `H` of HTTPHeader, but not at the `L` of URLs. */
static bool starts_part(const char *word, size_t at, size_t length)
{
    return is_upper(word[at]) &&
           (!is_upper(word[at - 1]) || (at + 2 < length && is_lower(word[at + 1]) && is_lower(word[at + 2])));
}

static bool is_ascii(char byte)
{
    return (unsigned char)byte < 0x80;
}

static bool may_be_in_word(char byte)
{
    return !is_ascii(byte) || folded_ascii[(unsigned char)byte] != ' ';
}

/* Reads up to the word that the ASCII letter at `at` is in. */
static void read_word_at(struct word_reader *r, size_t at)
{
    const char *text = r->text;
    size_t start = at, end = at;
    bool is_plain = true;
    for (; start > r->end && may_be_in_word(text[start - 1]); start--)
        is_plain &= is_ascii(text[start - 1]);
    while (end < r->length && is_ascii(text[end]) && may_be_in_word(text[end]))
        end++;
    r->start = start;
    r->end = end;
    if (is_plain && (end == r->length || is_ascii(text[end])))
        return;
    AUTO_BUF struct buf word = {0};
    for (r->end = start; r->end <= at; buf_truncate(&word, 0))
        words_read(r, &word);
}

bool words_find_name(struct word_reader *r)
{
    for (size_t at = r->end + 1; at < r->length; at++) {
        if (is_upper(r->text[at]) && may_be_in_word(r->text[at - 1])) {
            read_word_at(r, at);
            return true;
        }
    }
    return false;
}

bool words_append_parts(struct buf *out, const struct word_reader *r)
{
    const char *word = r->text + r->start;
    const size_t length = r->end - r->start;
    size_t parts = 1;
    for (size_t at = 1; at < length; at++)
        parts += starts_part(word, at, length);
    /* Many short parts, or a great length, are base64 and no name. */
    if (parts == 1 || parts > 1 + length / 4 || length > LONGEST_IDENTIFIER)
        return false;
    for (size_t start = 0, at = 1; at <= length; at++) {
        if (at == length || starts_part(word, at, length)) {
            words_fold(out, word + start, at - start);
            start = at;
        }
    }
    return true;
}

bool words_is_by_itself(const char *folded)
{
    int32_t code;
    return utf8_decode(folded, strnlen(folded, 4), &code) && is_unspaced_script(code);
}

bool words_next_run(struct query_reader *r)
{
    for (size_t at = r->next, size; at <= r->length; at += size) {
        size = utf8_decode(r->text + at, r->length - at, NULL);
        size += !size;
        bool is_quote = at < r->length && r->text[at] == '"';
        if (at < r->length && !is_quote && (r->is_in_quotes || !utf8_is_blank(r->text + at, size)))
            continue;
        r->run = (struct word_reader){.text = r->text + r->next, .length = at - r->next};
        r->is_quoted = r->is_in_quotes;
        r->is_in_quotes ^= is_quote && (r->is_in_quotes || memchr(r->text + at + 1, '"', r->length - at - 1));
        r->next = at + size;
        return true;
    }
    return false;
}
