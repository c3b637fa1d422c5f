/* From the records of a file to the scratch tables. This file knows how each format lies on the disk. */
#include <string.h>

#include "base/digest.h"
#include "base/utf8.h"
#include "store/pack.h"
#include "store/recover/btree.h"
#include "store/recover/salvage.h"

extern const char recover_gather_sql[];

#define INTO "INSERT OR IGNORE INTO "
#define ANY_TREE NULL
#define NO_TREE ""

/* `types` has a letter for each value: n null, i integer, f number, t text, b blob, and a capital if it may
 * be null. A leading # stands for the rowid, and a row of format 1 ends at the |. Most rows are known by
 * their types alone, and so are found even when the pages above them are gone. The statement gets the source
 * as ?1, then each letter's value. */
static const struct shape {
    const char *tree, *types, *sql;
} shapes[] = {
    {ANY_TREE, "#nttTTTiiifiiit|TIB",
     INTO "found_bodies VALUES (id_if_intact(?16, ?19, ?15), ?1, ?2, ?13, ?15, ?16, ?19)"},
    {ANY_TREE, "#nttTTTiiifiiit|TIB",
     "REPLACE INTO found_names SELECT ?1, 'message', ?2, id_if_intact(?16, ?19, ?15) AS id WHERE id NOT "
     "NULL"},
    {ANY_TREE, "#ntb|IB", INTO "found_blobs SELECT ?4, content_if_intact(?4, ?5, ?7, NULL) WHERE ?6 IS NULL"},
    {ANY_TREE, "#ntb|IB", INTO "found_differences SELECT ?1, ?4, ?6, ?7 WHERE ?6 NOT NULL"},
    {ANY_TREE, "#ntb|IB", INTO "found_names VALUES (?1, 'blob', ?2, ?4)"},
    {ANY_TREE, "#nttTitTTiiiiiiiifiiIt|Tii",
     INTO "found_sessions SELECT ?1, ?2, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?16, ?20, ?21, "
          "?22, ?23, ?25"
          " WHERE is_name(?4)"},
    {ANY_TREE, "iiiIiITIi",
     INTO "found_entries SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?9 WHERE min(?2, ?4, ?6) > 0"
          " ON CONFLICT DO UPDATE SET removed_in = coalesce(removed_in, ?5), context_from = ?9"},
    {ANY_TREE, "iitiii",
     INTO "found_revisions SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE min(?2, ?3) > 0 AND is_name(?4)"},
    {ANY_TREE, "iitII|III",
     INTO "found_file_changes SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9 WHERE is_name(?4)"},
    {ANY_TREE, "iitib", INTO "found_drafts SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE is_name(?4)"},
    {ANY_TREE, "iitti|i",
     INTO "found_reactions SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE is_name(?4) AND is_name(?5)"},
    {"attachments", "iii", INTO "found_attachments VALUES (?1, ?2, ?3, ?4)"},
    {"refusals", "iii", INTO "found_refusals VALUES (?1, ?2, ?3, '', ?4)"},
    {"refusals", "iiti", INTO "found_refusals VALUES (?1, ?2, ?3, ?4, ?5)"},
    {ANY_TREE, "ttiIti",
     INTO "found_natives SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7 WHERE is_name(?2) AND is_name(?3)"},
    {"sqlite_sequence", "#ti", INTO "found_last_keys VALUES (?1, ?3, ?4)"},
    {NO_TREE, "iii", INTO "found_triples VALUES (?1, ?2, ?3, ?4)"},

    /* An index is a second copy of some columns, and stands in for a row that is gone. */
    {"sqlite_autoindex_sessions_1", "ti", INTO "found_names SELECT ?1, 'session', ?3, ?2 WHERE is_name(?2)"},
    {"sqlite_autoindex_messages_1", "ti", INTO "found_names SELECT ?1, 'message', ?3, ?2 WHERE is_name(?2)"},
    {"sqlite_autoindex_blobs_1", "ti", INTO "found_names SELECT ?1, 'blob', ?3, ?2 WHERE is_name(?2)"},
    {"sessions_by_cwd", "tii", INTO "found_folders VALUES (?1, ?4, ?2)"},
    {"entries_by_message", "iiii",
     INTO "found_entries SELECT ?1, ?3, ?4, ?5, NULL, ?2, NULL WHERE min(?2, ?3, ?5) > 0"},
    {"attachments_by_blob", "iii", INTO "found_attachments VALUES (?1, ?3, ?4, ?2)"},
};

struct row_gatherer {
    struct salvage *salvage;
    enum source source;
    const char *tree; /* being read */
    json_t *roots;    /* the first page of each tree, by name */
    int64_t done, total;
    bool found_any;
};

/* Functions for the statements above */

static struct span bytes_of(sqlite3_value *value)
{
    const char *bytes = sqlite3_value_blob(value);
    return (struct span){bytes ? bytes : "", (size_t)sqlite3_value_bytes(value)};
}

static struct span bytes_or_none(sqlite3_value *value)
{
    return sqlite3_value_type(value) == SQLITE_NULL ? (struct span){0} : bytes_of(value);
}

/* (body, packed, checksum) */
static void id_if_intact(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    AUTO_BUF struct buf scratch = {0};
    AUTO_BUF struct buf id = {0};
    const struct span body =
        body_unpack(sqlite3_user_data(call), bytes_of(arguments[0]), bytes_or_none(arguments[1]),
                    sqlite3_value_int64(arguments[2]), &scratch);
    if (span_append_text(&id, span_member(body, "id")))
        sqlite3_result_text(call, buf_take(&id), -1, free);
}

