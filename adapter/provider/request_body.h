/* The bytes of a request. A session's next request only adds messages, so only those are written. */
#pragma once
#include "base/rope.h"

struct api;
struct api_request;
struct request_body;

struct request_body *request_body_new(void);
void request_body_free(struct request_body *body); /* accepts NULL */

/* Gives the same bytes as a new body would. It holds on to the messages, which must not change. */
void request_body_write(struct request_body *body, const struct api *api, const struct api_request *request);
const struct rope *request_body_bytes(const struct request_body *body);
