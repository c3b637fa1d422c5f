/* What the commands that people run from a shell share: the store, session ids, and careful output. */
#pragma once
#include "cli/cli.h"
#include "store/store.h"

/* Opens the store, waiting for a busy one. Without a file, SHELL_EXISTING fails with ERR_NOT_FOUND. */
enum shell_open { SHELL_EXISTING, SHELL_CREATE };
struct store *shell_open_store(const struct invocation *call, enum shell_open how, struct error *err);
void shell_close_store(struct store **store);
#define AUTO_STORE CLEANUP(shell_close_store)

/* The id of the one session whose id is `prefix`, or else starts with it. The caller frees it.
 * ERR_NOT_FOUND if there is none, and ERR_INVALID, naming some, if there are several. */
char *shell_find_session(struct store *store, const char *prefix, struct error *err);

/* Standard output. After a failed write the rest is dropped, and shell_finish reports it. */

void shell_write(const char *bytes, size_t length); /* as they are */
/* Both put U+FFFD in place of whatever could drive a terminal, so they are safe for stored text. */
void shell_text(const char *text, size_t length);
void shell_printf(const char *format, ...) PRINTF_LIKE(1, 2);
/* One line of JSON, with every control character escaped. */
void shell_json(const json_t *value);
void shell_flush(void);
/* Lets a long listing stop early. */
bool shell_output_has_failed(void);
/* Every command's last step. Prints `err` unless `ok`, and a failed write unless the reader has only gone
 * away. Returns the exit code. */
enum exit_code shell_finish(bool ok, const struct error *err);

/* Lasts until the next call. Does nothing unless standard output is a terminal, or under NO_COLOR. */
enum shell_style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW, STYLE_CYAN };
void shell_style(enum shell_style style);

/* Standard error */

/* A line for the person, safe for stored text. */
void shell_note(const char *format, ...) PRINTF_LIKE(1, 2);
/* Draws a bar under the same conditions as colour, a few times a second. Any other output erases it. */
void shell_progress(const char *label, int64_t done, int64_t total);
/* Asks, and reads the answer from standard input. False unless it is y or yes. */
bool shell_confirm(const char *question);

/* Numbers for people */

struct shell_phrase {
    char text[64];
};
struct shell_phrase shell_size(int64_t bytes);                    /* "3.2 MiB" */
struct shell_phrase shell_count(int64_t count, const char *noun); /* "1 session", "2 sessions" */
