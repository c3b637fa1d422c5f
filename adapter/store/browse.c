#include "store/browse.h"

#include <sys/stat.h>

#include "store/rows.h"

json_t *store_find_sessions(struct store *store, const char *prefix, int64_t limit, struct error *err)
{
    AUTO_FREE char *past = xasprintf("%s\xff", prefix); /* no UTF-8 holds that byte */
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row =
        txn_query(&txn, "SELECT id FROM sessions WHERE id >= ? AND id < ? AND NOT state ORDER BY id LIMIT ?",
                  "ssi", prefix, past, limit);
    return txn_end_with(&txn, txn_texts(&txn, row));
}

size_t store_measure_prefix(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_auto_t *neighbours = txn_texts(
        &txn,
        txn_query(
            &txn,
            "SELECT max(id) FROM sessions WHERE id < ?1 UNION ALL SELECT min(id) FROM sessions WHERE id > ?1",
            "s", id));
    size_t longest = 0;
    json_each(neighbours, i, neighbour) {
        const char *other = json_string_value(neighbour);
        size_t shared = 0;
        while (id[shared] && id[shared] == other[shared])
            shared++;
        longest = shared > longest ? shared : longest;
    }
    return txn_end(&txn) ? longest + 1 : 0;
}

json_t *store_list_agents(struct store *store, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row =
        txn_query(&txn, "SELECT DISTINCT agent FROM sessions WHERE NOT state ORDER BY agent", "");
    return txn_end_with(&txn, txn_texts(&txn, row));
}

json_t *store_find_drafting(struct store *store, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row = txn_query(
        &txn, "SELECT id FROM sessions WHERE key IN (SELECT session FROM drafts) AND NOT state", "");
    return txn_end_with(&txn, txn_texts(&txn, row));
}

#define CHOSEN_SESSIONS                                                                                      \
    " FROM sessions WHERE NOT state AND (?1 IS NULL OR " IN_FOLDER(                                          \
        "?1") ") AND (?2 IS NULL OR agent = ?2)"                                                             \
              " AND updated_at >= ?3 AND updated_at < ?4 AND held_count"

static sqlite3_stmt *query_chosen(struct txn *txn, const char *sql, const struct stats_filter *filter)
{
    return txn_query(txn, sql, "ssii", filter->cwd, filter->agent, filter->active_from,
                     filter->active_before);
}

static json_t *read_usage(struct txn *txn, const struct stats_filter *filter)
{
    sqlite3_stmt *row = query_chosen(
        txn,
        "SELECT CASE WHEN role NOT IN ('assistant', 'summary') THEN NULL WHEN fingerprint NOT NULL THEN model"
        " WHEN json_valid(body) THEN json_extract(body, '$.model') END AS name,"
        " count(*), sum(input_tokens), sum(output_tokens), total(cost), sum(role = 'assistant') FROM messages"
        " WHERE key IN (SELECT message FROM entries WHERE session IN (SELECT key" CHOSEN_SESSIONS "))"
        " GROUP BY name ORDER BY 5 DESC, 3 DESC, name",
        filter);
    json_t *models = json_array();
    json_int_t messages = 0, input_tokens = 0, output_tokens = 0;
    double cost = 0;
    while (txn_row(txn, row)) {
        const char *name = txn_text(txn, row, 0);
        json_int_t in = sqlite3_column_int64(row, 2), out = sqlite3_column_int64(row, 3);
        double price = sqlite3_column_double(row, 4);
        messages += sqlite3_column_int64(row, 1);
        input_tokens += in;
        output_tokens += out;
        cost += price;
        if (name || in || out || price > 0)
            json_array_append_new(models, json_pack("{s:o*,s:I,s:I,s:I,s:f}", "model", json_text(name),
                                                    "replies", sqlite3_column_int64(row, 5), "inputTokens",
                                                    in, "outputTokens", out, "cost", price));
    }
    return json_pack("{s:I,s:I,s:I,s:f,s:o}", "messages", messages, "inputTokens", input_tokens,
                     "outputTokens", output_tokens, "cost", cost, "models", models);
}

json_t *store_read_stats(struct store *store, const struct stats_filter *filter, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row = query_chosen(
        &txn, "SELECT total(parent_kind IS NOT 'delegate'), total(parent_kind IS 'delegate')" CHOSEN_SESSIONS,
        filter);
    txn_row(&txn, row);
    json_t *stats = json_pack("{s:I,s:I}", "sessions", sqlite3_column_int64(row, 0), "delegates",
                              sqlite3_column_int64(row, 1));
    json_object_update_new(stats, read_usage(&txn, filter));
    return txn_end_with(&txn, stats);
}

int64_t store_disk_bytes(const struct store *store)
{
    AUTO_FREE char *log_path = xasprintf("%s-wal", store->path);
    struct stat file, log;
    return (stat(store->path, &file) == 0 ? file.st_size : 0) + (stat(log_path, &log) == 0 ? log.st_size : 0);
}
