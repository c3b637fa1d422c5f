/* libzstd, loaded on first use. */
#pragma once
#include <zstd.h>

#include "base/library.h"

/* clang-format off */
#define ZSTD_FUNCTIONS(X) \
    X(ZSTD_, createDStream) X(ZSTD_, decompressStream) X(ZSTD_, freeDStream) X(ZSTD_, isError) \
    X(ZSTD_, createCCtx) X(ZSTD_, CCtx_setParameter) X(ZSTD_, CCtx_refPrefix) X(ZSTD_, compress2) X(ZSTD_, freeCCtx) \
    X(ZSTD_, createDCtx) X(ZSTD_, DCtx_refPrefix) X(ZSTD_, getFrameContentSize) X(ZSTD_, decompressDCtx)
/* clang-format on */

/* `libzstd.isError` is ZSTD_isError, and so on, once libzstd_load has succeeded. */
extern struct libzstd {
    ZSTD_FUNCTIONS(LIBRARY_POINTER)
} libzstd;

bool libzstd_load(struct error *err);
