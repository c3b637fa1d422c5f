/* Reads a shell command line far enough to judge it by rules. */
#pragma once
#include "base/buf.h"
#include "base/string_list.h"

/* One command of a chain or pipeline. */
struct cmdline_command {
    char *source;             /* its text, quotes included, with one space between words */
    struct string_list words; /* without quotes; at least one */
};

struct cmdline {
    struct cmdline_command *commands;
    size_t count;
    /* False once there is anything else: a substitution, a variable, a redirection, a group, a comment. */
    bool is_plain;
};

struct cmdline cmdline_split(const char *text);
void cmdline_free(struct cmdline *line);
/* Appends `word`, in quotes if a shell would read anything into it. */
void cmdline_append_word(struct buf *out, const char *word);

/* Every command that `text` may run, each as its words with spaces between them: also those inside
 * substitutions or behind `sudo`, `env`, `sh -c` and their like. It errs towards too many. */
struct string_list cmdline_candidates(const char *text);
/* The commands of a line as it stands, each spelled as a candidate is. */
struct string_list cmdline_parts(const char *text);
