/* The turn runner of one open session: prompts go in, one turn runs at a time, and events come out. This is
 * the side that the editor's methods and `stet run` use; turn/engine.h has the other. */
#pragma once
#include "turn/events.h"

struct runner;

/* What a prompt does when it arrives during a turn. */
enum prompt_timing {
    PROMPT_WAITS,       /* for a turn of its own */
    PROMPT_STEERS,      /* joins the running turn at its next step, or else waits */
    PROMPT_ONLY_STEERS, /* joins it, or else is dropped */
};

/* Everything in it is borrowed. */
struct prompt_request {
    void *tag;             /* the caller's name for it in events */
    const json_t *content; /* ACP blocks; NULL asks for a compaction */
    const char *focus;     /* of that compaction, or NULL */
    const char *key;       /* a prompt that was taken before under this key is not taken again */
    enum prompt_timing timing;
    bool follows_context; /* CodeCompanion puts rules and diffs in text blocks before the user's words */
    const json_t *rpc_id, *rpc_params; /* the editor's request, for an engine that passes it on */
};

/* Runs it now, or when its turn comes. It gets exactly one EVENT_STOP or EVENT_REPEAT. */
void runner_submit(struct runner *runner, const struct prompt_request *request);
/* Stops the turn, the queue and what the engine does in the background; or with a `tag`, that prompt.
 * `rpc_params` are those of the editor's cancel, or NULL. */
void runner_cancel(struct runner *runner, const void *tag, const json_t *rpc_params);
/* Holds back the turn while the observer cannot keep up. */
void runner_set_paused(struct runner *runner, bool paused);
/* Saves what was said, ends every prompt, and closes the engine. Accepts NULL. */
void runner_free(struct runner *runner);

bool runner_is_working(const struct runner *runner);
/* The folder that prompts are recorded under. */
const char *runner_cwd(const struct runner *runner);
/* Says what an earlier process left undone: prompts that were still waiting, and a restore of files. */
void runner_show_leftovers(struct runner *runner);
