#include "session/ingest.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/string_list.h"
#include "workspace/snapshot/helper.h"
#include "workspace/snapshot/journal.h"

enum { BATCH_ENTRIES = 200, BATCH_BYTES = 1024 * 1024 };

struct ingest {
    struct store *store;
    json_t *awaited;
    struct string_list paths; /* each ends in "/MESSAGE_ID.CALL" */
    size_t next;
    struct journal *journal; /* of paths[next], once it is open */
};

char *ingest_journal_path(const struct store *store, const char *message_id, int64_t call)
{
    AUTO_FREE char *folder = helper_folder(store_path(store));
    return xasprintf("%s/%s.%" PRId64, folder, message_id, call);
}

struct ingest *ingest_new(struct store *store, const json_t *awaited)
{
    struct ingest *ingest = xmalloc(sizeof *ingest);
    *ingest = (struct ingest){.store = store, .awaited = json_ref(awaited)};
    AUTO_FREE char *folder = helper_folder(store_path(store));
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (entry->d_name[0] != '.' && strchr(entry->d_name, '.') && !strchr(entry->d_name, '~'))
            string_list_take(&ingest->paths, path_join(folder, entry->d_name));
    if (entries)
        closedir(entries);
    return ingest;
}

void ingest_free(struct ingest *ingest)
{
    if (!ingest)
        return;
    if (ingest->journal)
        journal_close(ingest->journal, false);
    string_list_free(&ingest->paths);
    json_decref(ingest->awaited);
    free(ingest);
}

bool ingest_is_done(const struct ingest *ingest)
{
    return ingest->next == ingest->paths.count;
}

static bool store_batch(struct ingest *ingest, const char *message_id, int64_t call, bool *has_more,
                        struct error *err)
{
    if (!store_begin(ingest->store, STORE_WRITE, err))
        return false;
    bool ok = true;
    struct journal_entry entry;
    for (size_t count = 0, bytes = 0; ok && count < BATCH_ENTRIES && bytes < BATCH_BYTES &&
                                      (*has_more = journal_read(ingest->journal, &entry));
         count++) {
        const struct kept_file file = {message_id,       call,
                                       entry.path,       entry.before,
                                       entry.after,      entry.before_mode,
                                       entry.after_mode, (int64_t)entry.root_length};
        ok = store_keep_change(ingest->store, &file, err);
        bytes += entry.before.length + entry.after.length;
    }
    return store_end(ingest->store, ok, err);
}

bool ingest_step(struct ingest *ingest, struct error *err)
{
    if (ingest_is_done(ingest))
        return true;
    const char *path = ingest->paths.items[ingest->next], *name = path_name(path), *dot = strrchr(name, '.');
    AUTO_FREE char *message_id = xmemdup(name, (size_t)(dot - name));
    if (!ingest->journal)
        ingest->journal = journal_open(path, err);
    if (!ingest->journal && err->kind == ERR_SESSION_BUSY && json_get(ingest->awaited, message_id))
        return fail(err, ERR_STORE_BUSY, "What a command changed is still being recorded; try again.");

    bool has_more = false;
    if (ingest->journal && !store_batch(ingest, message_id, strtoll(dot + 1, NULL, 10), &has_more, err)) {
        journal_go_back(ingest->journal);
        if (err->kind != ERR_NOT_FOUND) /* else its session has been deleted */
            return false;
        has_more = false;
    }
    if (has_more) {
        journal_keep_place(ingest->journal);
        return true;
    }
    if (ingest->journal)
        journal_close(ingest->journal, true);
    ingest->journal = NULL;
    ingest->next++;
    return true;
}

bool ingest_all(struct store *store, struct error *err)
{
    struct ingest *ingest = ingest_new(store, NULL);
    bool ok = true;
    while (ok && !ingest_is_done(ingest))
        ok = ingest_step(ingest, err);
    ingest_free(ingest);
    return ok;
}
