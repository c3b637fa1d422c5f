#include "base/json.h"

#include <math.h>
#include <string.h>

#include "base/utf8.h"

json_t *json_textn(const char *text, size_t length)
{
    if (utf8_is_valid(text, length))
        return json_stringn_nocheck(length ? text : "", length);
    AUTO_BUF struct buf clean = {0};
    utf8_append_valid(&clean, text, length);
    return json_stringn_nocheck(clean.data, clean.length);
}

json_t *json_text(const char *text)
{
    return text ? json_textn(text, strlen(text)) : NULL;
}

json_t *json_text_of(const struct buf *text)
{
    return json_textn(buf_text(text), text->length);
}

json_t *json_textf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return json_text(text);
}

json_t *json_ref(const json_t *value)
{
    return json_incref((json_t *)value);
}

json_t *json_shallow_copy(const json_t *value)
{
    return json_copy((json_t *)value);
}

json_t *json_get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

const char *json_c_string(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

json_t *json_get_stet_meta(const json_t *object, const char *key)
{
    return json_get(json_get(json_get(object, "_meta"), "stet"), key);
}

const char *json_get_string(const json_t *object, const char *key)
{
    return json_c_string(json_object_get(object, key));
}

bool json_to_int(const json_t *value, int64_t *number)
{
    double real = json_real_value(value);
    if (json_is_integer(value))
        *number = json_integer_value(value);
    else if (json_is_real(value) && real == floor(real) && fabs(real) < 9e18)
        *number = (int64_t)real;
    else
        return false;
    return true;
}

int64_t json_get_int(const json_t *object, const char *key, int64_t fallback)
{
    int64_t number;
    return json_to_int(json_object_get(object, key), &number) ? number : fallback;
}

bool json_get_bool(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

bool json_member_is(const json_t *object, const char *key, const char *text)
{
    return str_equal(json_get_string(object, key), text);
}

bool json_array_has(const json_t *array, const char *text)
{
    json_each(array, i, item)
        if (str_equal(json_c_string(item), text))
            return true;
    return false;
}

json_t *json_array_find(const json_t *array, const char *key, const char *text)
{
    json_each(array, i, item)
        if (json_member_is(item, key, text))
            return item;
    return NULL;
}

bool json_array_continues(const json_t *array, const json_t *start)
{
    json_each(start, i, item)
        if (item != json_array_get(array, i))
            return false;
    return true;
}

void json_array_catch_up(json_t *start, const json_t *array)
{
    for (size_t i = json_array_size(start); i < json_array_size(array); i++)
        json_array_append(start, json_array_get(array, i));
}

json_t *json_array_last(const json_t *array)
{
    return json_array_get(array, json_array_size(array) - 1);
}

bool json_nests_within(const json_t *value, int levels)
{
    if (levels < 0)
        return false;
    json_each(value, i, item)
        if (!json_nests_within(item, levels - 1))
            return false;
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)value, key, member)
        if (!json_nests_within(member, levels - 1))
            return false;
    return true;
}

void json_put(json_t *object, const char *key, json_t *value)
{
    if (value)
        json_object_set_new(object, key, value);
}

void buf_add_json_text(struct buf *out, const json_t *string)
{
    if (json_is_string(string))
        buf_add(out, json_string_value(string), json_string_length(string));
}
