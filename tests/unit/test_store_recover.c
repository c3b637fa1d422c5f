/* Damage of each kind, with the result compared against what was stored. */
#include <string.h>
#include <unistd.h>

#include "seeded.h"
#include "store/maintenance.h"
#include "varied_store.h"

enum { TURNS = 50, LOG_HEADER = 32, FRAME = 24 + 8192 };

static size_t page_size = 8192;
static json_t *stored, *pages;    /* everything_in the sound store; [[name, type, cells, path]] by page */
static struct buf file, log_file; /* about to be recovered */
static const char *backup;
static json_t *report, *recovered;

static void start(void)
{
    sample_open();
    varied_fill(TURNS);
}

static void finish(void)
{
    buf_free(&file);
    buf_free(&log_file);
    sample_remove();
}

TestSuite(recover, .init = start, .fini = finish, .timeout = 600);

static void undo_damage(void)
{
    buf_free(&file);
    file = bytes_of(sample_path());
}

/* Closes the store, and notes what it holds and where. */
static void freeze(void)
{
    pages = pooled(json_loads(
        sample_sql("SELECT json_group_array(json_array(name, pagetype, ncell, path, pageno)) FROM dbstat"), 0,
        NULL));
    sample_close();
    stored = everything_in(sample_path());
    undo_damage();
}

static void take_backup(void)
{
    backup = scratch_write("backup.db", "");
    must(store_backup(the.store, backup, no_progress, &the.err));
}

static bool file_holds(const char *path, const struct buf *expected)
{
    AUTO_BUF struct buf bytes = bytes_of(path);
    return bytes.length == expected->length &&
           memcmp(buf_text(&bytes), buf_text(expected), bytes.length) == 0;
}

static bool try_recovery(const char *target)
{
    const char *path = scratch_path("damaged.db"), *log_path = scratch_path("damaged.db-wal");
    write_bytes(path, &file);
    write_bytes(log_path, &log_file);
    report = pooled(store_recover(&(struct recovery){path, backup, target, no_progress}, &the.err));
    cr_assert(file_holds(path, &file) && file_holds(log_path, &log_file), "the damaged store was written to");
    cr_assert_neq(access(scratch_path("damaged.db-shm"), F_OK), 0);
    return report != NULL;
}

static void recover(void)
{
    const char *target = scratch_path("new.db");
    unlink(target);
    must(try_recovery(target));
    must(the.store = store_open(target, 0, &the.err));
    cr_assert_str_eq(failed_checks(), "");
    sample_close();
    recovered = everything_in(target);
}

static int64_t reported(const char *key)
{
    return json_get_int(report, key, -1);
}

static const char *first_difference(void)
{
    const char *id, *part;
    json_t *session, *value;
    json_object_foreach(stored, id, session)
        json_object_foreach(session, part, value)
            if (!json_equal(value, json_object_get(json_get(recovered, id), part)))
                return part;
    return json_object_size(stored) == json_object_size(recovered) ? "" : "more sessions";
}

#define expect_all_of_it(...) cr_expect_str_eq(first_difference(), "", __VA_ARGS__)

/* Returns how many there are. None may differ, but for a lost image or a summary whose start is lost. */
static size_t count_true_messages(void)
{
    json_t *originals = messages_in(stored), *salvaged = messages_in(recovered), *message;
    const char *id;
    size_t count = 0;
    json_object_foreach(salvaged, id, message) {
        const json_t *original = json_get(originals, id);
        count += original != NULL;
        if (json_equal(message, original) || message_role(message) == ROLE_SUMMARY)
            continue;
        const json_t *content = json_get(message, "content");
        cr_assert(
            json_equal(json_array_get(content, 0), json_array_get(json_get(original, "content"), 0)) &&
                str_starts(json_get_string(json_array_get(content, 1), "text"), "[An attachment was lost"),
            "%s was never stored", pooled_encoding(message));
    }
    return count;
}

static const char *page_text(const json_t *page, size_t column)
{
    return json_string_value(json_array_get(page, column));
}

static size_t page_number(const json_t *page)
{
    return (size_t)json_integer_value(json_array_get(page, 4));
}

