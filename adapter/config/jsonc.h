/* JSON files that people write: any usual encoding and line ending, comments, and trailing commas. */
#pragma once
#include "base/json.h"

/* Reads the file and checks it against `schema`, the text of a JSON Schema (see config/schema.h).
 * A file with nothing in it is an empty object. A mistake is ERR_INVALID, and names its line and key. */
json_t *jsonc_read(const char *path, const char *schema, struct error *err);
/* The same for text in memory, which messages call `name`. */
json_t *jsonc_parse(const char *name, const char *text, size_t length, const char *schema, struct error *err);

/* Sets each member of `changes` in the file's top-level object, or removes it for null, and leaves all other
 * text as it is, comments too. Creates the file if need be. One that exists must be valid. */
bool jsonc_update(const char *path, const json_t *changes, struct error *err);
