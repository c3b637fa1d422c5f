/* A reply while it streams in, in terms that suit every API. Zeroed, it is empty. */
#pragma once
#include "base/sse.h"
#include "provider/facts.h"
#include "provider/failure.h"

struct reply_call {
    int64_t index;   /* the stream's number for it, or -1 */
    char *id, *name; /* NULL until told */
    struct buf arguments;
    json_t *provider_data;
};

struct reply_usage {
    bool is_known, has_cost;
    int64_t input, output, cached_read, cached_write; /* `input` includes both kinds of cached tokens */
    double cost;
};

enum reply_stop { STOP_END, STOP_PAUSE, STOP_LENGTH, STOP_REFUSAL };

struct reply {
    struct buf text, reasoning; /* valid UTF-8, and they only grow */
    struct reply_call *calls;
    size_t call_count;
    json_t *provider_data;
    struct reply_usage usage;
    enum reply_stop stop;
    struct buf stop_detail;       /* the provider's own reason, where `stop` does not tell it */
    size_t reasoning_start;       /* what comes before is from attempts that failed */
    bool is_whole;                /* the stream may end here */
    bool has_ended;               /* its last event has come */
    struct model_failure failure; /* `error.kind` is 0 while nothing has failed */

    /* For the decoder. */
    json_t *block;                    /* the one being streamed */
    size_t text_mark, reasoning_mark; /* where it began */
    struct buf held;                  /* text whose place is not known yet */
    struct buf unsigned_thinking;
    enum { TAGS_POSSIBLE, TAGS_OPEN, TAGS_CLOSED, TAGS_PAST } tags;
};

/* Valid until the next one is added. NULL, with the reply failed, when there are absurdly many. */
struct reply_call *reply_add_call(struct reply *reply, int64_t index, const char *id, const char *name);
/* The latest call with that index, or NULL. */
struct reply_call *reply_find_call(const struct reply *reply, int64_t index);
/* Appends arguments that came as a string or, as from some builds of llama.cpp, as a value. */
void reply_add_arguments(struct reply_call *call, const json_t *arguments);
/* Starts a new paragraph if there is reasoning already. */
void reply_break_reasoning(struct reply *reply);
/* The object that becomes `providerData`, and an array in it. Both are made on first use, and borrowed. */
json_t *reply_data(struct reply *reply);
json_t *reply_data_list(struct reply *reply, const char *key);
/* The tokens written. xAI and Gemini count those of reasoning only in the total. */
int64_t reply_output_tokens(const json_t *usage, int64_t input, int64_t stated_output);
/* A count of tokens, kept within sane bounds. */
int64_t reply_tokens(const json_t *usage, const char *key, int64_t fallback);

/* The event's JSON, or NULL. An error event, or JSON that is broken, fails the reply and gives NULL. */
json_t *reply_parse_event(struct reply *reply, const struct sse_event *event);
/* Takes the reason to stop, in the words of any API. Some reasons fail the reply. Accepts NULL. */
void reply_set_stop(struct reply *reply, const char *reason);
/* Adds what the provider says of its reason. Does nothing unless `explanation` is a string. */
void reply_explain_stop(struct reply *reply, const json_t *explanation);
void reply_fail(struct reply *reply, struct model_failure failure);

bool reply_is_empty(const struct reply *reply);
/* Whether an empty reply is the server's way of saying that the request was too large. */
bool reply_is_silent_overflow(const struct reply *reply, const struct facts *facts);
/* The assistant message that `model_events.done` describes. A new reference. */
json_t *reply_message(const struct reply *reply, const char *model, const struct facts_price *price);
/* Empties it for another attempt, but for the start of its reasoning, which has been shown. */
void reply_restart(struct reply *reply, size_t reasoning_shown);
/* Leaves it empty. */
void reply_free(struct reply *reply);