static void zero_page(size_t number)
{
    memset(file.data + (number - 1) * page_size, 0, page_size);
}

static void zero_pages_of(const char *name, const char *type)
{
    json_each(pages, i, page)
        if ((!name || str_equal(page_text(page, 0), name)) && (!type || str_equal(page_text(page, 1), type)))
            zero_page(page_number(page));
}

static bool is_gone(const json_t *page)
{
    size_t end = page_number(page) * page_size;
    for (size_t at = end - page_size; end <= file.length && at < end; at++)
        if (file.data[at])
            return false;
    return true;
}

/* By SQLite's own account of where each row lies. A leaf has the path "/001/", and its cell's overflow pages
 * have "/001/002+000000" and so on. */
static size_t count_readable_messages(void)
{
    json_auto_t *leaves = json_object(), *broken_cells = json_object();
    size_t count = 0;
    json_each(pages, i, page) {
        const char *type = page_text(page, 1), *path = page_text(page, 3);
        if (!str_equal(page_text(page, 0), "messages"))
            continue;
        if (str_equal(type, "leaf") && !is_gone(page)) {
            count += (size_t)json_integer_value(json_array_get(page, 2));
            json_put(leaves, path, json_true());
        }
        int cell_end = (int)strcspn(path, "+");
        if (str_equal(type, "overflow") && is_gone(page) &&
            json_get(leaves, pooled_text("%.*s", cell_end - 3, path)))
            json_put(broken_cells, pooled_text("%.*s", cell_end, path), json_true());
    }
    return count - json_object_size(broken_cells);
}

static void expect_every_readable_message(size_t round)
{
    recover();
    size_t kept = count_true_messages(), lost = json_object_size(messages_in(stored)) - kept;
    cr_expect_eq(kept, count_readable_messages(), "round %zu kept %zu of %zu", round, kept,
                 count_readable_messages());
    if (json_get_bool(report, "lossIsKnown"))
        cr_expect_eq(reported("lostMessages"), (int64_t)lost, "round %zu: %s", round,
                     pooled_encoding(report));
    else
        cr_expect_leq(reported("lostMessages"), (int64_t)lost, "round %zu: %s", round,
                      pooled_encoding(report));
}

Test(recover, a_sound_store_comes_out_the_same)
{
    freeze();
    recover();
    expect_all_of_it("%s", first_difference());
    cr_expect(json_get_bool(report, "lossIsKnown"));
    cr_expect_eq(reported("lostMessages") + reported("badPages") + reported("lostAndFound"), 0);
    cr_expect_eq(json_array_size(json_get(report, "harmed")), 0);
}

Test(recover, a_damaged_header_costs_nothing)
{
    freeze();
    memset(file.data, 0xff, 100);
    recover();
    expect_all_of_it("garbage: %s", first_difference());
    undo_damage();
    memcpy(file.data + 16, "\x02\x00", 2); /* another page size */
    file.data[63] = 3;                     /* and another format */
    recover();
    expect_all_of_it("page size: %s", first_difference());
    zero_page(1);
    recover();
    expect_all_of_it("page 1: %s", first_difference());
}

Test(recover, without_a_schema_or_any_interior_page_every_message_is_found)
{
    freeze();
    zero_pages_of("sqlite_schema", NULL);
    recover();
    json_t *session;
    const char *id;
    json_object_foreach(stored, id, session) /* the one thing that cannot be told from an index */
        json_array_clear(json_get(session, "refusals"));
    expect_all_of_it("%s", first_difference());
    zero_pages_of(NULL, "internal");
    recover();
    cr_expect(json_equal(messages_in(stored), messages_in(recovered)));
}

Test(recover, an_index_stands_in_for_its_table)
{
    freeze();
    zero_pages_of("entries", NULL);
    zero_pages_of("attachments", NULL);
    recover();
    expect_all_of_it("%s", first_difference());
    cr_expect_gt(reported("badPages"), 0);
}

