/* Reading sessions from files. Nothing here needs a store, and no source is ever written to. */
#pragma once
#include "exchange/import/archive.h"

/* Where a reader's findings go. Each callback borrows its arguments. */
struct import_sink {
    /* One session at a time, so that memory follows the largest. False stops the import. */
    bool (*session)(void *ctx, const struct archive *archive, struct error *err);
    /* A record was left out. `line` is 0 in a source that has no lines. */
    void (*skipped)(void *ctx, const char *path, int64_t line, const char *reason);
    /* How far the file has got: in sessions of a database, or bytes. May be NULL. */
    void (*progress)(void *ctx, int64_t done, int64_t total);
    void *ctx;
    json_t *cache; /* an object, or NULL, in which readers keep what many files share */
};

void import_note_progress(const struct import_sink *sink, size_t done, size_t total);

/* Reads a file whose format it detects, or standard input for "-". ERR_NOT_FOUND if it is in no known format.
 */
bool import_file(const char *path, const struct import_sink *sink, struct error *err);
/* A text that changes when reading the file could give something else, made without opening it. NULL for a
 * file that is being written just now. `cache` is as in a sink. The caller frees it. */
char *import_stamp(const char *path, json_t *cache);
/* Whether it is the `agent` of a format. */
bool import_knows_agent(const char *agent);

struct import_place {
    STAILQ_ENTRY(import_place) next;
    const char *agent;       /* whose usual place it is, or NULL */
    bool is_further_project; /* of the same history as the place before it */
    char path[];
};
STAILQ_HEAD(import_places, import_place);

/* Returns it, or the usual place with that path if there is one already. */
struct import_place *import_add_place(struct import_places *places, const char *agent, const char *path);
/* Adds the histories of other agents that exist in their usual places. */
void import_add_usual_places(struct import_places *places);
void import_free_places(struct import_places *places);
