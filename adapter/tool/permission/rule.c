#include "tool/permission/rule.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/utf8.h"
#include "tool/permission/allowance.h"
#include "tool/permission/cmdline.h"
#include "workspace/glob.h"
#include "workspace/wildcard.h"

struct permission_rule {
    char *name;
    char *pattern; /* NULL: every use */
};

static char *copy_trimmed(const char *start, const char *end)
{
    while (start < end && strchr(" \t\n", *start))
        start++;
    while (start < end && strchr(" \t\n", end[-1]))
        end--;
    return xmemdup(start, (size_t)(end - start));
}

static struct permission_rule rule_parse(const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text)
        return (struct permission_rule){xstrdup(""), NULL};
    const char *end = text + strlen(text), *open = strchr(text, '(');
    if (!open)
        return (struct permission_rule){copy_trimmed(text, end), NULL};
    const char *close = strrchr(open, ')');
    return (struct permission_rule){copy_trimmed(text, open), copy_trimmed(open + 1, close ? close : end)};
}

static void rule_free(struct permission_rule *rule)
{
    free(rule->name);
    free(rule->pattern);
}

/* `read` speaks for every tool that reads files, and `edit` for every tool that changes them. */
static bool is_about(const struct permission_rule *rule, const struct tool_action *action)
{
    return fnmatch(rule->name, action->tool, FNM_CASEFOLD) == 0 ||
           (action->effect == EFFECT_READ && strcasecmp(rule->name, "read") == 0) ||
           (action->effect == EFFECT_EDIT && strcasecmp(rule->name, "edit") == 0);
}

/* A rule against reading a file is also one against changing it: an edit shows what it touches. */
static bool speaks_against(const struct permission_rule *rule, const struct tool_action *action)
{
    return is_about(rule, action) ||
           (action->effect == EFFECT_EDIT && rule->pattern && strcasecmp(rule->name, "read") == 0);
}

/* Claude Code counts `/src` from the project's root. Where the system has such a folder, it is that one. */
static bool starts_at_workspace(const char *pattern)
{
    AUTO_FREE char *first = xmemdup(pattern, *pattern ? 1 + strcspn(pattern + 1, "/") : 0);
    return *first == '/' && !strpbrk(first, "*?[{\\") && access(first, F_OK) != 0;
}

static void add_path_readings(struct string_list *readings, const char *pattern)
{
    string_list_add(readings, pattern);
    if (starts_at_workspace(pattern))
        string_list_take(readings, xasprintf(".%s", pattern));
}

/* What a pattern may mean, given the habits that people bring from shells and from other agents. */
static struct string_list readings_of(const char *pattern, enum effect effect)
{
    struct string_list readings = {0};
    size_t length = strlen(pattern);
    const bool is_quoted =
        length > 2 && strchr("'\"", *pattern) && strchr(pattern + 1, *pattern) == pattern + length - 1;
    AUTO_FREE char *bare = is_quoted ? xmemdup(pattern + 1, length -= 2) : xstrdup(pattern);
    if (effect == EFFECT_READ || effect == EFFECT_EDIT) {
        add_path_readings(&readings, bare);
        AUTO_BUF struct buf literal = {0}; /* Next.js has folders such as `[id]` */
        wildcard_append_escaped(&literal, bare, "[");
        if (literal.length > length && !strchr(bare, '\\'))
            add_path_readings(&readings, literal.data);
        return readings;
    }
    string_list_add(&readings, pattern);
    if (is_quoted)
        string_list_add(&readings, bare);
    if (effect == EFFECT_COMMAND && length > 2 && str_equal(bare + length - 2, ":*"))
        string_list_take(&readings, xasprintf("%.*s *", (int)length - 2, bare));
    return readings;
}

/* Whether the pattern names `path` or a folder that holds it, or is `path` followed by a `**`. */
static bool covers(const char *pattern, const char *path)
{
    size_t length = strlen(pattern);
    if (length > 1 && pattern[length - 1] == '/')
        length--;
    bool is_bare_name = !memchr(pattern, '/', length);
    bool has_tail = length >= 3 && strncmp(pattern + length - 3, "/**", 3) == 0;
    AUTO_FREE char *tree =
        xasprintf("%s%.*s%s", is_bare_name ? "**/" : "", (int)length, pattern, has_tail ? "" : "/**");
    AUTO_FREE char *inside = xasprintf("%s/.", path);
    AUTO_FREE char *wanted = utf8_compose(str_starts(tree, "./") ? tree + 1 : tree),
                   *name = utf8_compose(inside);
    return glob_match_braces(wanted, name);
}

/* A relative pattern is tried under each root: as its links resolve if `is_real`, else as it was given. */
static bool path_matches(const char *pattern, const struct workspace *workspace, const char *path,
                         bool is_real)
{
    if (*pattern == '/' || path_below("~", pattern)) {
        AUTO_FREE char *absolute = path_absolute("/", pattern);
        return covers(absolute, path);
    }
    for (size_t i = 0; i < workspace->count; i++) {
        const struct workspace_folder *folder = &workspace->folders[i];
        const char *inside = path_below(is_real ? folder->real : folder->given, path);
        if (folder->role == WORKSPACE_ROOT && inside && covers(pattern, inside))
            return true;
    }
    return false;
}

static bool path_is_denied(const char *pattern, const struct workspace *workspace,
                           const struct workspace_path *path)
{
    AUTO_FREE char *absolute = path_absolute(workspace_cwd(workspace), pattern);
    AUTO_FREE char *resolved = path_resolve(absolute);
    bool applies_anywhere = !strchr(pattern, '/') || str_starts(pattern, "**/");
    return path_matches(pattern, workspace, path->real, true) ||
           path_matches(pattern, workspace, path->given, false) ||
           (resolved && covers(resolved, path->real)) ||
           (applies_anywhere && !path->in_workspace && covers(pattern, path->real));
}

