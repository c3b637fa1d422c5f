#include "base/zstd_loader.h"

struct libzstd libzstd;

#define SYMBOL(prefix, name) LIBRARY_SYMBOL(prefix##name, libzstd.name)

bool libzstd_load(struct error *err)
{
    static const struct library_symbol symbols[] = {ZSTD_FUNCTIONS(SYMBOL){0}};
    static struct library library = {
        "libzstd", "libzstd1", {"libzstd.so.1", "libzstd.1.dylib"}, .symbols = symbols};
    return library_load(&library, err);
}
