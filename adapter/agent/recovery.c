#include "agent/recovery.h"

#include <string.h>

#include "agent/memo.h"
#include "agent/pin.h"
#include "base/utf8.h"
#include "message/message.h"
#include "message/repair.h"

enum { MOST_OVERFLOWS = 3 };
static const double least_bytes_to_probe = 4000, tiny_part = 10, bytes_in_a_token = 4;

enum scope { NEWEST_MESSAGE, ALL_MESSAGES, OLDEST_MESSAGES, PROBE };

#define FAULT(fault) (1U << (fault))

static const struct recovery_step {
    unsigned faults;
    enum scope scope;
    enum refusal kind;
} steps[] = {
    {FAULT(MODEL_TOO_MANY_BYTES), OLDEST_MESSAGES, REFUSED_IMAGES},
    {FAULT(MODEL_TOO_MANY_BYTES), .scope = PROBE},
    {FAULT(MODEL_TOO_MANY_BYTES) | FAULT(MODEL_REFUSED_IMAGE) | FAULT(MODEL_REFUSED_REQUEST), NEWEST_MESSAGE,
     REFUSED_IMAGES},
    {FAULT(MODEL_TOO_MANY_BYTES) | FAULT(MODEL_REFUSED_IMAGE) | FAULT(MODEL_REFUSED_REQUEST), ALL_MESSAGES,
     REFUSED_IMAGES},
    {FAULT(MODEL_REFUSED_REASONING) | FAULT(MODEL_REFUSED_REQUEST), ALL_MESSAGES, REFUSED_REASONING},
    /* A request may be too long in words that no list has yet. */
    {FAULT(MODEL_REFUSED_IMAGE) | FAULT(MODEL_REFUSED_REASONING) | FAULT(MODEL_REFUSED_REQUEST),
     .scope = PROBE},
};

/* What the refused request held. */
struct refused_request {
    const char *model;
    const json_t *context, *refusals;
};

static size_t image_bytes(const json_t *message)
{
    size_t bytes = 0;
    json_each(json_get(message, "content"), i, block)
        bytes += json_string_length(json_member_is(block, "type", "image")
                                        ? json_get(block, "data")
                                        : json_get(json_get(block, "resource"), "blob"));
    return bytes;
}

static bool holds(const struct refused_request *request, const json_t *message, enum refusal kind)
{
    if (json_get_int(request->refusals, message_id(message), 0) & kind)
        return false;
    if (kind == REFUSED_IMAGES)
        return image_bytes(message);
    bool has_signed_call = false;
    json_each(json_get(message, "toolCalls"), i, call)
        has_signed_call |= json_get(call, "providerData") != NULL;
    return json_member_is(message, "model", request->model) &&
           (has_signed_call || json_get(message, "providerData"));
}

/* The messages that sent this kind of part, oldest first. */
static json_t *find_holders(const struct refused_request *request, enum refusal kind)
{
    json_t *holders = json_array();
    json_each(request->context, i, message)
        if (holds(request, message, kind))
            json_array_append(holders, message);
    return holders;
}

struct request_bytes {
    double images, text; /* an estimate */
};

static struct request_bytes count_bytes(const struct refused_request *request)
{
    struct request_bytes bytes = {0};
    json_each(request->context, i, message) {
        if (holds(request, message, REFUSED_IMAGES))
            bytes.images += (double)image_bytes(message);
        else if (!image_bytes(message))
            bytes.text += (double)message_estimate_tokens(message) * bytes_in_a_token;
    }
    return bytes;
}

static const char *describe(const struct recovery_step *step, enum model_fault fault, size_t count)
{
    if (fault != MODEL_TOO_MANY_BYTES)
        return step->kind == REFUSED_IMAGES ? "an image" : "earlier reasoning";
    if (step->scope == OLDEST_MESSAGES)
        return count == 1 ? "the request as too large with its oldest image"
                          : "the request as too large with its older images";
    return count == 1 ? "the request as too large with its latest image"
                      : "the request as too large with its images";
}

