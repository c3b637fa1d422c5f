/* Which items of a new sequence are which of an old one. */
#pragma once
#include "base/mem.h"

#define ALIGN_NONE SIZE_MAX

struct sequence {
    const int64_t *keys;
    size_t count;
};

/* For each new item, the index of an old one with the same key, or ALIGN_NONE. The indexes rise. Takes n log
 * n time, and so may miss some of the repeated items where much has moved. The caller frees the result. */
size_t *align_sequences(struct sequence old, struct sequence new);
