/* stet sessions rename */
#include "base/utf8.h"
#include "cli/sessions/sessions.h"

static const char help[] = "Usage: stet sessions rename ID TITLE... [--json]\n"
                           "\n"
                           "Gives a session a title, which no model will replace.\n"
                           "\n"
                           "Options:\n"
                           "  --json    print the session\n"
                           "\n"
                           "Examples:\n"
                           "  stet sessions rename 3f2a Fix the flaky login test\n";

enum exit_code sessions_rename(struct invocation *args)
{
    bool json = false;
    cli_parse(args, (const struct option_spec[]){{"--json", NULL, &json}, {0}}, help);
    AUTO_BUF struct buf title = {0};
    for (int i = 1; i < args->argc; i++)
        buf_printf(&title, "%s ", args->argv[i]);
    if (utf8_is_blank(title.data, title.length))
        return cli_usage("Name a session and its new title: stet sessions rename ID TITLE");

    struct error err;
    AUTO_STORE struct store *store = sessions_open_store(args, &err);
    AUTO_SESSION struct session *session = sessions_open(store, args->argv[0], &err);
    if (!session || !session_rename(session, title.data, title.length, &err))
        return cli_fail(&err);
    sessions_print(store, session_info(session), json);
    return console_finish(true, &err);
}
