#include "cli/mcp/history_tools.h"

#include "cli/import.h"
#include "turn/lookup.h"

enum { MOST_LISTED = 50 };

struct history_parameter {
    const char *name, *description;
    enum { TAKES_STRING, TAKES_COUNT } type;
    enum { OPTIONAL_ARGUMENT, REQUIRED_ARGUMENT, REQUIRED_AMONG_SESSIONS, ONLY_AMONG_FOLDERS } use;
};

struct history_tool {
    const char *name, *description;
    bool (*run)(struct buf *out, const struct lookup_reader *reader, const json_t *arguments,
                struct error *err);
    struct history_parameter parameters[8]; /* ends at one without a name */
};

static bool read_query(const json_t *arguments, struct search_query *query, struct error *err)
{
    const json_t *text = json_get(arguments, "query");
    const int64_t limit = json_get_int(arguments, "limit", 0);
    *query = (struct search_query){.text = json_string_value(text),
                                   .length = json_string_length(text),
                                   .limit = limit < MOST_LISTED ? limit : MOST_LISTED};
    return search_read_filters(arguments, query, err);
}

static bool search_history(struct buf *out, const struct lookup_reader *reader, const json_t *arguments,
                           struct error *err)
{
    struct search_query query;
    return read_query(arguments, &query, err) && lookup_search(out, reader, query, err);
}

static bool read_history(struct buf *out, const struct lookup_reader *reader, const json_t *arguments,
                         struct error *err)
{
    json_auto_t *place = json_shallow_copy(arguments);
    if (!json_get(place, "session_id"))
        json_put(place, "session_id", json_text(reader->family));
    return lookup_read(out, reader, place, err) == LOOKUP_READ;
}

static bool list_sessions(struct buf *out, const struct lookup_reader *reader, const json_t *arguments,
                          struct error *err)
{
    struct search_query query;
    return read_query(arguments, &query, err) && lookup_list(out, reader, query, err);
}

#define FILTER_PARAMETERS                                                                                    \
    {.name = "agent", .description = "Only this agent's sessions, as a hit names it"},                       \
        {.name = "file", .description = "Only sessions that changed this file: its path, or the end of it"}, \
        {.name = "after", .description = "A date (2026-01-31) or an age (12h, 7d)"},                         \
        {.name = "before", .description = "As after"},                                                       \
        {.name = "cwd", .description = "Only this folder's sessions", .use = ONLY_AMONG_FOLDERS},            \
    {                                                                                                        \
        .name = "limit", .description = "At most 50", .type = TAKES_COUNT                                    \
    }

static const struct history_tool all_tools[] = {
    {"search_history",
     "Search the user's earlier conversations with coding agents: titles, prompts, replies, commands, diffs "
     "and "
     "tool output. Use it to recall what was decided, tried or changed, and why.",
     search_history,
     {{"query", "Likely words, in any form; quote a required phrase", TAKES_STRING, REQUIRED_ARGUMENT},
      FILTER_PARAMETERS}},
    {"read_history",
     "Read the messages around a hit of search_history, or without message_id a session's outline.",
     read_history,
     {{"session_id", NULL, TAKES_STRING, REQUIRED_AMONG_SESSIONS},
      {.name = "message_id"},
      {.name = "offset", .description = "Bytes into a long message", .type = TAKES_COUNT}}},
    {"list_sessions",
     "List the user's earlier conversations, the last active first.",
     list_sessions,
     {FILTER_PARAMETERS}},
};

static bool is_required(const struct history_tools *tools, const struct history_parameter *parameter)
{
    return parameter->use == REQUIRED_ARGUMENT ||
           (parameter->use == REQUIRED_AMONG_SESSIONS && !tools->session);
}

static json_t *schema_of(const struct history_tools *tools, const struct history_tool *tool)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct history_parameter *p = tool->parameters; p->name; p++) {
        if (p->use != ONLY_AMONG_FOLDERS || (!tools->cwd && !tools->session))
            json_put(properties, p->name,
                     json_pack("{s:s,s:s*}", "type", p->type == TAKES_COUNT ? "integer" : "string",
                               "description", p->description));
        if (is_required(tools, p))
            json_array_append_new(required, json_string(p->name));
    }
    return json_pack("{s:s,s:o,s:o}", "type", "object", "properties", properties, "required", required);
}

json_t *history_tools_list(const struct history_tools *tools)
{
    json_t *list = json_array();
    for (const struct history_tool *tool = all_tools; tool < all_tools + COUNT_OF(all_tools); tool++)
        json_array_append_new(list, json_pack("{s:s,s:s,s:o,s:{s:b,s:b}}", "name", tool->name, "description",
                                              tool->description, "inputSchema", schema_of(tools, tool),
                                              "annotations", "readOnlyHint", true, "openWorldHint", false));
    return list;
}

/* The arguments that the tool knows. An empty string is how many models leave one out. */
static json_t *check_arguments(const struct history_tools *tools, const struct history_tool *tool,
                               const json_t *given, struct error *err)
{
    json_auto_t *arguments = json_object();
    for (const struct history_parameter *p = tool->parameters; p->name; p++) {
        json_t *value = json_member_is(given, p->name, "") ? NULL : json_get(given, p->name);
        int64_t count;
        const bool fits =
            p->type == TAKES_COUNT ? json_to_int(value, &count) && count >= 0 : json_c_string(value) != NULL;
        if (value ? !fits : is_required(tools, p)) {
            error_set(err, ERR_INVALID, "The argument `%s` of %s must be %s.", p->name, tool->name,
                      p->type == TAKES_COUNT ? "a whole number that is not negative" : "a string");
            return NULL;
        }
        json_put(arguments, p->name, json_ref(value));
    }
    return json_ref(arguments);
}

bool history_tools_call(const struct history_tools *tools, const char *name, const json_t *given,
                        struct buf *out, struct error *err)
{
    const struct history_tool *tool = all_tools;
    while (tool < all_tools + COUNT_OF(all_tools) && !str_equal(tool->name, name))
        tool++;
    if (tool == all_tools + COUNT_OF(all_tools))
        return fail(err, ERR_NO_METHOD, "There is no tool named \"%.100s\".", name ? name : "");
    json_auto_t *arguments = check_arguments(tools, tool, given, err);
    if (arguments && !tools->session && !str_equal(name, "read_history"))
        cli_import_if_automatic(tools->args);
    /* For each call, since the store and the session may come, or be restored, after the server has started.
     */
    AUTO_STORE struct store *store = arguments ? cli_open_store(tools->args, CLI_STORE_EXISTING, err) : NULL;
    if (arguments && !store && err->kind == ERR_NOT_FOUND) {
        buf_printf(out, "The history is empty. %s", err->text);
        return true;
    }
    AUTO_FREE char *session = store && tools->session ? cli_find_session(store, tools->session, err) : NULL;
    if (!store || (tools->session && !session))
        return false;
    const struct lookup_reader reader = {.store = store,
                                         .is_model = true,
                                         .cwd = tools->cwd ? tools->cwd : json_get_string(arguments, "cwd"),
                                         .family = session};
    return tool->run(out, &reader, arguments, err);
}
