/* What /diff shows. */
#pragma once
#include "session/session.h"

/* Appends Markdown on what the session changed in `cwd`, or with a `prompt_id` what that turn did. */
bool review_append(struct buf *out, struct session *session, const char *cwd, const char *prompt_id,
                   struct error *err);
