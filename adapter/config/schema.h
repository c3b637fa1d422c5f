/* Checks a value against a JSON Schema, so that the published schema is the only list of settings.
 * It knows the keywords that stet's schemas use: $ref (into $defs), type, enum (in any letter case), minimum,
 * maximum, minLength, pattern, items, properties, additionalProperties, propertyNames, required, oneOf
 * between `required` lists, and for strings allOf and the `not` of a pattern. A `title` says what a pattern,
 * a list of types or a oneOf asks for. */
#pragma once
#include "base/json.h"
#include "base/json_span.h"

/* `source` is the text that `value` was parsed from. On failure `*at` points to the mistake in it.
 * A key given twice and a NUL in a string are mistakes too. */
bool schema_check(const json_t *schema, const json_t *value, struct span source, const char **at,
                  struct error *err);
