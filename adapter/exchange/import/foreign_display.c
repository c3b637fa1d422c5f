/* How another agent's tool call looks in an editor. */
#include <ctype.h>
#include <string.h>

#include "base/utf8.h"
#include "exchange/import/foreign.h"

enum { LONGEST_TITLE = 120 };

static const char *kind_of(const char *name)
{
    static const struct {
        const char *kind, *names;
    } kinds[] = {
        {"read", "read read_file readfile read_many_files view view_image notebookread ls list list_dir "
                 "list_directory"},
        {"edit", "edit multiedit write write_file create replace strreplace patch apply_patch notebookedit"},
        {"search", "grep rg glob find search_files grep_files grep_search search_file_content semanticsearch "
                   "session_search toolsearch"},
        {"execute",
         "bash shell shell_command exec_command run_shell_command write_stdin terminal execute_code"},
        {"fetch", "fetch webfetch web_fetch websearch web_search google_web_search web_extract"},
        {"think", "todowrite todo_write write_todos todo update_plan task agent invoke_agent delegate_task "
                  "spawn_agent"},
    };
    AUTO_FREE char *lower = xstrdup(name);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_is_listed(lower, kinds[i].names))
            return kinds[i].kind;
    return "other";
}

static json_t *title_of(const char *name, const char *kind, const json_t *input, const json_t *path)
{
    const json_t *subject =
        FOREIGN_FIRST(input, "command", "cmd", "pattern", "query", "url", "glob_pattern", "search_term");
    subject = subject ? subject : path ? path : FOREIGN_FIRST(input, "description", "goal");
    AUTO_BUF struct buf words = {0};
    buf_add_json_text(&words, subject);
    json_each(json_get(input, "command"), i, word) {
        buf_putc(&words, ' ');
        buf_add_json_text(&words, word);
    }
    bool is_command = str_equal(kind, "execute") && words.length;
    AUTO_FREE char *text = xasprintf("%s %s", is_command ? "" : name, buf_text(&words));
    AUTO_BUF struct buf title = {0};
    utf8_append_line(&title, text, strlen(text), LONGEST_TITLE);
    return json_text_of(&title);
}

static void add_diff(json_t *diffs, const json_t *path, const json_t *old_text, const json_t *new_text)
{
    if (path && new_text)
        json_array_append_new(diffs, json_pack("{s:s,s:O,s:O*,s:O}", "type", "diff", "path", path, "oldText",
                                               old_text, "newText", new_text));
}

static void add_edit(json_t *diffs, const json_t *path, const json_t *edit)
{
    add_diff(diffs, path, FOREIGN_FIRST(edit, "old_string", "oldString", "old_text", "oldText", "old_str"),
             FOREIGN_FIRST(edit, "new_string", "newString", "new_text", "newText", "new_str", "content",
                           "contents", "file_text"));
}

/* The "*** Begin Patch" format, one diff a file. A line that starts with "*** " ends the file before it. */
static void add_patch(json_t *diffs, const char *patch)
{
    json_auto_t *path = NULL;
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    for (size_t length; *patch; patch += length + (patch[length] == '\n')) {
        length = strcspn(patch, "\n");
        if (*patch == ' ' || *patch == '-')
            buf_printf(&before, "%.*s\n", (int)length - 1, patch + 1);
        if (*patch == ' ' || *patch == '+')
            buf_printf(&after, "%.*s\n", (int)length - 1, patch + 1);
        if (!str_starts(patch, "*** ") || str_starts(patch, "*** Move to:"))
            continue;
        json_auto_t *old_text = before.length ? json_text_of(&before) : NULL;
        json_auto_t *new_text = json_text_of(&after);
        add_diff(diffs, path, old_text, new_text);
        buf_clear(&before);
        buf_clear(&after);
        json_decref(path);
        const char *name = memmem(patch, length, "File: ", strlen("File: "));
        path = name ? json_textn(name + strlen("File: "), strcspn(name, "\n") - strlen("File: ")) : NULL;
    }
}

static json_t *diffs_of(const json_t *input, const json_t *path)
{
    json_t *diffs = json_array();
    const char *patch = json_c_string(FOREIGN_FIRST(input, "input", "patch", "patchText"));
    if (patch)
        add_patch(diffs, patch);
    add_edit(diffs, path, input);
    json_each(json_get(input, "edits"), i, edit)
        add_edit(diffs, path, edit);
    return diffs;
}

static json_t *plan_of(const json_t *input)
{
    json_t *entries = json_array();
    json_each(json_get(input, json_get(input, "todos") ? "todos" : "plan"), i, item) {
        const json_t *content = FOREIGN_FIRST(item, "content", "step");
        const char *status = json_get_string(item, "status");
        if (content)
            json_array_append_new(
                entries, json_pack("{s:O,s:s,s:s}", "content", content, "priority", "medium", "status",
                                   str_is_listed(status, "in_progress completed") ? status : "pending"));
    }
    return entries;
}

json_t *foreign_call_display(const char *name, const json_t *input)
{
    const char *kind = kind_of(name);
    const json_t *path =
        FOREIGN_FIRST(input, "file_path", "filePath", "path", "notebook_path", "absolute_path");
    json_auto_t *diffs = str_equal(kind, "edit") ? diffs_of(input, path) : NULL;
    json_auto_t *plan = str_equal(kind, "think") ? plan_of(input) : NULL;
    path = path ? path : json_get(json_array_get(diffs, 0), "path");

    json_t *display = json_pack("{s:o,s:s}", "title", title_of(name, kind, input, path), "kind", kind);
    if (str_starts(json_c_string(path), "/"))
        json_put(display, "locations", json_pack("[{s:O}]", "path", path));
    if (json_array_size(diffs))
        json_object_set(display, "content", diffs);
    if (json_array_size(plan))
        json_object_set(display, "entries", plan);
    return display;
}
