#include "acp/auto_import.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

/* With little that is new, an import takes a fraction of this. */
static const double longest_wait_seconds = 0.5;
/* Any turn may call search_history. */
static const double seconds_between_imports_for_turns = 60;

struct auto_import {
    struct child *child; /* NULL between imports */
    double started_at;
    json_t *waiting; /* the ids of the calls that were held back */
};

static void on_exit_of_import(void *ctx, int status)
{
    struct auto_import *state = ctx;
    if (status != 0)
        log_warn("The automatic import failed; run `stet import --yes` to see why.");
    child_end(state->child, 0);
    state->child = NULL;
}

static void start(struct auto_import *state, const struct server *server)
{
    const char *argv[] = {server->program, "import", "--automatic", "--db", server->config->db, NULL};
    const struct child_options options = {.argv = argv, .stderr_to = CHILD_STDERR_TO_STDOUT};
    struct child_pipes pipes;
    struct error err;
    state->started_at = clock_monotonic();
    state->child = child_start(server->loop, &options, &pipes, on_exit_of_import, state, &err);
    if (state->child)
        fd_close(&pipes.out);
    else
        log_warn("The automatic import did not start. %s", err.text);
}

static bool lists_or_searches(const struct call *call)
{
    const char *words = json_get_string(json_array_get(json_get(call->params, "prompt"), 0), "text");
    return (str_equal(call->method, "session/list") && !json_get(call->params, "cursor")) ||
           str_equal(call->method, "_stet/search") || str_starts(words, "/search ");
}

/* Returns whether it was there. */
static bool remove_waiting(struct auto_import *state, const json_t *id)
{
    json_each(state->waiting, i, waiting)
        if (json_equal(waiting, id))
            return json_array_remove(state->waiting, i) == 0;
    return false;
}

bool auto_import_holds_back(struct auto_import **state_at, const struct call *call)
{
    const struct server *server = call->server;
    if (!server->config->auto_import || !server->program || !call->id)
        return false;
    const bool reads_now = lists_or_searches(call);
    if (!reads_now && !str_equal(call->method, "session/prompt"))
        return false;
    const bool is_first = !*state_at;
    if (is_first) {
        *state_at = xmalloc(sizeof **state_at);
        **state_at = (struct auto_import){.waiting = json_array()};
    }
    struct auto_import *state = *state_at;
    const bool is_due =
        reads_now ? !remove_waiting(state, call->id)
                  : is_first || clock_monotonic() - state->started_at > seconds_between_imports_for_turns;
    if (is_due && !state->child)
        start(state, server);
    const bool waits =
        reads_now && state->child && clock_monotonic() - state->started_at < longest_wait_seconds;
    if (waits)
        json_array_append_new(state->waiting, json_ref(call->id));
    return waits;
}

void auto_import_free(struct auto_import *state)
{
    if (!state)
        return;
    if (state->child)
        child_detach(state->child);
    json_decref(state->waiting);
    free(state);
}
