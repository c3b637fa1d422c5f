/* The ids that other agents have for a session, learnt by importing it or by wrapping them. A fork has none
 * of its parent's. An id outlives its session, so that what was deleted does not come back by itself. */
#pragma once
#include "store/store.h"

#define NATIVE_UNKNOWN_REVISION INT64_C(-1)

struct native {
    const char *agent, *id;
    int64_t revision;    /* of the session, that the agent's own holds */
    const json_t *state; /* an object, or NULL to leave what is there */
};

/* Adds it to a session, or replaces what is known of it there. */
bool store_put_native(struct store *store, const char *id, const struct native *native, struct error *err);

/* Both give [{nativeId, agent, sessionId?, revision?, state}], the last written first. One without a
 * `sessionId` was deleted. An id is found without its agent, which importers and agents spell differently. */
json_t *store_find_native(struct store *store, const char *native_id, struct error *err);
json_t *store_read_natives(struct store *store, const char *id, struct error *err);

/* [{nativeId, agent, revision?}]: those that a session's settings name, which is where format 1 kept them. */
json_t *natives_in_settings(const struct session_info *info);
