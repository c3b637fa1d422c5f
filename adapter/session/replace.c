/* Saving messages that come from outside, whose ids are only the caller's names for them. A save finds the
 * messages that the session holds already: first those at the start, then those that name their own id, and
 * then the rest by what they say, in order. */
#include "base/digest.h"
#include "message/message.h"
#include "session/align.h"
#include "session/history.h"

struct incoming_message {
    json_t *message; /* normalised */
    int64_t fingerprint;
    json_t *id;      /* the stored one, once it is known */
    bool is_held;    /* under that id */
    char *keep_from; /* of the message that is held */
};

/* A message of the transcript that has not been matched. */
struct live_message {
    json_t *id; /* NULL once it has */
    char *keep_from;
    int64_t key;          /* its fingerprint, or that of its outline */
    bool outline_will_do; /* it has no field that a caller would have to repeat */
};

struct incoming {
    struct session *session;
    enum history_match match;
    json_t *normalised;
    struct incoming_message *items;
    size_t count;
    json_t *indexes; /* of the items, by the caller's ids; made on first use */
    size_t kept;     /* how many at the start stand in place */
    struct buf live; /* struct live_message, for the transcript past those */
};

static struct live_message *live_at(const struct incoming *in, size_t index)
{
    return index < in->live.length / sizeof(struct live_message)
               ? (struct live_message *)in->live.data + index
               : NULL;
}

static void incoming_free(struct incoming *in)
{
    for (size_t i = 0; i < in->count; i++) {
        json_decref(in->items[i].id);
        free(in->items[i].keep_from);
    }
    for (size_t i = 0; live_at(in, i); i++) {
        json_decref(live_at(in, i)->id);
        free(live_at(in, i)->keep_from);
    }
    buf_free(&in->live);
    free(in->items);
    json_decref(in->indexes);
    json_decref(in->normalised);
}

static bool incoming_begin(struct incoming *in, struct session *session, const json_t *messages,
                           struct error *err)
{
    *in = (struct incoming){.session = session, .normalised = message_normalize_all(messages, err)};
    in->count = json_array_size(in->normalised);
    in->items = xzalloc(in->count * sizeof *in->items);
    json_each(in->normalised, i, message)
        in->items[i].message = message;
    return in->normalised != NULL;
}

static void hold_as(struct incoming_message *item, const char *id, const char *keep_from)
{
    item->id = json_text(id);
    item->keep_from = xstrdup(keep_from);
    item->is_held = true;
}

/* Finding what is held */

static const struct incoming_message *item_named(struct incoming *in, const char *id)
{
    if (!in->indexes) {
        in->indexes = json_object();
        json_each(in->normalised, i, message)
            if (message_id(message))
                json_put(in->indexes, message_id(message), json_integer((json_int_t)i));
    }
    const size_t index = (size_t)json_get_int(in->indexes, id, -1);
    return index < in->count ? &in->items[index] : NULL;
}

/* Of equal messages, an id says which is meant. */
static bool means_another(struct incoming *in, const struct incoming_message *item,
                          const struct message_mark *mark)
{
    const char *id = message_id(item->message);
    if (str_equal(id, mark->id))
        return false;
    const struct incoming_message *claimant = item_named(in, mark->id);
    if (claimant && claimant->fingerprint == mark->fingerprint)
        return true;
    /* Equal messages have ids of one kind, so a caller's own names are seldom looked up. */
    if (!id || strlen(id) != strlen(mark->id))
        return false;
    struct error ignored;
    json_auto_t *named =
        store_read_message(session_store(in->session), session_id(in->session), id, NULL, &ignored);
    return named && message_fingerprint(named) == mark->fingerprint;
}

static bool note_live(void *ctx, const struct message_mark *mark)
{
    struct incoming *in = ctx;
    struct incoming_message *next = !in->live.length && in->kept < in->count ? &in->items[in->kept] : NULL;
    if (next && next->fingerprint == mark->fingerprint && !means_another(in, next, mark)) {
        hold_as(next, mark->id, mark->keep_from);
        in->kept++;
    } else {
        const struct live_message live = {
            .id = json_text(mark->id), .keep_from = xstrdup(mark->keep_from), .key = mark->fingerprint};
        buf_add(&in->live, &live, sizeof live);
    }
    return true;
}

static void take_live(struct incoming_message *item, struct live_message *live)
{
    hold_as(item, json_string_value(live->id), live->keep_from);
    json_decref(live->id);
    live->id = NULL;
}