static bool leave_out(struct recovery_attempts *recovery, const struct refused_request *request,
                      const struct recovery_step *step)
{
    json_auto_t *holders = find_holders(request, step->kind);
    size_t first = 0, end = json_array_size(holders);
    if (step->scope == NEWEST_MESSAGE && end)
        first = end - 1;
    if (step->scope == OLDEST_MESSAGES) {
        if (recovery->oldest_count + 1 >= end)
            return false;
        recovery->oldest_count += 1 + recovery->oldest_count / 4; /* each try uploads the rest again */
        end = recovery->oldest_count < end ? recovery->oldest_count : end - 1;
    }
    json_auto_t *parts = json_object();
    for (size_t i = first; i < end; i++)
        json_put(parts, message_id(json_array_get(holders, i)), json_integer(step->kind));
    if (first == end || json_equal(parts, recovery->left_out))
        return false;
    json_decref(recovery->left_out);
    recovery->left_out = json_incref(parts);
    recovery->left_out_what = describe(step, recovery->failure.fault, end - first);
    return true;
}

static void put_back(struct recovery_attempts *recovery)
{
    json_decref(recovery->left_out);
    recovery->left_out = NULL;
}

static enum remedy take_step(struct recovery_attempts *recovery, const struct refused_request *request,
                             const struct recovery_step *step)
{
    const bool is_bytes = recovery->failure.fault == MODEL_TOO_MANY_BYTES;
    const struct request_bytes bytes = count_bytes(request);
    if (!(step->faults & FAULT(recovery->failure.fault)) || (is_bytes && bytes.images == 0))
        return REMEDY_NONE;
    /* To give up a tiny part of a request that is too large would help for one turn at best. */
    if (step->scope != PROBE) {
        bool may_help = !is_bytes || bytes.images > bytes.text / tiny_part;
        return may_help && leave_out(recovery, request, step) ? REMEDY_RESEND : REMEDY_NONE;
    }
    if (bytes.text < least_bytes_to_probe || (is_bytes && bytes.text < bytes.images / tiny_part))
        return REMEDY_NONE;
    put_back(recovery);
    recovery->keeps_prompt = is_bytes;
    recovery->is_guessing = !is_bytes;
    return REMEDY_PROBE;
}

/* The provider took everything up to its last reply, so what it objects to came after that. */
static void append_way_back(struct buf *out, const struct refused_request *request)
{
    const json_t *first_prompt = NULL, *result = NULL;
    int turns = 0;
    size_t i = json_array_size(request->context);
    bool has_reply = false, has_other_reply = false;
    while (i--) {
        const json_t *message = json_array_get(request->context, i);
        bool is_reply = message_role(message) == ROLE_ASSISTANT;
        if (is_reply && !has_reply && json_member_is(message, "model", request->model)) {
            has_reply = true;
            if (!json_get(message, "toolCalls") && turns)
                break;
            result = json_array_get(json_get(message, "toolCalls"), 0);
        }
        has_other_reply |= is_reply && !has_reply;
        if (message_is_prompt(message)) {
            first_prompt = message;
            turns++;
            if (has_reply)
                break;
        }
    }
    if (!first_prompt || (has_other_reply && !has_reply)) {
        buf_puts(out, "The cause may be anywhere in the conversation: use /undo, /reset or another model.");
        return;
    }
    AUTO_BUF struct buf prompt = {0};
    content_append_text(&prompt, json_get(first_prompt, "content"));
    buf_printf(out, "It began %s the turn \"", result ? "after a tool's result in" : "with");
    utf8_append_line(out, buf_text(&prompt), prompt.length, 40);
    buf_puts(out, "\". If the cause is there, /undo");
    if (turns > 1)
        buf_printf(out, " %d", turns);
    buf_puts(out, " takes it back; else use /reset or another model.");
}

