#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "fake_host.h"
#include "scratch.h"

TestSuite(tool_files, .init = fake_open, .fini = fake_close, .timeout = 60);

#define expect_file(expected) cr_expect_str_eq(fake_disk("work/f"), expected)

static const char *read_f(void)
{
    return fake_call("read", "{s:s}", "path", "f");
}

static const char *write_f(const char *content)
{
    return fake_call("write", "{s:s, s:s}", "path", "f", "content", content);
}

static const char *edit_f(const char *old_text, const char *new_text)
{
    return fake_call("edit", "{s:s, s:s, s:s}", "path", "f", "old_text", old_text, "new_text", new_text);
}

static void save_bytes(const char *bytes, size_t length)
{
    struct error err;
    cr_assert(file_replace(scratch_path("work/f"), bytes, length, 0600, &err));
}

static void use_editor(const char *buffer)
{
    fake.policy.editor_reads = fake.policy.editor_writes = true;
    fake.buffer = buffer;
}

Test(tool_files, read_gives_a_range_and_says_how_to_go_on)
{
    scratch_write("work/f", "a\nb\nc\nd");
    cr_expect_str_eq(fake_call("read", "{s:s, s:i, s:i}", "path", "f", "offset", 2, "limit", 2),
                     "2\tb\n3\tc\n[Lines 2 to 3 of 4. Read on with offset 4.]");
    fake_expect_has(fake_call("read", "{s:s, s:i}", "path", "f", "offset", 5), "the last line is 4");
    cr_expect(fake_failed());
}

Test(tool_files, a_files_uri_names_that_file)
{
    AUTO_FREE char *uri = xasprintf("file://%s/a%%20b", scratch_path("work"));
    fake.policy.mode = MODE_EDIT;
    fake_call("write", "{s:s, s:s}", "path", uri, "content", "x");
    cr_expect_str_eq(fake_disk("work/a b"), "x");
}

Test(tool_files, a_files_uri_is_that_file_in_the_title_and_the_location_too)
{
    AUTO_FREE char *arguments = xasprintf("{\"path\":\"file://%s/a%%20b\"}", scratch_path("work"));
    json_auto_t *call = json_pack("{s:s, s:s}", "name", "read", "arguments", arguments);
    json_auto_t *display = tool_describe(fake.toolbox, call);
    AUTO_FREE char *path = tool_path_of(fake.toolbox, call);
    cr_expect_str_eq(json_get_string(display, "title"), "Read a b");
    cr_expect_str_eq(json_get_string(json_array_get(json_get(display, "locations"), 0), "path"), path);
    cr_expect_str_eq(path, scratch_path("work/a b"));
}

Test(tool_files, a_uri_that_an_editor_left_unescaped_names_its_file)
{
    scratch_write("work/a#b", "x\n");
    AUTO_FREE char *uri = xasprintf("file://%s", scratch_path("work/a#b"));
    cr_expect_str_eq(fake_call("read", "{s:s}", "path", uri), "1\tx\n");
}

Test(tool_files, a_file_reads_the_same_however_it_was_saved)
{
    scratch_write("work/f", UTF8_BOM "a\r\n\r\né\r\n");
    cr_expect_str_eq(read_f(), "1\ta\n2\t\n3\té\n");
    save_bytes("\xff\xfe"
               "a\0\r\0\n\0\r\0\n\0\xe9\0",
               14);
    cr_expect_str_eq(read_f(), "1\ta\n2\t\n3\té\n");
}

Test(tool_files, read_has_a_plain_word_for_what_is_not_text)
{
    fake_expect_has(read_f(), "does not exist");
    save_bytes("", 0);
    fake_expect_has(read_f(), "empty");
    save_bytes("\177ELF\0\0\0\1", 8);
    fake_expect_has(read_f(), "binary file of 8 bytes");
    save_bytes("\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1", 24);
    read_f();
    expect_dug(fake.result, "content.0.mimeType", "image/png");
    cr_assert_eq(truncate(scratch_path("work/f"), 1 << 30), 0);
    fake_expect_has(read_f(), "larger than the limit");
    fake_expect_has(fake_call("read", "{s:s}", "path", "."), "is a folder");
    cr_assert_eq(mkfifo(scratch_path("work/pipe"), 0600), 0);
    fake_expect_has(fake_call("read", "{s:s}", "path", "pipe"), "not a regular file");
}

