/* Inside the agent: what a conversation is made of. conversation.c sets the members, the other files only
 * read them, and each part keeps its own state. Those files call only downwards:
 *
 *   conversation -> loop, commands -> request, recovery, calls, compaction, news -> call -> delegate, pin,
 * memo, choices */
#pragma once
#include "agent/agent.h"
#include "tool/tool.h"
#include "turn/engine.h"

struct conversation {
    struct agent *agent;
    struct session *session;
    struct runner *runner;
    const struct conversation *parent; /* of a delegate, which shares its choices, skills and servers */

    json_t *directories;
    struct tool_policy editor; /* only what the editor can do */
    bool outlasts_turns;
    struct skills *skills;
    struct servers *servers; /* NULL for a delegate */
    struct mcp *mcp;
    struct toolbox *toolbox;
    struct choices *choices;
    struct pin *pin;
    struct memo *memo;
    struct delegates *delegates;
    struct loop *loop;
};

/* Text on its way through the draft, and how much of it the observer has been given. */
struct streamed {
    struct buf text;
    size_t shown;
};

static inline struct span streamed_take_unshown(struct streamed *streamed)
{
    struct span unshown = {buf_text(&streamed->text) + streamed->shown,
                           streamed->text.length - streamed->shown};
    streamed->shown = streamed->text.length;
    return unshown;
}
