/* A command line that is only a program and its arguments, such as `git status`. Bash takes longer to start
 * than many of those take to run, so stet starts the program itself, as make does. Whatever bash might do
 * otherwise is not plain. */
#pragma once
#include "base/string_list.h"

struct plain_command {
    char *program; /* the file that bash would find */
    struct string_list words;
    struct string_list environment; /* with PWD and `_`, which bash would have set */
};

/* Fills a zeroed `command`, which is to be freed either way. `folder` has its links resolved. */
bool plain_command_prepare(struct plain_command *command, const char *line, const char *folder);
void plain_command_free(struct plain_command *command);
