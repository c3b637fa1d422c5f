/* Opening the store, and finding a session in it. */
#include <errno.h>
#include <unistd.h>

#include "cli/cli.h"
#include "provider/registry.h"
#include "store/browse.h"
#include "store/natives.h"

enum { NAMED_CANDIDATES = 5 };

struct store *cli_open_store(const struct invocation *args, enum cli_store how, struct error *err)
{
    providers_register_keys(args->config); /* so that no import or title brings one in */
    return cli_open_store_for_agent(args, how, err);
}

struct store *cli_open_store_for_agent(const struct invocation *args, enum cli_store how, struct error *err)
{
    const char *path = args->config->db;
    if (how != CLI_STORE_CREATE && access(path, F_OK) != 0 && errno == ENOENT) {
        error_set(err, ERR_NOT_FOUND, "There is no store at %s yet; name another with --db or STET_DB.",
                  path);
        return NULL;
    }
    struct store *store = store_open(path, STORE_BUSY_SECONDS, err);
    if (store)
        store_set_cache(store, CACHE_FOR_BULK);
    return store;
}

void cli_close_store(struct store **store)
{
    store_close(*store);
    *store = NULL;
}

char *cli_find_session(struct store *store, const char *prefix, struct error *err)
{
    json_auto_t *ids = *prefix ? store_find_sessions(store, prefix, NAMED_CANDIDATES + 1, err) : json_array();
    if (!ids)
        return NULL;
    const char *first = json_string_value(json_array_get(ids, 0));
    if (json_array_size(ids) == 1 || str_equal(first, prefix))
        return xstrdup(first);
    if (!first) {
        /* The id that `sessions show` gives for another agent, or that agent itself. */
        json_auto_t *natives = store_find_native(store, prefix, err);
        json_each(natives, i, native)
            if (json_get(native, "sessionId"))
                return xstrdup(json_get_string(native, "sessionId"));
        error_set(err, ERR_NOT_FOUND, "No session's id starts with '%.100s'; see `stet sessions list`.",
                  prefix);
        error_set_name(err, prefix);
        return NULL;
    }
    AUTO_BUF struct buf names = {0};
    json_each(ids, i, id)
        buf_printf(&names, "%s%.80s", i ? ", " : "", i < NAMED_CANDIDATES ? json_string_value(id) : "…");
    error_set(err, ERR_INVALID, "Several sessions' ids start with '%.100s'; type more of one: %s", prefix,
              buf_text(&names));
    return NULL;
}
