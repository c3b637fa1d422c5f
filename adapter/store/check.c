/* Everything that must be true of a store. */
#include "store/check.h"

#include <string.h>

#include "base/digest.h"

enum { LISTED_PER_CHECK = 20 };

#define SESSION_OF(key)                                                                                      \
    "'Session ' || coalesce((SELECT id FROM sessions WHERE key = " key "), '#' || " key ")"
#define NOT_IN(table) " NOT IN (SELECT key FROM " table ")"
#define COUNT_BEFORE(revision)                                                                               \
    "coalesce((SELECT message_count FROM revisions WHERE session = " revision                                \
    ".session AND number = " revision ".number - 1), 0)"

/* Each query gives a sentence for each breach. */
static const struct rule {
    const char *check, *sql;
} rules[] = {
    {"blobs", "SELECT 'Blob #' || blob || ' is missing.' FROM (SELECT blob FROM attachments"
              " UNION SELECT before FROM file_changes UNION SELECT after FROM file_changes"
              " UNION SELECT pin FROM sessions) WHERE blob NOT NULL AND blob" NOT_IN("blobs")},
    {"blobs", "SELECT 'Blob #' || key || ' belongs to nothing.' FROM (SELECT key FROM blobs"
              " EXCEPT SELECT blob FROM attachments EXCEPT SELECT before FROM file_changes"
              " EXCEPT SELECT after FROM file_changes EXCEPT SELECT pin FROM sessions)"},

    {"counters", "SELECT 'Session ' || id || ' counts its messages wrongly.' FROM sessions s"
                 " WHERE (message_count, held_count) != (SELECT total(removed_in IS NULL),"
                 " count(DISTINCT message) FROM entries WHERE session = s.key)"},
    {"counters", "SELECT 'Session ' || id || ' counts its tokens or its cost wrongly.' FROM sessions s"
                 " WHERE (SELECT total(m.input_tokens) != s.input_tokens + 0.0"
                 " OR total(m.output_tokens) != s.output_tokens + 0.0"
                 " OR abs(total(m.cost) - s.cost) > 1e-9 * (1 + s.cost)"
                 " FROM messages m WHERE m.key IN (SELECT message FROM entries WHERE session = s.key))"},
    {"counters", "SELECT 'Session ' || id || ' counts its revisions wrongly.' FROM sessions s"
                 " WHERE (revision, revision) != (SELECT count(*), coalesce(max(number), 0)"
                 " FROM revisions WHERE session = s.key)"},
    {"counters", "SELECT 'The counter of ' || name || ' would give a key out again.' FROM"
                 " (SELECT 'sessions' AS name, max(key) AS last FROM sessions"
                 "  UNION ALL SELECT 'messages', max(key) FROM messages)"
                 " LEFT JOIN sqlite_sequence USING (name) WHERE last > coalesce(seq, 0)"},

    {"history", "SELECT 'Session #' || session || ' is missing.' FROM (SELECT session FROM entries"
                " UNION SELECT session FROM revisions UNION SELECT session FROM drafts"
                " UNION SELECT session FROM reactions UNION SELECT session FROM refusals)"
                " WHERE session" NOT_IN("sessions")},
    {"history", "SELECT 'Message #' || message || ' is missing.' FROM (SELECT message FROM entries"
                " UNION SELECT message FROM attachments UNION SELECT message FROM file_changes"
                " UNION SELECT message FROM reactions UNION SELECT message FROM refusals)"
                " WHERE message" NOT_IN("messages")},
    {"history", "SELECT 'Message ' || id || ' belongs to no session.' FROM messages m"
                " WHERE NOT EXISTS (SELECT 1 FROM entries WHERE message = m.key)"},
    {"history", "SELECT 'Session ' || id || ' has unreadable settings.' FROM sessions"
                " WHERE NOT json_valid(settings)"},
    {"history",
     "SELECT " SESSION_OF(
         "r.session") " || ': revision ' || r.number || ' does not match its entries.'"
                      " FROM revisions r LEFT JOIN (SELECT session, number, sum(is_added) AS added,"
                      "  sum(NOT is_added) AS removed, min(position) AS first,"
                      "  max(iif(is_added, position, -1)) AS last_added, max(iif(is_added, -1, position)) AS "
                      "last_removed"
                      "  FROM (SELECT session, added_in AS number, position, 1 AS is_added FROM entries "
                      "UNION ALL"
                      "   SELECT session, removed_in, position, 0 FROM entries WHERE removed_in NOT NULL)"
                      "  GROUP BY session, number) USING (session, number)"
                      " WHERE first IS NOT kept OR added != message_count - kept OR last_added >= "
                      "message_count"
                      " OR removed != " COUNT_BEFORE("r") " - kept OR last_removed >= " COUNT_BEFORE("r")},
    {"history",
     "SELECT " SESSION_OF(
         "e.session") " || ': position ' || position || ' has a broken history.'"
                      " FROM entries e WHERE removed_in <= added_in"
                      " OR NOT EXISTS (SELECT 1 FROM revisions WHERE session = e.session AND number = "
                      "e.added_in)"
                      " OR NOT EXISTS (SELECT 1 FROM revisions WHERE session = e.session"
                      "  AND number = coalesce(e.removed_in, e.added_in))"
                      " OR EXISTS (SELECT 1 FROM entries WHERE session = e.session AND position = e.position"
                      "  AND added_in > e.added_in AND added_in < coalesce(e.removed_in, 1e18))"},
    {"history", "SELECT " SESSION_OF(
                    "session") " || ' has gaps or repeats in its audit view.' FROM entries"
                               " GROUP BY session HAVING count(sequence) != count(DISTINCT message)"
                               " OR count(sequence) != count(DISTINCT iif(sequence IS NULL, NULL, message))"
                               " OR count(sequence) != count(DISTINCT sequence) OR count(sequence) != "
                               "max(sequence) + 1"},
    {"history",
     "SELECT " SESSION_OF("e.session") " || ': position ' || position || ' does not match its message.'"
                                       " FROM entries e CROSS JOIN messages m ON m.key = e.message"
                                       " WHERE e.external_id IS NOT m.external_id OR e.has_plan != m.has_plan"
                                       " OR (context_from NOT NULL) != (role = 'summary') OR context_from "
                                       "NOT BETWEEN 0 AND position"},
};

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
        AUTO_FREE char *lines = xstrdup(column_text(&check->txn, row, 0));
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
    sqlite3_stmt *row = txn_query(txn, "SELECT key, hash, data FROM blobs", "");
    while (txn_row(txn, row)) {
        check->progress("Checking blobs", sqlite3_column_int64(row, 0), last);
        struct span data = column_bytes(txn, row, 2);
        if (!data.start || !str_equal(digest_of(data.start, data.length).hex, column_text(txn, row, 1)))
            check_report(check, "blobs", "Blob #%lld does not match its hash.", sqlite3_column_int64(row, 0));
    }
}

