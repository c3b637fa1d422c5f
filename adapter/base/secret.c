#include "base/secret.h"

#include <string.h>
#include <sys/queue.h>

enum { SHORTEST_REDACTED = 12 };

struct secret {
    LIST_ENTRY(secret) link;
    char *value;
    size_t length;
};

static LIST_HEAD(, secret) secrets;

void secret_register(const char *value)
{
    if (!value || !*value)
        return;
    const struct secret *s;
    LIST_FOREACH(s, &secrets, link)
        if (str_equal(s->value, value))
            return;
    struct secret *added = xmalloc(sizeof *added);
    *added = (struct secret){.value = xstrdup(value), .length = strlen(value)};
    LIST_INSERT_HEAD(&secrets, added, link);
}

bool secret_appears_in(const char *text)
{
    const struct secret *s;
    LIST_FOREACH(s, &secrets, link)
        if (s->length < SHORTEST_REDACTED ? str_equal(text, s->value) : strstr(text, s->value) != NULL)
            return true;
    return false;
}

void secret_redact_value(struct buf *text, const char *value, size_t length)
{
    struct buf clean = {0};
    const char *at = buf_text(text), *end = at + text->length, *hit;
    while ((hit = memmem(at, (size_t)(end - at), value, length))) {
        buf_add(&clean, at, (size_t)(hit - at));
        buf_puts(&clean, "[redacted]");
        at = hit + length;
    }
    if (!clean.length)
        return;
    buf_add(&clean, at, (size_t)(end - at));
    buf_free(text);
    *text = clean;
}

bool secret_is_among(const char *bytes, size_t length)
{
    const struct secret *s;
    LIST_FOREACH(s, &secrets, link)
        if (s->length >= SHORTEST_REDACTED && length && memmem(bytes, length, s->value, s->length))
            return true;
    return false;
}

void secret_redact(struct buf *text)
{
    const struct secret *s;
    LIST_FOREACH(s, &secrets, link)
        if (s->length >= SHORTEST_REDACTED)
            secret_redact_value(text, s->value, s->length);
}

size_t secret_partial_tail(const char *text, size_t length)
{
    size_t longest = 0;
    const struct secret *s;
    LIST_FOREACH(s, &secrets, link)
        for (size_t n = longest + 1; s->length >= SHORTEST_REDACTED && n < s->length && n <= length; n++)
            if (memcmp(text + length - n, s->value, n) == 0)
                longest = n;
    return longest;
}
