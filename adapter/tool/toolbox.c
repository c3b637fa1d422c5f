/* The set of tools: what the model is offered, and how a call is titled. */
#include <string.h>

#include "base/secret.h"
#include "base/utf8.h"
#include "tool/arguments.h"
#include "tool/attachment.h"
#include "tool/background.h"
#include "tool/permission/rule.h"
#include "tool/spill.h"

enum { LONGEST_TITLE = 200 };

#define ADDRESS(name) &builtin_##name,
static const struct tool *const built_in[] = {BUILTIN_TOOLS(ADDRESS)};

const struct tool *tool_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (str_equal(built_in[i]->name, name))
            return built_in[i];
    return str_starts(name, "mcp__") ? &builtin_mcp : NULL;
}

void tool_explain_unknown(const struct toolbox *toolbox, const char *name, bool is_delegate,
                          struct error *err)
{
    AUTO_BUF struct buf names = {0};
    json_auto_t *offered = toolbox_definitions(toolbox, is_delegate);
    json_each(offered, i, definition)
        buf_printf(&names, "%s%s", i ? ", " : "", json_get_string(definition, "name"));
    error_set(err, ERR_INVALID, "There is no tool named \"%.100s\". The tools are %s.", name ? name : "",
              buf_text(&names));
}

bool tool_is_read_only(const char *name)
{
    const struct tool *tool = tool_find(name);
    return tool && tool->read_only;
}

struct toolbox *toolbox_new(const struct toolbox_options *options)
{
    struct toolbox *toolbox = xmalloc(sizeof *toolbox);
    *toolbox = (struct toolbox){
        .loop = options->loop, .http = options->http, .config = options->config, .mcp = options->mcp};
    workspace_add(&toolbox->workspace, options->cwd, WORKSPACE_ROOT);
    json_each(options->directories, i, folder)
        workspace_add(&toolbox->workspace, json_string_value(folder), WORKSPACE_ROOT);
    json_each(options->readable_folders, i, folder)
        workspace_add(&toolbox->workspace, json_string_value(folder), WORKSPACE_READABLE);
    toolbox->spill_folder = spill_folder(options->session_id);
    workspace_add(&toolbox->workspace, toolbox->spill_folder, WORKSPACE_READABLE);
    workspace_add(&toolbox->workspace, options->config->dir, WORKSPACE_SETTINGS);
    toolbox->sandbox = sandbox_new(options->loop, &toolbox->workspace, options->config);
    return toolbox;
}

void toolbox_free(struct toolbox *toolbox)
{
    if (!toolbox)
        return;
    background_free_all(toolbox);
    sandbox_free(toolbox->sandbox);
    free(toolbox->spill_folder);
    workspace_free(&toolbox->workspace);
    for (struct known_file *file = LIST_FIRST(&toolbox->known_files), *next; file; file = next) {
        next = LIST_NEXT(file, link);
        free(file->path);
        free(file);
    }
    free(toolbox);
}

bool toolbox_denies(const struct toolbox *toolbox, const char *name)
{
    const struct tool *tool = tool_find(name);
    struct tool_action action = {.tool = name, .effect = tool ? tool->effect : EFFECT_UNKNOWN};
    if (tool && tool->needs && toolbox_denies(toolbox, tool->needs->name))
        return true;
    return name && rule_list_names_tool(json_get(toolbox->config->permissions, "deny"), &action);
}

enum verdict toolbox_judge_read(const struct toolbox *toolbox, struct tool_policy policy,
                                const struct workspace_path *path)
{
    struct permission_context context = {&toolbox->workspace, toolbox->config->permissions, .policy = policy};
    struct tool_action action = {.tool = builtin_read.name, .effect = EFFECT_READ, .path = path};
    struct error ignored;
    return permission_judge(&context, &action, &ignored);
}

