/* What the file tools protect, and how they help the model to its next try. */
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"
#include "fake_host.h"
#include "scratch.h"
#include "tool/file/mismatch.h"
#include "workspace/wsl.h"

TestSuite(tool_care, .init = fake_open, .fini = fake_close, .timeout = 60);

#define expect_file(expected) cr_expect_str_eq(fake_disk("work/f"), expected)

static const char *read_path(const char *path)
{
    return fake_call("read", "{s:s}", "path", path);
}

static const char *write_f(const char *content)
{
    return fake_call("write", "{s:s, s:s}", "path", "f", "content", content);
}

static const char *edit_f(const char *old_text, const char *new_text)
{
    return fake_call("edit", "{s:s, s:s, s:s}", "path", "f", "old_text", old_text, "new_text", new_text);
}

Test(tool_care, text_that_the_model_has_not_seen_is_not_replaced_unasked)
{
    fake.policy.mode = MODE_EDIT;
    fake_add_rule("allow", "edit");
    scratch_write("work/f", "a\nb\nc\n");
    write_f("new");
    expect_dug(fake.request, "display.title", "Overwrite f, which the model has not read in full");
    edit_f("a", "1");
    write_f("new");
    expect_events("ask done");
    fake_call_json("read", "{'path':'f','limit':1}");
    fake_call_json("read", "{'path':'f','offset':3}");
    write_f("new");
    expect_file("1\nb\nc\n");
    fake_call_json("read", "{'path':'f','offset':2}");
    edit_f("b", "2");
    write_f("new");
    write_f("newer");
    expect_file("newer");
}

Test(tool_care, a_file_in_another_encoding_is_named_and_never_mixed)
{
    scratch_write("work/f", "caf\xe9 noir\n");
    fake_expect_has(read_path("f"), "not UTF-8");
    fake_expect_has(write_f("caf" UTF8_REPLACEMENT " noir\n"), "not UTF-8");
    fake_expect_has(edit_f("noir", "crème"), "not UTF-8");
    edit_f("noir", "au lait");
    expect_file("caf\xe9 au lait\n");
    struct error err;
    cr_assert(file_replace(scratch_path("work/f"), "\xff\xfex\0", 4, 0600, &err));
    read_path("f");
    fake_expect_has(write_f("y"), "UTF-16");
}

Test(tool_care, a_file_keeps_its_hard_links)
{
    cr_assert_eq(link(scratch_write("work/f", "one two"), scratch_path("work/other")), 0);
    edit_f("one", "a longer one");
    cr_expect_str_eq(fake_disk("work/other"), "a longer one two");
    edit_f("a longer one", "1");
    cr_expect_str_eq(fake_disk("work/other"), "1 two");
}

#ifdef __linux__
Test(tool_care, a_file_keeps_its_extended_attributes)
{
    const char *path = scratch_write("work/f", "one");
    if (setxattr(path, "user.tag", "red", 3, 0) != 0)
        cr_skip_test("this file system has no extended attributes");
    edit_f("one", "1");
    expect_file("1");
    cr_expect_eq(getxattr(path, "user.tag", NULL, 0), 3);
}
#endif

Test(tool_care, the_editors_refusal_stands_and_only_its_failure_falls_back)
{
    scratch_write("work/f", "one");
    fake.policy.editor_reads = fake.policy.editor_writes = fake.editor_write_fails = true;
    fake.failure = "Permission denied";
    fake_expect_has(read_path("f"), "refused");
    fake_expect_has(edit_f("one", "1"), "refused");
    fake.buffer = "one";
    fake_expect_has(edit_f("one", "1"), "refused");
    expect_file("one");
    cr_expect_str_eq(json_string_value(fake.kept_after), "one");

    scratch_write("work/denied.txt", "disk");
    fake.buffer = NULL;
    fake.failure = "No buffer for /work/denied.txt";
    cr_expect_str_eq(read_path("denied.txt"), "1\tdisk\n");
}

