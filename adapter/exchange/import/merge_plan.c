/* First each message gets the id that it has, or will have, in the store. From there on only ids are
 * compared. */
#include "exchange/import/merge_plan.h"

#include "message/message.h"

struct planner {
    struct merge_plan *plan;
    struct store *store;
    const struct archive *archive;
    struct error *err;
    json_t *entries;     /* as store_read_held gives them */
    json_t *by_external; /* an externalId -> the id of the last message that the session held with it */
    json_t *outgrown;    /* a set: stored ids whose externalId the foreign source still has */
};

static void planner_free(struct planner *p)
{
    json_decref(p->entries);
    json_decref(p->by_external);
    json_decref(p->outgrown);
}

void merge_plan_free(struct merge_plan *plan)
{
    session_info_free(&plan->stored);
    json_decref(plan->renamed);
    json_decref(plan->held);
    json_decref(plan->revisions);
    *plan = (struct merge_plan){0};
}

const char *merge_plan_id(const struct merge_plan *plan, const char *id)
{
    const char *renamed = json_get_string(plan->renamed, id);
    return renamed ? renamed : id;
}

/* Ids */

static bool is_placeholder(const json_t *message)
{
    return json_get_bool(json_get(json_get(message, "_meta"), "stet"), "damaged");
}

/* An id that is stored means that stored message, so one that says something else needs another. The new id
 * derives from the message, and is therefore the same at every import. */
static bool find_free_id(struct planner *p, json_t *message)
{
    for (;;) {
        json_auto_t *stored = store_read_message(p->store, NULL, message_id(message), NULL, p->err);
        if (!stored)
            return p->err->kind == ERR_NOT_FOUND;
        if (is_placeholder(message) || message_equal(message, stored))
            return true;
        json_put(message, "id", json_string(id_of_content(message).text));
    }
}

/* A reply that was still being written at the last import. */
static bool has_grown(const json_t *message, const json_t *stored)
{
    return message_role(message) == ROLE_ASSISTANT &&
           message_estimate_tokens(message) > message_estimate_tokens(stored);
}

/* A source may describe an old message a little differently later on, which must not add it again. */
static bool find_foreign_id(struct planner *p, json_t *message)
{
    const char *known = json_get_string(p->by_external, json_get_string(message, "externalId"));
    if (!known)
        return true;
    json_put(p->outgrown, known, json_true());
    if (json_get(p->plan->held, message_id(message)))
        return true;
    json_auto_t *stored = store_read_message(p->store, NULL, known, NULL, p->err);
    if (stored && !has_grown(message, stored))
        json_put(message, "id", json_string(known));
    return stored != NULL;
}

static json_t *resolve(struct planner *p, const json_t *item)
{
    if (json_is_string(item))
        return json_string(merge_plan_id(p->plan, json_string_value(item)));
    json_auto_t *message = json_shallow_copy(item);
    const char *keep_from = json_get_string(item, "keepFrom");
    if (keep_from)
        json_put(message, "keepFrom", json_string(merge_plan_id(p->plan, keep_from)));
    if (p->archive->is_foreign && !find_foreign_id(p, message))
        return NULL;
    bool is_known = p->archive->is_foreign && json_get(p->plan->held, message_id(message));
    if (!is_known && !find_free_id(p, message))
        return NULL;
    if (!str_equal(message_id(message), message_id(item)))
        json_object_set(p->plan->renamed, message_id(item), json_get(message, "id"));
    return json_incref(message);
}

static bool resolve_all(struct planner *p)
{
    json_each(p->archive->revisions, i, given) {
        json_t *revision = json_shallow_copy(given), *messages = json_array();
        json_put(revision, "messages", messages);
        json_array_append_new(p->plan->revisions, revision);
        json_each(json_get(given, "messages"), j, item)
            if (json_array_append_new(messages, resolve(p, item)) != 0)
                return false;
    }
    return true;
}

/* Histories */

static void drop_front(json_t *array, size_t count)
{
    json_auto_t *all = json_shallow_copy(array);
    json_array_clear(array);
    for (size_t i = count; i < json_array_size(all); i++)
        json_array_append(array, json_array_get(all, i));
}

