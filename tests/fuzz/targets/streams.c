/* Each line is the data of one event. What a decoder has given out never changes, and the reply is a message
 * that says the same and can be sent back. */
#include <string.h>

#include "base/utf8.h"
#include "fuzz.h"
#include "provider/api.h"
#include "provider/listing.h"
#include "request_check.h"

static void require_only_grew(struct buf *given, const struct buf *now)
{
    require(now->length >= given->length && !memcmp(buf_text(now), buf_text(given), given->length));
    require(utf8_is_valid(buf_text(now) + given->length, now->length - given->length));
    buf_add(given, buf_text(now) + given->length, now->length - given->length);
}

static void require_message_of(const struct reply *reply)
{
    json_auto_t *message = reply_message(reply, HARD_MODEL, &(struct facts_price){true, 3, 15, 0.3, 4});
    require_usable_message(message);
    AUTO_BUF struct buf text = {0}, reasoning = {0};
    json_each(json_get(message, "content"), i, block)
        buf_add_json_text(&text, json_get(block, "text"));
    buf_add_json_text(&reasoning, json_get(message, "reasoning"));
    require(same_bytes(&text, &reply->text) && same_bytes(&reasoning, &reply->reasoning));
    require(json_member_is(message, "stopReason", "tool_use") ==
            (json_array_size(json_get(message, "toolCalls")) > 0));
}

static void decode(const struct api *api, struct span input)
{
    CLEANUP(reply_free) struct reply reply = {0};
    AUTO_BUF struct buf text = {0}, reasoning = {0};
    for (struct span line; !reply.has_ended && take_line(&input, &line);) {
        AUTO_FREE char *data = xmemdup(line.start, line.length);
        if (line.length)
            api->decode(&reply, &(struct sse_event){"", data, line.length});
        require_only_grew(&text, &reply.text);
        require_only_grew(&reasoning, &reply.reasoning);
    }
    if (api->finish)
        api->finish(&reply);
    require_only_grew(&text, &reply.text);
    require_only_grew(&reasoning, &reply.reasoning);
    if (reply.failure.error.kind)
        require_sound_error(&reply.failure.error);
    else
        require_message_of(&reply);
}

/* The other things that a provider sends: the body of an error, and what it says of its models. */
static void read_document(struct span input)
{
    struct model_failure failure = failure_classify(400, input.start, input.length);
    require_sound_error(&failure.error);
    json_auto_t *answer = json_parse(input.start, input.length, NULL);
    json_auto_t *known = json_pack("{s:{},s:{}}", "models", "windows");
    listing_read_models(known, answer);
    for (enum api_dialect dialect = DIALECT_PLAIN; dialect <= DIALECT_LM_STUDIO; dialect++)
        if (listing_window_source(dialect))
            listing_window_source(dialect)->read(known, answer);
    require_round_trip(known);
    const char *model;
    json_t *stated;
    json_object_foreach(json_get(known, "models"), model, stated) {
        struct facts facts = facts_guess(model, false);
        facts_update(&facts, stated);
        facts_update(&facts, json_get(json_get(known, "windows"), model));
        require(facts.context_window > 0 && facts.output_limit >= 0 && facts.price.input >= 0);
    }
}

static void run_chat(struct span input)
{
    decode(&chat_api, input);
    read_document(input);
}

static void run_anthropic(struct span input)
{
    decode(&anthropic_api, input);
}

static void run_responses(struct span input)
{
    decode(&responses_api, input);
}

FUZZ_TARGET(chat, .run = run_chat, .quick_runs = 1000)
FUZZ_TARGET(anthropic, .run = run_anthropic, .quick_runs = 700)
FUZZ_TARGET(responses, .run = run_responses, .quick_runs = 700)
