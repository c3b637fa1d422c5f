/* First each message gets the id that it has, or will have, in the store. From there on only ids are
 * compared. */
#include "exchange/import/merge_plan.h"

#include <string.h>

#include "exchange/import/foreign.h"

struct planner {
    struct merge_plan *plan;
    struct store *store;
    const struct archive *archive;
    struct error *err;
    json_t *entries;     /* as store_read_held gives them */
    json_t *by_external; /* an externalId -> the id of the last message that the session held with it */
    json_t *in_source;   /* a set: stored ids whose externalId the foreign source still has */
};

static void planner_free(struct planner *p)
{
    json_decref(p->entries);
    json_decref(p->by_external);
    json_decref(p->in_source);
}

void merge_plan_free(struct merge_plan *plan)
{
    session_info_free(&plan->stored);
    json_decref(plan->renamed);
    json_decref(plan->held);
    archive_drop_revisions(&plan->revisions, NULL);
    *plan = (struct merge_plan){0};
}

const char *merge_plan_id(const struct merge_plan *plan, const char *id)
{
    const char *renamed = json_get_string(plan->renamed, id);
    return renamed ? renamed : id;
}

bool merge_plan_is_redacted(const json_t *stored)
{
    AUTO_FREE char *text = json_encode(stored);
    return strstr(text, "[redacted]") != NULL;
}

/* Ids */

/* An id that is stored means that stored message, so one that says something else needs another. The new id
 * derives from the message, and is therefore the same at every import. */
static bool find_unused_id(struct planner *p, json_t *message)
{
    for (;;) {
        json_auto_t *stored = store_read_message(p->store, NULL, message_id(message), NULL, p->err);
        if (!stored)
            return p->err->kind == ERR_NOT_FOUND;
        if (json_is_true(json_get_stet_meta(message, "damaged")) || message_equal(message, stored))
            return true;
        json_put(message, "id", json_string(archive_content_id(message).text));
    }
}

/* A reply that was still being written at the last import. */
static bool has_grown(const json_t *message, const json_t *stored)
{
    return message_role(message) == ROLE_ASSISTANT &&
           message_estimate_tokens(message) > message_estimate_tokens(stored) &&
           !merge_plan_is_redacted(stored);
}

/* A source may describe an old message a little differently later on, which must not add it again. */
static bool find_foreign_id(struct planner *p, json_t *message)
{
    const char *known = json_get_string(p->by_external, json_get_string(message, "externalId"));
    if (!known)
        return true;
    json_put(p->in_source, known, json_true());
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
    const char *keep_from = json_get_string(item, "keepFrom");
    if (p->archive->is_foreign && !p->plan->stored.id &&
        !keep_from) /* nothing changes, so it is not copied */
        return json_ref(item);
    json_auto_t *message = json_shallow_copy(item);
    if (keep_from)
        json_put(message, "keepFrom", json_string(merge_plan_id(p->plan, keep_from)));
    if (p->archive->is_foreign && !find_foreign_id(p, message))
        return NULL;
    /* A foreign message's id derives from its content, so one that is stored with it is this one, perhaps
     * redacted. */
    if (!p->archive->is_foreign && !find_unused_id(p, message))
        return NULL;
    if (!str_equal(message_id(message), message_id(item)))
        json_object_set(p->plan->renamed, message_id(item), json_get(message, "id"));
    return json_incref(message);
}

static bool resolve_all(struct planner *p)
{
    const struct archive_revision *given;
    STAILQ_FOREACH(given, &p->archive->revisions, next) {
        json_t *messages = archive_add_revision(&p->plan->revisions, given->cause, given->time, given->kept);
        json_each(given->messages, i, item)
            if (json_array_append_new(messages, resolve(p, item)) != 0)
                return false;
    }
    return true;
}

/* Histories */

/* Whether the archive begins with all of the `stored` revisions. If so, they are dropped from the plan. */
static bool drop_stored_revisions(struct planner *p, const json_t *stored)
{
    const struct archive_revision *theirs = STAILQ_FIRST(&p->plan->revisions);
    for (size_t left = json_array_size(stored), entry = 0; left--; theirs = STAILQ_NEXT(theirs, next)) {
        const json_t *ours = json_array_get(stored, left);
        if (!theirs || json_get_int(ours, "kept", 0) != theirs->kept ||
            json_get_int(ours, "messageCount", 0) !=
                theirs->kept + (int64_t)json_array_size(theirs->messages))
            return false;
        json_each(theirs->messages, i, item)
            if (!json_member_is(json_array_get(p->entries, entry++), "id", archive_item_id(item)))
                return false;
    }
    archive_drop_revisions(&p->plan->revisions, theirs);
    return true;
}

