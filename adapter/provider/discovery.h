/* What servers tell of their models, asked in the background and cached on disk. Failure is silent: these
 * only improve on what is known already. */
#pragma once
#include "provider/endpoint.h"

struct discovery;

/* Borrows its arguments. */
struct discovery *discovery_new(struct ev_loop *loop, struct http *http, const struct config *config);
void discovery_free(struct discovery *discovery); /* gives up on what is pending; nothing may be waiting */
/* `changed` runs from the loop whenever an answer has added something. */
void discovery_listen(struct discovery *discovery, void (*changed)(void *ctx), void *ctx);

/* Asks for the list, unless this process has done so with the same key. After a failure that may pass it
 * asks again, less and less often. */
void discovery_ask(struct discovery *discovery, const struct endpoint *endpoint);
/* See providers_await_facts. `lacks_window` says that a compaction is about to rest on a guess. */
bool discovery_await(struct discovery *discovery, const struct endpoint *endpoint, const char *model,
                     bool lacks_window, struct waitlist_entry *entry, delay_fn *ready, void *ctx);
/* A local server knows a model's window only once it has loaded it, so this asks again after a reply. */
void discovery_ask_for_window(struct discovery *discovery, const struct endpoint *endpoint,
                              const char *model);
bool discovery_is_pending(const struct discovery *discovery);

/* Remembers for a week that a request went through only without this effort or optional field. */
void discovery_note_refusal(struct discovery *discovery, const struct endpoint *endpoint, const char *model,
                            const char *name);

/* {model: what facts_update takes, with a `name`}, borrowed. NULL for the script provider. */
json_t *discovery_models(struct discovery *discovery, const struct endpoint *endpoint);
void discovery_update_facts(struct discovery *discovery, const struct endpoint *endpoint, const char *model,
                            struct facts *facts);
