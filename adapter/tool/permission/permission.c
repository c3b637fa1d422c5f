#include "tool/permission/permission.h"

#include <string.h>

#include "base/utf8.h"
#include "tool/permission/command.h"
#include "tool/permission/rule.h"
#include "workspace/pattern.h"

static bool names_a_secret(const struct workspace *workspace, const char *command)
{
    CLEANUP(command_line_free) struct command_line line = command_split(command);
    json_each(line.words, i, words) {
        json_each(words, j, word) {
            const char *text = json_string_value(word), *value = strchr(text, '=');
            struct error ignored;
            AUTO_PLACE struct place place = {0};
            if (workspace_locate(workspace, value ? value + 1 : text, &place, &ignored) &&
                workspace_is_sensitive(workspace, &place))
                return true;
        }
    }
    return false;
}

static bool is_sensitive(const struct workspace *workspace, const struct action *action)
{
    if (action->effect == EFFECT_COMMAND)
        return names_a_secret(workspace, action->text);
    return action->place && workspace_is_sensitive(workspace, action->place);
}

static bool is_free(const struct authority *authority, const struct action *action)
{
    if (action->effect == EFFECT_READ)
        return workspace_is_readable(authority->workspace, action->place);
    if (action->effect == EFFECT_EDIT)
        return authority->policy.mode == MODE_EDIT && action->place->in_workspace;
    return action->effect == EFFECT_NONE;
}

static json_t *rules_of(const struct authority *authority, const char *kind)
{
    json_t *rules = json_array();
    json_array_extend(rules, json_get(authority->configured, kind));
    json_array_extend(rules, json_get(authority->policy.remembered, kind));
    return rules;
}

enum verdict permission_judge(const struct authority *authority, const struct action *action,
                              struct error *why)
{
    json_auto_t *deny = rules_of(authority, "deny");
    const char *rule = rules_find_denial(deny, authority->workspace, action);
    if (rule) {
        error_set(why, ERR_INVALID, "The user does not allow this, so do not try another way. The rule is %s",
                  rule);
        return VERDICT_DENY;
    }
    bool may_change =
        action->effect == EFFECT_EDIT || action->effect == EFFECT_COMMAND || action->effect == EFFECT_UNKNOWN;
    if (authority->policy.mode == MODE_PLAN && may_change) {
        error_set(why, ERR_INVALID,
                  "%s is not allowed in plan mode, where nothing may change. Say what you would do instead.",
                  action->tool);
        return VERDICT_DENY;
    }
    if (authority->policy.mode == MODE_AUTO)
        return VERDICT_ALLOW;
    if (is_sensitive(authority->workspace, action))
        return VERDICT_ASK_EACH_TIME;
    json_auto_t *allow = rules_of(authority, "allow");
    return is_free(authority, action) || rules_allow(allow, authority->workspace, action) ? VERDICT_ALLOW
                                                                                          : VERDICT_ASK;
}

static json_t *always(json_t *label, const char *name, const char *subject, const char *special)
{
    AUTO_BUF struct buf rule = {0};
    buf_puts(&rule, name);
    if (subject) {
        buf_putc(&rule, '(');
        pattern_append_escaped(&rule, subject, special);
        buf_putc(&rule, ')');
    }
    return json_pack("{s:o, s:[o]}", "label", label, "rules", json_text_of(&rule));
}

json_t *permission_always(const struct action *action)
{
    const struct place *place = action->place;
    if (place && place->in_workspace && action->effect == EFFECT_EDIT)
        return always(json_text("edits in the workspace"), "edit", "./**", "");
    if (place) {
        bool edits = action->effect == EFFECT_EDIT;
        return always(json_textf("%s %s", edits ? "editing" : "reading", place->real),
                      edits ? "edit" : "read", place->real, "\\*?[{");
    }
    AUTO_BUF struct buf label = {0};
    const char *subject = action->text ? action->text : action->tool;
    utf8_append_line(&label, subject, strlen(subject), 60);
    return always(json_text_of(&label), action->tool, action->text, "\\*");
}
