/* Asks providers, in the background, for their models and context windows. Failure is silent: these only
 * improve on what is known already. */
#pragma once
#include "provider/endpoint.h"

struct discovery;

struct discovery *discovery_new(struct ev_loop *loop, struct http *http);
void discovery_free(struct discovery *discovery); /* gives up on what is pending */

/* Until this is called, nothing is asked. `changed` may be NULL. */
void discovery_begin(struct discovery *discovery, void (*changed)(void *ctx), void *ctx);
/* Does nothing if it has asked the same address with the same key before. */
void discovery_ask(struct discovery *discovery, const struct endpoint *endpoint);
/* A local server knows a model's window only once it has loaded it, so this asks again after a reply. */
void discovery_ask_for_window(struct discovery *discovery, const struct endpoint *endpoint,
                              const char *model);
bool discovery_is_pending(const struct discovery *discovery);

/* {model: what facts_update takes, with a `name`}, borrowed. NULL if nothing has come. */
json_t *discovery_models(const struct discovery *discovery, const struct endpoint *endpoint);
void discovery_update_facts(const struct discovery *discovery, const struct endpoint *endpoint,
                            const char *model, struct facts *facts);
