/* Other programs' histories, and files as people really save them. */
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/utf8.h"
#include "exchange/import/folder.h"
#include "importing.h"
#include "seeded.h"
#include "store/search/search.h"

TestSuite(import, .init = sample_open, .fini = importing_end);

static const char *write_bytes(const char *name, const char *bytes, size_t length)
{
    const char *path = scratch_write(name, "");
    must(file_replace(path, bytes, length, 0600, &the.err));
    return path;
}

static const char claude_outline[] =
    "u-:<system-reminder u:The a:I'll t:price_test: t:return a:The t:Edited a:Fixed: s:The u:And a:A";
static const char codex_outline[] =
    "u-:<environment_context u:Rename a: t:Process t:Done a:Renamed. s:It u:Thanks";

Test(import, claude_code_gives_its_live_branch_with_calls_reasoning_images_and_summaries)
{
    expect_text(import_text(import_fixture("claude.jsonl")), "added");
    const char *id = imported_id(0);
    expect_text(outline_of(id, VIEW_TRANSCRIPT), claude_outline);
    expect_text(outline_of(id, VIEW_MODEL), "s:The a:Fixed: u:And a:A");
    expect_text(session_columns(id, "agent, cwd, title, title_is_fixed, input_tokens, created_at"),
                "claude-code|/srv/shop|Cart total is a cent short|1|4800|1773480367000");
    expect_json(message_field(id, 2, "reasoning"), "'One cent suggests rounding.'");
    expect_json(json_get(json_array_get(message_field(id, 2, "toolCalls"), 0), "display"),
                "{'title':'make test','kind':'execute'}");
    expect_json(message_field(id, 3, "isError"), "true");
    expect_text(json_get_string(json_array_get(message_field(id, 9, "content"), 1), "mimeType"), "image/png");
    struct search_query query = {.text = "truncates", .length = strlen("truncates"), .limit = 5};
    cr_expect_eq(json_array_size(pooled(store_search(the.store, &query, &the.err))), 1);
    assert_store_is_sound();
}

Test(import, a_subagent_becomes_a_delegate_of_the_session_beside_its_folder)
{
    scratch_write(
        "source/subagents/agent-1.jsonl",
        "{\"type\":\"user\",\"uuid\":\"z\",\"sessionId\":\"s1\",\"isSidechain\":true,\"agentId\":\"1\","
        "\"cwd\":\"relative\",\"message\":{\"content\":\"task\"}}\n");
    expect_text(import_text(import_fixture("claude.jsonl")), "added added");
    expect_text(session_columns(imported_id(1), "parent, parent_kind, substr(cwd, 1, 1)"),
                pooled_text("%s|delegate|/", imported_id(0)));
}

Test(import, a_file_that_is_imported_at_every_length_ends_as_if_it_were_imported_once)
{
    const char *codex = import_fixture("codex.jsonl"), *claude = import_fixture("claude.jsonl");
    for (int lines = 3; lines <= 13; lines++)
        import_text(first_lines(codex, lines));
    expect_text(import_text(codex), "extended");
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), codex_outline);
    for (int lines = 2; lines <= 12; lines++)
        import_text(first_lines(claude, lines));
    expect_text(import_text(claude), "extended");
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), claude_outline);
    cr_expect_eq(json_array_size(message_field(imported_id(0), 2, "toolCalls")), 2);

    const char *before = sample_disk_state();
    for (int lines = 2; lines <= 12; lines++)
        expect_text(import_text(first_lines(claude, lines)), "unchanged");
    expect_text(sample_disk_state(), before);
    expect_text(sample_sql("SELECT count(*) FROM sessions WHERE parent IS NOT NULL"), "0");
}

