#include "mcp/schema.h"

#include <string.h>

enum { DEPTH_LIMIT = 64, MERGE_LIMIT = 256 };

void mcp_schema_walk(json_t *schema, void (*visit)(json_t *schema, void *ctx), void *ctx)
{
    /* clang-format off */
    static const char *const nested[] = {
        "items", "prefixItems", "additionalItems", "contains", "unevaluatedItems", "additionalProperties",
        "propertyNames", "unevaluatedProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else"};
    /* clang-format on */
    static const char *const named[] = {"properties", "patternProperties", "dependentSchemas", "$defs",
                                        "definitions"};
    json_each(schema, i, item)
        mcp_schema_walk(item, visit, ctx);
    if (!json_is_object(schema))
        return;
    visit(schema, ctx);
    for (size_t i = 0; i < COUNT_OF(nested); i++)
        mcp_schema_walk(json_get(schema, nested[i]), visit, ctx);
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        const char *name;
        json_t *member;
        json_object_foreach(json_get(schema, named[i]), name, member)
            mcp_schema_walk(member, visit, ctx);
    }
}

/* Follows a reference such as "#/$defs/Name". Nothing outside the schema is ever fetched. */
static json_t *resolve(json_t *root, const char *reference)
{
    if (!str_starts(reference, "#/"))
        return NULL;
    AUTO_FREE char *path = xstrdup(reference + 2);
    json_t *target = root;
    for (char *rest = path; rest;)
        target = json_get(target, strsep(&rest, "/"));
    return target;
}

struct schema_merge {
    json_t *root, *properties, *required;
    int budget; /* ends a cycle of references */
};

/* Alternatives often differ in one property, such as a constant that tells them apart. */
static void merge_property(json_t *properties, const char *name, json_t *schema)
{
    json_t *known = json_get(properties, name);
    if (!known) {
        json_put(properties, name, json_is_object(schema) ? json_deep_copy(schema) : json_object());
        return;
    }
    if (!json_is_object(schema) || json_equal(known, schema))
        return;
    json_t *choices = json_object_size(known) == 1 ? json_get(known, "anyOf") : NULL;
    json_each(choices, i, choice)
        if (json_equal(choice, schema))
            return;
    if (json_is_array(choices))
        json_array_append_new(choices, json_deep_copy(schema));
    else
        json_put(properties, name, json_pack("{s:[O,o]}", "anyOf", known, json_deep_copy(schema)));
}

static void merge_part(struct schema_merge *merge, json_t *part, bool always_applies)
{
    if (!json_is_object(part) || merge->budget-- <= 0)
        return;
    const char *name;
    json_t *property;
    json_object_foreach(json_get(part, "properties"), name, property)
        merge_property(merge->properties, name, property);
    json_each(json_get(part, "required"), i, item)
        if (always_applies && json_c_string(item) && !json_array_has(merge->required, json_c_string(item)))
            json_array_append(merge->required, item);

    merge_part(merge, resolve(merge->root, json_get_string(part, "$ref")), always_applies);
    json_each(json_get(part, "allOf"), i, inner)
        merge_part(merge, inner, always_applies);
    json_each(json_get(part, "anyOf"), i, inner)
        merge_part(merge, inner, false);
    json_each(json_get(part, "oneOf"), i, inner)
        merge_part(merge, inner, false);
}

static void repair(json_t *schema, void *ctx)
{
    (void)ctx;
    bool is_array =
        json_member_is(schema, "type", "array") || json_array_has(json_get(schema, "type"), "array");
    if (is_array && !json_get(schema, "items"))
        json_put(schema, "items", json_object());
    /* Draft 3's `required: true` on a property is still written by hand. */
    if (!json_is_array(json_get(schema, "required")))
        json_object_del(schema, "required");
}

json_t *mcp_schema_for_providers(const json_t *schema)
{
    static const char *const refused_at_root[] = {"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"};
    json_auto_t *root = json_is_object(schema) ? json_deep_copy(schema) : json_object();
    if (!json_nests_within(root, DEPTH_LIMIT))
        return NULL;
    json_auto_t *required = json_array();
    struct schema_merge merge = {
        .root = root, .properties = json_object(), .required = required, .budget = MERGE_LIMIT};
    merge_part(&merge, root, true);

    for (size_t i = 0; i < COUNT_OF(refused_at_root); i++)
        json_object_del(root, refused_at_root[i]);
    json_put(root, "type", json_text("object"));
    json_put(root, "properties", merge.properties);
    if (json_array_size(required))
        json_put(root, "required", json_ref(required));
    else
        json_object_del(root, "required");
    mcp_schema_walk(root, repair, NULL);
    return json_ref(root);
}
