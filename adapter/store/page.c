/* Pages of the three views. Each view numbers its messages in order, and a page walks those numbers. */
#include "store/rows.h"

enum { PAGE_BYTES = 16 * 1024 * 1024 };
enum { ORDINAL_COLUMN = BODY_COLUMN_COUNT, LIVE_COLUMN };

/* In the model view the summary comes first, wherever it stands. */
#define SUMMARY_ORDINAL INT64_C(-1)

#define SENT_TO_MODEL "(m.role != 'summary' AND m.audience IS NOT 'user')"

/* ?3 and ?4 bound the ordinal. With ?5, only what the model is sent matches. */
#define BY_POSITION                                                                                          \
    "SELECT " BODY_COLUMNS                                                                                   \
    ", e.position FROM entries e CROSS JOIN messages m ON m.key = e.message WHERE " IN_TRANSCRIPT            \
    " AND e.position >= ?3 AND e.position < ?4"                                                              \
    " AND (NOT ?5 OR " SENT_TO_MODEL ") ORDER BY e.position"
#define BY_SEQUENCE                                                                                          \
    "SELECT " BODY_COLUMNS ", held.sequence,"                                                                \
    " EXISTS (SELECT 1 FROM entries e INDEXED BY entries_by_message WHERE e.message = m.key "                \
    "AND " IN_TRANSCRIPT ")"                                                                                 \
    " FROM entries held INDEXED BY entries_by_sequence CROSS JOIN messages m ON m.key = held.message"        \
    " WHERE held.session = ?1 AND held.added_in <= ?2 AND held.sequence >= ?3 AND held.sequence < ?4 AND "   \
    "NOT ?5"                                                                                                 \
    " ORDER BY held.sequence"

struct page_reader {
    struct txn txn;
    struct transcript_at transcript;
    enum store_view view;
    struct context_bounds context; /* no summary outside the model view */
    size_t bytes;
};

/* The messages of one direction, in the order of the walk. */
struct page_side {
    json_t *messages;
    int64_t limit;
    bool has_more;
};

bool store_parse_view(const char *name, enum store_view *view)
{
    static const char *const names[] = {
        [VIEW_TRANSCRIPT] = "transcript", [VIEW_MODEL] = "model", [VIEW_AUDIT] = "audit"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (str_equal(names[i], name)) {
            *view = (enum store_view)i;
            return true;
        }
    }
    return false;
}

static sqlite3_stmt *query_range(struct page_reader *page, int64_t low, int64_t high, bool backward,
                                 bool filtered)
{
    const char *sql = page->view == VIEW_AUDIT ? (backward ? BY_SEQUENCE " DESC" : BY_SEQUENCE)
                                               : (backward ? BY_POSITION " DESC" : BY_POSITION);
    if (page->view != VIEW_AUDIT && high > page->transcript.count)
        high = page->transcript.count;
    return txn_query(&page->txn, sql, "iiiii", page->transcript.session, page->transcript.revision, low, high,
                     (int64_t)filtered);
}

static void take_rows(struct page_reader *page, struct page_side *walk, sqlite3_stmt *row)
{
    AUTO_BUF struct buf scratch = {0};
    while (!walk->has_more && txn_row(&page->txn, row)) {
        walk->has_more = (int64_t)json_array_size(walk->messages) >= walk->limit;
        struct span text = walk->has_more ? (struct span){0} : body_read_text(&page->txn, row, &scratch);
        walk->has_more |= page->bytes && page->bytes + text.length > PAGE_BYTES;
        if (walk->has_more)
            return;
        page->bytes += text.length;
        json_t *message = json_parse(text.start, text.length, NULL);
        json_put(message, "reactions",
                 row_reactions(&page->txn, page->transcript.session, sqlite3_column_int64(row, 0)));
        if (page->view == VIEW_AUDIT)
            json_put(message, "live", json_boolean(sqlite3_column_int(row, LIVE_COLUMN)));
        json_array_append_new(walk->messages, message);
    }
}

static void take_summary(struct page_reader *page, struct page_side *walk)
{
    if (page->context.summary >= 0)
        take_rows(page, walk,
                  query_range(page, page->context.summary, page->context.summary + 1, false, false));
}

