/* What a path holds at one moment, as far as undo is concerned. */
#pragma once
#include "base/digest.h"
#include "base/file_time.h"
#include "base/span.h"

/* A mode is stat's kind and permissions, 0 for no file, or one of these for a file whose content was not
 * kept. Such a file is never taken for a missing one. They are stored, so their values stay. */
enum unrecorded {
    UNRECORDED_KEY = -1,
    UNRECORDED_PROTECTED = -2,
    UNRECORDED_LARGE = -3,
    UNRECORDED_IGNORED = -4,
    UNRECORDED_UNREADABLE = -5,
    UNRECORDED_TOO_MANY = -6,
    UNRECORDED_REPOSITORY = -7, /* a `.git` whose HEAD has moved */
    UNRECORDED_INTERRUPTED = -8,
};

enum {
    /* In a mode, in place of the permissions: an edit leaves them as they are, and does not note them. */
    ANY_PERMISSIONS = 1 << 16,
    PERMISSION_BITS = 07777,
    LARGEST_RECORDED_FILE = 16 * 1024 * 1024,
};

struct file_version {
    int mode;
    struct digest hash; /* of a file's bytes or a link's target; else empty */
};

/* Ends the sentence "It was left alone, because...". */
const char *version_unrecorded_reason(int mode);
int version_kind(int mode); /* S_IFREG, S_IFLNK, S_IFDIR, or 0 */
/* False if either was not recorded. */
bool version_equal(const struct file_version *a, const struct file_version *b);

/* Appends what `path` holds, without following a link, and returns its mode. Anything but a file, a link or a
 * folder counts as unreadable. */
int version_read(const char *path, size_t limit, struct buf *content);
/* `mode`, or why a file with this name and content must stay out of the store. */
int version_withhold(const char *path, int mode, const struct buf *content);
/* `content`, or a span with no `start` if a path with this mode has none. */
struct span version_content(int mode, const struct buf *content);