Test(import, a_session_that_was_continued_here_and_there_forks_once)
{
    const char *claude = import_fixture("claude.jsonl");
    import_text(first_lines(claude, 12));
    const char *id = imported_id(0);
    AUTO_SESSION struct session *session = session_open(the.store, id, &the.err);
    must(session_add(session, pooled(message_new(ROLE_USER, "mine")), "prompt", &the.err));

    expect_text(import_text(first_lines(claude, 12)), "unchanged");
    expect_text(import_text(first_lines(claude, 17)), "forked");
    expect_text(import_text(claude), "extended");
    expect_text(import_text(claude), "unchanged");
    expect_text(session_columns(imported_id(0), "parent, parent_kind"), pooled_text("%s|import", id));
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), claude_outline);
    expect_text(session_columns(id, "message_count"), "9");
}

Test(import, a_session_in_the_middle_of_a_turn_is_not_extended)
{
    import_text(first_lines(import_fixture("claude.jsonl"), 12));
    AUTO_SESSION struct session *session = session_open(the.store, imported_id(0), &the.err);
    must(session_lock(session, &the.err));
    expect_text(import_text(import_fixture("claude.jsonl")), "failed");
    cr_expect_eq(the.err.kind, ERR_SESSION_BUSY);
    expect_text(session_columns(session_id(session), "message_count"), "8");
}

Test(import, codex_gives_its_items_without_what_was_rolled_back)
{
    scratch_write("codex/session_index.jsonl",
                  "{\"id\":\"t1\",\"thread_name\":\"Old\"}\n{\"id\":\"t1\",\"thread_name\":\"New\"}\n");
    scratch_write("codex/sessions/2026/rollout-t1.jsonl", import_fixture("codex.jsonl"));
    expect_text(import_into(the.store, scratch_path("codex")), "added");
    const char *id = imported_id(0);
    expect_text(outline_of(id, VIEW_TRANSCRIPT), codex_outline);
    expect_text(session_columns(id, "agent, cwd, title, input_tokens"), "codex|/srv/café|New|30");
    expect_json(message_field(id, 2, "reasoning"), "'Look first.'");
    expect_json(message_field(id, 3, "isError"), "true");
    expect_json(
        json_get(json_get(json_array_get(message_field(id, 2, "toolCalls"), 1), "display"), "content"),
        "[{'type':'diff','path':'a.c','oldText':'keep\\nold\\n','newText':'keep\\nnew\\n'}]");
}

Test(import, a_codex_fork_begins_with_the_part_of_the_file_that_it_names)
{
    const char *base = import_fixture("codex.jsonl");
    const char *fork = scratch_write(
        "codex/sessions/rollout-t2.jsonl",
        pooled_text("{\"type\":\"session_meta\",\"payload\":{\"id\":\"t2\",\"forked_from_id\":\"t1\","
                    "\"history_base\":{\"thread_id\":\"t1\",\"end_byte_offset\":%zu}}}\n",
                    strlen(first_lines(base, 5))));
    cr_expect(strstr(import_refusal(fork), "holds no message"));
    scratch_write("codex/archived_sessions/rollout-t1.jsonl", base);
    expect_text(import_into(the.store, fork), "added");
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), "u-:<environment_context u:Rename");
    expect_text(session_columns(imported_id(0), "parent_kind"), "fork");
}

Test(import, an_array_of_messages_is_extended_by_a_longer_one)
{
    const char *whole = import_fixture("openai.json");
    expect_text(import_text(whole), "added");
    expect_text(import_text(pooled_text("{\"messages\":%.*s,7,{\"role\":\"user\",\"content\":\"Thanks\"}]}",
                                        (int)strlen(whole) - 2, whole)),
                "skipped:0 extended");
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), "s:Be u:Weather a: t:Rain a:It u:Thanks");
    expect_text(
        json_get_string(json_array_get(message_field(imported_id(0), 2, "toolCalls"), 0), "arguments"),
        "{\"city\":\"Zürich\"}");
    expect_text(json_get_string(json_array_get(message_field(imported_id(0), 1, "content"), 1), "type"),
                "image");
}

