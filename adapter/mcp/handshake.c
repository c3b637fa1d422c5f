/* Tells modern from legacy: `server/discover` first, and `initialize` for one that does not know it. */
#include <math.h>

#include "base/utf8.h"
#include "mcp/redact.h"
#include "mcp/server_private.h"

enum { HEADER_MISMATCH = -32020, MISSING_CAPABILITY = -32021, INSTRUCTIONS_LIMIT = 16 * 1024 };
/* A legacy server may ignore `server/discover`. A modern one that is slower than this is asked again. */
static const double PROBE_SECONDS = 1, HTTP_PROBE_SECONDS = 3;
static const char *const legacy_versions[] = {MCP_LEGACY_VERSIONS};

static void probe(struct mcp_server *s);

/* Takes the reference to `params`. A step replaces the one before it. */
static void send_step(struct mcp_server *s, const char *method, json_t *params, mcp_answer_fn *answer)
{
    mcp_server_forget(s, &s->step);
    delay_stop(&s->next_step);
    s->step = (struct mcp_request){.answer = answer, .ctx = s};
    mcp_server_send(s, &s->step, method, params, NULL);
}

static void finish(struct mcp_server *s, const json_t *result)
{
    json_auto_t *given = mcp_redact_json(&s->info.spec, json_get(result, "instructions"));
    const char *text = json_c_string(given);
    const size_t length = text ? utf8_head(text, json_string_length(given), INSTRUCTIONS_LIMIT) : 0;
    json_decref(s->info.instructions);
    s->info.instructions = length && !utf8_is_blank(text, length) ? json_textn(text, length) : NULL;
    delay_stop(&s->next_step);
    s->probe = PROBE_NONE;
    s->listing = mcp_listing_start(s, result);
}

static void on_initialized(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    struct mcp_server *s = ctx;
    if (failure && failure->kind != MCP_FAILURE_UNAUTHORIZED && s->probe == PROBE_IGNORED) {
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
    s->transport->type->notify(s->transport, "notifications/initialized", NULL);
    finish(s, result);
}

static void initialize(struct mcp_server *s)
{
    s->transport->version = NULL;
    send_step(s, "initialize",
              json_pack("{s:s,s:o,s:o}", "protocolVersion", legacy_versions[0], "capabilities",
                        mcp_server_client_capabilities(s), "clientInfo", mcp_server_client_info()),
              on_initialized);
}

static void on_discovered(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    struct mcp_server *s = ctx;
    const json_t *error = failure ? failure->error : NULL;
    int64_t code = json_get_int(error, "code", 0);
    bool offers_ours = json_array_has(json_get(json_get(error, "data"), "supported"), MCP_MODERN_VERSION);
    if (json_array_has(json_get(result, "supportedVersions"), MCP_MODERN_VERSION)) {
        finish(s, result);
    } else if (offers_ours && s->probe != PROBE_REPEATED) {
        s->probe = PROBE_REPEATED;
        probe(s);
    } else if (failure && (failure->kind == MCP_FAILURE_UNAUTHORIZED || code == HEADER_MISMATCH ||
                           code == MISSING_CAPABILITY)) {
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

/* Over HTTP, silence is more often a cold start or the renewal of a token. The older handshake must still fit
 * into the first prompt's wait, and into a start timeout that the user has shortened. */
static double probe_seconds(const struct mcp_server *s)
{
    const double for_http = fmin(HTTP_PROBE_SECONDS, s->context->start_seconds / 3);
    return s->info.spec.url ? fmax(PROBE_SECONDS, for_http) : PROBE_SECONDS;
}

static void probe(struct mcp_server *s)
{
    s->transport->version = MCP_MODERN_VERSION;
    send_step(s, "server/discover", json_object(), on_discovered);
    if (s->probe == PROBE_SENT)
        delay_start(&s->next_step, s->context->host.loop, probe_seconds(s), on_probe_ignored, s);
}

void mcp_handshake_start(struct mcp_server *s)
{
    s->probe = s->skips_probe ? PROBE_NONE : PROBE_SENT;
    if (s->skips_probe)
        initialize(s);
    else
        probe(s);
}
