#include "tool/arguments.h"

#include <string.h>

static const struct {
    const char *schema, *wording;
} types[] = {
    [PARAMETER_STRING] = {"string", "a string that is not empty and holds no NUL"},
    [PARAMETER_TEXT] = {"string", "a string"},
    [PARAMETER_COUNT] = {"integer", "a whole number that is not negative"},
    [PARAMETER_SECONDS] = {"number", "a number above 0"},
    [PARAMETER_FLAG] = {"boolean", "true or false"},
    [PARAMETER_LIST] = {"array", "an array"},
};

json_t *arguments_schema(const struct tool *tool)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct tool_parameter *p = tool->parameters; p->name; p++) {
        json_t *items = p->items ? json_parse(p->items, strlen(p->items), NULL) : NULL;
        json_put(properties, p->name,
                 json_pack("{s:s, s:s*, s:o*}", "type", types[p->type].schema, "description", p->description,
                           "items", items));
        if (p->required)
            json_array_append_new(required, json_string(p->name));
    }
    return json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties, "required", required);
}

json_t *arguments_parse(const json_t *call, struct error *err)
{
    const json_t *text = json_get(call, "arguments");
    json_t *arguments =
        json_parse(json_is_string(text) ? json_string_value(text) : "", json_string_length(text), err);
    if (json_is_object(arguments))
        return arguments;
    error_set(err, ERR_INVALID, "The arguments are not %s, so nothing was run. Call the tool again.",
              arguments ? "a JSON object" : "valid JSON");
    json_decref(arguments);
    return NULL;
}

static bool has_type(const json_t *value, enum parameter_type type)
{
    int64_t number;
    switch (type) {
    case PARAMETER_STRING:
        return json_c_string(value) && json_string_length(value);
    case PARAMETER_TEXT:
        return json_is_string(value);
    case PARAMETER_COUNT:
        return json_to_int(value, &number) && number >= 0;
    case PARAMETER_SECONDS:
        return json_number_value(value) > 0;
    case PARAMETER_FLAG:
        return json_is_boolean(value);
    case PARAMETER_LIST:
        return json_is_array(value);
    }
    return false;
}

bool arguments_check(const struct tool *tool, json_t *arguments, struct error *err)
{
    for (const struct tool_parameter *p = tool->parameters; p->name; p++) {
        if (!p->required && json_member_is(arguments, p->name, ""))
            json_object_del(arguments, p->name);
        const json_t *value = json_get(arguments, p->name);
        if (value ? !has_type(value, p->type) : p->required)
            return fail(err, ERR_INVALID, "The argument `%s` of %s %s %s, so nothing was run.", p->name,
                        tool->name, value ? "must be" : "is missing: it must be", types[p->type].wording);
    }
    return true;
}
