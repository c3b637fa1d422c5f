/* Decides whether a call runs, asks or is refused. It asks nobody itself. */
#pragma once
#include "tool/tool.h"
#include "workspace/workspace.h"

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
};

struct permission_context {
    const struct workspace *workspace;
    const json_t *configured; /* {allow?, deny?} */
    struct tool_policy policy;
};

enum verdict {
    VERDICT_ALLOW,
    VERDICT_ASK,
    VERDICT_ASK_EACH_TIME, /* no rule and no "always" can settle it */
    VERDICT_DENY,
};

/* Fills `why` for VERDICT_DENY. */
enum verdict permission_judge(const struct permission_context *context, const struct tool_action *action,
                              struct error *why);
/* {label, rules}: what an "always" answer to this action covers. A new reference. */
json_t *permission_always(const struct tool_action *action);