static void explain(struct recovery_attempts *recovery, const struct refused_request *request)
{
    const struct model_failure *failure = &recovery->failure;
    const char *said = failure->error.text;
    AUTO_BUF struct buf way_back = {0};
    switch (failure->fault) {
    case MODEL_CONTEXT_OVERFLOW:
    case MODEL_TOO_MANY_BYTES:
        error_set(&recovery->error, ERR_PROVIDER,
                  "The conversation does not fit the model's window; use /reset, /undo or a larger model. %s",
                  said);
        break;
    case MODEL_REFUSED_CONTENT:
    case MODEL_REFUSED_IMAGE:
    case MODEL_REFUSED_REASONING:
    case MODEL_REFUSED_REQUEST:
        append_way_back(&way_back, request);
        error_set(&recovery->error, ERR_PROVIDER, "%s%s%s %s",
                  failure->fault == MODEL_REFUSED_CONTENT ? "A content filter blocks this conversation. "
                                                          : "",
                  said, strchr(".!?", said[strlen(said) - 1]) ? "" : ".", buf_text(&way_back));
        break;
    default:
        recovery->error = failure->error;
    }
}

static bool speaks_of_tools(const struct model_failure *failure)
{
    const char *said = failure->error.text;
    return failure->fault != MODEL_OVERLOADED && failure->fault != MODEL_CONTEXT_OVERFLOW &&
           (strcasestr(said, "tools") || strcasestr(said, "function"));
}

enum remedy recovery_next(struct recovery_attempts *recovery, const struct conversation *c, const char *model,
                          const struct model_failure *failure, bool has_streamed)
{
    struct error ignored; /* with nothing to leave out, the provider's own error is reported */
    const struct memo_facts *facts = memo_read(c->memo, &ignored);
    json_auto_t *refusals =
        store_read_refusals(session_store(c->session), session_id(c->session), model, &ignored);
    const struct refused_request request = {model, facts ? facts->sent : NULL, refusals};
    if (failure)
        recovery->failure = *failure;
    else
        recovery->is_guessing = false;
    recovery->keeps_prompt = false;
    explain(recovery, &request);
    if (has_streamed) /* another attempt would show its text twice */
        return REMEDY_NONE;
    if (speaks_of_tools(&recovery->failure) && pin_try_fewer_tools(c->pin, recovery->failure.error.text))
        return REMEDY_RESEND;

    for (; recovery->step < COUNT_OF(steps) && recovery->failure.fault != MODEL_CONTEXT_OVERFLOW;
         recovery->step++) {
        const struct recovery_step *step = &steps[recovery->step];
        enum remedy remedy = take_step(recovery, &request, step);
        if (remedy != REMEDY_NONE) {
            recovery->step += step->scope != OLDEST_MESSAGES;
            return remedy;
        }
    }
    enum model_fault fault = recovery->failure.fault;
    bool is_too_long = fault == MODEL_CONTEXT_OVERFLOW || fault == MODEL_TOO_MANY_BYTES ||
                       (recovery->is_guessing && fault == MODEL_REFUSED_REQUEST);
    if (!is_too_long && fault == MODEL_REFUSED_REQUEST && pin_try_fewer_tools(c->pin, "")) {
        put_back(recovery);
        return REMEDY_RESEND;
    }
    if (!is_too_long || recovery->overflows == MOST_OVERFLOWS)
        return REMEDY_NONE;
    if (fault == MODEL_TOO_MANY_BYTES)
        put_back(recovery);
    recovery->keeps_prompt = !recovery->overflows && image_bytes(json_array_last(request.context)) &&
                             json_array_size(request.context) > 2;
    recovery->overflows++;
    return REMEDY_COMPACT;
}

void recovery_finish(struct recovery_attempts *recovery, const struct conversation *c)
{
    if (recovery->left_out)
        runner_notify(
            c->runner,
            "The provider refused %s. That stays in the history, but is left out of requests to this model.",
            recovery->left_out_what);
    recovery_clear(recovery);
}

void recovery_clear(struct recovery_attempts *recovery)
{
    put_back(recovery);
    *recovery = (struct recovery_attempts){0};
}
