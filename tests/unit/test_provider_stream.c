/* The stream decoders, and what errors are taken to mean. */
#include <criterion/criterion.h>
#include <string.h>

#include "message/message.h"
#include "provider/api.h"
#include "provider_support.h"

static struct reply reply;
static json_t *message;

static void forget_reply(void)
{
    reply_free(&reply);
    json_decref(message);
    message = NULL;
}

static void end_test(void)
{
    forget_reply();
    pool_drain();
}

TestSuite(provider_stream, .fini = end_test);

#define PLAY(api, ...) play(&(api), (const char *const[]){__VA_ARGS__, NULL})
#define DELTA(members) "{'choices':[{'index':0,'delta':{" members "},'finish_reason':null}],'usage':null}"
#define TEXT(text) DELTA("'content':'" text "'")
#define CALL(members) DELTA("'tool_calls':[{" members "}]")
#define FINISH(reason) "{'choices':[{'delta':{},'finish_reason':'" reason "'}]}"

static void play(const struct api *api, const char *const *events)
{
    forget_reply();
    for (; *events && !reply.has_ended; events++) {
        AUTO_FREE char *data = requote(*events);
        api->decode(&reply, &(struct sse_event){"", data, strlen(data)});
    }
    if (api->finish)
        api->finish(&reply);
    message = reply_message(&reply, "p/m", &(struct facts_price){0});
    struct error err;
    json_auto_t *normal = message_normalize(message, 0, &err);
    cr_assert_not_null(normal, "%s", err.text);
}

/* Each call as name(arguments). Their ids must differ. */
static void expect_calls(const char *expected)
{
    AUTO_BUF struct buf seen = {0};
    const json_t *calls = json_get(message, "toolCalls");
    json_each(calls, i, call) {
        buf_printf(&seen, "%s(%s)", json_get_string(call, "name"), json_get_string(call, "arguments"));
        cr_expect_eq(json_array_find(calls, "id", json_get_string(call, "id")), call);
    }
    AUTO_FREE char *wanted = requote(expected);
    cr_expect_str_eq(buf_text(&seen), wanted, "%s", buf_text(&seen));
    cr_expect_eq(json_member_is(message, "stopReason", "tool_use"), *expected != '\0');
}

Test(provider_stream, chat_text_keeps_escapes_and_the_word_that_shares_a_chunk_with_the_finish)
{
    PLAY(chat_api, TEXT("a\\n"), DELTA("'content':'\\ud83d','tool_calls':[]"), "keep-alive",
         "{'choices':[{'delta':{'content':'z'},'finish_reason':'stop'}]}",
         "{'choices':[],'usage':{'prompt_tokens':9,'completion_tokens':2,'prompt_cache_hit_tokens':4,'cost':"
         "0.5}}");
    cr_expect(reply.is_whole);
    expect_same_json(
        message,
        "{'role':'assistant','content':[{'type':'text','text':'a\\n\\ufffdz'}],'stopReason':'end_turn',"
        "'model':'p/m','usage':{'inputTokens':9,'outputTokens':2,'cachedReadTokens':4,'cost':0.5}}");
}

Test(provider_stream, an_absurd_cost_is_left_out_so_that_the_reply_can_be_saved)
{
    PLAY(chat_api, TEXT("a"),
         "{'choices':[],'usage':{'prompt_tokens':9,'completion_tokens':2,'cost':1e308}}");
    expect_same_json(json_get(message, "usage"), "{'inputTokens':9,'outputTokens':2}");
    reply.usage.has_cost = false;
    json_t *priced =
        pooled(reply_message(&reply, "p/m", &(struct facts_price){.is_known = true, .input = 1e300}));
    expect_same_json(json_get(priced, "usage"), "{'inputTokens':9,'outputTokens':2}");
}

Test(provider_stream, chat_calls_may_interleave)
{
    PLAY(chat_api, CALL("'index':0,'id':'1','function':{'name':'a','arguments':'{'}"),
         CALL("'index':1,'id':'2','function':{'name':'b'}"),
         CALL("'index':0,'id':'','function':{'name':'','arguments':'}'}"), FINISH("stop"));
    expect_calls("a({})b({})");
}

