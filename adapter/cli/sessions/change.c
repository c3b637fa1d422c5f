/* stet sessions rename, and stet sessions delete */
#include <unistd.h>

#include "base/utf8.h"
#include "cli/sessions/sessions.h"

static const char rename_help[] = "Usage: stet sessions rename ID TITLE... [--json]\n"
                                  "\n"
                                  "Gives a session a title, which no model will replace.\n"
                                  "\n"
                                  "Options:\n"
                                  "  --json    print the session\n"
                                  "\n"
                                  "Examples:\n"
                                  "  stet sessions rename 3f2a Fix the flaky login test\n";

static const char delete_help[] =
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

enum exit_code sessions_rename(struct invocation *call)
{
    bool json = false;
    cli_parse(call, (const struct option_spec[]){{"--json", NULL, &json}, {0}}, rename_help);
    AUTO_BUF struct buf title = {0};
    for (int i = 1; i < call->argc; i++)
        buf_printf(&title, "%s ", call->argv[i]);
    if (utf8_is_blank(title.data, title.length))
        return cli_usage("Name a session and its new title: stet sessions rename ID TITLE");

    struct error err;
    AUTO_STORE struct store *store = sessions_open_store(call, &err);
    AUTO_SESSION struct session *session = sessions_open(store, call->argv[0], &err);
    if (!session || !session_rename(session, title.data, title.length, &err))
        return cli_fail(&err);
    json_auto_t *renamed = sessions_describe(session_info(session));
    if (json)
        shell_json(renamed);
    else
        sessions_print_row(store, renamed);
    return shell_finish(true, &err);
}

static bool collect_delegate(void *ctx, const struct session_info *info)
{
    if (str_equal(info->parent_kind, "delegate") && !json_array_has(ctx, info->id))
        json_array_append_new(ctx, json_text(info->id));
    return true;
}

/* One that runs in the background holds its own turn lock, but not its parent's. */
static bool check_delegates_idle(struct session *session, struct error *err)
{
    struct store *store = session_store(session);
    json_auto_t *family = json_pack("[o]", json_text(session_id(session)));
    json_each(family, i, member) {
        const char *id = json_string_value(member);
        struct session_filter children = {.parent = id, .archived = ARCHIVED_INCLUDE, .with_hidden = true};
        AUTO_SESSION struct session *delegate = i ? session_open(store, id, err) : NULL;
        if ((i && !(delegate && session_lock(delegate, err))) ||
            !store_list_sessions(store, &children, collect_delegate, family, err))
            return false;
    }
    return true;
}

bool sessions_remove(struct session *session, int64_t expected, struct error *err)
{
    if (!session_lock_at(session, expected, err))
        return false;
    bool deleted = check_delegates_idle(session, err) && session_delete(session, err);
    session_unlock(session);
    return deleted;
}

/* All of them first, so that a mistake in one deletes none. */
static json_t *find_all(const struct invocation *call, struct store *store, struct error *err)
{
    json_auto_t *found = json_array();
    for (int i = 0; i < call->argc; i++) {
        AUTO_SESSION struct session *session = sessions_open(store, call->argv[i], err);
        if (!session)
            return NULL;
        if (!json_array_find(found, "sessionId", session_id(session)))
            json_array_append_new(found, sessions_describe(session_info(session)));
    }
    return json_incref(found);
}

static bool delete_one(struct store *store, const json_t *described, bool json)
{
    struct error err;
    const char *id = json_get_string(described, "sessionId");
    AUTO_SESSION struct session *session = session_open(store, id, &err);
    /* One that is gone was a delegate of an earlier one. */
    if (session ? !sessions_remove(session, CURRENT_REVISION, &err) : err.kind != ERR_NOT_FOUND) {
        shell_note("stet: %s was not deleted. %s", id, err.text);
        return false;
    }
    if (json)
        shell_json(described);
    else
        shell_printf("Deleted %s.\n", id);
    return true;
}

enum exit_code sessions_delete(struct invocation *call)
{
    bool json = false, yes = false;
    cli_parse(call, (const struct option_spec[]){{"--yes", NULL, &yes}, {"--json", NULL, &json}, {0}},
              delete_help);
    if (!call->argc)
        return cli_usage("Name the sessions to delete: stet sessions delete ID...");

    struct error err;
    AUTO_STORE struct store *store = sessions_open_store(call, &err);
    json_auto_t *doomed = find_all(call, store, &err);
    if (!doomed)
        return cli_fail(&err);
    if (!yes && isatty(STDIN_FILENO)) {
        json_each(json ? NULL : doomed, i, session)
            sessions_print_row(store, session);
        AUTO_FREE char *question =
            xasprintf("Delete %s for good?", shell_count((int64_t)json_array_size(doomed), "session").text);
        if (!shell_confirm(question))
            return shell_finish(fail(&err, ERR_CANCELLED, "Nothing was deleted."), &err);
    }
    bool all = true;
    json_each(doomed, i, session)
        all &= delete_one(store, session, json);
    return shell_finish(true, &err) == EXIT_OK && all ? EXIT_OK : EXIT_FAILED;
}
