/* A session's title, from the first words that tell it apart from other sessions. */
#include <ctype.h>
#include <string.h>

#include "base/utf8.h"
#include "message/message.h"

enum { TITLE_BYTES = 80, LONGEST_OPENING = 64 * 1024 };

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool is_heading(const char *text)
{
    return *text == '#' && text[strspn(text, "#")] == ' ';
}

/* <context>...</context> or the like, where more follows. */
static const char *skip_element(const char *text)
{
    const size_t length = *text == '<' ? strspn(text + 1, "abcdefghijklmnopqrstuvwxyz_-") : 0;
    if (!length || !strchr("> ", text[1 + length]))
        return text;
    AUTO_FREE char *closing = xasprintf("</%.*s>", (int)length, text + 1);
    const char *end = strstr(text, closing), *after = end ? end + strlen(closing) : text;
    return end && strchr("\r\n", *after) ? after : text;
}

/* A line such as "Implement the following plan:", which only announces what comes. */
static const char *skip_lead_in(const char *text)
{
    const size_t length = strcspn(text, "\r\n");
    if (!length || length > TITLE_BYTES || text[length - 1] != ':')
        return text;
    const bool announces = is_heading(skip_space(text + length)) ||
                           memmem(text, length, " following plan", strlen(" following plan"));
    return announces ? text + length : text;
}

/* The paragraph, or else the sentence, that gives the model a role. */
static const char *skip_role(const char *text)
{
    if (!str_starts(text, "You are a ") && !str_starts(text, "You are an "))
        return text;
    const char *end = strstr(text, "\n\n");
    end = end && *skip_space(end) ? end : strpbrk(text, ".\n");
    return end && *end == '.' ? (isspace((unsigned char)end[1]) ? end + 1 : text) : end ? end : text;
}

/* A heading such as "## Task", which names a part of every prompt of its kind. */
static const char *skip_label(const char *text)
{
    static const char *const labels[] = {"plan", "implementation plan", "task",     "context",
                                         "goal", "objective",           "overview", "instructions"};
    if (!is_heading(text))
        return text;
    const char *words = text + strspn(text, "# ");
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        const char *end =
            strncasecmp(words, labels[i], strlen(labels[i])) == 0 ? words + strlen(labels[i]) : NULL;
        if (end && strchr("\r\n", end[*end == ':']))
            return end + (*end == ':');
    }
    return text;
}

static const char *skip_boilerplate(const char *text)
{
    static const char *(*const skippers[])(const char *) = {skip_element, skip_lead_in, skip_role,
                                                            skip_label};
    text = skip_space(text);
    for (size_t i = 0; i < COUNT_OF(skippers);) {
        const char *after = skip_space(skippers[i](text));
        const bool skips = after > text && *after;
        text = skips ? after : text;
        i = skips ? 0 : i + 1;
    }
    return text;
}

char *message_title(const json_t *message)
{
    const json_t *content = json_get(message, "content");
    AUTO_BUF struct buf words = {0};
    const int64_t first = json_get_int(json_get(json_get(message, "_meta"), "stet"), "wordsStart", 0);
    for (size_t i = (size_t)first; i < json_array_size(content); i++) {
        const json_t *block = json_array_get(content, i), *text = json_get(block, "text");
        if (json_member_is(block, "type", "text") && json_is_string(text)) {
            const char *bytes = json_string_value(text);
            buf_add(&words, bytes, utf8_head(bytes, json_string_length(text), LONGEST_OPENING));
            buf_putc(&words, ' ');
        }
    }
    const char *start = skip_boilerplate(buf_text(&words)), *end = buf_text(&words) + words.length;
    if (is_heading(start) && *skip_space(start + strspn(start, "#"))) { /* it is a title already */
        start = skip_space(start + strspn(start, "#"));
        end = start + strcspn(start, "\n");
    }
    AUTO_BUF struct buf title = {0};
    utf8_append_line(&title, start, (size_t)(end - start), TITLE_BYTES - strlen("…"));
    return title.length ? buf_take(&title) : NULL;
}
