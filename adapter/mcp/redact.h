/* Keeps the values of a server's variables and headers, and stet's own keys, out of what that server says.
 * They are not given to secret_register: most are plain settings, which other tools may show. */
#pragma once
#include "mcp/spec.h"

/* For a log line or an error: hides every value of 4 bytes or more, and appends the rest as one line. */
void mcp_redact_diagnostic(struct buf *out, const struct mcp_spec *spec, const char *text, size_t length);
/* For what the model works with: a copy in which values of 12 bytes or more are hidden. Shorter ones are
 * ordinary words, and the path of a file that exists is something that the model needs. */
json_t *mcp_redact_json(const struct mcp_spec *spec, const json_t *value);