static bool match_set_aside(struct incoming *in, struct incoming_message *item, struct error *err)
{
    int64_t position;
    json_auto_t *held = store_read_message(session_store(in->session), session_id(in->session),
                                           message_id(item->message), &position, err);
    if (held && position < 0 && message_fingerprint(held) == item->fingerprint)
        hold_as(item, message_id(held), json_get_string(held, "keepFrom"));
    return held || err->kind == ERR_NOT_FOUND;
}

static bool match_by_id(struct incoming *in, struct error *err)
{
    json_auto_t *indexes = json_object();
    for (size_t i = 0; live_at(in, i); i++)
        json_put(indexes, json_string_value(live_at(in, i)->id), json_integer((json_int_t)i));
    for (struct incoming_message *item = in->items + in->kept; item < in->items + in->count; item++) {
        const char *id = message_id(item->message);
        struct live_message *live = id ? live_at(in, (size_t)json_get_int(indexes, id, -1)) : NULL;
        if (live && live->key == item->fingerprint)
            take_live(item, live);
        else if (id && !live && !match_set_aside(in, item, err))
            return false;
    }
    return true;
}

static bool note_outline(void *ctx, int64_t position, struct span text)
{
    const struct incoming *in = ctx;
    struct live_message *live = live_at(in, (size_t)position - in->kept);
    json_auto_t *message = live && live->id ? json_parse(text.start, text.length, NULL) : NULL;
    if (message) {
        live->key = message_outline_fingerprint(message);
        live->outline_will_do = message_covers(message, NULL);
    }
    return live != NULL;
}

/* A match of outlines must lose nothing that the caller gave beyond them, nor keep what it removed. */
static bool is_covered(struct incoming *in, const struct incoming_message *item,
                       const struct live_message *live)
{
    struct error ignored; /* then it is stored anew, and the save meets the same failure */
    if (in->match == MATCH_WHOLE || (live->outline_will_do && message_is_outline(item->message)))
        return true;
    json_auto_t *held =
        store_read_message(session_store(in->session), NULL, json_string_value(live->id), NULL, &ignored);
    return held && message_covers(held, item->message);
}

static bool match_by_content(struct incoming *in, struct error *err)
{
    if (in->match == MATCH_OUTLINE && live_at(in, 0) &&
        !store_scan(session_store(in->session), session_id(in->session), CURRENT_REVISION, (int64_t)in->kept,
                    note_outline, in, err))
        return false;
    const size_t live_count = in->live.length / sizeof(struct live_message);
    AUTO_FREE int64_t *old_keys = xmalloc(live_count * sizeof *old_keys);
    AUTO_FREE int64_t *new_keys = xmalloc(in->count * sizeof *new_keys);
    AUTO_FREE size_t *olds = xmalloc(live_count * sizeof *olds);
    AUTO_FREE size_t *news = xmalloc(in->count * sizeof *news);
    struct sequence old = {old_keys, 0}, new = {new_keys, 0};
    for (size_t i = 0; i < live_count; i++) {
        olds[old.count] = i;
        old_keys[old.count] = live_at(in, i)->key;
        old.count += live_at(in, i)->id != NULL;
    }
    for (size_t i = in->kept; i < in->count && old.count; i++) {
        news[new.count] = i;
        new_keys[new.count] = in->match == MATCH_OUTLINE ? message_outline_fingerprint(in->items[i].message)
                                                         : in->items[i].fingerprint;
        new.count += !in->items[i].is_held;
    }
    AUTO_FREE size_t *matches = align_sequences(old, new);
    for (size_t i = 0; i < new.count; i++)
        if (matches[i] != ALIGN_NONE && is_covered(in, &in->items[news[i]], live_at(in, olds[matches[i]])))
            take_live(&in->items[news[i]], live_at(in, olds[matches[i]]));
    return true;
}

/* Saving */

/* The message as it is to be stored, with its `keepFrom` following any new id. NULL if the one held will do.
 */
static json_t *to_store(struct incoming_message *item, const json_t *stored_ids)
{
    const char *named = json_get_string(item->message, "keepFrom");
    const char *keep_from = named && json_get(stored_ids, named) ? json_get_string(stored_ids, named) : named;
    if (item->is_held && (keep_from == item->keep_from || str_equal(keep_from, item->keep_from)))
        return NULL;
    json_decref(item->id);
    item->id = json_string(id_ordered().text);
    json_t *message = json_shallow_copy(item->message);
    json_put(message, "keepFrom", json_text(keep_from));
    json_object_set(message, "id", item->id);
    return message;
}

