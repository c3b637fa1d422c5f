/* The mode, model and effort of a session: what the user picked for it, else what is configured. */
#pragma once
#include "agent/agent.h"
#include "session/session.h"

enum mode settings_mode(const struct agent *agent, const struct session *session);
/* "provider/model", which the caller frees. A pick whose provider is gone gives way to the default. */
char *settings_model(const struct agent *agent, const struct session *session, struct error *err);
/* One of the model's efforts. */
const char *settings_effort(const struct agent *agent, const struct session *session, const char *model);

/* A value that cannot be used is ERR_INVALID, and changes nothing. */
bool settings_set_mode(struct session *session, const char *name, struct error *err);
bool settings_set_model(const struct agent *agent, struct session *session, const char *name,
                        struct error *err);
bool settings_set_effort(const struct agent *agent, struct session *session, const char *name,
                         struct error *err);

/* What a mode lets the agent do, as one sentence. */
const char *mode_description(enum mode mode);
