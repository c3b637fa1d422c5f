#include "agent/project/instructions.h"

#include <string.h>
#include <sys/stat.h>

#include "agent/project/project.h"
#include "base/path.h"
#include "base/utf8.h"
#include "message/message.h"

enum { DEEPEST_IMPORT = 5, DEEPEST_RULE = 2, MOST_FILES = 64 };

struct instructions {
    const struct conversation *c;
    struct buf *out;
    struct buf problems;     /* sentences for the user */
    struct string_list seen; /* real paths */
    const char *root;        /* what a link or an import must not leave; NULL for the user's own files */
};

static void instructions_free(struct instructions *all)
{
    buf_free(&all->problems);
    string_list_free(&all->seen);
}

static void note_problem(struct instructions *all, const char *lead, const char *text)
{
    buf_printf(&all->problems, "%s%s %s", all->problems.length ? "\n" : "", lead, text);
}

static bool is_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && !S_ISDIR(info.st_mode);
}

static bool read_import(const struct instructions *all, const char *path, struct buf *text, struct error *err)
{
    AUTO_FREE char *real = path_resolve(path);
    if (!real || (all->root && !path_below(all->root, real)))
        return fail(err, ERR_INVALID, "The import %s is outside the repository.", path);
    if (toolbox_withholds(all->c->toolbox, path))
        return fail(err, ERR_INVALID, "The import %s may hold secrets, or a rule denies it.", path);
    if (all->seen.count > MOST_FILES)
        return fail(err, ERR_INVALID, "The import %s is past the limit of %d files.", path, MOST_FILES);
    return project_read(NULL, real, text, err);
}

static void append_file(struct instructions *all, const char *path, int depth);

/* A word that names no file is a mention, such as @types/node. */
static void take_import(struct instructions *all, const char *folder, const char *word, int depth)
{
    AUTO_FREE char *name = xmemdup(word, strcspn(word, " \t\n"));
    for (size_t length = strlen(name); length && strchr(".,;:!?)*", name[length - 1]);)
        name[--length] = '\0';
    AUTO_FREE char *path = path_absolute(folder, name);
    const char *suffix = strrchr(name, '.');
    if (is_file(path) && depth > DEEPEST_IMPORT)
        note_problem(all, path, "was left out, since imports go only five deep.");
    else if (is_file(path))
        append_file(all, path, depth);
    else if (str_equal(suffix, ".md"))
        note_problem(all, path, "is imported, but does not exist.");
}

/* An import is `@path` at the start of a word, outside code. */
static void take_imports(struct instructions *all, const char *path, const char *text, int depth)
{
    AUTO_FREE char *folder = path_parent(path);
    for (const char *at = text; *at; at++) {
        size_t marks = *at == '`' || str_starts(at, "~~~") ? strspn(at, *at == '`' ? "`" : "~") : 0;
        if (marks) {
            AUTO_FREE char *fence = xmemdup(at, marks);
            const char *close = strstr(at + marks, fence);
            bool is_closed = close && (marks >= 3 || !memchr(at, '\n', (size_t)(close - at)));
            at = (is_closed ? close : at) + marks - 1;
        } else if (*at == '@' && (at == text || strchr(" \t\n(*", at[-1]))) {
            take_import(all, folder, at + 1, depth + 1);
        }
    }
}

/* `depth` is that of an import, 0 for a file that can have them, and negative for one that cannot. */
static void append_file(struct instructions *all, const char *path, int depth)
{
    char *real = path ? path_resolve(path) : NULL;
    if (!path || string_list_has(&all->seen, real)) {
        free(real);
        return;
    }
    string_list_take(&all->seen, real);
    AUTO_BUF struct buf text = {0};
    struct error err;
    if (!(depth > 0 ? read_import(all, path, &text, &err) : project_read(all->root, path, &text, &err)))
        note_problem(all, "Instructions were left out.", err.text);
    if (!text.length)
        return;
    if (!utf8_is_valid(text.data, text.length))
        note_problem(all, path,
                     "is not UTF-8, so the model cannot read all of its letters; save it as UTF-8.");
    buf_printf(all->out, "\n# %s from %s\n\n%s\n", depth > 0 ? "Imported" : "Instructions", path, text.data);
    if (depth >= 0)
        take_imports(all, path, text.data, depth);
}

static bool append_named(struct instructions *all, const char *folder, const char *name, int depth)
{
    AUTO_FREE char *path = folder ? project_find(folder, name) : NULL;
    append_file(all, path, depth);
    return path != NULL;
}

