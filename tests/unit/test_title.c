/* Titles that tell sessions apart. */
#include <criterion/criterion.h>

#include "message/message.h"
#include "pool.h"

TestSuite(title, .fini = pool_drain);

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
