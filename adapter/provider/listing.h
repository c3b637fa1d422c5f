/* Reads what servers say about their models. No I/O happens here. */
#pragma once
#include "provider/api.h"

/* Updates `known`, which is {models: {model: facts}, windows: {model or "*": facts}}. */
typedef void listing_reader(json_t *known, const json_t *answer);

/* For GET /models of any of the APIs. */
listing_reader listing_read_models;

/* Where a local server tells the window in force. `path` starts at the server's root, not at /v1. */
struct listing_source {
    const char *path;
    listing_reader *read;
};
const struct listing_source *listing_window_source(enum api_dialect dialect); /* NULL if it has none */
