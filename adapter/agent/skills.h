/* Skills: folders with a SKILL.md, which are listed to the model and offered as commands. */
#pragma once
#include "config/config.h"

/* [{name, description, folder, file, root?}], by name within each place. A nearer skill hides one of the same
 * name. */
json_t *skills_find(const struct config *config, const char *cwd);
/* {folder: a sentence for the user} for each skill that cannot be used. */
json_t *skills_find_problems(const struct config *config, const char *cwd);
/* Appends a skill's instructions, read now. */
bool skill_append_text(struct buf *out, const json_t *skill, struct error *err);
