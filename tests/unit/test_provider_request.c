/* The request encoders. */
#include <criterion/criterion.h>
#include <string.h>

#include "provider/api.h"
#include "provider_support.h"
#include "request_check.h"

#define TEXT(text) "{'type':'text','text':'" text "'}"
#define IMAGE "{'type':'image','mimeType':'image/png','data':'AAAA'}"
#define USER "{'role':'user','content':[" TEXT("hi") "]}"
#define CALLS                                                                                                \
    "'toolCalls':[{'id':'1','name':'a','arguments':'{\\'s\\':\\'\\\\ud83d\\'}'},{'id':'2','name':'b','"      \
    "arguments':'{}'}]"
#define RESULTS                                                                                              \
    "{'role':'tool','toolCallId':'1','content':[" IMAGE                                                      \
    "]},{'role':'tool','toolCallId':'2','isError':true,'content':[" TEXT("no") "," IMAGE "]}"
#define THINKING "{'type':'thinking','thinking':'hm','signature':'s'}"

static struct buf body;
static json_t *parsed;

static void forget_body(void)
{
    buf_free(&body);
    json_decref(parsed);
}

static void end_test(void)
{
    forget_body();
    pool_drain();
}

TestSuite(provider_request, .fini = end_test);

static void encode_parsed(const struct api *api, struct api_request request, const json_t *messages)
{
    json_t *tools = pooled_json(
        "%s", "[{'name':'a','description':'d','parameters':{'anyOf':[{'properties':{'x':{}}}]}}]");
    struct facts facts = facts_guess(request.model, false);
    request.facts = &facts;
    request.asked =
        &(struct model_request){.session_id = "s1", .system = "rules", .tools = tools, .messages = messages};
    forget_body();
    append_request(&body, NULL, api, &request);
    parsed = json_loadb(body.data, body.length, JSON_REJECT_DUPLICATES, NULL);
    cr_assert_not_null(parsed, "%s", body.data);
}

static void encode(const struct api *api, struct api_request request, const char *messages)
{
    json_t *list = pooled_json("%s", messages);
    encode_parsed(api, request, list);
}

static const json_t *item(const char *list, size_t index)
{
    return json_array_get(json_get(parsed, list), index);
}

Test(provider_request, each_request_starts_with_the_bytes_of_the_last)
{
    static const char *const steps[] = {
        "[" USER "]", "[{'role':'user','content':[" TEXT("a") "," IMAGE "]}]",
        "[{'role':'assistant','content':[]," CALLS "}," RESULTS "]",
        "[{'role':'assistant','content':[" TEXT("ok") "],'providerData':{'blocks':[" THINKING
                                                      ",{'type':'text','bytes':2}]}}," USER "]"};
    const struct api *apis[] = {&chat_api, &anthropic_api, &responses_api};
    for (uint64_t round = 0; round < 30; round++) {
        seeded_start(round);
        json_t *messages = pooled_json("%s", steps[0]);
        AUTO_FREE char *last = NULL;
        for (int turn = 0; turn < 8; turn++) {
            encode_parsed(apis[round % 3],
                          (struct api_request){.model = "anthropic/m",
                                               .dialect = round % 2 ? DIALECT_OPENROUTER : DIALECT_PLAIN},
                          messages);
            cr_assert(!last || str_starts(body.data, last), "seed %d", (int)round);
            buf_truncate(&body, body.length - strlen("]}"));
            str_assign(&last, body.data);
            json_t *step = pooled_json("%s", steps[seeded_below(COUNT_OF(steps))]);
            json_array_extend(messages, step);
        }
    }
}

Test(provider_request, chat_puts_the_images_of_results_after_the_last_result)
{
    encode(&chat_api, (struct api_request){.model = "m"},
           "[" USER ",{'role':'assistant','content':[]," CALLS "}," RESULTS "]");
    cr_expect(json_is_null(json_object_get(item("messages", 2), "content")));
    expect_same_json(item("messages", 4), "{'role':'tool','tool_call_id':'2','content':'no'}");
    cr_expect_eq(json_array_size(json_get(item("messages", 6), "content")), 3);
    expect_to_hold(body.data, "'url':'data:image/png;base64,AAAA'");
    cr_expect(!json_get(parsed, "prompt_cache_key") && !json_get(parsed, "max_tokens"));
}

Test(provider_request, chat_returns_reasoning_under_the_name_it_came_in)
{
    encode(&chat_api, (struct api_request){.model = "m"},
           "[" USER
           ",{'role':'assistant','content':[" TEXT("a") "],'reasoning':'hm','providerData':{'reasoningField':"
                                                        "'reasoning_text','reasoning_details':[1]}}," USER
                                                        "]");
    expect_same_json(item("messages", 2),
                     "{'role':'assistant','content':'a','reasoning_text':'hm','reasoning_details':[1]}");
}

