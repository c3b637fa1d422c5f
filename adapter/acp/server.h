/* The connection to the editor: dispatch, the store, and the end of the process. Most methods are the same
 * for both engines; a backend joins one engine to them, and adds its own. */
#pragma once
#include <sys/queue.h>

#include "acp/client.h"
#include "config/config.h"
#include "rpc/rpc.h"
#include "store/retry.h"
#include "store/store.h"

struct opening;
struct server;
struct view;

struct call {
    struct server *server;
    const json_t *id; /* NULL for a notification */
    const char *method;
    const json_t *params;
};

/* A handler that returns true answers once, now or later. On false the server answers with `err`, except that
 * after ERR_STORE_BUSY it runs the handler again from a timer. Later calls about that session wait behind it.
 */
typedef bool method_fn(const struct call *call, struct error *err);

enum method_versions { V1 = 1, V2 = 2, V1_V2 = V1 | V2 };

struct method {
    const char *name;
    method_fn *handle;
    enum method_versions versions;
};

struct backend {
    /* Looked at first, and ending with a NULL name. Its `initialize` calls server_initialize. */
    const struct method *methods;
    method_fn *unknown;                              /* optional: any other method */
    void (*drained)(struct server *server);          /* optional */
    bool (*is_working)(const struct server *server); /* optional: on a request that is no turn */
    bool takes_any_block; /* in a prompt: audio, and types that stet does not know */
    bool steers;          /* its engine takes steering from the runner's queue */

    /* Opening a session: see acp/opening.h. */
    bool (*check_opening)(struct opening *opening, struct error *err);
    void (*open)(struct view *view, const struct opening *opening); /* sets its `runner` and `engine` */
    /* Whether a view that is already open goes on for this request, even if it is idle. */
    bool (*keeps)(struct view *view, const struct opening *opening);
    json_t *(*unsaved)(const struct view *view); /* the messages that were shown, but are not stored yet */
    void (*describe)(struct view *view);         /* ends in opening_answer or opening_refuse, now or later */

    json_t *(*commands)(const struct view *view); /* as the client's AvailableCommand list */
    void (*show_usage)(struct view *view);
    void (*show_options)(struct view *view);
    /* Optional. Before a request reads or changes the session: tries a save that it had put off. */
    void (*settle)(struct view *view);
    /* Optional. Whether messages can be appended although a turn here holds the session. */
    bool (*accepts_append)(const struct view *view);
};

struct server {
    struct ev_loop *loop;
    struct config *config;
    struct rpc *rpc;
    struct client client;
    const struct backend *backend;
    void *backend_state;
    const char *program; /* argv[0], or NULL: see session/upkeep.h */
    LIST_HEAD(, view) views;

    /* The rest is private. */
    struct store *store;
    struct upkeep *upkeep;
    struct auto_import *auto_import;
    TAILQ_HEAD(, deferred) deferred;
    bool has_postponed; /* the call that was just handled */
    bool has_served;    /* a method other than initialize */
    struct ending *ending;
};

/* Borrows its arguments, and takes the two descriptors. */
struct server *server_open(struct ev_loop *loop, struct config *config, int in, int out,
                           const struct backend *backend, void *backend_state);
/* Until input has ended and all is answered, the editor is gone, or a signal asks it to stop. */
void server_run(struct server *server);
void server_close(struct server *server); /* closes every view */

/* Opened on first use, so that a store that cannot be opened is an error that the editor shows. */
struct store *server_store(struct server *server, struct error *err);

/* Takes up the client's capabilities. If no version fits it answers the call itself, and leaves version 0. */
bool server_initialize(const struct call *call, int highest_version, struct error *err);
/* Takes the reference to `result`, and is true. */
bool call_reply(const struct call *call, json_t *result);
/* For a handler that must wait for something other than the store, and then fails. It is run again for as
 * long as that takes. */
void server_postpone(const struct call *call, struct error *err);
/* For a handler that answers later: calls about the same session wait until server_release. If the server
 * closes first, it calls `stop`, which must answer and release. */
struct deferred *server_hold(const struct call *call, delay_fn *stop, void *ctx);
void server_release(struct deferred *held);
/* Whether a request still waits for its answer. */
bool server_is_working(const struct server *server);
/* Answers with -32800 the calls that wait for the store: one by its `id`, or a session's prompts. */
void server_cancel_deferred(struct server *server, const json_t *id, const char *session_id);
/* A backend calls this when the agent shows signs of life. See ending.h. */
void server_note_progress(struct server *server);

extern const struct method session_methods[];                   /* list, close, delete, title, archive */
extern const struct method extension_methods[], file_methods[]; /* _stet/ */
/* Appends the result of session/list, as JSON text. */
bool session_methods_append_list(struct buf *out, struct server *server, const json_t *params,
                                 struct error *err);
/* `_meta` for the agent's capabilities. */
json_t *extension_capabilities(void);
