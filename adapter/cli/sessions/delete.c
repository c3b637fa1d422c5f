/* stet sessions delete */
#include <unistd.h>

#include "cli/sessions/sessions.h"
#include "store/upkeep/batches.h"
#include "store/upkeep/index_merge.h"
#include "tool/spill.h"

static const char help[] =
    "Usage: stet sessions delete ID... [--yes] [--json]\n"
    "\n"
    "Deletes sessions for good, with their delegates. Their forks live on. A session\n"
    "that is in a turn is left alone. On a terminal it asks first.\n"
    "\n"
    "Options:\n"
    "  --yes     do not ask\n"
    "  --json    print one object a deleted session\n"
    "\n"
    "Examples:\n"
    "  stet sessions delete 3f2a 91c0\n"
    "  stet sessions prune --space-only    then wipe every trace, and shrink the file\n";

/* A background delegate holds its own turn lock, but not its parent's. */
static bool check_delegates_idle(struct store *store, const json_t *family, struct error *err)
{
    for (size_t i = 1; i < json_array_size(family); i++) {
        AUTO_SESSION struct session *delegate =
            session_open(store, json_string_value(json_array_get(family, i)), err);
        if (!delegate || !session_lock(delegate, err))
            return false;
    }
    return true;
}

bool sessions_remove(struct session *session, int64_t expected, struct error *err)
{
    if (!session_lock_at(session, expected, err))
        return false;
    json_auto_t *family = store_read_family(session_store(session), session_id(session), err);
    const bool deleted =
        family && check_delegates_idle(session_store(session), family, err) && session_delete(session, err);
    if (deleted)
        spill_remove(family);
    session_unlock(session);
    return deleted;
}

struct named_sessions {
    struct session **items;
    int count;
};

static void close_all(struct named_sessions *named)
{
    for (int i = 0; i < named->count; i++)
        session_close(named->items[i]);
    free(named->items);
}

/* Opens all of them before any is deleted, so that one mistyped id deletes nothing. */
static bool open_all(const struct invocation *args, struct store *store, struct named_sessions *named,
                     struct error *err)
{
    named->items = xzalloc((size_t)args->argc * sizeof(struct session *));
    for (int i = 0; i < args->argc; i++) {
        struct session *session = sessions_open(store, args->argv[i], err);
        if (!session)
            return false;
        int at = 0;
        while (at < named->count && !str_equal(session_id(named->items[at]), session_id(session)))
            at++;
        session_close(named->items[at]); /* it was named twice */
        named->items[at] = session;
        named->count += at == named->count;
    }
    return true;
}

static bool delete_one(struct session *session, bool json)
{
    struct error err;
    /* If it is not found, it was a delegate of a session deleted just before. */
    if (!sessions_remove(session, CURRENT_REVISION, &err) && err.kind != ERR_NOT_FOUND) {
        console_note("stet: %s was not deleted. %s", session_id(session), err.text);
        return false;
    }
    if (json)
        sessions_print(session_store(session), session_info(session), true);
    else
        console_printf("Deleted %s.\n", session_id(session));
    return true;
}

enum exit_code sessions_delete(struct invocation *args)
{
    bool json = false, yes = false;
    cli_parse(args, (const struct option_spec[]){{"--yes", NULL, &yes}, {"--json", NULL, &json}, {0}}, help);
    if (!args->argc)
        return cli_usage("Name the sessions to delete: stet sessions delete ID...");

    struct error err;
    AUTO_STORE struct store *store = sessions_open_store(args, &err);
    CLEANUP(close_all) struct named_sessions named = {0};
    if (!open_all(args, store, &named, &err))
        return cli_fail(&err);
    if (!yes && isatty(STDIN_FILENO)) {
        for (int i = 0; i < named.count && !json; i++)
            sessions_print(store, session_info(named.items[i]), false);
        AUTO_FREE char *question =
            xasprintf("Delete %s for good?", console_count(named.count, "session").text);
        if (!console_confirm(question))
            return console_finish(fail(&err, ERR_CANCELLED, "Nothing was deleted."), &err);
    }
    bool all = true;
    for (int i = 0; i < named.count; i++) {
        all &= delete_one(named.items[i], json);
        store_give_way(store);
    }
    console_flush();
    if (!store_sweep(store, console_progress, &err) || !store_merge_index(store, MERGE_AFTER_BATCHES, &err))
        console_note("The deleted text stays in the file until stet next runs. %s", err.text);
    return console_finish(true, &err) == EXIT_OK && all ? EXIT_OK : EXIT_FAILED;
}
