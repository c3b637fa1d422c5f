#include "exchange/import/merge.h"

#include "exchange/import/batch_writer.h"
#include "exchange/import/merge_plan.h"
#include "session/session.h"
#include "store/natives.h"
#include "store/titles.h"

enum { MOST_ATTEMPTS = 4 };

struct merger {
    struct store *store;
    const struct archive *archive;
    struct merge_result *result;
    struct error *err;
    struct merge_plan plan; /* for the session `result->id` */
    char *diverged_from;    /* NULL while that is the archive's own */
};

static void merge_free(struct merger *m)
{
    merge_plan_free(&m->plan);
    free(m->diverged_from);
}

static bool plan_for(struct merger *m, const char *id)
{
    str_assign(&m->result->id, id);
    merge_plan_free(&m->plan);
    return merge_plan_make(&m->plan, m->store, m->result->id, m->archive, m->err);
}

static bool find_target(struct merger *m)
{
    const struct session_info *given = &m->archive->info;
    str_assign(&m->diverged_from, NULL);
    if (!plan_for(m, given->id))
        return false;
    /* A fork that an import made on another machine may be a copy of a session that is stored here. */
    if (m->plan.step == MERGE_STEP_CREATE && given->parent && str_equal(given->parent_kind, "import")) {
        if (!plan_for(m, given->parent))
            return false;
        if (m->plan.step != MERGE_STEP_NOTHING && !plan_for(m, given->id))
            return false;
    }
    while (m->plan.step == MERGE_STEP_FORK) {
        str_assign(&m->diverged_from, m->result->id);
        if (!plan_for(m, m->plan.fork.text))
            return false;
    }
    return true;
}

static char *choose_title(const struct merger *m)
{
    const struct session_info *given = &m->archive->info;
    if (given->title || !m->archive->first_prompt)
        return xstrdup(given->title);
    return store_choose_title(m->store, m->result->id, given->cwd, m->archive->first_prompt);
}

static bool create_session(struct merger *m)
{
    CLEANUP(session_info_free) struct session_info rival = {0};
    if (store_read_session(m->store, m->result->id, &rival, m->err))
        return store_fail_conflict(m->err, rival.revision);
    struct session_info seed = m->archive->info;
    seed.id = m->result->id;
    AUTO_FREE char *title = choose_title(m);
    seed.title = title;
    if (m->diverged_from) {
        seed.parent = m->diverged_from;
        seed.parent_kind = "import";
    }
    return store_create_session(m->store, &seed, m->err);
}

static bool replay(struct merger *m, struct batch_writer *writer)
{
    m->result->messages = 0;
    const struct archive_revision *saved;
    STAILQ_FOREACH(saved, &m->plan.revisions, next) {
        if (!batch_writer_add(writer, saved))
            return false;
        json_each(saved->messages, j, item)
            m->result->messages += json_is_object(item) && !json_get(m->plan.held, archive_item_id(item));
    }
    return true;
}

/* The longer copy has the later settings. An automatic title never replaces the user's own. */
static bool restore_row(struct merger *m)
{
    const struct session_info *stored = &m->plan.stored;
    struct session_info row = m->archive->info;
    row.id = m->result->id;
    if (stored->title_is_fixed && !row.title_is_fixed) {
        row.title = stored->title;
        row.title_is_fixed = true;
    }
    return store_restore_row(m->store, &row, m->err) &&
           (!m->archive->pin || store_set_pin(m->store, row.id, m->archive->pin, m->err));
}

/* Two sessions that went on in one of the agent's would mix their turns there, so an id stays with its
 * holder. */
static bool restore_native(struct merger *m, const json_t *given)
{
    const struct native native = {json_get_string(given, "agent"), json_get_string(given, "nativeId"),
                                  json_get_int(given, "revision", NATIVE_UNKNOWN_REVISION),
                                  json_get(given, "state")};
    json_auto_t *rows = store_find_native(m->store, native.id, m->err);
    const bool is_bare_id = !native.state && native.revision == NATIVE_UNKNOWN_REVISION;
    json_each(rows, i, row)
        if (json_get(row, "sessionId") && (is_bare_id || !json_member_is(row, "sessionId", m->result->id)))
            return true;
    return rows && store_put_native(m->store, m->result->id, &native, m->err);
}

