/* Everything that must be true of a store. */
#include "store/check/check.h"

#include <string.h>

enum { LISTED_PER_CHECK = 20 };

extern const char store_check_sql[];

void check_report(struct check *check, const char *name, const char *format, ...)
{
    int64_t count = json_get_int(check->counts, name, 0) + 1;
    json_put(check->counts, name, json_integer(count));
    if (count > LISTED_PER_CHECK)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(check->problems, json_pack("{s:s,s:o}", "check", name, "text", json_text(text)));
}

static void check_integrity(struct check *check)
{
    sqlite3_stmt *row = txn_query(&check->txn, "PRAGMA main.integrity_check", "");
    while (txn_row(&check->txn, row)) {
        AUTO_FREE char *lines = xstrdup(txn_text(&check->txn, row, 0));
        char *rest = lines;
        for (const char *line; (line = strsep(&rest, "\n"));)
            if (!str_equal(line, "ok") && !str_starts(line, "***"))
                check_report(check, "integrity", "%s", line);
    }
}

static void check_blobs(struct check *check)
{
    struct txn *txn = &check->txn;
    int64_t last = txn_int(txn, "SELECT max(key) FROM blobs", "");
    sqlite3_stmt *row = txn_query(txn, "SELECT key FROM blobs ORDER BY key", "");
    while (txn_row(txn, row)) {
        check->progress("Checking blobs", sqlite3_column_int64(row, 0), last);
        AUTO_BUF struct buf content = {0};
        if (!blob_get(txn, sqlite3_column_int64(row, 0), &content) && !txn->failed)
            check_report(check, "blobs", "Blob #%lld does not match its hash.", sqlite3_column_int64(row, 0));
    }
}

/* Runs the first query of `rules`, and returns the rest. */
static const char *check_rule(struct check *check, const char *rules)
{
    struct txn *txn = &check->txn;
    sqlite3_stmt *row = NULL;
    const char *rest = "";
    txn_check(txn, sqlite3_prepare_v2(txn->store->db, rules, -1, &row, &rest));
    while (row && txn_row(txn, row)) {
        const char *sentence = txn_text(txn, row, 1);
        check_report(check, txn_text(txn, row, 0), "%s", sentence ? sentence : "A row lacks a value.");
    }
    sqlite3_finalize(row);
    return row ? rest : "";
}

/* A step that runs into damage has found a problem, and the next step may still work. */
static bool end_step(struct check *check)
{
    if (txn_end(&check->txn))
        return true;
    if (check->txn.err->kind != ERR_STORAGE)
        return false;
    if (!json_get(check->counts, "integrity"))
        check_report(check, "integrity", "%s", check->txn.err->text);
    return true;
}

static bool run_steps(struct check *check, struct store *store, struct error *err)
{
    static void (*const steps[])(struct check *) = {check_integrity, check_messages, check_blobs};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        check->txn = txn_begin(store, TXN_READ, err);
        steps[i](check);
        if (!end_step(check))
            return false;
    }
    for (const char *rules = store_check_sql; *rules;) {
        check->progress("Checking histories", rules - store_check_sql, (int64_t)strlen(store_check_sql));
        check->txn = txn_begin(store, TXN_READ, err);
        rules = check_rule(check, rules);
        if (!end_step(check))
            return false;
    }
    return true;
}

json_t *store_check(struct store *store, progress_fn *progress, struct error *err)
{
    json_auto_t *problems = json_array(), *counts = json_object();
    struct check check = {.progress = progress, .problems = problems, .counts = counts};
    if (!run_steps(&check, store, err))
        return NULL;
    json_int_t total = 0;
    const char *name;
    json_t *count;
    json_object_foreach(counts, name, count)
        total += json_integer_value(count);
    store->met_damage |= total > 0;

    struct txn txn = txn_begin(store, TXN_READ, err);
    int64_t sessions = txn_int(&txn, "SELECT count(*) FROM sessions WHERE NOT state", "");
    int64_t messages = txn_int(
        &txn,
        "SELECT count(*) FROM messages m WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE state) OR EXISTS"
        " (SELECT 1 FROM entries JOIN sessions s ON s.key = session WHERE message = m.key AND NOT state)",
        "");
    bool counted = txn_end(&txn);
    return json_pack("{s:b,s:o*,s:o*,s:I,s:O}", "ok", !total, "sessions",
                     counted ? json_integer(sessions) : NULL, "messages",
                     counted ? json_integer(messages) : NULL, "problemCount", total, "problems", problems);
}
