#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"

static struct child_pipes pipes;
static int exit_status;

TestSuite(child, .timeout = 20);

static void on_exited(void *ctx, int status)
{
    (void)ctx;
    exit_status = status;
    ev_break(EV_DEFAULT, EVBREAK_ONE);
}

static struct child *start(const char *script)
{
    struct error err;
    const char *argv[] = {"sh", "-c", script, NULL};
    struct child_options options = {.argv = argv, .stderr_to = CHILD_STDERR_TO_STDOUT};
    struct child *child = child_start(EV_DEFAULT, &options, &pipes, on_exited, NULL, &err);
    cr_assert_not_null(child, "%s", err.text);
    fcntl(pipes.out, F_SETFL, 0);
    return child;
}

/* Returns only when every process that holds the pipe has ended. */
static void expect_rest(int fd, const char *expected)
{
    char text[256] = "";
    size_t length = 0;
    for (ssize_t count; (count = read(fd, text + length, sizeof text - length - 1)) != 0;)
        length += count > 0 ? (size_t)count : 0;
    cr_expect_str_eq(text, expected);
}

static void await_byte(int fd)
{
    char byte;
    cr_assert_eq(read(fd, &byte, 1), 1);
}

Test(child, reports_its_status_and_inherits_no_ignored_sigpipe)
{
    signal(SIGPIPE, SIG_IGN);
    struct child *child = start("yes | head -n 1; exit 3");
    ev_run(EV_DEFAULT, 0);
    cr_expect_eq(WEXITSTATUS(exit_status), 3);
    expect_rest(pipes.out, "y\n");
    cr_expect_not(child_is_running(child));
    child_end(child, 0);
}

Test(child, neither_it_nor_its_watchdog_inherits_a_descriptor)
{
    int careless[2];
    cr_assert_eq(pipe(careless), 0);
    struct child *child = start("sleep 600");
    close(careless[1]);
    expect_rest(careless[0], "");
    child_end(child, 0);
}

Test(child, a_command_that_cannot_start_is_named_and_leaves_no_process)
{
    struct error err;
    const char *argv[] = {"no-such-command", NULL};
    cr_assert_null(child_start(EV_DEFAULT, &(struct child_options){.argv = argv}, &pipes, NULL, NULL, &err));
    cr_expect_str_eq(err.text, "Cannot start no-such-command: No such file or directory");
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    cr_expect_eq(errno, ECHILD);
}

Test(child, ending_it_ends_what_it_left_in_the_background)
{
    struct child *child = start("sleep 600 &");
    ev_run(EV_DEFAULT, 0);
    cr_expect(child_is_running(child));
    child_end(child, 0);
    expect_rest(pipes.out, "");
}

Test(child, a_grace_period_asks_first_and_then_insists)
{
    struct child *child = start("trap '' TERM; sleep 600 & trap 'echo asked' TERM; echo; wait; wait");
    await_byte(pipes.out);
    child_end(child, 1);
    expect_rest(pipes.out, "asked\n");
}

static void run_to_its_end(const char *script)
{
    struct error err;
    const struct child_options options = {.argv = (const char *[]){"sh", "-c", script, NULL},
                                          .shares_watchdog = true};
    struct child *child = child_start(EV_DEFAULT, &options, &pipes, on_exited, NULL, &err);
    ev_run(EV_DEFAULT, 0);
    child_end(child, 0);
}

Test(child, no_watchdog_is_left_once_the_spare_one_is_released)
{
    run_to_its_end("true");
    run_to_its_end("true");
    cr_expect_eq(waitpid(-1, NULL, WNOHANG), 0);
    child_release_spare_watchdog();
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    cr_expect_eq(errno, ECHILD);
}

Test(child, its_environment_is_not_left_in_the_parent)
{
    struct error err;
    const struct child_options options = {.argv = (const char *[]){"/bin/sh", "-c", "echo $ONLY_THERE", NULL},
                                          .env = (const char *[]){"ONLY_THERE=1", NULL}};
    struct child *child = child_start(EV_DEFAULT, &options, &pipes, on_exited, NULL, &err);
    cr_expect_null(getenv("ONLY_THERE"));
    fcntl(pipes.out, F_SETFL, 0);
    expect_rest(pipes.out, "1\n");
    child_end(child, 0);
}

static void expect_group_to_die_with_its_parent(bool is_second)
{
    int witness[2];
    cr_assert_eq(pipe(witness), 0);
    pid_t parent = fork();
    if (parent == 0) {
        setpgid(0, 0);
        dup2(witness[1], STDERR_FILENO);
        close(witness[1]);
        if (is_second)
            run_to_its_end("true");
        struct error err;
        const char *argv[] = {"sh", "-c", "trap '' TERM HUP; sleep 600 & echo >&2; wait", NULL};
        child_start(EV_DEFAULT, &(struct child_options){.argv = argv, .shares_watchdog = is_second}, &pipes,
                    NULL, NULL, &err);
        pause();
        _exit(1);
    }
    close(witness[1]);
    await_byte(witness[0]);
    kill(-parent, SIGKILL);
    expect_rest(witness[0], "");
}

Test(child, the_group_dies_when_its_parents_whole_group_is_killed)
{
    expect_group_to_die_with_its_parent(false);
}

Test(child, so_does_a_group_whose_watchdog_has_guarded_another)
{
    expect_group_to_die_with_its_parent(true);
}
