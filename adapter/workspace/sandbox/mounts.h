/* What a sandboxed command sees of the file system, beyond all of it being readable. */
#pragma once
#include "base/error.h"
#include "base/string_list.h"

/* Of two for one path, the later wins. */
enum mount_kind {
    MOUNT_PRIVATE,  /* /tmp, in whose place is the sandbox's own */
    MOUNT_SHOWN,    /* readable, though in /tmp */
    MOUNT_CACHE,    /* takes writes, and forgets them */
    MOUNT_READABLE, /* though in /tmp or in a hidden folder */
    MOUNT_WRITABLE,
    MOUNT_FROZEN, /* read-only, though in a writable folder */
    MOUNT_HIDDEN,
};

/* Zeroed, it is empty. */
struct mounts {
    struct mount_point *points;
    size_t count;
};

/* Follows links, and ignores NULL and what does not exist: a mount there would create it. */
void mounts_add(struct mounts *mounts, const char *path, enum mount_kind kind);
void mounts_free(struct mounts *mounts);

/* Appends bubblewrap's arguments, and to `writable` the folders that take writes. `temporary` stands in for
 * MOUNT_PRIVATE. Fails if there are too many. */
bool mounts_write(struct mounts *mounts, const char *temporary, struct string_list *arguments,
                  struct string_list *writable, struct error *err);
