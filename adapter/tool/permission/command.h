/* Reads a shell command line far enough to judge it by rules. */
#pragma once
#include "base/json.h"

struct command_line {
    /* One item for each command of a chain or pipeline. */
    json_t *sources; /* its text, quotes included, with one space between words */
    json_t *words;   /* an array of its words, without quotes */
    /* False once there is anything else: a substitution, a variable, a redirection, a group, a comment. */
    bool is_plain;
};

struct command_line command_split(const char *text);
void command_line_free(struct command_line *line);

/* Every command that `text` may run, each as its words with spaces between them: also those inside
 * substitutions or behind `sudo`, `env`, `sh -c` and their like. It errs towards too many. */
json_t *command_candidates(const char *text);
/* The commands of a line as it stands, each spelled as a candidate is. A new reference. */
json_t *command_parts(const char *text);
