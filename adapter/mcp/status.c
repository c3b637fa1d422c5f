#include "mcp/status.h"

#include "mcp/sign_in.h"

static const char *state_name(const struct mcp_server_info *info)
{
    if (info->state == MCP_SERVER_DOWN && mcp_sign_in_is_under_way(info))
        return "signing in";
    if (info->state == MCP_SERVER_DOWN)
        return info->needs_sign_in ? "needs sign-in" : "failed";
    return info->state == MCP_SERVER_SERVING ? "connected" : "starting";
}

json_t *mcp_status_of(const struct mcp_server *server)
{
    const struct mcp_server_info *info = mcp_server_info(server);
    json_t *tools = json_array(), *prompts = json_array();
    for (size_t i = 0; i < info->catalog.count; i++) {
        const struct mcp_route *route = &info->catalog.routes[i];
        json_array_append(route->kind == MCP_ROUTE_PROMPT ? prompts : tools,
                          json_get(route->definition, "name"));
    }
    const bool has_problem =
        !mcp_sign_in_is_under_way(info) && (info->state == MCP_SERVER_DOWN || info->needs_sign_in);
    return json_pack("{s:s,s:s,s:s,s:b,s:o*,s:o*,s:o,s:o}", "name", info->spec.name, "transport",
                     info->spec.url ? "http" : "stdio", "state", state_name(info), "signedIn",
                     mcp_sign_in_exists(server), "problem", has_problem ? json_text_of(&info->problem) : NULL,
                     "link", json_text(info->link), "tools", tools, "prompts", prompts);
}

static void append_names(struct buf *out, const char *label, const char *mark, const json_t *names)
{
    json_each(names, i, name)
        buf_printf(out, "%s`%s%s`", i ? ", " : label, mark, json_string_value(name));
}

void mcp_status_append_all(struct buf *out, const struct mcp *mcp)
{
    if (!mcp_at(mcp, 0))
        buf_puts(out, "There are no MCP servers. Add one to `mcpServers` in stet's configuration.\n");
    for (size_t i = 0; mcp_at(mcp, i); i++) {
        json_auto_t *status = mcp_status_of(mcp_at(mcp, i));
        const bool is_signed_in =
            json_get_bool(status, "signedIn") && json_member_is(status, "state", "connected");
        buf_printf(out, "- %s (%s): %s%s", json_get_string(status, "name"),
                   json_get_string(status, "transport"), json_get_string(status, "state"),
                   is_signed_in ? ", signed in" : "");
        if (json_get_string(status, "problem"))
            buf_printf(out, "\n  - %s", json_get_string(status, "problem"));
        if (json_get_string(status, "link"))
            buf_printf(out, "\n  - A sign-in waits at %s", json_get_string(status, "link"));
        append_names(out, "\n  - Tools: ", "", json_get(status, "tools"));
        append_names(out, "\n  - Prompts: ", "/", json_get(status, "prompts"));
        buf_putc(out, '\n');
    }
}
