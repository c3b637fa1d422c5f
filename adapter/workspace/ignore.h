/* The rules of .gitignore and its like, for a walk from the top down. */
#pragma once
#include <stdbool.h>
#include <sys/queue.h>

/* From the rule that wins to the one that counts least. Zeroed, there are none. */
LIST_HEAD(ignore_rules, ignore_rule);

enum ignore_files { IGNORE_AS_GIT, IGNORE_AS_RIPGREP /* also .ignore and .rgignore */ };

/* Adds the rules of one folder. */
void ignore_read(struct ignore_rules *rules, const char *folder, enum ignore_files files);
/* Adds those of `top` and of the folders between it and `folder`. */
void ignore_read_above(struct ignore_rules *rules, const char *top, const char *folder,
                       enum ignore_files files);
/* On leaving a folder, ignore_drop takes what ignore_mark gave before it was entered. NULL drops all. */
const struct ignore_rule *ignore_mark(const struct ignore_rules *rules);
void ignore_drop(struct ignore_rules *rules, const struct ignore_rule *mark);
bool ignore_matches(const struct ignore_rules *rules, const char *path, bool is_folder);
