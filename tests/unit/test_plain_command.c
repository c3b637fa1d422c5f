#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "fake_host.h"
#include "scratch.h"
#include "seeded.h"
#include "tool/plain_command.h"

static void add_program(const char *name, const char *text, mode_t mode)
{
    cr_assert_eq(chmod(scratch_write(name, text), mode), 0);
}

static const char *shell(const char *command)
{
    return fake_call("shell", "{s:s}", "command", command);
}

static void set_up(void)
{
    static char *no_variables[] = {NULL};
    environ = no_variables; /* the user's own could rule out every plain command */
    fake_open();
    AUTO_FREE char *path = xasprintf("%s:%s:/usr/bin:/bin", scratch_path("first"), scratch_path("second"));
    setenv("PATH", path, 1);
    add_program("first/show", "#!/bin/sh\nprintf '[%s]' \"$0\" \"$@\"; exit $#", 0755);
}

TestSuite(plain_command, .init = set_up, .fini = fake_close, .timeout = 60);

static bool is_plain(const char *line)
{
    CLEANUP(plain_command_free) struct plain_command command = {0};
    return plain_command_prepare(&command, line, scratch_dir());
}

static void expect_as_under_bash(const char *line)
{
    AUTO_FREE char *commented = xasprintf("%s #", line);
    AUTO_FREE char *expected = xstrdup(shell(commented));
    const char *given = shell(line);
    cr_expect_str_eq(given, expected, "%s\ngave %s\nbut bash gives %s", line, given, expected);
}

Test(plain_command, only_a_command_with_syntax_starts_bash)
{
    add_program("first/bash", "#!/bin/sh\necho started", 0755);
    cr_expect_str_eq(shell("expr 1 + 2"), "3\n");
    cr_expect_str_eq(shell("expr 1 '*' 2"), "started\n");
}

Test(plain_command, any_line_does_what_it_does_under_bash)
{
    static const char *const names[] = {"show", "show", "show",   " show",  "shadowed", "folder",
                                        "bare", "echo", "broken", "absent", "./show",   "A=1 show"};
    static const char *const pieces[] = {" ",  " ", " ",  "a",  "-b", "c=d", "e/f", ",",  ":", "@",
                                         "%1", "+", "..", "\t", "*",  "~",   "{1,", "2}", "é", "$A"};
    add_program("first/shadowed", "#!/bin/sh\necho not executable", 0644);
    add_program("second/shadowed", "#!/bin/sh\necho second", 0755);
    scratch_write("first/folder/file", "");
    add_program("second/folder", "#!/bin/sh\necho a file", 0755);
    add_program("first/bare", "echo {a,b} needs bash", 0755);
    add_program("first/broken", "#!/no/such/interpreter", 0755);
    add_program("first/echo", "#!/bin/sh\necho not the builtin", 0755);
    scratch_write("work/file", "");
    size_t plain = 0;
    for (uint64_t round = 0; round < 100; round++) {
        seeded_start(round);
        AUTO_BUF struct buf line = {0};
        buf_printf(&line, "%s ", SEEDED_PICK(names));
        for (size_t count = seeded_below(5); count--;)
            buf_puts(&line, SEEDED_PICK(pieces));
        plain += is_plain(line.data);
        expect_as_under_bash(line.data);
    }
    cr_expect_gt(plain, 15);
}

Test(plain_command, a_program_is_told_its_folder_and_its_file)
{
    cr_assert_eq(symlink("work", scratch_path("link")), 0);
    const char *const given[] = {"/", "work", scratch_path("link")};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        setenv("PWD", given[i], 1);
        expect_as_under_bash("printenv PWD");
    }
    expect_as_under_bash("printenv _");
}

Test(plain_command, a_program_gets_the_variables_that_bash_would_pass_on)
{
    setenv("PS1", "(base) ", 1);
    expect_as_under_bash("printenv PS1 GIT_PAGER");
    cr_expect_str_eq(shell("printenv SHLVL"), "0\n");
    const char *const given[][2] = {
        {"SHLVL", "2"}, {"OLDPWD", "/"}, {"OLDPWD", scratch_path("gone")}, {"IFS", ":"}};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        setenv(given[i][0], given[i][1], 1);
        expect_as_under_bash("printenv SHLVL OLDPWD IFS");
    }
    static char *twice[] = {"PATH=/usr/bin:/bin", "A=first", "A=last", NULL};
    environ = twice;
    cr_expect_str_eq(shell("printenv A"), "last\n");
}

Test(plain_command, no_word_of_this_bash_is_taken_for_a_program)
{
    AUTO_FREE char *words = xstrdup(shell("compgen -b -k | grep '^[a-z]'"));
    cr_assert_not(fake_failed(), "%s", words);
    for (char *rest = words, *word; (word = strsep(&rest, "\n")) && *word;) {
        AUTO_FREE char *file = path_join("first", word);
        add_program(file, "#!/bin/sh", 0755);
        cr_expect_not(is_plain(word), "%s", word);
    }
}

Test(plain_command, what_the_environment_tells_bash_still_counts)
{
    cr_assert(is_plain("show"));
    setenv("BASH_ENV", scratch_write("start.sh", "show() { echo from a file; }"), 1);
    cr_expect_str_eq(shell("show"), "from a file\n");
    unsetenv("BASH_ENV");
    setenv("BASH_FUNC_show%%", "() { echo exported; }", 1);
    cr_expect_str_eq(shell("show"), "exported\n");
    unsetenv("BASH_FUNC_show%%");

    add_program("work/tools/show", "#!/bin/sh\necho nearby", 0755);
    AUTO_FREE char *path = xasprintf("tools:%s", getenv("PATH"));
    setenv("PATH", path, 1);
    cr_expect_str_eq(shell("show"), "nearby\n");
}