Test(recover, lost_revisions_are_told_from_the_entries)
{
    freeze();
    zero_pages_of("revisions", NULL);
    recover();
    cr_expect(
        json_equal(json_get(json_get(stored, "s"), "audit"), json_get(json_get(recovered, "s"), "audit")));
}

Test(recover, any_one_zeroed_page_costs_only_the_messages_on_it)
{
    freeze();
    size_t count = file.length / page_size, rounds = seeded_rounds(12, count);
    for (size_t round = 0; round < rounds; round++) {
        seeded_start(round);
        undo_damage();
        zero_page(1 + (rounds == count ? round : seeded_below(count)));
        expect_every_readable_message(round);
    }
}

Test(recover, many_zeroed_pages_of_deep_trees_cost_only_the_messages_on_them)
{
    page_size = 512;
    sample_sql("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM; PRAGMA journal_mode = WAL");
    freeze();
    for (size_t round = 0; round < seeded_rounds(6, 200); round++) {
        seeded_start(round);
        undo_damage();
        for (size_t count = file.length / page_size, left = count / (3 + round % 20); left; left--)
            zero_page(1 + seeded_below(count));
        expect_every_readable_message(round);
    }
}

Test(recover, a_cut_file_gives_all_that_lies_before_the_cut)
{
    freeze();
    for (size_t round = 0; round < seeded_rounds(5, 100); round++) {
        seeded_start(round);
        undo_damage();
        buf_truncate(&file, (3 + seeded_below(file.length / page_size - 3)) * page_size + (round % 2) * 100);
        expect_every_readable_message(round);
        cr_expect_gt(reported("badPages"), 0);
    }
}

Test(recover, the_rows_of_a_page_outlive_its_header)
{
    freeze();
    json_each(pages, i, page)
        if (str_equal(page_text(page, 0), "messages") && str_equal(page_text(page, 1), "leaf"))
            memset(file.data + (page_number(page) - 1) * page_size, 0, 8);
    recover();
    expect_all_of_it("%s", first_difference());
}

Test(recover, random_bytes_never_make_up_a_message_or_an_unsound_store)
{
    freeze();
    for (size_t round = 0; round < seeded_rounds(10, 500); round++) {
        seeded_start(round);
        undo_damage();
        for (size_t left = 1 + seeded_below(1000); left; left--) {
            size_t page = seeded_below(file.length / page_size);
            file.data[page * page_size + seeded_below(seeded_one_in(4) ? 32 : page_size)] =
                (char)seeded_below(256);
        }
        memset(file.data + 60, 0, 4); /* with a changed schema, a higher format would rightly be refused */
        recover();
        count_true_messages();
    }
}

Test(recover, a_message_that_fails_its_checksum_is_reported_by_its_id)
{
    const char *id = sample_sql("SELECT id FROM messages WHERE key = 1");
    sample_sql("UPDATE messages SET body = replace(body, 'word', 'ward') WHERE key = 1");
    freeze();
    recover();
    cr_expect_null(json_get(messages_in(recovered), id));
    cr_expect_str_eq(pooled_encoding(json_get(report, "lostMessageIds")), pooled_text("['%s']", id));
    cr_expect_eq(
        json_get_int(json_array_find(json_get(report, "harmed"), "sessionId", "delegate"), "missing", 0), 1);
}

Test(recover, a_lost_image_leaves_its_message_and_a_lost_file_is_never_undone)
{
    int64_t images = strtoll(sample_sql("SELECT count(*) FROM attachments"), NULL, 10);
    int64_t files = strtoll(sample_sql("SELECT count(*) FROM file_changes"), NULL, 10);
    freeze();
    zero_pages_of("blobs", NULL);
    expect_every_readable_message(0);
    cr_expect_eq(reported("lostAttachments"), images);
    cr_expect_eq(reported("lostFileChanges"), files);
    json_each(json_get(json_get(recovered, "s"), "changes"), i, changes)
        cr_expect_eq(json_array_size(changes), 0);
}

Test(recover, a_changed_key_never_puts_another_image_into_a_message)
{
    freeze();
    json_each(pages, i, page)
        if (str_equal(page_text(page, 0), "attachments"))
            file.data[page_number(page) * page_size - 1]++; /* the last byte of a row is its blob */
    expect_every_readable_message(0);
    cr_expect_eq(reported("lostAttachments"), 1);
}

