/* A repository as a source of files' old content, which spares a first scan from copying them. It only reads,
 * and runs no program that the repository configures. It blocks, so it is for the helper process. */
#pragma once
#include <stdio.h>
#include <time.h>

#include "base/buf.h"

struct git;

/* What a file looked like when git last found it equal to `object`. */
struct git_entry {
    const char *path;     /* below the folder */
    const char *object;   /* NULL if it cannot stand for the file */
    int64_t mtime, ctime; /* nanoseconds */
    uint32_t inode, size; /* as git cuts them */
};

typedef void git_entry_fn(void *ctx, const struct git_entry *entry);

/* Visits the tracked files in and below `folder`. NULL if git is missing or refuses. */
struct git *git_open(const char *folder, git_entry_fn *visit, void *ctx);
/* Its part that reads the output of `git ls-files --stage --debug -z`, for an index of the time `written`.
 * `in` may be NULL. */
void git_read_listing(FILE *in, int64_t written, git_entry_fn *visit, void *ctx);
/* Appends the content of a file that had `size` bytes when it was equal to `object`. */
bool git_read(struct git *git, const char *object, size_t size, struct buf *out);
void git_rest(struct git *git); /* ends the process that git_read keeps */
void git_free(struct git *git);

int64_t git_nanoseconds(struct timespec time);
