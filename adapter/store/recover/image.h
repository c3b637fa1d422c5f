/* A private copy of a store's file, with its write-ahead log played into it. SQLite never sees the original,
 * since merely opening a database may write to it and to the files beside it. */
#pragma once
#include "base/error.h"
#include "base/json_span.h"

struct image {
    struct span file; /* mapped; what the disk could not read is zeros */
    size_t page_size;
    bool log_is_damaged; /* then some pages may be older than they should be */
};

enum image_log { WITH_LOG, WITHOUT_LOG };

/* Keeps writers out while it copies. `scratch` is a free name on a disk with room, and is free again after.
 */
bool image_take(struct image *image, const char *path, enum image_log log, const char *scratch,
                struct error *err);
void image_free(struct image *image); /* accepts a zeroed one */