Test(provider_stream, chat_calls_stay_apart_when_the_index_or_the_id_is_missing_or_reused)
{
    static const char *const marks[][2] = {{"'index':0,'id':'1',", "'index':0,'id':'2',"},
                                           {"'id':'1',", "'id':'2',"},
                                           {"'index':0,'id':'1',", "'index':1,'id':'1',"},
                                           {"'id':'1',", "'id':'1',"},
                                           {"'index':0,", "'index':0,"},
                                           {"", ""}};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        AUTO_FREE char *first =
            xasprintf(CALL("%s'function':{'name':'a','arguments':'{\\'n\\':1}'}"), marks[i][0]);
        AUTO_FREE char *second =
            xasprintf(CALL("%s'function':{'name':'a','arguments':{'n':2}}"), marks[i][1]);
        PLAY(chat_api, first, second, FINISH("stop"));
        expect_calls("a({'n':1})a({'n':2})");
    }
}

Test(provider_stream, a_chat_call_stays_one_when_its_name_repeats_or_its_id_changes)
{
    PLAY(chat_api, CALL("'index':0,'id':'1','function':{'name':'a','arguments':'{\\'n\\':'}"),
         CALL("'index':0,'id':'1','function':{'name':'a','arguments':'{}'}"),
         CALL("'index':0,'id':'2','function':{'arguments':'}'}"), "[DONE]");
    expect_calls("a({'n':{}})");
}

Test(provider_stream, calls_cut_off_by_the_token_limit_are_not_made)
{
    PLAY(chat_api, CALL("'index':0,'id':'1','function':{'name':'a','arguments':'{'}"), FINISH("length"));
    expect_calls("");
    expect_same_json(json_get(message, "stopReason"), "'max_tokens'");
}

Test(provider_stream, chat_keeps_what_must_go_back)
{
    PLAY(chat_api,
         DELTA("'content':'','reasoning':'a','reasoning_details':[{'type':'reasoning.text','index':0,'text':'"
               "a'}]"),
         DELTA("'reasoning':'b','reasoning_details':[{'type':'reasoning.text','index':0,'text':'b','"
               "signature':'s'},"
               "{'type':'reasoning.encrypted','data':'1'},{'type':'reasoning.encrypted','data':'2'}]"),
         CALL("'id':'1','function':{'name':'a'},'extra_content':{'google':{'thought_signature':'g'}}"),
         FINISH("stop"));
    expect_same_json(json_get(message, "reasoning"), "'ab'");
    expect_same_json(
        json_get(message, "providerData"),
        "{'reasoningField':'reasoning','reasoning_details':[{'type':'reasoning.text','index':0,"
        "'text':'ab','signature':'s'},{'type':'reasoning.encrypted','data':'1'},{'type':'reasoning."
        "encrypted','data':'2'}]}");
    expect_same_json(json_get(message, "toolCalls"),
                     "[{'id':'1','name':'a','arguments':'{}','providerData':{'"
                     "extra_content':{'google':{'thought_signature':'g'}}}}]");
}

Test(provider_stream, think_tags_become_reasoning_wherever_the_text_is_cut)
{
    static const char text[] = " <think>a<b</th</think>c<think>";
    for (int first = 0; first < (int)sizeof text; first++) {
        for (int second = first; second < (int)sizeof text; second++) {
            AUTO_FREE char *a = xasprintf(TEXT("%.*s"), first, text);
            AUTO_FREE char *b = xasprintf(TEXT("%.*s"), second - first, text + first);
            AUTO_FREE char *c = xasprintf(TEXT("%s"), text + second);
            PLAY(chat_api, a, b, c);
            cr_assert_str_eq(buf_text(&reply.reasoning), "a<b</th");
            cr_assert_str_eq(buf_text(&reply.text), "c<think>");
        }
    }
    PLAY(chat_api, TEXT("<thi"), "[DONE]");
    cr_expect_str_eq(buf_text(&reply.text), "<thi");
}

#define BLOCK(index, members)                                                                                \
    "{'type':'content_block_start','index':" #index ",'content_block':{" members "}}"
#define PIECE(index, members) "{'type':'content_block_delta','index':" #index ",'delta':{" members "}}"
#define STOP(index) "{'type':'content_block_stop','index':" #index "}"

static const char *const anthropic_events[] = {
    "{'type':'message_start','message':{'usage':{'input_tokens':1,'cache_read_input_tokens':10,'cache_"
    "creation_input_tokens':100}}}",
    BLOCK(0, "'type':'thinking','thinking':''"),
    PIECE(0, "'type':'thinking_delta','thinking':'hm'"),
    PIECE(0, "'type':'signature_delta','signature':'s'"),
    STOP(0),
    "{'type':'ping'}",
    BLOCK(1, "'type':'text','text':''"),
    PIECE(1, "'type':'text_delta','text':'é'"),
    STOP(1),
    BLOCK(2, "'type':'redacted_thinking','data':'d'"),
    STOP(2),
    BLOCK(3, "'type':'thinking','thinking':'unsigned'"),
    STOP(3),
    BLOCK(4, "'type':'tool_use','id':'1','name':'a','input':{}"),
    PIECE(4, "'type':'input_json_delta','partial_json':''"),
    STOP(4),
    "{'type':'message_delta','delta':{'stop_reason':'tool_use'},'usage':{'input_tokens':null,'output_tokens':"
    "5}}",
    "{'type':'message_stop'}",
    NULL};

