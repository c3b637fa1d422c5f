/* Runs libcurl's transfers on the libev loop. With none running, it has no watcher and no timer. */
#pragma once
#include <ev.h>

#include "base/curl_loader.h"

struct curl_loop;

/* `owner` is the transfer's CURLOPT_PRIVATE. */
typedef void curl_loop_ended_fn(void *owner, CURLcode result);

/* libcurl must be loaded. */
struct curl_loop *curl_loop_new(struct ev_loop *loop, curl_loop_ended_fn *ended);
void curl_loop_free(struct curl_loop *driver); /* accepts NULL */
bool curl_loop_add(struct curl_loop *driver, CURL *transfer);
void curl_loop_remove(struct curl_loop *driver, CURL *transfer);
