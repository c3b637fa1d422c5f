#include "tool/permission/rule.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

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
    return glob_match_braces(str_starts(tree, "./") ? tree + 1 : tree, inside);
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

/* `git status *` also covers `git status` alone. */
static bool command_matches(const char *pattern, const char *command)
{
    AUTO_FREE char *with_space = xasprintf("%s ", command);
    return wildcard_match(pattern, command) || wildcard_match(pattern, with_space);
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

static bool allows_one_command(const json_t *rules, const struct tool_action *action, const char *command)
{
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct permission_rule rule = rule_parse(text);
        if (is_about(&rule, action) && rule.pattern && command_matches(rule.pattern, command))
            return true;
    }
    return false;
}

static bool allows_each_command(const json_t *rules, const struct tool_action *action)
{
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(action->text);
    for (size_t i = 0; i < line.count; i++)
        if (!allows_one_command(rules, action, line.commands[i].source))
            return false;
    return line.is_plain && line.count > 0;
}

bool rule_list_allows(const json_t *rules, const struct workspace *workspace,
                      const struct tool_action *action)
{
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct permission_rule rule = rule_parse(text);
        if (!is_about(&rule, action))
            continue;
        if (!rule.pattern || (action->path ? path_matches(rule.pattern, workspace, action->path->real, true)
                                           : text_matches(rule.pattern, action)))
            return true;
    }
    return action->effect == EFFECT_COMMAND && allows_each_command(rules, action);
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
        found += found < parts.count && command_matches(parts.items[found], commands->items[i]);
    return found && found == parts.count;
}

static bool denies_a_command(const char *pattern, const struct string_list *commands)
{
    for (size_t i = 0; i < commands->count; i++)
        if (command_matches(pattern, commands->items[i]))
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
        if (!is_about(&rule, action))
            continue;
        if (!rule.pattern || (action->path ? path_is_denied(rule.pattern, workspace, action->path)
                                           : text_matches(rule.pattern, action)))
            return json_string_value(text);
        if (denies_a_command(rule.pattern, &commands))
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
