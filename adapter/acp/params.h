/* Reading a request's parameters. Each failure is ERR_INVALID, and names the parameter. Null counts as
 * absent. */
#pragma once
#include "base/json.h"

enum presence { OPTIONAL, REQUIRED };

/* An absent optional one leaves the result as it was. */
bool param_string(const json_t *params, const char *key, enum presence presence, const char **text,
                  struct error *err);
bool param_count(const json_t *params, const char *key, enum presence presence, int64_t least,
                 int64_t *number, struct error *err);
/* Always optional. */
bool param_flag(const json_t *params, const char *key, bool *flag, struct error *err);
/* An absolute path. */
bool param_path(const json_t *params, const char *key, enum presence presence, const char **path,
                struct error *err);
/* `additionalDirectories`, as a list of absolute paths or NULL for none. */
bool param_directories(const json_t *params, const json_t **directories, struct error *err);
/* `prompt`, as a list of valid content blocks. See `takes_any_block` in struct backend. */
bool param_prompt(const json_t *params, bool takes_any_block, struct error *err);