Test(import, messages_may_stand_one_a_line_and_so_may_conversations)
{
    expect_text(
        import_text("{\"role\":\"User\",\"content\":\"a\",\"timestamp\":\"2026-03-14 10:00:00+0100\"}\r"
                    "{\"role\":\"assistant\",\"content\":\"b\"}\r"),
        "added");
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), "u:a a:b");
    expect_json(message_field(imported_id(0), 0, "createdAt"), "'2026-03-14T09:00:00.000Z'");
    expect_text(import_text("{\"messages\":[{\"role\":\"user\",\"content\":\"c\"}]}\n{}\n"
                            "{\"messages\":[{\"role\":\"user\",\"content\":\"d\"}]}\n"),
                "added skipped:2 added");
    expect_text(outline_of(imported_id(1), VIEW_TRANSCRIPT), "u:d");
}

Test(import, a_chain_of_hermes_sessions_becomes_one_that_holds_each_message_once)
{
    expect_text(import_database(import_fixture("hermes.sql")), "added added added added");
    const char *chain = imported_id(0);
    expect_text(outline_of(chain, VIEW_TRANSCRIPT), "u:one a:two t:three u:again a:five s:[CONTEXT u:again");
    expect_text(outline_of(chain, VIEW_MODEL), "s:[CONTEXT u:again a:five u:again");
    expect_text(session_columns(chain, "agent, cwd, title, created_at"), "hermes|/srv/shop|Prices|1000000");
    expect_json(json_array_get(message_field(chain, 0, "content"), 1),
                "{'type':'image','mimeType':'image/png','data':'AAAA'}");
    expect_text(sample_sql("SELECT author, emoji, time FROM reactions"), "user|👍|1006500");
    expect_text(session_columns(imported_id(1), "parent, parent_kind"), pooled_text("%s|delegate", chain));
    expect_text(session_columns(imported_id(2), "parent, parent_kind"), pooled_text("%s|fork", chain));
    expect_text(outline_of(imported_id(3), VIEW_TRANSCRIPT), "u:a a:b u:c s:[CONTEXT a:d");
    expect_text(outline_of(imported_id(3), VIEW_MODEL), "s:[CONTEXT u:c a:d");
    expect_text(import_database(import_fixture("hermes.sql")), "unchanged unchanged unchanged unchanged");
}

Test(import, the_oldest_hermes_tables_and_a_loop_of_parents_are_read)
{
    expect_text(import_database(
                    "CREATE TABLE sessions (id, parent_session_id, started_at, end_reason);"
                    "CREATE TABLE messages (id, session_id, role, content);"
                    "INSERT INTO sessions VALUES ('a', 'b', 1, 'compression'), ('b', 'a', 2, 'compression');"
                    "INSERT INTO messages VALUES (1, 'a', 'user', 'x'), (2, 'b', 'user', 'y')"),
                "added");
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), "u:y u:x");
}

Test(import, opencode_gives_both_of_its_layouts_and_later_a_result_that_was_still_running)
{
    expect_text(import_database(import_fixture("opencode.sql")), "skipped:0 added added");
    const char *id = imported_id(0);
    expect_text(outline_of(id, VIEW_TRANSCRIPT), "u:one u-:attached a:two t:missing s:gist u:three");
    expect_text(outline_of(id, VIEW_MODEL), "s:gist a:two t:missing u:three");
    expect_text(session_columns(id, "agent, title, input_tokens, cost"), "opencode|Prices|15|0.5");
    expect_text(outline_of(imported_id(1), VIEW_TRANSCRIPT), "u:task a:look t:found");
    expect_text(session_columns(imported_id(1), "title, parent"), pooled_text("task|%s", id));

    expect_text(
        import_database(pooled_text(
            "%s UPDATE part SET data = replace(data, '\"running\"', '\"completed\",\"output\":\"built\"')",
            import_fixture("opencode.sql"))),
        "skipped:0 extended unchanged");
    expect_text(outline_of(id, VIEW_TRANSCRIPT), "u:one u-:attached a:two t:built t:missing s:gist u:three");
}

