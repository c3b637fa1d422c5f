/* Whether two messages say the same. */
#include <string.h>

#include "base/digest.h"
#include "message/message.h"

/* `false`, "" and [] say the same as leaving a field out. */
static const json_t *unless_empty(const json_t *value)
{
    bool empty = json_is_false(value) || json_is_null(value) ||
                 (json_is_string(value) && !json_string_length(value)) ||
                 (json_is_array(value) && !json_array_size(value));
    return empty ? NULL : value;
}

/* Unlike json_equal, holds 1.0 equal to 1: JavaScript peers turn the one into the other. */
static bool same_value(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
        return json_number_value(a) == json_number_value(b);
    if (!json_is_object(a) && !json_is_array(a))
        return a == b || json_equal(a, b);
    if (!b || json_typeof(a) != json_typeof(b) || json_array_size(a) != json_array_size(b) ||
        json_object_size(a) != json_object_size(b))
        return false;
    json_each(a, i, item)
        if (!same_value(item, json_array_get(b, i)))
            return false;
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)a, key, member)
        if (!same_value(member, json_object_get(b, key)))
            return false;
    return true;
}

/* These say which message it is, and not what it says. */
static bool is_identity(const char *field)
{
    return str_equal(field, "id") || str_equal(field, "createdAt");
}

static bool is_in_outline(const char *field)
{
    return is_identity(field) || str_equal(field, "role") || str_equal(field, "content") ||
           str_equal(field, "toolCalls") || str_equal(field, "toolCallId");
}

/* Whether `whole` has each field of `part` that is not skipped. */
static bool has_fields_of(const json_t *whole, const json_t *part, bool (*skips)(const char *field))
{
    const char *field;
    json_t *value;
    json_object_foreach((json_t *)part, field, value)
        if (!skips(field) && unless_empty(value) && !same_value(value, json_get(whole, field)))
            return false;
    return true;
}

/* Pages add two fields of their own. */
static bool is_no_content(const char *field)
{
    return is_identity(field) || str_equal(field, "reactions") || str_equal(field, "live");
}

bool message_equal(const json_t *a, const json_t *b)
{
    return has_fields_of(a, b, is_no_content) && has_fields_of(b, a, is_no_content);
}

static bool is_outline_or_name(const char *field)
{
    return is_in_outline(field) || str_equal(field, "externalId");
}

static bool has_place_in_chat(const char *field)
{
    return is_outline_or_name(field) || str_equal(field, "reasoning") || str_equal(field, "_meta");
}

/* A caller cannot be asked to repeat what stet added, but what it gave and now leaves out, it has removed. */
static bool removes_a_field(const json_t *whole, const json_t *part)
{
    const json_t *meta = json_get(whole, "_meta");
    if (!json_get(meta, "stet") && has_fields_of(NULL, whole, has_place_in_chat))
        return !has_fields_of(part, whole, is_outline_or_name);
    return json_get(meta, "openai") && !json_get(part, "_meta");
}

bool message_covers(const json_t *whole, const json_t *part)
{
    return has_fields_of(whole, part, is_in_outline) && !removes_a_field(whole, part);
}

bool message_is_outline(const json_t *message)
{
    return message_covers(NULL, message);
}

/* The finalizer of SplitMix64, over two hashes whose order matters. */
static uint64_t mix(uint64_t first, uint64_t second)
{
    uint64_t bits = first * UINT64_C(0x9e3779b97f4a7c15) + second + 1;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static uint64_t hash_value(const json_t *value);

/* Members are summed, since their order means nothing. */
static uint64_t hash_member(const char *name, const json_t *value)
{
    return mix((uint64_t)digest_checksum(name, strlen(name)), hash_value(value));
}

static uint64_t hash_value(const json_t *value)
{
    int64_t whole;
    uint64_t hash = 0;
    const char *name;
    json_t *member;
    if (json_is_string(value))
        return mix('s', (uint64_t)digest_checksum(json_string_value(value), json_string_length(value)));
    if (json_to_int(value, &whole))
        return mix('i', (uint64_t)whole);
    if (json_is_real(value)) {
        memcpy(&hash, &(double){json_real_value(value)}, sizeof hash);
        return mix('r', hash);
    }
    json_each(value, i, item)
        hash = mix(hash, hash_value(item));
    json_object_foreach((json_t *)value, name, member)
        hash += hash_member(name, member);
    return mix(json_is_array(value)    ? 'a'
               : json_is_object(value) ? 'o'
               : json_is_null(value)   ? 'n'
                                       : 'b',
               hash + json_is_true(value));
}

int64_t message_fingerprint(const json_t *message)
{
    uint64_t hash = 0;
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)message, name, value)
        if (unless_empty(value) && !is_identity(name) && !str_equal(name, "keepFrom"))
            hash += hash_member(name, value);
    return (int64_t)hash;
}

static uint64_t hash_call(const json_t *call)
{
    const json_t *text = json_get(call, "arguments");
    json_auto_t *arguments = json_parse(json_string_value(text), json_string_length(text), NULL);
    return mix(mix(hash_value(json_get(call, "id")), hash_value(json_get(call, "name"))),
               hash_value(arguments ? arguments : text));
}

int64_t message_outline_fingerprint(const json_t *message)
{
    uint64_t hash = mix(message_role(message), hash_value(json_get(message, "toolCallId")));
    AUTO_BUF struct buf text = {0};
    json_each(json_get(message, "content"), i, block) {
        if (json_member_is(block, "type", "text"))
            buf_add_json_text(&text, json_get(block, "text"));
        else /* with its place in the text */
            hash = mix(mix(hash, text.length),
                       hash_value(json_get(block, "data") ? json_get(block, "data") : block));
    }
    json_each(json_get(message, "toolCalls"), i, call)
        hash = mix(hash, hash_call(call));
    return (int64_t)mix(hash, (uint64_t)digest_checksum(buf_text(&text), text.length));
}
