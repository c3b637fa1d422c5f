/* libcurl, loaded on first use: linking it would make every start five times slower. */
#pragma once
#include <curl/curl.h>

#include "base/library.h"

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(curl_, global_init) X(curl_, free) X(curl_, getdate) X(curl_, slist_append) \
    X(curl_, slist_free_all) X(curl_, url) X(curl_, url_set) X(curl_, url_get) X(curl_, url_cleanup) \
    X(curl_, easy_init) X(curl_, easy_setopt) X(curl_, easy_getinfo) X(curl_, easy_pause) \
    X(curl_, easy_strerror) X(curl_, easy_cleanup) X(curl_, multi_init) X(curl_, multi_setopt) \
    X(curl_, multi_add_handle) X(curl_, multi_remove_handle) X(curl_, multi_socket_action) \
    X(curl_, multi_assign) X(curl_, multi_info_read) X(curl_, multi_cleanup) \
    X(curl_, easy_escape) X(curl_, easy_unescape)
/* clang-format on */

/* `libcurl.easy_init` is curl_easy_init, and so on, once libcurl_load has succeeded. */
extern struct libcurl {
    CURL_FUNCTIONS(LIBRARY_POINTER)
} libcurl;

bool libcurl_load(struct error *err);
