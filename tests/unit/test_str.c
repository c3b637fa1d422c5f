#include <criterion/criterion.h>

#include "base/str.h"

Test(str, a_listed_word_is_a_whole_one)
{
    static const char words[] = "git  go gofmt";
    cr_expect(str_is_listed("git", words));
    cr_expect(str_is_listed("go", words));
    cr_expect(str_is_listed("gofmt", words));

    const char *const others[] = {"gi", "gits", "fmt", "Git", "go gofmt", "go ", " ", "", NULL};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_not(str_is_listed(others[i], words), "word %zu", i);
}
