#include "tool/html.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

#define SPACES " \t\r\n\f"

struct page {
    struct buf text;
    struct buf link; /* the target of the open <a> */
    bool in_pre;
};

struct tag {
    char name[16]; /* in lower case, between spaces */
    bool closes;
    const char *href;
    size_t href_length;
};

static char last_byte(const struct buf *text)
{
    return *(text->length ? &text->data[text->length - 1] : "\n");
}

static void break_line(struct buf *text, bool leave_blank)
{
    if (last_byte(text) == ' ')
        buf_truncate(text, text->length - 1);
    if (last_byte(text) != '\n')
        buf_putc(text, '\n');
    if (leave_blank && text->length > 1 && text->data[text->length - 2] != '\n')
        buf_putc(text, '\n');
}

static long entity_code(const char *name, size_t length)
{
    static const struct {
        const char *name;
        long code;
    } entities[] = {
        {"amp", '&'},      {"lt", '<'},       {"gt", '>'},       {"quot", '"'},     {"apos", '\''},
        {"nbsp", ' '},     {"copy", 0xa9},    {"reg", 0xae},     {"laquo", 0xab},   {"raquo", 0xbb},
        {"middot", 0xb7},  {"times", 0xd7},   {"ndash", 0x2013}, {"mdash", 0x2014}, {"lsquo", 0x2018},
        {"rsquo", 0x2019}, {"ldquo", 0x201c}, {"rdquo", 0x201d}, {"bull", 0x2022},  {"hellip", 0x2026},
        {"larr", 0x2190},  {"rarr", 0x2192},
    };
    if (*name == '#')
        return tolower((unsigned char)name[1]) == 'x' ? strtol(name + 2, NULL, 16)
                                                      : strtol(name + 1, NULL, 10);
    for (size_t i = 0; i < COUNT_OF(entities); i++)
        if (strlen(entities[i].name) == length && str_starts(name, entities[i].name))
            return entities[i].code;
    return 0;
}

/* Appends one byte or one entity, and returns what follows it. An unknown entity stays as it is. */
static const char *take_character(struct buf *out, const char *at)
{
    size_t length = 0;
    while (*at == '&' && length < 9 && (isalnum((unsigned char)at[1 + length]) || at[1 + length] == '#'))
        length++;
    long code = length && at[1 + length] == ';' ? entity_code(at + 1, length) : 0;
    if (code <= 0 || code > 0x10ffff || !utf8proc_codepoint_valid((int32_t)code)) {
        buf_putc(out, *at);
        return at + 1;
    }
    buf_advance(out, (size_t)utf8proc_encode_char((int32_t)code, (uint8_t *)buf_reserve(out, 4)));
    return at + length + 2;
}

static const char *read_attribute(struct tag *tag, const char *at)
{
    size_t name_length = strcspn(at, SPACES "=>");
    bool is_href = name_length == 4 && strncasecmp(at, "href", 4) == 0;
    at += name_length + strspn(at + name_length, SPACES);
    if (*at != '=')
        return at;
    at += 1 + strspn(at + 1, SPACES);
    bool quoted = *at == '"' || *at == '\'';
    size_t length = strcspn(at + quoted, !quoted ? SPACES ">" : *at == '"' ? "\"" : "'");
    at += quoted;
    if (is_href) {
        tag->href = at;
        tag->href_length = length;
    }
    return at + length + (quoted && at[length]);
}

/* Takes the position of the `<`, and returns what follows the tag. */
static const char *read_tag(struct tag *tag, const char *at)
{
    *tag = (struct tag){.name = " ", .closes = at[1] == '/'};
    at += 1 + tag->closes;
    size_t length = strcspn(at, SPACES "/>"), kept = 0;
    for (; kept < length && kept < sizeof tag->name - 3; kept++)
        tag->name[1 + kept] = (char)tolower((unsigned char)at[kept]);
    tag->name[1 + kept] = ' ';
    for (at += length; *at && *at != '>';)
        at = read_attribute(tag, at);
    return at + (*at == '>');
}

static bool is_one_of(const struct tag *tag, const char *names)
{
    return strstr(names, tag->name) != NULL;
}

static void apply_link(struct page *page, const struct tag *tag)
{
    if (page->link.length)
        buf_printf(&page->text, "](%s)", page->link.data);
    buf_truncate(&page->link, 0);
    if (!tag->href_length || *tag->href == '#' || page->in_pre)
        return;
    for (const char *at = tag->href; at < tag->href + tag->href_length;)
        at = take_character(&page->link, at);
    buf_putc(&page->text, '[');
}

static void apply_tag(struct page *page, const struct tag *tag)
{
    struct buf *text = &page->text;
    bool is_heading = is_one_of(tag, " h1 h2 h3 h4 h5 h6 ");
    if (is_one_of(tag, " pre ")) {
        break_line(text, !tag->closes);
        buf_puts(text, "```\n");
        page->in_pre = !tag->closes;
    } else if (is_heading || is_one_of(tag, " p title table ul ol dl blockquote hr ")) {
        break_line(text, true);
        if (is_heading && !tag->closes)
            buf_printf(text, "%.*s ", tag->name[2] - '0', "######");
    } else if (is_one_of(tag,
                         " br div li tr dt dd section article header footer nav main aside figure option ")) {
        break_line(text, false);
        buf_puts(text, is_one_of(tag, " li ") && !tag->closes ? "- " : "");
    } else if (is_one_of(tag, " td th ") && !tag->closes && last_byte(text) != '\n') {
        buf_puts(text, last_byte(text) == ' ' ? "| " : " | ");
    } else if (is_one_of(tag, " code ") && !page->in_pre) {
        buf_putc(text, '`');
    } else if (is_one_of(tag, " a ")) {
        apply_link(page, tag);
    }
}

static const char *take_markup(struct page *page, const char *at)
{
    if (str_starts(at, "<!--")) {
        while (*at && !str_starts(at, "-->"))
            at++;
        return *at ? at + 3 : at;
    }
    struct tag tag;
    at = read_tag(&tag, at);
    apply_tag(page, &tag);
    if (!tag.closes && is_one_of(&tag, " script style svg template ") && at[-2] != '/')
        while (*at && !(at[0] == '<' && at[1] == '/' &&
                        strncasecmp(at + 2, tag.name + 1, strlen(tag.name) - 2) == 0))
            at++;
    return at;
}

void html_append_text(struct buf *out, const char *html)
{
    struct page page = {0};
    for (const char *at = html; *at;) {
        if (*at == '<' && at[1] && (isalpha((unsigned char)at[1]) || strchr("/!?", at[1]))) {
            at = take_markup(&page, at);
        } else if (strchr(SPACES, *at) && !page.in_pre) {
            if (last_byte(&page.text) != ' ' && last_byte(&page.text) != '\n')
                buf_putc(&page.text, ' ');
            at++;
        } else {
            at = take_character(&page.text, at);
        }
    }
    while (page.text.length && isspace((unsigned char)last_byte(&page.text)))
        buf_truncate(&page.text, page.text.length - 1);
    buf_add(out, buf_text(&page.text), page.text.length);
    buf_free(&page.text);
    buf_free(&page.link);
}
