#include "tool/permission/permission.h"

#include <string.h>

#include "base/utf8.h"
#include "tool/permission/cmdline.h"
#include "tool/permission/rule.h"
#include "workspace/wildcard.h"

static bool names_a_secret(const struct workspace *workspace, const struct tool_action *action)
{
    const char *folder = action->workdir ? action->workdir->given : workspace_cwd(workspace);
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(action->text);
    for (size_t i = 0; i < line.count; i++) {
        for (char **word = line.commands[i].words.items; *word; word++) {
            const char *text = *word, *value = strchr(text, '=');
            struct error ignored;
            AUTO_WORKSPACE_PATH struct workspace_path path = {0};
            AUTO_FREE char *absolute = path_absolute(folder, value ? value + 1 : text);
            if (workspace_locate(workspace, absolute, &path, &ignored) &&
                workspace_is_sensitive(workspace, &path))
                return true;
        }
    }
    return false;
}

static bool is_sensitive(const struct workspace *workspace, const struct tool_action *action)
{
    if (action->effect == EFFECT_COMMAND)
        return names_a_secret(workspace, action);
    return action->path && workspace_is_sensitive(workspace, action->path);
}

static bool is_free(const struct permission_context *context, const struct tool_action *action)
{
    if (action->effect == EFFECT_READ)
        return workspace_is_readable(context->workspace, action->path);
    if (action->effect == EFFECT_EDIT)
        return context->policy.mode == MODE_EDIT && action->path->in_workspace;
    return action->effect == EFFECT_NONE;
}

static json_t *rules_of(const struct permission_context *context, const char *kind)
{
    json_t *rules = json_array();
    json_array_extend(rules, json_get(context->configured, kind));
    json_array_extend(rules, json_get(context->policy.remembered, kind));
    return rules;
}

enum verdict permission_judge(const struct permission_context *context, const struct tool_action *action,
                              struct error *why)
{
    json_auto_t *deny = rules_of(context, "deny");
    const char *rule = rule_list_find_denial(deny, context->workspace, action);
    if (rule) {
        error_set(why, ERR_INVALID, "The user does not allow this, so do not try another way. The rule is %s",
                  rule);
        return VERDICT_DENY;
    }
    bool may_change =
        action->effect == EFFECT_EDIT || action->effect == EFFECT_COMMAND || action->effect == EFFECT_UNKNOWN;
    if (context->policy.mode == MODE_PLAN && may_change) {
        error_set(why, ERR_INVALID,
                  "%s is not allowed in plan mode, where nothing may change. Say what you would do instead.",
                  action->tool);
        return VERDICT_DENY;
    }
    if (context->policy.mode == MODE_AUTO)
        return VERDICT_ALLOW;
    /* Rules and "always" answers were made with the workspace in mind. */
    if (is_sensitive(context->workspace, action) || (action->workdir && !action->workdir->in_workspace))
        return VERDICT_ASK_EACH_TIME;
    json_auto_t *allow = rules_of(context, "allow");
    return is_free(context, action) || rule_list_allows(allow, context->workspace, action) ? VERDICT_ALLOW
                                                                                           : VERDICT_ASK;
}

static json_t *always(json_t *label, const char *name, const char *subject, const char *special)
{
    AUTO_BUF struct buf rule = {0};
    buf_puts(&rule, name);
    if (subject) {
        buf_putc(&rule, '(');
        wildcard_append_escaped(&rule, subject, special);
        buf_putc(&rule, ')');
    }
    return json_pack("{s:o, s:[o]}", "label", label, "rules", json_text_of(&rule));
}

json_t *permission_always(const struct tool_action *action)
{
    const struct workspace_path *path = action->path;
    if (path && path->in_workspace && action->effect == EFFECT_EDIT)
        return always(json_text("edits in the workspace"), "edit", "./**", "");
    if (path) {
        bool edits = action->effect == EFFECT_EDIT;
        return always(json_textf("%s %s", edits ? "editing" : "reading", path->real), edits ? "edit" : "read",
                      path->real, "\\*?[{");
    }
    AUTO_BUF struct buf label = {0};
    const char *subject = action->text ? action->text : action->tool;
    utf8_append_line(&label, subject, strlen(subject), 60);
    return always(json_text_of(&label), action->tool, action->text, "\\*");
}
