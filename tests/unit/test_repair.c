/* No message makes a session unusable. */
#include <criterion/criterion.h>

#include "hard_history.h"
#include "message/message.h"
#include "message/repair.h"
#include "pool.h"
#include "seeded.h"

TestSuite(repair, .fini = pool_drain, .timeout = 300);

static json_t *repaired(const char *context, const char *refusals)
{
    struct error err;
    json_t *messages = pooled(message_normalize_all(pooled_json("[%s]", context), &err));
    cr_assert_not_null(messages, "%s", err.text);
    return pooled(repair_afresh(messages, refusals ? pooled_json("%s", refusals) : NULL, "p/m"));
}

static bool starts_with(const json_t *longer, const json_t *start)
{
    json_each(start, i, message)
        if (!json_equal(message, json_array_get(longer, i)))
            return false;
    return true;
}

Test(repair, any_history_gives_a_valid_request_that_starts_with_the_one_before)
{
    for (size_t round = 0; round < seeded_rounds(100, 20000); round++, pool_drain()) {
        seeded_start(round);
        json_t *context = pooled(json_array()), *refusals = pooled(json_object()), *before = NULL;
        for (int turn = 0; turn < 4; turn++) {
            for (size_t count = seeded_below(7); count; count--) {
                bool is_summary = seeded_one_in(15);
                json_t *message = hard_message(is_summary);
                json_put(message, "id", json_sprintf("m%zu", json_array_size(context)));
                json_put(refusals, message_id(message),
                         json_integer(seeded_one_in(4) ? (int)seeded_below(8) : 0));
                json_array_append_new(context, message);
                before = is_summary ? NULL : before;
            }
            json_array_append_new(context, message_new(ROLE_USER, "go on"));
            json_t *untouched = pooled(json_deep_copy(context));
            json_t *request = pooled(repair_afresh(context, refusals, HARD_MODEL));
            const char *problem = request_problem(request);
            cr_assert_null(problem, "round %zu: %.800s", round, problem);
            cr_assert(starts_with(request, before) && json_array_size(request) > json_array_size(before),
                      "round %zu", round);
            cr_assert(json_equal(context, untouched), "round %zu", round);
            before = request;
        }
    }
}

Test(repair, results_follow_their_calls_in_order_and_a_missing_one_is_marked_interrupted)
{
    json_t *request =
        repaired("{'role':'user','content':'go'},{'role':'tool','toolCallId':'b','content':'stray'},"
                 "{'role':'assistant','content':'calls','toolCalls':[{'id':'a','name':'n','arguments':''},"
                 "{'id':'b','name':'n','arguments':''},{'id':'c','name':'n','arguments':''},{'id':'d','name':"
                 "'n','arguments':''}]},"
                 "{'role':'tool','toolCallId':'c','content':''},{'role':'assistant','content':'talk'},"
                 "{'role':'tool','toolCallId':'d','content':'secret','audience':['user']},"
                 "{'role':'tool','toolCallId':'a','content':'A'},{'role':'user','content':'next'},{'role':'"
                 "tool','toolCallId':'b','content':'late'}",
                 NULL);
    expect_text(texts_of(request), pooled_text("go calls A %s (no output) (output withheld) talk next",
                                               repair_interrupted_text));
    cr_expect(json_get_bool(json_array_get(request, 3), "isError") &&
              !json_get_bool(json_array_get(request, 2), "isError"));
}

Test(repair, the_last_summary_comes_first_and_what_the_model_may_not_see_stays_out)
{
    expect_text(
        texts_of(repaired(
            "{'role':'summary','content':'old'},{'role':'user','content':'kept'},"
            "{'role':'user','content':'/help','audience':['user']},{'role':'summary','content':'new'}",
            NULL)),
        "[The earlier conversation was compacted into this summary.]\nnew kept");
}

static const char *reasoning_state(const char *members, const char *after, const char *refusals)
{
    json_t *reply = json_array_last(repaired(
        pooled_text("{'role':'assistant','id':'m','content':'a','reasoning':'r','providerData':1,%s}%s",
                    members, after),
        refusals));
    cr_assert_eq(!json_get(reply, "reasoning"), !json_get(reply, "providerData"));
    return !json_get(reply, "reasoning")           ? "dropped"
           : json_get_bool(reply, "prefixChanged") ? "marked"
                                                   : "kept";
}

Test(repair, reasoning_goes_back_only_on_a_finished_reply_by_the_same_model)
{
    expect_text(reasoning_state("'model':'p/m'", "", NULL), "kept");
    expect_text(reasoning_state("'model':'p/other'", "", NULL), "dropped");
    expect_text(reasoning_state("'model':'p/m','stopReason':'interrupted'", "", NULL), "dropped");
    expect_text(reasoning_state("'model':'p/m'", "", "{'m':2}"), "dropped");
    expect_text(reasoning_state("'model':'p/m'", "", "{'m':4}"), "marked");
    expect_text(reasoning_state("'model':'p/m'", ",{'role':'summary','content':'s'}", NULL), "marked");
}

Test(repair, an_image_gets_its_true_type_and_a_refused_one_is_left_out)
{
    static const char *const images[][2] = {
        {"/9j/4A==", "image/jpeg"}, {"R0lGODlh", "image/gif"}, {"UklGRgAAAABXRUJQ", "image/webp"}};
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        const char *prompt = pooled_text(
            "{'role':'user','id':'m','content':[{'type':'image','mimeType':'x','data':'%s'}]}", images[i][0]);
        json_t *content = json_get(json_array_get(repaired(prompt, NULL), 0), "content");
        expect_text(json_get_string(json_array_get(content, 0), "mimeType"), images[i][1]);
        expect_text(texts_of(repaired(prompt, "{'m':1}")),
                    "[An image was left out, because the model cannot take it.]");
    }
}

Test(repair, an_image_that_is_spoiled_past_its_start_is_left_out_and_a_wrapped_one_is_unwrapped)
{
    const char *shape =
        "{'role':'user','content':[{'type':'image','mimeType':'image/gif','data':'R0lGODlhAAAAAAAA%s'}]}";
    expect_text(texts_of(repaired(pooled_text(shape, "A?AA"), NULL)),
                "[An image was left out, because the model cannot take it.]");
    json_t *content =
        json_get(json_array_get(repaired(pooled_text(shape, "\\r\\nAAAA\\n"), NULL), 0), "content");
    expect_text(json_get_string(json_array_get(content, 0), "data"), "R0lGODlhAAAAAAAAAAAA");
}
