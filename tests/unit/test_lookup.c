#include <string.h>

#include "sample_store.h"
#include "turn/lookup.h"

TestSuite(lookup, .init = sample_open, .fini = sample_remove, .timeout = 60);

enum { MOST_BYTES = 32 * 1024 };

static const char *read_at(const char *place)
{
    AUTO_BUF struct buf text = {0};
    const struct lookup_reader reader = {.store = the.store, .is_model = true, .cwd = "/work"};
    must(lookup_read(&text, &reader, pooled_json("{'session_id':'s'%s}", place), &the.err) == LOOKUP_READ);
    cr_expect_lt(text.length, MOST_BYTES);
    return pooled_text("%s", text.data);
}

static const char *command(const char *line)
{
    AUTO_BUF struct buf text = {0};
    const struct lookup_reader reader = {.store = the.store, .is_model = true};
    return pooled_text("%s",
                       lookup_command(&text, reader, "/else", line, &the.err) ? text.data : the.err.text);
}

#define expect_part(text, part) cr_expect(strstr(text, part), "no '%s' in %.2000s", part, text)

Test(lookup, a_hit_deep_in_a_long_message_names_an_offset_that_shows_it)
{
    json_t *messages = pooled(json_array());
    for (int i = 0; i < 21; i++)
        json_array_append_new(messages, message_new(ROLE_USER, pooled_text("%050000d %s %020000d", i,
                                                                           i == 10 ? "zebra" : "é", i)));
    const char *id = id_at(sample_append(messages), 10);
    expect_part(command("zebra"), pooled_text("message %s at offset 49001: ", id));
    const char *start = read_at(pooled_text(",'message_id':'%s'", id));
    expect_part(start, "read on at offset 12000]");
    cr_expect_null(strstr(start, "zebra"));
    expect_part(read_at(pooled_text(",'message_id':'%s','offset':49001", id)), "zebra");
    expect_part(read_at(pooled_text(",'message_id':'%s','offset':9000000000000000000", id)),
                "[from offset 70007 of 70007]");
}

Test(lookup, a_set_aside_hit_is_read_among_its_old_neighbours)
{
    const char *id = id_at(sample_append(chat_of("question answer")), 0);
    sample_save(chat_of("other"));
    expect_part(read_at(pooled_text(",'message_id':'%s'", id)), ", set aside]\nanswer");
}

Test(lookup, the_outline_of_a_long_session_keeps_its_start_and_its_end)
{
    json_t *messages = pooled(json_array());
    for (int i = 0; i < 200; i++)
        json_array_append_new(
            messages, message_new(i % 2 ? ROLE_ASSISTANT : ROLE_USER, pooled_text("<%d> %02000d", i, 0)));
    sample_append(messages);
    const char *outline = read_at("");
    static const char *const parts[] = {": <0>", ": <29>", "[40 turns left out", ": <110>", ": <199>"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        expect_part(outline, parts[i]);
}

Test(lookup, the_command_takes_filters_before_its_words)
{
    sample_append(chat_of("zebra"));
    expect_part(command("--agent stet --after 1d zebra"), ": zebra");
    expect_part(command("--zebra"), ": zebra");
    static const char *const missing[] = {"--here", "--agent codex", "--before 1d", "--file a.c"};
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        expect_part(command(pooled_text("%s zebra", missing[i])), "Nothing in the history");
    expect_part(command("--after soon zebra"), "`after` takes an age");
    expect_part(command("--agent zebra"), "takes the words");
}
