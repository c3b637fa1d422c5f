/* A wrapped agent as an engine of the turn runner. */
#pragma once
#include "wrap/link.h"

/* Gives the view a link and a runner. Takes the reference to `setup`. `source` is the link that was forked,
 * or NULL. */
void wrap_engine_open(struct view *view, const char *cwd, json_t *setup, const struct link *source);
/* Opens the agent's side, and answers the editor's request that opened the view. */
void wrap_engine_describe(struct view *view);
/* Whether the last prompt drew no word, so that the agent's side may have died while the agent lives on. */
bool wrap_engine_seems_dead(const struct link *link);