static const char *source_state(void)
{
    AUTO_BUF struct buf state = {0};
    AUTO_STRING_LIST struct string_list files = {0};
    folder_add_files(&files, scratch_path("source"), NULL);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_BUF struct buf bytes = {0};
        must(file_read(files.items[i], SIZE_MAX, &bytes, &the.err));
        buf_printf(&state, "%s %s\n", files.items[i], digest_of(buf_text(&bytes), bytes.length).hex);
    }
    return pooled_text("%s", state.data);
}

Test(import, a_database_and_its_folder_stay_as_they_are_whatever_lies_beside_it)
{
    for (int files = 3; files >= 1; files--) {
        sqlite3 *db = open_source(import_fixture("hermes.sql"));
        sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, files > 1, NULL);
        sqlite3_close(db);
        if (files == 2)
            unlink(scratch_path("source/what? #1.db-shm"));
        const char *before = source_state();
        import_into(the.store, scratch_path("source"));
        expect_text(session_columns(imported_id(0), "message_count"), "7");
        expect_text(source_state(), before);
        unlink(scratch_path("source/what? #1.db-wal"));
    }
}

Test(import, a_cut_line_and_an_unknown_record_are_reported_by_line_and_cost_nothing_else)
{
    const char *claude = import_fixture("claude.jsonl"), *start = first_lines(claude, 8);
    const char *after_ninth = claude + strlen(first_lines(claude, 9));
    expect_text(import_text(pooled_text("%s{\"type\":\"assis\n\n%s{\"type\":\"hologram\"}\n{\"type\":\"us",
                                        start, after_ninth)),
                "skipped:9 skipped:22 skipped:23 added");
    expect_text(
        outline_of(imported_id(0), VIEW_TRANSCRIPT),
        "u-:<system-reminder u:The a:I'll t:price_test: t:return a: t:Edited a:Fixed: s:The u:And a:A");
}

static const char *save_as(const char *text, const char *encoding, const char *mark)
{
    AUTO_BUF struct buf saved = {0};
    AUTO_BUF struct buf encoded = {0};
    buf_puts(&saved, mark);
    for (; *text; text++)
        buf_printf(&saved, *text == '\n' ? "\r%c\r\n" : "%c", *text);
    iconv_t converter = iconv_open(encoding, "UTF-8");
    size_t size = saved.length * 2, room = size, unread = saved.length;
    char *from = saved.data, *to = buf_reserve(&encoded, size);
    cr_assert_eq(iconv(converter, &from, &unread, &to, &room), 0);
    iconv_close(converter);
    return write_bytes("saved.jsonl", encoded.data, size - room);
}

Test(import, a_mark_crlf_blank_lines_and_utf16_read_like_a_clean_file)
{
    static const char *const names[] = {"claude.jsonl", "codex.jsonl", "openai.json", "gemini.jsonl",
                                        "qwen.jsonl",   "pi.jsonl",    "cursor.jsonl"};
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        import_text(import_fixture(names[i]));
        const char *id = imported_id(0);
        const char *clean =
            pooled_encoding(pooled(store_read_ids(the.store, id, CURRENT_REVISION, 0, &the.err)));
        for (size_t e = 0; e < 2 * COUNT_OF(encodings); e++) {
            must(store_delete_session(the.store, id, &the.err));
            expect_text(import_into(the.store, save_as(import_fixture(names[i]), encodings[e / 2],
                                                       e % 2 ? UTF8_BOM : "")),
                        "added");
            expect_json(pooled(store_read_ids(the.store, id, CURRENT_REVISION, 0, &the.err)), clean);
        }
    }
}

Test(import, a_zstd_file_is_unpacked_and_a_cut_one_is_named)
{
    const char *text = import_fixture("codex.jsonl");
    const size_t header = strlen(text) << 3 | 1; /* of one last block, stored as it is */
    AUTO_BUF struct buf frame = {0};
    buf_add(&frame, "\x28\xb5\x2f\xfd\x00\x38", 6);
    buf_add(&frame, (unsigned char[]){header & 0xff, header >> 8 & 0xff, header >> 16}, 3);
    buf_puts(&frame, text);
    expect_text(import_into(the.store, write_bytes("rollout.jsonl.zst", frame.data, frame.length)), "added");
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), codex_outline);
    cr_expect(strstr(import_refusal(write_bytes("cut.zst", frame.data, frame.length - 9)), "cut short"));
}

