/* What a model puts in a tool's arguments: a command line, a path and a wildcard; and the rules about
 * them. */
#include <string.h>

#include "base/utf8.h"
#include "fuzz.h"
#include "tool/permission/allowance.h"
#include "tool/permission/cmdline.h"
#include "tool/permission/mention.h"
#include "tool/permission/rule.h"
#include "tool/plain_command.h"
#include "workspace/glob.h"
#include "workspace/wildcard.h"

/* A rule is matched against a command's source, so that must be the command and nothing more. */
static void require_source_is_one_command(const struct cmdline_command *command)
{
    if (!command->operands.count)
        return;
    AUTO_BUF struct buf source = {0};
    for (size_t i = 0; i < command->written.count; i++)
        buf_printf(&source, "%s%s", i ? " " : "", command->written.items[i]);
    CLEANUP(cmdline_free) struct cmdline alone = cmdline_split(source.data);
    require_or_show(alone.is_plain && alone.count == 1, source.data);
    require_or_show(alone.commands[0].operands.count == command->operands.count, source.data);
    for (size_t i = 0; i < command->operands.count; i++)
        require_or_show(str_equal(alone.commands[0].operands.items[i], command->operands.items[i]),
                        source.data);
}

/* What starts without a shell is what the rules have judged. */
static void require_same_words(const char *text, const struct cmdline *line)
{
    CLEANUP(plain_command_free) struct plain_command plain = {0};
    setenv("PATH", "/usr/bin:/bin", 1);
    const bool is_plain = plain_command_prepare(&plain, text, "/");
    unsetenv("PATH");
    if (!is_plain)
        return;
    require_or_show(line->count == 1 && line->commands[0].operands.count == plain.words.count, text);
    for (size_t i = 0; i < plain.words.count; i++)
        require_or_show(str_equal(line->commands[0].operands.items[i], plain.words.items[i]), text);
}

static void split(const char *text)
{
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(text);
    require_same_words(text, &line);
    AUTO_STRING_LIST struct string_list candidates = cmdline_candidates(text);
    for (size_t i = 0; i < line.count; i++) {
        const struct cmdline_command *command = &line.commands[i];
        if (line.is_plain)
            require_source_is_one_command(command);
        AUTO_BUF struct buf joined = {0};
        for (size_t j = 0; j < command->words.count; j++)
            buf_printf(&joined, "%s%s", j ? " " : "", command->words.items[j]);
        require_or_show(string_list_has(&candidates, buf_text(&joined)), buf_text(&joined));
    }
}

static void match(const char *pattern, const char *text)
{
    AUTO_BUF struct buf literal = {0};
    wildcard_append_escaped(&literal, text, "*\\");
    require(wildcard_is_literal(buf_text(&literal)) && wildcard_match(buf_text(&literal), text));
    require(wildcard_match(buf_text(&literal), pattern) == str_equal(text, pattern));
    AUTO_FREE char *wider = xasprintf("*%s", pattern);
    require(!wildcard_match(pattern, text) || wildcard_match(wider, text));
    bool with_braces = glob_match_braces(pattern, text);
    require(strchr(pattern, '{') || with_braces == glob_match(pattern, text));
}

static void judge_command(const struct workspace *workspace, const json_t *rules, const char *text)
{
    const struct tool_action action = {.tool = "shell", .effect = EFFECT_COMMAND, .text = text};
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(text);
    AUTO_STRING_LIST struct string_list patterns = rule_list_patterns(rules, &action),
                                        secrets = mention_secrets(workspace, &action),
                                        missing = allowance_suggest(&patterns, workspace, &action);
    rule_list_find_denial(rules, workspace, &action);
    require(line.is_plain || !allowance_covers(&patterns, workspace, &action));
    for (size_t i = 0; i < missing.count; i++)
        string_list_add(&patterns, missing.items[i]);
    require_or_show(!missing.count || allowance_covers(&patterns, workspace, &action), missing.items[0]);

    json_auto_t *always = permission_always(&action);
    const json_t *remembered = json_get(always, "rules");
    require(rule_list_allows(remembered, workspace, &action));
    require(rule_list_find_denial(remembered, workspace, &action));
}

/* An allow rule is read narrowly and a deny rule broadly, so what it would allow it would also deny. */
static void judge_path(const struct workspace *workspace, const json_t *rules, const char *text)
{
    struct error err;
    AUTO_WORKSPACE_PATH struct workspace_path path = {0};
    if (!workspace_locate(workspace, text, &path, &err))
        return;
    const struct tool_action action = {.tool = "edit", .effect = EFFECT_EDIT, .path = &path};
    const char *denial = rule_list_find_denial(rules, workspace, &action);
    require(denial || !rule_list_allows(rules, workspace, &action));
    AUTO_STRING_LIST struct string_list globs = rule_list_globs(rules, workspace, &action);
    for (size_t i = 0; i < globs.count; i++)
        require_or_show(*globs.items[i] == '/', globs.items[i]);
}

static void judge(const char *pattern, const char *subject)
{
    CLEANUP(workspace_free) struct workspace workspace = {0};
    workspace_add(&workspace, "/project", WORKSPACE_ROOT);
    workspace_prepare(&workspace);
    json_auto_t *rules = json_pack("[o,o,o]", json_sprintf("shell(%s)", pattern),
                                   json_sprintf("Edit(%s)", pattern), json_text(pattern));
    if (*subject) {
        judge_command(&workspace, rules, subject);
        judge_path(&workspace, rules, subject);
    }
}

static void run(struct span input)
{
    AUTO_BUF struct buf text = {0};
    utf8_append_valid(&text, input.start, strnlen(input.start, 2048)); /* as a tool's arguments are */
    split(buf_text(&text));
    const char *first = buf_text(&text), *second = first + strcspn(first, "\n");
    second += *second == '\n';
    AUTO_FREE char *a = xmemdup(first, strcspn(first, "\n")), *b = xmemdup(second, strcspn(second, "\n"));
    match(a, b);
    judge(a, second);
}

FUZZ_TARGET(command, .run = run, .quick_runs = 600)
