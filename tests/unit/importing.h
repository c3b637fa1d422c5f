/* Export and import on the sample store, for their tests. Results are pooled. */
#pragma once
#include <sqlite3.h>

#include "exchange/export/export.h"
#include "exchange/import/sync.h"
#include "sample_store.h"

/* Reads a path and merges it into the store, which must succeed. Returns what happened: "added",
 * "skipped:LINE", "failed" and so on, with spaces between. */
const char *import_into(struct store *store, const char *path);
const char *import_text(const char *text);
/* The same, but NULL if the path cannot be imported. */
const char *import_with(struct store *store, const char *path, struct sync_options options);
/* Why a path cannot be imported. */
const char *import_refusal(const char *path);
/* The ids of the sessions that the last import named, in order. */
const char *imported_id(size_t index);

/* Makes the scratch folder the home, in which `stet import` then looks. */
void hide_real_histories(void);
/* The text of a file in tests/fixtures/import. */
const char *import_fixture(const char *name);
const char *first_lines(const char *text, int count);
/* Makes another program's database anew, from SQL. The caller closes it. */
sqlite3 *open_source(const char *sql);
const char *import_database(const char *sql);

/* Each message as the first letter of its role, a "-" if the user cannot see it, and its first word. */
const char *outline_of(const char *id, enum store_view view);
const json_t *message_field(const char *id, size_t position, const char *name);
const char *session_columns(const char *id, const char *names);

typedef bool exporter(struct store *store, const char *id, const struct export_output *output,
                      struct error *err);
/* An export_output that appends to the `struct buf` in `ctx`. */
bool collect_export(void *ctx, const char *bytes, size_t length);
const char *exported(struct store *store, const char *id, exporter *export);

/* A second store, open until importing_end. */
struct store *other_store(void);
/* For a suite's `.fini`, after sample_open as its `.init`. */
void importing_end(void);
