#include "tool/permission/allowance.h"

#include <string.h>

#include "tool/permission/cmdline.h"
#include "tool/permission/prefix.h"

enum { MOST_FOLDERS = 16, MOST_SUGGESTIONS = 3 };

struct line_check {
    const struct string_list *patterns;
    const struct workspace *workspace;
    struct string_list folders; /* that the line may be in by now, since a `cd` can fail */
    size_t matched, missing;
    struct string_list suggestions;
    bool cannot_suggest;
};

/* A shell and the kernel disagree on `..` after a link, so such a path is not judged at all. */
static bool stays_inside(const struct line_check *check, const struct cmdline_command *command, size_t at)
{
    const char *folder = command->operands.items[at];
    if (!*folder || *folder == '-' || strpbrk(folder, "*?[") || strstr(folder, "..") ||
        (*folder == '~' && !str_starts(command->written.items[at], "~/")) ||
        (getenv("CDPATH") && *folder != '/'))
        return false;
    for (size_t i = 0; i < check->folders.count; i++) {
        AUTO_FREE char *absolute = path_absolute(check->folders.items[i], folder);
        AUTO_WORKSPACE_PATH struct workspace_path path = {0};
        struct error ignored;
        if (!workspace_locate(check->workspace, absolute, &path, &ignored) || !path.in_workspace)
            return false;
    }
    return true;
}

/* It changes how a program behaves, and not which code runs. */
static bool is_harmless_setting(const char *word)
{
    AUTO_FREE char *name = xmemdup(word, strcspn(word, "="));
    return strchr(word, '=') &&
           str_is_listed(name, "CI DEBUG VERBOSE NO_COLOR FORCE_COLOR CLICOLOR TERM COLUMNS LANG LC_ALL TZ "
                               "NODE_ENV RAILS_ENV RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR CGO_ENABLED GOOS "
                               "GOARCH PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED");
}

/* The words as they are written, less those that make no difference to what runs. */
static struct string_list essence_of(const struct line_check *check, const struct cmdline_command *command)
{
    char *const *words = command->written.items;
    const size_t count = command->written.count;
    size_t at = 0;
    while (at + 1 < count) {
        if (is_harmless_setting(words[at]) || str_is_listed(words[at], "time env nice"))
            at++;
        else if (str_equal(words[at], "timeout") && at + 2 < count &&
                 !words[at + 1][strspn(words[at + 1], "0123456789.smh")])
            at += 2;
        else
            break;
    }
    struct string_list essence = {0};
    string_list_add(&essence, words[at++]);
    while (str_equal(essence.items[0], "git") && at + 1 < count) {
        if (str_equal(words[at], "--no-pager"))
            at++;
        else if (str_equal(words[at], "-C") && !str_equal(words[at + 2], "-C") &&
                 stays_inside(check, command, at + 1))
            at += 2;
        else
            break;
    }
    while (at < count)
        string_list_add(&essence, words[at++]);
    return essence;
}

static bool has_pattern_for(const struct line_check *check, const struct string_list *words)
{
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < words->count; i++)
        buf_printf(&text, "%s%s", i ? " " : "", words->items[i]);
    for (size_t i = 0; i < check->patterns->count; i++)
        if (cmdline_matches(check->patterns->items[i], buf_text(&text)))
            return true;
    return false;
}

/* What only holds a line together needs no rule of its own. */
static bool take_glue(struct line_check *check, const struct cmdline_command *command)
{
    if (!str_equal(command->written.items[0], "cd"))
        return str_is_listed(command->written.items[0], "true echo");
    if (command->operands.count != 2 || check->folders.count >= MOST_FOLDERS ||
        !stays_inside(check, command, 1))
        return false;
    for (size_t i = 0, count = check->folders.count; i < count; i++)
        string_list_take(&check->folders, path_absolute(check->folders.items[i], command->operands.items[1]));
    return true;
}

static void check_command(struct line_check *check, const struct cmdline_command *command)
{
    AUTO_STRING_LIST struct string_list essence = essence_of(check, command);
    const bool is_glue = take_glue(check, command);
    if (has_pattern_for(check, &command->written) || has_pattern_for(check, &essence)) {
        check->matched++;
    } else if (!is_glue) {
        AUTO_FREE char *pattern = prefix_pattern(&essence);
        check->missing++;
        check->cannot_suggest =
            check->cannot_suggest || !pattern || check->suggestions.count > MOST_SUGGESTIONS;
        if (!check->cannot_suggest && !string_list_has(&check->suggestions, pattern))
            string_list_add(&check->suggestions, pattern);
    }
}

static struct line_check check_line(const struct string_list *patterns, const struct workspace *workspace,
                                    const struct tool_action *action)
{
    struct line_check check = {.patterns = patterns, .workspace = workspace};
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(action->text);
    string_list_add(&check.folders, action->workdir ? action->workdir->given : workspace_cwd(workspace));
    for (size_t i = 0; line.is_plain && i < line.count; i++)
        if (line.commands[i].operands.count)
            check_command(&check, &line.commands[i]);
    string_list_free(&check.folders);
    return check;
}

bool allowance_covers(const struct string_list *patterns, const struct workspace *workspace,
                      const struct tool_action *action)
{
    struct line_check check = check_line(patterns, workspace, action);
    string_list_free(&check.suggestions);
    return check.matched && !check.missing;
}

struct string_list allowance_suggest(const struct string_list *patterns, const struct workspace *workspace,
                                     const struct tool_action *action)
{
    struct line_check check = check_line(patterns, workspace, action);
    if (!check.cannot_suggest && check.suggestions.count <= MOST_SUGGESTIONS)
        return check.suggestions;
    string_list_free(&check.suggestions);
    return (struct string_list){0};
}
