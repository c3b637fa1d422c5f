/* Planning the repair of a session that an older reader imported. What that reader made of the source is
 * replaced by what today's makes of it, in a new revision. What was said in stet since then stays. */
#include <string.h>

#include "base/clock.h"
#include "exchange/import/merge_plan.h"
#include "message/message.h"

/* What the imports so far have put into the session. */
struct imported {
    json_t *keys;         /* a message's id -> its externalId */
    json_t *external_ids; /* a set */
    int64_t time;         /* of the source's last message, at the last import */
    bool is_alone;        /* nothing else has changed the transcript */
};

static void imported_free(struct imported *imported)
{
    json_decref(imported->keys);
    json_decref(imported->external_ids);
}

static struct imported find_imported(const json_t *revisions, const json_t *entries)
{
    struct imported found = {.keys = json_object(), .external_ids = json_object(), .is_alone = true};
    for (size_t left = json_array_size(revisions), at = 0; left--;) {
        const json_t *revision = json_array_get(revisions, left);
        const bool is_import = json_member_is(revision, "cause", "import");
        const size_t end =
            at + (size_t)(json_get_int(revision, "messageCount", 0) - json_get_int(revision, "kept", 0));
        found.is_alone &= is_import;
        if (is_import)
            clock_parse(json_get_string(revision, "createdAt"), &found.time);
        for (; at < end; at++) {
            const char *id = json_get_string(json_array_get(entries, at), "id");
            const char *external_id = json_get_string(json_array_get(entries, at), "externalId");
            if (is_import && id && external_id) {
                json_put(found.keys, id, json_text(external_id));
                json_put(found.external_ids, external_id, json_true());
            }
        }
    }
    return found;
}

/* The key of the source's record that a message was made of: its externalId without the number of a repeat.
 */
static char *record_key(const char *external_id)
{
    return xmemdup(external_id, strcspn(external_id, "#"));
}

/* How many messages from the transcript's start were made of records that the source still has. `covered`
 * gets their externalIds. */
static size_t count_covered(const json_t *transcript, const struct imported *imported,
                            const struct archive *archive, json_t *covered)
{
    size_t count = 0;
    json_each(transcript, i, id) {
        const char *external_id = json_get_string(imported->keys, json_string_value(id));
        if (!external_id)
            break;
        AUTO_FREE char *key = record_key(external_id);
        if (json_get(archive->source_keys, key)) {
            json_put(covered, external_id, json_true());
            count = i + 1;
        }
    }
    return count;
}

/* How many of the source's messages stand for the `covered` ones. */
static size_t count_replacements(const json_t *messages, const json_t *covered, int64_t import_time)
{
    size_t count = 0;
    AUTO_FREE char *last_key = NULL;
    json_each(messages, i, message) {
        const char *external_id = json_get_string(message, "externalId");
        AUTO_FREE char *key = record_key(external_id);
        int64_t time;
        if (clock_parse(json_get_string(message, "createdAt"), &time) && time > import_time)
            continue;
        /* One record may now make two messages where it made one. */
        if (json_get(covered, external_id) || (i == count && str_equal(key, last_key))) {
            count = i + 1;
            str_assign(&last_key, key);
        }
    }
    return count;
}

/* A summary that was made in stet may keep the context from a message that is now replaced. */
static bool add_kept_message(struct store *store, json_t *repaired, json_t *ids, const json_t *id,
                             struct error *err)
{
    json_auto_t *message = store_read_message(store, NULL, json_string_value(id), NULL, err);
    const char *keep_from = json_get_string(message, "keepFrom");
    if (keep_from && !json_get(ids, keep_from)) {
        json_auto_t *old = store_read_message(store, NULL, keep_from, NULL, err);
        const json_t *anew = json_array_find(repaired, "externalId", json_get_string(old, "externalId"));
        json_object_del(message, "keepFrom");
        json_put(message, "keepFrom", json_ref(json_get(anew, "id")));
        json_put(message, "id", json_string(archive_content_id(message).text));
        json_array_append(repaired, message);
    } else if (!json_get(ids, json_string_value(id))) {
        json_array_append_new(repaired, json_ref(id));
    }
    json_put(ids, json_string_value(id), json_true());
    return message != NULL;
}

