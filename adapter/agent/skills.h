/* Skills: folders with a SKILL.md, which are listed to the model and offered as commands. */
#pragma once
#include "config/config.h"

struct skill {
    char *name, *description, *folder, *file;
    char *root; /* of the repository that holds it, or NULL for one of the user's */
};

/* A skill that cannot be used. */
struct skill_problem {
    char *folder;
    char *text; /* a sentence for the user */
};

struct skills {
    struct skill *items; /* by name within each place */
    struct skill_problem *problems;
    size_t count, problem_count;
};

/* A nearer skill hides one of the same name. */
struct skills *skills_find(const struct config *config, const char *cwd);
void skills_free(struct skills *skills);
const struct skill *skills_named(const struct skills *skills, const char *name); /* or NULL */
/* Appends a skill's instructions, read now. */
bool skill_append_text(struct buf *out, const struct skill *skill, struct error *err);
