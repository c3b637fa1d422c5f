#include "pool.h"

#include <criterion/criterion.h>
#include <string.h>

#include "message/message.h"

static json_t *pool;

json_t *pooled(json_t *value)
{
    if (!pool)
        pool = json_array();
    json_array_append_new(pool, value);
    return value;
}

static void replace_all(char *text, char from, char to)
{
    while ((text = strchr(text, from)))
        *text = to;
}

json_t *pooled_json(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    replace_all(text, '\'', '"');
    json_t *value = json_parse(text, strlen(text), NULL);
    cr_assert_not_null(value, "not JSON: %s", text);
    return pooled(value);
}

const char *pooled_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return json_string_value(pooled(json_string_nocheck(text)));
}

const char *pooled_encoding(const json_t *value)
{
    if (!value)
        return "NULL";
    AUTO_FREE char *text = json_encode(value);
    replace_all(text, '"', '\'');
    return pooled_text("%s", text);
}

const char *texts_of(const json_t *messages)
{
    AUTO_BUF struct buf text = {0};
    json_each(messages, i, message) {
        buf_puts(&text, i ? " " : "");
        content_append_text(&text, json_get(message, "content"));
    }
    return messages ? pooled_text("%s", buf_text(&text)) : "NULL";
}

void pool_drain(void)
{
    json_decref(pool);
    pool = NULL;
}

void expect_text_at(const char *file, int line, const char *actual, const char *expected)
{
    cr_expect(str_equal(actual, expected), "%s:%d\n     got %.900s\nexpected %.900s", file, line,
              actual ? actual : "NULL", expected ? expected : "NULL");
}
