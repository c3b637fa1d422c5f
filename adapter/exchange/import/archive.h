/* One whole session outside the store: what every importer makes, and what merge.h takes. */
#pragma once
#include <sys/queue.h>

#include "base/digest.h"
#include "store/store.h"

/* Raised when the readers come to read the same source differently. Sessions that an older one made are then
 * repaired (merge_repair.c), and files are read again. */
enum { ARCHIVE_READER_VERSION = 2 };

struct archive_revision {
    STAILQ_ENTRY(archive_revision) next;
    char *cause;
    int64_t time, kept;
    json_t *messages; /* each is normalised and has an id, or is the id of an earlier one */
};
STAILQ_HEAD(archive_revisions, archive_revision);

struct archive {
    struct session_info info; /* without the key and the counters */
    /* It comes from another program: there is one revision, and a message is known by its externalId. */
    bool is_foreign;
    const char *native_id; /* that program's own id for it */
    char *native_parent;
    json_t *source_keys; /* an object with the key of each record of a message, also of those left out */
    const json_t *first_prompt; /* one of its messages, which gives the title if there is no other */
    bool has_usage_total; /* the source counts tokens only for the whole session; they are shared among the
                             replies */
    struct archive_revisions revisions;
    /* The rest is in the shape of schema/export.schema.json. */
    json_t *pin;       /* may be NULL */
    json_t *reactions; /* [{messageId, author, emoji, time}] */
    json_t *refusals;  /* [{messageId, model?, kinds}] */
    json_t *files;     /* [{messageId, call, path, before?, after?}], with the hash of each content */
    json_t *blobs;     /* {hash: base64} */
    json_t
        *natives; /* [{nativeId, agent, revision?, state?}], where revision 1 is the first of `revisions` */
};

void archive_init(struct archive *archive);
void archive_free(struct archive *archive); /* leaves it zeroed */
/* Returns the new revision's list of messages, borrowed. */
json_t *archive_add_revision(struct archive_revisions *list, const char *cause, int64_t time, int64_t kept);
/* Frees the revisions that come before `first`, or for NULL all. */
void archive_drop_revisions(struct archive_revisions *list, const struct archive_revision *first);
/* The id of an item of a revision's messages. */
const char *archive_item_id(const json_t *item);

/* An id in the shape of a UUID that is always the same for the same two texts. */
struct id archive_derive_id(const char *scope, const char *name);
/* The same for all that a message says. */
struct id archive_content_id(const json_t *message);
