/* Titles that tell sessions apart. */
#include "sample_store.h"

TestSuite(title, .init = sample_open, .fini = sample_remove);

static const char *title_of(const char *prompt)
{
    AUTO_FREE char *title = message_title(pooled(message_new(ROLE_USER, prompt)));
    return pooled_text("%s", title);
}

Test(title, an_opening_that_many_prompts_share_is_skipped)
{
    expect_text(title_of("Implement the following plan:\n\n# Plan: Round prices\n\n## Context\nIt is off."),
                "Plan: Round prices");
    expect_text(title_of("Implement the following plan:\r\n1. Round"), "1. Round");
    expect_text(title_of("<context a=1>\nLinux\n</context>\n## Task:\nRound prices"), "Round prices");
    expect_text(title_of("You are a careful reviewer. Be brief.\n\nReview cart.c"), "Review cart.c");
    expect_text(title_of("You are an expert in C. Review cart.c"), "Review cart.c");
}

Test(title, words_that_only_look_like_one_stay)
{
    static const char *const prompts[] = {"Implement the following plan:",
                                          "<b>Total</b> is not bold",
                                          "<rules>Be brief</rules>",
                                          "You are a day late.",
                                          "#12 fails",
                                          "#"};
    for (size_t i = 0; i < COUNT_OF(prompts); i++)
        expect_text(title_of(prompts[i]), prompts[i]);
    expect_text(title_of("This fails:\nmake test"), "This fails: make test");
}

static const char *title_of_new_session(const char *cwd, const char *prompt)
{
    static int count;
    AUTO_SESSION struct session *session = sample_new_session(pooled_text("t%d", count++), cwd);
    must(session_add(session, pooled(message_new(ROLE_USER, prompt)), "prompt", &the.err));
    return pooled_text("%s", session_info(session)->title);
}

Test(title, sessions_of_a_folder_that_open_alike_are_named_by_where_they_differ)
{
    const char *rules = "Follow the rules in the handbook, and keep every change small.";
    const char *first = pooled_text("%s Fix the cart.", rules),
               *second = pooled_text("%s Fix the prices.", rules);
    expect_text(title_of_new_session("/shop", first), first);
    expect_text(title_of_new_session("/shop", second), "Fix the prices.");
    expect_text(title_of_new_session("/shop", "Follow the rules in the handbook, and keep the tests."),
                "…keep the tests.");
    expect_text(title_of_new_session("/shop", first), first);
    cr_expect(str_starts(title_of_new_session("/blog", second), rules));
}
