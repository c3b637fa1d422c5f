/* Writing sessions out. */
#pragma once
#include "store/store.h"

enum { EXPORT_VERSION = 1 };

struct export_output {
    /* False when the reader has gone, which ends the export early and without an error. */
    bool (*write)(void *ctx, const char *bytes, size_t length);
    void *ctx;
};

/* The lossless format of schema/export.schema.json: a session and its delegates, or for a NULL `id` the whole
 * store. It holds the transcripts of one moment, and keeps no transaction open while it writes. Damage is
 * left out or stands as a placeholder, and makes it fail only once all the rest is written. */
bool export_jsonl(struct store *store, const char *id, const struct export_output *output, struct error *err);

/* What the user sees of a session's transcript. */
bool export_markdown(struct store *store, const char *id, const struct export_output *output,
                     struct error *err);
bool export_html(struct store *store, const char *id, const struct export_output *output, struct error *err);