Test(provider_stream, anthropic_records_signed_thinking_in_order_and_adds_up_the_input)
{
    play(&anthropic_api, anthropic_events);
    expect_calls("a({})");
    expect_same_json(json_get(message, "reasoning"), "'hm\\n\\nunsigned'");
    expect_same_json(
        json_get(message, "providerData"),
        "{'blocks':[{'type':'thinking','thinking':'hm','signature':'s'},{'type':'text','bytes':2},"
        "{'type':'redacted_thinking','data':'d'},{'type':'tool_use'}]}");
    json_auto_t *priced = reply_message(&reply, "p/m", &(struct facts_price){true, 1e6, 2e6, 3e6, 4e6});
    expect_same_json(
        json_get(priced, "usage"),
        "{'inputTokens':111,'outputTokens':5,'cachedReadTokens':10,'cachedWriteTokens':100,'cost':441.0}");
}

#define ITEM(members) "{'type':'response.output_item.done','item':{" members "}}"

static const char *const responses_events[] = {
    "{'type':'response.output_item.added','item':{'type':'reasoning','id':'r','encrypted_content':'half'}}",
    "{'type':'response.reasoning_summary_text.delta','delta':'hm'}",
    ITEM("'type':'reasoning','id':'r','encrypted_content':'whole'"),
    "{'type':'response.output_text.delta','delta':'hi'}",
    ITEM("'type':'message','id':'m','phase':'commentary','content':[{'text':'hi'}]"),
    ITEM("'type':'reasoning','id':'plain'"),
    ITEM("'type':'function_call','id':'fc','call_id':'1','name':'a','arguments':'{}'"),
    "{'type':'response.completed','response':{'error':null,'usage':{'input_tokens':3,'output_tokens':4}}}",
    NULL};

Test(provider_stream, responses_records_finished_items_and_drops_ids_whose_reasoning_cannot_go_back)
{
    play(&responses_api, responses_events);
    expect_calls("a({})");
    cr_expect_str_eq(buf_text(&reply.text), "hi");
    expect_same_json(
        json_get(message, "providerData"),
        "{'items':[{'type':'reasoning','id':'r','encrypted_content':'whole'},"
        "{'type':'message','id':'m','phase':'commentary','bytes':2},{'type':'reasoning','id':'plain'}"
        ",{'type':'function_call'}]}");
}

Test(provider_stream, responses_takes_output_that_comes_only_at_the_end)
{
    PLAY(
        responses_api,
        "{'type':'response.completed','response':{'output':[{'type':'message','content':[{'text':'hi'}]}]}}");
    cr_expect_str_eq(buf_text(&reply.text), "hi");
}

Test(provider_stream, a_stream_is_not_whole_before_its_last_event)
{
    PLAY(chat_api, TEXT("a"));
    cr_expect_not(reply.is_whole);
    PLAY(anthropic_api, "{'type':'message_delta','delta':{'stop_reason':'end_turn'}}");
    cr_expect_not(reply.is_whole);
    PLAY(responses_api, ITEM("'type':'function_call','call_id':'1','name':'a'"));
    cr_expect_not(reply.is_whole);
}

Test(provider_stream, an_error_inside_a_stream_ends_it)
{
    PLAY(chat_api,
         "{'error':{'code':502,'message':'x'},'choices':[{'delta':{'content':''},'finish_reason':'error'}]}");
    cr_expect(reply.has_ended && reply.failure.may_retry);
    PLAY(anthropic_api, "{'type':'error','error':{'type':'overloaded_error','message':'x'}}");
    cr_expect(reply.has_ended && reply.failure.may_retry);
    PLAY(responses_api,
         "{'type':'response.failed','response':{'error':{'code':'context_length_exceeded','message':'x'}}}");
    cr_expect_eq(reply.failure.fault, MODEL_CONTEXT_OVERFLOW);
}

