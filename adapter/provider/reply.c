#include "provider/reply.h"

#include <string.h>

#include "base/digest.h"
#include "base/utf8.h"

enum {
    MOST_CALLS = 4096,
    MOST_TOKENS = 2000000000,
    MOST_DOLLARS = 1000000,
    LONGEST_REASON = 80,
    LONGEST_EXPLANATION = 400
};

struct reply_call *reply_add_call(struct reply *reply, int64_t index, const char *id, const char *name)
{
    if (reply->call_count == MOST_CALLS) {
        reply_fail(reply,
                   failure_new(MODEL_FAILED, false, "The model made thousands of tool calls at once."));
        return NULL;
    }
    reply->calls = xrealloc(reply->calls, (reply->call_count + 1) * sizeof *reply->calls);
    struct reply_call *call = &reply->calls[reply->call_count++];
    *call = (struct reply_call){
        .index = index, .id = id && *id ? xstrdup(id) : NULL, .name = name && *name ? xstrdup(name) : NULL};
    return call;
}

struct reply_call *reply_find_call(const struct reply *reply, int64_t index)
{
    for (size_t i = reply->call_count; i-- > 0;)
        if (reply->calls[i].index == index)
            return &reply->calls[i];
    return NULL;
}

void reply_add_arguments(struct reply_call *call, const json_t *arguments)
{
    if (json_is_string(arguments))
        buf_add_json_text(&call->arguments, arguments);
    else if (arguments)
        json_append(&call->arguments, arguments);
}

void reply_break_reasoning(struct reply *reply)
{
    if (reply->reasoning.length && reply->reasoning.data[reply->reasoning.length - 1] != '\n')
        buf_puts(&reply->reasoning, "\n\n");
}

json_t *reply_data(struct reply *reply)
{
    if (!reply->provider_data)
        reply->provider_data = json_object();
    return reply->provider_data;
}

json_t *reply_data_list(struct reply *reply, const char *key)
{
    if (!json_get(reply_data(reply), key))
        json_put(reply->provider_data, key, json_array());
    return json_get(reply->provider_data, key);
}

int64_t reply_tokens(const json_t *usage, const char *key, int64_t fallback)
{
    int64_t count = json_get_int(usage, key, -1);
    return count >= 0 && count <= MOST_TOKENS ? count : fallback;
}

int64_t reply_output_tokens(const json_t *usage, int64_t input, int64_t stated_output)
{
    int64_t rest = input ? reply_tokens(usage, "total_tokens", 0) - input : 0;
    return rest > stated_output ? rest : stated_output;
}

json_t *reply_parse_event(struct reply *reply, const struct sse_event *event)
{
    json_auto_t *value = json_parse(event->data, event->length, NULL);
    const json_t *first = json_is_array(value) ? json_array_get(value, 0) : value;
    const json_t *error = json_get(first, "error");
    if (str_equal(event->name, "error") || json_member_is(first, "type", "error") ||
        json_member_is(first, "object", "error") || json_object_size(error) || json_string_length(error)) {
        /* OpenRouter follows the token limit with an error that only repeats it, and that has the usage. */
        if (reply->is_whole && reply->stop == STOP_LENGTH)
            return json_pack("{s:O*}", "usage", json_get(first, "usage"));
        reply_fail(reply, failure_classify(0, event->data, event->length));
        return NULL;
    }
    if (!value && *event->data == '{' && !reply->is_whole)
        reply_fail(reply, failure_new(MODEL_FAILED, true, "The provider's reply was cut short or garbled."));
    return json_incref(value);
}

static bool is_among(const char *word, const char *words_between_bars)
{
    AUTO_FREE char *sought = xasprintf("|%s|", word);
    return strcasestr(words_between_bars, sought) != NULL;
}

static void fail_for(struct reply *reply, enum model_fault fault, const char *sentence, const char *reason)
{
    AUTO_FREE char *text = xasprintf("%s: %s.", sentence, reason);
    reply_fail(reply, failure_new(fault, fault == MODEL_OVERLOADED, text));
}

void reply_set_stop(struct reply *reply, const char *reason)
{
    /* A server whose parser fails on the model's call drops it, and still gives it as the reason. */
    if (reason && !reply->call_count && is_among(reason, "|tool_calls|function_call|tool_use|")) {
        buf_clear(&reply->stop_detail);
        buf_printf(&reply->stop_detail, "%s, but no call arrived", reason);
    }
    if (!reason ||
        is_among(reason, "|stop|tool_calls|function_call|end_turn|tool_use|stop_sequence|eos|eos_token|"))
        return;
    AUTO_BUF struct buf named = {0};
    utf8_append_line(&named, reason, strlen(reason), LONGEST_REASON);
    /* Gemini puts the cause after a colon, as in "content_filter: RECITATION". */
    if (failure_mentions(reason,
                         "malformed|function_call_filter|unexpected_tool|recitation|schema_enforcement"))
        fail_for(reply, MODEL_BAD_REPLY, "The provider discarded the model's reply", buf_text(&named));
    else if (failure_mentions(reason, "context_window") && reply_is_empty(reply))
        fail_for(reply, MODEL_CONTEXT_OVERFLOW, "The conversation fills the model's window",
                 buf_text(&named));
    else if (failure_mentions(reason, "length|max_tokens|max_output_tokens|context_window"))
        reply->stop = STOP_LENGTH;
    else if (failure_mentions(reason, "error|aborted|insufficient_system_resource|timeout"))
        fail_for(reply, MODEL_OVERLOADED, "The provider gave up on the reply", buf_text(&named));
    else if (failure_mentions(reason, "content_filter|refusal|safety|sensitive|prohibited|guardrail"))
        reply->stop = STOP_REFUSAL;
    else if (str_equal(reason, "pause_turn"))
        reply->stop = STOP_PAUSE;
    if (!is_among(reason, "|length|max_tokens|max_output_tokens|content_filter|refusal|pause_turn|")) {
        buf_clear(&reply->stop_detail);
        buf_puts(&reply->stop_detail, buf_text(&named));
    }
}

