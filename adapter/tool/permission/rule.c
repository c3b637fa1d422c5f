#include "tool/permission/rule.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "tool/permission/command.h"
#include "workspace/pattern.h"

struct rule {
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

static struct rule rule_parse(const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text)
        return (struct rule){xstrdup(""), NULL};
    const char *end = text + strlen(text), *open = strchr(text, '(');
    if (!open)
        return (struct rule){copy_trimmed(text, end), NULL};
    const char *close = strrchr(open, ')');
    return (struct rule){copy_trimmed(text, open), copy_trimmed(open + 1, close ? close : end)};
}

static void rule_free(struct rule *rule)
{
    free(rule->name);
    free(rule->pattern);
}

/* `read` speaks for every tool that reads files, and `edit` for every tool that changes them. */
static bool is_about(const struct rule *rule, const struct action *action)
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

static bool path_matches(const char *pattern, const json_t *roots, const char *path)
{
    if (*pattern == '/' || path_below("~", pattern)) {
        AUTO_FREE char *absolute = path_absolute("/", pattern);
        return covers(absolute, path);
    }
    json_each(roots, i, root) {
        const char *inside = path_below(json_string_value(root), path);
        if (inside && covers(pattern, inside))
            return true;
    }
    return false;
}

static bool path_is_denied(const char *pattern, const struct workspace *workspace, const struct place *place)
{
    AUTO_FREE char *absolute = path_absolute(workspace_cwd(workspace), pattern);
    AUTO_FREE char *resolved = path_resolve(absolute);
    bool applies_anywhere = !strchr(pattern, '/') || str_starts(pattern, "**/");
    return path_matches(pattern, workspace->real_roots, place->real) ||
           path_matches(pattern, workspace->roots, place->given) ||
           (resolved && covers(resolved, place->real)) ||
           (applies_anywhere && !place->in_workspace && covers(pattern, place->real));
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

static bool text_matches(const char *pattern, const struct action *action)
{
    if (action->effect == EFFECT_COMMAND)
        return is_whole_line(pattern, action->text);
    return action->text ? host_matches(pattern, action->text) : str_equal(pattern, "*");
}

static bool allows_one_command(const json_t *rules, const struct action *action, const char *command)
{
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct rule rule = rule_parse(text);
        if (is_about(&rule, action) && rule.pattern && command_matches(rule.pattern, command))
            return true;
    }
    return false;
}

static bool allows_each_command(const json_t *rules, const struct action *action)
{
    CLEANUP(command_line_free) struct command_line line = command_split(action->text);
    json_each(line.sources, i, command)
        if (!allows_one_command(rules, action, json_string_value(command)))
            return false;
    return line.is_plain && json_array_size(line.sources) > 0;
}

bool rules_allow(const json_t *rules, const struct workspace *workspace, const struct action *action)
{
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct rule rule = rule_parse(text);
        if (!is_about(&rule, action))
            continue;
        if (!rule.pattern ||
            (action->place ? path_matches(rule.pattern, workspace->real_roots, action->place->real)
                           : text_matches(rule.pattern, action)))
            return true;
    }
    return action->effect == EFFECT_COMMAND && allows_each_command(rules, action);
}

/* Reads the pattern as a line is read, so that spacing and quotes do not matter, and `curl * | sh` finds its
 * commands in that order. A pattern without a star may be an "always" answer, which is about one exact line.
 */
static bool occurs_among(const char *pattern, const json_t *commands)
{
    json_auto_t *parts = wildcard_is_literal(pattern) ? NULL : command_parts(pattern);
    /* Without its operator, `* &` would stand for every command. */
    if (json_array_size(parts) == 1 && strpbrk(pattern, ";&|()`"))
        return false;
    size_t found = 0;
    json_each(commands, i, command)
        found += found < json_array_size(parts) &&
                 command_matches(json_string_value(json_array_get(parts, found)), json_string_value(command));
    return found && found == json_array_size(parts);
}

static bool denies_a_command(const char *pattern, const json_t *commands)
{
    json_each(commands, i, command)
        if (command_matches(pattern, json_string_value(command)))
            return true;
    return commands && occurs_among(pattern, commands);
}

const char *rules_find_denial(const json_t *rules, const struct workspace *workspace,
                              const struct action *action)
{
    json_auto_t *commands =
        action->effect == EFFECT_COMMAND && json_array_size(rules) ? command_candidates(action->text) : NULL;
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct rule rule = rule_parse(text);
        if (!is_about(&rule, action))
            continue;
        if (!rule.pattern || (action->place ? path_is_denied(rule.pattern, workspace, action->place)
                                            : text_matches(rule.pattern, action)))
            return json_string_value(text);
        if (denies_a_command(rule.pattern, commands))
            return json_string_value(text);
    }
    return NULL;
}

bool rules_name_tool(const json_t *rules, const struct action *action)
{
    json_each(rules, i, text) {
        CLEANUP(rule_free) struct rule rule = rule_parse(text);
        if (!rule.pattern && is_about(&rule, action))
            return true;
    }
    return false;
}
