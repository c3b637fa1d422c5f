/* Checking each message, and the search index against them all.
 *
 * FTS5's own check needs the write lock, and cannot compare the index with text that it does not hold. So
 * each message gets a sum of the hashes of its words at their places, from which those in the index are
 * taken. */
#include <string.h>

#include "base/digest.h"
#include "message/message.h"
#include "store/check/check.h"

/* Few enough to be quick, and enough to reach every page of the index's directory. */
enum { WORDS_PER_LOOKUP = 16 };

enum column {
    AUDIENCE = BODY_COLUMN_COUNT,
    EXTERNAL_ID,
    HAS_PLAN,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    COST,
    WORD_COUNT,
    MODEL,
    FINGERPRINT
};

struct balance {
    int64_t key;
    uint64_t sum;
    uint64_t recall_sum; /* of the places alone, since that index holds stems */
};

struct ledger {
    struct buf balances; /* of the sound messages, in the order of their keys */
    int64_t words;
};

static uint64_t hash_at(struct span word, int64_t place)
{
    const int64_t pair[] = {digest_checksum(word.start, word.length), place};
    return (uint64_t)digest_checksum(pair, sizeof pair);
}

static uint64_t sum_of(const char *words)
{
    uint64_t sum = 0;
    for (int64_t place = 0; *words; place++) {
        struct span word = {words, strcspn(words, " ")};
        sum += hash_at(word, place);
        words += word.length + 1;
    }
    return sum;
}

static uint64_t recall_sum_of(const struct recall_words *words)
{
    static const char *const names[RECALL_COLUMNS] = {"prose", "calls", "parts", "files"};
    uint64_t sum = 0;
    for (size_t i = 0; i < RECALL_COLUMNS; i++)
        for (int64_t place = 0; place < words->counts[i]; place++)
            sum += hash_at(span_of_text(names[i]), place);
    return sum;
}

static bool is_converted(sqlite3_stmt *row)
{
    return sqlite3_column_type(row, FINGERPRINT) != SQLITE_NULL;
}

static bool column_is(struct txn *txn, sqlite3_stmt *row, int column, const char *expected)
{
    const char *text = txn_text(txn, row, column);
    return text == expected || str_equal(text, expected);
}

static bool columns_match(struct txn *txn, sqlite3_stmt *row, const struct encoded_message *encoded)
{
    const json_t *message = encoded->message, *usage = json_get(message, "usage"),
                 *only = json_get(message, "audience");
    return column_is(txn, row, 1, message_id(message)) &&
           column_is(txn, row, 2, message_role_name(message_role(message))) &&
           column_is(txn, row, 3, json_get_string(message, "keepFrom")) &&
           sqlite3_column_int64(row, 4) == (int64_t)json_array_size(encoded->attachments) &&
           column_is(txn, row, AUDIENCE,
                     json_array_size(only) == 1 ? json_c_string(json_array_get(only, 0)) : NULL) &&
           column_is(txn, row, EXTERNAL_ID, json_get_string(message, "externalId")) &&
           sqlite3_column_int64(row, HAS_PLAN) == (message_plan(message) != NULL) &&
           sqlite3_column_int64(row, INPUT_TOKENS) == json_get_int(usage, "inputTokens", 0) &&
           sqlite3_column_int64(row, OUTPUT_TOKENS) == json_get_int(usage, "outputTokens", 0) &&
           sqlite3_column_double(row, COST) == json_number_value(json_get(usage, "cost")) &&
           sqlite3_column_int64(row, WORD_COUNT) == encoded->word_count &&
           (!is_converted(row) || (column_is(txn, row, MODEL, json_get_string(message, "model")) &&
                                   sqlite3_column_int64(row, FINGERPRINT) == message_fingerprint(message)));
}

static void check_message(struct check *check, sqlite3_stmt *row, struct ledger *ledger)
{
    struct txn *txn = &check->txn;
    const char *id = txn_text(txn, row, 1);
    json_auto_t *message = body_read_intact(txn, row);
    if (txn->failed)
        return;
    CLEANUP(body_free) struct encoded_message encoded = {0};
    struct error ignored;
    if (!message || !body_describe(message, 0, &encoded, &ignored)) {
        check_report(check, "checksums", "Message %.100s%s is damaged.", id ? id : "without an id",
                     sqlite3_column_int64(row, 4) ? " or one of its attachments" : "");
        return;
    }
    if (!columns_match(txn, row, &encoded))
        check_report(check, "checksums", "Message %.100s does not match its row.", message_id(message));
    if (is_converted(row) && encoded.recall.has_time &&
        txn_int(txn, "SELECT 1 FROM message_times WHERE time = ? AND message = ?", "ii", encoded.recall.time,
                sqlite3_column_int64(row, 0)) < 0)
        check_report(check, "search", "The time of message %.100s is not in the index.", message_id(message));
    struct balance balance = {sqlite3_column_int64(row, 0), sum_of(buf_text(&encoded.words)),
                              is_converted(row) ? recall_sum_of(&encoded.recall) : 0};
    buf_add(&ledger->balances, &balance, sizeof balance);
    ledger->words += encoded.word_count;
}

