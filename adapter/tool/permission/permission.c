#include "tool/permission/permission.h"

#include <string.h>

#include "base/utf8.h"
#include "tool/permission/allowance.h"
#include "tool/permission/mention.h"
#include "tool/permission/rule.h"
#include "workspace/wildcard.h"

/* Rules and "always" answers were made with the workspace's ordinary files in mind. */
static bool is_beyond_rules(const struct workspace *workspace, const struct tool_action *action,
                            struct error *why)
{
    AUTO_STRING_LIST struct string_list secrets = {0};
    if (action->effect == EFFECT_COMMAND)
        secrets = mention_secrets(workspace, action);
    else if (action->path && workspace_is_sensitive(workspace, action->path))
        string_list_add(&secrets, action->path->shown);
    if (secrets.count)
        error_set(why, ERR_INVALID, "%s is protected, so no rule allows this.",
                  workspace_name(workspace, secrets.items[0]));
    else if (action->workdir && !action->workdir->in_workspace)
        error_set(why, ERR_INVALID, "It would run outside the workspace, so no rule allows this.");
    else
        return false;
    return true;
}

static bool is_free(const struct permission_context *context, const struct tool_action *action)
{
    if (action->effect == EFFECT_READ)
        return workspace_is_readable(context->workspace, action->path);
    if (action->effect == EFFECT_EDIT)
        return (context->policy.mode == MODE_EDIT || context->policy.mode == MODE_SANDBOX) &&
               action->path->in_workspace;
    return action->effect == EFFECT_NONE;
}

static json_t *rules_of(const struct permission_context *context, const char *kind)
{
    json_t *rules = json_array();
    json_array_extend(rules, json_get(context->configured, kind));
    json_array_extend(rules, json_get(context->policy.remembered, kind));
    json_array_extend(rules, json_get(context->project, kind));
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
    if (action->is_sandboxed)
        return VERDICT_ALLOW;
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
    if (is_beyond_rules(context->workspace, action, why))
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

json_t *permission_for_project(const struct permission_context *context, const struct tool_action *action)
{
    if (action->effect != EFFECT_COMMAND)
        return NULL;
    json_auto_t *allow = rules_of(context, "allow"), *rules = json_array();
    AUTO_STRING_LIST struct string_list known = rule_list_patterns(allow, action),
                                        wanted = allowance_suggest(&known, context->workspace, action);
    AUTO_BUF struct buf label = {0};
    for (size_t i = 0; i < wanted.count; i++) {
        buf_printf(&label, "%s`%s`", !i ? "" : i + 1 < wanted.count ? ", " : " and ", wanted.items[i]);
        json_array_append_new(rules, json_textf("%s(%s)", action->tool, wanted.items[i]));
    }
    buf_puts(&label, " in this project");
    return wanted.count ? json_pack("{s:o, s:O}", "label", json_text_of(&label), "rules", rules) : NULL;
}

void permission_guard(const struct permission_context *context, const struct tool_action *action,
                      struct sandbox_command *command)
{
    json_auto_t *deny = rules_of(context, "deny");
    command->named_secrets = mention_secrets(context->workspace, action);
    command->hidden_patterns = rule_list_globs(deny, context->workspace,
                                               &(struct tool_action){.tool = "read", .effect = EFFECT_READ});
    command->frozen_patterns = rule_list_globs(deny, context->workspace,
                                               &(struct tool_action){.tool = "write", .effect = EFFECT_EDIT});
}
