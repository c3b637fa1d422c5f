/* The words and habits of particular servers, and the presets. */
#include <criterion/criterion.h>
#include <string.h>

#include "provider/endpoint.h"
#include "provider/listing.h"
#include "provider/optional.h"
#include "provider_support.h"
#include "request_check.h"
#include "scratch.h"

extern const char config_schema_text[];

static struct reply reply;

static void end_test(void)
{
    reply_free(&reply);
    pool_drain();
    scratch_remove();
}

TestSuite(provider_habits, .init = use_bare_environment, .fini = end_test);

static struct model_failure classify(int status, const char *message)
{
    AUTO_FREE char *body = json_encode(pooled(json_pack("{s:{s:s}}", "error", "message", message)));
    return failure_classify(status, body, strlen(body));
}

Test(provider_habits, each_server_has_its_own_words_for_a_request_that_is_too_long)
{
    static const char *const too_long[] = {
        "the input length exceeds the context length",
        "prompt token count of 131835 exceeds the limit of 128000",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Range of input length should be [1, 98304]", "Prompt exceeds max length"};
    static const char *const other[] = {"Invalid 'tools': array too long. Expected maximum length 128",
                                        "max_tokens is too large: 32000"};
    for (size_t i = 0; i < COUNT_OF(too_long); i++)
        cr_expect_eq(classify(400, too_long[i]).fault, MODEL_CONTEXT_OVERFLOW, "%s", too_long[i]);
    for (size_t i = 0; i < COUNT_OF(other); i++)
        cr_expect_eq(classify(400, other[i]).fault, MODEL_REFUSED_REQUEST, "%s", other[i]);
}

Test(provider_habits, a_wait_is_read_from_the_sentence_of_a_rate_limit)
{
    static const struct {
        const char *message;
        double seconds;
    } cases[] = {{"Please try again in 1m3.5s. Visit", 63.5},
                 {"Please try again in 250ms.", 0.25},
                 {"Please retry after 20 seconds.", 20},
                 {"Try again in 2h", 7200},
                 {"try again in a while", 0},
                 {"retry in 1e999s", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_float_eq(classify(429, cases[i].message).retry_after, cases[i].seconds, 1e-9, "%s",
                           cases[i].message);
}

Test(provider_habits, a_refusal_names_a_field_only_where_it_means_that_field)
{
    cr_expect_eq(classify(400, "Unknown name \"store\": Cannot find field.").named_fields,
                 1U << OPTIONAL_STORE);
    cr_expect_eq(classify(422, "stream_options: Extra inputs").named_fields, 1U << OPTIONAL_STREAM_OPTIONS);
    cr_expect_eq(classify(400, "The history must include a store of display names").named_fields, 0);
    cr_expect_eq(classify(400, "Invalid `signature` in `thinking` block").named_fields, 0);
}

Test(provider_habits, a_family_is_known_behind_any_prefix)
{
    static const struct {
        const char *model;
        enum facts_reasoning reasoning;
        enum facts_maker maker;
    } cases[] = {{"anthropic.claude-opus-4-7", REASONING_ADAPTIVE, MAKER_ANTHROPIC},
                 {"anthropic/claude-sonnet-5.5", REASONING_ADAPTIVE, MAKER_ANTHROPIC},
                 {"anthropic/claude-sonnet-4.5", REASONING_BUDGET, MAKER_ANTHROPIC},
                 {"us.anthropic.claude-sonnet-4-20250514-v1:0", REASONING_BUDGET, MAKER_ANTHROPIC},
                 {"vertex_ai/Claude-Sonnet-4", REASONING_BUDGET, MAKER_ANTHROPIC},
                 {"openai.gpt-5.5", REASONING_EFFORT, MAKER_OTHER},
                 {"azure/gpt-4.1", REASONING_NONE, MAKER_OTHER},
                 {"mistralai/Devstral-Small", REASONING_UNKNOWN, MAKER_MISTRAL},
                 {"", REASONING_UNKNOWN, MAKER_OTHER}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct facts facts = facts_guess(cases[i].model, false);
        cr_expect(facts.reasoning == cases[i].reasoning && facts.maker == cases[i].maker, "%s",
                  cases[i].model);
    }
}

Test(provider_habits, openrouter_and_mistral_list_efforts_and_windows_in_their_own_ways)
{
    json_t *known = pooled_json("%s", "{'models': {'gone': {}}}");
    listing_read_models(
        known,
        pooled_json("%s",
                    "{'data': [{'id': 'a', 'reasoning': {'mandatory': false, 'supported_efforts': ['max']}},"
                    "{'id': 'b', 'max_context_length': 9, 'capabilities': {'reasoning': false}},"
                    "{'id': 'ocr', 'capabilities': {'completion_chat': false}}]}"));
    expect_same_json(json_get(known, "models"),
                     "{'a': {'efforts': ['max', 'none']}, 'b': {'contextWindow': 9, 'reasoning': false}}");
}

static void decode(const struct api *api, const char *requoted)
{
    AUTO_FREE char *data = requote(requoted);
    api->decode(&reply, &(struct sse_event){"", data, strlen(data)});
}

Test(provider_habits, reasoning_is_counted_where_only_the_total_has_it)
{
    decode(&chat_api, "{'usage': {'prompt_tokens': 12, 'completion_tokens': 2, 'total_tokens': 354}}");
    cr_expect_eq(reply.usage.output, 342);
    decode(&chat_api,
           "{'x_groq': {'usage': {'prompt_tokens': 5, 'completion_tokens': 7, 'total_tokens': 12}}}");
    cr_expect(reply.usage.input == 5 && reply.usage.output == 7);
}

Test(provider_habits, an_error_after_the_token_limit_only_adds_the_usage)
{
    decode(&chat_api, "{'choices': [{'delta': {}, 'finish_reason': 'length'}]}");
    decode(&chat_api,
           "{'error': {'code': 400, 'message': 'Token limit reached'}, 'usage': {'prompt_tokens': 43}}");
    cr_expect(!reply.failure.error.kind && reply.stop == STOP_LENGTH && reply.usage.input == 43);
}

Test(provider_habits, reasoning_that_comes_only_as_details_is_shown)
{
    decode(&chat_api,
           "{'choices': [{'delta': {'reasoning_details': [{'type': 'reasoning.text', 'text': 'hm'},"
           "{'type': 'reasoning.encrypted', 'data': 'x'}]}}]}");
    cr_expect_str_eq(buf_text(&reply.reasoning), "hm");
}

Test(provider_habits, signed_thinking_from_litellm_goes_back_whole)
{
    decode(&chat_api, "{'choices': [{'delta': {'thinking_blocks': [{'thinking': 'h', 'signature': ''}]}}]}");
    decode(&chat_api, "{'choices': [{'delta': {'content': 'a', 'thinking_blocks': [{'thinking': 'm'},"
                      "{'thinking': '', 'signature': 's'}, {'thinking': 'unsigned'}]}}]}");
    struct facts facts = facts_guess("claude-sonnet-5-5", false);
    const json_t *messages = pooled(json_pack("[o]", reply_message(&reply, "p/m", &facts.price)));
    AUTO_BUF struct buf body = {0};
    append_request(
        &body, NULL, &chat_api,
        &(struct api_request){&(struct model_request){.messages = messages}, "m", .facts = &facts});
    expect_to_hold(body.data, "'thinking_blocks':[{'type':'thinking','thinking':'hm','signature':'s'}]");
}

Test(provider_habits, anthropic_explains_a_refusal)
{
    decode(&anthropic_api, "{'type': 'message_delta', 'delta': {'stop_reason': 'refusal', 'stop_details': "
                           "{'category': 'cyber', 'explanation': 'Not\\nallowed.'}}}");
    cr_expect_eq(reply.stop, STOP_REFUSAL);
    cr_expect_str_eq(buf_text(&reply.stop_detail), "Not allowed.");
}

Test(provider_habits, every_preset_is_a_type_in_the_schema)
{
    const json_t *schema = pooled(json_loads(config_schema_text, 0, NULL));
    const json_t *provider = json_get(json_get(schema, "$defs"), "provider");
    const json_t *types = json_get(json_get(json_get(provider, "properties"), "type"), "enum");
    for (const struct preset *preset = preset_table; preset->name; preset++)
        cr_expect(!preset->api || json_array_has(types, preset->name), "%s", preset->name);
}

static void expect_url(const char *provider, const char *base_url, const char *expected)
{
    struct endpoint endpoint = endpoint_new(provider, NULL, base_url, &(struct endpoint_keys){0});
    AUTO_FREE char *url = endpoint.base_url ? endpoint_url(&endpoint, endpoint.api->path) : xstrdup("none");
    cr_expect_str_eq(url, expected, "%s", url);
    endpoint_free(&endpoint);
}

Test(provider_habits, an_address_is_completed_as_people_paste_it)
{
    expect_url("azure", "http://localhost:1", "http://localhost:1/openai/v1/responses");
    expect_url("azure", "http://localhost:1/openai/responses?v=1", "http://localhost:1/openai/responses?v=1");
    expect_url("azure", "http://localhost:1/d/chat/completions?v=1",
               "http://localhost:1/d/chat/completions?v=1");
    expect_url("vllm", "http://localhost:1/v1/?next=a/", "http://localhost:1/v1/chat/completions?next=a/");
    setenv("AWS_DEFAULT_REGION", "eu-west-1", 1);
    expect_url("bedrock", NULL, "https://bedrock-mantle.eu-west-1.api.aws/openai/v1/responses");
    setenv("AWS_REGION", "not/a.region", 1);
    expect_url("bedrock", NULL, "none");
}

Test(provider_habits, chat_roles_alternate_in_any_history_and_in_every_plainer_form)
{
    static const char *const steps[] = {
        "[{'role': 'user', 'content': [{'type': 'text', 'text': 'a'}]}]",
        "[{'role': 'assistant', 'content': [{'type': 'text', 'text': 'b'}]}]",
        "[{'role': 'assistant', 'content': [], 'toolCalls': [{'id': '1', 'name': 'n', 'arguments': '{}'}]},"
        "{'role': 'tool', 'toolCallId': '1', 'content': [{'type': 'text', 'text': 'c'}]}]",
        "[{'role': 'assistant', 'content': [], 'toolCalls': [{'id': '2', 'name': 'n', 'arguments': '{}'}]},"
        "{'role': 'tool', 'toolCallId': '2', 'content': [{'type': 'image', 'mimeType': 'image/png', 'data': "
        "'AA'}]}]"};
    for (uint64_t round = 0; round < 200; round++) {
        seeded_start(round);
        json_t *messages = pooled_json("%s", steps[0]);
        for (int i = 0; i < 8; i++)
            json_array_extend(messages, pooled_json("%s", SEEDED_PICK(steps)));
        struct facts facts = facts_guess("m", false);
        facts.refused_fields = (unsigned)seeded_below(1U << OPTIONAL_COUNT);
        AUTO_BUF struct buf body = {0};
        append_request(&body, NULL, &chat_api,
                       &(struct api_request){&(struct model_request){.system = "s", .messages = messages},
                                             "m", .facts = &facts});
        const json_t *sent =
            json_get(pooled(json_loads(body.data, JSON_REJECT_DUPLICATES, NULL)), "messages");
        cr_assert_geq(json_array_size(sent), json_array_size(messages), "%s", body.data);
        bool is_users_turn = true;
        json_each(sent, i, message) {
            if (json_member_is(message, "role", "system"))
                continue;
            bool is_call = json_get(message, "tool_calls") || json_member_is(message, "role", "tool");
            cr_assert(!is_call || !(facts.refused_fields & 1U << OPTIONAL_TOOL_ROLE), "%s", body.data);
            if (is_call) /* Mistral's template does not count these */
                continue;
            cr_assert_eq(json_member_is(message, "role", "user"), is_users_turn, "%s", body.data);
            is_users_turn = !is_users_turn;
        }
    }
}
