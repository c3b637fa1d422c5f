#include "store/upkeep/index_merge.h"

#include "store/txn.h"
#include "store/upkeep/batches.h"

enum {
    WORDS_PER_SEGMENT = 200 * 1000, /* roughly: a large transaction adds several */
    URGENT_SEGMENTS = 32,
    WIDE_MERGE_SEGMENTS = 128,
    SAVES_PER_CHECKPOINT = 8, /* a third of what fills the log */
    MANY_SWEPT_WORDS = 200 * 1000,
};

void store_on_index_write(struct store *store, void (*notify)(void *ctx), void *ctx)
{
    store->index.notify = notify;
    store->index.ctx = ctx;
}

void index_merge_note_end(struct store *store, bool committed)
{
    struct index_merge *index = &store->index;
    const int64_t words = index->words;
    index->words = 0;
    if (!committed || !words)
        return;
    index->is_untidy = true;
    index->saves++;
    index->segments += 1 + words / WORDS_PER_SEGMENT;
    if (index->notify)
        index->notify(index->ctx);
}

void index_merge_end_segment(struct txn *txn)
{
    txn_script(txn, "SAVEPOINT segment; RELEASE segment");
    index_merge_note_end(txn->store, !txn->failed);
}

/* A delete adds a note for each word, and a merge drops the two together. A step of a merge ends when it has
 * written so much, so one that drops nearly all would hold the write lock until its end. Hence everything is
 * merged each time that two thirds of the messages have gone, while the rest still sets the pace. */
void index_merge_note_sweep(struct txn *txn, int64_t messages, int64_t words)
{
    struct index_merge *index = &txn->store->index;
    const bool knows_rest = index->swept_words >= MANY_SWEPT_WORDS;
    index->swept_words += words;
    index->swept_messages += messages;
    if (index->swept_words < MANY_SWEPT_WORDS)
        return;
    index->messages_left =
        knows_rest ? index->messages_left - messages : txn_int(txn, "SELECT count(*) FROM messages", "");
    if (index->swept_messages < 2 * index->messages_left)
        return;
    index->whole = WHOLE_MERGE_WANTED;
    index->swept_words = index->swept_messages = 0;
}

bool store_merge_is_urgent(const struct store *store)
{
    return store->index.segments >= URGENT_SEGMENTS || store->index.whole;
}

struct index_step {
    int64_t pages;           /* that it writes, at most. A negative count begins a merge of everything */
    int64_t fewest_segments; /* of one level, that are worth merging */
};

/* As the schema sets it. With more, FTS5 would set a merge of everything aside while there are a few new
 * segments but too few to merge. */
enum { USUAL_FEWEST_SEGMENTS = 2 };
static const struct index_step idle_step = {48, USUAL_FEWEST_SEGMENTS}, busy_step = {48, 8},
                               first_whole_step = {-48, USUAL_FEWEST_SEGMENTS}, command_step = {200, 8};

/* Returns whether there was work. */
static bool merge_one_index(struct txn *txn, const char *command, const struct index_step *step)
{
    const bool is_usual = step->fewest_segments == USUAL_FEWEST_SEGMENTS;
    if (!is_usual)
        txn_run(txn, command, "si", "usermerge", step->fewest_segments);
    const int64_t before = sqlite3_total_changes64(txn->store->db);
    txn_run(txn, command, "si", "merge", step->pages);
    const bool had_work = sqlite3_total_changes64(txn->store->db) - before > 1;
    if (!is_usual)
        txn_run(txn, command, "si", "usermerge", (int64_t)USUAL_FEWEST_SEGMENTS);
    return had_work;
}

static bool take_step(struct store *store, const struct index_step *step, bool *has_more, struct error *err)
{
    struct index_merge *index = &store->index;
    if (index->whole)
        step = index->whole == WHOLE_MERGE_WANTED ? &first_whole_step : &idle_step;
    struct txn txn = txn_begin(store, TXN_DRAFT, err);
    bool had_work = merge_one_index(&txn, "INSERT INTO search (search, rank) VALUES (?, ?)", step);
    had_work |= merge_one_index(&txn, "INSERT INTO recall (recall, rank) VALUES (?, ?)", step);
    *has_more = true;
    if (!txn_end(&txn))
        return false;
    *has_more = had_work;
    index->segments = 0;
    index->whole = index->whole && had_work ? WHOLE_MERGE_BEGUN : WHOLE_MERGE_NONE;
    return true;
}

/* Else the save that fills the log would have to copy it into the database. */
static void checkpoint(struct store *store)
{
    struct error ignored; /* then that save does */
    if (!txn_take_write_lock(store, &ignored))
        return;
    if (displaced_check(store, &ignored))
        sqlite3_wal_checkpoint_v2(store->db, "main", SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    txn_drop_write_lock(store);
    store->index.saves = 0;
}

bool store_merge_some(struct store *store, bool is_idle, bool *has_more, struct error *err)
{
    *has_more = false;
    if (store->index.is_untidy && !take_step(store, is_idle ? &idle_step : &busy_step, has_more, err))
        return false;
    if (*has_more || !is_idle)
        return true;
    store->index.is_untidy = false;
    if (store->index.saves >= SAVES_PER_CHECKPOINT)
        checkpoint(store);
    return true;
}

bool store_merge_index(struct store *store, enum merge_occasion occasion, struct error *err)
{
    struct index_merge *index = &store->index;
    if (occasion == MERGE_EVERYTHING)
        index->whole = WHOLE_MERGE_WANTED;
    bool has_more =
        index->whole || index->segments >= (occasion == MERGE_BETWEEN_BATCHES ? WIDE_MERGE_SEGMENTS : 1);
    for (; has_more; store_give_way(store))
        if (!take_step(store, &command_step, &has_more, err))
            return false;
    return true;
}
