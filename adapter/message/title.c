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

/* Returns where the words start in `words`, after any boilerplate. */
static const char *read_words(struct buf *words, const json_t *message)
{
    const json_t *content = json_get(message, "content");
    const int64_t first = json_get_int(json_get(json_get(message, "_meta"), "stet"), "wordsStart", 0);
    for (size_t i = (size_t)first; i < json_array_size(content); i++) {
        const json_t *block = json_array_get(content, i), *text = json_get(block, "text");
        if (json_member_is(block, "type", "text") && json_is_string(text)) {
            const char *bytes = json_string_value(text);
            buf_add(words, bytes, utf8_head(bytes, json_string_length(text), LONGEST_OPENING));
            buf_putc(words, ' ');
        }
    }
    return skip_boilerplate(buf_text(words));
}

/* The sentence or line in which `own` first differs from `other`, or in a long one the word before that
 * place. `own` itself if they differ early, or not at all. */
static const char *skip_shared_opening(const char *own, const char *other, bool *is_in_sentence)
{
    const char *at = own, *sentence = own, *word = own, *word_before = own;
    for (; *at && *at == other[at - own]; at++) {
        if (!isspace((unsigned char)*at))
            continue;
        word_before = word;
        word = at + 1;
        if (*at == '\n' || (at > own && strchr(".?!:", at[-1])))
            sentence = word;
    }
    if (!*skip_space(at) || at - own < MESSAGE_TITLE_SHARED_BYTES)
        return own;
    *is_in_sentence = at - sentence >= MESSAGE_TITLE_SHARED_BYTES && word_before > sentence;
    return skip_space(*is_in_sentence ? word_before : sentence);
}

char *message_title_beside(const json_t *message, const json_t *other)
{
    AUTO_BUF struct buf words = {0};
    AUTO_BUF struct buf other_words = {0};
    bool is_in_sentence = false;
    const char *start = read_words(&words, message), *end = buf_text(&words) + words.length;
    start = skip_shared_opening(start, read_words(&other_words, other), &is_in_sentence);
    if (is_heading(start) && *skip_space(start + strspn(start, "#"))) { /* it is a title already */
        start = skip_space(start + strspn(start, "#"));
        end = start + strcspn(start, "\n");
    }
    AUTO_BUF struct buf title = {0};
    utf8_append_line(&title, start, (size_t)(end - start),
                     TITLE_BYTES - strlen("…") * (1 + (size_t)is_in_sentence));
    return title.length ? xasprintf("%s%s", is_in_sentence ? "…" : "", title.data) : NULL;
}

char *message_title(const json_t *message)
{
    return message_title_beside(message, NULL);
}
