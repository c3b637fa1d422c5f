/* The ACP shapes inside a message. They are replayed as they are, so a wrong one must not be stored. */
#include "message/message.h"

static bool has_string(const json_t *object, const char *key)
{
    return json_is_string(json_object_get(object, key));
}

static bool is_absent_or(const json_t *object, const char *key, json_type type)
{
    const json_t *value = json_get(object, key);
    return !value || json_typeof(value) == type;
}

static bool optional_fields_fit(const json_t *block)
{
    static const char *const strings[] = {"uri", "mimeType", "title", "description"};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (!is_absent_or(block, strings[i], JSON_STRING))
            return false;
    return is_absent_or(block, "size", JSON_INTEGER) && is_absent_or(block, "annotations", JSON_OBJECT) &&
           is_absent_or(block, "_meta", JSON_OBJECT);
}

const char *content_block_problem(const json_t *block)
{
    const char *type = json_get_string(block, "type");
    const json_t *resource = json_get(block, "resource");
    if (!optional_fields_fit(block) || !optional_fields_fit(resource))
        return "an optional field of a block has the wrong type";
    if (str_equal(type, "text"))
        return has_string(block, "text") ? NULL : "a text block needs a string `text`";
    if (str_equal(type, "image") || str_equal(type, "audio"))
        return has_string(block, "data") && has_string(block, "mimeType")
                   ? NULL
                   : "an image or audio block needs the strings `data` and `mimeType`";
    if (str_equal(type, "resource_link"))
        return has_string(block, "uri") && has_string(block, "name")
                   ? NULL
                   : "a resource_link block needs the strings `uri` and `name`";
    if (str_equal(type, "resource"))
        return has_string(resource, "uri") && (has_string(resource, "text") || has_string(resource, "blob"))
                   ? NULL
                   : "a resource block needs a `resource` with a `uri`, and `text` or `blob`";
    return "a block's `type` must be text, image, audio, resource_link or resource";
}

static bool is_location(const json_t *location)
{
    return has_string(location, "path") && is_absent_or(location, "line", JSON_INTEGER) &&
           json_get_int(location, "line", 0) >= 0;
}

static bool is_call_content(const json_t *item)
{
    if (json_member_is(item, "type", "diff"))
        return has_string(item, "path") && has_string(item, "newText") &&
               is_absent_or(item, "oldText", JSON_STRING);
    return json_member_is(item, "type", "content") && !content_block_problem(json_get(item, "content"));
}

static bool is_plan_entry(const json_t *entry)
{
    return has_string(entry, "content") &&
           str_is_listed(json_get_string(entry, "priority"), "high medium low") &&
           str_is_listed(json_get_string(entry, "status"), "pending in_progress completed");
}

static bool is_absent_or_list_of(const json_t *object, const char *key, bool (*fits)(const json_t *))
{
    json_each(json_get(object, key), i, item)
        if (!fits(item))
            return false;
    return is_absent_or(object, key, JSON_ARRAY);
}

const char *message_display_problem(const json_t *display)
{
    static const char kinds[] = "read edit delete move search execute think fetch switch_mode other";
    if (!json_is_object(display) || !is_absent_or(display, "title", JSON_STRING))
        return "a display must be an object whose `title` is a string";
    if (json_get(display, "kind") && !str_is_listed(json_get_string(display, "kind"), kinds))
        return "a display's `kind` must be one of ACP's tool kinds";
    if (!is_absent_or_list_of(display, "locations", is_location))
        return "a display's `locations` must be a list of {path, line?}";
    if (!is_absent_or_list_of(display, "content", is_call_content))
        return "a display's `content` must be a list of diffs and content, never a terminal";
    if (!is_absent_or_list_of(display, "entries", is_plan_entry))
        return "a display's `entries` must be a list of {content, priority, status}";
    return NULL;
}
