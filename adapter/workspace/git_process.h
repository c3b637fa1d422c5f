/* Running git to read a repository, without any program that the repository configures. It blocks, so it is
 * for a child of stet's. */
#pragma once
#include <stdio.h>
#include <sys/types.h>

/* Zeroed, there is none. */
struct git_process {
    pid_t pid;
    int in;
    FILE *out; /* NULL when there is no process */
};

/* Runs `program` in `folder` with `words`, which end in NULL. */
struct git_process git_process_start(const char *program, const char *folder, const char *const *words);
/* Closes its pipes and waits for it. */
void git_process_stop(struct git_process *process);
