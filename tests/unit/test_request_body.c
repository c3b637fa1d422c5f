/* A request that builds on the last one is the request that would have been written afresh. */
#include <criterion/criterion.h>

#include "base/digest.h"
#include "hard_history.h"
#include "message/message.h"
#include "message/repair.h"
#include "pool.h"
#include "provider/optional.h"
#include "seeded.h"

TestSuite(request_body, .fini = pool_drain, .timeout = 300);

static void change_at_random(json_t *context, json_t *refusals)
{
    for (size_t count = seeded_one_in(8) ? seeded_below(4) : 0; count && json_array_size(context); count--)
        json_array_remove(context, json_array_size(context) - 1);
    for (size_t count = seeded_below(4); count; count--) {
        json_t *message = hard_message(seeded_one_in(30));
        json_put(message, "id", json_sprintf("m%zu", json_array_size(context)));
        json_array_append_new(context, message);
    }
    if (seeded_one_in(8))
        json_put(refusals, pooled_text("m%zu", seeded_below(8)), json_integer((int)seeded_below(8)));
}

Test(request_body, building_on_the_last_request_changes_no_byte)
{
    static const struct api *const apis[] = {&chat_api, &anthropic_api, &responses_api};
    static const enum api_dialect dialects[] = {DIALECT_PLAIN, DIALECT_MISTRAL, DIALECT_DEEPSEEK};
    for (size_t round = 0; round < seeded_rounds(100, 20000); round++, pool_drain()) {
        seeded_start(round);
        json_t *context = pooled(json_array()), *refusals = pooled(json_object());
        struct repair *repair = repair_new();
        struct request_body *body = request_body_new();
        const struct api *api = SEEDED_PICK(apis);
        struct facts facts = facts_guess("model", false);
        struct model_request asked = {.model = HARD_MODEL, .system = "rules"};
        struct api_request request = {.asked = &asked, .model = "model", .facts = &facts};
        for (int step = 0; step < 12; step++) {
            change_at_random(context, refusals);
            if (seeded_one_in(12))
                facts.refused_fields = (unsigned)seeded_below(1U << OPTIONAL_COUNT);
            request.dialect = seeded_one_in(12) ? SEEDED_PICK(dialects) : request.dialect;
            asked.system = seeded_one_in(12) ? pooled_text("rule%d", step % 10) : asked.system;
            asked.model = seeded_one_in(12) ? "another/model" : asked.model;

            AUTO_BUF struct buf built = {0}, fresh = {0};
            asked.messages = repair_context(repair, context, refusals, asked.model);
            append_request(&built, body, api, &request);
            asked.messages = pooled(repair_afresh(context, refusals, asked.model));
            append_request(&fresh, NULL, api, &request);
            cr_assert_str_eq(built.data, fresh.data, "round %zu, step %d", round, step);
        }
        request_body_free(body);
        repair_free(repair);
    }
}

static json_t *prompt_with_image(size_t size)
{
    AUTO_BUF struct buf bytes = {0}, text = {0};
    buf_puts(&bytes, "GIF89a");
    while (bytes.length < size)
        buf_putc(&bytes, (char)seeded_below(256));
    base64_append(&text, bytes.data, bytes.length);
    return json_pack("{s:s,s:[{s:s,s:o,s:s}]}", "role", "user", "content", "type", "image", "data",
                     json_text_of(&text), "mimeType", "image/gif");
}

Test(request_body, an_image_is_repaired_once_and_never_copied)
{
    json_t *context = pooled(json_pack("[o]", prompt_with_image(100000)));
    const json_t *data = json_get(json_array_get(json_get(json_array_get(context, 0), "content"), 0), "data");
    struct repair *repair = repair_new();
    const json_t *first =
        pooled(json_ref(json_array_get(repair_context(repair, context, NULL, HARD_MODEL), 0)));
    json_array_append_new(context, message_new(ROLE_USER, "and now?"));
    const struct model_request asked = {.messages = repair_context(repair, context, NULL, HARD_MODEL)};
    cr_expect_eq(json_array_get(asked.messages, 0), first);

    const struct api *const apis[] = {&chat_api, &anthropic_api, &responses_api};
    const struct facts facts = facts_guess("model", false);
    for (size_t i = 0; i < COUNT_OF(apis); i++) {
        struct request_body *body = request_body_new();
        request_body_write(body, apis[i], &(struct api_request){&asked, "model", .facts = &facts});
        const struct rope *bytes = request_body_bytes(body);
        cr_expect_lt(bytes->text.length, 1000);
        cr_expect(bytes->count == 1 && bytes->strings[0].value == data);
        request_body_free(body);
    }
    repair_free(repair);
}

Test(request_body, a_rope_reads_the_same_in_pieces_of_any_size)
{
    for (size_t round = 0; round < seeded_rounds(200, 20000); round++, pool_drain()) {
        seeded_start(round);
        CLEANUP(rope_free) struct rope rope = {0};
        AUTO_BUF struct buf expected = {0}, read = {0};
        for (size_t piece = seeded_below(8); piece; piece--) {
            const char *text = pooled_text("%.*s", (int)seeded_below(10), &"abcdefghijklmnopq"[piece]);
            buf_puts(&expected, text);
            if (seeded_one_in(2))
                rope_add_string(&rope, pooled(json_string(text)));
            else
                buf_puts(&rope.text, text);
        }
        for (size_t count = 1; count; buf_advance(&read, count)) {
            const size_t size = 1 + seeded_below(12);
            count = rope_read(&rope, read.length, buf_reserve(&read, size), size);
        }
        cr_assert_str_eq(buf_text(&read), buf_text(&expected), "round %zu", round);
        cr_assert_eq(rope_length(&rope), expected.length);
    }
}

Test(request_body, base64_that_ends_in_a_nul_and_other_bytes_is_not_plain)
{
    static const char text[] = "AAAA\0\"}]";
    cr_expect_not(base64_is_plain(text, sizeof text - 1));
}

Test(request_body, base64_is_plain_exactly_if_it_comes_back_from_decoding)
{
    for (size_t round = 0; round < seeded_rounds(5000, 500000); round++) {
        seeded_start(round);
        AUTO_BUF struct buf text = {0}, bytes = {0}, again = {0};
        for (size_t count = 4 * seeded_below(4) + seeded_one_in(8); count; count--)
            buf_putc(&text, "AAQQgw/b==\n\""[seeded_below(12)]);
        const bool decodes = base64_append_decoded(&bytes, buf_text(&text), text.length);
        base64_append(&again, buf_text(&bytes), bytes.length);
        cr_assert_eq(base64_is_plain(buf_text(&text), text.length),
                     decodes && str_equal(buf_text(&again), buf_text(&text)), "%s", buf_text(&text));
    }
}
