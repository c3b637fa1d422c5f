/* A text file read piece by piece, as UTF-8 whether it was saved with a BOM, as UTF-16 or with zstd. */
#pragma once
#include "exchange/import/import.h"

struct lines;

/* "-" is standard input. What is skipped goes to `sink`, which may be NULL. The caller closes the result. */
struct lines *lines_open(const char *path, const struct import_sink *sink, struct error *err);
void lines_close_at(struct lines **lines); /* accepts a NULL in it */
#define AUTO_LINES CLEANUP(lines_close_at)

const char *lines_path(const struct lines *lines);
/* At least `length` bytes of what is unread, or all of it, before a NUL. Borrowed until the next read. */
struct span lines_peek(struct lines *lines, size_t length);
/* The next JSON object, as a new reference. A line may hold several. Anything else is skipped and reported.
 */
json_t *lines_next_record(struct lines *lines);
/* Records then lack these members, which saves parsing them. `keys` ends in NULL, and is borrowed. */
void lines_ignore_members(struct lines *lines, const char *const *keys);
/* All that is unread, as one JSON value. */
json_t *lines_read_document(struct lines *lines, struct error *err);
/* Reports the last line as left out. */
void lines_skip(struct lines *lines, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same, for a record whose `type` the reader does not know. */
void lines_skip_unknown(struct lines *lines, const json_t *record);
/* The bytes of text up to the end of the last line. */
int64_t lines_offset(const struct lines *lines);
/* False if reading has ended for any reason but the end of the file. */
bool lines_check(const struct lines *lines, struct error *err);
