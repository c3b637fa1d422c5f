/* libzstd, loaded on first use. */
#pragma once
#include <zstd.h>

#include "base/library.h"

/* clang-format off */
#define ZSTD_FUNCTIONS(X) \
    X(ZSTD_, createDStream) X(ZSTD_, decompressStream) X(ZSTD_, freeDStream) X(ZSTD_, isError)
/* clang-format on */

/* `libzstd.isError` is ZSTD_isError, and so on, once libzstd_load has succeeded. */
extern struct libzstd {
    ZSTD_FUNCTIONS(LIBRARY_POINTER)
} libzstd;

bool libzstd_load(struct error *err);
