#include <unistd.h>

#include "fake_host.h"
#include "scratch.h"
#include "tool/permission/cmdline.h"
#include "verdicts.h"

TestSuite(permission, .init = verdicts_open, .fini = fake_close, .timeout = 60);

Test(permission, each_mode_frees_what_it_says)
{
    static const char *const table[][7] = {
        /* tool, subject, ask, edit, plan, auto, and sandbox where none can be made */
        {"read", "a", "free", "free", "free", "free", "free"},
        {"grep", "../more/a", "free", "free", "free", "free", "free"},
        {"read", "../settings/skills/a", "free", "free", "free", "free", "free"},
        {"glob", "../work2", "asks", "asks", "asks", "free", "asks"},
        {"read", ".env", "asks each time", "asks each time", "asks each time", "free", "asks each time"},
        {"write", "a", "asks", "free", "denied", "free", "free"},
        {"write", "../settings/skills/a", "asks", "asks", "denied", "free", "asks"},
        {"write", "~/a", "asks", "asks", "denied", "free", "asks"},
        {"write", ".git/hooks/x", "asks each time", "asks each time", "denied", "free", "asks each time"},
        {"shell", "ls", "asks", "asks", "denied", "free", "asks"},
    };
    for (size_t i = 0; i < COUNT_OF(table); i++)
        for (fake.policy.mode = 0; fake.policy.mode < MODE_COUNT; fake.policy.mode++)
            expect(table[i][2 + fake.policy.mode], table[i][0], table[i][1]);
}

Test(permission, a_path_is_judged_by_where_it_leads)
{
    fake.policy.mode = MODE_EDIT;
    scratch_write("out/sub/file", "");
    cr_assert_eq(symlink("../out/sub", scratch_path("work/door")), 0);
    cr_assert_eq(symlink(scratch_path("out/new"), scratch_path("work/dangling")), 0);
    cr_assert_eq(symlink(".env", scratch_path("work/notes")), 0);
    cr_assert_eq(symlink("loop", scratch_path("work/loop")), 0);
    cr_assert_eq(symlink("work", scratch_path("alias")), 0);
    expect("asks", "write", "door/file", "door/../x", "missing/../../x", "missing/../door/x", "dangling");
    expect_dug(fake.request, "display.locations.0.path", scratch_path("out/new"));
    expect("asks each time", "write", "notes");
    expect("denied", "write", "loop");
    expect("free", "write", "../alias/x", "../work/./y");
}

Test(permission, secrets_ask_whatever_the_rules_allow)
{
    fake_add_rule("allow", "*");
    expect("asks each time", "read", ".ENV", "a/.env.local", "tls.pem", "~/.ssh/config", "sub/.git/config",
           "../settings/config.json");
    expect("asks each time", "shell", "cat .env", "cat <'.e'nv", "tool --file=.git/config");
    expect("free", "read", ".env.example", ".gitignore", "environment.c");
}

Test(permission, a_failed_edit_tells_nothing_about_a_file_that_may_not_be_read)
{
    scratch_write("work/.env", "TOKEN=1");
    fake_expect_has(fake_call_raw("edit", "{\"path\":\".env\",\"old_text\":\"TOKEN=2\",\"new_text\":\"\"}"),
                    "refused");
}

static void switch_to_plan(void)
{
    fake.policy.mode = MODE_PLAN;
}

static void redirect_the_path(void)
{
    cr_assert_eq(symlink("../elsewhere", scratch_path("work/a")), 0);
}

Test(permission, only_a_yes_that_still_holds_lets_a_call_run)
{
    fake.user = USER_IS_GONE;
    verdict_of("write", "a");
    expect_events("ask done");
    fake.user = USER_ALLOWS;
    fake.while_asking = redirect_the_path;
    verdict_of("write", "a");
    expect_events("ask done");
    fake.while_asking = switch_to_plan;
    verdict_of("shell", "ls");
    expect_events("ask done");
}

Test(permission, path_rules_cover_what_they_name)
{
    fake_add_rule("allow", "edit(src/**)");
    fake_add_rule("allow", "write(*.md)");
    fake_add_rule("allow", "read(~/notes)");
    fake_add_rule("deny", "edit(src/made/)");
    fake_add_rule("deny", "read(*.sql)");
    expect("free", "write", "src/a/b.c", "docs/a.md");
    expect("asks", "write", "src2/a.c", "src/../a.c", "lib/src/a.c", "../a.md");
    expect("free", "read", "~/notes/a");
    fake.policy.mode = MODE_AUTO;
    cr_assert_eq(symlink("src/made", scratch_path("work/short")), 0);
    expect("denied", "write", "src/made/a.c", "short/a.c");
    expect("denied", "grep", "a/b.sql", "../b.sql");
}