Test(tool_files, no_tool_opens_the_store_under_any_name)
{
    file_reserve(scratch_write("stet.db", "stored words"));
    cr_assert_eq(link(scratch_path("stet.db"), scratch_path("work/f")), 0);
    fake_expect_has(read_f(), "live store");
    fake_expect_has(write_f("x"), "live store");
    fake_expect_has(edit_f("stored", "x"), "live store");
    fake_expect_has(fake_call("grep", "{s:s, s:s}", "pattern", "stored", "path", "f"), "live store");
    cr_expect(str_starts(fake_call("grep", "{s:s}", "pattern", "stored"), "No matches."));
}

Test(tool_files, write_makes_no_file_of_a_path_that_names_a_folder)
{
    fake_expect_has(fake_call("write", "{s:s, s:s}", "path", "src/", "content", ""), "names a folder");
    cr_expect_neq(access(scratch_path("work/src"), F_OK), 0);
}

Test(tool_files, write_makes_folders_and_keeps_the_absence_for_undo)
{
    fake_call("write", "{s:s, s:s}", "path", "a/b/c", "content", "new");
    expect_events("started keep done");
    cr_expect_str_eq(fake_disk("work/a/b/c"), "new");
    cr_expect_null(fake.kept_before);
    cr_expect_null(fake_dig(fake.result, "display.content.0.oldText"));
}

Test(tool_files, nothing_is_written_if_the_old_state_cannot_be_kept)
{
    scratch_write("work/f", "old");
    fake.keep_fails = true;
    fake_expect_has(write_f("new"), "was not changed");
    expect_file("old");
}

Test(tool_files, a_change_keeps_the_bom_the_line_endings_the_mode_and_foreign_bytes)
{
    cr_assert_eq(chmod(scratch_write("work/f", UTF8_BOM "one\r\ntwo\r\ncaf\xe9\n"), 0751), 0);
    edit_f("one\ntwo", "1\n1.5\n2");
    expect_file(UTF8_BOM "1\r\n1.5\r\n2\r\ncaf\xe9\n");
    write_f("a\nb\n");
    expect_file(UTF8_BOM "a\r\nb\r\n");
    struct stat info;
    cr_assert_eq(stat(scratch_path("work/f"), &info), 0);
    cr_expect_eq(info.st_mode & 0777, 0751);
}

Test(tool_files, an_edit_leaves_every_other_byte_alone)
{
    static const char *const pieces[] = {"a", " ", "\n", "\r\n", "\r", "\xe9", "😀", UTF8_BOM, "\t"};
    for (int round = 0; round < 200; round++) {
        AUTO_BUF struct buf head = {0}, tail = {0};
        fake_random_text(&head, pieces, COUNT_OF(pieces), 12);
        fake_random_text(&tail, pieces, COUNT_OF(pieces), 12);
        const char *eol = fake_random(2) ? "\n" : "\r\n";
        AUTO_FREE char *before = xasprintf("%sX%sY%s", buf_text(&head), eol, buf_text(&tail));
        AUTO_FREE char *after = xasprintf("%s1%s2%s3%s", buf_text(&head), eol, eol, buf_text(&tail));
        scratch_write("work/f", before);
        read_f();
        edit_f("X\nY", "1\n2\n3");
        expect_file(after);
    }
}

Test(tool_files, an_edit_refuses_anything_but_one_match_unless_told_to_replace_all)
{
    scratch_write("work/f", "aaa b\r\nb");
    fake_expect_has(edit_f("b", "c"), "more than once");
    fake_expect_has(edit_f("aa", "c"), "more than once");
    fake_expect_has(edit_f("z", "c"), "not found");
    fake_expect_has(edit_f("", "c"), "is empty");
    fake_expect_has(edit_f("aaa", "aaa"), "the same");
    expect_file("aaa b\r\nb");
    fake_expect_has(
        fake_call_raw("edit",
                      "{\"path\":\"f\",\"old_text\":\"b\",\"new_text\":\"b\\nb\",\"replace_all\":true}"),
        "replaced 2 matches");
    expect_file("aaa b\r\nb\r\nb\r\nb");
}

Test(tool_files, a_file_that_changed_since_it_was_read_takes_only_a_unique_edit)
{
    scratch_write("work/f", "one");
    read_f();
    scratch_write("work/f", "one two");
    fake_expect_has(write_f("1"), "changed since it was read");
    fake_expect_has(edit_f("three", "3"), "changed since it was read");
    fake_expect_has(fake_call("edit", "{s:s, s:s, s:s, s:b}", "path", "f", "old_text", "o", "new_text", "0",
                              "replace_all", 1),
                    "read it again");
    fake_expect_has(edit_f("one", "1"), "Other parts of the file have changed");
    fake_expect_has(write_f("1"), "changed since it was read");
    expect_file("1 two");
    read_f();
    write_f("1 2");
    expect_file("1 2");
}

