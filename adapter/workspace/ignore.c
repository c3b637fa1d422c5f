#include "workspace/ignore.h"

#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "workspace/glob.h"

enum { LARGEST_IGNORE_FILE = 1024 * 1024 };

struct ignore_rule {
    LIST_ENTRY(ignore_rule) link;
    char *folder, *pattern;
    bool negated, folders_only;
};

static void add_rule(struct ignore_rules *rules, const char *folder, const char *line)
{
    bool negated = *line == '!';
    const char *pattern = line + negated;
    size_t length = strlen(pattern);
    while (length && pattern[length - 1] == ' ' && !(length > 1 && pattern[length - 2] == '\\'))
        length--;
    if (!length || *line == '#')
        return;
    bool folders_only = pattern[length - 1] == '/';
    struct ignore_rule *added = xmalloc(sizeof *added);
    *added = (struct ignore_rule){.folder = xstrdup(folder),
                                  .pattern = xmemdup(pattern, length - folders_only),
                                  .negated = negated,
                                  .folders_only = folders_only};
    LIST_INSERT_HEAD(rules, added, link);
}

void ignore_read(struct ignore_rules *rules, const char *folder, enum ignore_files files)
{
    static const char *const names[] = {".git/info/exclude", ".gitignore", ".ignore", ".rgignore"};
    for (size_t i = 0; i < (files == IGNORE_AS_GIT ? 2 : COUNT_OF(names)); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, names[i]);
        AUTO_BUF struct buf text = {0};
        struct error ignored;
        if (file_read_text(path, LARGEST_IGNORE_FILE, &text, &ignored))
            for (char *rest = text.data; rest;)
                add_rule(rules, folder, strsep(&rest, "\n"));
    }
}

void ignore_read_above(struct ignore_rules *rules, const char *top, const char *folder,
                       enum ignore_files files)
{
    if (str_equal(folder, top) || str_equal(folder, "/"))
        return;
    AUTO_FREE char *parent = path_parent(folder);
    ignore_read_above(rules, top, parent, files);
    ignore_read(rules, parent, files);
}

const struct ignore_rule *ignore_mark(const struct ignore_rules *rules)
{
    return LIST_FIRST(rules);
}

void ignore_drop(struct ignore_rules *rules, const struct ignore_rule *mark)
{
    for (struct ignore_rule *rule = LIST_FIRST(rules), *next; rule != mark; rule = next) {
        next = LIST_NEXT(rule, link);
        LIST_REMOVE(rule, link);
        free(rule->folder);
        free(rule->pattern);
        free(rule);
    }
}

bool ignore_matches(const struct ignore_rules *rules, const char *path, bool is_folder)
{
    const struct ignore_rule *rule;
    LIST_FOREACH(rule, rules, link)
        if ((is_folder || !rule->folders_only) && glob_match(rule->pattern, path_below(rule->folder, path)))
            return !rule->negated;
    return false;
}
