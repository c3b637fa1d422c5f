#include "base/zstd_loader.h"

#include <dlfcn.h>

struct libzstd libzstd;

#define FIND(library, name) ((*(void **)&libzstd.name = dlsym(library, "ZSTD_" #name)) != NULL)

bool libzstd_load(struct error *err)
{
    static void *library;
    if (!library)
        library = dlopen("libzstd.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        library = dlopen("libzstd.1.dylib", RTLD_LAZY | RTLD_LOCAL);
    if (library && FIND(library, createDStream) && FIND(library, decompressStream) &&
        FIND(library, freeDStream) && FIND(library, isError))
        return true;
    return fail(err, ERR_SYSTEM,
                "Cannot load libzstd to read a .zst file. Install it (on Debian: libzstd1).");
}