static void look_up(struct check *check, const char *word, int64_t key)
{
    if (txn_int(&check->txn, "SELECT 1 FROM search WHERE search MATCH '\"' || ? || '\"' AND rowid = ?", "si",
                word, key) < 0)
        check_report(check, "search", "A word of message #%lld is in the index, but cannot be found.",
                     (long long)key);
}

/* Words of no sound message are let be: deleting a damaged one leaves them, and they lead nowhere. */
static void subtract_index(struct check *check, struct balance *balances, size_t count, int64_t total)
{
    struct txn *txn = &check->txn;
    txn_script(
        txn,
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.indexed_words USING fts5vocab (main, search, instance)");
    sqlite3_stmt *row = txn_query(txn, "SELECT term, doc, offset FROM temp.indexed_words", "");
    AUTO_BUF struct buf last = {0};
    for (int64_t done = 0, distinct = 0; txn_row(txn, row); done++) {
        struct span word = txn_bytes(txn, row, 0);
        struct balance wanted = {.key = sqlite3_column_int64(row, 1)};
        struct balance *balance =
            count ? bsearch(&wanted, balances, count, sizeof wanted, row_compare_keys) : NULL;
        if (balance)
            balance->sum -= hash_at(word, sqlite3_column_int64(row, 2));
        if (!word.length ||
            (word.length == last.length && memcmp(word.start, buf_text(&last), word.length) == 0))
            continue;
        buf_clear(&last);
        buf_add(&last, word.start, word.length);
        if (distinct++ % WORDS_PER_LOOKUP == 0) {
            check->progress("Checking the search index", done, total);
            look_up(check, last.data, wanted.key);
        }
    }
}

static void subtract_recall(struct txn *txn, struct balance *balances, size_t count)
{
    txn_script(
        txn,
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.recalled_words USING fts5vocab (main, recall, instance)");
    sqlite3_stmt *row = txn_query(txn, "SELECT col, doc, offset FROM temp.recalled_words", "");
    while (count && txn_row(txn, row)) {
        const struct balance wanted = {.key = sqlite3_column_int64(row, 1)};
        struct balance *balance = bsearch(&wanted, balances, count, sizeof wanted, row_compare_keys);
        if (balance)
            balance->recall_sum -= hash_at(txn_bytes(txn, row, 0), sqlite3_column_int64(row, 2));
    }
}

static void check_index(struct check *check, const struct ledger *ledger)
{
    struct balance *balances = (struct balance *)ledger->balances.data;
    size_t count = ledger->balances.length / sizeof *balances;
    subtract_index(check, balances, count, ledger->words);
    if (check->txn.store->format > 1)
        subtract_recall(&check->txn, balances, count);
    if (check->txn.failed && check->txn.err->kind == ERR_STORAGE) {
        check_report(check, "search", "The search index cannot be read.");
        check->txn.failed = false; /* it is reported, and a read has nothing to roll back */
        return;
    }
    for (size_t i = 0; i < count && !check->txn.failed; i++)
        if (balances[i].sum || balances[i].recall_sum)
            check_report(check, "search", "The index does not match the words of message #%lld.",
                         (long long)balances[i].key);
}

void check_messages(struct check *check)
{
    struct txn *txn = &check->txn;
    struct ledger ledger = {0};
    int64_t last = txn_int(txn, "SELECT max(key) FROM messages", "");
    sqlite3_stmt *row =
        txn_query(txn,
                  "SELECT " BODY_COLUMNS ", audience, external_id, has_plan, input_tokens,"
                  " output_tokens, cost, word_count, model, fingerprint FROM messages m ORDER BY key",
                  "");
    while (txn_row(txn, row)) {
        check->progress("Checking messages", sqlite3_column_int64(row, 0), last);
        check_message(check, row, &ledger);
    }
    if (!txn->failed)
        check_index(check, &ledger);
    buf_free(&ledger.balances);
}
