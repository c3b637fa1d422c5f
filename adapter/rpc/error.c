/* How each kind of error looks on the wire. */
#include "rpc/rpc.h"

static const struct wire_error {
    int code;
    const char *reason;
    const char *number_key, *name_key;
} wire_errors[] = {
    [ERR_INVALID] = {-32602, "invalid_params", NULL, NULL},
    [ERR_INVALID_MESSAGE] = {-32602, "invalid_message", "index", "field"},
    [ERR_INVALID_REQUEST] = {-32600, "invalid_request", NULL, NULL},
    [ERR_PARSE] = {-32700, "parse_error", NULL, NULL},
    [ERR_TOO_LARGE] = {-32600, "too_large", "limit", NULL},
    [ERR_NO_METHOD] = {-32601, "unknown_method", NULL, NULL},
    [ERR_NOT_FOUND] = {-32002, "not_found", NULL, "sessionId"},
    [ERR_AUTH_REQUIRED] = {-32000, "auth_required", NULL, NULL},
    [ERR_CANCELLED] = {-32800, "cancelled", NULL, NULL},
    [ERR_CONFLICT] = {-32603, "conflict", "revision", NULL},
    [ERR_SESSION_BUSY] = {-32603, "session_busy", "pid", NULL},
    [ERR_STORE_BUSY] = {-32603, "store_busy", NULL, NULL},
    [ERR_STORAGE] = {-32603, "storage", NULL, NULL},
    [ERR_PROVIDER] = {-32603, "provider", NULL, NULL},
    [ERR_AGENT] = {-32603, "agent", NULL, NULL},
    [ERR_SYSTEM] = {-32603, "storage", NULL, NULL},
};

json_t *rpc_error_from(const struct error *err)
{
    const struct wire_error *wire = &wire_errors[err->kind];
    json_t *data = json_pack("{s:s}", "reason", wire->reason);
    if (wire->number_key)
        json_put(data, wire->number_key, json_integer(err->number));
    if (wire->name_key && *err->name)
        json_put(data, wire->name_key, json_text(err->name));
    return json_pack("{s:i,s:o,s:o}", "code", wire->code, "message", json_text(err->text), "data", data);
}

bool rpc_error_is_own(const json_t *error)
{
    for (size_t kind = ERR_INVALID; kind < COUNT_OF(wire_errors); kind++)
        if (json_get_int(error, "code", 0) == wire_errors[kind].code &&
            json_member_is(json_get(error, "data"), "reason", wire_errors[kind].reason))
            return true;
    return false;
}