static struct span decode_blob(const struct archive *archive, const char *hash, struct buf *bytes)
{
    if (!hash)
        return (struct span){0};
    const json_t *base64 = json_get(archive->blobs, hash);
    base64_append_decoded(bytes, json_string_value(base64), json_string_length(base64));
    return span_of_buf(bytes);
}

static struct id change_key(const char *message_id, const json_t *change)
{
    json_auto_t *key = json_pack("[s,I,O?]", message_id, (json_int_t)json_get_int(change, "call", 0),
                                 json_get(change, "path"));
    return archive_content_id(key);
}

/* `known` is a set of the messages that were looked up so far, and of the changes that they have. */
static bool restore_file(struct merger *m, const json_t *file, json_t *known)
{
    const char *id = merge_plan_id(&m->plan, json_get_string(file, "messageId"));
    if (!json_get(known, id)) {
        json_auto_t *stored = store_read_file_changes(m->store, id, m->err);
        if (!stored)
            return false;
        json_put(known, id, json_true());
        json_each(stored, i, change)
            json_put(known, change_key(id, change).text, json_true());
    }
    if (json_get(known, change_key(id, file).text))
        return true;
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    const struct kept_file change = {
        .message_id = id,
        .call = json_get_int(file, "call", 0),
        .path = json_get_string(file, "path"),
        .before = decode_blob(m->archive, json_get_string(file, "before"), &before),
        .after = decode_blob(m->archive, json_get_string(file, "after"), &after),
        .before_mode = json_get_int(file, "beforeMode", 0),
        .after_mode = json_get_int(file, "afterMode", 0),
        .root = json_get_int(file, "root", 0),
    };
    return store_keep_change(m->store, &change, m->err);
}

static size_t weigh_file(const struct archive *archive, const json_t *file)
{
    return batch_writer_weigh(json_object_get(archive->blobs, json_get_string(file, "before"))) +
           batch_writer_weigh(json_object_get(archive->blobs, json_get_string(file, "after")));
}

static size_t weigh_history(const struct merger *m)
{
    size_t weight = batch_writer_weigh(m->archive->files);
    const struct archive_revision *saved;
    STAILQ_FOREACH(saved, &m->plan.revisions, next)
        weight += batch_writer_weigh_revision(saved);
    json_each(m->archive->files, i, file)
        weight += weigh_file(m->archive, file);
    return weight;
}

/* A new session must be there for its messages, unless they are staged: then it appears with all of them. */
static bool restore_history(struct merger *m, struct batch_writer *writer)
{
    const bool creates = m->plan.step == MERGE_STEP_CREATE, is_staging = batch_writer_is_staging(writer);
    if (!replay(m, writer) || !batch_writer_lock(writer) || (creates && !is_staging && !create_session(m)) ||
        !batch_writer_save(writer))
        return false;
    json_auto_t *known = json_object();
    json_each(m->archive->files, i, file)
        if (!restore_file(m, file, known) || !batch_writer_count(writer, weigh_file(m->archive, file)))
            return false;
    if ((creates && is_staging && !create_session(m)) || !batch_writer_publish(writer, m->result->id) ||
        (!m->archive->is_foreign && !restore_row(m)))
        return false;
    json_each(m->archive->refusals, i, refusal) {
        json_auto_t *one = json_pack("{s:I}", merge_plan_id(&m->plan, json_get_string(refusal, "messageId")),
                                     (json_int_t)json_get_int(refusal, "kinds", 0));
        if (!store_add_refusals(m->store, m->result->id, json_get_string(refusal, "model"), one, m->err))
            return false;
    }
    json_each(m->archive->natives, i, native)
        if (m->plan.keeps_numbers && !restore_native(m, native))
            return false;
    return true;
}

