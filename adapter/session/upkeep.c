#include "session/upkeep.h"

#include "base/child.h"
#include "base/delay.h"
#include "base/file.h"
#include "base/log.h"
#include "store/upkeep/daily_backup.h"

/* Editors keep their agent for days. */
static const double seconds_between_looks = 60 * 60;

struct upkeep {
    struct ev_loop *loop;
    struct store *store;
    const struct config *config;
    const char *program;
    struct delay backup;
};

/* The backup outlives this process, or a large store would never get one from `stet run`. */
static void start_backup(const struct upkeep *upkeep)
{
    const char *argv[] = {upkeep->program, "backup", "--automatic", "--db", store_path(upkeep->store), NULL};
    const struct child_options options = {.argv = argv, .stderr_to = CHILD_STDERR_TO_STDOUT};
    struct child_pipes pipes;
    struct error err;
    struct child *child = child_start(upkeep->loop, &options, &pipes, NULL, NULL, &err);
    if (child)
        child_detach(child);
    else
        log_warn("The automatic backup was not refreshed. %s", err.text);
    fd_close(&pipes.out);
}

static void look_at_backup(void *ctx)
{
    struct upkeep *upkeep = ctx;
    if (upkeep->program && upkeep->config->backup && daily_backup_is_due(upkeep->store))
        start_backup(upkeep);
    delay_start(&upkeep->backup, upkeep->loop, seconds_between_looks, look_at_backup, upkeep);
}

struct upkeep *upkeep_start(struct ev_loop *loop, struct store *store, const struct config *config,
                            const char *program)
{
    struct upkeep *upkeep = xmalloc(sizeof *upkeep);
    *upkeep = (struct upkeep){.loop = loop, .store = store, .config = config, .program = program};
    delay_start(&upkeep->backup, loop, 0, look_at_backup, upkeep);
    return upkeep;
}

void upkeep_stop(struct upkeep *upkeep)
{
    if (!upkeep)
        return;
    delay_stop(&upkeep->backup);
    free(upkeep);
}
