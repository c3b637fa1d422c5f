/* Tells modern from legacy: `server/discover` first, and `initialize` for one that does not know it. */
#include "mcp/server_private.h"

enum { HEADER_MISMATCH = -32020, MISSING_CAPABILITY = -32021 };
/* A legacy server may ignore `server/discover`. A modern one that is slower than this is asked again. */
static const double PROBE_SECONDS = 1;
static const char *const legacy_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static void probe(struct mcp_server *s);

static void on_initialized(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    struct mcp_server *s = ctx;
    if (failure && s->probe == PROBE_IGNORED) {
        s->probe = PROBE_REPEATED;
        probe(s);
        return;
    }
    if (failure) {
        s->skips_probe = false;
        mcp_server_step_refused(s, "could not be reached: ", failure);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(legacy_versions); i++)
        if (json_member_is(result, "protocolVersion", legacy_versions[i]))
            s->transport->version = legacy_versions[i];
    if (!s->transport->version) {
        mcp_server_go_down(s, "speaks a version of the protocol that stet does not know", "");
        return;
    }
    s->skips_probe = true;
    s->probe = PROBE_NONE;
    s->transport->type->notify(s->transport, "notifications/initialized", NULL);
    mcp_listing_start(s, result);
}

static void initialize(struct mcp_server *s)
{
    s->transport->version = NULL;
    mcp_server_send_step(s, "initialize",
                         json_pack("{s:s,s:{},s:o}", "protocolVersion", legacy_versions[0], "capabilities",
                                   "clientInfo", mcp_server_client_info()),
                         on_initialized);
}

static void on_discovered(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    struct mcp_server *s = ctx;
    const json_t *error = failure ? failure->error : NULL;
    int64_t code = json_get_int(error, "code", 0);
    bool offers_ours = json_array_has(json_get(json_get(error, "data"), "supported"), MCP_MODERN_VERSION);
    if (json_array_has(json_get(result, "supportedVersions"), MCP_MODERN_VERSION)) {
        s->probe = PROBE_NONE;
        mcp_listing_start(s, result);
    } else if (offers_ours && s->probe != PROBE_REPEATED) {
        s->probe = PROBE_REPEATED;
        probe(s);
    } else if (failure && (code == HEADER_MISMATCH || code == MISSING_CAPABILITY)) {
        mcp_server_step_refused(s, "could not be reached: ", failure);
    } else {
        initialize(s);
    }
}

static void on_probe_ignored(void *ctx)
{
    struct mcp_server *s = ctx;
    s->probe = PROBE_IGNORED;
    initialize(s);
}

static void probe(struct mcp_server *s)
{
    s->transport->version = MCP_MODERN_VERSION;
    mcp_server_send_step(s, "server/discover", json_object(), on_discovered);
    if (s->probe == PROBE_SENT)
        delay_start(&s->next_step, s->context->loop, PROBE_SECONDS, on_probe_ignored, s);
}

void mcp_handshake_start(struct mcp_server *s)
{
    s->probe = s->skips_probe ? PROBE_NONE : PROBE_SENT;
    if (s->skips_probe)
        initialize(s);
    else
        probe(s);
}
