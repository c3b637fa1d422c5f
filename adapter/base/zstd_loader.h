/* libzstd, loaded on first use: only an import needs it, and every start would pay for linking it. */
#pragma once
#include <zstd.h>

#include "base/error.h"

/* Each is the function of that name after ZSTD_, once libzstd_load has succeeded. */
extern struct libzstd {
    __typeof__(ZSTD_createDStream) *createDStream;
    __typeof__(ZSTD_decompressStream) *decompressStream;
    __typeof__(ZSTD_freeDStream) *freeDStream;
    __typeof__(ZSTD_isError) *isError;
} libzstd;

bool libzstd_load(struct error *err);
