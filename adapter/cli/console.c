#include "cli/console.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/utf8.h"

enum { BAR_WIDTH = 24 };
static const double redraw_seconds = 0.1;

static int output_errno; /* of the first write that failed */
static bool bar_shows;
static double bar_due_at;

/* Standard output */

static bool may_decorate(int fd)
{
    const char *no_color = getenv("NO_COLOR");
    return !(no_color && *no_color) && !str_equal(getenv("TERM"), "dumb") && isatty(fd);
}

static void erase_bar(void)
{
    if (!bar_shows)
        return;
    fputs("\r\033[K", stderr);
    bar_shows = false;
    bar_due_at = 0;
}

void console_write(const char *bytes, size_t length)
{
    erase_bar();
    if (!output_errno && length && (fwrite(bytes, 1, length, stdout) != length || ferror(stdout)))
        output_errno = errno ? errno : EIO;
}

void console_text(const char *text, size_t length)
{
    AUTO_BUF struct buf safe = {0};
    utf8_append_printable(&safe, text, length);
    console_write(safe.data, safe.length);
}

void console_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    console_text(text, strlen(text));
}

void console_json(const json_t *value)
{
    AUTO_BUF struct buf json = {0};
    AUTO_BUF struct buf line = {0};
    json_append(&json, value);
    /* JSON lets DEL and the C1 controls stand unescaped, and a terminal obeys the latter. */
    const unsigned char *bytes = (const unsigned char *)buf_text(&json);
    size_t copied = 0;
    for (size_t at = 0; at < json.length; at++) {
        bool is_c1 = bytes[at] == 0xc2 && bytes[at + 1] < 0xa0;
        if (!is_c1 && bytes[at] != 0x7f)
            continue;
        buf_add(&line, bytes + copied, at - copied);
        at += is_c1;
        buf_printf(&line, "\\u%04x", bytes[at]);
        copied = at + 1;
    }
    buf_add(&line, bytes + copied, json.length - copied);
    buf_putc(&line, '\n');
    console_write(line.data, line.length);
}

void console_flush(void)
{
    if (!output_errno && fflush(stdout) != 0)
        output_errno = errno;
}

bool console_has_failed(void)
{
    return output_errno != 0;
}

enum exit_code console_finish(bool ok, const struct error *err)
{
    erase_bar();
    console_flush();
    if (output_errno && output_errno != EPIPE) {
        console_note("stet: Cannot write the output: %s.", strerror(output_errno));
        return EXIT_FAILED;
    }
    return ok ? EXIT_OK : cli_fail(err);
}

void console_style(enum console_style style)
{
    static const char *const codes[] = {
        [CONSOLE_PLAIN] = "\033[0m",    [CONSOLE_BOLD] = "\033[0;1m",     [CONSOLE_DIM] = "\033[0;2m",
        [CONSOLE_RED] = "\033[0;1;31m", [CONSOLE_GREEN] = "\033[0;1;32m", [CONSOLE_YELLOW] = "\033[0;33m",
        [CONSOLE_CYAN] = "\033[0;36m",
    };
    static int has_colour = -1;
    if (has_colour < 0)
        has_colour = may_decorate(STDOUT_FILENO);
    if (has_colour)
        console_write(codes[style], strlen(codes[style]));
}

/* Standard error */

void console_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_BUF struct buf safe = {0};
    utf8_append_printable(&safe, text, strlen(text));
    erase_bar();
    console_flush();
    fprintf(stderr, "%s\n", buf_text(&safe));
}

void console_progress(const char *label, int64_t done, int64_t total)
{
    double now = clock_monotonic();
    if (now < bar_due_at)
        return;
    bar_due_at = now + redraw_seconds;
    if (total <= 0 || !may_decorate(STDERR_FILENO))
        return;
    double share = done >= total ? 1 : done <= 0 ? 0 : (double)done / (double)total;
    AUTO_BUF struct buf line = {0};
    utf8_append_line(&line, label, strlen(label), 40);
    buf_puts(&line, " [");
    for (int cell = 0; cell < BAR_WIDTH; cell++)
        buf_putc(&line, cell < (int)(share * (double)BAR_WIDTH) ? '#' : '.');
    fprintf(stderr, "\r%s] %3d%%\033[K", buf_text(&line), (int)(share * 100));
    bar_shows = true;
}

char *console_ask(const char *question)
{
    AUTO_BUF struct buf safe = {0};
    utf8_append_printable(&safe, question, strlen(question));
    erase_bar();
    console_flush();
    fprintf(stderr, "%s ", buf_text(&safe));
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    char *answer = getline(&line, &size, stdin) >= 0 ? str_trim(line) : NULL;
    if (feof(stdin) || !isatty(STDIN_FILENO))
        fputc('\n', stderr);
    return answer;
}

bool console_confirm(const char *question)
{
    AUTO_FREE char *whole = xasprintf("%s [y/N]", question), *answer = console_ask(whole);
    return answer && (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0);
}

/* Formatting numbers */

struct console_phrase console_size(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    struct console_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s", unit > 0, size, units[unit]);
    return phrase;
}

struct console_phrase console_count(int64_t count, const char *noun)
{
    struct console_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRId64 " %s%s", count, noun, str_plural(count));
    return phrase;
}
