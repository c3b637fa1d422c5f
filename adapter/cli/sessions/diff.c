/* stet sessions diff */
#include "cli/sessions/sessions.h"
#include "exchange/export/patch.h"
#include "message/message.h"
#include "session/ingest.h"
#include "workspace/repository.h"

#include <unistd.h>

static const char help[] =
    "Usage: stet sessions diff [--turn N] ID\n\n"
    "Prints what a session changed in its folder, as a patch that `git apply` takes there, also in\n"
    "reverse. What could not be recorded is named on stderr.\n\n"
    "  --turn N   only what prompt N led to, counted from 1\n";

static char *find_prompt(struct session *session, int64_t number, struct error *err)
{
    json_auto_t *newest_first =
        store_read_prompts(session_store(session), session_id(session), INT64_MAX, err);
    const size_t count = json_array_size(newest_first);
    if (newest_first && (size_t)number > count)
        error_set(err, ERR_NOT_FOUND, "That session has %s.", console_count((int64_t)count, "prompt").text);
    return (size_t)number > count
               ? NULL
               : xstrdup(
                     message_id(json_get(json_array_get(newest_first, count - (size_t)number), "message")));
}

static bool print_patch(struct session *session, const char *prompt_id, struct error *err)
{
    AUTO_STRING_LIST struct string_list roots = files_roots(session, session_info(session)->cwd);
    CLEANUP(files_routes_free) struct file_routes routes = {0};
    if (!ingest_all(session_store(session), err))
        console_note("What a command changed just before a crash is left out. %s", err->text);
    if (!files_review(session, roots.items[0], prompt_id, &routes, err))
        return false;
    /* Wherever in a repository it runs, `git apply` takes paths to start at the top. */
    AUTO_FREE char *top = repository_root(roots.items[0]);
    const char *root = top ? top : roots.items[0];
    const bool is_read = isatty(STDOUT_FILENO); /* a pipe must get the bytes as they are */
    for (size_t i = 0; i < routes.count && !console_has_failed(); i++) {
        const char *obstacle = patch_obstacle(&routes.items[i], root);
        AUTO_BUF struct buf patch = {0};
        if (obstacle)
            console_note("Left out: %s (%s)", routes.items[i].path, obstacle);
        else if (!patch_append(&patch, session_store(session), &routes.items[i], root,
                               is_read ? PATCH_TO_READ : PATCH_TO_APPLY, err))
            return false;
        (is_read ? console_text : console_write)(buf_text(&patch), patch.length);
    }
    return true;
}

enum exit_code sessions_diff(struct invocation *args)
{
    const char *turn = NULL;
    cli_parse(args, (const struct option_spec[]){{"--turn", &turn, NULL}, {0}}, help);
    struct error err;
    int64_t number = 0;
    if (args->argc != 1)
        return cli_usage("Name one session: stet sessions diff ID");
    if (!cli_parse_number("--turn", turn, 1, &number, &err))
        return cli_usage("%s", err.text);
    AUTO_STORE struct store *store = sessions_open_store(args, &err);
    AUTO_SESSION struct session *session = sessions_open(store, args->argv[0], &err);
    AUTO_FREE char *prompt_id = session && turn ? find_prompt(session, number, &err) : NULL;
    return console_finish(session && (!turn || prompt_id) && print_patch(session, prompt_id, &err), &err);
}
