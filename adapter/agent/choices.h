/* The mode, model and effort of a session, as this window has them. Each is what the user picked for the
 * session, else what a flag or a variable names anew, else what the session has used, else what is
 * configured.
 */
#pragma once
#include "agent/agent.h"
#include "session/session.h"

struct choices;

struct choices *choices_new(struct agent *agent, struct session *session);
void choices_free(struct choices *choices);

enum mode choices_mode(const struct choices *choices);
/* "provider/model", which the caller frees. If the session's provider is gone, that is an error: another one
 * must not be sent the conversation unasked. */
char *choices_model(const struct choices *choices, struct error *err);
/* Whether there is one, after reading the configuration again if need be. */
bool choices_check_model(const struct choices *choices, struct error *err);
/* The name to show, even of a model that is gone. NULL if none is set up. The caller frees it. */
char *choices_model_name(const struct choices *choices);
/* One of the model's efforts. */
const char *choices_effort(const struct choices *choices, const char *model);
/* The effort that was asked for, if `model` lacks it. Once for each model, so that the user can be told. */
const char *choices_take_unmet_effort(struct choices *choices, const char *model);

/* A value that cannot be used is ERR_INVALID, and changes nothing. */
bool choices_pick_mode(struct choices *choices, const char *name, struct error *err);
bool choices_pick_model(struct choices *choices, const char *name, struct error *err);
bool choices_pick_effort(struct choices *choices, const char *name, struct error *err);
/* For a single run: its flags win over earlier picks, and so does a stricter STET_MODE. */
bool choices_obey_flags(struct choices *choices, struct error *err);

/* Takes up what other processes have chosen, but never a looser mode. True if anything changed; `changes`
 * gets a sentence about a new mode or model. */
bool choices_follow(struct choices *choices, struct buf *changes);
/* Adds to a prompt's `settings` what the session must remember, if it does not yet. */
void choices_note_use(const struct choices *choices, json_t *settings);

/* What a mode lets the agent do, as one sentence. */
const char *choices_describe_mode(enum mode mode);
