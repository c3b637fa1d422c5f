#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "base/diff.h"
#include "seeded.h"

static const char unended[] = "\\ No newline at end of file\n";

static char *hunks_of(const char *old, const char *new)
{
    struct buf hunks = {0};
    diff_append_hunks(&hunks, (struct span){old, strlen(old)}, (struct span){new, strlen(new)},
                      (struct diff_form){0});
    return buf_take(&hunks);
}

static size_t line_length(const char *text)
{
    size_t length = strcspn(text, "\n");
    return length + (text[length] == '\n');
}

struct patching {
    const char *old, *hunks;
    size_t old_line, new_line; /* how many are done */
    struct buf made;
};

/* Reads " -START,COUNT" or " +START,COUNT", and gives the number of lines before the range. */
static size_t read_range(const char **at, size_t *count)
{
    char *end;
    size_t start = strtoul(*at + 2, &end, 10);
    *count = strtoul(end + 1, &end, 10);
    *at = end;
    return start - (*count > 0);
}

static void apply_line(struct patching *p)
{
    char mark = *p->hunks;
    const char *line = p->hunks + 1;
    size_t length = line_length(line);
    p->hunks = line + length;
    if (str_starts(p->hunks, unended))
        p->hunks += strlen(unended), length--;
    if (mark != '+') {
        cr_assert(line_length(p->old) == length && memcmp(p->old, line, length) == 0, "the old text differs");
        p->old += length, p->old_line++;
    }
    if (mark != '-')
        buf_add(&p->made, line, length), p->new_line++;
}

/* As strict as `patch` with no fuzz: every position, count and line of context must be right. */
static void apply_hunk(struct patching *p)
{
    cr_assert(str_starts(p->hunks, "@@ -"));
    const char *at = p->hunks + 2;
    size_t old_count, new_count;
    size_t old_start = read_range(&at, &old_count), new_start = read_range(&at, &new_count);
    for (; p->old_line < old_start; p->old_line++, p->new_line++) {
        buf_add(&p->made, p->old, line_length(p->old));
        p->old += line_length(p->old);
    }
    cr_assert(p->old_line == old_start && p->new_line == new_start, "a hunk is out of place");
    for (p->hunks += line_length(p->hunks); *p->hunks && *p->hunks != '@';)
        apply_line(p);
    cr_assert(p->old_line == old_start + old_count && p->new_line == new_start + new_count,
              "a count is wrong");
}

static bool hunks_give_the_new_text(const char *old, const char *new)
{
    AUTO_FREE char *hunks = hunks_of(old, new);
    struct patching p = {.old = old, .hunks = hunks};
    while (*p.hunks)
        apply_hunk(&p);
    buf_puts(&p.made, p.old);
    AUTO_FREE char *made = buf_take(&p.made);
    return str_equal(made, new) && !*hunks == str_equal(old, new);
}

Test(diff, applying_the_hunks_gives_the_new_text)
{
    static const char *const pieces[] = {"a\n", "b\n", "c\n", "\n", "-\n", "@@ d\r\n", "é\n", "e", unended};
    for (size_t round = 0; round < seeded_rounds(2000, 200000); round++) {
        seeded_start(round);
        AUTO_BUF struct buf old = {0};
        AUTO_BUF struct buf new = {0};
        size_t rarity = 2 + seeded_below(20);
        for (size_t lines = seeded_below(60); lines--;) {
            const char *piece = SEEDED_PICK(pieces);
            buf_puts(&old, seeded_one_in(rarity) ? "" : piece);
            buf_puts(&new, seeded_one_in(rarity) ? "" : piece);
        }
        cr_assert(hunks_give_the_new_text(buf_text(&old), buf_text(&new)), "round %zu", round);
    }
}

Test(diff, a_change_too_large_to_compare_still_applies)
{
    AUTO_BUF struct buf old = {0};
    AUTO_BUF struct buf new = {0};
    for (int line = 0; line < 3000; line++) {
        buf_printf(&old, "%d\n", line);
        buf_printf(&new, "%d\n", line % 2 ? line : -line - 1);
    }
    cr_expect(hunks_give_the_new_text(buf_text(&old), buf_text(&new)));
}

Test(diff, distant_changes_get_a_hunk_each_with_three_lines_of_context)
{
    AUTO_FREE char *hunks = hunks_of("a\n1\n2\n3\n4\n5\n6\n7\nb\n", "A\n1\n2\n3\n4\n5\n6\n7\n");
    cr_expect_str_eq(hunks, "@@ -1,4 +1,4 @@\n-a\n+A\n 1\n 2\n 3\n@@ -6,4 +6,3 @@\n 5\n 6\n 7\n-b\n");
}
