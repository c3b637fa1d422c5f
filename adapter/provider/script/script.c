#include "provider/script/script.h"

#include <string.h>

#include "config/jsonc.h"

extern const char script_schema_text[];

/* Ends a summary, which may be all that is left of the conversation. */
static const char PLACE_NOTE[] = "Script replies played: ";

json_t *script_read(const char *path, struct error *err)
{
    json_auto_t *script = jsonc_read(path, script_schema_text, err);
    if (!script)
        return NULL;
    if (json_array_size(json_get(script, "replies")))
        return json_incref(script);
    error_set(err, ERR_INVALID, "%s: \"replies\" is empty.", path);
    return NULL;
}

/* What follows `words` in the text of a message, or NULL. */
static const char *after_words(const json_t *message, const char *words)
{
    json_each(json_get(message, "content"), i, block) {
        const char *text = json_string_value(json_get(block, "text")),
                   *found = text ? strstr(text, words) : NULL;
        if (found)
            return found + strlen(words);
    }
    return NULL;
}

static size_t place_in_conversation(const json_t *messages)
{
    size_t unmarked = 0; /* replies that were cut short, or are another model's */
    for (size_t i = json_array_size(messages); i-- > 0;) {
        const json_t *message = json_array_get(messages, i);
        int64_t next = json_get_int(json_get(message, "providerData"), "next", -1);
        const char *noted = json_member_is(message, "role", "user") ? after_words(message, PLACE_NOTE) : NULL;
        if (next >= 0 || noted)
            return (noted ? strtoul(noted, NULL, 10) : (size_t)next) + unmarked;
        unmarked += json_member_is(message, "role", "assistant");
    }
    return unmarked;
}

/* The first reply whose `when` is in the user's last message, else `otherwise`. */
static size_t cued_place(const json_t *replies, const json_t *last, size_t otherwise)
{
    json_each(replies, i, reply) {
        const char *cue = json_get_string(reply, "when");
        if (cue && json_member_is(last, "role", "user") && after_words(last, cue))
            return i;
    }
    return otherwise;
}

json_t *script_choose(const json_t *script, const struct model_request *request, json_t *places)
{
    const json_t *replies = json_get(script, "replies");
    const char *session = request->session_id ? request->session_id : "";
    const json_t *last_time = json_get(places, session);
    int64_t shown = (int64_t)(place_in_conversation(request->messages) % json_array_size(replies));
    if (request->is_summary) {
        const char *summary = json_get_string(script, "summary");
        return json_pack("{s:o}", "text",
                         json_textf("%s\n\n%s%lld",
                                    summary ? summary : "The conversation so far was played from a script.",
                                    PLACE_NOTE, (long long)json_get_int(last_time, "next", shown)));
    }

    bool is_after_error = json_get_int(last_time, "failedAt", -1) == shown;
    size_t place =
        (size_t)(is_after_error ? json_get_int(last_time, "next", 0) : shown) % json_array_size(replies);
    place = cued_place(replies, json_array_last(request->messages), place);
    json_t *reply = json_shallow_copy(json_array_get(replies, place));
    json_t *now = json_pack("{s:I}", "next", (json_int_t)place + 1);
    json_object_update(reply, now);
    if (json_get(reply, "error"))
        json_put(now, "failedAt", json_integer(shown));
    json_put(places, session, now);
    return reply;
}
