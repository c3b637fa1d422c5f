/* One whole session outside the store: what every importer makes, and what merge.h takes. */
#pragma once
#include "base/digest.h"
#include "store/store.h"

struct archive {
    struct session_info info; /* without the key and the counters */
    /* It comes from another program: there is one revision, and a message is known by its externalId. */
    bool is_foreign;
    /* [{cause, time, kept, messages}]. A message is normalised and has an id, or is the id of an earlier one.
     */
    json_t *revisions;
    json_t *pin;       /* may be NULL */
    json_t *reactions; /* [{messageId, author, emoji, time}] */
    json_t *refusals;  /* {message id: bits} */
    json_t *files;     /* [{messageId, call, path, before?, after?}], with the hash of each content */
    json_t *blobs;     /* {hash: base64} */
};

void archive_init(struct archive *archive);
void archive_free(struct archive *archive); /* leaves it zeroed */
/* Returns the new revision's list of messages, borrowed. */
json_t *archive_add_revision(struct archive *archive, const char *cause, int64_t time, int64_t kept);
/* The id of an item of that list. */
const char *archive_item_id(const json_t *item);

/* An id in the shape of a UUID that is always the same for the same two texts. */
struct id id_derived(const char *scope, const char *name);
/* The same for all that a message says. */
struct id id_of_content(const json_t *message);