/* Finds the first message that the session has never held, and drops all that comes before it from the plan.
 * `before` gets the ids of the archive's transcript at that point. NULL if there is no such message. */
static const json_t *skip_to_first_new(struct merge_plan *plan, json_t *before)
{
    for (struct archive_revision *revision; (revision = STAILQ_FIRST(&plan->revisions));
         archive_drop_revisions(&plan->revisions, STAILQ_NEXT(revision, next))) {
        while ((int64_t)json_array_size(before) > revision->kept)
            json_array_remove(before, json_array_size(before) - 1);
        json_auto_t *all = revision->messages;
        revision->messages = json_array();
        json_each(all, i, item) {
            if (json_array_size(revision->messages) || !json_get(plan->held, archive_item_id(item)))
                json_array_append(revision->messages, item);
            else
                json_array_append_new(before, json_string(archive_item_id(item)));
        }
        revision->kept = (int64_t)json_array_size(before);
        if (json_array_size(revision->messages))
            return json_array_get(revision->messages, 0);
    }
    return NULL;
}

/* Whether the stored transcript is `before`, followed only by messages that the source still has. */
static bool can_extend(const struct planner *p, const json_t *transcript, const json_t *before)
{
    json_each(transcript, i, id)
        if (i < json_array_size(before) ? !json_equal(id, json_array_get(before, i))
                                        : !json_get(p->in_source, json_string_value(id)))
            return false;
    return json_array_size(transcript) >= json_array_size(before);
}

/* For histories that were not saved in the same steps, as when a cut file or a foreign one came first. */
static bool compare_transcripts(struct planner *p)
{
    struct merge_plan *plan = p->plan;
    json_auto_t *before = json_array();
    const json_t *first = skip_to_first_new(plan, before);
    plan->step = first ? MERGE_STEP_FORK : MERGE_STEP_NOTHING;
    if (!first)
        return true;
    /* A fork's id derives from its first own message, so that importing this or a longer copy finds it. */
    const char *first_id =
        p->archive->is_foreign ? json_get_string(first, "externalId") : archive_item_id(first);
    plan->fork = archive_derive_id(plan->stored.id, first_id);
    CLEANUP(session_info_free) struct session_info fork = {0};
    if (store_read_session(p->store, plan->fork.text, &fork, p->err))
        return true;
    json_auto_t *transcript = p->err->kind == ERR_NOT_FOUND
                                  ? store_read_ids(p->store, plan->stored.id, CURRENT_REVISION, 0, p->err)
                                  : NULL;
    if (transcript && can_extend(p, transcript, before))
        plan->step = MERGE_STEP_EXTEND;
    return transcript != NULL;
}

/* The stored replies keep their shares of the session's usage, so the new ones get what has been added. */
static void share_new_usage(struct merge_plan *plan, const struct archive *archive)
{
    double input = -(double)plan->stored.input_tokens, output = -(double)plan->stored.output_tokens,
           cost = -plan->stored.cost;
    json_each(STAILQ_FIRST(&archive->revisions)->messages, i, message) {
        const json_t *usage = json_get(message, "usage");
        input += foreign_number(usage, "inputTokens");
        output += foreign_number(usage, "outputTokens");
        cost += foreign_number(usage, "cost");
    }
    foreign_share_usage(STAILQ_FIRST(&plan->revisions)->messages, input, output, cost > 0 ? cost : 0);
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
    *plan = (struct merge_plan){.renamed = json_object(), .held = json_object()};
    STAILQ_INIT(&plan->revisions);
    CLEANUP(planner_free)
    struct planner p = {.plan = plan,
                        .store = store,
                        .archive = archive,
                        .err = err,
                        .by_external = json_object(),
                        .in_source = json_object()};
    if (!store_read_session(store, id, &plan->stored, err)) {
        plan->keeps_numbers = true;
        return err->kind == ERR_NOT_FOUND && resolve_all(&p);
    }
    json_auto_t *stored = store_read_revisions(store, id, INT64_MAX, INT64_MAX, err);
    if (!stored || !read_held(&p) || !merge_plan_repair(plan, store, archive, stored, p.entries, err))
        return false;
    if (plan->is_repair || plan->step == MERGE_STEP_NOTHING)
        return true;
    if (!resolve_all(&p))
        return false;
    plan->keeps_numbers = drop_stored_revisions(&p, stored);
    if (plan->keeps_numbers)
        plan->step = STAILQ_EMPTY(&plan->revisions) ? MERGE_STEP_NOTHING : MERGE_STEP_EXTEND;
    else if (!compare_transcripts(&p))
        return false;
    if (plan->step == MERGE_STEP_EXTEND && archive->has_usage_total)
        share_new_usage(plan, archive);
    return true;
}
