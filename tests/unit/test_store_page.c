#include <string.h>

#include "sample_store.h"

static json_t *ids; /* of a, b, c, ... */

/* Revision 1: a b c d. Revision 2: a b. Revision 3: a b e f g, and h, a summary that keeps from f. Revision 4
 * adds i, which the model does not see, and j. */
static void open_history(void)
{
    sample_open();
    ids = sample_append(chat_of("a b c d"));
    sample_save(chat_of("a b"));
    json_array_extend(ids, sample_append(pooled_json("[{'role':'user','content':'e'},{'role':'user','content'"
                                                     ":'f','id':'f'},{'role':'user','content':'g'},"
                                                     "{'role':'summary','content':'h','keepFrom':'f'}]")));
    json_array_extend(
        ids, sample_append(pooled_json(
                 "[{'role':'user','content':'i','audience':['user']},{'role':'user','content':'j'}]")));
}

TestSuite(page, .init = open_history, .fini = sample_remove, .timeout = 60);

/* The texts, and "+" if there are more. */
static const char *page_of(enum store_view view, int64_t revision, int from, char anchor, int64_t limit)
{
    struct page_query query = {view, revision, limit, from,
                               anchor ? id_at(ids, (size_t)(anchor - 'a')) : NULL};
    json_t *page = pooled(store_read_page(the.store, "s", &query, &the.err));
    if (!page)
        return the.err.kind == ERR_NOT_FOUND ? "not found" : the.err.text;
    return pooled_text("%s%s", texts_of(json_get(page, "messages")),
                       json_get_bool(page, "hasMore") ? "+" : "");
}

static const char *slice(const char *letters, int low, int high, bool has_more)
{
    AUTO_BUF struct buf text = {0};
    for (int i = low; i < high; i++)
        buf_printf(&text, i > low ? " %c" : "%c", letters[i]);
    return pooled_text("%s%s", buf_text(&text), has_more ? "+" : "");
}

static int clamp(int value, int high)
{
    return value < 0 ? 0 : value > high ? high : value;
}

static void expect_every_page(enum store_view view, int64_t revision, const char *letters)
{
    const int count = (int)strlen(letters);
    for (int limit = 1; limit <= count + 1; limit++) {
        expect_text(page_of(view, revision, PAGE_FIRST, 0, limit),
                    slice(letters, 0, clamp(limit, count), limit < count));
        expect_text(page_of(view, revision, PAGE_LATEST, 0, limit),
                    slice(letters, clamp(count - limit, count), count, limit < count));
        for (int at = 0; at < count; at++) {
            expect_text(page_of(view, revision, PAGE_AFTER, letters[at], limit),
                        slice(letters, at + 1, clamp(at + 1 + limit, count), at + 1 + limit < count));
            expect_text(page_of(view, revision, PAGE_BEFORE, letters[at], limit),
                        slice(letters, clamp(at - limit, count), at, at > limit));
            int low = clamp(at - limit / 2, clamp(count - limit, count));
            expect_text(page_of(view, revision, PAGE_AROUND, letters[at], limit),
                        slice(letters, low, clamp(low + limit, count), limit < count));
        }
    }
    for (const char *absent = "abcdefghij"; *absent; absent++)
        if (!strchr(letters, *absent))
            expect_text(page_of(view, revision, PAGE_AROUND, *absent, 3), "not found");
}

Test(page, every_anchor_and_limit_cuts_the_right_part_of_each_view_at_each_revision)
{
    static const char *const views[][3] = {{"", "", ""},
                                           {"abcd", "abcd", "abcd"},
                                           {"ab", "ab", "abcd"},
                                           {"abefgh", "hfg", "abcdefgh"},
                                           {"abefghij", "hfgj", "abcdefghij"}};
    for (int64_t revision = 0; revision <= 4; revision++)
        for (enum store_view view = VIEW_TRANSCRIPT; view <= VIEW_AUDIT; view++)
            expect_every_page(view, revision, views[revision][view]);
    expect_text(page_of(VIEW_TRANSCRIPT, 5, PAGE_FIRST, 0, 9), "not found");
}

Test(page, the_audit_view_lists_a_restored_message_once_and_says_what_is_live)
{
    must(history_restore(the.session, 1, "restore", CURRENT_REVISION, &the.err));
    json_t *audit = view_of("s", VIEW_AUDIT, CURRENT_REVISION);
    expect_text(texts_of(audit), "a b c d e f g h i j");
    json_each(audit, i, message)
        cr_expect_eq(json_get_bool(message, "live"), i < 4);
    cr_expect_not(json_get_bool(json_array_get(view_of("s", VIEW_AUDIT, 2), 2), "live"));
}

Test(page, ends_early_at_16_mib_but_never_empty)
{
    AUTO_FREE char *large = memset(xzalloc(17 * 1024 * 1024 + 1), 'x', 17 * 1024 * 1024);
    json_array_extend(ids, sample_append(pooled(json_pack("[{s:s,s:s,s:{s:s}}]", "role", "user", "content",
                                                          "k", "_meta", "pad", large))));
    expect_text(page_of(VIEW_TRANSCRIPT, CURRENT_REVISION, PAGE_AFTER, 'i', 9), "j+");
    expect_text(page_of(VIEW_TRANSCRIPT, CURRENT_REVISION, PAGE_AROUND, 'k', 9), "k+");
}

Test(page, prompts_and_revisions_come_newest_first)
{
    json_t *prompts = pooled(store_read_prompts(the.store, "s", 2, &the.err));
    cr_assert_eq(json_array_size(prompts), 2);
    cr_expect_eq(json_get_int(json_array_get(prompts, 1), "position", 0), 6);

    json_t *revisions = pooled(store_read_revisions(the.store, "s", 3, 1, &the.err));
    json_object_del(json_array_get(revisions, 0), "createdAt");
    expect_json(revisions, "[{'revision':2,'cause':'save','messageCount':2,'kept':2}]");
}

Test(page, views_have_names)
{
    enum store_view view;
    cr_expect(store_parse_view("audit", &view) && view == VIEW_AUDIT);
    cr_expect_not(store_parse_view("Audit", &view));
}
