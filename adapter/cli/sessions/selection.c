#include "cli/sessions/selection.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "cli/console.h"
#include "store/browse.h"

enum { SESSIONS_PER_READ = 256 };

/* An absolute path is not resolved, since the folder may be gone. */
static bool resolve_folder(struct selection *selection, struct error *err)
{
    const char *cwd = selection->cwd;
    if (!cwd)
        return true;
    size_t length = strlen(cwd);
    while (length > 1 && cwd[length - 1] == '/')
        length--;
    selection->folder = *cwd == '/' ? xmemdup(cwd, length) : realpath(cwd, NULL);
    return selection->folder ||
           fail(err, ERR_INVALID, "There is no folder '%s'; name one that is gone by its whole path.", cwd);
}

char *selection_locate_file(const char *typed)
{
    AUTO_FREE char *cwd = typed ? getcwd(NULL, 0) : NULL;
    char *here = cwd ? path_absolute(cwd, typed) : NULL;
    if (here && (access(here, F_OK) == 0 || str_starts(typed, "~/")))
        return here;
    /* A file that is gone has no real path for the store to compare. */
    char *resolved = here && str_starts(typed, "../") ? path_resolve(here) : NULL;
    free(here);
    return resolved ? resolved : xstrdup(typed);
}

bool selection_resolve(struct selection *selection, struct error *err)
{
    selection->active_from = INT64_MIN;
    selection->active_before = INT64_MAX;
    return clock_parse_moment("--older-than", selection->older_than, &selection->active_before, err) &&
           clock_parse_moment("--newer-than", selection->newer_than, &selection->active_from, err) &&
           resolve_folder(selection, err);
}

void selection_hint_at_agents(struct store *store, const struct selection *selection)
{
    struct error ignored;
    json_auto_t *agents = store && selection->agent ? store_list_agents(store, &ignored) : NULL;
    if (!json_array_size(agents) || json_array_has(agents, selection->agent))
        return;
    AUTO_BUF struct buf names = {0};
    json_each(agents, i, agent)
        buf_printf(&names, "%s%s", i ? ", " : "", json_string_value(agent));
    console_note("The agents in this store are named: %s.", names.data);
}

void selection_free(struct selection *selection)
{
    free(selection->folder);
}

struct selection_page {
    char *ids[SESSIONS_PER_READ];
    size_t count;
    int64_t active_from;
    int64_t last_time, last_key;
};

static bool collect(void *ctx, const struct session_info *info)
{
    struct selection_page *page = ctx;
    if (info->updated_at < page->active_from)
        return false;
    str_assign(&page->ids[page->count++], info->id);
    page->last_time = info->updated_at;
    page->last_key = info->key;
    return page->count < SESSIONS_PER_READ;
}

static void page_free(struct selection_page *page)
{
    for (size_t i = 0; i < SESSIONS_PER_READ; i++)
        free(page->ids[i]);
}

bool selection_each(struct store *store, const struct selection *selection, struct session_filter filter,
                    session_visitor *visit, void *ctx, struct error *err)
{
    /* No key is below 1, so this starts just before `active_before`. */
    CLEANUP(page_free)
    struct selection_page page = {
        .active_from = selection->active_from, .last_time = selection->active_before, .last_key = 1};
    CLEANUP(session_info_free) struct session_info info = {0};
    filter.cwd = selection->folder;
    filter.agent = selection->agent;
    selection_hint_at_agents(store, selection);
    do {
        page.count = 0;
        filter.before_time = page.last_time;
        filter.before_key = page.last_key;
        if (!store_list_sessions(store, &filter, collect, &page, err))
            return false;
        for (size_t i = 0; i < page.count; i++) {
            bool found = store_read_session(store, page.ids[i], &info, err);
            if (found ? !visit(ctx, &info) : err->kind != ERR_NOT_FOUND)
                return found;
        }
    } while (page.count == SESSIONS_PER_READ);
    return true;
}
