#include "provider/key_command.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/utf8.h"

/* Long enough for a person to unlock a password manager. */
enum { TIMEOUT_SECONDS = 120, OUTPUT_LIMIT = 64 << 10, LONGEST_QUOTED = 300 };

struct key_output {
    ev_io reader;
    struct buf text;
};

struct key_command {
    LIST_ENTRY(key_command) link;
    struct ev_loop *loop;
    char *text, *dir;
    char *key;
    struct error error; /* why there is no key */

    struct child *child; /* NULL unless it is running */
    struct key_output out, err;
    struct delay timeout;
    struct waitlist waiting;
};

struct key_command *key_commands_find(struct key_commands *commands, const char *text, const char *dir)
{
    struct key_command *command;
    LIST_FOREACH(command, &commands->list, link)
        if (str_equal(command->text, text))
            return command;
    command = xmalloc(sizeof *command);
    *command = (struct key_command){.loop = commands->loop, .text = xstrdup(text), .dir = xstrdup(dir)};
    error_set(&command->error, ERR_AUTH_REQUIRED, "apiKeyCommand has not run yet.");
    LIST_INSERT_HEAD(&commands->list, command, link);
    return command;
}

static void read_output(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)events;
    struct buf *text = reader->data;
    ssize_t count = 1;
    while (text->length < OUTPUT_LIMIT && count > 0)
        count = file_read_some(reader->fd, text, 4096);
    if (count >= 0)
        ev_io_stop(loop, reader);
}

static void open_output(struct key_command *command, struct key_output *output, int fd)
{
    ev_io_init(&output->reader, read_output, fd, EV_READ);
    output->reader.data = &output->text;
    ev_io_start(command->loop, &output->reader);
}

static void close_output(struct key_command *command, struct key_output *output)
{
    ev_io_stop(command->loop, &output->reader);
    fd_close(&output->reader.fd);
    buf_free(&output->text);
}

static void end_run(struct key_command *command)
{
    if (!command->child)
        return;
    child_end(command->child, 0);
    command->child = NULL;
    close_output(command, &command->out);
    close_output(command, &command->err);
    delay_stop(&command->timeout);
    waitlist_wake(&command->waiting);
}

/* Only the first line counts: `pass show` prints notes after the secret. */
static char *key_in(const char *output)
{
    output += strspn(output, " \t\r\n");
    AUTO_FREE char *line = xmemdup(output, strcspn(output, "\r\n"));
    return str_trim(line);
}

static void on_exited(void *ctx, int status)
{
    struct key_command *command = ctx;
    read_output(command->loop, &command->out.reader, EV_READ);
    read_output(command->loop, &command->err.reader, EV_READ);
    bool has_succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    command->key = has_succeeded ? key_in(buf_text(&command->out.text)) : NULL;
    secret_register(command->key);

    AUTO_BUF struct buf said = {0};
    secret_redact(&command->err.text);
    utf8_append_line(&said, buf_text(&command->err.text), command->err.text.length, LONGEST_QUOTED);
    error_set(&command->error, ERR_AUTH_REQUIRED, "apiKeyCommand %s%s%s",
              has_succeeded ? "printed no key" : "failed", said.length ? ": " : ".", buf_text(&said));
    end_run(command);
}

static void on_timeout(void *ctx)
{
    struct key_command *command = ctx;
    error_set(&command->error, ERR_AUTH_REQUIRED,
              "apiKeyCommand did not end within %d seconds; it cannot ask questions on a terminal.",
              TIMEOUT_SECONDS);
    end_run(command);
}

static bool start_run(struct key_command *command)
{
    /* Never the workspace, whose files could decide what the command does. */
    const struct child_options options = {.argv = (const char *const[]){"/bin/sh", "-c", command->text, NULL},
                                          .cwd = access(command->dir, X_OK) == 0 ? command->dir : "/",
                                          .stderr_to = CHILD_STDERR_PIPE};
    struct child_pipes pipes;
    command->child = child_start(command->loop, &options, &pipes, on_exited, command, &command->error);
    if (!command->child)
        return fail(&command->error, ERR_AUTH_REQUIRED, "apiKeyCommand failed: %s", command->error.text);
    open_output(command, &command->out, pipes.out);
    open_output(command, &command->err, pipes.err);
    delay_start(&command->timeout, command->loop, TIMEOUT_SECONDS, on_timeout, command);
    return true;
}

bool key_command_await(struct key_command *command, struct waitlist_entry *entry, delay_fn *fn, void *ctx)
{
    if (!command || command->key)
        return false;
    waitlist_add(&command->waiting, entry, command->loop, 2 * TIMEOUT_SECONDS, fn, ctx);
    if (!command->child && !start_run(command))
        waitlist_wake(&command->waiting);
    return true;
}

const char *key_command_key(const struct key_command *command, struct error *err)
{
    if (!command->key)
        *err = command->error;
    return command->key;
}

void key_command_expire(struct key_command *command, const char *refused)
{
    if (!str_equal(command->key, refused))
        return;
    str_assign(&command->key, NULL);
    error_set(&command->error, ERR_AUTH_REQUIRED, "The key from apiKeyCommand was refused.");
}

void key_commands_free(struct key_commands *commands)
{
    for (struct key_command *command = LIST_FIRST(&commands->list), *next; command; command = next) {
        next = LIST_NEXT(command, link);
        end_run(command);
        free(command->text);
        free(command->dir);
        free(command->key);
        free(command);
    }
}
