/* A tool's table of parameters gives both its JSON Schema and the reading of a call. Models bring the habits
 * of other agents' tools, so what is plainly meant is understood, and everything else is refused. */
#pragma once
#include "tool/run.h"

json_t *arguments_schema(const struct tool *tool); /* a new reference */
/* The `arguments` of a call as a new object, under the tool's own names and types, or NULL. */
json_t *arguments_read(const struct tool *tool, const json_t *call, struct error *err);
/* For a tool's `adapt`: sets a member and takes the reference, unless the call gave it another value. */
bool arguments_set(json_t *arguments, const char *name, json_t *value, struct error *err);
