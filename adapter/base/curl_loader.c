#include "base/curl_loader.h"

struct libcurl libcurl;

/* Loaded in a static build too, so that TLS and its certificates are the system's, and get its fixes. */
#define SYMBOL(prefix, name) {#prefix #name, &libcurl.name, NULL},

bool libcurl_load(struct error *err)
{
    static const struct library_symbol symbols[] = {CURL_FUNCTIONS(SYMBOL){0}};
    static struct library library = {"libcurl",
                                     "libcurl4",
                                     {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"},
                                     .symbols = symbols};
    static bool has_started;
    if (!library_load(&library, err))
        return false;
    has_started = has_started || libcurl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    return has_started || fail(err, ERR_SYSTEM, "Cannot start libcurl.");
}