struct incoming_tail {
    json_t *items;
    json_t *indexes; /* of each among the caller's messages */
    json_t *ids;     /* of all the caller's messages */
};

static void incoming_tail_free(struct incoming_tail *tail)
{
    json_decref(tail->items);
    json_decref(tail->indexes);
    json_decref(tail->ids);
}

static bool names_a_message(const struct incoming *in)
{
    for (size_t i = 0; i < in->count; i++)
        if (json_get(in->items[i].message, "keepFrom"))
            return true;
    return false;
}

/* With `places_held`, a message that is held goes into the tail too, unless it is among those kept. */
static struct incoming_tail make_tail(struct incoming *in, bool places_held)
{
    struct incoming_tail tail = {json_array(), json_array(), json_array()};
    json_auto_t *stored_ids = names_a_message(in) ? json_object() : NULL; /* by the caller's */
    for (size_t i = 0; i < in->count; i++) {
        struct incoming_message *item = &in->items[i];
        json_t *message = item->is_held && !places_held ? NULL : to_store(item, stored_ids);
        if (message && i < in->kept)
            in->kept = i;
        if (message || (places_held && i >= in->kept)) {
            json_array_append_new(tail.items, message ? message : json_incref(item->id));
            json_array_append_new(tail.indexes, json_integer((json_int_t)i));
        }
        if (stored_ids && message_id(item->message))
            json_object_set(stored_ids, message_id(item->message), item->id);
        json_array_append(tail.ids, item->id);
    }
    return tail;
}

static json_t *save_tail(struct session *session, const struct incoming_tail *tail, int64_t keep,
                         const char *cause, struct error *err)
{
    json_auto_t *stored = save_session(session, keep, tail->items, cause, err);
    if (!stored && err->kind == ERR_INVALID_MESSAGE) {
        /* The store counted from the start of the tail, and the caller counts from its own first message. */
        struct error in_tail = *err;
        size_t index = (size_t)json_integer_value(json_array_get(tail->indexes, (size_t)in_tail.number));
        message_refuse(err, index, in_tail.name,
                       str_equal(in_tail.name, "keepFrom")
                           ? "it must name an earlier message of the transcript"
                           : "it cannot be encoded as JSON");
    }
    return stored ? json_ref(tail->ids) : NULL;
}

static json_t *replace_locked(struct incoming *in, struct error *err)
{
    for (size_t i = 0; i < in->count; i++)
        in->items[i].fingerprint = message_fingerprint(in->items[i].message);
    if (!store_scan_marks(session_store(in->session), session_id(in->session), note_live, in, err) ||
        !match_by_id(in, err) || !match_by_content(in, err))
        return NULL;
    CLEANUP(incoming_tail_free) struct incoming_tail tail = make_tail(in, true);
    return save_tail(in->session, &tail, (int64_t)in->kept, "save", err);
}

json_t *history_replace(struct session *session, const json_t *messages, enum history_match match,
                        int64_t expected, struct error *err)
{
    CLEANUP(incoming_free) struct incoming in = {0};
    if (!incoming_begin(&in, session, messages, err) || !session_lock_at(session, expected, err))
        return NULL;
    in.match = match;
    json_t *ids = replace_locked(&in, err);
    session_unlock(session);
    return ids;
}

static bool find_repeats(struct incoming *in, struct error *err)
{
    for (struct incoming_message *item = in->items; item < in->items + in->count; item++) {
        const char *key = json_get_string(item->message, "externalId");
        json_auto_t *first =
            key ? store_find_external(session_store(in->session), session_id(in->session), key, err)
                : json_null();
        if (!first)
            return false;
        if (json_is_string(first))
            hold_as(item, json_string_value(first), NULL);
    }
    return true;
}

static json_t *append_locked(struct incoming *in, int64_t expected, struct error *err)
{
    if (!find_repeats(in, err))
        return NULL;
    CLEANUP(incoming_tail_free) struct incoming_tail tail = make_tail(in, false);
    const bool only_repeats = in->count && !json_array_size(tail.items);
    if (only_repeats)
        return json_ref(tail.ids);
    return session_check_revision(in->session, expected, err)
               ? save_tail(in->session, &tail, KEEP_ALL, "append", err)
               : NULL;
}

json_t *history_append(struct session *session, const json_t *messages, int64_t expected, struct error *err)
{
    CLEANUP(incoming_free) struct incoming in = {0};
    if (!incoming_begin(&in, session, messages, err) || !session_lock(session, err))
        return NULL;
    json_t *ids = append_locked(&in, expected, err);
    session_unlock(session);
    return ids;
}
