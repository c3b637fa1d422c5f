/* Export and import on the sample store, for their tests. Results are pooled. */
#pragma once
#include "exchange/export/export.h"
#include "sample_store.h"

/* Reads a path and merges it into the store, which must succeed. Returns what happened: "added",
 * "skipped:LINE", "failed" and so on, with spaces between. */
const char *import_into(struct store *store, const char *path);
const char *import_text(const char *text);
/* Why a path cannot be imported. */
const char *import_refusal(const char *path);
/* The ids of the sessions that the last import named, in order. */
const char *imported_id(size_t index);

typedef bool exporter(struct store *store, const char *id, const struct export_output *output,
                      struct error *err);
/* An export_output that appends to the `struct buf` in `ctx`. */
bool collect_export(void *ctx, const char *bytes, size_t length);
const char *exported(struct store *store, const char *id, exporter *export);

/* A second store, open until importing_end. */
struct store *other_store(void);
/* For a suite's `.fini`, after sample_open as its `.init`. */
void importing_end(void);
