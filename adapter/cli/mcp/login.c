/* stet mcp login */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"
#include "cli/mcp/subcommands.h"
#include "mcp/sign_in.h"

enum { READ_SIZE = 4096, LINE_LIMIT = 64 * 1024 };

static const char help[] =
    "Usage: stet mcp login NAME|URL\n"
    "\n"
    "Signs in to an MCP server: a configured one by its name, or one of the editor's by its URL.\n"
    "It prints a link and waits for the browser. If that is on another machine, as over SSH,\n"
    "paste the address at which it ends up.\n";

struct login_command {
    struct mcp_server *server; /* NULL until the sign-in has begun */
    ev_io input;
    struct buf typed;
    bool has_shown_link, succeeded;
    struct error failure;
};

static void take_line(struct login_command *login, size_t length)
{
    AUTO_FREE char *line = xmemdup(login->typed.data, length);
    buf_drop_front(&login->typed, length);
    struct error err;
    if (!utf8_is_blank(line, length) && !mcp_sign_in_take_address(login->server, line, &err))
        console_note("%s", err.text);
}

static void on_input(struct ev_loop *loop, ev_io *input, int events)
{
    (void)events;
    struct login_command *login = input->data;
    struct buf *typed = &login->typed;
    ssize_t count = file_read_some(STDIN_FILENO, typed, READ_SIZE);
    if (count < 0 && errno == EAGAIN)
        return;
    for (const char *end; (end = memchr(typed->data, '\n', typed->length));)
        take_line(login, (size_t)(end - typed->data) + 1);
    if (count <= 0 || typed->length > LINE_LIMIT) { /* the browser can still come back by itself */
        take_line(login, typed->length);
        ev_io_stop(loop, input);
    }
}

static void show_link(struct login_command *login, const struct mcp_server_info *info)
{
    login->has_shown_link = true;
    console_printf("To sign in to \"%s\", open this link:\n\n%s\n\n"
                   "If the browser is on another machine, it ends on a page that does not load.\n"
                   "Paste that page's address here.\n",
                   info->spec.name, info->link);
    console_flush();
    ev_io_start(ev_default_loop(0), &login->input);
}

static bool on_changed(void *ctx, struct mcp *mcp)
{
    struct login_command *login = ctx;
    if (!login->server) {
        login->server = mcp_at(mcp, 0);
        return !mcp_sign_in_start(login->server, &login->failure);
    }
    const struct mcp_server_info *info = mcp_server_info(login->server);
    if (info->link && !login->has_shown_link)
        show_link(login, info);
    if (mcp_sign_in_is_under_way(info))
        return false;
    login->succeeded = info->sign_in == MCP_SIGN_IN_DONE && info->state == MCP_SERVER_SERVING;
    if (login->succeeded)
        console_printf("Signed in to \"%s\".\n", info->spec.name);
    else
        error_set(&login->failure, ERR_AUTH_REQUIRED, "%s", buf_text(&info->problem));
    return true;
}

enum exit_code cli_mcp_login(struct invocation *args)
{
    cli_parse(args, NULL, help);
    json_auto_t *picked = cli_mcp_pick_server(args);
    struct login_command login = {.input.data = &login};
    ev_io_init(&login.input, on_input, STDIN_FILENO, EV_READ);
    cli_mcp_run_servers(args, picked, on_changed, &login);
    ev_io_stop(ev_default_loop(0), &login.input);
    buf_free(&login.typed);
    return console_finish(login.succeeded, &login.failure);
}
