/* Finding and reading earlier conversations, as text. `/search`, stet's own tools and `stet mcp serve` all
 * answer from here. */
#pragma once
#include "store/search/search.h"

/* Who asks, and how far they may see. */
struct lookup_reader {
    struct store *store;
    bool is_model;           /* then what is hidden from models stays hidden */
    const char *own_session; /* the session that asks, or NULL */
    const char *cwd;         /* NULL: every folder */
    const char *family;      /* only this session and its delegates, or NULL */
};

/* The best hits, grouped by session. `query` gives the text and the filters; the reader gives the rest. */
bool lookup_search(struct buf *out, const struct lookup_reader *reader, struct search_query query,
                   struct error *err);

/* The same for what follows `/search`: `--here` and the filters as options, and then the words. */
bool lookup_command(struct buf *out, struct lookup_reader reader, const char *cwd, const char *line,
                    struct error *err);

enum lookup_result { LOOKUP_READ, LOOKUP_OUT_OF_REACH, LOOKUP_FAILED };
/* The messages around one, or else an outline, in under 32 kB. `place` is {session_id, message_id?, offset?},
 * where the start of a session's id will do. Fills `err` unless it was read. */
enum lookup_result lookup_read(struct buf *out, const struct lookup_reader *reader, const json_t *place,
                               struct error *err);

/* The sessions that were last active, one a line. `query` gives the filters and the limit. */
bool lookup_list(struct buf *out, const struct lookup_reader *reader, struct search_query query,
                 struct error *err);