void reply_explain_stop(struct reply *reply, const json_t *explanation)
{
    if (!json_string_length(explanation))
        return;
    buf_clear(&reply->stop_detail);
    utf8_append_line(&reply->stop_detail, json_string_value(explanation), json_string_length(explanation),
                     LONGEST_EXPLANATION);
}

void reply_fail(struct reply *reply, struct model_failure failure)
{
    reply->failure = failure;
    reply->has_ended = true;
}

bool reply_is_empty(const struct reply *reply)
{
    return !reply->text.length && reply->reasoning.length == reply->reasoning_start && !reply->call_count;
}

bool reply_is_silent_overflow(const struct reply *reply, const struct facts *facts)
{
    if (!reply_is_empty(reply))
        return false;
    if (reply->stop == STOP_LENGTH)
        return reply->usage.input >= facts->context_window - facts->context_window / 100;
    return facts->window_is_known && reply->usage.input > facts->context_window;
}

static json_t *call_list(const struct reply *reply)
{
    json_t *list = json_array();
    for (size_t i = 0; i < reply->call_count; i++) {
        const struct reply_call *call = &reply->calls[i];
        bool has_own_id = call->id && !json_array_find(list, "id", call->id);
        bool has_arguments = !utf8_is_blank(buf_text(&call->arguments), call->arguments.length);
        json_array_append_new(
            list, json_pack("{s:o, s:o, s:o, s:O*}", "id",
                            has_own_id ? json_text(call->id) : json_textf("call_%.23s", id_random().text),
                            "name", json_text(call->name ? call->name : "unnamed"), "arguments",
                            has_arguments ? json_text_of(&call->arguments) : json_text("{}"), "providerData",
                            call->provider_data));
    }
    return list;
}

static json_t *usage_object(const struct reply_usage *usage, const struct facts_price *price)
{
    if (!usage->is_known)
        return NULL;
    json_t *object = json_pack("{s:I, s:I}", "inputTokens", (json_int_t)usage->input, "outputTokens",
                               (json_int_t)usage->output);
    if (usage->cached_read)
        json_put(object, "cachedReadTokens", json_integer(usage->cached_read));
    if (usage->cached_write)
        json_put(object, "cachedWriteTokens", json_integer(usage->cached_write));

    int64_t fresh = usage->input - usage->cached_read - usage->cached_write;
    double millionths =
        (double)(fresh > 0 ? fresh : 0) * price->input + (double)usage->output * price->output +
        (double)usage->cached_read * price->cached_read + (double)usage->cached_write * price->cached_write;
    double cost = usage->has_cost ? usage->cost : millionths / 1e6;
    /* An absurd cost, whether told or from a listed price, would keep the reply from being saved. */
    if ((usage->has_cost || price->is_known) && cost >= 0 && cost <= (double)MOST_DOLLARS)
        json_put(object, "cost", json_real(cost));
    return object;
}

json_t *reply_message(const struct reply *reply, const char *model, const struct facts_price *price)
{
    static const char *const stop_names[] = {[STOP_END] = "end_turn",
                                             [STOP_PAUSE] = "pause_turn",
                                             [STOP_LENGTH] = "max_tokens",
                                             [STOP_REFUSAL] = "refusal"};
    /* The calls of a reply that was cut off may be half written. */
    bool uses_tools = reply->call_count && (reply->stop == STOP_END || reply->stop == STOP_PAUSE);

    json_t *content = reply->text.length
                          ? json_pack("[{s:s, s:o}]", "type", "text", "text", json_text_of(&reply->text))
                          : json_array();
    json_t *message = json_pack("{s:s, s:o}", "role", "assistant", "content", content);
    json_put(message, "reasoning", reply->reasoning.length ? json_text_of(&reply->reasoning) : NULL);
    json_put(message, "toolCalls", uses_tools ? call_list(reply) : NULL);
    json_put(message, "providerData",
             json_object_size(reply->provider_data) ? json_ref(reply->provider_data) : NULL);
    json_put(message, "stopReason", json_text(uses_tools ? "tool_use" : stop_names[reply->stop]));
    json_put(message, "model", json_text(model));
    json_put(message, "usage", usage_object(&reply->usage, price));
    if (reply->stop_detail.length)
        json_put(message, "_meta",
                 json_pack("{s:{s:o}}", "stet", "stopDetail", json_text_of(&reply->stop_detail)));
    return message;
}

void reply_restart(struct reply *reply, size_t reasoning_shown)
{
    struct buf shown = reply->reasoning;
    reply->reasoning = (struct buf){0};
    reply_free(reply);
    buf_truncate(&shown, reasoning_shown);
    reply->reasoning = shown;
    reply_break_reasoning(reply);
    reply->reasoning_start = reply->reasoning.length;
}

void reply_free(struct reply *reply)
{
    for (size_t i = 0; i < reply->call_count; i++) {
        free(reply->calls[i].id);
        free(reply->calls[i].name);
        buf_free(&reply->calls[i].arguments);
        json_decref(reply->calls[i].provider_data);
    }
    free(reply->calls);
    buf_free(&reply->text);
    buf_free(&reply->reasoning);
    buf_free(&reply->held);
    buf_free(&reply->unsigned_thinking);
    buf_free(&reply->stop_detail);
    json_decref(reply->provider_data);
    json_decref(reply->block);
    *reply = (struct reply){0};
}
