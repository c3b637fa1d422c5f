/* Where the helper process finds what a file held at the last scan: in a file of copies that has no name, and
 * so goes when the process does, or in git. */
#pragma once
#include "base/error.h"
#include "workspace/snapshot/git.h"
#include "workspace/snapshot/version.h"

struct copies;

/* One version of one path. */
struct file_copy {
    int mode;
    size_t size;
    off_t offset;    /* among the copies, unless it has an `object` */
    struct git *git; /* that has it */
    char object[65];
};

struct copies *copies_new(const char *folder, struct error *err);
void copies_free(struct copies *copies);
off_t copies_size(const struct copies *copies);

/* If it cannot be written, the result's mode says so. */
struct file_copy copies_add(struct copies *copies, int mode, const struct buf *content);
/* Appends its content, and returns its mode, or UNRECORDED_UNREADABLE. */
int copies_read(const struct copies *copies, const struct file_copy *copy, struct buf *content);
