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

bool secret_is_in_variable(const char *entry)
{
    const char *equals = strchr(entry, '=');
    if (!equals || !secret_appears_in(equals + 1))
        return false;
    AUTO_FREE char *name = xmemdup(entry, (size_t)(equals - entry));
    return secret_is_among(equals, strlen(equals)) || strcasestr(name, "KEY") || strcasestr(name, "TOKEN") ||
           strcasestr(name, "SECRET") || strcasestr(name, "PASSWORD");
}

void secret_redact(struct buf *text)
{
    const struct secret *s;
    LIST_FOREACH(s, &secrets, link)
        if (s->length >= SHORTEST_REDACTED)
            secret_redact_value(text, s->value, s->length);
}

static json_t *redacted_string(const char *bytes, size_t length)
{
    AUTO_BUF struct buf text = {0};
    buf_add(&text, bytes, length);
    secret_redact(&text);
    return json_text_of(&text);
}

static bool json_holds_key(const json_t *value, int depth)
{
    if (json_is_string(value))
        return secret_is_among(json_string_value(value), json_string_length(value));
    if (depth > JSON_DEPTH_LIMIT) /* then it cannot be encoded either */
        return false;
    json_each(value, i, item)
        if (json_holds_key(item, depth + 1))
            return true;
    const char *name;
    json_t *member;
    json_object_foreach((json_t *)value, name, member)
        if (secret_is_among(name, strlen(name)) || json_holds_key(member, depth + 1))
            return true;
    return false;
}

json_t *secret_redact_json(const json_t *value)
{
    if (LIST_EMPTY(&secrets) || !json_holds_key(value, 0))
        return json_ref(value);
    if (json_is_string(value))
        return redacted_string(json_string_value(value), json_string_length(value));
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    json_each(value, i, item)
        json_array_append_new(copy, secret_redact_json(item));
    const char *name;
    json_t *member;
    json_object_foreach((json_t *)value, name, member) {
        json_auto_t *clean_name = redacted_string(name, strlen(name));
        json_put(copy, json_string_value(clean_name), secret_redact_json(member));
    }
    return copy;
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
