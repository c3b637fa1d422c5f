/* Putting one version of a path in the place of another. It blocks, so it is for the helper process. */
#pragma once
#include "base/error.h"
#include "base/json_span.h"
#include "workspace/snapshot/version.h"

/* What `path` holds. Appends the content, of at most `limit` bytes. */
struct file_version swap_look(const char *path, size_t limit, struct buf *content);

/* Whether no link leads to its folder, which could then be anywhere. */
bool swap_is_direct(const char *path, struct error *err);

struct swap {
    struct file_version expected, wanted; /* of one kind, unless one of them is no file */
    struct span content;                  /* of `wanted` */
    struct file_version final;            /* where a later swap will take the path, or `wanted` again */
};

/* Makes `path` hold `wanted`, but only if it holds `expected`. If it holds `wanted` or `final` already, it
 * stays as it is. It never goes through a link to a folder, and removes only an empty folder. An error is a
 * phrase such as "it is not empty". Doing it again finishes one that was killed. */
bool swap_version(const char *path, const struct swap *swap, bool *has_changed, struct error *err);
