/* One tool call: it serves the tool, from the editor and from the store, and saves its result. */
#pragma once
#include "agent/parts.h"

struct call_run;

/* What the editor can do and the user allows, as of now. */
struct tool_policy call_policy(const struct conversation *c);

/* Announces the call. `saved` runs once its result is saved and shown, and may free it. */
struct call_run *call_run_new(const struct conversation *c, struct call_ref ref, void (*saved)(void *ctx),
                              void *ctx);
void call_run_free(struct call_run *run); /* when it is done or stopped */

void call_run_start(struct call_run *run); /* does nothing the second time */
bool call_run_is_done(const struct call_run *run);
/* Stops it, and lends the result that the caller must save and then show. */
json_t *call_run_stop(struct call_run *run);
void call_run_show_output(struct call_run *run);
void call_run_show_result(struct call_run *run);
/* In place of those two, if the result could not be saved: it shows nothing that the store lacks. */
void call_run_show_interrupted(struct call_run *run);
