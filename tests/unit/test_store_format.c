/* A store that format 1 wrote, which every later version must open. */
#include <stdio.h>
#include <string.h>

#include "old_store.h"
#include "store/maintenance.h"
#include "store/search/search.h"

static void open_fixture(void)
{
    const char *path = scratch_path("format-1.db");
    old_store_from_fixture(path, 1);
    must(the.store = store_open(path, 0, &the.err));
    must(the.session = session_open(the.store, "main", &the.err));
}

TestSuite(format_1, .init = open_fixture, .fini = sample_remove, .timeout = 60);

static const char *ids_in(const json_t *objects, const char *key)
{
    AUTO_BUF struct buf ids = {0};
    json_each(objects, i, object)
        buf_printf(&ids, "%s%s", i ? " " : "", json_get_string(object, key));
    return pooled_text("%s", buf_text(&ids));
}

static const char *search(const char *text)
{
    struct search_query query = {.text = text, .length = strlen(text), .session_id = "main", .limit = 10};
    return ids_in(pooled(store_search(the.store, &query, &the.err)), "messageId");
}

Test(format_1, every_view_and_revision_reads_as_it_was_saved)
{
    json_t *transcript = view_of("main", VIEW_TRANSCRIPT, CURRENT_REVISION);
    expect_text(ids_in(transcript, "id"), "m1 m2 m3 m4 m6 m7");
    expect_text(ids_in(view_of("main", VIEW_MODEL, CURRENT_REVISION), "id"), "m7 m6");
    expect_text(ids_in(view_of("main", VIEW_AUDIT, CURRENT_REVISION), "id"), "m1 m2 m3 m4 m5 m6 m7");
    expect_text(ids_in(view_of("main", VIEW_TRANSCRIPT, 4), "id"), "m1 m2 m3 m4 m5");
    expect_text(ids_in(view_of("fork", VIEW_TRANSCRIPT, CURRENT_REVISION), "id"), "m1 m2 m3 m4");
    const json_t *image = json_array_get(json_get(json_array_get(transcript, 0), "content"), 1);
    cr_expect(str_starts(json_get_string(image, "data"), "iVBORw0KGgo"));
    expect_text(json_get_string(json_array_get(transcript, 1), "reasoning"), "The style sheet sets it.");
    expect_json(json_get(json_array_get(transcript, 3), "reactions"), "[{'author':'user','emoji':'👍'}]");
}

Test(format_1, all_that_stands_beside_the_messages_is_there)
{
    const struct session_info *info = session_info(the.session);
    expect_text(info->title, "Why is the café logo red?");
    expect_json(info->settings, "{'mode':'edit'}");
    cr_expect(info->input_tokens == 120 && info->output_tokens == 30 && info->cost == 0.25);
    expect_json(pooled(store_read_pin(the.store, "main", &the.err)), "{'system':'Be brief.','tools':[]}");
    expect_json(pooled(store_list_refusals(the.store, "fork", &the.err)), "[{'messageId':'m1','kinds':1}]");
    expect_json(pooled(store_find_external(the.store, "main", "first", &the.err)), "'m1'");
    expect_text(ids_in(pooled(store_read_plan(the.store, "main", &the.err)), "content"), "Recolour");

    json_t *change = json_array_get(pooled(store_read_file_changes(the.store, "m2", &the.err)), 0);
    AUTO_BUF struct buf before = {0};
    must(store_read_blob(the.store, json_get_string(change, "before"), &before, &the.err));
    expect_text(before.data, "red");

    AUTO_SESSION struct session *delegate = session_open(the.store, "delegate", &the.err);
    must(delegate && session_settle(delegate, &the.err));
    expect_text(texts_of(view_of("delegate", VIEW_TRANSCRIPT, CURRENT_REVISION)),
                "Find other logos. The mode is plan. There are two");
}

Test(format_1, it_checks_clean_is_searchable_and_takes_another_save)
{
    expect_text(failed_checks(), "");
    expect_text(search("CAFE"), "m1");
    expect_text(search("purple"), "m5");
    expect_text(search("日本"), "m6");
    json_t *ids = sample_append(chat_of("turquoise"));
    expect_text(search("turquoise"), id_at(ids, 0));
    cr_expect_eq(session_info(the.session)->revision, 7);
    expect_text(failed_checks(), "");
}

Test(format_1, it_can_be_recovered)
{
    sample_close();
    const char *path = scratch_path("moved.db"), *target = scratch_path("new.db");
    cr_assert_eq(rename(scratch_path("format-1.db"), path), 0);
    must(pooled(store_recover(&(struct recovery){path, NULL, target, no_progress}, &the.err)));
    cr_expect(json_equal(everything_in(path), everything_in(target)));
}
