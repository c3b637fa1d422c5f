#include <sys/stat.h>
#include <unistd.h>

#include "base/utf8.h"
#include "fake_host.h"
#include "scratch.h"
#include "tool/output.h"
#include "workspace/glob.h"
#include "workspace/repository.h"
#include "workspace/workspace.h"

TestSuite(tool_search, .init = fake_open, .fini = fake_close, .timeout = 60);

/* Searches as installed and then without ripgrep, and expects the same from both. Takes `arguments`. */
static const char *search_both_ways(const char *tool, json_t *given)
{
    json_auto_t *arguments = given;
    AUTO_FREE char *installed = xstrdup(fake_call(tool, "O", arguments)), *programs = xstrdup(getenv("PATH"));
    setenv("PATH", scratch_path("nothing"), 1);
    const char *fallback = fake_call(tool, "O", arguments);
    setenv("PATH", programs, 1);
    if (!fake_failed())
        cr_expect_str_eq(installed, fallback, "%s:\n%s\nbut without ripgrep:\n%s", tool, installed, fallback);
    return fallback;
}

static const char *search(const char *tool, const char *pattern, const char *path, const char *glob)
{
    return search_both_ways(tool,
                            json_pack("{s:s, s:s*, s:s*}", "pattern", pattern, "path", path, "glob", glob));
}

static const char *grep(const char *arguments)
{
    return search_both_ways("grep", fake_json(arguments));
}

