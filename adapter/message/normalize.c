/* Validation: the one table of a message's fields. */
#include "base/clock.h"
#include "base/secret.h"
#include "message/message.h"

enum { LONGEST_KEY = 1024, EVERY_ROLE = 0xff };

/* Each returns what is wrong with a value that is present, or NULL. */
typedef const char *check_fn(const json_t *value);

static const char *check_string(const json_t *value)
{
    return json_is_string(value) ? NULL : "it must be a string";
}

static const char *check_key(const json_t *value)
{
    size_t length = json_string_length(value);
    return json_c_string(value) && length && length <= LONGEST_KEY
               ? NULL
               : "it must be a string of 1 to 1,024 bytes";
}

static const char *check_object(const json_t *value)
{
    return json_is_object(value) ? NULL : "it must be an object";
}

static const char *check_boolean(const json_t *value)
{
    return json_is_boolean(value) ? NULL : "it must be true or false";
}

static const char *check_time(const json_t *value)
{
    int64_t time;
    return clock_parse(json_c_string(value), &time) ? NULL : "it must be an RFC 3339 time";
}

static const char *check_content(const json_t *value)
{
    json_each(value, i, block) {
        const char *problem = content_block_problem(block);
        if (problem)
            return problem;
    }
    return json_is_array(value) || json_is_string(value) ? NULL
                                                         : "it must be a string or a list of content blocks";
}

static const char *check_audience(const json_t *value)
{
    size_t known = (size_t)json_array_has(value, "user") + json_array_has(value, "assistant");
    return known && known == json_array_size(value) ? NULL : "it must be [\"user\"] or [\"assistant\"]";
}

static const char *check_usage(const json_t *value)
{
    static const char *const counted[] = {"inputTokens", "outputTokens", "cost"};
    const double most = 1e12; /* so that no sum can overflow */
    for (size_t i = 0; i < COUNT_OF(counted); i++) {
        const json_t *count = json_get(value, counted[i]);
        if (count &&
            (!json_is_number(count) || json_number_value(count) < 0 || json_number_value(count) > most))
            return "its counts must be numbers from 0 to 10^12";
    }
    return check_object(value);
}

static const char *check_call(const json_t *call)
{
    static const char *const strings[] = {"id", "name", "arguments"};
    const json_t *display = json_get(call, "display");
    size_t known = 0;
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        const json_t *value = json_get(call, strings[i]);
        /* A wrapped agent tells only what its call looked like. */
        if (value ? !json_is_string(value) : !display)
            return "each call must be an object with the strings `id`, `name` and `arguments`";
        known += json_object_get(call, strings[i]) != NULL;
    }
    static const char *const others[] = {"display", "providerData", "_meta"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        known += json_object_get(call, others[i]) != NULL;
    if (known != json_object_size(call))
        return "a call may have only `id`, `name`, `arguments`, `display`, `providerData` and `_meta`";
    return display ? message_display_problem(display) : NULL;
}

static const char *check_calls(const json_t *value)
{
    json_each(value, i, call) {
        const char *problem = check_call(call);
        if (problem)
            return problem;
    }
    return json_is_array(value) ? NULL : "it must be a list of calls";
}

static const struct field {
    const char *name;
    check_fn *check;      /* NULL: any value */
    unsigned allowed_for; /* bits by role */
    unsigned required_for;
} fields[] = {
    {"id", check_key, EVERY_ROLE, 0},
    {"role", check_string, EVERY_ROLE, EVERY_ROLE},
    {"content", check_content, EVERY_ROLE, EVERY_ROLE & ~(1U << ROLE_ASSISTANT)},
    {"reasoning", check_string, 1U << ROLE_ASSISTANT, 0},
    {"toolCalls", check_calls, 1U << ROLE_ASSISTANT, 0},
    {"toolCallId", check_string, 1U << ROLE_TOOL, 1U << ROLE_TOOL},
    {"isError", check_boolean, 1U << ROLE_TOOL, 0},
    {"keepFrom", check_key, 1U << ROLE_SUMMARY, 0},
    {"display", message_display_problem, EVERY_ROLE, 0},
    {"audience", check_audience, EVERY_ROLE, 0},
    {"externalId", check_key, EVERY_ROLE, 0},
    {"providerData", NULL, EVERY_ROLE, 0},
    {"stopReason", check_string, EVERY_ROLE, 0},
    {"model", check_string, EVERY_ROLE, 0},
    {"usage", check_usage, EVERY_ROLE, 0},
    {"_meta", check_object, EVERY_ROLE, 0},
    {"createdAt", check_time, EVERY_ROLE, 0},
};

json_t *message_refuse(struct error *err, size_t index, const char *field, const char *problem)
{
    error_set(err, ERR_INVALID_MESSAGE, "Message %zu has a bad `%.64s`: %s. Nothing was saved.", index, field,
              problem);
    err->number = (int64_t)index;
    error_set_name(err, field);
    return NULL;
}

static const char *unknown_field(const json_t *message)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)message, key, value) {
        /* Pages add these two, and a page may be saved back as it came. */
        bool known = json_is_null(value) || str_equal(key, "reactions") || str_equal(key, "live");
        for (size_t i = 0; i < COUNT_OF(fields) && !known; i++)
            known = str_equal(fields[i].name, key);
        if (!known)
            return key;
    }
    return NULL;
}

static const char *field_problem(const struct field *field, const json_t *value, enum role role)
{
    if (!value)
        return field->required_for & (1U << role) ? "it is missing" : NULL;
    if (!(field->allowed_for & (1U << role)))
        return "a message of this role cannot have it";
    return field->check ? field->check(value) : NULL;
}

static json_t *as_blocks(const json_t *content)
{
    if (json_is_array(content))
        return json_ref(content);
    json_t *blocks = json_array();
    json_array_append_new(blocks, content ? content_text_block(json_ref(content)) : NULL);
    return blocks;
}

json_t *message_normalize(const json_t *message, size_t index, struct error *err)
{
    enum role role;
    if (!message_parse_role(json_get_string(message, "role"), &role))
        return message_refuse(
            err, index, "role",
            "a message is an object whose role is user, assistant, tool, system or summary");
    const char *unknown = unknown_field(message);
    if (unknown)
        return message_refuse(err, index, unknown,
                              "a message has no such field (keep your own data in `_meta`)");

    json_auto_t *normal = json_object();
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        const json_t *value = json_get(message, field->name);
        const char *problem = field_problem(field, value, role);
        if (problem)
            return message_refuse(err, index, field->name, problem);
        json_put(normal, field->name, field->check == check_content ? as_blocks(value) : json_ref(value));
    }
    return secret_redact_json(normal);
}

json_t *message_normalize_all(const json_t *messages, struct error *err)
{
    static const char *const unique[] = {"id", "externalId"};
    if (!json_is_array(messages)) {
        error_set(err, ERR_INVALID, "`messages` must be a list.");
        return NULL;
    }
    json_auto_t *normal = json_array();
    json_auto_t *seen = json_pack("[{},{}]");
    json_each(messages, index, message) {
        json_t *one = message_normalize(message, index, err);
        if (!one)
            return NULL;
        json_array_append_new(normal, one);
        for (size_t u = 0; u < COUNT_OF(unique); u++) {
            const char *key = json_get_string(one, unique[u]);
            if (key && json_object_get(json_array_get(seen, u), key))
                return message_refuse(err, index, unique[u], "an earlier message has the same one");
            if (key)
                json_put(json_array_get(seen, u), key, json_true());
        }
    }
    return json_incref(normal);
}
