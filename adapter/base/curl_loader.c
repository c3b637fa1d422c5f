#include "base/curl_loader.h"

#include <dlfcn.h>

struct libcurl libcurl;

static void *open_library(void)
{
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"};
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(names); i++)
        library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
    return library;
}

bool libcurl_load(struct error *err)
{
    static const struct {
        const char *name;
        void **address;
    } symbols[] = {
#define SYMBOL(name) {"curl_" #name, (void **)&libcurl.name},
        CURL_FUNCTIONS(SYMBOL)
#undef SYMBOL
    };
    static bool loaded;
    if (loaded)
        return true;

    void *library = open_library();
    if (!library)
        return fail(err, ERR_SYSTEM, "Cannot load libcurl. Install it (on Debian: libcurl4).");
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        *symbols[i].address = dlsym(library, symbols[i].name);
        if (!*symbols[i].address)
            return fail(err, ERR_SYSTEM, "The installed libcurl is too old: it lacks %s.", symbols[i].name);
    }
    loaded = libcurl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    return loaded || fail(err, ERR_SYSTEM, "Cannot start libcurl.");
}
