/* Saving messages that come from outside, whose ids are only the caller's names for them. */
#include "base/digest.h"
#include "message/message.h"
#include "session/history.h"

struct incoming {
    json_t *messages; /* normalised */
    json_t *ids;      /* the stored id of each message so far */
    json_t *renamed;  /* the caller's id -> the stored one */
    json_t *taken;    /* the set of `ids` */
    json_t *tail;
    json_t *indexes; /* of each message of the tail, among `messages` */
};

static void incoming_free(struct incoming *in)
{
    json_t *const owned[] = {in->messages, in->ids, in->renamed, in->taken, in->tail, in->indexes};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        json_decref(owned[i]);
}

static bool incoming_begin(struct incoming *in, const json_t *messages, struct error *err)
{
    *in = (struct incoming){message_normalize_all(messages, err),
                            json_array(),
                            json_object(),
                            json_object(),
                            json_array(),
                            json_array()};
    return in->messages != NULL;
}

/* A copy of the first message that has no stored id yet, with its `keepFrom` following any new id. Or NULL.
 */
static json_t *next_message(const struct incoming *in)
{
    json_t *message = json_shallow_copy(json_array_get(in->messages, json_array_size(in->ids)));
    const char *keep_from = json_get_string(message, "keepFrom");
    if (keep_from)
        json_put(message, "keepFrom", json_ref(json_get(in->renamed, keep_from)));
    return message;
}

static void assign(struct incoming *in, const json_t *message, const char *id)
{
    if (message_id(message))
        json_put(in->renamed, message_id(message), json_string(id));
    json_put(in->taken, id, json_true());
    json_array_append_new(in->ids, json_string(id));
}

static void add_to_tail(struct incoming *in, json_t *message, bool keeps_id)
{
    json_array_append_new(in->indexes, json_integer((json_int_t)json_array_size(in->ids)));
    assign(in, message, keeps_id ? message_id(message) : id_ordered().text);
    json_object_set(message, "id", json_array_last(in->ids));
    json_array_append(in->tail, keeps_id ? json_array_last(in->ids) : message);
}

static json_t *save_tail(struct session *session, const struct incoming *in, int64_t keep, const char *cause,
                         struct error *err)
{
    json_auto_t *stored = save_session(session, keep, in->tail, cause, err);
    if (!stored && err->kind == ERR_INVALID_MESSAGE) {
        /* The store counted from the start of the tail, and the caller counts from its own first message. */
        struct error in_tail = *err;
        size_t index = (size_t)json_integer_value(json_array_get(in->indexes, (size_t)in_tail.number));
        message_refuse(err, index, in_tail.name,
                       str_equal(in_tail.name, "keepFrom")
                           ? "it must name an earlier message of the transcript"
                           : "it cannot be encoded as JSON");
    }
    return stored ? json_ref(in->ids) : NULL;
}

static bool match_prefix(void *ctx, int64_t position, struct span text)
{
    (void)position;
    struct incoming *in = ctx;
    json_auto_t *stored = json_parse(text.start, text.length, NULL);
    json_auto_t *message = next_message(in);
    bool equal = message && message_equal(message, stored);
    if (equal)
        assign(in, message, message_id(stored));
    return equal;
}

static json_t *replace_locked(struct session *session, struct incoming *in, struct error *err)
{
    struct store *store = session_store(session);
    if (!store_scan(store, session_id(session), CURRENT_REVISION, 0, match_prefix, in, err))
        return NULL;
    const int64_t keep = (int64_t)json_array_size(in->ids);
    while (json_array_size(in->ids) < json_array_size(in->messages)) {
        json_auto_t *message = next_message(in);
        const char *id = message_id(message);
        bool may_keep_id = id && !json_get(in->taken, id);
        json_auto_t *held =
            may_keep_id ? store_read_message(store, session_id(session), id, NULL, err) : NULL;
        if (may_keep_id && !held && err->kind != ERR_NOT_FOUND)
            return NULL;
        add_to_tail(in, message, held && message_equal(message, held));
    }
    return save_tail(session, in, keep, "save", err);
}

json_t *history_replace(struct session *session, const json_t *messages, int64_t expected, struct error *err)
{
    CLEANUP(incoming_free) struct incoming in = {0};
    if (!incoming_begin(&in, messages, err) || !session_lock_at(session, expected, err))
        return NULL;
    json_t *ids = replace_locked(session, &in, err);
    session_unlock(session);
    return ids;
}

static bool skip_repeats(struct session *session, struct incoming *in, struct error *err)
{
    while (json_array_size(in->ids) < json_array_size(in->messages)) {
        json_auto_t *message = next_message(in);
        const char *key = json_get_string(message, "externalId");
        json_auto_t *first =
            key ? store_find_external(session_store(session), session_id(session), key, err) : json_null();
        if (!first)
            return false;
        if (json_is_string(first))
            assign(in, message, json_string_value(first));
        else
            add_to_tail(in, message, false);
    }
    return true;
}

static json_t *append_locked(struct session *session, struct incoming *in, int64_t expected,
                             struct error *err)
{
    if (!skip_repeats(session, in, err))
        return NULL;
    bool only_repeats = json_array_size(in->ids) && !json_array_size(in->tail);
    if (only_repeats)
        return json_ref(in->ids);
    return session_check_revision(session, expected, err) ? save_tail(session, in, KEEP_ALL, "append", err)
                                                          : NULL;
}

json_t *history_append(struct session *session, const json_t *messages, int64_t expected, struct error *err)
{
    CLEANUP(incoming_free) struct incoming in = {0};
    if (!incoming_begin(&in, messages, err) || !session_lock(session, err))
        return NULL;
    json_t *ids = append_locked(session, &in, expected, err);
    session_unlock(session);
    return ids;
}