/* Whether one of the first `count` messages of the transcript is redacted, and is not among the `kept` ids.
 */
static bool replaces_redacted(struct store *store, const json_t *transcript, size_t count, const json_t *kept)
{
    for (size_t i = 0; i < count; i++) {
        const char *id = json_string_value(json_array_get(transcript, i));
        struct error ignored;
        json_auto_t *message =
            json_get(kept, id) ? NULL : store_read_message(store, NULL, id, NULL, &ignored);
        if (message && merge_plan_is_redacted(message))
            return true;
    }
    return false;
}

static json_t *first_items(const json_t *list, size_t count)
{
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(items, json_array_get(list, i));
    return items;
}

static void plan_revision(struct merge_plan *plan, const json_t *transcript, const json_t *repaired,
                          int64_t time)
{
    size_t kept = 0;
    while (kept < json_array_size(repaired) && str_equal(archive_item_id(json_array_get(repaired, kept)),
                                                         archive_item_id(json_array_get(transcript, kept))))
        kept++;
    const bool is_same = kept == json_array_size(repaired) && kept == json_array_size(transcript);
    if (is_same)
        return;
    plan->step = MERGE_STEP_EXTEND;
    json_t *tail = archive_add_revision(&plan->revisions, "import", time, (int64_t)kept);
    for (size_t i = kept; i < json_array_size(repaired); i++) {
        const json_t *item = json_array_get(repaired, i);
        json_array_append_new(tail, json_get(plan->held, archive_item_id(item))
                                        ? json_string(archive_item_id(item))
                                        : json_ref(item));
    }
}

bool merge_plan_repair(struct merge_plan *plan, struct store *store, const struct archive *archive,
                       const json_t *revisions, const json_t *entries, struct error *err)
{
    const json_t *source = json_get(plan->stored.settings, "source");
    if (!archive->is_foreign || !source || json_get_int(source, "reader", 1) >= ARCHIVE_READER_VERSION)
        return true;
    CLEANUP(imported_free) struct imported imported = find_imported(revisions, entries);
    /* An older copy cannot repair it, and would differ from it only by what is to be repaired. */
    if (archive->info.updated_at && archive->info.updated_at < imported.time) {
        plan->step = MERGE_STEP_NOTHING;
        return true;
    }
    json_auto_t *transcript = store_read_ids(store, plan->stored.id, CURRENT_REVISION, 0, err);
    if (!transcript)
        return false;

    const json_t *messages = STAILQ_FIRST(&archive->revisions)->messages;
    json_auto_t *covered = json_object();
    const size_t replaced = count_covered(transcript, &imported, archive, covered);
    const bool takes_all = imported.is_alone && replaced == json_array_size(transcript);
    const size_t count =
        takes_all ? json_array_size(messages) : count_replacements(messages, covered, imported.time);
    json_auto_t *repaired = first_items(messages, count);
    json_auto_t *ids = json_object();
    json_each(repaired, i, message)
        json_put(ids, message_id(message), json_true());
    plan->step = MERGE_STEP_NOTHING;
    if (replaces_redacted(store, transcript, replaced, ids))
        return true;
    for (size_t i = replaced; i < json_array_size(transcript); i++)
        if (!add_kept_message(store, repaired, ids, json_array_get(transcript, i), err))
            return false;
    plan->is_repair = true;
    /* What was undone in stet is repaired too, and set aside again. Otherwise it would count as new. */
    json_auto_t *with_undone =
        first_items(messages, count_replacements(messages, imported.external_ids, imported.time));
    const bool has_undone = !imported.is_alone && json_array_size(with_undone) > count;
    if (has_undone)
        plan_revision(plan, transcript, with_undone, plan->stored.updated_at);
    plan_revision(plan, has_undone ? with_undone : transcript, repaired,
                  takes_all && archive->info.updated_at ? archive->info.updated_at : plan->stored.updated_at);
    return true;
}