static bool is_whole_line(const char *pattern, const char *line)
{
    AUTO_FREE char *trimmed = copy_trimmed(line, line + strlen(line));
    return wildcard_is_literal(pattern) && wildcard_match(pattern, trimmed);
}

/* `host` may end in a port. A pattern without one covers them all. */
static bool host_matches(const char *pattern, const char *host)
{
    AUTO_FREE char *wanted = xstrdup(pattern);
    for (char *at = wanted; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *colon = strrchr(host, ':');
    AUTO_FREE char *name =
        xmemdup(host, colon && !strchr(colon, ']') ? (size_t)(colon - host) : strlen(host));
    return wildcard_match(wanted, host) || wildcard_match(wanted, name);
}

static bool text_matches(const char *pattern, const struct tool_action *action)
{
    if (action->effect == EFFECT_COMMAND)
        return is_whole_line(pattern, action->text);
    return action->text ? host_matches(pattern, action->text) : str_equal(pattern, "*");
}

struct string_list rule_list_patterns(const json_t *rules, const struct tool_action *action)
{
    struct string_list patterns = {0};
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct permission_rule rule = rule_parse(text);
        if (!is_about(&rule, action) || !rule.pattern)
            continue;
        AUTO_STRING_LIST struct string_list readings = readings_of(rule.pattern, action->effect);
        for (size_t at = 0; at < readings.count; at++)
            string_list_add(&patterns, readings.items[at]);
    }
    return patterns;
}

bool rule_list_allows(const json_t *rules, const struct workspace *workspace,
                      const struct tool_action *action)
{
    if (rule_list_names_tool(rules, action))
        return true;
    AUTO_STRING_LIST struct string_list patterns = rule_list_patterns(rules, action);
    for (size_t i = 0; i < patterns.count; i++)
        if (action->path ? path_matches(patterns.items[i], workspace, action->path->real, true)
                         : text_matches(patterns.items[i], action))
            return true;
    return action->effect == EFFECT_COMMAND && allowance_covers(&patterns, workspace, action);
}

/* A glob for the top of what `absolute` covers. */
static void add_glob(struct string_list *globs, const char *absolute)
{
    char *glob = utf8_compose(absolute);
    size_t length = strlen(glob);
    if (length > 3 && str_equal(glob + length - 3, "/**"))
        length -= 3;
    glob[length - (length > 1 && glob[length - 1] == '/')] = '\0';
    string_list_take(globs, glob);
}

struct string_list rule_list_globs(const json_t *rules, const struct workspace *workspace,
                                   const struct tool_action *action)
{
    struct string_list globs = {0};
    AUTO_STRING_LIST struct string_list patterns = rule_list_patterns(rules, action);
    for (size_t i = 0; i < patterns.count; i++) {
        const char *pattern = patterns.items[i], *slash = strchr(pattern, '/');
        const bool is_absolute = *pattern == '/' || path_below("~", pattern);
        for (size_t at = 0; at < (is_absolute ? 1 : workspace->count); at++) {
            if (workspace->folders[at].role != WORKSPACE_ROOT)
                continue;
            AUTO_BUF struct buf root = {0};
            wildcard_append_escaped(&root, workspace->folders[at].real, "\\*?[{");
            buf_puts(&root, slash && slash[1] ? "" : "/**");
            AUTO_FREE char *absolute =
                path_absolute(root.data, pattern + (str_starts(pattern, "./") ? 2 : 0));
            AUTO_FREE char *resolved = path_resolve(absolute);
            add_glob(&globs, resolved ? resolved : absolute);
        }
    }
    return globs;
}

/* Reads the pattern as a line is read, so that spacing and quotes do not matter, and `curl * | sh` finds its
 * commands in that order. A pattern without a star may be an "always" answer, which is about one exact line.
 */
static bool occurs_among(const char *pattern, const struct string_list *commands)
{
    if (wildcard_is_literal(pattern))
        return false;
    AUTO_STRING_LIST struct string_list parts = cmdline_parts(pattern);
    /* Without its operator, `* &` would stand for every command. */
    if (parts.count == 1 && strpbrk(pattern, ";&|()`"))
        return false;
    size_t found = 0;
    for (size_t i = 0; i < commands->count; i++)
        found += found < parts.count && cmdline_matches(parts.items[found], commands->items[i]);
    return found && found == parts.count;
}

static bool denies_a_command(const char *pattern, const struct string_list *commands)
{
    for (size_t i = 0; i < commands->count; i++)
        if (cmdline_matches(pattern, commands->items[i]))
            return true;
    return occurs_among(pattern, commands);
}

const char *rule_list_find_denial(const json_t *rules, const struct workspace *workspace,
                                  const struct tool_action *action)
{
    AUTO_STRING_LIST struct string_list commands = {0};
    if (action->effect == EFFECT_COMMAND && json_array_size(rules))
        commands = cmdline_candidates(action->text);
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct permission_rule rule = rule_parse(text);
        if (!speaks_against(&rule, action))
            continue;
        if (!rule.pattern)
            return json_string_value(text);
        AUTO_STRING_LIST struct string_list readings = readings_of(rule.pattern, action->effect);
        for (char **pattern = readings.items; *pattern; pattern++)
            if (action->path ? path_is_denied(*pattern, workspace, action->path)
                             : text_matches(*pattern, action) || denies_a_command(*pattern, &commands))
                return json_string_value(text);
    }
    return NULL;
}

bool rule_list_names_tool(const json_t *rules, const struct tool_action *action)
{
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct permission_rule rule = rule_parse(text);
        if (!rule.pattern && is_about(&rule, action))
            return true;
    }
    return false;
}
