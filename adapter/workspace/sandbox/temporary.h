/* The folder that is a sandbox's /tmp. It is in stet's cache, so on disk and hidden from other sandboxes. */
#pragma once
#include <ev.h>

#include "base/error.h"

/* Zeroed, there is none. */
struct temporary_folder {
    char *path;
    int lock; /* tells it from one that a killed stet left behind */
};

/* Also removes those that were left behind. */
bool temporary_make(struct temporary_folder *folder, struct ev_loop *loop, const char *cache_dir,
                    struct error *err);
/* In the background. */
void temporary_remove(struct temporary_folder *folder, struct ev_loop *loop);
