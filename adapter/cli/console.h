/* What a command prints and asks. Stored text cannot send escape sequences to the terminal through it. */
#pragma once
#include "cli/cli.h"

/* Standard output. After a failed write the rest is dropped, and console_finish reports it. */

void console_write(const char *bytes, size_t length); /* as they are */
/* Both replace control characters with U+FFFD, so they are safe for stored text. */
void console_text(const char *text, size_t length);
void console_printf(const char *format, ...) PRINTF_LIKE(1, 2);
/* One line of JSON, with every control character escaped. */
void console_json(const json_t *value);
void console_flush(void);
/* Lets a long listing stop early. */
bool console_has_failed(void);
/* Every command's last step: prints `err` unless `ok`, reports a failed write (but not a closed pipe), and
 * returns the exit code. */
enum exit_code console_finish(bool ok, const struct error *err);

/* Lasts until the next call. Does nothing unless standard output is a terminal, or under NO_COLOR. */
enum console_style {
    CONSOLE_PLAIN,
    CONSOLE_BOLD,
    CONSOLE_DIM,
    CONSOLE_RED,
    CONSOLE_GREEN,
    CONSOLE_YELLOW,
    CONSOLE_CYAN
};
void console_style(enum console_style style);

/* Standard error */

/* A line for the user, safe for stored text. */
void console_note(const char *format, ...) PRINTF_LIKE(1, 2);
/* Draws a bar under the same conditions as colour, a few times a second. Any other output erases it. */
void console_progress(const char *label, int64_t done, int64_t total);
/* Asks, and reads a line from standard input, which the caller frees. NULL if it is blank. */
char *console_ask(const char *question);
/* The same. False unless the answer is y or yes. */
bool console_confirm(const char *question);

/* Formatting numbers */

struct console_phrase {
    char text[64];
};
struct console_phrase console_size(int64_t bytes);                    /* "3.2 MiB" */
struct console_phrase console_count(int64_t count, const char *noun); /* "1 session", "2 sessions" */
