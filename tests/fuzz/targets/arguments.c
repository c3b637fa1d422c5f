/* The input is the arguments of a call, and goes to every tool. What is understood is in the tool's own
 * names, and what the editor is shown of it can be stored. */
#include "tool/arguments.h"

#include <string.h>

#include "fuzz.h"
#include "message/message.h"

#define LIST_TOOL(name) &builtin_##name,
static const struct tool *const tools[] = {BUILTIN_TOOLS(LIST_TOOL)};

static bool has_parameter(const struct tool *tool, const char *name)
{
    const struct tool_parameter *p = tool->parameters;
    while (p->name && !str_equal(p->name, name))
        p++;
    return p->name != NULL;
}

static void read_call(const struct toolbox *toolbox, const struct tool *tool, const json_t *text)
{
    struct error err;
    json_auto_t *call = json_pack("{s:s,s:O}", "name", tool->name, "arguments", text);
    json_auto_t *arguments = arguments_read(tool, call, &err);
    if (!arguments) {
        require_sound_error(&err);
        return;
    }
    const char *name;
    json_t *value;
    json_object_foreach(arguments, name, value)
        require_or_show(has_parameter(tool, name), name);
    json_auto_t *display = tool_describe(toolbox, call);
    require(json_get(display, "title") && json_get(display, "kind"));
    require_or_show(!message_display_problem(display), message_display_problem(display));
}

static void run(struct span input)
{
    json_auto_t *text = json_textn(input.start, input.length);
    struct toolbox toolbox = {0};
    workspace_add(&toolbox.workspace, "/project", WORKSPACE_ROOT);
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        read_call(&toolbox, tools[i], text);
    workspace_free(&toolbox.workspace);
}

static void seed_calls(void)
{
    static const char *const calls[] = {
        "{\"file_path\":\"a\",\"offset\":\"2\",\"limit\":3}",
        "{\"path\":\"a\",\"view_range\":[1,2]}",
        "{\"filePath\":\"a\",\"old_string\":\"b\",\"new_string\":\"\",\"replace_all\":\"True\"}",
        "{\"path\":\"a\",\"edits\":[{\"oldText\":\"b\",\"newText\":\"c\"}]}",
        "\"{\\\"path\\\":\\\"a\\\",\\\"content\\\":\\\"b\\\"}\"",
        "{\"pattern\":\"a\",\"-i\":true,\"-C\":2,\"output_mode\":\"content\",\"type\":\"c\"}",
        "{\"command\":[\"ls\",\"a b\"],\"timeout_ms\":2000,\"workdir\":\"c\",\"description\":\"d\"}",
        "{\"url\":\"https://a.example/\",\"query\":\"b\"}",
        "{\"todos\":[{\"content\":\"a\",\"status\":\"pending\"}]}",
        "{\"questions\":[{\"question\":\"a\",\"options\":[\"b\",{\"label\":\"c\"}]}]}"};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        seed_add((struct span){calls[i], strlen(calls[i])});
}

FUZZ_TARGET(arguments, .run = run, .quick_runs = 200, .make_seeds = seed_calls)
