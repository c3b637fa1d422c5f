/* The real program, over pipes. */
#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "pool.h"
#include "scratch.h"

static struct {
    pid_t pid;
    FILE *in, *out;
} agent;
static struct buf shown; /* the text of every chunk that has been read */

static json_t *next_message(void)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    ssize_t length = getline(&line, &capacity, agent.out);
    cr_assert_gt(length, 0, "stet closed its output");
    json_t *message = pooled(json_parse(line, (size_t)length, NULL));
    cr_assert(json_member_is(message, "jsonrpc", "2.0"), "%s", line);
    buf_add_json_text(&shown,
                      json_get(json_get(json_get(json_get(message, "params"), "update"), "content"), "text"));
    return message;
}

static json_t *next_answer(void)
{
    json_t *message = next_message();
    while (json_get(message, "method"))
        message = next_message();
    return message;
}

static void submit(const char *method, const char *params)
{
    fprintf(agent.in, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"%s\",\"params\":%s}\n", method, params);
    fflush(agent.in);
}

static json_t *ask(const char *method, const char *params)
{
    submit(method, params);
    json_t *answer = next_answer();
    cr_assert(json_get(answer, "result"), "%s: %s", method,
              json_get_string(json_get(answer, "error"), "message"));
    return json_get(answer, "result");
}

static void launch(void)
{
    const char *script =
        scratch_write("script.json", "{\"replies\":[{\"text\":\"Whole.\"},"
                                     "{\"text\":[\"Half\",\" more\"],\"chunkDelayMs\":600000}]}");
    const char *env[] = {pooled_text("HOME=%s", scratch_dir()), "STET_PROVIDER=script",
                         pooled_text("STET_SCRIPT=%s", script), NULL};
    int in[2], out[2];
    cr_assert(pipe(in) == 0 && pipe(out) == 0);
    agent.pid = fork();
    cr_assert_geq(agent.pid, 0);
    if (!agent.pid) {
        dup2(in[0], STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        close(in[1]);
        close(out[0]);
        execle(STET_BINARY, "stet", (char *)NULL, env);
        _exit(127);
    }
    close(in[0]);
    close(out[1]);
    agent.in = fdopen(in[1], "w");
    agent.out = fdopen(out[0], "r");
    ask("initialize", "{\"protocolVersion\":1}");
}

static void close_input(void)
{
    if (agent.in)
        fclose(agent.in);
    agent.in = NULL;
}

/* Its wait status. */
static int await_exit(void)
{
    int status = -1;
    waitpid(agent.pid, &status, 0);
    close_input();
    fclose(agent.out);
    agent.pid = 0;
    return status;
}

static void finish(void)
{
    if (agent.pid && kill(agent.pid, SIGKILL) == 0)
        await_exit();
    buf_free(&shown);
    pool_drain();
    scratch_remove();
}

TestSuite(binary, .init = launch, .fini = finish, .timeout = 120);

static const char *new_session(void)
{
    return json_get_string(ask("session/new", "{\"cwd\":\"/\",\"mcpServers\":[]}"), "sessionId");
}

static const char *about(const char *session, const char *members)
{
    return pooled_text("{\"sessionId\":\"%s\",%s}", session, members);
}

static const char hello[] = "\"prompt\":[{\"type\":\"text\",\"text\":\"Hi.\"}]";

static const char *session_in_second_reply(void)
{
    const char *session = new_session();
    ask("session/prompt", about(session, hello));
    submit("session/prompt", about(session, hello));
    while (!strstr(buf_text(&shown), "Half"))
        next_message();
    return session;
}

static const char *replay_in_new_process(const char *session)
{
    launch();
    buf_clear(&shown);
    ask("session/load", about(session, "\"cwd\":\"/\",\"mcpServers\":[]"));
    return buf_text(&shown);
}

Test(binary, what_was_shown_survives_a_kill)
{
    const char *session = session_in_second_reply();
    kill(agent.pid, SIGKILL);
    await_exit();
    cr_expect_str_eq(replay_in_new_process(session), "Hi.Whole.Hi.Half");
}

Test(binary, sigterm_cancels_the_turn_and_exits_cleanly)
{
    const char *session = session_in_second_reply();
    kill(agent.pid, SIGTERM);
    cr_expect(json_member_is(json_get(next_answer(), "result"), "stopReason", "cancelled"));
    cr_expect_eq(await_exit(), 0);
    cr_expect_str_eq(replay_in_new_process(session), "Hi.Whole.Hi.Half");
}

Test(binary, input_that_ends_still_gets_its_answer)
{
    submit("session/prompt", about(new_session(), hello));
    close_input();
    cr_expect(json_member_is(json_get(next_answer(), "result"), "stopReason", "end_turn"));
    cr_expect_eq(await_exit(), 0);
}

Test(binary, a_save_with_a_bad_last_message_leaves_the_old_transcript)
{
    const char *session = new_session();
    ask("session/prompt", about(session, hello));
    submit("_stet/session/save", about(session, "\"messages\":[{\"role\":\"user\",\"content\":\"New.\"},"
                                                "{\"role\":\"assistant\",\"toolCalls\":7}]"));
    const json_t *data = json_get(json_get(next_answer(), "error"), "data");
    cr_expect(json_member_is(data, "reason", "invalid_message") && json_get_int(data, "index", 0) == 1);
    close_input();
    cr_expect_eq(await_exit(), 0);
    cr_expect_str_eq(replay_in_new_process(session), "Hi.Whole.");
}
