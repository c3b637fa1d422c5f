#include "exchange/import/native_ids.h"

#include "exchange/import/import.h"
#include "store/natives.h"

/* An import knows the agent by its format's name, keeps no state with it, and notes the session's source. */
static bool is_wrapped(struct store *store, const json_t *row)
{
    CLEANUP(session_info_free) struct session_info info = {0};
    struct error ignored;
    const char *id = json_get_string(row, "sessionId");
    if (!id || !store_read_session(store, id, &info, &ignored))
        return false;
    return !import_knows_agent(json_get_string(row, "agent")) || json_object_size(json_get(row, "state")) ||
           !json_get(info.settings, "source");
}

/* Whether the rows of an id say that it is not to be imported. */
static bool is_passed_over(struct store *store, const json_t *rows, bool revives, struct merge_result *result)
{
    bool was_deleted = false;
    json_each(rows, i, row) {
        if (is_wrapped(store, row)) {
            result->id = xstrdup(json_get_string(row, "sessionId"));
            return true;
        }
        was_deleted |= !json_get(row, "sessionId");
    }
    return was_deleted && !revives;
}

static bool record_id(struct store *store, const struct archive *archive, const char *id, struct error *err)
{
    CLEANUP(session_info_free) struct session_info info = {0};
    if (!store_read_session(store, id, &info, err))
        return false;
    const bool is_all_of_it =
        info.message_count == (int64_t)json_array_size(STAILQ_FIRST(&archive->revisions)->messages);
    const struct native native = {archive->info.agent, archive->native_id,
                                  is_all_of_it ? info.revision : NATIVE_UNKNOWN_REVISION, NULL};
    return store_put_native(store, id, &native, err);
}

bool native_ids_merge(struct store *store, const struct archive *archive, bool revives,
                      struct merge_result *result, struct error *err)
{
    *result = (struct merge_result){.outcome = MERGE_UNCHANGED};
    if (!archive->is_foreign)
        return merge_archive(store, archive, result, err);
    const bool is_subagent = str_equal(archive->info.parent_kind, "delegate");
    json_auto_t *parents = is_subagent ? store_find_native(store, archive->native_parent, err) : json_array();
    json_auto_t *rows = parents ? store_find_native(store, archive->native_id, err) : NULL;
    if (!rows)
        return false;
    if (is_passed_over(store, rows, revives, result) || is_passed_over(store, parents, revives, result))
        return true;
    /* The conversation comes back once, and with it, out of sight, what an undo had left behind in the agent.
     */
    const bool is_superseded = json_get_bool(json_get(json_array_get(rows, 0), "state"), "superseded");
    if (!merge_archive(store, archive, result, err) || (is_superseded && result->outcome == MERGE_ADDED &&
                                                        !store_set_archived(store, result->id, true, err)))
        return false;
    return (result->outcome == MERGE_UNCHANGED && json_array_find(rows, "sessionId", result->id)) ||
           record_id(store, archive, result->id, err);
}