Test(provider_stream, an_empty_reply_to_a_full_window_is_an_overflow)
{
    const struct facts facts = {.context_window = 1000, .window_is_known = true};
    PLAY(chat_api, FINISH("length"), "{'usage':{'prompt_tokens':990}}");
    cr_expect(reply_is_silent_overflow(&reply, &facts));
    PLAY(chat_api, FINISH("stop"), "{'usage':{'prompt_tokens':1001}}");
    cr_expect(reply_is_silent_overflow(&reply, &facts));
    PLAY(chat_api, FINISH("length"), "{'usage':{'prompt_tokens':900}}");
    cr_expect_not(reply_is_silent_overflow(&reply, &facts));
}

Test(provider_stream, damaged_events_still_give_a_valid_message)
{
    static const char *const chat_events[] = {
        TEXT("<think>a"),
        DELTA("'reasoning_content':'a','reasoning_details':[{'type':'reasoning.text','text':'a'}]"),
        CALL("'index':0,'id':'1','function':{'name':'a','arguments':'{'}"),
        CALL("'index':0,'function':{'arguments':'}'}"),
        "{'choices':[{'finish_reason':'stop'}],'usage':{'prompt_tokens':10,'cost':1.5}}",
        NULL};
    static const char damage[] = "'\\,:{}[]-0e\xff";
    const struct api *apis[] = {&chat_api, &anthropic_api, &responses_api};
    const char *const *streams[] = {chat_events, anthropic_events, responses_events};
    for (uint64_t round = 0; round < 1500; round++) {
        seeded_start(round);
        const char *const *good = streams[round % 3], *events[13] = {0};
        size_t count = 0;
        while (good[count])
            count++;
        for (size_t i = 0; i < COUNT_OF(events) - 1; i++)
            events[i] = good[seeded_below(count)];
        const char **victim = &events[seeded_below(COUNT_OF(events) - 1)];
        AUTO_FREE char *damaged = xstrdup(*victim);
        damaged[seeded_below(strlen(damaged))] = damage[seeded_below(sizeof damage)];
        *victim = damaged;
        play(apis[round % 3], events);
    }
}

Test(provider_stream, errors_are_told_apart_by_status_and_words)
{
    static const struct {
        const char *body;
        int status;
        enum model_fault fault;
        bool may_retry;
    } cases[] = {
        {"<html>", 413, MODEL_TOO_MANY_BYTES, false},
        {"{'error':{'message':'Prompt is too long: 9 > 8'}}", 400, MODEL_CONTEXT_OVERFLOW, false},
        {"[{'error':{'message':'The input token count (9) exceeds the maximum'}}]", 400,
         MODEL_CONTEXT_OVERFLOW, false},
        {"{'error':'prompt too long'}", 500, MODEL_CONTEXT_OVERFLOW, false},
        {"{'error':{'message':'x','metadata':{'raw':'maximum context length'}}}", 400, MODEL_CONTEXT_OVERFLOW,
         false},
        {"{'error':{'message':'Rate limit: reduce the length of the messages'}}", 429, MODEL_OVERLOADED,
         true},
        {"{'error':{'message':'x','code':'insufficient_quota'}}", 429, MODEL_FAILED, false},
        {"{'error':{'message':'check billing','status':'RESOURCE_EXHAUSTED'}}", 429, MODEL_OVERLOADED, true},
        {"{'error':{'message':'Your credit balance is too low'}}", 400, MODEL_FAILED, false},
        {"{'error':{'message':'image dimensions exceed 8000'}}", 400, MODEL_REFUSED_IMAGE, false},
        {"{'error':{'message':'image input is not supported'}}", 500, MODEL_REFUSED_IMAGE, false},
        {"{'error':{'message':'Invalid `signature`'}}", 400, MODEL_REFUSED_REASONING, false},
        {"{'detail':'no'}", 422, MODEL_REFUSED_REQUEST, false},
        {"", 529, MODEL_OVERLOADED, true},
        {"", 408, MODEL_FAILED, true},
        {"", 404, MODEL_FAILED, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *body = requote(cases[i].body);
        struct model_failure failure = failure_classify(cases[i].status, body, strlen(body));
        cr_expect(failure.fault == cases[i].fault && failure.may_retry == cases[i].may_retry, "%d %s",
                  cases[i].status, body);
        cr_expect_eq(failure.error.kind, ERR_PROVIDER);
    }
    cr_expect_eq(failure_classify(401, "", 0).error.kind, ERR_AUTH_REQUIRED);
    cr_expect_eq(failure_classify(400, "API key not valid", 17).error.kind, ERR_AUTH_REQUIRED);
}
