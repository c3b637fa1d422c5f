#include "mcp/spec.h"

#include <string.h>
#include <strings.h>

#include "mcp/headers.h"
#include "mcp/mcp.h"

static bool is_http(const json_t *server)
{
    return json_member_is(server, "type", "http");
}

static bool is_optional_array(const json_t *value)
{
    return !value || json_is_array(value);
}

static const char *stdio_problem(const json_t *server)
{
    const char *command = json_get_string(server, "command");
    if (!command || !*command)
        return "needs a \"command\"";
    const json_t *args = json_get(server, "args"), *env = json_get(server, "env");
    bool are_strings = is_optional_array(args);
    json_each(args, i, argument)
        are_strings = are_strings && json_c_string(argument);
    if (!are_strings)
        return "needs \"args\" to be an array of strings";
    if (!is_optional_array(env))
        return "needs \"env\" to be an array of {name, value}";
    json_each(env, i, variable) {
        const char *name = json_get_string(variable, "name");
        if (!name || !*name || strchr(name, '=') || !json_get_string(variable, "value"))
            return "needs each variable in \"env\" to have a \"name\" without \"=\" and a string \"value\"";
    }
    return NULL;
}

static const char *http_problem(const json_t *server)
{
    const char *url = json_get_string(server, "url");
    if (!url || (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0))
        return "needs a \"url\" that starts with http:// or https://";
    const json_t *headers = json_get(server, "headers");
    if (!is_optional_array(headers))
        return "needs \"headers\" to be an array of {name, value}";
    json_each(headers, i, header) {
        const char *value = json_get_string(header, "value");
        if (!mcp_headers_is_token(json_get_string(header, "name")) || !value || strpbrk(value, "\r\n"))
            return "needs each header to have a valid \"name\" and a \"value\" on one line";
    }
    return NULL;
}

static const char *shape_problem(const json_t *server)
{
    if (is_http(server))
        return http_problem(server);
    if (!json_get(server, "type") || json_member_is(server, "type", "stdio"))
        return stdio_problem(server);
    return "has a transport that stet does not support; use \"stdio\" or \"http\"";
}

bool mcp_check_servers(const json_t *servers, struct error *err)
{
    if (!json_is_null(servers) && !is_optional_array(servers))
        return fail(err, ERR_INVALID, "\"mcpServers\" must be an array.");
    json_auto_t *seen = json_object();
    json_each(servers, i, server) {
        const char *name = json_get_string(server, "name");
        if (!name || !*name)
            return fail(err, ERR_INVALID, "mcpServers[%zu] needs a \"name\".", i);
        if (json_get(seen, name))
            return fail(err, ERR_INVALID, "Two MCP servers are named \"%.100s\"; rename one.", name);
        json_put(seen, name, json_true());
        const char *problem = shape_problem(server);
        if (problem)
            return fail(err, ERR_INVALID, "The MCP server \"%.100s\" %s.", name, problem);
    }
    return true;
}

static json_t *object_of_pairs(const json_t *pairs)
{
    json_t *object = json_object();
    json_each(pairs, i, pair)
        json_put(object, json_get_string(pair, "name"), json_ref(json_get(pair, "value")));
    return object;
}

static json_t *entry_of(const json_t *server)
{
    if (is_http(server))
        return json_pack("{s:O,s:o}", "url", json_get(server, "url"), "headers",
                         object_of_pairs(json_get(server, "headers")));
    return json_pack("{s:O,s:O*,s:o}", "command", json_get(server, "command"), "args",
                     json_get(server, "args"), "env", object_of_pairs(json_get(server, "env")));
}

json_t *mcp_spec_merge(const json_t *servers, const json_t *configured)
{
    json_t *specs = json_is_object(configured) ? json_shallow_copy(configured) : json_object();
    json_each(servers, i, server)
        json_put(specs, json_get_string(server, "name"), entry_of(server));
    return specs;
}

static struct mcp_oauth oauth_for(const char *url, const json_t *entry, const json_t *configured)
{
    const json_t *oauth = json_get(entry, "oauth");
    const char *name;
    json_t *other;
    json_object_foreach((json_t *)configured, name, other)
        if (!oauth && json_member_is(other, "url", url))
            oauth = json_get(other, "oauth");
    return (struct mcp_oauth){.client_id = json_get_string(oauth, "clientId"),
                              .client_secret = json_get_string(oauth, "clientSecret"),
                              .client_metadata_url = json_get_string(oauth, "clientMetadataUrl"),
                              .scopes = json_get(oauth, "scopes"),
                              .callback_port = (int)json_get_int(oauth, "callbackPort", 0)};
}

struct mcp_spec mcp_spec_decode(const char *name, const json_t *entry, const json_t *configured)
{
    const char *url = json_get_string(entry, "url");
    return (struct mcp_spec){.name = name,
                             .command = json_get_string(entry, "command"),
                             .url = url,
                             .args = json_get(entry, "args"),
                             .values = json_get(entry, url ? "headers" : "env"),
                             .oauth = oauth_for(url, entry, configured),
                             .is_configured = json_member_is(json_get(configured, name), "url", url)};
}

const char **mcp_spec_strings(const json_t *array)
{
    const char **strings = xzalloc((json_array_size(array) + 1) * sizeof *strings);
    json_each(array, i, item)
        strings[i] = json_string_value(item);
    return strings;
}
