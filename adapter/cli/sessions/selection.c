#include "cli/sessions/selection.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"

enum { SESSIONS_PER_READ = 256, MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, LONGEST_AGE = 1000000 };

/* There is no "m", which some would take for minutes and others for months. */
static bool parse_age(const char *text, int64_t *time)
{
    static const struct {
        const char *brief, *name;
        int64_t seconds;
    } units[] = {{"s", "seconds", 1},      {"min", "minutes", MINUTE}, {"h", "hours", HOUR},
                 {"d", "days", DAY},       {"w", "weeks", 7 * DAY},    {"mo", "months", 30 * DAY},
                 {"y", "years", 365 * DAY}};
    char *unit;
    int64_t count = strtoll(text, &unit, 10);
    unit += *unit == ' ';
    for (size_t i = 0; i < COUNT_OF(units) && isdigit((unsigned char)*text) && count <= LONGEST_AGE; i++) {
        size_t length = strlen(unit);
        bool is_name = length + 1 >= strlen(units[i].name) && strncasecmp(unit, units[i].name, length) == 0;
        if (is_name || strcasecmp(unit, units[i].brief) == 0) {
            *time = clock_now() - count * units[i].seconds * 1000;
            return true;
        }
    }
    return false;
}

/* The start of that day in the local zone. */
static bool parse_date(const char *text, int64_t *time)
{
    struct tm typed = {.tm_isdst = -1};
    const char *end = strlen(text) == strlen("2000-01-01") ? strptime(text, "%Y-%m-%d", &typed) : NULL;
    struct tm real = typed;
    *time = (int64_t)mktime(&real) * 1000;
    return end && !*end && real.tm_mday == typed.tm_mday;
}

static bool parse_moment(const char *option, const char *text, int64_t *time, struct error *err)
{
    return !text || parse_age(text, time) || parse_date(text, time) || clock_parse(text, time) ||
           fail(err, ERR_INVALID,
                "%s takes an age (30min, 12h, 90d, 2w, 6mo, 1y) or a date (2026-01-31), not '%.40s'.", option,
                text);
}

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

bool selection_resolve(struct selection *selection, struct error *err)
{
    selection->active_from = INT64_MIN;
    selection->active_before = INT64_MAX;
    return parse_moment("--older-than", selection->older_than, &selection->active_before, err) &&
           parse_moment("--newer-than", selection->newer_than, &selection->active_from, err) &&
           resolve_folder(selection, err);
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
