/* Model APIs behind one interface. A model is named "provider/model" throughout. */
#pragma once
#include "base/http.h"
#include "config/config.h"
#include "provider/request_body.h"
#include "provider/waitlist.h"

/* The providers that this process can reach, and what is known of their models. */
struct providers;

/* Borrows its arguments, and contacts nothing. Registers every key with secret_register, and takes the
 * keys out of the process's environment, where a command could read them. */
struct providers *providers_new(struct ev_loop *loop, struct http *http, const struct config *config);
void providers_free(struct providers *providers); /* accepts NULL; no call may be running */
/* Only registers the keys, from the environment, keys.json and the configuration, and leaves the environment
 * as it is: a wrapped agent needs its own keys. */
void providers_register_keys(const struct config *config);
/* Takes up a reloaded configuration and the stored keys. Running calls go on. */
void providers_reload(struct providers *providers);
/* Removes the keys that `stet setup` stored, and forgets them. */
bool providers_logout(struct providers *providers, struct error *err);

/* The model for a new session; the caller frees it. Else ERR_AUTH_REQUIRED, which says how to set one. */
char *providers_default_model(const struct providers *providers, struct error *err);
/* The full name for what a user typed, or a session stored: "provider/model" of a usable provider, or a
 * bare model of the default one. The caller frees it. Else ERR_INVALID or ERR_AUTH_REQUIRED. */
char *providers_resolve(const struct providers *providers, const char *name, struct error *err);

/* [{id: "provider/model", name}], as far as is known now. A new reference. */
json_t *providers_models(const struct providers *providers);
/* Refreshes the cached model lists in the background. `changed` runs from the loop when one adds anything. */
void providers_discover(struct providers *providers, void (*changed)(void *ctx), void *ctx);

/* Before a request: refreshes the list of the model's provider if it may be missing or old. True if that is
 * worth waiting for, and then `ready` runs once, unless `entry` leaves first. The wait is a second at most
 * for a provider that was never asked, and longer if `needs_window` and the window is only a guess. */
bool providers_await_facts(struct providers *providers, const char *model, bool needs_window,
                           struct waitlist_entry *entry, delay_fn *ready, void *ctx);

struct model_info {
    int64_t context_window;     /* tokens; a cautious guess where nothing tells */
    const char *const *efforts; /* static, ending in NULL; the first is "default" */
    bool is_at_gateway;         /* which a variable such as OPENAI_BASE_URL names */
};
struct model_info providers_model_info(const struct providers *providers, const char *model);

struct model_request {
    const char *model;
    const char *effort; /* NULL, "default" or one that the model lacks: the provider decides */
    const char *session_id;
    const char *system;
    const json_t *tools;       /* [{name, description, parameters}], or NULL */
    const json_t *messages;    /* from repair_context, ending in a user or tool message */
    bool is_summary;           /* a compaction, not a turn: not worth caching */
    bool is_probe;             /* only to see whether it is accepted, so a script plays no reply for it */
    struct request_body *body; /* optional: that of the last request, to build on. It is lent to the call */
};

enum model_fault {
    MODEL_FAILED,            /* none of the below */
    MODEL_OVERLOADED,        /* still 429, 5xx or overloaded after the retries */
    MODEL_CONTEXT_OVERFLOW,  /* the request has too many tokens */
    MODEL_TOO_MANY_BYTES,    /* as a rule a 413, which images may have caused */
    MODEL_BAD_REPLY,         /* the provider discarded what the model wrote, such as a malformed call */
    MODEL_REFUSED_CONTENT,   /* by a content filter */
    MODEL_REFUSED_IMAGE,     /* a refusal that speaks of an image */
    MODEL_REFUSED_REASONING, /* one that speaks of a signature or of encrypted reasoning */
    MODEL_REFUSED_REQUEST,   /* any other 400 or 422 */
};

struct model_failure {
    enum model_fault fault;
    bool may_retry;        /* the same request may succeed later */
    double retry_after;    /* the seconds that the error's body asks for, or 0 */
    unsigned named_fields; /* the set of enum optional_field that a refusal speaks of */
    struct error error;    /* ERR_PROVIDER, or ERR_AUTH_REQUIRED for a refused key */
};

/* These run from the loop, never inside a model_call_ function. Text is whole characters of UTF-8. All
 * but `done` may be NULL. */
struct model_events {
    void (*text)(void *ctx, const char *text, size_t length);
    void (*thought)(void *ctx, const char *text, size_t length);
    /* The last event; the call is freed when it returns. Exactly one argument is not NULL.
     * `reply` is a valid assistant message without an id, whose text and `reasoning` are exactly what was
     * streamed. It has `model`; a `stopReason` of end_turn, tool_use, pause_turn, max_tokens or refusal;
     * `toolCalls` only with tool_use; and where known `usage`: inputTokens (cached ones included),
     * outputTokens, cachedReadTokens, cachedWriteTokens, cost (US dollars). If the provider gave a reason
     * to stop that `stopReason` does not tell, `_meta.stet.stopDetail` has it. */
    void (*done)(void *ctx, const json_t *reply, const struct model_failure *failure);
    void (*notice)(void *ctx, const char *text); /* for the user, such as why the call waits */
};

struct model_call;

/* Borrows `request` only until it returns, but its messages and tools must not change while the call runs.
 * Retries with back-off until `text` has run, and never after, so that no text is shown twice. Every failure
 * is reported through `done`. */
struct model_call *model_call_start(struct providers *providers, const struct model_request *request,
                                    const struct model_events *events, void *ctx);
void model_call_set_paused(struct model_call *call, bool paused);
/* Frees the call, and no event follows. Accepts NULL, and is safe inside any event. */
void model_call_abort(struct model_call *call);