static void check_rule(struct check *check, const struct rule *rule)
{
    sqlite3_stmt *row = txn_query(&check->txn, rule->sql, "");
    while (txn_row(&check->txn, row)) {
        const char *sentence = column_text(&check->txn, row, 0);
        check_report(check, rule->check, "%s", sentence ? sentence : "A row lacks a value that it needs.");
    }
}

/* A step that runs into damage is one more problem, and the next step may still work. */
static bool end_step(struct check *check, const char *name)
{
    if (txn_end(&check->txn))
        return true;
    if (check->txn.err->kind != ERR_STORAGE)
        return false;
    if (!json_array_find(check->problems, "check", name))
        check_report(check, name, "This could not be checked to its end. %s", check->txn.err->text);
    return true;
}

static bool run_steps(struct check *check, struct store *store, struct error *err)
{
    static const struct {
        const char *name;
        void (*run)(struct check *check);
    } steps[] = {{"integrity", check_integrity}, {"checksums", check_messages}, {"blobs", check_blobs}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        check->txn = txn_begin(store, TXN_READ, err);
        steps[i].run(check);
        if (!end_step(check, steps[i].name))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        check->progress("Checking histories", (int64_t)i, COUNT_OF(rules));
        check->txn = txn_begin(store, TXN_READ, err);
        check_rule(check, &rules[i]);
        if (!end_step(check, rules[i].check))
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
    int64_t sessions = txn_int(&txn, "SELECT count(*) FROM sessions", "");
    int64_t messages = txn_int(&txn, "SELECT count(*) FROM messages", "");
    bool counted = txn_end(&txn);
    return json_pack("{s:b,s:o*,s:o*,s:I,s:O}", "ok", !total, "sessions",
                     counted ? json_integer(sessions) : NULL, "messages",
                     counted ? json_integer(messages) : NULL, "problemCount", total, "problems", problems);
}
