#include "tool/arguments.h"

#include <ctype.h>
#include <string.h>

#include "tool/permission/cmdline.h"

/* What other agents' tools take as a note for the user. */
static const char notes[] = "description explanation justification reason instruction summary";

static const struct {
    const char *schema, *wording;
} types[] = {
    [PARAMETER_STRING] = {"string", "a string that is not empty and holds no NUL"},
    [PARAMETER_COMMAND] = {"string", "a string that is not empty and holds no NUL"},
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
        if (p->is_unlisted)
            continue;
        json_t *items = p->items ? json_parse(p->items, strlen(p->items), NULL) : NULL;
        json_put(properties, p->name,
                 json_pack("{s:s, s:s*, s:o*}", "type", types[p->type].schema, "description", p->description,
                           "items", items));
        if (p->required)
            json_array_append_new(required, json_string(p->name));
    }
    return json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties, "required", required);
}

/* filePath, file_path and --file-path are one name. In a short option such as -C, case matters. */
static char *fold(const char *name)
{
    if (name[0] == '-' && name[1] && !name[2])
        return xstrdup(name);
    char *folded = xstrdup(name), *to = folded;
    for (; *name; name++)
        if (*name != '_' && *name != '-')
            *to++ = (char)tolower((unsigned char)*name);
    *to = '\0';
    return folded;
}

static bool is_among(const char *name, const char *names)
{
    AUTO_FREE char *wanted = fold(name), *list = xstrdup(names);
    for (char *rest = list, *item; (item = strsep(&rest, " "));) {
        AUTO_FREE char *folded = fold(item);
        if (str_equal(folded, wanted))
            return true;
    }
    return false;
}

static const struct tool_parameter *find_parameter(const struct tool *tool, const char *name)
{
    for (const struct tool_parameter *p = tool->parameters; p->name; p++)
        if (is_among(name, p->name) || is_among(name, p->aliases))
            return p;
    return NULL;
}

static bool changes_nothing(const struct tool *tool, const char *name, const json_t *value)
{
    AUTO_FREE char *text = json_is_string(value) ? xstrdup(json_string_value(value)) : json_encode(value);
    AUTO_FREE char *setting = xasprintf("%s=%s", name, text);
    return is_among(name, notes) || is_among(name, tool->ignored) || is_among(setting, tool->ignored);
}

/* Codex's models give a command as its words, usually ["bash", "-lc", line]. */
static json_t *line_of_words(const json_t *words)
{
    const char *program = json_c_string(json_array_get(words, 0));
    const char *option = json_c_string(json_array_get(words, 1));
    if (json_array_size(words) == 3 && str_equal(program, "bash") && option && is_among(option, "-c -lc"))
        return json_ref(json_array_get(words, 2));
    AUTO_BUF struct buf line = {0};
    json_each(words, i, item) {
        const char *word = json_c_string(item);
        if (!word)
            return NULL;
        buf_puts(&line, i ? " " : "");
        cmdline_append_word(&line, word);
    }
    return json_text_of(&line);
}

/* Small models put numbers, flags and lists in quotes. A new reference, or NULL. */
static json_t *convert(const json_t *value, enum parameter_type type)
{
    if (type == PARAMETER_COMMAND && json_is_array(value))
        return line_of_words(value);
    const char *text = json_c_string(value);
    if (!text || str_equal(types[type].schema, "string"))
        return json_ref(value);
    AUTO_FREE char *literal = type == PARAMETER_FLAG ? fold(text) : xstrdup(text); /* Python's "True" */
    return json_parse(literal, strlen(literal), NULL);
}

static bool has_type(const json_t *value, enum parameter_type type)
{
    int64_t number;
    switch (type) {
    case PARAMETER_STRING:
    case PARAMETER_COMMAND:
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

bool arguments_set(json_t *arguments, const char *name, json_t *value, struct error *err)
{
    const json_t *known = json_get(arguments, name);
    bool conflicts = json_is_number(known) ? json_number_value(known) != json_number_value(value)
                                           : known && !json_equal(known, value);
    json_put(arguments, name, value);
    return !conflicts || fail(err, ERR_INVALID,
                              "The arguments give `%s` two values, so nothing was run. Give it once.", name);
}

static bool fail_unknown(const struct tool *tool, const char *name, struct error *err)
{
    AUTO_BUF struct buf known = {0};
    for (const struct tool_parameter *p = tool->parameters; p->name; p++)
        if (!p->is_unlisted)
            buf_printf(&known, "%s`%s`", known.length ? ", " : "", p->name);
    return fail(err, ERR_INVALID, "%s has no argument `%.100s`, so nothing was run. It takes %s.", tool->name,
                name, buf_text(&known));
}

static bool take_member(const struct tool *tool, json_t *arguments, const char *name, const json_t *given,
                        struct error *err)
{
    const struct tool_parameter *p = find_parameter(tool, name);
    bool is_left_out = json_is_null(given) || (p && !p->required && str_equal(json_c_string(given), ""));
    if (is_left_out)
        return true;
    if (!p)
        return changes_nothing(tool, name, given) || fail_unknown(tool, name, err);
    json_auto_t *value = convert(given, p->type);
    if (!has_type(value, p->type))
        return fail(err, ERR_INVALID, "The argument `%.100s` of %s must be %s, so nothing was run.", name,
                    tool->name, types[p->type].wording);
    return arguments_set(arguments, p->name, json_ref(value), err);
}

/* json_parse would keep the last value, and so drop half of two calls that a model ran together. */
static bool repeats_a_name(const json_t *text)
{
    json_error_t error;
    json_auto_t *value = json_loadb(json_string_value(text), json_string_length(text),
                                    JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    return !value && json_error_code(&error) == json_error_duplicate_key;
}

static json_t *parse_object(const json_t *text, struct error *err)
{
    json_auto_t *value =
        json_parse(json_is_string(text) ? json_string_value(text) : "", json_string_length(text), err);
    if (json_is_object(value) && repeats_a_name(text)) {
        error_set(err, ERR_INVALID,
                  "The arguments give one name twice, so nothing was run. Make a call for each.");
        return NULL;
    }
    if (json_is_object(value))
        return json_ref(value);
    if (json_is_string(value)) /* encoded twice */
        return parse_object(value, err);
    error_set(err, ERR_INVALID, "The arguments are not %s, so nothing was run. Call the tool again.",
              value ? "a JSON object" : "valid JSON");
    return NULL;
}

json_t *arguments_read(const struct tool *tool, const json_t *call, struct error *err)
{
    json_auto_t *given = parse_object(json_get(call, "arguments"), err);
    if (!given || tool == &builtin_mcp) /* a server checks its own */
        return json_ref(given);
    json_auto_t *arguments = json_object();
    const char *name;
    json_t *value;
    json_object_foreach(given, name, value)
        if (!take_member(tool, arguments, name, value, err))
            return NULL;
    if (tool->adapt && !tool->adapt(arguments, err))
        return NULL;
    for (const struct tool_parameter *p = tool->parameters; p->name; p++) {
        if (p->required && !json_get(arguments, p->name)) {
            error_set(err, ERR_INVALID,
                      "The argument `%s` of %s is missing: it must be %s, so nothing was run.", p->name,
                      tool->name, types[p->type].wording);
            return NULL;
        }
    }
    return json_ref(arguments);
}
