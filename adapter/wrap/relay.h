/* Requests that pass through. Each side numbers its own, so a relay remembers whose answer is whose. */
#pragma once
#include "wrap/link.h"

method_fn relay_to_agent;
/* `_session/steering`: passed on while the agent works on a prompt, and else taken as a prompt. */
method_fn relay_steering;
void relay_to_editor(struct wrap *wrap, const json_t *id, const char *method,
                     json_t *params); /* takes params */
void relay_cancel_in_editor(struct wrap *wrap, const json_t *agents_id);
void relay_bound(struct link *link, const json_t *error);
/* Withdraws the agent's requests and releases its terminals: those of one session, or all for NULL. */
void relay_let_go(struct wrap *wrap, const char *session_id);
/* Answers a request of the agent's about a session that was let go. */
void relay_turn_away(struct wrap *wrap, const json_t *id, const char *method);
/* A request about a session that only the agent knows goes to it as it is. */
void relay_pass(const struct call *call);
