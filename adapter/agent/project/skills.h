/* Skills: folders with a SKILL.md, which are listed to the model and offered as commands. Claude Code's
 * command files and /init are skills too, for the user alone. */
#pragma once
#include "config/config.h"

struct skill {
    char *name, *description, *hint;
    char *folder; /* NULL for a command */
    char *file;   /* NULL for /init */
    char *root;   /* of the repository that holds it, or NULL for one of the user's */
    bool is_for_user_only;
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
/* Appends a skill's instructions, read now, with the user's `arguments` where it has a place for them. */
bool skill_append_text(struct buf *out, const struct skill *skill, const char *arguments, struct error *err);
