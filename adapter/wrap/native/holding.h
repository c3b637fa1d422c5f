/* What one session of the agent's holds of a transcript. The store keeps this for each that a session has
 * had, so that one which was left for an undo can be taken up again after the redo. */
#pragma once
#include "store/natives.h"
#include "wrap/link.h"

/* In place of a revision, where nothing that it holds can be relied on. */
#define HOLDING_UNKNOWN NATIVE_UNKNOWN_REVISION
/* In place of a length. */
#define HOLDING_ALL INT64_C(-1)

struct holding {
    char *id;    /* the agent's */
    char *owner; /* stet's session, whose transcript it follows */
    int64_t revision;
    int64_t length;    /* the leading messages of that revision */
    bool has_more;     /* than those: turns that were set aside */
    bool awaits_reply; /* its last prompt carried a hand-over, which may never have reached the model */
    bool was_handed_over;
    json_t *usage; /* its last usage_update, or NULL */
};

void holding_free(struct holding *holding);
/* Replaces `to`. */
void holding_copy(struct holding *to, const struct holding *from);
/* Replaces `holding`. One that the store lacks, or that is another agent's, is HOLDING_UNKNOWN. */
bool holding_read(const struct link *link, const char *id, struct holding *holding, struct error *err);
/* The ids of this agent's sessions that `owner` has had, the one that was used last first. */
json_t *holding_ids(const struct link *link, const char *owner, struct error *err);
/* For session_change, whose commit gives it its revision. It borrows from `holding`. */
struct native holding_row(const struct link *link, const struct holding *holding);
void holding_row_free(struct native *row);
/* Brings a holding up to what its agent said in a turn that a crash cut short, and gives it a length. */
bool holding_settle(const struct link *link, struct holding *holding, struct error *err);

struct overlap {
    int64_t shared; /* the leading messages of the link's transcript that it holds */
    bool has_more;  /* it holds others too, so a conversation cannot go on in it */
};
bool holding_overlap(const struct link *link, const struct holding *holding, struct overlap *overlap,
                     struct error *err);

/* The agent's window in tokens, as it last told in any session, or else as far as stet knows. */
int64_t holding_window(const struct link *link);