/* How many revisions, from the first on, made the same change in both. -1 on failure. */
static int64_t count_shared_revisions(struct planner *p)
{
    json_auto_t *stored = store_read_revisions(p->store, p->plan->stored.id, INT64_MAX, INT64_MAX, p->err);
    if (!stored)
        return -1;
    size_t shared = 0, entry = 0;
    for (; shared < json_array_size(stored) && shared < json_array_size(p->plan->revisions); shared++) {
        const json_t *ours = json_array_get(stored, json_array_size(stored) - 1 - shared);
        const json_t *theirs = json_array_get(p->plan->revisions, shared),
                     *messages = json_get(theirs, "messages");
        int64_t kept = json_get_int(theirs, "kept", 0);
        bool same = json_get_int(ours, "kept", 0) == kept &&
                    json_get_int(ours, "messageCount", 0) == kept + (int64_t)json_array_size(messages);
        json_each(messages, i, item)
            same = same && json_member_is(json_array_get(p->entries, entry++), "id", archive_item_id(item));
        if (!same)
            break;
    }
    return (int64_t)shared;
}

/* The first message of the archive that the session has never held. */
struct novelty {
    const json_t *message;
    size_t revision, index;
};

/* `before` gets the archive's transcript as it was when that message came. */
static struct novelty find_novelty(const struct merge_plan *plan, json_t *before)
{
    json_each(plan->revisions, r, revision) {
        while ((int64_t)json_array_size(before) > json_get_int(revision, "kept", 0))
            json_array_remove(before, json_array_size(before) - 1);
        json_each(json_get(revision, "messages"), i, item) {
            if (!json_get(plan->held, archive_item_id(item)))
                return (struct novelty){item, r, i};
            json_array_append_new(before, json_string(archive_item_id(item)));
        }
    }
    return (struct novelty){0};
}

/* Whether the stored transcript is `before`, or that and what the source has since completed. */
static bool stands_at(const struct planner *p, const json_t *transcript, const json_t *before)
{
    json_each(transcript, i, id)
        if (i < json_array_size(before) ? !json_equal(id, json_array_get(before, i))
                                        : !json_get(p->outgrown, json_string_value(id)))
            return false;
    return json_array_size(transcript) >= json_array_size(before);
}

/* For histories that were not saved in the same steps, as when a cut file or a foreign one came first. */
static bool compare_transcripts(struct planner *p)
{
    struct merge_plan *plan = p->plan;
    json_auto_t *before = json_array();
    struct novelty first = find_novelty(plan, before);
    plan->step = first.message ? STEP_FORK : STEP_NOTHING;
    if (!first.message)
        return true;
    /* A fork is named after where it parts, so the next import of this or a longer copy finds it again. */
    const char *parting = p->archive->is_foreign ? json_get_string(first.message, "externalId")
                                                 : archive_item_id(first.message);
    plan->fork = id_derived(plan->stored.id, parting);
    CLEANUP(session_info_free) struct session_info fork = {0};
    if (store_read_session(p->store, plan->fork.text, &fork, p->err))
        return true;
    json_auto_t *transcript = p->err->kind == ERR_NOT_FOUND
                                  ? store_read_ids(p->store, plan->stored.id, CURRENT_REVISION, 0, p->err)
                                  : NULL;
    if (transcript && stands_at(p, transcript, before)) {
        plan->step = STEP_EXTEND;
        drop_front(plan->revisions, first.revision);
        json_t *revision = json_array_get(plan->revisions, 0);
        drop_front(json_get(revision, "messages"), first.index);
        json_put(revision, "kept", json_integer((json_int_t)json_array_size(before)));
    }
    return transcript != NULL;
}

static bool read_held(struct planner *p)
{
    p->entries = store_read_held(p->store, p->plan->stored.id, p->err);
    json_each(p->entries, i, entry) {
        json_put(p->plan->held, json_get_string(entry, "id"), json_true());
        if (json_get_string(entry, "externalId"))
            json_object_set(p->by_external, json_get_string(entry, "externalId"), json_get(entry, "id"));
    }
    return p->entries != NULL;
}

bool merge_plan_make(struct merge_plan *plan, struct store *store, const char *id,
                     const struct archive *archive, struct error *err)
{
    *plan = (struct merge_plan){.renamed = json_object(), .held = json_object(), .revisions = json_array()};
    CLEANUP(planner_free)
    struct planner p = {.plan = plan,
                        .store = store,
                        .archive = archive,
                        .err = err,
                        .by_external = json_object(),
                        .outgrown = json_object()};
    if (!store_read_session(store, id, &plan->stored, err))
        return err->kind == ERR_NOT_FOUND && resolve_all(&p);
    int64_t shared = read_held(&p) && resolve_all(&p) ? count_shared_revisions(&p) : -1;
    if (shared < 0)
        return false;
    if (shared < plan->stored.revision)
        return compare_transcripts(&p);
    drop_front(plan->revisions, (size_t)shared);
    plan->step = json_array_size(plan->revisions) ? STEP_EXTEND : STEP_NOTHING;
    return true;
}
