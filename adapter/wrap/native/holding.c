#include "wrap/native/holding.h"

#include "wrap/native/vendor.h"

static struct store *store_of(const struct link *link)
{
    return session_store(link->view->session);
}

void holding_free(struct holding *holding)
{
    free(holding->id);
    free(holding->owner);
    json_decref(holding->usage);
    *holding = (struct holding){.revision = HOLDING_UNKNOWN};
}

void holding_copy(struct holding *to, const struct holding *from)
{
    struct holding copy = *from;
    copy.id = xstrdup(from->id);
    copy.owner = xstrdup(from->owner);
    copy.usage = json_ref(from->usage);
    holding_free(to);
    *to = copy;
}

/* Rows */

static bool is_imported(const struct link *link, const json_t *row)
{
    return json_member_is(row, "agent", vendor_of(inner_name(link->wrap->inner))->import_name);
}

static bool is_this_agents(const struct link *link, const json_t *row)
{
    return json_get(row, "sessionId") &&
           (json_member_is(row, "agent", inner_name(link->wrap->inner)) || is_imported(link, row));
}

/* Format 1 did not note the revision of an import. It is the last import's, if nothing else came before. */
static bool find_imported_revision(const struct link *link, struct holding *holding, struct error *err)
{
    json_auto_t *revisions = store_read_revisions(store_of(link), holding->owner, INT64_MAX, INT64_MAX, err);
    json_each(revisions, i, revision) {
        const bool is_import = json_member_is(revision, "cause", "import");
        if (!is_import && holding->revision != HOLDING_UNKNOWN) {
            holding->revision = HOLDING_UNKNOWN;
            break;
        }
        if (is_import && holding->revision == HOLDING_UNKNOWN)
            holding->revision = json_get_int(revision, "revision", HOLDING_UNKNOWN);
    }
    return revisions != NULL;
}

bool holding_read(const struct link *link, const char *id, struct holding *holding, struct error *err)
{
    json_auto_t *rows = store_find_native(store_of(link), id, err);
    const char *own = session_id(link->view->session);
    const json_t *found = NULL;
    json_each(rows, i, row)
        if (is_this_agents(link, row) &&
            (!found || (json_member_is(row, "sessionId", own) && !json_member_is(found, "sessionId", own))))
            found = row;
    const json_t *state = json_get(found, "state");
    const int64_t length = json_get_int(state, "length", HOLDING_ALL); /* an import may have brought any */
    holding_free(holding);
    *holding = (struct holding){.id = xstrdup(id),
                                .owner = xstrdup(json_get_string(found, "sessionId")),
                                .revision = json_get_int(found, "revision", HOLDING_UNKNOWN),
                                .length = length < 0 ? HOLDING_ALL : length,
                                .has_more = json_get_bool(state, "hasMore"),
                                .awaits_reply = json_get_bool(state, "awaitsReply"),
                                .was_handed_over = json_get_bool(state, "handedOver"),
                                .usage = json_ref(json_get(state, "usage"))};
    if (holding->revision == HOLDING_UNKNOWN && is_imported(link, found) && !json_object_size(state))
        return find_imported_revision(link, holding, err);
    return rows != NULL;
}

json_t *holding_ids(const struct link *link, const char *owner, struct error *err)
{
    json_auto_t *rows = store_read_natives(store_of(link), owner, err);
    json_t *ids = rows || err->kind == ERR_NOT_FOUND ? json_array() : NULL; /* a fork outlives its parent */
    json_each(rows, i, row)
        if (is_this_agents(link, row))
            json_array_append(ids, json_get(row, "nativeId"));
    return ids;
}

struct native holding_row(const struct link *link, const struct holding *holding)
{
    json_t *state = json_pack("{s:o*,s:b,s:b,s:b,s:O*}", "length",
                              holding->length == HOLDING_ALL ? NULL : json_integer(holding->length),
                              "hasMore", holding->has_more, "awaitsReply", holding->awaits_reply,
                              "handedOver", holding->was_handed_over, "usage", holding->usage);
    return (struct native){inner_name(link->wrap->inner), holding->id, holding->revision, state};
}

void holding_row_free(struct native *row)
{
    json_decref((json_t *)row->state);
    row->state = NULL;
}

/* Comparing */

bool holding_settle(const struct link *link, struct holding *holding, struct error *err)
{
    if (holding->revision == HOLDING_UNKNOWN || holding->length != HOLDING_ALL)
        return true;
    json_auto_t *revisions =
        store_read_revisions(store_of(link), holding->owner, holding->revision + 2, 2, err);
    const json_t *latest = json_array_get(revisions, 0);
    /* Whoever locks a session next commits its drafts, so they are the very next revision. */
    const bool was_cut_short =
        json_get_int(latest, "revision", 0) > holding->revision && json_member_is(latest, "cause", "recover");
    if (!revisions)
        return false;
    if (was_cut_short)
        holding->revision++;
    else if (holding->awaits_reply)
        holding->revision = HOLDING_UNKNOWN;
    holding->length = 0;
    json_each(revisions, i, revision)
        if (json_get_int(revision, "revision", 0) == holding->revision)
            holding->length = json_get_int(revision, "messageCount", 0);
    return true;
}

static bool count_common(const struct link *link, const struct holding *holding, int64_t *common,
                         struct error *err)
{
    const struct session_info *info = session_info(link->view->session);
    if (str_equal(holding->owner, info->id)) {
        struct divergence divergence = {.common = info->message_count};
        bool is_read = holding->revision == info->revision ||
                       store_read_divergence(store_of(link), info->id, holding->revision, &divergence, err);
        *common = divergence.common;
        return is_read;
    }
    json_auto_t *theirs = store_read_ids(store_of(link), holding->owner, holding->revision, 0, err);
    json_auto_t *ours = theirs ? store_read_ids(store_of(link), info->id, info->revision, 0, err) : NULL;
    size_t count = 0;
    while (json_equal(json_array_get(ours, count), json_array_get(theirs, count)))
        count++;
    *common = (int64_t)count;
    return ours != NULL;
}

bool holding_overlap(const struct link *link, const struct holding *holding, struct overlap *overlap,
                     struct error *err)
{
    struct holding settled = *holding;
    int64_t common;
    *overlap = (struct overlap){.has_more = true};
    if (!holding_settle(link, &settled, err))
        return false;
    if (settled.revision == HOLDING_UNKNOWN)
        return true;
    if (!count_common(link, &settled, &common, err))
        return err->kind == ERR_NOT_FOUND; /* its revision has been pruned */
    overlap->shared = common < settled.length ? common : settled.length;
    overlap->has_more = settled.has_more || common < settled.length;
    return true;
}

/* The window */

static bool collect_id(void *ids, const struct session_info *info)
{
    enum { MOST_SESSIONS = 5 };
    json_array_append_new(ids, json_text(info->id));
    return json_array_size(ids) < MOST_SESSIONS;
}

int64_t holding_window(const struct link *link)
{
    const char *agent = inner_name(link->wrap->inner);
    struct error ignored; /* the vendor's figure will do */
    json_auto_t *ids = json_pack("[s]", session_id(link->view->session));
    store_list_sessions(store_of(link), &(struct session_filter){.agent = agent}, collect_id, ids, &ignored);
    json_each(ids, i, id) {
        json_auto_t *rows = store_read_natives(store_of(link), json_string_value(id), &ignored);
        json_each(rows, j, row) {
            const int64_t size = json_get_int(json_get(json_get(row, "state"), "usage"), "size", 0);
            if (size > 0 && is_this_agents(link, row))
                return size;
        }
    }
    return vendor_of(agent)->window;
}
