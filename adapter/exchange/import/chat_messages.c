#include "exchange/import/chat_messages.h"

#include "exchange/import/foreign.h"
#include "message/message.h"

static const struct role_mapping {
    const char *name;
    enum role role;
    const char *answers; /* the field that names the call, for a result */
} roles[] = {
    {"user", ROLE_USER, NULL},        {"assistant", ROLE_ASSISTANT, NULL}, {"system", ROLE_SYSTEM, NULL},
    {"developer", ROLE_SYSTEM, NULL}, {"tool", ROLE_TOOL, "tool_call_id"}, {"function", ROLE_TOOL, "name"},
};

static const struct role_mapping *role_of(const json_t *message)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (json_member_is(message, "role", roles[i].name))
            return &roles[i];
    return NULL;
}

/* NULL if it is no call. Ollama and others give the arguments as an object. */
static json_t *convert_call(const json_t *id, const json_t *body)
{
    const json_t *name = json_get(body, "name"),
                 *given = json_get(body, json_get(body, "input") ? "input" : "arguments");
    if (!json_is_string(id) || !json_is_string(name))
        return NULL;
    AUTO_FREE char *encoded = given && !json_is_string(given) ? json_encode(given) : NULL;
    return json_pack("{s:O,s:O,s:o}", "id", id, "name", name, "arguments",
                     json_is_string(given) ? json_ref(given) : json_text(encoded ? encoded : ""));
}

/* Returns the field that is wrong, or NULL. */
static const char *convert_calls(const json_t *given, json_t *calls)
{
    const json_t *list = json_get(given, "tool_calls"), *older = json_get(given, "function_call");
    if (list && !json_is_array(list))
        return "tool_calls";
    json_each(list, i, call)
        if (json_array_append_new(
                calls, convert_call(json_get(call, "id"),
                                    json_get(call, json_get(call, "custom") ? "custom" : "function"))))
            return "tool_calls";
    /* The older form has no ids, and its result names the function. */
    return older && json_array_append_new(calls, convert_call(json_get(older, "name"), older))
               ? "function_call"
               : NULL;
}

static bool is_converted(const char *field, const json_t *value, const struct role_mapping *role)
{
    if (str_equal(field, "role") || str_equal(field, "content") || str_equal(field, role->answers))
        return true;
    if (role->role != ROLE_ASSISTANT)
        return false;
    return str_equal(field, "tool_calls") || str_equal(field, "function_call") ||
           (json_is_string(value) && (str_equal(field, "refusal") || str_equal(field, "reasoning_content")));
}

static void keep_other_fields(const json_t *given, const struct role_mapping *role, json_t *message)
{
    json_auto_t *others = NULL;
    const char *field;
    json_t *value;
    json_object_foreach((json_t *)given, field, value) {
        if (is_converted(field, value, role) || json_is_null(value) ||
            (json_is_array(value) && !json_array_size(value)))
            continue;
        const bool is_reasoning =
            role->role == ROLE_ASSISTANT && str_equal(field, "reasoning") && json_is_string(value);
        const bool is_ours = str_equal(field, "id") || str_equal(field, "externalId") ||
                             str_equal(field, "createdAt") || str_equal(field, "_meta") || is_reasoning;
        if (!is_ours && !others)
            others = json_object();
        json_object_set(is_ours ? message : others, field, value);
    }
    const json_t *meta = json_get(message, "_meta");
    if (others && (!meta || json_is_object(meta))) {
        json_put(message, "_meta", meta ? json_shallow_copy(meta) : json_object());
        json_object_set(json_get(message, "_meta"), "openai", others);
    }
}

static bool convert_reply(const json_t *given, size_t index, json_t *message, struct error *err)
{
    json_auto_t *calls = json_array();
    const char *wrong = convert_calls(given, calls);
    if (wrong)
        return message_refuse(err, index, wrong, "each call needs an `id`, and a `function` with a `name`");
    if (json_array_size(calls))
        json_object_set(message, "toolCalls", calls);
    const json_t *refusal = json_get(given, "refusal"), *reasoning = json_get(given, "reasoning_content");
    if (json_string_length(refusal))
        json_array_append_new(json_get(message, "content"), content_text_block(json_ref(refusal)));
    if (json_string_length(reasoning))
        json_put(message, "reasoning", json_ref(reasoning));
    return true;
}

static json_t *convert(const json_t *given, size_t index, struct error *err)
{
    const struct role_mapping *role = role_of(given);
    if (!role)
        return message_refuse(
            err, index, "role",
            "a message is an object whose role is system, developer, user, assistant, tool or function");
    const json_t *content = json_get(given, "content");
    const bool may_be_empty = role->role == ROLE_ASSISTANT || role->role == ROLE_TOOL;
    if (content ? !json_is_string(content) && !json_is_array(content) : !may_be_empty)
        return message_refuse(err, index, "content", "it must be a string or a list of parts");
    if (role->answers && !json_is_string(json_get(given, role->answers)))
        return message_refuse(err, index, role->answers, "it must be a string that names the call");

    json_auto_t *message = json_object();
    json_put(message, "role", json_string(message_role_name(role->role)));
    json_put(message, "content", foreign_content(content));
    if (role->answers)
        json_put(message, "toolCallId", json_ref(json_get(given, role->answers)));
    keep_other_fields(given, role, message);
    return role->role != ROLE_ASSISTANT || convert_reply(given, index, message, err) ? json_incref(message)
                                                                                     : NULL;
}

json_t *chat_messages_convert(const json_t *messages, struct error *err)
{
    json_auto_t *converted = json_array();
    json_each(messages, i, message)
        if (json_array_append_new(converted, convert(message, i, err)) != 0)
            return NULL;
    return json_incref(converted);
}
