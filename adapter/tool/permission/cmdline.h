/* Reads a shell command line far enough to judge it by rules. */
#pragma once
#include "base/buf.h"
#include "base/string_list.h"

/* One command of a chain or pipeline. */
struct cmdline_command {
    struct string_list words;    /* without quotes; at least one */
    struct string_list operands; /* those of them that are no part of a redirection */
    struct string_list written;  /* the operands as they stand in the line, quotes included */
    struct string_list targets;  /* the files that it is redirected to or from */
};

struct cmdline {
    struct cmdline_command *commands;
    size_t count;
    struct string_list documents; /* the text of its quoted here-documents, which is no part of `commands` */
    /* False once there is anything else: a substitution other than `cat` of such a text, a variable other
     * than `$?`, a group, a comment after a command, or a redirection other than to a descriptor or
     * /dev/null. */
    bool is_plain;
    bool is_understood; /* it is plain but for redirections, and surely split as a shell would */
};

struct cmdline cmdline_split(const char *text);
void cmdline_free(struct cmdline *line);
/* Appends `word`, in quotes if a shell would read anything into it. */
void cmdline_append_word(struct buf *out, const char *word);

/* By a rule's pattern. `git status *` also covers `git status` alone. */
bool cmdline_matches(const char *pattern, const char *command);
/* Whether a later word may be the real command, as after `sudo`. */
bool cmdline_is_wrapper(const char *word);
/* How many of `words`, which end in NULL, only start the program named next: `npx`, `uv run`, `python -m`. */
size_t cmdline_count_runner(char *const *words);

/* Every command that `text` may run, each as its words with spaces between them: also those inside
 * substitutions or behind `sudo`, `env`, `sh -c` and their like, and without their redirections or the
 * options before a subcommand. It errs towards too many. */
struct string_list cmdline_candidates(const char *text);
/* The commands of a line as it stands, each spelled as a candidate is. */
struct string_list cmdline_parts(const char *text);
