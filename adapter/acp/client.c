#include "acp/client.h"

#include "rpc/rpc.h"

static void read_v1(struct client *client, const json_t *params)
{
    const json_t *offered = json_get(params, "clientCapabilities");
    const json_t *meta = json_get(offered, "_meta"), *session = json_get(offered, "session");
    /* CodeCompanion reads past its buffers and damages those that it writes, but reloads them from the disk.
     */
    bool is_codecompanion =
        str_starts(json_get_string(json_get(params, "clientInfo"), "name"), "CodeCompanion");
    client->reads_buffers = !is_codecompanion && json_get_bool(json_get(offered, "fs"), "readTextFile");
    client->writes_buffers = !is_codecompanion && json_get_bool(json_get(offered, "fs"), "writeTextFile");
    client->prints_error_data = client->hides_auth_errors =
        json_member_is(json_get(params, "clientInfo"), "name", "zed");
    client->joins_messages = client->sends_context_first = client->hides_option_names = is_codecompanion;
    /* Where both work, a command of our own is better: it is sure to end when stet does. */
    client->draws_terminals = json_get_bool(meta, "terminal_output");
    client->runs_terminals = !client->draws_terminals && json_get_bool(offered, "terminal");
    client->shows_notices = json_is_object(json_get(session, "notices"));
    client->shows_compaction = json_is_object(json_get(session, "compaction"));
    client->shows_plan_updates = json_is_object(json_get(offered, "plan"));
    client->has_terminal_auth = json_get_bool(json_get(offered, "auth"), "terminal");
    client->has_older_terminal_auth = json_get_bool(meta, "terminal-auth");
    client->knows_stet = json_get(meta, "stet") != NULL;
}

static void read_v2(struct client *client, const json_t *params)
{
    const json_t *offered = json_get(params, "capabilities");
    client->shows_notices = client->shows_compaction = client->shows_plan_updates = true;
    client->has_terminal_auth = json_is_object(json_get(json_get(offered, "auth"), "terminal"));
    client->knows_stet = json_get(json_get(offered, "_meta"), "stet") != NULL;
}

bool client_from_initialize(struct client *client, const json_t *params, int highest, struct error *err)
{
    int64_t asked = json_get_int(params, "protocolVersion", -1);
    if (asked < 0 || asked > UINT16_MAX)
        return fail(err, ERR_INVALID, "`protocolVersion` must be a whole number from 0 to 65535.");
    *client = (struct client){.version = asked < highest ? (int)asked : highest};
    if (client->version == 1)
        read_v1(client, params);
    else
        read_v2(client, params);
    const json_t *modes = json_get(
        json_get(params, client->version == 1 ? "clientCapabilities" : "capabilities"), "elicitation");
    client->shows_forms = json_is_object(json_get(modes, "form"));
    client->shows_links = json_is_object(json_get(modes, "url"));
    return true;
}

json_t *client_error(const struct client *client, const struct error *err)
{
    json_auto_t *error = rpc_error_from(err);
    return client_relayed_error(client, error);
}

json_t *client_relayed_error(const struct client *client, const json_t *rpc_error)
{
    json_t *error = json_shallow_copy(rpc_error);
    if (client->prints_error_data && rpc_error_is_own(error) &&
        !json_member_is(json_get(error, "data"), "reason",
                        "auth_required")) /* Zed shows that in its own way */
        json_object_del(error, "data");
    return error;
}
