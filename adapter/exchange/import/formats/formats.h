/* The readers, one file each. A `recognizes` looks at one line, which may be cut short. */
#pragma once
#include "exchange/import/database.h"
#include "exchange/import/import.h"
#include "exchange/import/lines.h"

bool stet_recognizes(struct span line);
bool stet_read(struct lines *lines, const struct import_sink *sink, struct error *err);

bool claude_recognizes(struct span line);
bool claude_read(struct lines *lines, const struct import_sink *sink, struct error *err);

bool codex_recognizes(struct span line);
bool codex_read(struct lines *lines, const struct import_sink *sink, struct error *err);

/* This one looks at the start of the whole file. */
bool openai_recognizes(struct span head);
bool openai_read(struct lines *lines, const struct import_sink *sink, struct error *err);

bool hermes_recognizes(struct database *db);
bool hermes_read(struct database *db, const struct import_sink *sink, struct error *err);

bool opencode_recognizes(struct database *db);
bool opencode_read(struct database *db, const struct import_sink *sink, struct error *err);
