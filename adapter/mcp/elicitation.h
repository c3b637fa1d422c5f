/* A server's question for the user, on its way to the editor and back. */
#pragma once
#include "mcp/transport/transport.h"

struct mcp_elicitation;

/* Runs once, from the loop, with MCP's {action, content?}. The elicitation is freed before it runs. */
typedef void mcp_elicitation_fn(void *ctx, const json_t *result);

/* The `elicitation` capability, which has only the editor's modes, or NULL. */
json_t *mcp_elicitation_capability(const struct mcp_context *context);
/* `params` are those of MCP's elicitation/create. What the editor cannot show is declined. A link is known to
 * the editor as `link_id`. */
struct mcp_elicitation *mcp_elicitation_start(const struct mcp_context *context, const struct mcp_spec *spec,
                                              const json_t *params, const char *link_id,
                                              mcp_elicitation_fn *done, void *ctx);
void mcp_elicitation_abort(struct mcp_elicitation *elicitation); /* accepts NULL */

/* MCP's form as ACP takes it. NULL if a field that is required has a type that no form has. */
json_t *mcp_elicitation_form(const json_t *schema);