/* A title and reactions can be new in a copy that has no new message. */
static bool has_new_title(const struct merger *m)
{
    const struct session_info *given = &m->archive->info, *stored = &m->plan.stored;
    return given->title && !stored->title_is_fixed && !str_equal(given->title, stored->title) &&
           (given->title_is_fixed || given->updated_at >= stored->updated_at);
}

static bool restore_labels(struct merger *m)
{
    const struct session_info *given = &m->archive->info;
    json_each(m->archive->reactions, i, item) {
        const struct reaction reaction = {merge_plan_id(&m->plan, json_get_string(item, "messageId")),
                                          json_get_string(item, "author"), json_get_string(item, "emoji"),
                                          json_get_int(item, "time", 0)};
        if (!store_restore_reaction(m->store, m->result->id, &reaction, m->err))
            return false;
    }
    return !has_new_title(m) ||
           store_set_title(m->store, m->result->id, given->title, given->title_is_fixed, m->err);
}

static bool carry_out(struct merger *m)
{
    const enum merge_step step = m->plan.step;
    m->result->outcome = step == MERGE_STEP_NOTHING  ? MERGE_UNCHANGED
                         : step == MERGE_STEP_EXTEND ? MERGE_EXTENDED
                         : m->diverged_from          ? MERGE_FORKED
                                                     : MERGE_ADDED;
    if (step == MERGE_STEP_NOTHING && !has_new_title(m) && !json_array_size(m->archive->reactions))
        return true;
    /* Closing it gives the turn lock back. */
    AUTO_SESSION struct session *session =
        step == MERGE_STEP_EXTEND ? session_open(m->store, m->result->id, m->err) : NULL;
    if (step == MERGE_STEP_EXTEND && !(session && session_lock_at(session, m->plan.stored.revision, m->err)))
        return false;
    struct batch_writer writer = {.store = m->store, .err = m->err};
    const struct session_info stored = {.id = m->result->id, .revision = m->plan.stored.revision};
    const bool has_history = step != MERGE_STEP_NOTHING;
    return batch_writer_end(&writer,
                            batch_writer_begin(&writer, &stored, has_history ? weigh_history(m) : 0) &&
                                (has_history ? restore_history(m, &writer) : batch_writer_lock(&writer)) &&
                                restore_labels(m));
}

/* The older reader may have chosen a wrong title too. */
static bool finish_repair(struct merger *m)
{
    const struct session_info *given = &m->archive->info, *stored = &m->plan.stored;
    AUTO_FREE char *title = choose_title(m);
    const bool renames = title && !stored->title_is_fixed && !str_equal(title, stored->title);
    m->result->repaired |= renames || m->plan.step == MERGE_STEP_EXTEND;
    return (!renames || store_set_title(m->store, stored->id, title, given->title_is_fixed, m->err)) &&
           store_change_settings(m->store, stored->id, given->settings, m->err);
}

static bool merge_once(struct merger *m)
{
    int64_t repaired_messages = 0;
    for (;;) {
        /* Compare outside the write lock, so that no editor waits. */
        m->result->messages = 0;
        if (!store_begin(m->store, STORE_READ, m->err) || !store_end(m->store, find_target(m), m->err) ||
            !carry_out(m))
            return false;
        if (!m->plan.is_repair)
            break;
        if (!finish_repair(m))
            return false;
        repaired_messages += m->result->messages;
    }
    m->result->messages += repaired_messages;
    if (m->result->repaired && m->result->outcome == MERGE_UNCHANGED)
        m->result->outcome = MERGE_EXTENDED;
    return true;
}

bool merge_archive(struct store *store, const struct archive *archive, struct merge_result *result,
                   struct error *err)
{
    *result = (struct merge_result){0};
    CLEANUP(merge_free) struct merger m = {.store = store, .archive = archive, .result = result, .err = err};
    for (int attempt = 1;; attempt++) { /* again if an editor saves between the comparing and the writing */
        if (merge_once(&m))
            return true;
        if (err->kind != ERR_CONFLICT || attempt == MOST_ATTEMPTS)
            return false;
    }
}