Test(tool_search, globs_follow_the_rules_of_gitignore_and_take_braces)
{
    static const struct {
        const char *pattern, *path;
        bool matches;
    } cases[] = {
        {"*.c", "a/b/c.c", true}, {"/*.c", "a/c.c", false},   {"a/*", "a/b/c", false},
        {"a/**", "a/b/c", true},  {"a/**", "a", false},       {"**/b/*.c", "b/x.c", true},
        {"a/**/z", "a/z", true},  {"*.{c,h}", "x.h", true},   {"{a,b{1,2}}/x", "b2/x", true},
        {"x{,.c}", "x", true},    {"\\{a,b}", "{a,b}", true}, {"{a", "{a", true},
        {"[a-c]?", "bz", true},   {"a", "a/b", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_eq(glob_match_braces(cases[i].pattern, cases[i].path), cases[i].matches, "%s",
                     cases[i].pattern);
}

Test(tool_search, ignored_binary_and_linked_files_are_skipped)
{
    scratch_write(".gitignore", "*\n"); /* above the repository, so it does not count */
    scratch_write("work/.git/HEAD", "hit\n");
    scratch_write("work/.gitignore", "build/\r\n*.log\r\n!keep.log\r\n/src/made.c\r\n");
    const char *names[] = {"build/a.c", "x.log", "keep.log", "src/a.c", "src/made.c", "src/y.log", ".hidden"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *name = path_join("work", names[i]);
        scratch_write(name, UTF8_BOM "hit\r\nmiss\r\n");
    }
    fake_call("write", "{s:s, s:s#}", "path", "binary", "content", "\0hit\n", 5);
    cr_assert_eq(symlink(scratch_write("outside", "hit\n"), scratch_path("work/link")), 0);

    cr_expect_str_eq(search("grep", "^hit$", NULL, NULL), ".hidden:1:hit\nkeep.log:1:hit\nsrc/a.c:1:hit\n");
    cr_expect_str_eq(search("grep", "hit", "", "*.c"), "src/a.c:1:hit\n");
    cr_expect_str_eq(search("grep", "hit", "src", NULL), "src/a.c:1:hit\n");
    cr_expect_str_eq(search("grep", "hit", "x.log", NULL), "x.log:1:hit\n");
    cr_expect_str_eq(search("glob", "**/*.{c,log}", NULL, NULL), "keep.log\nsrc/a.c\n");
    cr_expect_str_eq(search("glob", scratch_path("work/src/*"), NULL, NULL), "src/a.c\n");
    cr_expect(str_starts(search("glob", "*.rs", NULL, NULL), "No files match."));
}

static void expect_root(const char *folder, const char *expected)
{
    AUTO_FREE char *root = repository_root(scratch_path(folder));
    cr_expect_str_eq(root ? root : "none", expected ? scratch_path(expected) : "none");
}

Test(tool_search, only_a_real_repository_is_a_root)
{
    scratch_write("work/a/b/file", "");
    cr_assert_eq(mkdir(scratch_path(".git"), 0700), 0);
    scratch_write("work/a/.git", "");
    expect_root("work/a/b", NULL);
    scratch_write("work/.git/HEAD", "ref: refs/heads/main\n");
    expect_root("work/a/b", "work");
    scratch_write("work/a/.git", "gitdir: ../.git/worktrees/a\r\n");
    expect_root("work/a/b", "work");
    scratch_write("work/.git/worktrees/a/HEAD", "ref: refs/heads/a\n");
    expect_root("work/a/b", "work/a");
    setenv("GIT_CEILING_DIRECTORIES", scratch_path("work/a/"), 1);
    expect_root("work/a/b", NULL);
    expect_root("work/a", "work/a");
}

Test(tool_search, outside_a_repository_no_ignore_file_above_the_workspace_counts)
{
    cr_assert_eq(mkdir(scratch_path(".git"), 0700), 0);
    scratch_write(".gitignore", "*\n");
    scratch_write("work/.gitignore", "*.log\n");
    scratch_write("work/src/a.c", "hit\n");
    scratch_write("work/src/a.log", "hit\n");
    cr_expect_str_eq(search("grep", "hit", NULL, NULL), "src/a.c:1:hit\n");
    cr_expect_str_eq(search("grep", "hit", "src", NULL), "src/a.c:1:hit\n");
}

Test(tool_search, everyday_regular_expressions_mean_the_same_without_ripgrep)
{
    scratch_write("work/f", "foo_bar(12)\nFOO-é\n--files\na]b\\c\n");
    static const char *const cases[][2] = {
        {"\\w+\\(\\d{2}\\)", "f:1:foo_bar(12)\n"},
        {"(?i)\\bfoo\\b", "f:2:FOO-é\n"},
        {"^(?:x|--)fi.*?s", "f:3:--files\n"},
        {"--files", "f:3:--files\n"},
        {"^[A-Z\\-]+.$", "f:2:FOO-é\n"},
        {"a[\\]\\d]\\S\\\\", "f:4:a]b\\c\n"},
        {"-\\p{Ll}$", "f:2:FOO-é\n"},
        {"(?P<n>\\x31)(?i:2)", "f:1:foo_bar(12)\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(search("grep", cases[i][0], NULL, NULL), cases[i][1]);
    fake_expect_has(search("grep", "(", NULL, NULL), "regex");
    cr_expect(fake_failed());
    fake_expect_has(fake_call("grep", "{s:s}", "pattern", "("), "regex");
    cr_expect(fake_failed());
    fake_expect_has(search("grep", "a", "nowhere", NULL), "No such file");
}

Test(tool_search, grep_shows_nothing_of_secret_or_denied_files_unless_the_user_agrees)
{
    fake.policy.mode = MODE_EDIT;
    scratch_write("work/.env", "TOKEN=1\n");
    scratch_write("work/private/notes", "TOKEN=2\n");
    fake_add_rule("deny", "read(private/**)");
    cr_expect(str_starts(search("grep", "TOKEN", NULL, NULL), "No matches."));
    cr_expect(str_starts(search("grep", "TOKEN", NULL, ".env"), "No matches."));
    cr_expect_str_eq(search("glob", "*", NULL, NULL), ".env\n");
    fake.user = USER_ALLOWS;
    cr_expect_str_eq(search("grep", "TOKEN", ".env", NULL), ".env:1:TOKEN=1\n");
    expect_events("ask started done");
}

Test(tool_search, an_empty_answer_names_a_habit_that_could_not_match)
{
    scratch_write("work/a.c", "one\ntwo\n");
    fake_expect_has(search("grep", "one\\ntwo", NULL, NULL), "cannot span lines");
    fake_expect_has(search("grep", "one", NULL, "*.c,*.h"), "go in braces");
}

Test(tool_search, a_name_with_a_line_break_does_not_pose_as_another)
{
    scratch_write("work/private/a\n./notes", "TOKEN=1\n");
    scratch_write("work/b\nc", "TOKEN=2\n");
    fake_add_rule("deny", "read(private/**)");
    cr_expect(str_starts(search("grep", "TOKEN", NULL, NULL), "No matches."));
    cr_expect(str_starts(search("glob", "*", NULL, NULL), "No files match."));
    fake_expect_has(search("grep", "TOKEN", "b\nc", NULL), "line break");
}

Test(tool_search, many_matches_and_long_lines_are_cut)
{
    AUTO_BUF struct buf text = {0};
    for (int i = 1; i <= 100000; i++)
        buf_puts(&text, i % 200 ? "😀" : "\n");
    scratch_write("work/f", text.data);
    const char *found = search("grep", "😀", NULL, NULL);
    fake_expect_has(found, "😀…\nf:2:");
    fake_expect_has(found, "Narrow the pattern");
    cr_expect_lt(strlen(found), OUTPUT_LIMIT + 1000);
}

Test(tool_search, ripgrep_and_the_fallback_agree_on_random_trees)
{
    AUTO_FREE char *ripgrep = workspace_find_program(&(struct workspace){0}, "rg");
    if (!ripgrep)
        cr_skip_test("ripgrep is not installed");
    static const char *const folders[] = {"a/", "b/", ".c/", "a b/"}, *const files[] = {"x.c", "y.h", "a.c",
                                                                                        "z"};
    static const char *const lines[] = {"one\n", "two\r\n", "\n", "é one", "\xe9\n"};
    static const char *const ignores[] = {"*.c\n",    "!x.c\n", "/a\n",   "b/\n", "a/*.h\n",
                                          "**/b/z\n", "#z\n",   "a/**\n", "z \n", "!a/\n"};
    for (int round = 0; round < 20; round++) {
        AUTO_FREE char *root = xasprintf("work/%d", round);
        for (int i = 0; i < 16; i++) {
            AUTO_BUF struct buf name = {0}, text = {0};
            bool is_ignore = i % 4 == 0;
            buf_printf(&name, "%s/", root);
            fake_random_text(&name, folders, COUNT_OF(folders), is_ignore ? 1 : 3);
            buf_puts(&name, is_ignore ? ".gitignore" : files[fake_random(COUNT_OF(files))]);
            fake_random_text(&text, is_ignore ? ignores : lines,
                             is_ignore ? COUNT_OF(ignores) : COUNT_OF(lines), 4);
            scratch_write(name.data, buf_text(&text));
        }
        AUTO_FREE char *inner = path_join(scratch_path(root), "b");
        search("glob", "*", scratch_path(root), NULL);
        search("glob", "*", inner, NULL);
        search("grep", "one|two$", scratch_path(root), NULL);
        search_both_ways("grep", json_pack("{s:s, s:s, s:i, s:i, s:i}", "pattern", "two", "path",
                                           scratch_path(root), "-A", (int)fake_random(3), "-B",
                                           (int)fake_random(3), "limit", (int)fake_random(4)));
        cr_expect_not(fake_failed());
    }
}

Test(tool_search, grep_takes_case_context_files_only_and_a_limit)
{
    scratch_write("work/a.c", "1\nTODO x\n3\n4\n5\ntodo y\ntodo z\n8");
    scratch_write("work/b.py", "f(todo)\n");
    static const char *const cases[][2] = {
        {"{'pattern':'todo x','-i':true}", "a.c:2:TODO x\n"},
        {"{'pattern':'[xz]','context':1}",
         "a.c-1-1\na.c:2:TODO x\na.c-3-3\n--\na.c-6-todo y\na.c:7:todo z\na.c-8-8\n"},
        {"{'pattern':'[xz]','-C':1,'limit':1}",
         "a.c-1-1\na.c:2:TODO x\na.c-3-3\n[There are more. Raise `limit` to see them.]"},
        {"{'pattern':'x','-A':1,'limit':1,'-n':true}", "a.c:2:TODO x\na.c-3-3\n"},
        {"{'pattern':'todo','files_only':true}", "a.c\nb.py\n"},
        {"{'pattern':'todo','output_mode':'files_with_matches','head_limit':1}",
         "a.c\n[There are more. Raise `limit` to see them.]"},
        {"{'pattern':'TODO','output_mode':'count','case_sensitive':false}", "a.c:3\nb.py:1\n"},
        {"{'pattern':'f(','literal':true,'type':'py'}", "b.py:1:f(todo)\n"},
        {"{'pattern':'todo(?! )'}", "b.py:1:f(todo)\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(grep(cases[i][0]), cases[i][1]);
    fake_expect_has(grep("{'pattern':'todo','include':'*.h'}"),
                    "The glob leaves out 2 matching files. Not looked at:");
    fake_expect_has(grep("{'pattern':'todo','path':'a.h'}"), "These do exist: a.c");
}

Test(tool_search, a_match_far_into_a_line_is_in_its_excerpt)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%*sneedle%*s\n%*sneedle", 3000, "é", 3000, "é", 100000, "é");
    scratch_write("work/f", text.data);
    const char *found = search("grep", "needle", NULL, NULL);
    fake_expect_has(found, "éneedle   ");
    fake_expect_has(found, "éneedle\n");
    cr_expect_lt(strlen(found), 1000);
}
