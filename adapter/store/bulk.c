#include "store/bulk.h"

#include "store/replace.h"

struct bulk_change {
    STAILQ_ENTRY(bulk_change) next;
    struct encoded_change encoded;
    bool continues;
};

struct bulk {
    struct store *store;
    STAILQ_HEAD(, bulk_change) changes;
    int64_t revision_before; /* the last change that did not continue another */
};

struct bulk *bulk_new(struct store *store)
{
    struct bulk *bulk = xmalloc(sizeof *bulk);
    *bulk = (struct bulk){.store = store, .changes = STAILQ_HEAD_INITIALIZER(bulk->changes)};
    return bulk;
}

static void clear(struct bulk *bulk)
{
    for (struct bulk_change *change; (change = STAILQ_FIRST(&bulk->changes)); free(change)) {
        STAILQ_REMOVE_HEAD(&bulk->changes, next);
        replace_free(&change->encoded);
    }
}

void bulk_free(struct bulk *bulk)
{
    if (bulk)
        clear(bulk);
    free(bulk);
}

bool bulk_add(struct bulk *bulk, const struct replacement *change, bool continues, struct error *err)
{
    struct bulk_change *added = xmalloc(sizeof *added);
    *added = (struct bulk_change){.continues = continues};
    STAILQ_INSERT_TAIL(&bulk->changes, added, next);
    return replace_encode(&added->encoded, change, true, err);
}

bool bulk_save(struct bulk *bulk, struct session_info *info, struct error *err)
{
    struct txn txn = txn_begin(bulk->store, TXN_SAVE, err);
    struct bulk_change *change;
    STAILQ_FOREACH(change, &bulk->changes, next) {
        if (!change->continues)
            bulk->revision_before = info->revision;
        /* The first part may have changed nothing, and then made no revision. */
        replace_write(&txn, info->id, info->revision, &change->encoded,
                      info->revision != bulk->revision_before, info);
    }
    STAILQ_FOREACH(change, &bulk->changes, next)
        replace_index(&txn, &change->encoded);
    index_merge_end_segment(&txn);
    clear(bulk);
    return txn_end(&txn);
}
