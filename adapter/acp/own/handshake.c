/* Capabilities and authentication. */
#include <string.h>

#include "acp/own/methods.h"
#include "acp/params.h"

static const char configured_id[] = "configured", setup_id[] = "setup";

static json_t *auth_methods(const struct server *server)
{
    const struct client *client = &server->client;
    const struct own_agent *own = server->backend_state;
    const char *id_key = client->version == 1 ? "id" : "methodId";
    /* First, because CodeCompanion calls the first method unasked, and this one never blocks. */
    json_t *methods =
        json_pack("[{s:s,s:s,s:s,s:s*}]", id_key, configured_id, "name", "Use the configured provider",
                  "description", "Run `stet setup` in a terminal, or set a key such as ANTHROPIC_API_KEY.",
                  "type", client->version == 1 ? NULL : "agent");
    if (!client->has_terminal_auth && !client->has_older_terminal_auth)
        return methods;
    json_t *setup = json_pack("{s:s,s:s,s:s}", id_key, setup_id, "name", "Set up stet", "description",
                              "Choose a provider, a key and a model.");
    if (client->has_terminal_auth)
        json_object_update_new(setup, json_pack("{s:s,s:[s]}", "type", "terminal", "args", "setup"));
    if (client->has_older_terminal_auth) {
        AUTO_FREE char *absolute = strchr(own->program, '/') ? realpath(own->program, NULL) : NULL;
        json_put(setup, "_meta",
                 json_pack("{s:{s:s,s:o,s:[s]}}", "terminal-auth", "label", "Set up stet", "command",
                           json_text(absolute ? absolute : own->program), "args", "setup"));
    }
    json_array_append_new(methods, setup);
    return methods;
}

static json_t *shared_session_capabilities(void)
{
    return json_pack("{s:{},s:{},s:{s:{s:{}}},s:{},s:{},s:{}}", "delete", "additionalDirectories",
                     "systemPrompt", "mode", "override", "fork", "archive", "title");
}

static json_t *capabilities_v1(void)
{
    json_t *session = shared_session_capabilities();
    json_object_update_new(session, json_pack("{s:{},s:{},s:{}}", "list", "resume", "close"));
    return json_pack("{s:b,s:{s:b,s:b,s:b},s:{s:b,s:b},s:o,s:{s:{}},s:o}", "loadSession", true,
                     "promptCapabilities", "image", true, "audio", false, "embeddedContext", true,
                     "mcpCapabilities", "http", true, "sse", false, "sessionCapabilities", session, "auth",
                     "logout", "_meta", extension_capabilities());
}

static json_t *capabilities_v2(void)
{
    json_t *session = shared_session_capabilities();
    json_object_update_new(session, json_pack("{s:{s:{},s:{}},s:{s:{},s:{}}}", "prompt", "image",
                                              "embeddedContext", "mcp", "stdio", "http"));
    return json_pack("{s:o,s:o}", "session", session, "_meta", extension_capabilities());
}

bool handshake_initialize(const struct call *call, struct error *err)
{
    if (!server_initialize(call, LATEST_PROTOCOL, err))
        return false;
    int version = call->server->client.version;
    if (!version)
        return true;
    json_t *info = json_pack("{s:s,s:s,s:s}", "name", "stet", "title", "stet", "version", STET_VERSION);
    return call_reply(call, json_pack("{s:i,s:o,s:o,s:o,s:{s:{s:b}}}", "protocolVersion", version,
                                      version == 1 ? "agentInfo" : "info", info,
                                      version == 1 ? "agentCapabilities" : "capabilities",
                                      version == 1 ? capabilities_v1() : capabilities_v2(), "authMethods",
                                      auth_methods(call->server), "_meta", "steering", "supported", true));
}

bool handshake_authenticate(const struct call *call, struct error *err)
{
    const char *id;
    struct agent *agent = own_agent_of(call->server);
    if (!param_string(call->params, "methodId", REQUIRED, &id, err))
        return false;
    if (!str_equal(id, configured_id) && !str_equal(id, setup_id))
        return fail(err, ERR_INVALID, "There is no authentication method \"%.60s\".", id);
    return agent_reload(agent, err) && agent_check_model(agent, err) && call_reply(call, json_object());
}

bool handshake_logout(const struct call *call, struct error *err)
{
    return providers_logout(own_agent_of(call->server)->providers, err) && call_reply(call, json_object());
}
