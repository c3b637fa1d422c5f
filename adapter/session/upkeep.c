#include "session/upkeep.h"

#include "base/child.h"
#include "base/delay.h"
#include "base/log.h"
#include "store/upkeep/batches.h"
#include "store/upkeep/daily_backup.h"
#include "store/upkeep/index_merge.h"

/* Editors keep their agent for days. */
static const double seconds_between_looks = 60 * 60;
/* Longer than a batch, so that editors have the write lock, and this one its loop, for most of the time. */
static const double seconds_between_batches = 0.04;
static const double seconds_until_idle = 0.25;

struct upkeep {
    struct ev_loop *loop;
    struct store *store;
    const struct config *config;
    const char *program;
    struct delay look, sweep, merge;
    struct delay idle; /* waits for as long as saves follow each other */
};

/* The backup outlives this process, or a large store would never get one from `stet run`. */
static void start_backup(const struct upkeep *upkeep)
{
    const char *argv[] = {upkeep->program, "backup", "--automatic", "--db", store_path(upkeep->store), NULL};
    struct error err;
    if (!child_start_detached(upkeep->loop, argv, &err))
        log_warn("The automatic backup was not refreshed. %s", err.text);
}

static void sweep_later(void *ctx);

static void sweep_some(void *ctx)
{
    struct upkeep *upkeep = ctx;
    struct error err;
    bool has_more;
    if (!store_sweep_some(upkeep->store, &has_more, &err) && err.kind != ERR_STORE_BUSY)
        log_warn("What was deleted stays in the store for now. %s", err.text);
    else if (has_more)
        sweep_later(upkeep);
}

static void sweep_later(void *ctx)
{
    struct upkeep *upkeep = ctx;
    delay_start(&upkeep->sweep, upkeep->loop, seconds_between_batches, sweep_some, upkeep);
}

static void merge_some(void *ctx)
{
    struct upkeep *upkeep = ctx;
    const bool is_idle = !delay_is_waiting(&upkeep->idle);
    struct error err;
    bool has_more;
    if (!store_merge_some(upkeep->store, is_idle, &has_more, &err) && err.kind != ERR_STORE_BUSY) {
        log_warn("The search index was not merged. %s", err.text);
    } else if (has_more) {
        delay_start(&upkeep->merge, upkeep->loop, seconds_between_batches, merge_some, upkeep);
    } else if (is_idle) {
        store_drop_cache(upkeep->store);
        mem_give_back();
    }
}

void upkeep_rest_soon(struct upkeep *upkeep)
{
    delay_start(&upkeep->idle, upkeep->loop, seconds_until_idle, merge_some, upkeep);
}

static void merge_later(void *ctx)
{
    struct upkeep *upkeep = ctx;
    upkeep_rest_soon(upkeep);
    if (store_merge_is_urgent(upkeep->store) && !delay_is_waiting(&upkeep->merge))
        delay_start(&upkeep->merge, upkeep->loop, 0, merge_some, upkeep);
}

static void look_for_work(void *ctx)
{
    struct upkeep *upkeep = ctx;
    sweep_later(upkeep);
    if (upkeep->program && upkeep->config->backup && daily_backup_is_due(upkeep->store))
        start_backup(upkeep);
    delay_start(&upkeep->look, upkeep->loop, seconds_between_looks, look_for_work, upkeep);
}

struct upkeep *upkeep_start(struct ev_loop *loop, struct store *store, const struct config *config,
                            const char *program)
{
    struct upkeep *upkeep = xmalloc(sizeof *upkeep);
    *upkeep = (struct upkeep){.loop = loop, .store = store, .config = config, .program = program};
    delay_start(&upkeep->look, loop, 0, look_for_work, upkeep);
    store_on_leftovers(store, sweep_later, upkeep);
    store_on_index_write(store, merge_later, upkeep);
    return upkeep;
}

void upkeep_stop(struct upkeep *upkeep)
{
    if (!upkeep)
        return;
    store_on_leftovers(upkeep->store, NULL, NULL);
    store_on_index_write(upkeep->store, NULL, NULL);
    struct error ignored; /* the next process to save does it */
    bool has_more;
    store_merge_some(upkeep->store, true, &has_more, &ignored); /* `stet run` may never have been idle */
    delay_stop(&upkeep->merge);
    delay_stop(&upkeep->idle);
    delay_stop(&upkeep->look);
    delay_stop(&upkeep->sweep);
    free(upkeep);
}
