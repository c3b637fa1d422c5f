/* libcurl, loaded on first use: linking it would make every start five times slower. */
#pragma once
#include <curl/curl.h>

#include "base/error.h"

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(global_init) X(free) X(getdate) X(slist_append) X(slist_free_all) \
    X(url) X(url_set) X(url_get) X(url_cleanup) \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_pause) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_setopt) X(multi_add_handle) X(multi_remove_handle) X(multi_socket_action) \
    X(multi_assign) X(multi_info_read) X(multi_cleanup)
/* clang-format on */

/* `libcurl.easy_init` is curl_easy_init, and so on, once libcurl_load has succeeded. */
extern struct libcurl {
#define DECLARE(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    CURL_FUNCTIONS(DECLARE)
#undef DECLARE
} libcurl;

bool libcurl_load(struct error *err);
