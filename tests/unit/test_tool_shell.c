#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/secret.h"
#include "base/utf8.h"
#include "fake_host.h"
#include "scratch.h"
#include "tool/output.h"

#define KEY "sk-0123456789abcdef"

TestSuite(tool_shell, .init = fake_open, .fini = fake_close, .timeout = 60);

static const char *shell(const char *command)
{
    return fake_call("shell", "{s:s}", "command", command);
}

/* A FIFO named "alive" reaches its end only when every process that opened it is gone. */
static int open_witness(void)
{
    cr_assert_eq(mkfifo(scratch_path("work/alive"), 0600), 0);
    return open(scratch_path("work/alive"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static void await_all_gone(int witness)
{
    char byte;
    fcntl(witness, F_SETFL, 0);
    while (read(witness, &byte, 1) != 0)
        continue;
    close(witness);
}

Test(tool_shell, a_command_gives_its_output_and_how_it_ended)
{
    cr_expect_str_eq(shell("basename \"$PWD\"; cat; printf oops >&2; exit 3"), "work\noops\n[Exit code 3.]");
    cr_expect(fake_failed());
    cr_expect_str_eq(buf_text(&fake.live), "work\noops");
    cr_expect_eq(json_integer_value(fake_dig(fake.result, "display.exit.exitCode")), 3);
    cr_expect_str_eq(shell("true"), "(no output)");
    cr_expect_not(fake_failed());
    shell("kill -s KILL $$");
    expect_dug(fake.result, "display.exit.signal", "SIGKILL");
}

Test(tool_shell, background_work_does_not_hold_the_call_and_ends_with_the_toolbox)
{
    int witness = open_witness();
    char byte;
    cr_expect_str_eq(shell("exec 3>alive; sleep 600 & echo hi"), "hi\n");
    shell("true");
    cr_expect_eq(read(witness, &byte, 1), -1, "it is still running");
    toolbox_free(fake.toolbox);
    fake.toolbox = NULL;
    await_all_gone(witness);
}

Test(tool_shell, a_timeout_ends_a_whole_pipeline)
{
    int witness = open_witness();
    fake_expect_has(fake_call("shell", "{s:s, s:f}", "command", "exec 3>alive; trap '' TERM; sleep 600 | cat",
                              "timeout_s", 0.2),
                    "Timed out after 0.2 s");
    cr_expect(fake_failed());
    await_all_gone(witness);
}

Test(tool_shell, an_abort_ends_the_command_and_no_event_follows)
{
    int witness = open_witness();
    fake.abort_on_output = true;
    shell("exec 3>alive; sleep 600 & echo go; wait");
    await_all_gone(witness);
    ev_run(EV_DEFAULT, 0);
    expect_events("started");
}

Test(tool_shell, a_command_never_sees_a_key_and_cannot_show_one)
{
    secret_register(KEY);
    setenv("SOME_URL", "https://x/?" KEY, 1);
    setenv("STET_API_KEY", "another", 1);
    setenv("ORDINARY", "kept", 1);
    cr_expect_str_eq(shell("echo \"$SOME_URL,$STET_API_KEY,$ORDINARY\""), ",,kept\n");
    cr_expect_str_eq(shell("printf sk-01234; sleep 0.05; printf 56789abcdef"), "[redacted]");
    cr_expect_str_eq(buf_text(&fake.live), "[redacted]");
}

Test(tool_shell, a_flood_is_cut_to_its_start_and_its_end)
{
    const char *text = shell("echo first; yes 😀 | head -c 20000000; echo last");
    cr_expect(str_starts(text, "first\n"));
    fake_expect_has(text, "bytes left out here. To see it all");
    cr_expect_str_eq(text + strlen(text) - 5, "last\n");
    cr_expect_null(strstr(text, UTF8_REPLACEMENT));
    cr_expect_lt(strlen(text), OUTPUT_LIMIT + 400);
    cr_expect_leq(fake.live.length, 256 * 1024);
}

Test(tool_shell, however_output_arrives_cuts_fall_between_characters_and_keys)
{
    static const char *const pieces[] = {"a", "é", "€", "😀", "\n", KEY, "sk-"};
    secret_register(KEY);
    for (int round = 0; round < 60; round++) {
        AUTO_BUF struct buf text = {0}, streamed = {0}, kept = {0};
        CLEANUP(output_free) struct tool_output output = {0};
        fake_random_text(&text, pieces, COUNT_OF(pieces), 20000);
        for (size_t at = 0, size; at < text.length; at += size) {
            size = 1 + fake_random(text.length - at < 900 ? text.length - at : 900);
            output_add(&output, text.data + at, size);
            cr_assert(utf8_is_valid(output.fresh.data, output.fresh.length));
            buf_puts(&streamed, buf_text(&output.fresh));
        }
        output_finish(&output, &kept);
        buf_puts(&streamed, buf_text(&output.fresh));
        secret_redact(&text);
        cr_assert(str_equal(buf_text(&streamed), buf_text(&text)));
        cr_assert(utf8_is_valid(kept.data, kept.length));
        cr_assert_eq(str_equal(buf_text(&kept), buf_text(&text)), text.length <= OUTPUT_LIMIT);
    }
}

Test(tool_shell, the_editors_terminal_runs_it_without_keys_and_is_never_retried)
{
    secret_register(KEY);
    setenv("VENDOR_KEY", KEY, 1);
    fake.policy.editor_terminal = true;
    fake.terminal_answer = "{\"output\":\"out " KEY "\",\"exitCode\":2}";
    cr_expect_str_eq(shell("touch ran"), "out [redacted]\n[Exit code 2.]");
    AUTO_FREE char *argv = json_encode(fake.argv);
    fake_expect_has(argv, "[\"env\",\"-u\",\"STET_API_KEY\",\"-u\",\"VENDOR_KEY\",");
    fake.terminal_answer = NULL;
    fake_expect_has(shell("touch ran"), "unknown");
    cr_expect_str_eq(fake_disk("work/ran"), "(missing)");
}
