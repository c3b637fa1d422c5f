/* Where a redacted text may still stand outside the store's rows. */
#pragma once
#include "base/string_list.h"
#include "message/redaction.h"

/* Whether the raw bytes of the store's own files hold it. No store may be open on them in this process. */
bool traces_are_in_store(const struct redaction *redaction, const char *store_path);
/* Adds the backups that hold it: those beside the store, and those that `stet backup` wrote elsewhere. */
void traces_find_backups(const struct redaction *redaction, const char *store_path,
                         struct string_list *found);
/* Removes the kept output of commands that holds it. */
bool traces_remove_output(const struct redaction *redaction, struct error *err);

/* Notes a backup for traces_find_backups. */
void traces_note_backup(const char *store_path, const char *backup);
