/* A store that format 2 wrote, which every later version must open. */
#include <string.h>

#include "old_store.h"
#include "store/natives.h"
#include "store/search/search.h"
#include "store/upkeep/batches.h"

static const char *fixture_path;

static void open_fixture(void)
{
    old_store_from_fixture(fixture_path = scratch_path("format-2.db"), 2);
    must(the.store = store_open(fixture_path, 0, &the.err));
    must(the.session = session_open(the.store, "main", &the.err));
}

TestSuite(format_2, .init = open_fixture, .fini = sample_remove, .timeout = 60);

static const char *best_hit(const char *text)
{
    const struct search_query query = {.text = text, .length = strlen(text), .limit = 1, .match = MATCH_BEST};
    return json_get_string(json_array_get(pooled(store_search(the.store, &query, &the.err)), 0), "messageId");
}

/* The check compares each fingerprint and each indexed word with what this version would make. */
Test(format_2, it_checks_clean_and_all_of_it_reads)
{
    expect_text(failed_checks(), "");
    const json_t *transcript = view_of("main", VIEW_TRANSCRIPT, CURRENT_REVISION);
    cr_expect(str_starts(texts_of(transcript),
                         "Why does getLogoColour return red? The style sheets were overriding it. Edited"));
    expect_json(json_get(json_array_get(transcript, 1), "reactions"), "[{'author':'user','emoji':'👍'}]");
    expect_json(pooled(store_read_refusals(the.store, "main", "local/small", &the.err)), "{'n1':1}");
    cr_expect(str_starts(json_get_string(pooled(store_read_pin(the.store, "main", &the.err)), "system"),
                         "Be brief."));
    expect_json(pooled(store_read_natives(the.store, "main", &the.err)),
                "[{'nativeId':'theirs','agent':'other','sessionId':'main','revision':1,'state':{}}]");
    expect_text(best_hit("override"), "n2");
    expect_text(best_hit("colour"), "n1");

    const json_t *change = json_array_get(pooled(store_read_file_changes(the.store, "n2", &the.err)), 0);
    AUTO_BUF struct buf after = {0};
    must(store_read_blob(the.store, json_get_string(change, "after"), &after, &the.err));
    cr_expect(strstr(after.data, ".logo { color: blue; }") &&
              json_get_int(change, "afterMode", 0) == 0100755);
}

Test(format_2, it_has_the_tables_of_a_new_store_and_takes_saves_and_a_delete)
{
    const char *schema = "SELECT s.name, c.name, c.type FROM sqlite_schema s LEFT JOIN "
                         "pragma_table_info(s.name) c ORDER BY 1, cid";
    const char *tables = sample_sql(schema);
    sample_save(view_of("main", VIEW_TRANSCRIPT, CURRENT_REVISION));
    cr_expect_eq(session_info(the.session)->revision, 1);
    sample_append(chat_of("more"));
    must(session_delete(the.session, &the.err) && store_sweep(the.store, no_progress, &the.err));
    expect_text(failed_checks(), "");
    sample_close();
    sample_open();
    expect_text(sample_sql(schema), tables);
}

Test(format_2, it_can_be_recovered_with_the_ids_of_other_agents)
{
    const char *natives = sample_sql("SELECT * FROM natives");
    sample_close();
    const struct recovery recovery = {
        .damaged = scratch_path("copy.db"), .target = scratch_path("new.db"), .progress = no_progress};
    AUTO_BUF struct buf bytes = bytes_of(fixture_path);
    write_bytes(recovery.damaged, &bytes);
    must(pooled(store_recover(&recovery, &the.err)));
    cr_expect(json_equal(everything_in(fixture_path), everything_in(recovery.target)));
    must(the.store = store_open(recovery.target, 0, &the.err));
    expect_text(sample_sql("SELECT * FROM natives"), natives);
}