static void user_saves(void)
{
    scratch_write("work/f", "one, by the user");
}

static void user_types(void)
{
    fake.buffer = "one, by the user, unsaved";
}

Test(tool_files, what_the_user_changes_while_being_asked_is_not_overwritten)
{
    fake.policy.mode = MODE_ASK;
    fake.user = USER_ALLOWS;
    fake.while_asking = user_saves;
    fake_expect_has(write_f("mine"), "changed since");
    use_editor("one, by the user");
    fake.while_asking = user_types;
    fake_expect_has(edit_f("one", "1"), "changed since");
    expect_events("read ask started read done");
    expect_file("one, by the user");
}

Test(tool_files, the_diff_of_a_large_file_is_the_change_and_three_lines_around_it)
{
    AUTO_BUF struct buf text = {0};
    for (int line = 1; line <= 5000; line++)
        buf_printf(&text, "%d\n", line);
    scratch_write("work/f", text.data);
    fake.policy.mode = MODE_ASK;
    edit_f("2500\n", "2x00\n");
    expect_dug(fake.request, "display.content.0.oldText", "2497\n2498\n2499\n2500\n2501\n2502\n2503\n");
    expect_dug(fake.request, "display.content.0.newText", "2497\n2498\n2499\n2x00\n2501\n2502\n2503\n");
    expect_dug(fake.request, "display.locations.0.path", scratch_path("work/f"));
    cr_expect_eq(json_integer_value(fake_dig(fake.request, "display.locations.0.line")), 2500);
}

Test(tool_files, unsaved_changes_are_read_edited_and_kept_for_undo)
{
    scratch_write("work/f", "one\r\n");
    use_editor("one\nunsaved\n");
    cr_expect_str_eq(read_f(), "1\tone\n2\tunsaved\n");
    edit_f("one", "1");
    cr_expect_str_eq(json_string_value(fake.written), "1\nunsaved\n");
    cr_expect_str_eq(json_string_value(fake.kept_before), "one\r\nunsaved\r\n");
}

Test(tool_files, what_the_editor_formats_is_what_undo_expects)
{
    scratch_write("work/f", "a=1");
    use_editor("a=1");
    fake.formatted = "a = 2\n";
    fake_expect_has(edit_f("1", "2"), "reformatted");
    expect_events("read started keep write keep done");
    cr_expect_str_eq(json_string_value(fake.kept_after), "a = 2\n");
}

Test(tool_files, the_disk_is_used_wherever_the_editor_could_do_harm)
{
    static const char *const cases[][4] = {
        /* on disk, in the editor, afterwards, events */
        {"one two", "", "1 two", "read started keep done"},
        {"one two", NULL, "1 two", "read started keep done"},
        {"one\r\n", "one\n", "1\r\n", "read started keep done"},
        {"one \xe9", "one ?", "1 \xe9", "started keep done"},
        {"one", "one", "1", "read started keep write done"},
    };
    fake.editor_write_fails = true;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write("work/f", cases[i][0]);
        use_editor(cases[i][1]);
        read_f();
        edit_f("one", "1");
        expect_file(cases[i][2]);
        expect_events(cases[i][3]);
    }
    cr_expect_str_eq(fake_call("read", "{s:s}", "path", scratch_write("outside", "disk")), "1\tdisk\n");
    expect_events("started done");
}

Test(tool_files, a_buffer_that_has_not_been_reloaded_does_not_bring_old_text_back)
{
    scratch_write("work/f", "one two\r\n");
    use_editor("one two\n");
    edit_f("one", "1");
    edit_f("two", "2");
    expect_file("1 2\r\n");
}

Test(tool_files, a_change_that_the_user_undid_in_the_editor_is_seen_as_undone)
{
    scratch_write("work/f", "one");
    use_editor("one");
    edit_f("one", "1");
    cr_expect_str_eq(read_f(), "1\tone\n");
}

Test(tool_files, a_key_in_a_file_is_neither_shown_nor_lost)
{
    secret_register("sk-0123456789abcdef");
    scratch_write("work/f", "key=sk-0123456789abcdef\nx=1\n");
    cr_expect_str_eq(read_f(), "1\tkey=[redacted]\n2\tx=1\n");
    fake_expect_has(write_f("key=[redacted]\nx=2\n"), "would be lost");
    edit_f("x=1", "x=2");
    expect_dug(fake.result, "display.content.0.newText", "key=[redacted]\nx=2\n");
    expect_file("key=sk-0123456789abcdef\nx=2\n");
}