Test(recover, a_session_without_its_row_is_lost_and_found_under_its_own_id)
{
    freeze();
    zero_pages_of("sessions", NULL);
    recover();
    const json_t *other = json_get(recovered, "other");
    cr_expect(json_equal(json_get(other, "audit"), json_get(json_get(stored, "other"), "audit")));
    cr_expect_str_eq(page_text(json_get(other, "row"), 0), "/elsewhere");
    cr_expect(str_starts(page_text(json_get(other, "row"), 2), "Lost and found: word"));
    cr_expect_eq(reported("lostSessions"), 1, "the empty one");
    cr_expect_eq(reported("lostAndFound"), reported("messages"));
}

Test(recover, messages_without_any_session_go_into_one_lost_and_found)
{
    freeze();
    zero_pages_of("entries", NULL);
    zero_pages_of("entries_by_message", NULL);
    recover();
    const json_t *found = json_array_last(json_get(report, "harmed"));
    cr_expect_str_eq(json_get_string(found, "title"), "Lost and found");
    cr_expect_eq(json_get_int(found, "messages", 0), (int64_t)json_object_size(messages_in(stored)));
    cr_expect(json_equal(messages_in(stored), messages_in(recovered)));
}

/* The log */

static void freeze_with_log(void)
{
    sample_reopen();
    sample_sql("PRAGMA wal_autocheckpoint = 0");
    for (int turn = 0; turn < 5; turn++)
        varied_turn(the.session);
    AUTO_BUF struct buf before = bytes_of(sample_path());
    log_file = bytes_of(pooled_text("%s-wal", sample_path()));
    freeze();
    buf_clear(&file);
    buf_add(&file, before.data, before.length);
}

Test(recover, what_is_only_in_the_log_is_recovered)
{
    freeze_with_log();
    zero_page(1);
    recover();
    expect_all_of_it("%s", first_difference());
}

Test(recover, the_log_is_read_past_its_own_damage)
{
    freeze_with_log();
    memset(log_file.data, 0, LOG_HEADER + 100);
    log_file.data[LOG_HEADER + 3 * FRAME + 2000] ^= 1;
    recover();
    cr_expect(json_equal(messages_in(stored), messages_in(recovered)));
}

Test(recover, the_log_alone_gives_its_messages)
{
    freeze_with_log();
    buf_clear(&file);
    recover();
    const json_t *last = json_array_last(json_get(json_get(json_get(stored, "s"), "audit"), "messages"));
    cr_expect_not_null(json_get(messages_in(recovered), message_id(last)));
    cr_expect_geq(count_true_messages(), 10);
}

Test(recover, a_save_that_never_committed_is_left_out)
{
    freeze_with_log();
    buf_truncate(&log_file, LOG_HEADER + 3 * FRAME);
    recover();
    json_t *with_torn_log = recovered;
    buf_clear(&log_file);
    recover();
    cr_expect(json_equal(with_torn_log, recovered));
}

/* A backup */

Test(recover, a_backup_fills_every_gap)
{
    take_backup();
    freeze();
    for (size_t round = 0; round < seeded_rounds(6, 200); round++) {
        seeded_start(round);
        undo_damage();
        for (size_t count = file.length / page_size, left = count / (1 + round % 10); left; left--)
            zero_page(1 + seeded_below(count));
        recover();
        json_object_del(json_get(stored, "delegate"), "drafts"); /* an old draft is never brought back */
        expect_all_of_it("round %zu: %s", round, first_difference());
        cr_expect_eq(reported("lostMessages"), 0);
    }
}

Test(recover, an_older_backup_brings_back_nothing_that_was_deleted_or_undone)
{
    take_backup();
    AUTO_SESSION struct session *other = session_open(the.store, "other", &the.err);
    must(session_delete(other, &the.err));
    sample_sql("DELETE FROM reactions");
    must(history_restore(the.session, 2, "restore", CURRENT_REVISION, &the.err));
    varied_turn(the.session);
    freeze();
    json_each(pages, i, page)
        if (str_equal(page_text(page, 0), "messages") && str_equal(page_text(page, 3), "/000/"))
            zero_page(page_number(page));
    recover();
    expect_all_of_it("%s", first_difference());
    cr_expect_gt(reported("fromBackup"), 0);
    cr_expect_eq(reported("deletedSinceBackup"), 1);
}