Test(tool_care, an_edit_that_misses_is_told_the_nearest_place_and_its_difference)
{
    scratch_write(
        "work/f",
        "import os\n\ndef greet(name): \n\tprint(“hello”, name)\n\treturn len(name)\n\nx = x + x\n");
    static const char *const cases[][3] = {
        {"def greet(name):\n\tprint(", "differs at line 3",
         "has a space where `old_text` has the end of the line"},
        {"name)\n    return", "differs at line 5", "has a tab where `old_text` has a space"},
        {"print(\"hello\"", "differs at line 4", "has U+201C where `old_text` has `\"`"},
        {"\tprint(“hello”, name)\n\treturn size(name)", "starts at line 4", "5\t\treturn len(name)"},
        {"x", "It occurs 3 times, at lines 7, 7, 7.", "replace_all"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *result = edit_f(cases[i][0], "new");
        fake_expect_has(result, cases[i][1]);
        fake_expect_has(result, cases[i][2]);
    }
    cr_expect_null(strstr(edit_f("nothing like this at all", "new"), "nearest"));
    fake_add_rule("deny", "read(f)");
    cr_expect_null(strstr(edit_f("def greet(nome):", "new"), "name"));
}

Test(tool_care, one_slip_anywhere_in_a_passage_is_found_on_its_line)
{
    static const char *const words[] = {"if (", "count", "name", ") ", "= ", "\t", "é", "return ", "; "};
    for (int round = 0; round < 200; round++) {
        AUTO_BUF struct buf file = {0}, wanted = {0}, told = {0};
        size_t first = fake_random(30), slip = first + fake_random(5);
        for (size_t line = 0; line < 40; line++) {
            AUTO_BUF struct buf text = {0};
            fake_random_text(&text, words, COUNT_OF(words), 8);
            buf_printf(&file, "%s%zu;\n", buf_text(&text), line * 7919);
            if (line >= first && line < first + 5)
                buf_printf(&wanted, "%s%s%zu;\n", buf_text(&text),
                           line != slip ? ""
                           : round % 2  ? " "
                                        : "#",
                           line * 7919);
        }
        mismatch_append_nearest(&told, &file, &wanted);
        AUTO_FREE char *expected = xasprintf("differs at line %zu:", slip + 1);
        fake_expect_has(buf_text(&told), expected);
    }
}

Test(tool_care, a_name_that_only_looks_the_same_is_found_and_a_similar_one_is_suggested)
{
    scratch_write("work/cafe\xcc\x81/9.41\xe2\x80\xaf"
                  "AM.txt",
                  "shot");
    scratch_write("work/Makefile.am", "");
    scratch_write("work/private.txt", "");
    cr_expect_str_eq(read_path("café/9.41 AM.txt"), "1\tshot\n");
    fake_expect_has(json_string_value(fake_dig(fake.result, "content.1.text")), "\xe2\x80\xaf");
    fake_expect_has(read_path("makefile"), "does not exist. These do exist: Makefile.am");
    fake_expect_has(fake_call_json("edit", "{'path':'Makfile.am','old_text':'a','new_text':''}"),
                    "Makefile.am");
    fake_add_rule("deny", "read(private.txt)");
    cr_expect_null(strstr(read_path("private.md"), "private.txt"));
    cr_expect_str_eq(read_path("."), ". is a folder. It holds:\nMakefile.am\ncafe\xcc\x81/\n");
}

Test(tool_care, a_windows_path_is_translated_under_wsl)
{
    static const char *const cases[][2] = {{"Q:\\Users\\me\\a b", "/mnt/q/Users/me/a b"},
                                           {"\\\\?\\q:/", "/mnt/q"},
                                           {"\\\\wsl$\\Debian\\home", "/home"},
                                           {"\\\\wsl$\\Debian2\\home", "none"},
                                           {"Q:relative", "none"},
                                           {"/home/a\\b", "none"}};
    setenv("WSL_DISTRO_NAME", "Debian", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *path = wsl_translate(cases[i][0]);
        cr_expect_str_eq(path ? path : "none", cases[i][1]);
    }
}
