#include "config/schema.h"

#include <regex.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"

struct checker {
    const json_t *definitions;
    struct buf path; /* such as providers.work.baseUrl */
    const char *at;
    struct error *err;
};

static bool check(struct checker *c, const json_t *schema, const json_t *value, struct span source);

static bool must_be(struct checker *c, const char *what)
{
    if (!c->path.length)
        return fail(c->err, ERR_INVALID, "the whole must be %s.", what);
    return fail(c->err, ERR_INVALID, "\"%s\" must be %s.", c->path.data, what);
}

/* What a value of `type` looks like, if `value` is not one. */
static const char *type_mistake(const char *type, const json_t *value)
{
    int64_t number;
    if (str_equal(type, "object") && !json_is_object(value))
        return "an object, in { }";
    if (str_equal(type, "array") && !json_is_array(value))
        return "a list, in [ ]";
    if (str_equal(type, "string") && !json_c_string(value))
        return json_is_string(value) ? "free of NUL" : "a string, in quotes";
    if (str_equal(type, "integer") && !json_to_int(value, &number))
        return "a whole number";
    if (str_equal(type, "number") && !json_is_number(value))
        return "a number";
    return str_equal(type, "boolean") && !json_is_boolean(value) ? "true or false" : NULL;
}

static bool check_type(struct checker *c, const json_t *schema, const json_t *value)
{
    const json_t *types = json_get(schema, "type");
    json_each(types, i, type)
        if (!type_mistake(json_string_value(type), value))
            return true;
    const char *wanted = json_is_array(types) ? json_get_string(schema, "title")
                                              : type_mistake(json_string_value(types), value);
    return !wanted || must_be(c, wanted);
}

static bool check_enum(struct checker *c, const json_t *choices, const char *text)
{
    AUTO_BUF struct buf wanted = {0};
    json_each(choices, i, choice) {
        if (text && strcasecmp(text, json_string_value(choice)) == 0)
            return true;
        buf_printf(&wanted, "%s%s", i ? ", " : "one of ", json_string_value(choice));
    }
    return !choices || must_be(c, buf_text(&wanted));
}

static bool check_range(struct checker *c, const json_t *schema, double number)
{
    const json_t *least = json_get(schema, "minimum"), *most = json_get(schema, "maximum");
    if (!least || !most || (number >= json_number_value(least) && number <= json_number_value(most)))
        return true;
    AUTO_FREE char *wanted =
        xasprintf("from %.0f to %.0f", json_number_value(least), json_number_value(most));
    return must_be(c, wanted);
}

static bool fits_pattern(const json_t *schema, const char *text)
{
    const char *pattern = json_get_string(schema, "pattern");
    regex_t compiled;
    if (!pattern || regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return true;
    bool matches = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches;
}

static bool check_text(struct checker *c, const json_t *schema, const char *text)
{
    if ((int64_t)strlen(text) < json_get_int(schema, "minLength", 0))
        return must_be(c, "filled in or left out");
    const json_t *forbidden = json_get(schema, "not");
    if (!fits_pattern(schema, text) || (forbidden && fits_pattern(forbidden, text)))
        return must_be(c, json_get_string(schema, "title"));
    json_each(json_get(schema, "allOf"), i, part)
        if (!check_text(c, part, text))
            return false;
    return true;
}

static bool check_items(struct checker *c, const json_t *schema, const json_t *array, struct span source)
{
    size_t path_length = c->path.length, index = 0;
    struct span item;
    for (struct span_cursor cursor = span_enter(source); span_next(&cursor, NULL, &item); index++) {
        buf_printf(&c->path, "[%zu]", index);
        if (!check(c, schema, json_array_get(array, index), item))
            return false;
        buf_truncate(&c->path, path_length);
    }
    return true;
}

static bool refuse_key(struct checker *c, json_t *properties)
{
    AUTO_BUF struct buf known = {0};
    for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at))
        if (*json_object_iter_key(at) != '$')
            buf_printf(&known, "%s%s", known.length ? ", " : "", json_object_iter_key(at));
    return fail(c->err, ERR_INVALID, "unknown key \"%s\". The keys here are %s.", buf_text(&c->path),
                buf_text(&known));
}

