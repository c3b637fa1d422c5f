#include "base/secret.h"

#include <string.h>

enum { SHORTEST_REDACTED = 12 };

static struct secret {
    struct secret *next;
    char *value;
    size_t length;
} * secrets;

void secret_register(const char *value)
{
    if (!value || !*value)
        return;
    for (const struct secret *s = secrets; s; s = s->next)
        if (str_equal(s->value, value))
            return;
    struct secret *added = xmalloc(sizeof *added);
    *added = (struct secret){.next = secrets, .value = xstrdup(value), .length = strlen(value)};
    secrets = added;
}

bool secret_appears_in(const char *text)
{
    for (const struct secret *s = secrets; s; s = s->next)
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
    for (const struct secret *s = secrets; s && length; s = s->next)
        if (s->length >= SHORTEST_REDACTED && memmem(bytes, length, s->value, s->length))
            return true;
    return false;
}

void secret_redact(struct buf *text)
{
    for (const struct secret *s = secrets; s; s = s->next)
        if (s->length >= SHORTEST_REDACTED)
            secret_redact_value(text, s->value, s->length);
}

size_t secret_partial_tail(const char *text, size_t length)
{
    size_t longest = 0;
    for (const struct secret *s = secrets; s; s = s->next)
        for (size_t n = longest + 1; s->length >= SHORTEST_REDACTED && n < s->length && n <= length; n++)
            if (memcmp(text + length - n, s->value, n) == 0)
                longest = n;
    return longest;
}
