/* The last known state of every path in the workspace, and the scan that finds what has changed since. It
 * blocks, so it is for the helper process. */
#pragma once
#include "base/string_list.h"
#include "workspace/snapshot/journal.h"

struct scanner;

struct scanner_options {
    const struct string_list *roots; /* with links resolved; the first is the working folder */
    const char *store;               /* it and the files that are named after it are left out */
    const char *scratch;             /* a folder for the copies */
};

/* Borrows what `options` points to. */
struct scanner *scanner_new(const struct scanner_options *options, struct error *err);
void scanner_free(struct scanner *scanner); /* accepts NULL */
/* Whether its copies have grown so much that a new scanner should take its place. */
bool scanner_is_worn(const struct scanner *scanner);
/* Whether a path lies in an ignored folder of the working folder, where the scan may not see it. */
bool scanner_is_in_ignored(const struct scanner *scanner, const char *path);

/* Brings the scanner up to date, and writes what differed to `journal`, unless that is NULL. `uncovered` gets
 * a sentence if files were too large or too many to copy. Fails with ERR_TOO_LARGE for a folder that cannot
 * be walked quickly; the scanner can then only be freed. */
bool scanner_scan(struct scanner *scanner, struct journal *journal, struct buf *uncovered, struct error *err);