/* From `ordinal` on. */
static void walk_forward(struct page_reader *page, struct page_side *walk, int64_t ordinal)
{
    if (ordinal <= SUMMARY_ORDINAL)
        take_summary(page, walk);
    int64_t low = ordinal > page->context.from ? ordinal : page->context.from;
    take_rows(page, walk, query_range(page, low, INT64_MAX, false, page->view == VIEW_MODEL));
}

/* From just before `ordinal` back. */
static void walk_backward(struct page_reader *page, struct page_side *walk, int64_t ordinal)
{
    take_rows(page, walk, query_range(page, page->context.from, ordinal, true, page->view == VIEW_MODEL));
    if (ordinal > SUMMARY_ORDINAL)
        take_summary(page, walk);
}

static int64_t find_anchor(struct page_reader *page, const char *id)
{
#define OF_MESSAGE                                                                                           \
    " FROM messages m CROSS JOIN entries e INDEXED BY entries_by_message ON e.message = m.key WHERE m.id = " \
    "?3 AND "
    static const char *const queries[] = {
        [VIEW_TRANSCRIPT] = "SELECT position" OF_MESSAGE IN_TRANSCRIPT,
        [VIEW_MODEL] = "SELECT position" OF_MESSAGE IN_TRANSCRIPT " AND (position = ?4 OR " SENT_TO_MODEL ")",
        [VIEW_AUDIT] = "SELECT max(sequence)" OF_MESSAGE "e.session = ?1 AND e.added_in <= ?2",
    };
    int64_t ordinal = txn_int(&page->txn, queries[page->view], page->view == VIEW_MODEL ? "iisi" : "iis",
                              page->transcript.session, page->transcript.revision, id, page->context.summary);
    if (ordinal >= 0 && ordinal == page->context.summary)
        return SUMMARY_ORDINAL;
    if (ordinal < page->context.from)
        txn_fail(&page->txn, ERR_NOT_FOUND, "This view of the session has no message %.100s.", id);
    return ordinal;
}

static void walk_around(struct page_reader *page, struct page_side *earlier, struct page_side *later,
                        int64_t anchor, int64_t limit)
{
    /* The anchor's side first, so that the size limit never leaves the anchor out. Near the start of the
     * view, that side takes what the other could not use. */
    later->limit = limit - limit / 2;
    walk_forward(page, later, anchor);
    earlier->limit = limit - (int64_t)json_array_size(later->messages);
    walk_backward(page, earlier, anchor);
    if (earlier->has_more || !later->has_more || (int64_t)json_array_size(later->messages) < later->limit)
        return;
    int64_t last = find_anchor(page, json_get_string(json_array_last(later->messages), "id"));
    later->limit = limit - (int64_t)json_array_size(earlier->messages);
    later->has_more = false;
    walk_forward(page, later, last + 1);
}

json_t *store_read_page(struct store *store, const char *id, const struct page_query *query,
                        struct error *err)
{
    struct page_reader page = {
        .txn = txn_begin(store, TXN_READ, err), .view = query->view, .context.summary = -1};
    page.transcript = row_transcript_at(&page.txn, id, query->revision);
    if (query->view == VIEW_MODEL)
        page.context = row_context_bounds(&page.txn, page.transcript);

    struct page_side earlier = {json_array(), query->limit, false},
                     later = {json_array(), query->limit, false};
    if (query->from == PAGE_FIRST)
        walk_forward(&page, &later, SUMMARY_ORDINAL);
    else if (query->from == PAGE_LATEST)
        walk_backward(&page, &earlier, INT64_MAX);
    else if (query->from == PAGE_AFTER)
        walk_forward(&page, &later, find_anchor(&page, query->anchor) + 1);
    else if (query->from == PAGE_BEFORE)
        walk_backward(&page, &earlier, find_anchor(&page, query->anchor));
    else
        walk_around(&page, &earlier, &later, find_anchor(&page, query->anchor), query->limit);

    json_t *messages = json_array();
    for (size_t i = json_array_size(earlier.messages); i--;)
        json_array_append(messages, json_array_get(earlier.messages, i));
    json_array_extend(messages, later.messages);
    json_decref(earlier.messages);
    json_decref(later.messages);
    return txn_end_with(&page.txn, json_pack("{s:o,s:I,s:b}", "messages", messages, "revision",
                                             (json_int_t)page.transcript.revision, "hasMore",
                                             earlier.has_more || later.has_more));
}
