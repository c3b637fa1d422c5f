/* Stores as earlier formats wrote them. */
#pragma once
#include "varied_store.h"

/* Makes a store at `path` from tests/fixtures/format-N.sql. */
void old_store_from_fixture(const char *path, int format);
/* Adds to one of format 1 the session "long", with that many messages of 2 kB, each of which edits one file.
 */
void old_store_add_session(const char *path, int messages);
/* The format of the file, which this does not migrate. */
int old_store_format_of(const char *path);
