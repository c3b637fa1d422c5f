/* Where a command runs, what becomes of its output, and what it leaves running. */
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include "base/secret.h"
#include "fake_host.h"
#include "scratch.h"
#include "tool/output.h"
#include "tool/spill.h"

TestSuite(tool_commands, .init = fake_open, .fini = fake_close, .timeout = 60);

static const char *shell(const char *command)
{
    return fake_call("shell", "{s:s}", "command", command);
}

static const char *shell_in(const char *workdir, const char *command)
{
    return fake_call("shell", "{s:s, s:s}", "command", command, "workdir", workdir);
}

Test(tool_commands, a_command_runs_in_its_workdir_or_not_at_all)
{
    scratch_write("work/build/f", "top");
    scratch_write("work/docs/build/f", "docs");
    fake_expect_has(shell_in("doc", "rm -r build"), "not a folder");
    shell_in("docs", "rm -r build");
    cr_expect_str_eq(fake_disk("work/build/f"), "top");
    cr_expect_str_eq(fake_disk("work/docs/build/f"), "(missing)");
}

Test(tool_commands, the_workdir_is_shown_and_judged_by_where_it_leads)
{
    fake.policy.mode = MODE_ASK;
    fake_add_rule("allow", "shell(cat *)");
    scratch_write("work/a b/f", "inside");
    scratch_write("work/.git/config", "");
    scratch_write("out/f", "");
    cr_assert_eq(symlink("../out", scratch_path("work/door")), 0);
    cr_expect_str_eq(shell_in("a b", "cat f"), "inside");
    shell_in("a b", "ls");
    expect_dug(fake.request, "display.title", "cd 'a b' && ls");
    shell_in(".git", "cat config");
    expect_events("ask done");
    shell_in("door", "cat f");
    fake_expect_has(json_string_value(fake_dig(fake.request, "display.title")), "/out && cat f");
}

Test(tool_commands, a_background_command_is_read_piece_by_piece_and_stopped)
{
    cr_assert_eq(mkfifo(scratch_path("work/gate"), 0600), 0);
    AUTO_BUF struct buf heard = {0};
    fake.policy.editor_terminal = true;
    buf_puts(&heard,
             fake_call_json("shell", "{'command':'echo one; cat gate; exec sleep 600','background':true}"));
    fake_expect_has(heard.data, "Job 1 is running");
    fake.policy.editor_terminal = false;
    shell("echo two >gate");
    while (!strstr(heard.data, "two\n"))
        buf_puts(&heard, fake_call_json("job", "{'id':1}"));
    cr_expect_null(strstr(strstr(heard.data, "one\n") + 1, "one\n"));
    fake_expect_has(fake_call_json("job", "{}"), "Job 1 is running: echo one;");
    cr_expect_str_eq(fake_call_json("job", "{'id':1,'stop':true}"), "[No new output. Job 1 was stopped.]");
    fake_expect_has(fake_call_json("job", "{'id':1}"), "no job 1.\nNothing runs");
    cr_expect(fake_failed());
}

Test(tool_commands, the_end_of_a_background_command_can_be_awaited)
{
    cr_assert_eq(mkfifo(scratch_path("work/gate"), 0600), 0);
    fake_call_json("shell", "{'command':'cat gate; exit 3','background':true}");
    shell("echo done >gate");
    cr_expect_str_eq(fake_call_json("job", "{'id':1,'wait_s':60}"), "done\n[Job 1 ended with exit code 3.]");
    cr_expect(fake_failed());
}

Test(tool_commands, what_a_command_leaves_running_becomes_a_job)
{
    cr_assert_eq(mkfifo(scratch_path("work/gate"), 0600), 0);
    shell("(cat gate; exec sleep 600) &");
    shell("echo late >gate");
    while (!str_starts(fake_call_json("job", "{'id':1}"), "late\n[Job 1 is running"))
        cr_assert_not(fake_failed());
}

Test(tool_commands, no_command_waits_for_a_human)
{
    setenv("EDITOR", "sleep 600; :", 1);
    setenv("GIT_SEQUENCE_EDITOR", "sleep 600; :", 1);
    setenv("GIT_EDITOR", "sleep 600; :", 1);
    shell("git init -q; git config user.name a; git config user.email a@b; git commit -q --allow-empty -m "
          "one &&"
          "git commit -q --allow-empty --amend && git rebase -q -i --root && ! $EDITOR f && ! read line");
    cr_expect_not(fake_failed());
}