static bool check_member(struct checker *c, const json_t *schema, const char *key, const json_t *value,
                         struct span source)
{
    json_t *properties = json_get(schema, "properties");
    const json_t *rules = json_get(properties, key);
    if (!rules)
        rules = json_get(schema, "additionalProperties");
    if (json_is_false(rules))
        return refuse_key(c, properties);
    return check_text(c, json_get(schema, "propertyNames"), key) && check(c, rules, value, source);
}

/* Makes the member `name` the place that a mistake is reported at, and gives its key. */
static json_t *enter_member(struct checker *c, size_t path_length, struct span name)
{
    AUTO_BUF struct buf key = {0};
    span_append_text(&key, (struct span){name.start - 1, name.length + 2});
    c->at = name.start;
    buf_truncate(&c->path, path_length);
    buf_printf(&c->path, "%s%s", path_length ? "." : "", buf_text(&key));
    return json_text(buf_text(&key));
}

static bool check_members(struct checker *c, const json_t *schema, const json_t *object, struct span source)
{
    size_t path_length = c->path.length;
    json_auto_t *seen = json_object();
    struct span name, member;
    /* Repeats come first: `object` has the last value of a key, which the text of the first does not match.
     */
    for (struct span_cursor cursor = span_enter(source); span_next(&cursor, &name, &member);) {
        json_auto_t *key = enter_member(c, path_length, name);
        if (json_object_get(seen, json_string_value(key)))
            return fail(c->err, ERR_INVALID, "\"%s\" is given twice.", c->path.data);
        json_put(seen, json_string_value(key), json_true());
    }
    for (struct span_cursor cursor = span_enter(source); span_next(&cursor, &name, &member);) {
        json_auto_t *key = enter_member(c, path_length, name);
        const char *text = json_string_value(key);
        if (!check_member(c, schema, text, json_object_get(object, text), member))
            return false;
    }
    buf_truncate(&c->path, path_length);
    return true;
}

static const char *missing_key(const json_t *schema, const json_t *object)
{
    json_each(json_get(schema, "required"), i, key)
        if (!json_get(object, json_string_value(key)))
            return json_string_value(key);
    return NULL;
}

static bool check_presence(struct checker *c, const json_t *schema, const json_t *object, struct span source)
{
    c->at = source.start;
    const char *missing = missing_key(schema, object);
    if (missing)
        return fail(c->err, ERR_INVALID, "\"%s%s%s\" is missing.", buf_text(&c->path),
                    c->path.length ? "." : "", missing);
    const json_t *choices = json_get(schema, "oneOf");
    size_t met = 0;
    json_each(choices, i, choice)
        met += !missing_key(choice, object);
    return !choices || met == 1 || must_be(c, json_get_string(schema, "title"));
}

static bool check(struct checker *c, const json_t *schema, const json_t *value, struct span source)
{
    const char *reference = json_get_string(schema, "$ref");
    if (reference)
        schema = json_get(c->definitions, path_name(reference));
    if (!schema)
        return true;
    c->at = source.start;
    if (!check_type(c, schema, value) || !check_enum(c, json_get(schema, "enum"), json_c_string(value)))
        return false;
    if (json_is_number(value))
        return check_range(c, schema, json_number_value(value));
    if (json_is_string(value))
        return check_text(c, schema, json_string_value(value));
    if (json_is_array(value))
        return check_items(c, json_get(schema, "items"), value, source);
    return !json_is_object(value) ||
           (check_members(c, schema, value, source) && check_presence(c, schema, value, source));
}

bool schema_check(const json_t *schema, const json_t *value, struct span source, const char **at,
                  struct error *err)
{
    struct checker c = {.definitions = json_get(schema, "$defs"), .err = err};
    bool valid = check(&c, schema, value, source);
    buf_free(&c.path);
    *at = c.at;
    return valid;
}