Test(recover, a_backup_with_other_keys_still_fills_the_gaps)
{
    take_backup();
    freeze();
    recover();
    buf_free(&file);
    file = bytes_of(scratch_path("new.db"));
    write_bytes(sample_path(), &file);
    must(the.store = store_open(sample_path(), 0, &the.err));
    freeze();
    zero_pages_of("messages", NULL);
    zero_pages_of("blobs", NULL);
    recover();
    expect_all_of_it("%s", first_difference());
}

Test(recover, a_backup_of_another_history_does_not_mix_into_this_one)
{
    sample_close();
    AUTO_BUF struct buf common = bytes_of(sample_path());
    sample_reopen();
    sample_append(chat_of("abandoned branch that went further"));
    sample_append(chat_of("and further"));
    take_backup();
    sample_close();
    write_bytes(sample_path(), &common);
    sample_reopen();
    sample_append(chat_of("kept"));
    freeze();
    recover();
    expect_all_of_it("%s", first_difference());
}

/* Refusals */

Test(recover, a_file_that_is_no_store_or_a_newer_one_is_refused)
{
    sample_sql("ALTER TABLE sessions ADD COLUMN colour TEXT");
    freeze();
    file.data[63] = 3;
    cr_expect(!try_recovery(scratch_path("1.db")) && strstr(the.err.text, "newer stet"), "%s", the.err.text);
    file.data[63] = 2;
    backup = scratch_write("notes.txt", "no database");
    cr_expect(!try_recovery(scratch_path("2.db")) && strstr(the.err.text, "not a backup"), "%s",
              the.err.text);
    backup = NULL;
    memset(file.data, 'x', file.length);
    cr_expect(!try_recovery(scratch_path("3.db")) && strstr(the.err.text, "Nothing of a stet"), "%s",
              the.err.text);
}

static bool opens_and_reads(const char *path)
{
    the.store = store_open(path, 0, &the.err);
    bool ok = the.store && pooled(store_read_context(the.store, "s", CURRENT_REVISION, &the.err));
    sample_close();
    return ok;
}

Test(recover, meeting_a_damaged_store_names_the_command_and_changes_nothing)
{
    freeze();
    for (int kind = 0; kind < 7; kind++) {
        undo_damage();
        if (kind == 0)
            zero_page(1);
        else if (kind == 1 || kind == 2)
            memset(file.data + (kind == 1 ? 60 : 68), 0x7f, 4); /* the format, the application's id */
        else if (kind == 3)
            zero_pages_of("sessions", NULL);
        else
            buf_truncate(&file, kind == 4 ? file.length / 2 : kind == 5 ? 50 : 1);
        const char *path = scratch_path(pooled_text("%d.db", kind));
        write_bytes(path, &file);
        cr_expect_not(opens_and_reads(path), "kind %d", kind);
        cr_expect(strstr(the.err.text, "stet recover"), "kind %d: %s", kind, the.err.text);
        cr_expect(file_holds(path, &file), "kind %d", kind);
    }
}

Test(recover, the_log_of_a_damaged_store_is_not_played_into_it_or_removed)
{
    freeze_with_log();
    zero_pages_of("sqlite_autoindex_sessions_1", NULL);
    for (int kind = 0; kind < 2; kind++) {
        const char *path = scratch_path(pooled_text("%d.db", kind)), *log_path = pooled_text("%s-wal", path);
        write_bytes(path, &file);
        write_bytes(log_path, &log_file);
        cr_expect(!opens_and_reads(path) && strstr(the.err.text, "stet recover"), "%s", the.err.text);
        cr_expect(file_holds(path, &file) && file_holds(log_path, &log_file), "kind %d", kind);
        buf_clear(&file);
    }
}
