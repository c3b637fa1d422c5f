/* Our JSON reading and writing, held against jansson's. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/json_span.h"
#include "base/utf8.h"
#include "pool.h"
#include "seeded.h"

enum { LENIENT = JSON_DECODE_ANY | JSON_ALLOW_NUL };

TestSuite(json, .fini = pool_drain, .timeout = 120);

static json_t *random_value(int depth)
{
    static const double reals[] = {0.1, -0.0, 5.0, 1e21, 1.0 / 3, 5e-324, 1.7976931348623157e308};
    static const json_int_t integers[] = {0, -1, 42, INT64_MAX, INT64_MIN};
    AUTO_BUF struct buf text = {0};
    size_t kind = seeded_below(depth ? 8 : 4);
    if (kind == 0)
        return seeded_one_in(3) ? json_null() : json_boolean(seeded_one_in(2));
    if (kind == 1)
        return seeded_one_in(2) ? json_real(SEEDED_PICK(reals)) : json_integer(SEEDED_PICK(integers));
    if (kind < 4) {
        seeded_append_text(&text, 8);
        return json_text_of(&text);
    }
    json_t *container = kind < 6 ? json_array() : json_object();
    for (size_t count = seeded_below(5); count; count--) {
        buf_clear(&text);
        seeded_append_text(&text, 3);
        if (json_is_array(container))
            json_array_append_new(container, random_value(depth - 1));
        else
            json_put(container, buf_text(&text), random_value(depth - 1));
    }
    return container;
}

static char *random_layout(const json_t *value)
{
    static const size_t layouts[] = {0, JSON_COMPACT, JSON_INDENT(2), JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH};
    return json_dumps(value, JSON_ENCODE_ANY | SEEDED_PICK(layouts));
}

Test(json, jansson_reads_back_what_we_write_and_we_read_what_it_writes)
{
    for (size_t round = 0; round < seeded_rounds(500, 100000); round++) {
        seeded_start(round);
        json_auto_t *value = random_value(3);
        AUTO_FREE char *ours = json_encode(value);
        AUTO_FREE char *theirs = random_layout(value);
        json_auto_t *their_reading = json_loads(ours, LENIENT, NULL);
        json_auto_t *our_reading = json_parse(theirs, strlen(theirs), NULL);
        cr_assert(json_equal(their_reading, value) && json_equal(our_reading, value), "round %zu: %s", round,
                  ours);
        cr_assert(!strchr(ours, '\n') && !strstr(ours, "\xe2\x80\xa8"), "round %zu", round);
    }
}

Test(json, the_second_try_changes_nothing_but_what_jansson_refused)
{
    for (size_t round = 0; round < seeded_rounds(500, 100000); round++) {
        seeded_start(round);
        json_auto_t *value = random_value(3);
        AUTO_FREE char *good = random_layout(value);
        AUTO_FREE char *text = xasprintf("[%s,\"\\ud83d\",%s]", good, good);
        json_auto_t *parsed = json_parse(text, strlen(text), NULL);
        json_auto_t *expected = json_pack("[O,s,O]", value, UTF8_REPLACEMENT, value);
        cr_assert(json_equal(parsed, expected), "round %zu: %s", round, text);
    }
}

/* Builds a value from spans alone. */
static json_t *rebuild(struct span text)
{
    AUTO_BUF struct buf string = {0};
    if (span_append_text(&string, text))
        return json_text_of(&string);
    struct span_cursor cursor = span_enter(text);
    if (!cursor.at)
        return json_loadb(text.start, text.length, LENIENT, NULL);
    json_t *container = cursor.in_object ? json_object() : json_array();
    for (struct span key, value; span_next(&cursor, &key, &value);) {
        buf_clear(&string);
        if (cursor.in_object && span_append_text(&string, (struct span){key.start - 1, key.length + 2}))
            json_put(container, buf_text(&string), rebuild(value));
        else
            json_array_append_new(container, rebuild(value));
    }
    return container;
}

Test(json, spans_find_what_jansson_parses_and_stay_inside_broken_text)
{
    for (size_t round = 0; round < seeded_rounds(500, 100000); round++) {
        seeded_start(round);
        json_auto_t *value = random_value(3);
        AUTO_FREE char *text = random_layout(value);
        json_auto_t *rebuilt = rebuild((struct span){text, strlen(text)});
        cr_assert(json_equal(rebuilt, value), "round %zu: %s", round, text);

        /* Exactly as long as its allocation, so that the sanitizer sees one byte too many. */
        size_t length = 1 + seeded_below(strlen(text));
        AUTO_FREE char *broken = memcpy(xmalloc(length), text, length);
        broken[seeded_below(length)] = SEEDED_PICK("\"\\{}[]:,u\xff");
        json_decref(rebuild((struct span){broken, length}));
        json_auto_t *strict = json_loadb(broken, length, LENIENT, NULL);
        json_auto_t *ours = json_parse(broken, length, NULL);
        /* jansson skips a NUL after a number or a word, which is no JSON. */
        cr_assert(!strict || json_equal(ours, strict) || memchr(broken, '\0', length), "round %zu", round);
    }
}

Test(json, what_real_peers_send_is_forgiven)
{
    expect_json(pooled_json("['\\ude00\\ud83d\\ude00\\ud83d','\\\\ud83d','\xe6\x97']"),
                "['\ufffd😀\ufffd','\\\\ud83d','\ufffd\ufffd']");
    expect_json(pooled_json(UTF8_BOM "{'\\u0000' :'\\u0000'}"), "{'\ufffd':'\\u0000'}");
    expect_json(pooled_json("[100000000000000000000,-1,0.1]"), "[1e+20,-1,0.1]");
}

Test(json, a_mistake_names_its_line_and_too_much_nesting_its_limit)
{
    struct error err;
    cr_expect(!json_parse("[1,\n]", 5, &err) && err.kind == ERR_PARSE && err.number == 2);
    cr_expect(!json_parse(NULL, 0, &err) && err.kind == ERR_PARSE);

    char deep[2 * (JSON_DEPTH_LIMIT + 1)];
    memset(deep, '[', sizeof deep / 2);
    memset(deep + sizeof deep / 2, ']', sizeof deep / 2);
    cr_expect(!json_parse(deep, sizeof deep, &err) && err.kind == ERR_TOO_LARGE &&
              err.number == JSON_DEPTH_LIMIT);
    json_t *deepest = pooled(json_parse(deep + 1, sizeof deep - 2, &err));
    AUTO_BUF struct buf out = {0};
    cr_expect(json_append(&out, deepest));
    cr_expect_not(json_append(&out, pooled(json_pack("[O]", deepest))));
}

Test(json, a_member_is_read_only_as_what_it_is)
{
    json_t *object = pooled_json("{'cut':'a\\u0000b','null':null,'five':5.0,'half':0.5,'huge':1e19}");
    cr_expect(!json_get_string(object, "cut") && !json_get(object, "null") && !json_get(NULL, "any"));
    cr_expect_eq(json_get_int(object, "five", -1), 5);
    cr_expect(json_get_int(object, "half", -1) == -1 && json_get_int(object, "huge", -1) == -1);
}
