/* A tool's table of parameters gives both its JSON Schema and the check of a call against it. */
#pragma once
#include "tool/run.h"

json_t *arguments_schema(const struct tool *tool); /* a new reference */
/* The `arguments` of a call as a new object, or NULL. */
json_t *arguments_parse(const json_t *call, struct error *err);
/* Also drops an optional string that is empty, which is how many models leave one out. */
bool arguments_check(const struct tool *tool, json_t *arguments, struct error *err);
