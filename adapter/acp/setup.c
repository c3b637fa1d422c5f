#include "acp/setup.h"

#include "acp/params.h"
#include "base/log.h"
#include "session/history.h"

bool setup_store(struct session *session, const json_t *settings, struct error *err)
{
    bool differs = false;
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)settings, key, value) {
        const json_t *stored = json_get(session_info(session)->settings, key);
        differs |= !json_equal(value, stored ? stored : json_null());
    }
    if (!differs || session_change_settings(session, settings, err))
        return true;
    /* Editors start a new session when a load fails, so a store that cannot be written must not fail it. */
    log_warn("The session's settings were not stored. %s", err->text);
    return err->kind == ERR_STORAGE;
}

struct session *setup_fork(const struct call *call, const char *cwd, const json_t *settings,
                           struct error *err)
{
    const char *before = NULL;
    if (!param_string(json_get(json_get(call->params, "_meta"), "stet"), "beforeMessageId", OPTIONAL, &before,
                      err))
        return NULL;
    if (json_get(call->params, "cursorId")) {
        error_set(err, ERR_INVALID,
                  "stet gives out no cursors; fork at a message with `_meta.stet.beforeMessageId`.");
        return NULL;
    }
    AUTO_SESSION struct session *source = session_of_call(call, err);
    if (!source || !store_begin(session_store(source), STORE_WRITE, err))
        return NULL;
    struct session *fork = history_fork(source, cwd, before, err);
    if (store_end(session_store(source), fork && setup_store(fork, settings, err), err))
        return fork;
    session_close(fork);
    return NULL;
}