Test(provider_request, chat_gives_each_dialect_what_it_insists_on)
{
    static const char history[] = "[" USER ",{'role':'assistant','content':[]," CALLS "}," RESULTS "]";
    encode(&chat_api, (struct api_request){.model = "m", .dialect = DIALECT_DEEPSEEK}, history);
    expect_to_hold(body.data, "'reasoning_content':''");
    encode(&chat_api, (struct api_request){.model = "m", .dialect = DIALECT_GEMINI, .effort = "low"},
           history);
    expect_to_hold(body.data, "skip_thought_signature_validator");
    expect_same_json(json_get(parsed, "reasoning_effort"), "'low'");
    encode(&chat_api,
           (struct api_request){.model = "anthropic/m", .dialect = DIALECT_OPENROUTER, .effort = "low"},
           history);
    expect_same_json(json_get(parsed, "reasoning"), "{'effort':'low'}");
    expect_same_json(json_get(item("messages", 0), "content"),
                     "[{'type':'text','text':'rules','cache_control':{'type':'ephemeral'}}]");
}

Test(provider_request, anthropic_puts_thinking_back_where_it_stood_and_all_results_in_one_message)
{
    encode(&anthropic_api, (struct api_request){.model = "m"},
           "[" USER ",{'role':'assistant','content':[" TEXT(
               "é z") "]," CALLS ",'providerData':{'blocks':[{'type':'text','bytes':2},"
                      "{'type':'text','bytes':1},{'type':'thinking','thinking':'unsigned'},{'type':'tool_use'"
                      "}," THINKING ",{'type':'text','bytes':99}]}}," RESULTS "]");
    expect_same_json(
        json_get(item("messages", 1), "content"),
        "[" TEXT("é") ",{'type':'tool_use','id':'1','name':'a','input':{'s':'\\ufffd'}}," THINKING
                      "," TEXT("z") ",{'type':'tool_use','id':'2','name':'b','input':{}}]");
    expect_same_json(json_array_get(json_get(item("messages", 2), "content"), 1),
                     "{'type':'tool_result','tool_use_id':'2','is_error':true,'content':'no'}");
    expect_same_json(item("tools", 0),
                     "{'name':'a','description':'d','input_schema':{'type':'object','properties':{'x':{}}}}");
    cr_expect(json_get(parsed, "cache_control") && json_get(item("system", 0), "cache_control"));
}

Test(provider_request, anthropic_leaves_out_thinking_whose_prefix_changed_or_that_nothing_follows)
{
    encode(&anthropic_api, (struct api_request){.model = "m"},
           "[" USER ",{'role':'assistant','prefixChanged':true,'content':[" TEXT(
               "a") "],'providerData':{'blocks':[" THINKING ",{'type':'text','bytes':1}]}}," USER
                    ",{'role':'assistant','content':[" TEXT(
                        "a") "],'providerData':{'blocks':[{'type':'text','bytes':1}," THINKING
                             ",{'type':'tool_use'}]}}," USER "]");
    cr_expect_null(strstr(body.data, "signature"));
}

Test(provider_request, anthropic_asks_each_generation_to_think_in_its_own_way)
{
    encode(&anthropic_api, (struct api_request){.model = "claude-opus-4-6", .effort = "max"}, "[" USER "]");
    expect_to_hold(body.data,
                   "'thinking':{'type':'adaptive','display':'summarized'},'output_config':{'effort':'max'}");
    encode(&anthropic_api, (struct api_request){.model = "claude-haiku-4-5", .effort = "high"}, "[" USER "]");
    expect_same_json(json_get(parsed, "thinking"), "{'type':'enabled','budget_tokens':16000}");
    encode(&anthropic_api, (struct api_request){.model = "claude-haiku-4-5"}, "[" USER "]");
    cr_expect_null(json_get(parsed, "thinking"));
}

Test(provider_request, responses_replays_items_with_their_ids_and_phase)
{
    encode(&responses_api, (struct api_request){.model = "gpt-5.5", .effort = "low"},
           "[" USER ",{'role':'assistant','content':[" TEXT(
               "a") "]," CALLS
                    ",'providerData':{'items':[{'type':'reasoning','id':'r','encrypted_content':'e'},"
                    "{'type':'message','id':'m','phase':'commentary','bytes':1},{'type':'function_call','id':"
                    "'fc'}]}}," RESULTS "]");
    expect_same_json(item("input", 1), "{'type':'reasoning','id':'r','encrypted_content':'e'}");
    expect_same_json(item("input", 2), "{'type':'message','role':'assistant','id':'m','phase':'commentary','"
                                       "content':[{'type':'output_text','text':'a','annotations':[]}]}");
    cr_expect(json_member_is(item("input", 3), "id", "fc") && !json_get(item("input", 4), "id"));
    expect_to_hold(body.data, "'reasoning':{'summary':'auto','effort':'low'},'prompt_cache_key':'s1'");
    encode(&responses_api, (struct api_request){.model = "gpt-4o"}, "[" USER "]");
    cr_expect(!json_get(parsed, "reasoning") && !json_get(parsed, "include"));
}
