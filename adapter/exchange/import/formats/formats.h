/* The table of formats. To add one, define `NAME_format` in formats/NAME.c and add its line here. */
#pragma once
#include "exchange/import/database.h"
#include "exchange/import/foreign.h"
#include "exchange/import/lines.h"

/* They are tried in this order. */
#define IMPORT_FORMATS(X)                                                                                    \
    X(stet)                                                                                                  \
    X(qwen)                                                                                                  \
    X(claude)                                                                                                \
    X(codex)                                                                                                 \
    X(gemini)                                                                                                \
    X(pi)                                                                                                    \
    X(copilot)                                                                                               \
    X(cursor)                                                                                                \
    X(openai)                                                                                                \
    X(opencode)                                                                                              \
    X(hermes)

/* A format is either text or a database, and sets the functions for that. */
struct import_format {
    const char *agent;                         /* of its sessions */
    const char *name;                          /* for people */
    bool (*recognizes_line)(struct span line); /* any line near the start, which may be cut short */
    bool (*recognizes_head)(struct span head); /* the whole start, if no format knows one of its lines */
    bool (*read_text)(struct lines *lines, const struct import_sink *sink, struct error *err);
    bool (*recognizes_database)(struct database *db);
    bool (*read_database)(struct database *db, const struct import_sink *sink, struct error *err);
    /* For a title that is kept outside the session's file. It is asked of files of any format, and gives
     * NULL for those that are not its own. `cache` is the sink's. */
    char *(*find_title)(const char *path, json_t *cache);
    /* Its usual places: a glob `pattern` that follows $`variable`, or else ~/`under_home`. */
    struct import_glob {
        const char *variable, *under_home, *pattern;
        bool is_by_project; /* the matches are one history, with a folder for each project */
    } places[2];
};

#define IMPORT_DECLARE(name) extern const struct import_format name##_format;
IMPORT_FORMATS(IMPORT_DECLARE)
