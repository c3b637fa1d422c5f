#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "store/maintenance.h"
#include "varied_store.h"

static void open_varied(void)
{
    sample_open();
    varied_fill(40);
}

TestSuite(check, .init = open_varied, .fini = sample_remove, .timeout = 120);

Test(check, finds_no_fault_with_a_store_that_was_only_used)
{
    cr_expect_str_eq(failed_checks(), "");
    must(session_delete(the.session, &the.err));
    cr_expect_str_eq(failed_checks(), "");
}

Test(check, needs_no_turn_at_the_gate)
{
    CLEANUP(fd_close) int gate = open(pooled_text("%s-lock", sample_path()), O_RDONLY);
    cr_assert_eq(flock(gate, LOCK_EX), 0);
    cr_expect_str_eq(failed_checks(), "");
}

#define FIRST_LIVE "(session, position) = (1, 0) AND removed_in IS NULL"
#define SOME_SET_ASIDE                                                                                       \
    "(session, position, added_in) = (SELECT session, position, added_in FROM entries WHERE removed_in)"

Test(check, each_of_its_tests_can_fail)
{
    static const struct {
        const char *damage, *check, *says;
    } cases[] = {
        {"UPDATE messages SET body = replace(body, 'word', 'ward') WHERE key = 5", "checksums", "is damaged"},
        {"UPDATE messages SET role = 'system' WHERE key = 1", "checksums", "does not match its row"},
        {"UPDATE messages SET audience = 'user' WHERE key = 1", "checksums", "does not match its row"},
        {"DELETE FROM attachments", "checksums", "its attachments"},
        {"UPDATE blobs SET data = x'00', packed = NULL WHERE key IN (SELECT after FROM file_changes)",
         "blobs", "its hash"},
        {"DELETE FROM blobs WHERE key IN (SELECT pin FROM sessions)", "blobs", "is missing"},
        {"UPDATE sessions SET pin = NULL", "blobs", "belongs to nothing"},
        {"UPDATE sessions SET message_count = message_count + 1 WHERE id = 's'", "counters", "its messages"},
        {"UPDATE sessions SET held_count = 1 WHERE id = 'empty'", "counters", "its messages"},
        {"UPDATE sessions SET input_tokens = input_tokens - 1 WHERE id = 's'", "counters", "its tokens"},
        {"UPDATE sessions SET output_tokens = 1 WHERE id = 'empty'", "counters", "its tokens"},
        {"UPDATE sessions SET cost = cost + 0.001 WHERE id = 's'", "counters", "its cost"},
        {"UPDATE sessions SET revision = revision + 1 WHERE id = 's'", "counters", "its revisions"},
        {"UPDATE sqlite_sequence SET seq = 1", "counters", "a key out again"},
        {"DELETE FROM sessions WHERE id = 'other'", "history", "Session #2 is missing"},
        {"DELETE FROM messages WHERE key = 1", "history", "Message #1 is missing"},
        {"DELETE FROM entries WHERE message = 1", "history", "belongs to no session"},
        {"UPDATE sessions SET settings = '{'", "history", "unreadable settings"},
        {"UPDATE revisions SET kept = kept - 1 WHERE (session, number) = (1, 2)", "history",
         "revision 2 does not"},
        {"UPDATE revisions SET message_count = 9 WHERE (session, number) = (1, 1)", "history",
         "revision 1 does not"},
        {"UPDATE entries SET removed_in = NULL WHERE " SOME_SET_ASIDE, "history",
         "does not match its entries"},
        {"UPDATE entries SET removed_in = 9999 WHERE " FIRST_LIVE, "history", "broken history"},
        {"UPDATE entries SET sequence = 9999 WHERE (session, sequence) = (1, 0)", "history", "audit view"},
        {"UPDATE entries SET context_from = 0 WHERE " FIRST_LIVE, "history", "does not match its message"},
        {"INSERT INTO search (search) VALUES ('delete-all')", "search", "does not match the words"},
        {"INSERT INTO search (rowid, words) VALUES (3, 'stowaway')", "search", "message #3"},
        {"UPDATE search_data SET block = x'ffffffffff' WHERE id > 10", "search", "index"},
        {"INSERT INTO search (search) VALUES ('optimize'); UPDATE search_idx SET pgno = 2", "search",
         "cannot be found"},
    };
    sample_close();
    AUTO_BUF struct buf sound = bytes_of(sample_path());
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = scratch_path(pooled_text("%zu.db", i));
        write_bytes(path, &sound);
        must(the.store = store_open(path, 0, &the.err));
        sample_sql(cases[i].damage);
        json_t *findings = pooled(store_check(the.store, no_progress, &the.err));
        bool found = false;
        json_each(json_get(findings, "problems"), p, problem)
            found |= json_member_is(problem, "check", cases[i].check) &&
                     strstr(json_get_string(problem, "text"), cases[i].says);
        cr_expect(found && !json_get_bool(findings, "ok"), "%s gave %s", cases[i].damage,
                  pooled_encoding(findings));
        sample_close();
    }
}

Test(check, notices_a_zeroed_page_of_any_table_or_index)
{
    json_t *roots = pooled(json_loads(
        sample_sql("SELECT json_group_array(rootpage) FROM sqlite_schema WHERE rootpage"), 0, NULL));
    sample_close();
    json_each(roots, i, root) {
        AUTO_BUF struct buf bytes = bytes_of(sample_path());
        memset(bytes.data + (json_integer_value(root) - 1) * 8192, 0, 8192);
        const char *path = scratch_path(pooled_text("%zu.db", i));
        write_bytes(path, &bytes);
        must(the.store = store_open(path, 0, &the.err));
        cr_expect(str_starts(failed_checks(), "integrity"), "page %lld", json_integer_value(root));
        sample_close();
    }
}

Test(check, lists_a_few_problems_of_a_kind_and_counts_them_all)
{
    sample_sql("UPDATE messages SET checksum = 0");
    json_t *findings = pooled(store_check(the.store, no_progress, &the.err));
    cr_expect_eq(json_array_size(json_get(findings, "problems")), 20);
    cr_expect_eq(json_get_int(findings, "problemCount", 0), json_get_int(findings, "messages", -1));
}

TestSuite(check_row, .init = sample_open, .fini = sample_remove, .timeout = 60);

Test(check_row, compares_each_column_with_the_message)
{
    static const char *const changes[] = {"keep_from = 'x'",  "external_id = 'x'", "has_plan = 1",
                                          "input_tokens = 9", "output_tokens = 9", "word_count = 999",
                                          "model = 'x'",      "fingerprint = 9",   "cost = 9"};
    sample_append(chat_of("one message for each of the nine columns above"));
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        sample_sql(pooled_text("UPDATE messages SET %s WHERE key = %zu", changes[i], i + 1));
    size_t mismatches = 0;
    const json_t *findings = pooled(store_check(the.store, no_progress, &the.err));
    json_each(json_get(findings, "problems"), i, problem)
        mismatches += strstr(json_get_string(problem, "text"), "does not match its row") != NULL;
    cr_expect_eq(mismatches, COUNT_OF(changes), "%s", pooled_encoding(findings));
}
