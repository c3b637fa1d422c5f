/* Rules, against commands as models write them and patterns as people write them. */
#include <unistd.h>

#include "fake_host.h"
#include "scratch.h"
#include "tool/permission/cmdline.h"
#include "verdicts.h"

TestSuite(rules, .init = verdicts_open, .fini = fake_close, .timeout = 60);

Test(rules, what_changes_nothing_needs_no_rule_of_its_own)
{
    fake_add_rule("allow", "shell(pytest *)");
    fake_add_rule("allow", "shell(tail *)");
    fake_add_rule("allow", "shell(git status)");
    scratch_write("work/sub/a", "");
    cr_assert_eq(symlink("..", scratch_path("work/door")), 0);
    AUTO_FREE char *from_root = xasprintf("cd %s && pytest", scratch_path("work"));
    expect("free", "shell", "pytest -q 2>&1 | tail -20", "pytest 2>/dev/null", "pytest > /dev/null 2>&1",
           "pytest &>/dev/null", "pytest </dev/null >&2", from_root, "cd sub; pytest || true", "CI=1 pytest",
           "timeout 60 pytest", "pytest; echo \"exit: $?\"", "# it's quick\npytest",
           "git -C sub --no-pager status", "git status 2>&1");
    expect("asks", "shell", "LD_PRELOAD=x pytest", "PATH=. pytest", "CI=1 PYTHONPATH=x pytest",
           "CI=$(b) pytest", "pytest >f", "pytest 2>/dev/null/../f", "pytest >&f", "pytest &>f", "pytest <<E",
           "pytest >|f", "git status &>/dev/null echo", "cd .. && pytest", "cd door && pytest",
           "cd && pytest", "cd - && pytest", "cd d* && pytest", "cd sub; cd door; pytest",
           "git -C door status", "git -c a=b status", "cd sub", "echo a", "pytest; echo a >f", "timeout 60 b",
           "env -i pytest", "pytest 2>&1 & b", "pytest 2>&1b");
}