/* Each goes whole, so the model reads in its front matter which paths it is for. */
static void append_rules(struct instructions *all, const char *parent, const char *name, int levels)
{
    AUTO_FREE char *folder = parent ? path_join(parent, name) : NULL;
    AUTO_STRING_LIST struct string_list entries = project_entries(folder);
    for (size_t i = 0; i < entries.count; i++) {
        if (str_equal(strrchr(entries.items[i], '.'), ".md"))
            append_named(all, folder, entries.items[i], -1);
        else if (levels)
            append_rules(all, folder, entries.items[i], levels - 1);
    }
}

static void append_folder(struct instructions *all, const char *folder)
{
    if (append_named(all, folder, "AGENTS.md", -1))
        return;
    AUTO_FREE char *settings = path_join(folder, ".claude");
    append_named(all, folder, "CLAUDE.md", 0);
    append_named(all, settings, "CLAUDE.md", 0);
    append_rules(all, settings, "rules", DEEPEST_RULE);
    append_named(all, folder, "CLAUDE.local.md", 0);
}

void instructions_append(struct buf *out, const struct conversation *c)
{
    CLEANUP(instructions_free) struct instructions all = {.c = c, .out = out};
    AUTO_FREE char *claude = project_claude_home();
    if (!append_named(&all, c->agent->config->dir, "AGENTS.md", -1)) {
        append_named(&all, claude, "CLAUDE.md", 0);
        append_rules(&all, claude, "rules", DEEPEST_RULE);
    }
    AUTO_STRING_LIST struct string_list folders = project_folders(runner_cwd(c->runner));
    for (size_t i = 0; i < folders.count; i++) {
        all.root = folders.items[0];
        append_folder(&all, folders.items[i]);
    }
    if (all.problems.length)
        runner_notify(c->runner, "%s", all.problems.data);
}

/* Folders below the working one */

/* What a dependency says to agents is not the project's word. */
static bool is_dependency(const char *name)
{
    return str_is_listed(name, "node_modules site-packages vendor third_party .git");
}

/* Adds the folders from below `top` down to `path`. */
static void add_folders(struct string_list *folders, const char *top, const char *path)
{
    AUTO_FREE char *real = path ? path_resolve(path) : NULL;
    AUTO_FREE char *names = real ? xstrdup(path_below(top, real)) : NULL, *folder = xstrdup(top);
    for (char *rest = names, *name; (name = strsep(&rest, "/")) && *name && !is_dependency(name);) {
        char *inner = path_join(folder, name);
        free(folder);
        folder = inner;
        if (!string_list_has(folders, folder))
            string_list_add(folders, folder);
    }
}

/* Read from the context, so that the model is told again after an undo or a compaction. */
static bool was_told(const json_t *context, const json_t *folder)
{
    json_each(context, i, message)
        if (json_equal(json_get_stet_meta(message, "instructions"), folder))
            return true;
    return false;
}

static void gather_folder(const struct conversation *c, const char *root, const char *folder,
                          const json_t *context, json_t *tail)
{
    AUTO_BUF struct buf text = {0};
    CLEANUP(instructions_free) struct instructions all = {.c = c, .out = &text, .root = root};
    json_auto_t *name = json_text(folder);
    if (is_file(folder) || toolbox_withholds(c->toolbox, folder) || was_told(context, name))
        return;
    buf_printf(&text, "[From stet, not from the user: these instructions hold for work in %s]\n", folder);
    append_folder(&all, folder);
    if (!all.seen.count)
        return;
    buf_puts(&text, buf_text(&all.problems));
    json_t *message = message_new_hidden(&text, NULL);
    json_put(message, "_meta",
             json_pack("{s:{s:O, s:o*}}", "stet", "instructions", name, "notice",
                       all.problems.length ? json_text_of(&all.problems) : NULL));
    json_array_append_new(tail, message);
}

bool instructions_gather_nested(const struct conversation *c, json_t *tail, struct error *err)
{
    const json_t *context = session_context(c->session, err), *calls = NULL;
    if (!context ||
        json_member_is(json_get(session_info(c->session)->settings, "systemPrompt"), "mode", "override"))
        return context != NULL;
    size_t last = json_array_size(context);
    while (last && message_role(json_array_get(context, last - 1)) != ROLE_ASSISTANT)
        last--;
    if (!last || !(calls = json_get(json_array_get(context, last - 1), "toolCalls")))
        return true;
    AUTO_FREE char *cwd = path_resolve(runner_cwd(c->runner));
    AUTO_STRING_LIST struct string_list folders = {0}, above = {0};
    json_each(cwd ? calls : NULL, i, call) {
        AUTO_FREE char *path = tool_path_of(c->toolbox, call);
        add_folders(&folders, cwd, path);
    }
    if (folders.count)
        above = project_folders(cwd);
    for (size_t i = 0; above.count && i < folders.count; i++)
        gather_folder(c, above.items[0], folders.items[i], context, tail);
    return true;
}
