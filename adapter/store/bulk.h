/* Many saves to one session at once, for an import. Encoding them needs no write lock, so it is a step of
 * its own. */
#pragma once
#include "store/store.h"

struct bulk;

struct bulk *bulk_new(struct store *store);
void bulk_free(struct bulk *bulk); /* accepts NULL */

/* Validates and encodes a change, whose `revision` is not looked at and whose `cause` must last until it is
 * saved. One that `continues` has more of the messages of the one before, and makes one revision with it. */
bool bulk_add(struct bulk *bulk, const struct replacement *change, bool continues, struct error *err);
/* As store_replace_messages for each change, from the revision in `info` on. More may then be added. */
bool bulk_save(struct bulk *bulk, struct session_info *info, struct error *err);
