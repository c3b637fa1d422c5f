#include "wrap/handshake.h"

#include "base/log.h"
#include "wrap/link.h"

struct greeting {
    struct server *server;
    json_t *id;
};

/* The object under `key`, which is made if there is none. */
static json_t *object_at(json_t *parent, const char *key)
{
    if (!json_is_object(json_get(parent, key)))
        json_put(parent, key, json_object());
    return json_get(parent, key);
}

/* The editor can still list, load and search. Whatever needs the agent tries again, and says what is wrong.
 */
static json_t *welcome_without_agent(const json_t *error)
{
    log_error("%s", json_get_string(error, "message"));
    return json_pack("{s:i,s:{s:s,s:s},s:[]}", "protocolVersion", 1, "agentInfo", "name", "stet", "version",
                     STET_VERSION, "authMethods");
}

static void on_welcome(void *ctx, const json_t *result, const json_t *error)
{
    static const char *const added[] = {"list", "resume", "fork", "close", "delete", "archive", "title"};
    AUTO_FREE struct greeting *greeting = ctx;
    json_t *welcome = error ? welcome_without_agent(error) : json_deep_copy(result);
    json_t *capabilities = object_at(welcome, "agentCapabilities");
    json_put(capabilities, "loadSession", json_true());
    for (size_t i = 0; i < COUNT_OF(added); i++)
        json_put(object_at(capabilities, "sessionCapabilities"), added[i], json_object());
    json_object_update_new(object_at(capabilities, "_meta"), extension_capabilities());
    rpc_reply(greeting->server->rpc, greeting->id, welcome);
    json_decref(greeting->id);
}

bool wrap_handshake_initialize(const struct call *call, struct error *err)
{
    struct wrap *wrap = call->server->backend_state;
    if (!server_initialize(call, 1, err))
        return false;
    if (!call->server->client.version)
        return true;
    wrap->server = call->server;
    struct greeting *greeting = xmalloc(sizeof *greeting);
    *greeting = (struct greeting){call->server, json_ref(call->id)};
    inner_set_greeting(wrap->inner, call->params);
    inner_send(wrap->inner,
               (struct inner_request){.origin = call->id, .answer = on_welcome, .ctx = greeting});
    return true;
}