Test(rules, a_word_is_a_secret_only_where_it_names_such_a_file)
{
    fake_add_rule("allow", "shell");
    const char *const files[] = {"work/.git/HEAD", "work/.env", "work/prod.env", "work/sub/tls.pem"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        scratch_write(files[i], "");
    expect("free", "shell", "grep -r process.env .", "grep x --exclude-dir=.git", "grep -rn .env sub",
           "grep -r --exclude-dir .git credentials", "find . -not -path '*/.git/*'",
           "find . -name .git -prune", "rg x -g '!.git'", "jq .api.key a.json", "pytest -k credentials",
           "cat tls.pem");
    expect("asks each time", "shell", "grep x prod.env", "grep -e x .env", "grep -f .env a",
           "grep --regexp x .env", "cat *.env", "cd sub && cat tls.pem", "cd $D && cat a.key",
           "echo x > new.key", "cp a .envrc", "cp a .git/hooks/pre-commit", "grep --exclude=a x .env");
    expect_dug(fake.request, "display.content.0.content.text", ".env is protected, so no rule allows this.");
}

Test(rules, the_model_hears_why_no_rule_could_allow_a_command)
{
    fake_add_rule("allow", "shell(cat *)");
    fake.user = USER_IS_GONE;
    verdict_of("shell", "cat .env");
    expect_dug(fake.result, "content.1.text", "[.env is protected, so no rule allows this.]");
}

Test(rules, sandbox_mode_replaces_an_unread_file_without_a_question)
{
    fake.policy.mode = MODE_SANDBOX;
    scratch_write("work/a", "old");
    expect("free", "write", "a");
}

Test(rules, a_denied_command_stays_denied_with_redirections_and_options)
{
    fake.policy.mode = MODE_AUTO;
    fake_add_rule("deny", "shell(touch a)");
    fake_add_rule("deny", "shell(git push *)");
    fake_add_rule("deny", "shell(mkdir:*)");
    fake_add_rule("deny", "shell(\"rmdir *\")");
    fake_add_rule("deny", "shell(* > /etc/*)");
    expect("denied", "shell", "touch a 2>&1", "touch a >f", "touch 2>/dev/null a", "touch a &>f",
           "git -C . push", "git -c a=b --no-pager push -f", "sudo git --git-dir=x push",
           "sh -c 'git -C . push 2>&1'", "mkdir", "mkdir -p a", "rmdir a", "a >>/etc/b", "# c\ngit push");
    expect("free", "shell", "touch a b", "touch 2", "git -C . log push", "git log --grep push", "mkdirs",
           "a >f");
}

Test(rules, a_denied_program_stays_denied_behind_a_runner)
{
    fake.policy.mode = MODE_AUTO;
    fake_add_rule("deny", "shell(alpha *)");
    fake_add_rule("deny", "shell(beta push *)");
    expect("denied", "shell", "npx alpha", "npx -y beta push", "uv run alpha -q", "uv run --with a alpha",
           "python3.12 -m alpha", "uv run -m alpha", ".venv/bin/python -m alpha",
           "poetry run python -m alpha", "bundle exec beta -C . push", "pnpm exec sh -c 'beta push'");
    expect("free", "shell", "npx", "npx a alpha", "uv add alpha", "python -m a alpha", "uv run a -k alpha",
           "npm exec a alpha", "- alpha");
}

Test(rules, a_dollar_or_braces_that_a_shell_leaves_alone_are_text)
{
    fake_add_rule("allow", "shell(a *)");
    expect("free", "shell", "a \"b$\"", "a \"(b$|c$)\" .", "a stash@{0}", "a @{u}..HEAD", "a @{-1}");
    expect("asks", "shell", "a \"$b\"", "a \"$$(b)\"", "a \"b$\"$(b)", "a $\"b\"", "a @{b,c}", "a @{1..3}",
           "a $@{0}", "a @{0};b", "a @{0");
}

#define CAT(text) "\"$(cat <<'EOF'\n" text "\nEOF\n)\""

Test(rules, a_quoted_here_document_is_text)
{
    fake_add_rule("allow", "shell(git commit *)");
    fake_add_rule("allow", "shell(python *)");
    fake_add_rule("deny", "shell(rm *)");
    scratch_write("work/.env", "");
    expect("free", "shell", "git commit -m " CAT("Mend it\n\nrm $HOME; b > .env again"),
           "git commit -m " CAT("a") " -m " CAT("b") " && git commit -q",
           "git commit -m \"$(cat << \"E\"\n   a\nE\n   )\"", "git commit -F - <<'E'\nrm `b`\nE",
           "git commit -F - <<'E' &&\nit's (\nE\ngit commit\n", "python - <<'E'\nrm = 1\nE");
    expect("asks", "shell", "cat > notes <<'E'\nrm a\nE", "git commit -m " CAT("a") "; b",
           CAT("git") " commit", "git commit -m \"$(cat <<E\na\nE\n)\"", "git commit -m $(cat <<'E'\na\nE\n)",
           "git commit -m \"$(cat <<'E' f\na\nE\n)\"", "git commit -m \"$(cat <<'E'\na\nE\nb\n)\"",
           "git commit -m " CAT("EOF)\"; b; : \"$(:"), "git commit -m " CAT("EO\\\nF\nb"), "git commit <<'E'",
           "git commit <<'E'\na", "git commit <<'E'\na\nE\nb", "git commit <<'E' <<F\nE\n$(b)\nF",
           "git commit <<<'E'\nb\nE", "git commit <<'E'x\nEx\nb\nE");
    expect("asks each time", "shell", "python - <<'E'\nopen('.env')\nE");
    scratch_write("work/my app/.env", "");
    expect("asks each time", "shell", "git add --pathspec-from-file=- <<'E'\nREADME\n.env\nE",
           "git add --pathspec-from-file=- <<'E'\nmy app/.env\nE",
           "git add --pathspec-from-file=- <<'E'\n\".env\"\r\nE");
    expect("free", "shell", "git commit -F - <<'E'\nIgnore config/.env\n\nRead $HOME/.env\nE");
    expect("asks each time", "shell", "git add \"$(cat <<'E'\n.env\nE\n)\"");
    expect("free", "shell", "git commit -F - <<'E'\n--- \n--- /dev/null\n+++ b/README\n+See .env\nE");
    expect("asks each time", "shell", "git apply <<'E'\n--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+A=1\nE",
           "git apply <<'E'\ndiff --git a/a b/b\nrename from a\nrename to .env\nE",
           "git apply <<'E'\n--- /dev/null\r\n+++ \"b/\\303\\251/.env\"\r\nE",
           "patch -p0 <<'E'\n--- a\n+++ a\n+it's\n--- .env\t2026-01-01\n+++ .env\t2026-01-02\nE");
    expect("asks each time", "shell", "git apply <<'E'\ndiff --git a/a b.p12 b/a b.p12\nGIT binary patch\nE",
           "git apply <<'E'\ndiff --git a/.envrc b/.envrc\nnew file mode 100644\nE");
    expect("free", "shell", "git commit -F - <<'E'\nrename to config.env\nE",
           "git commit -F - <<'E'\ndiff --git a/q b/q\n--- a/q\n+++ b/q\n@@ -1 +1 @@\n--- look up by "
           "row.key\n+x\nE");
    expect("denied", "shell", "bash <<'E'\nrm a\nE", "cat <<'E' | sudo sh\nrm a\nE", "ssh a <<'E'\nrm a\nE",
           "docker exec -i a sh <<'E'\nrm a\nE", "cat >s <<'E'\nrm a\nE\n./s", "$A <<'E'\nrm a\nE",
           "a <<'E'\nE\nrm a", "a <<E\n$(rm a)\nE", "a # <<'E'\nrm a\nE", "a[1<<'E' ]=1\nrm a\nE",
           "a <<F\na <<'E'\nF\nrm a\nE");
    expect("denied", "shell", "eval " CAT("rm a"), CAT("rm") " a");
}

Test(rules, a_path_is_read_as_it_was_meant)
{
    fake.policy.mode = MODE_AUTO;
    const char *const denied[] = {"edit(app/[id]/**)", "read(\"private/s\")", "read(/no-such-root/**)",
                                  "read(caf\xc3\xa9)", "read(the\xcc\x81)",   "read(logs/[ab])"};
    for (size_t i = 0; i < COUNT_OF(denied); i++)
        fake_add_rule("deny", denied[i]);
    expect("denied", "write", "app/[id]/page.tsx", "private/s", "no-such-root/a");
    expect("denied", "read", "private/s", "no-such-root/a", "/no-such-root/a", "cafe\xcc\x81/a", "th\xc3\xa9",
           "logs/a");
    expect("free", "read", "app/[id]/page.tsx", "private/t", "sub/no-such-root/a", "cafe");
}

Test(rules, the_offer_for_a_project_never_stands_for_any_program)
{
    static const char *const offers[][2] = {
        {"cd sub && CI=1 pytest -q 2>&1 | tail -5", "`pytest *` and `tail *`"},
        {"python3.12 -m pytest a", "`python3.12 -m pytest *`"},
        {"python manage.py test", "`python manage.py *`"},
        {"npm run build -- -w", "`npm run build *`"},
        {"uv run ruff check", "`uv run ruff *`"},
        {"npx tsc -p .", "`npx tsc *`"},
        {"git --no-pager diff a", "`git diff *`"},
        {"gh pr view 1", "`gh pr view *`"},
        {"./scripts/test -v", "`./scripts/test *`"},
    };
    /* clang-format off */
    static const char *const none[] = {
        "bash", "bash -c a", "/bin/sh -c a", "python -c a", "python3 -", "node -e a", "perl -e a", "sudo ls",
        "env A=1 ls", "A=1 ls", "xargs ls", "find . -name a", "awk 1", "ssh a b", "npx -y a", "npx node a",
        "uv run python -c a", "uv run bash", "npm exec sh", "docker run a", "docker compose exec a b", "git",
        "git -c a=b log", "git config a b", "go run a.go", "make -f a", "rm a", "'ls' a", "l* a", "ls >f",
        "ls $(a)", "ls | sh", "a; b; c; d", "eval a", ". a.sh", "python -m pdb a.py", "npx", "uv run"};
    /* clang-format on */
    for (size_t i = 0; i < COUNT_OF(offers); i++) {
        expect("asks", "shell", offers[i][0]);
        AUTO_FREE char *label = xasprintf("%s in this project", offers[i][1]);
        expect_dug(fake.request, "project.label", label);
        json_auto_t *allow = json_pack("{s:O}", "allow", fake_dig(fake.request, "project.rules"));
        fake.policy.remembered = allow;
        expect("free", "shell", offers[i][0]);
        fake.policy.remembered = NULL;
    }
    for (size_t i = 0; i < COUNT_OF(none); i++) {
        expect("asks", "shell", none[i]);
        cr_expect_null(json_get(fake.request, "project"), "%s", none[i]);
    }
}

/* Bash is the judge. The only commands that these lines can name are functions, and `b` has no rule. */
static void judge_allowed_lines(const char *opening, const char *const *pieces, size_t count,
                                const char *closing)
{
    fake_add_rule("allow", "shell(a *)");
    AUTO_BUF struct buf script = {0};
    buf_puts(&script, "PATH=/nothing; exec 2>&-; a() { :; }; cat() { :; }; b() { : > ran-b; }\n");
    for (int allowed = 0; allowed < 300;) {
        AUTO_BUF struct buf line = {0};
        buf_puts(&line, opening);
        fake_random_text(&line, pieces, count, 7);
        buf_puts(&line, closing);
        if (!str_equal(verdict_of("shell", line.data), "free"))
            continue;
        allowed++;
        buf_puts(&script, "eval ");
        cmdline_append_word(&script, line.data);
        buf_puts(&script, " >/dev/null\n");
    }
    buf_puts(&script, "wait; echo *");
    fake.policy = (struct tool_policy){.mode = MODE_AUTO};
    cr_expect_str_eq(fake_call("shell", "{s:s}", "command", script.data), "*\n");
}

Test(rules, a_line_that_is_allowed_runs_nothing_else_and_writes_no_file)
{
    static const char *const pieces[] = {"a ", "a ",    "; a ",  " b ", " 2>&1", " >/dev/null", ">",  "&",
                                         "|",  "2",     ";",     "\n",  "#",     "'",           "\"", "\\",
                                         "$?", "echo ", "CI=1 ", "<",   "f",     "$\"",         "$|", "@{0}"};
    judge_allowed_lines("a ", pieces, COUNT_OF(pieces), "");
}

static const char *const document_pieces[] = {"\n",
                                              "\n",
                                              "\nE\n",
                                              "E",
                                              "\nb\n",
                                              "; b; ",
                                              "$(b)",
                                              "`b`",
                                              ")",
                                              ")\"",
                                              "(",
                                              "'",
                                              "\"",
                                              "\\",
                                              "#",
                                              " ",
                                              "\t",
                                              "a ",
                                              " <<'E'",
                                              " <<E",
                                              "<",
                                              "|",
                                              "\"$(cat <<'E'\n"};

Test(rules, nor_does_one_with_a_here_document)
{
    judge_allowed_lines("a <<'E'", document_pieces, COUNT_OF(document_pieces), "\nE");
}

Test(rules, nor_does_one_with_a_here_document_in_a_substitution)
{
    judge_allowed_lines("a \"$(cat <<'E'\n", document_pieces, COUNT_OF(document_pieces), "\nE\n)\"");
}