bool toolbox_withholds(struct toolbox *toolbox, const char *given)
{
    AUTO_WORKSPACE_PATH struct workspace_path path = {0};
    struct error ignored;
    workspace_prepare(&toolbox->workspace);
    if (!workspace_locate(&toolbox->workspace, given, &path, &ignored))
        return true;
    enum verdict verdict = toolbox_judge_read(toolbox, (struct tool_policy){.mode = MODE_ASK}, &path);
    return verdict == VERDICT_DENY || verdict == VERDICT_ASK_EACH_TIME;
}

/* Made once, since each request asks for them. */
static json_t *built_in_definition(size_t index)
{
    static json_t *definitions[COUNT_OF(built_in)];
    const struct tool *tool = built_in[index];
    if (!definitions[index])
        definitions[index] = json_pack("{s:s, s:s, s:o}", "name", tool->name, "description",
                                       tool->description, "parameters", arguments_schema(tool));
    return definitions[index];
}

json_t *toolbox_definitions(const struct toolbox *toolbox, bool is_delegate)
{
    json_t *definitions = json_array();
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        const struct tool *tool = built_in[i];
        if (!toolbox_denies(toolbox, tool->name) && !(is_delegate && tool->is_not_for_delegates))
            json_array_append(definitions, built_in_definition(i));
    }
    json_auto_t *served = toolbox->mcp ? mcp_tools(toolbox->mcp) : NULL;
    json_each(served, i, definition)
        if (!toolbox_denies(toolbox, json_get_string(definition, "name")))
            json_array_append(definitions, definition);
    return definitions;
}

static json_t *title_of(const char *verb, const char *subject)
{
    AUTO_BUF struct buf whole = {0}, line = {0};
    buf_printf(&whole, "%s %s", verb, subject ? subject : "");
    secret_redact(&whole);
    utf8_append_line(&line, buf_text(&whole), whole.length, LONGEST_TITLE);
    return json_text_of(&line);
}

char *toolbox_path(const struct toolbox *toolbox, const char *given)
{
    const char *fragment;
    if (str_starts(given, "file:///") || str_starts(given, "file://localhost/"))
        return attachment_path_of(given, &fragment);
    return path_absolute(workspace_cwd(&toolbox->workspace), given);
}

char *tool_path_of(const struct toolbox *toolbox, const json_t *call)
{
    const struct tool *tool = tool_find(json_get_string(call, "name"));
    struct error ignored;
    json_auto_t *arguments = tool && tool != &builtin_mcp ? arguments_read(tool, call, &ignored) : NULL;
    const char *path = json_get_string(arguments, json_get(arguments, "path") ? "path" : "workdir");
    return path ? toolbox_path(toolbox, path) : NULL;
}

json_t *tool_describe(const struct toolbox *toolbox, const json_t *call)
{
    const char *name = json_get_string(call, "name");
    const struct tool *tool = tool_find(name);
    if (!tool || tool == &builtin_mcp)
        return json_pack("{s:o, s:s}", "title", title_of(tool ? "Call" : "Unknown tool", name), "kind",
                         "other");

    struct error ignored;
    json_auto_t *arguments = arguments_read(tool, call, &ignored);
    if (tool->append_title) {
        AUTO_BUF struct buf title = {0};
        tool->append_title(&title, arguments);
        const char *text = utf8_is_blank(buf_text(&title), title.length) ? tool->name : title.data;
        return json_pack("{s:o, s:s}", "title", title_of("", text), "kind", tool->kind);
    }
    const char *subject = tool->subject ? json_get_string(arguments, tool->subject) : NULL;
    if (subject && utf8_is_blank(subject, strlen(subject)))
        subject = NULL;
    bool names_file = subject && str_equal(tool->subject, "path");
    AUTO_FREE char *path = names_file ? toolbox_path(toolbox, subject) : NULL;
    json_t *title = title_of(tool->verb, path ? workspace_name(&toolbox->workspace, path) : subject);
    json_t *locations = path ? json_pack("[{s:o}]", "path", json_text(path)) : NULL;
    return json_pack("{s:o, s:s, s:o*}", "title", title, "kind", tool->kind, "locations", locations);
}
