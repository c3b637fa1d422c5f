/* Another program's SQLite file, read from one snapshot without changing it or its folder.
 * The first failure is remembered: after it no query gives a row, and database_check tells why. */
#pragma once
#include "base/json.h"

struct database;

/* The caller closes the result. */
struct database *database_open(const char *path, struct error *err);
void database_close_at(struct database **db); /* accepts a NULL in it */
#define AUTO_DATABASE CLEANUP(database_close_at)

const char *database_path(const struct database *db);
bool database_has_column(struct database *db, const char *table, const char *column);
/* The rows as objects by column name, so that `SELECT *` suits every version of a table. Text is read by its
 * length, NULs and all. `parameter` and `unwanted`, a column to leave out, may be NULL. */
json_t *database_rows(struct database *db, const char *sql, const char *parameter, const char *unwanted);
/* False after a failure, or if what was read may not be consistent. */
bool database_check(const struct database *db, struct error *err);

/* What a text column holds as JSON, or NULL. */
json_t *database_parse(const json_t *row, const char *column);
