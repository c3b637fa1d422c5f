/* The allow rules that the user has given for one project each. They are in rules.json beside the
 * configuration, because a workspace must not be able to allow itself anything. */
#pragma once
#include "config/config.h"

/* {folder: {allow: [rule]}}, a new reference. A file that is missing is empty. */
json_t *project_rules_read(const struct config *config, struct error *err);
bool project_rules_add(const struct config *config, const char *project, const json_t *rules,
                       struct error *err);
/* `rule` may be a command's pattern alone, or NULL for all. ERR_INVALID if there is no such rule. */
bool project_rules_remove(const struct config *config, const char *project, const char *rule,
                          struct error *err);
