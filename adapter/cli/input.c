#include "cli/input.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"

static void listen_to_terminal(void)
{
    CLEANUP(fd_close) int terminal = isatty(STDERR_FILENO) ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    if (terminal >= 0 && tcgetpgrp(terminal) == getpgrp())
        dup2(terminal, STDIN_FILENO);
    clearerr(stdin);
}

bool input_read_all(struct buf *bytes, size_t limit, struct error *err)
{
    const size_t step = 64 * 1024;
    while (!feof(stdin) && !ferror(stdin) && bytes->length <= limit)
        buf_advance(bytes, fread(buf_reserve(bytes, step), 1, step, stdin));
    if (ferror(stdin))
        return fail_errno(err, "Cannot read standard input");
    if (bytes->length > limit)
        return fail(err, ERR_TOO_LARGE, "Standard input may be at most %zu %s.",
                    limit >> (limit >> 20 ? 20 : 10), limit >> 20 ? "MiB" : "KiB");
    listen_to_terminal();
    return true;
}

bool input_decode_text(struct buf *text, struct error *err)
{
    const char *encoding = file_utf16_encoding(text);
    if (encoding && !utf8_convert(text, encoding))
        return fail(err, ERR_INVALID, "The input looks like UTF-16 but is not valid; send it as UTF-8.");
    if (str_starts(buf_text(text), UTF8_BOM))
        buf_drop_front(text, strlen(UTF8_BOM));
    return true;
}

static struct termios echoing;

static void restore_echo_and_end(int signal_number)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &echoing);
    raise(signal_number);
}

void input_hide(bool hides)
{
    static bool is_hidden;
    if (is_hidden)
        tcsetattr(STDIN_FILENO, TCSANOW, &echoing);
    is_hidden = hides && tcgetattr(STDIN_FILENO, &echoing) == 0;
    if (!is_hidden)
        return;
    const struct sigaction once = {.sa_handler = restore_echo_and_end, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    struct termios silent = echoing;
    silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    tcsetattr(STDIN_FILENO, TCSANOW, &silent);
}