Test(permission, a_rule_for_one_command_covers_no_other)
{
    fake_add_rule("allow", "shell(git status *)");
    fake_add_rule("allow", "shell(wc -l)");
    expect("free", "shell", "git status", "git  status -s 'a;$(b)'", "git status | wc -l\n");
    expect("asks", "shell", "git statusx", "git status; b", "git status && b", "git status & b",
           "git status\nb", "git status | b", "git status $(b)", "git status \"`b`\"", "git status <(b)",
           "git status >f", "git status $X", "X=1 git status", "git status #'\nb\n#'", "git status \\\\; b",
           "git status $'\\''; b #'", "'git status' x", "wc -l f");
}

Test(permission, a_deny_rule_sees_through_chains_and_wins_in_every_mode)
{
    fake.policy.mode = MODE_AUTO;
    fake_add_rule("allow", "shell");
    fake_add_rule("deny", "shell(rm *)");
    expect("denied", "shell", "rm", "a && rm x", "a|rm x", "(rm x)", "echo \"$(rm x)\"", "echo `rm x`",
           "/bin/rm x", "'r'm x", "\\rm x", "X=1 rm x", "sudo -u a rm x", "sh -c 'a; rm x'",
           "if a; then rm x; fi", "2>f rm x", "find . -exec rm {} +", "cat <<E\nit's\nE\nrm x", "r\\\nm x");
    expect("free", "shell", "git rm x", "rmdir x", "echo 'a; rm x'");
}

Test(permission, a_deny_rule_may_hold_a_chain_quotes_or_odd_spacing)
{
    fake.policy.mode = MODE_AUTO;
    fake_add_rule("deny", "shell(curl * | sh)");
    fake_add_rule("deny", "shell(git  push *)");
    fake_add_rule("deny", "shell(git commit -m \"wip*\")");
    fake_add_rule("deny", "shell(* &)");
    expect("denied", "shell", "curl x | sh", "cd a && curl -s x|sudo /bin/sh", "bash -c 'curl x | sh'",
           "git push -f", "git commit -m 'wip 2'");
    expect("free", "shell", "curl x", "sh", "curl x | wc", "git commit -m done");
}

Test(permission, always_covers_the_same_call_again_and_no_wider)
{
    static const char *const cases[][4] = {
        /* tool, asked, then covered, still not covered */
        {"shell", "ls *.c >f ", "ls *.c >f", "ls a; b.c >f"},
        {"shell", "grep 'a\\*)' f", "grep 'a\\*)' f", "grep 'a\\*)' f; b"},
        {"write", "a", "b/c", "../a"},
        {"read", "../[a]*", "../[a]*", "../ab"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect("asks", cases[i][0], cases[i][1]);
        json_auto_t *rules = json_ref(fake_dig(fake.request, "always.rules"));
        json_auto_t *allow = json_pack("{s:O}", "allow", rules), *deny = json_pack("{s:O}", "deny", rules);
        fake.policy.remembered = allow;
        expect("free", cases[i][0], cases[i][2]);
        expect("asks", cases[i][0], cases[i][3]);
        fake.policy.remembered = deny;
        expect("denied", cases[i][0], cases[i][2]);
        fake.policy.remembered = NULL;
    }
}

Test(permission, a_host_is_judged_however_it_is_spelled)
{
    fake_add_rule("deny", "fetch(LocalHost)");
    expect("denied", "fetch", "http://localhost", "HTTP://LOCALHOST.:1/a", "http://127.0.0.1@localhost/");
    expect("asks", "fetch", "http://127.0.0.1:1/localhost");
    expect_dug(fake.request, "always.rules.0", "fetch(127.0.0.1:1)");
}

/* The shell itself is the judge. The only commands that these lines can name are functions that log. */
Test(permission, a_plain_line_runs_no_command_that_the_splitter_did_not_see)
{
    static const char *const pieces[] = {"a ", "a ", " b ", " b ", ";", "&&", "||", "|", "\n",
                                         "'",  "\"", "\\",  "#",   " ", "$(", ")",  "`"};
    fake.policy.mode = MODE_AUTO;
    for (int checked = 0; checked < 150;) {
        AUTO_BUF struct buf text = {0};
        fake_random_text(&text, pieces, COUNT_OF(pieces), 10);
        CLEANUP(cmdline_free) struct cmdline line = cmdline_split(buf_text(&text));
        if (!line.is_plain || !strstr(buf_text(&text), " b "))
            continue;
        size_t seen = 0, ran = 0;
        for (size_t i = 0; i < line.count; i++)
            seen += str_equal(line.commands[i].words.items[0], "b");
        AUTO_FREE char *script =
            xasprintf("PATH=/nothing; exec 3>&1 2>&-; a() { :; }; b() { printf B >&3; }\n%s", text.data);
        for (const char *at = fake_call("shell", "{s:s}", "command", script); *at == 'B'; at++)
            ran++;
        cr_assert_leq(ran, seen, "%s", text.data);
        checked += ran > 0 || checked % 2;
    }
}
