/* Decides whether a call runs, asks or is refused. It asks nobody itself. */
#pragma once
#include "tool/tool.h"
#include "workspace/sandbox/sandbox.h"

enum effect {
    EFFECT_NONE,    /* stays inside the conversation */
    EFFECT_READ,    /* of `path` */
    EFFECT_EDIT,    /* of `path` */
    EFFECT_LOOK,    /* beyond the workspace, but changes nothing; `text` is the host, if there is one */
    EFFECT_COMMAND, /* `text` is the command line */
    EFFECT_UNKNOWN,
};

/* What a call is about to do. All is borrowed. */
struct tool_action {
    const char *tool;
    enum effect effect;
    const struct workspace_path *path;
    const char *text;
    const struct workspace_path *workdir; /* of a command; NULL for the working folder */
    bool is_sandboxed;
};

struct permission_context {
    const struct workspace *workspace;
    const json_t *configured; /* {allow?, deny?} */
    struct tool_policy policy;
    const json_t *project; /* {allow}: what the user has allowed in this project, or NULL */
};

enum verdict {
    VERDICT_ALLOW,
    VERDICT_ASK,
    VERDICT_ASK_EACH_TIME, /* no rule and no "always" can settle it */
    VERDICT_DENY,
};

/* Fills `why` for VERDICT_DENY and VERDICT_ASK_EACH_TIME. */
enum verdict permission_judge(const struct permission_context *context, const struct tool_action *action,
                              struct error *why);
/* {label, rules}: what an "always" answer to this action covers. A new reference. */
json_t *permission_always(const struct tool_action *action);
/* The same for the wider answer that a project keeps, or NULL if there is none to offer. */
json_t *permission_for_project(const struct permission_context *context, const struct tool_action *action);
/* Fills the lists of `command`, which the caller frees, so that the sandbox keeps to the rules about files.
 */
void permission_guard(const struct permission_context *context, const struct tool_action *action,
                      struct sandbox_command *command);