/* (hash, data, packed, the content of its base) */
static void content_if_intact(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct span packed = bytes_or_none(arguments[2]);
    AUTO_BUF struct buf expanded = {0};
    if (packed.start && !(txn_load_packing(sqlite3_user_data(call)) &&
                          pack_expand(&expanded, packed, bytes_of(arguments[3]))))
        return;
    const struct span content = packed.start ? span_of_buf(&expanded) : bytes_of(arguments[1]);
    if (span_is(bytes_of(arguments[0]), digest_of(content.start, content.length).hex))
        sqlite3_result_blob64(call, content.start, content.length, SQLITE_TRANSIENT);
}

static void is_name(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    struct span text = bytes_of(arguments[0]);
    sqlite3_result_int(call, text.length && !memchr(text.start, '\0', text.length) &&
                                 utf8_is_valid(text.start, text.length));
}

void salvage_gather_prepare(struct salvage *salvage)
{
    struct txn *txn = &salvage->txn;
    sqlite3 *db = txn->store->db;
    txn_check(txn,
              sqlite3_create_function(db, "id_if_intact", 3, SQLITE_UTF8, txn, id_if_intact, NULL, NULL));
    txn_check(txn, sqlite3_create_function(db, "content_if_intact", 4, SQLITE_UTF8, txn, content_if_intact,
                                           NULL, NULL));
    txn_check(txn, sqlite3_create_function(db, "is_name", 1, SQLITE_UTF8, NULL, is_name, NULL, NULL));
    txn_script(txn, recover_gather_sql);
}

/* Rows */

static bool has_types(const struct record *record, const char *types)
{
    static const char *const letters[] = {[VALUE_NULL] = "nITB",
                                          [VALUE_INTEGER] = "iIf",
                                          [VALUE_REAL] = "f",
                                          [VALUE_TEXT] = "tT",
                                          [VALUE_BLOB] = "bB"};
    if (record->has_rowid != (*types == '#'))
        return false;
    types += record->has_rowid;
    for (size_t i = 0; i < record->count; i++, types++) {
        types += *types == '|';
        if (!*types || !strchr(letters[record->values[i].type], *types))
            return false;
    }
    return !*types || *types == '|';
}

static int bind_value(sqlite3_stmt *insert, int index, const struct value *value)
{
    switch (value->type) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(insert, index, value->integer);
    case VALUE_REAL:
        return sqlite3_bind_double(insert, index, value->real);
    case VALUE_TEXT:
        return sqlite3_bind_text64(insert, index, value->bytes.start, value->bytes.length, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case VALUE_BLOB:
        return sqlite3_bind_blob64(insert, index, value->bytes.start, value->bytes.length, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(insert, index);
    }
}

static void insert_row(struct row_gatherer *gathering, const char *sql, const struct record *record)
{
    struct txn *txn = &gathering->salvage->txn;
    sqlite3_stmt *insert =
        txn_query(txn, sql, record->has_rowid ? "ii" : "i", (int64_t)gathering->source, record->rowid);
    const int first = 2 + record->has_rowid;
    for (size_t i = 0; first + (int)i <= sqlite3_bind_parameter_count(insert) && !txn->failed; i++)
        txn_check(txn,
                  bind_value(insert, first + (int)i,
                             i < record->count ? &record->values[i] : &(struct value){.type = VALUE_NULL}));
    txn_row(txn, insert);
}

static void on_row(void *ctx, uint32_t page, const struct record *record)
{
    struct row_gatherer *gathering = ctx;
    gathering->done = page > gathering->done ? page : gathering->done;
    gathering->salvage->progress(gathering->source == SOURCE_STORE ? "Reading the store"
                                                                   : "Reading the backup",
                                 gathering->done, gathering->total);
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        if (!has_types(record, shape->types) || (shape->tree && !str_equal(shape->tree, gathering->tree)))
            continue;
        insert_row(gathering, shape->sql, record);
        gathering->found_any |=
            record->count >= strlen("iiiIiITIi"); /* no other file has such rows by chance */
    }
}

static void on_schema_row(void *ctx, uint32_t page, const struct record *record)
{
    (void)page;
    struct row_gatherer *gathering = ctx;
    if (!has_types(record, "#tttiT") || !record->values[3].integer)
        return;
    json_auto_t *name = json_textn(record->values[1].bytes.start, record->values[1].bytes.length);
    json_put(gathering->roots, json_string_value(name), json_integer(record->values[3].integer));
    gathering->salvage->met_other_schema |=
        txn_int(&gathering->salvage->txn, "SELECT 1 FROM main.sqlite_schema WHERE sql IS ?", "t",
                record->values[4].bytes) < 0;
}

bool salvage_gather_rows(struct salvage *salvage, const struct image *image, enum source source)
{
    json_auto_t *roots = json_pack("{s:i}", "sqlite_schema", 1);
    struct row_gatherer gathering = {.salvage = salvage,
                                     .source = source,
                                     .roots = roots,
                                     .total = (int64_t)(image->file.length / image->page_size)};
    CLEANUP(btree_reader_free)
    struct btree_reader reader = {
        .file = image->file, .page_size = image->page_size, .visit = on_schema_row, .ctx = &gathering};
    if (!btree_read_tree(&reader, 1))
        btree_read_strays(&reader);
    btree_reader_free(&reader);

    reader.visit = on_row;
    reader.bad_pages = 0;
    json_t *root;
    json_object_foreach(roots, gathering.tree, root)
        if (btree_read_tree(&reader, json_integer_value(root)))
            txn_run(&salvage->txn, "INSERT INTO found_whole VALUES (?, ?)", "is", (int64_t)source,
                    gathering.tree);
    gathering.tree = NO_TREE;
    btree_read_strays(&reader);

    if (source == SOURCE_STORE && !salvage->bad_pages)
        salvage->bad_pages = reader.bad_pages;
    return gathering.found_any || json_get(roots, "entries_by_message");
}