Test(import, a_folder_passes_over_other_files_and_the_store_and_goes_on_after_a_bad_one)
{
    scratch_write("a/package.json", "{\"name\":\"x\"}");
    scratch_write("a/people.json", "[{\"role\":\"admin\"}]");
    scratch_write("b/cut.json", "[{\"role\":\"user\"");
    scratch_write("c/SESSION.JSONL", import_fixture("codex.jsonl"));
    cr_assert_eq(symlink(scratch_dir(), scratch_path("loop")), 0);
    expect_text(import_into(the.store, scratch_dir()), "failed added");
}

Test(import, what_cannot_be_imported_is_refused_with_its_cause)
{
    cr_expect(strstr(import_refusal(scratch_write("empty", "\n")), "is empty"));
    cr_expect(strstr(import_refusal(scratch_write("notes", "hello")), "no format"));
    cr_expect(strstr(import_refusal(scratch_write("packed", "\x1f\x8b")), "unpack it"));
    cr_expect(
        strstr(import_refusal(scratch_write("newer", "{\"type\":\"stet\",\"version\":2}")), "newer stet"));
    cr_expect(strstr(import_refusal(sample_path()), "store"));
    cr_assert_eq(mkfifo(scratch_path("pipe"), 0600), 0);
    cr_expect(strstr(import_refusal(scratch_path("pipe")), "not a regular file"));
}

static void replace_a_value(json_t *value)
{
    static const char *const wrong[] = {"null", "''",        "-1",          "1e300", "[]",
                                        "{}",   "[null,{}]", "'a\\u0000b'", "true",  "'a1'"};
    void *member = json_object_iter(value);
    for (size_t skip = member ? seeded_below(json_object_size(value)) : 0; skip; skip--)
        member = json_object_iter_next(value, member);
    json_t *inner = member ? json_object_iter_value(member) : json_array_get(value, 0);
    if ((json_object_size(inner) || json_array_size(inner)) && !seeded_one_in(4))
        replace_a_value(inner);
    else if (member)
        json_object_iter_set(value, member, pooled_json("%s", SEEDED_PICK(wrong)));
}

Test(import, records_with_wrong_values_still_give_a_sound_store_and_add_nothing_the_second_time)
{
    import_text(import_fixture("claude.jsonl"));
    const char *sources[] = {import_fixture("claude.jsonl"),
                             import_fixture("codex.jsonl"),
                             import_fixture("claude-commands.jsonl"),
                             import_fixture("gemini.jsonl"),
                             import_fixture("qwen.jsonl"),
                             import_fixture("pi.jsonl"),
                             import_fixture("copilot.jsonl"),
                             import_fixture("cursor.jsonl"),
                             exported(the.store, imported_id(0), export_jsonl)};
    for (size_t round = 0; round < seeded_rounds(63, 1500); round++) {
        seeded_start(round);
        const char *source = sources[round % COUNT_OF(sources)];
        AUTO_BUF struct buf text = {0};
        buf_puts(&text, first_lines(source, 1));
        for (const char *line = source + text.length; *line; line = strchr(line, '\n') + 1) {
            json_auto_t *record = json_parse(line, strcspn(line, "\n"), NULL);
            if (seeded_one_in(3))
                replace_a_value(record);
            json_append(&text, record);
            buf_puts(&text, seeded_one_in(20) ? "x\n" : "\n");
        }
        const char *path = scratch_write("source.jsonl", text.data);
        const struct sync_options options = {.repeats_skipped = true};
        must(import_with(the.store, path, options) || the.err.kind == ERR_NOT_FOUND);
        const char *before = sample_sql("SELECT count(*) FROM entries");
        import_with(the.store, scratch_write("source.jsonl", text.data), options);
        cr_assert_str_eq(sample_sql("SELECT count(*) FROM entries"), before, "round %zu", round);
    }
    assert_store_is_sound();
}