Test(tool_commands, a_stand_in_key_takes_no_ordinary_variable_along)
{
    secret_register("ollama");
    setenv("MY_BACKEND", "ollama", 1);
    setenv("OPENAI_API_KEY", "ollama", 1);
    cr_expect_str_eq(shell("echo $MY_BACKEND,$OPENAI_API_KEY"), "ollama,\n");
}

Test(tool_commands, output_reads_as_a_terminal_would_show_it_however_it_arrives)
{
    static const char *const cases[][2] = {
        {"a\r\nb\r\n", "a\nb\n"},
        {"\033[1;31mred\033[0m \033]8;;http://é\033\\link\033]8;;\a\033(B", "red link"},
        {"10%\r20%\r100%\nnext", "100%\nnext"},
        {"é€ long\rab", "ab long"},
        {"long line\r\033[Kab\n", "ab\n"},
        {"work |\b/\b-\bok", "work ok"},
        {"top\na 1\nb 1\n\033[2Aa 2\n\033[2Kb 2\nend", "top\na 2\nb 2\nend"},
        {"a\nb\nc\033[1A\033[G\033[Jd\033[3Ce", "a\nd   e"},
        {"\033[2J\033[Hkept\033]0;no end\nnext", "kept\nnext"},
        {"sk-0123\033[1m456789abcdef", "[redacted]"},
    };
    secret_register("sk-0123456789abcdef");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t step = 1; step <= 64; step *= 4) {
            CLEANUP(output_free) struct tool_output output = {.is_terminal = true};
            AUTO_BUF struct buf shown = {0};
            for (const char *at = cases[i][0]; *at; at += strnlen(at, step))
                output_add(&output, at, strnlen(at, step));
            output_finish(&output, &shown);
            cr_expect_str_eq(buf_text(&shown), cases[i][1]);
        }
    }
}

Test(tool_commands, an_error_between_two_progress_bars_is_not_cut_out)
{
    cr_expect_str_eq(shell("bar() { for i in $(seq 1000); do printf '\\r\\033[32m%40s\\033[0m' $i; done; "
                           "printf '\\r\\033[Kok\\n'; };"
                           "bar; echo error; bar"),
                     "ok\nerror\nok\n");
}

static char *spill_path_in(const char *result)
{
    const char *path = strstr(result, ", on /");
    cr_assert_not_null(path);
    return xmemdup(path + 5, strcspn(path + 5, " "));
}

Test(tool_commands, long_output_is_kept_whole_where_read_and_grep_reach_it_unasked)
{
    secret_register("sk-0123456789abcdef");
    AUTO_FREE char *path = spill_path_in(shell("seq 7000; echo FAILED sk-01234''56789abcdef; seq 7000"));
    fake.policy.mode = MODE_PLAN;
    cr_expect_str_eq(fake_call("grep", "{s:s, s:s}", "pattern", "FAILED", "path", path),
                     "output:7001:FAILED [redacted]\n");
    cr_expect_str_eq(fake_call("read", "{s:s, s:i}", "path", path, "offset", 14001), "14001\t7000\n");
    json_auto_t *sessions = json_pack("[s]", "session");
    spill_remove(sessions);
    cr_expect_neq(access(path, F_OK), 0);
}

Test(tool_commands, kept_output_is_bounded_in_size_and_age)
{
    AUTO_FREE char *old = spill_path_in(shell("seq 20000"));
    cr_assert_eq(utime(old, &(struct utimbuf){0}), 0);
    const char *result = shell("head -c 17000000 /dev/zero");
    const json_t *text = fake_dig(fake.result, "content.0.text");
    result = memchr(result, '[', json_string_length(text));
    fake_expect_has(result, "up to byte 16777216");
    AUTO_FREE char *path = spill_path_in(result);
    struct stat info;
    cr_assert_eq(stat(path, &info), 0);
    cr_expect(info.st_size == SPILL_LIMIT && (info.st_mode & 0777) == 0600);
    cr_expect_neq(access(old, F_OK), 0);
}
