/* Each line is a message, in stet's shape or OpenAI's. One that is accepted is canonical, can be searched,
 * and leaves the session usable.
 */
#include "message/message.h"

#include <string.h>

#include "base/utf8.h"
#include "exchange/import/chat_messages.h"
#include "fuzz.h"
#include "message/redaction.h"
#include "message/repair.h"
#include "message/snippet.h"
#include "message/words.h"
#include "request_check.h"

static void require_words_are_found(const char *text, size_t length)
{
    AUTO_BUF struct buf folded = {0};
    int64_t count = words_fold(&folded, text, length);
    require(utf8_is_valid(buf_text(&folded), folded.length));
    require(!buf_text(&folded)[strcspn(buf_text(&folded), "\"*^:()")] &&
            strlen(buf_text(&folded)) == folded.length);
    json_auto_t *phrases = json_array();
    AUTO_BUF struct buf patterns = {0};
    for (struct query_reader r = {.text = text, .length = length}; words_next_run(&r);) {
        AUTO_BUF struct buf phrase = {0};
        if (!words_fold(&phrase, r.run.text, r.run.length))
            continue;
        require_or_show(strstr(buf_text(&folded), phrase.data), phrase.data);
        json_array_append_new(phrases, json_text_of(&phrase));
        const struct snippet_pattern pattern = {json_string_value(json_array_last(phrases)), 0, 1, 1};
        buf_add(&patterns, &pattern, sizeof pattern);
    }
    require(!count == !json_array_size(phrases));

    const struct snippet_query query = {(void *)patterns.data, json_array_size(phrases), length % 2};
    json_auto_t *hit = snippet_make(text, length, &query).members;
    struct span snippet = bytes_of(json_get(hit, "snippet"));
    require(snippet.start && !memchr(snippet.start, '\n', snippet.length));
    json_each(json_get(hit, "highlights"), i, range) {
        size_t start = (size_t)json_integer_value(json_array_get(range, 0));
        size_t end = (size_t)json_integer_value(json_array_get(range, 1));
        require(start < end && end <= snippet.length && utf8_is_valid(snippet.start + start, end - start));
    }
}

static void require_canonical(const json_t *message)
{
    struct error err;
    json_auto_t *again = message_normalize(message, 0, &err);
    require_or_show(again, err.text);
    require(json_equal(message, again) && message_equal(message, again));
    require_round_trip(message);
    require(message_estimate_tokens(message) >= 0);
    AUTO_FREE char *title = message_title(message);
    require(!title || (*title && !strchr(title, '\n') && utf8_is_valid(title, strlen(title))));
    AUTO_BUF struct buf text = {0};
    words_append_searchable(&text, message);
    require_words_are_found(buf_text(&text), text.length);
}

/* The text to redact is the start of what the message says. */
static void require_redactable(const json_t *message)
{
    struct error err;
    const struct span text = bytes_of(json_get(json_array_get(json_get(message, "content"), 0), "text"));
    struct redaction *redaction =
        text.start ? redaction_new((struct span){text.start, text.length < 8 ? text.length : 8}, &err) : NULL;
    json_auto_t *copy = redaction ? json_deep_copy(message) : NULL;
    if (redaction && redaction_apply_to_message(redaction, copy))
        require_usable_message(copy);
    redaction_free(redaction);
}

static void convert_from_chat(const json_t *item)
{
    struct error err;
    json_auto_t *given = json_pack("[O]", item), *converted = chat_messages_convert(given, &err);
    json_auto_t *message = converted ? message_normalize(json_array_get(converted, 0), 0, &err) : NULL;
    if (message) {
        AUTO_BUF struct buf text = {0};
        if (json_append(&text, message)) /* else it has come to nest too deep, and a save refuses it */
            require_usable_message(message);
        return;
    }
    require_sound_error(&err);
    require_or_show(err.kind == ERR_INVALID_MESSAGE, err.text);
}

static void run(struct span input)
{
    json_auto_t *given = parse_lines(input);
    json_auto_t *context = json_array();
    json_auto_t *refusals = json_object();
    json_each(given, i, item) {
        struct error err;
        convert_from_chat(item);
        json_t *message = message_normalize(item, i, &err);
        if (!message) {
            require_sound_error(&err);
            require(err.kind == ERR_INVALID_MESSAGE && err.number == (int64_t)i);
            continue;
        }
        require_canonical(message);
        require_redactable(message);
        json_array_append_new(context, message);
        if (message_id(message))
            json_put(refusals, message_id(message),
                     json_integer(json_get_int(json_get(item, "_meta"), "refused", 0) & 7));
    }
    json_array_append_new(context, message_new(ROLE_USER, "Go on."));
    json_auto_t *request = repair_afresh(context, refusals, HARD_MODEL);
    const char *problem = request_problem(request);
    require_or_show(!problem, problem);
}

FUZZ_TARGET(message, .run = run, .quick_runs = 300)
