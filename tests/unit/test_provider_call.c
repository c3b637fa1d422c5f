/* A call over HTTP, against a server on the same loop that gives canned answers. */
#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <string.h>
#include <unistd.h>

#include "base/delay.h"
#include "base/file.h"
#include "provider/provider.h"
#include "provider_support.h"
#include "scratch.h"

#define WORD(text) "data: {\"choices\":[{\"delta\":{\"content\":\"" text "\"}}]}\n\n"
#define THOUGHT(text) "data: {\"choices\":[{\"delta\":{\"reasoning\":\"" text "\"}}]}\n\n"
#define END "data: [DONE]\n\n"

struct answer {
    const char *head, *body; /* the status and any headers; with no head, nothing is sent */
    bool stays_open;         /* it promises more than it sends */
};

static struct {
    ev_io listener, peer;
    struct buf request;
    const struct answer *answers;
    size_t answer_count, requests, connections;

    struct config *config;
    struct http *http;
    struct providers *providers;
    struct model_call *call;
    struct delay resumption;
    struct buf heard;
    struct model_failure failure;
} t;

static void hang_up(void)
{
    ev_io_stop(EV_DEFAULT, &t.peer);
    fd_close(&t.peer.fd);
}

static void on_request(struct ev_loop *loop, ev_io *peer, int events)
{
    (void)loop, (void)events;
    ssize_t size = read(peer->fd, buf_reserve(&t.request, 4096), 4096);
    if (size <= 0) {
        hang_up();
        return;
    }
    buf_advance(&t.request, (size_t)size);
    if (!strstr(t.request.data, "\"messages\":[]}"))
        return;
    buf_clear(&t.request);
    cr_assert_lt(t.requests, t.answer_count, "one request too many");
    const struct answer *answer = &t.answers[t.requests++];
    if (!answer->head)
        return;
    const char *text = pooled_text("HTTP/1.1 %s\r\nContent-Length: %zu\r\n\r\n%s", answer->head,
                                   strlen(answer->body) + answer->stays_open, answer->body);
    cr_assert(file_write_all(peer->fd, text, strlen(text)));
}

static void on_connection(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    hang_up();
    ev_io_set(&t.peer, accept(listener->fd, NULL, NULL), EV_READ);
    ev_io_start(loop, &t.peer);
    t.connections++;
}

static void start_server(void)
{
    use_bare_environment();
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(!bind(fd, (struct sockaddr *)&address, size) && !listen(fd, 8) &&
              !getsockname(fd, (struct sockaddr *)&address, &size));
    ev_io_init(&t.listener, on_connection, fd, EV_READ);
    ev_io_start(EV_DEFAULT, &t.listener);
    ev_init(&t.peer, on_request);
    t.peer.fd = -1;

    const char *url = pooled_text("http://127.0.0.1:%d/v1", ntohs(address.sin_port));
    setenv("STET_API_KEY", "sk-0123456789abc", 1);
    t.config =
        config_load(&(struct config_flags){.provider = "lmstudio", .base_url = url, .context_window = "9000"},
                    &(struct error){0});
    t.http = http_new(EV_DEFAULT);
    t.providers = providers_new(EV_DEFAULT, t.http, t.config);
}

static void stop_server(void)
{
    providers_free(t.providers);
    http_free(t.http);
    config_free(t.config);
    buf_free(&t.heard);
    buf_free(&t.request);
    pool_drain();
    scratch_remove();
}

TestSuite(provider_call, .init = start_server, .fini = stop_server, .timeout = 30);

static void resume(void *ctx)
{
    (void)ctx;
    buf_puts(&t.heard, "(resumed)");
    model_call_set_paused(t.call, false);
}

static void on_text(void *ctx, const char *text, size_t length)
{
    (void)ctx;
    buf_printf(&t.heard, "<%.*s>", (int)length, text);
    if (str_starts(text, "pause")) {
        model_call_set_paused(t.call, true);
        delay_start(&t.resumption, EV_DEFAULT, t.config->stall_seconds * 2, resume, NULL);
    } else if (str_starts(text, "abort")) {
        model_call_abort(t.call);
        t.call = NULL;
    }
}

static void on_thought(void *ctx, const char *text, size_t length)
{
    (void)ctx;
    buf_printf(&t.heard, "{%.*s}", (int)length, text);
}

static void on_done(void *ctx, const json_t *reply, const struct model_failure *failure)
{
    (void)ctx;
    buf_puts(&t.heard, reply ? "done" : "failed");
    if (failure)
        t.failure = *failure;
    t.call = NULL;
}

#define EXPECT_HEARD(expected, ...)                                                                          \
    expect_heard(expected, (const struct answer[]){__VA_ARGS__},                                             \
                 COUNT_OF(((const struct answer[]){__VA_ARGS__})))

/* Makes one call, which must use up all the answers. */
static void expect_heard(const char *expected, const struct answer *answers, size_t count)
{
    t.answers = answers;
    t.answer_count = count;
    t.requests = 0;
    buf_clear(&t.heard);
    t.call = model_call_start(t.providers, &(struct model_request){.model = "lmstudio/m"},
                              &(struct model_events){on_text, on_thought, on_done}, NULL);
    while (t.call)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    expect_text(buf_text(&t.heard), expected);
    cr_expect_eq(t.requests, count);
}

Test(provider_call, chunks_of_one_read_are_joined_in_order_and_the_connection_is_used_again)
{
    EXPECT_HEARD("{ab}<cd>{e}<f>done",
                 {"200 OK", THOUGHT("a") THOUGHT("b") WORD("c") WORD("d") THOUGHT("e") WORD("f") END});
    EXPECT_HEARD("<g>done", {"200 OK", WORD("g") END});
    cr_expect_eq(t.connections, 1);

    ev_io_stop(EV_DEFAULT, &t.listener);
    ev_io_stop(EV_DEFAULT, &t.peer);
    cr_expect_not(ev_run(EV_DEFAULT, EVRUN_NOWAIT), "a watcher or a timer is still active");
}

Test(provider_call, loopback_is_never_reached_through_a_proxy)
{
    setenv("http_proxy", "unknown-scheme://127.0.0.1", 1);
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    EXPECT_HEARD("<a>done", {"200 OK", WORD("a") END});
}

Test(provider_call, it_tries_again_in_each_way_that_a_server_can_ask)
{
    EXPECT_HEARD("<a>done", {"429 X\r\nRetry-After: 0.001", ""},
                 {"503 X\r\nretry-after-ms: 1\r\nRetry-After: 999", ""},
                 {"500 X\r\nRetry-After: Thu, 01 Jan 2015 00:00:00 GMT", ""},
                 {"400 X\r\nx-should-retry: true\r\nRetry-After: 0", ""}, {"200 OK", WORD("a") END});
}

Test(provider_call, it_gives_up_after_the_retries_or_when_waiting_is_pointless)
{
    t.config->max_retries = 1;
    EXPECT_HEARD("failed", {"529 X\r\nRetry-After: 0", ""}, {"529 X\r\nRetry-After: 0", ""});
    cr_expect_eq(t.failure.fault, MODEL_OVERLOADED);
    EXPECT_HEARD("failed", {"500 X\r\nx-should-retry: false", ""});
    EXPECT_HEARD("failed", {"429 X\r\nRetry-After: 3600", ""});
    expect_to_hold(t.failure.error.text, "60 minutes");
}

Test(provider_call, a_silent_server_is_asked_again_but_never_once_text_was_shown)
{
    t.config->stall_seconds = 0.3;
    EXPECT_HEARD("<a>failed", {0}, {"200 OK", WORD("a"), true});
    expect_to_hold(t.failure.error.text, "sent nothing for 0.3 seconds");
    EXPECT_HEARD("<a>failed", {"200 OK", WORD("a")});
}

Test(provider_call, a_pause_holds_back_a_stall)
{
    t.config->stall_seconds = 0.3;
    EXPECT_HEARD("<pause>(resumed)failed", {"200 OK", WORD("pause"), true});
}

Test(provider_call, a_reply_ends_with_its_last_event_even_if_the_server_goes_on)
{
    EXPECT_HEARD("<a>done", {"200 OK", WORD("a") END, true});
}

Test(provider_call, nothing_follows_an_abort_from_inside_an_event)
{
    EXPECT_HEARD("<abort>", {"200 OK", WORD("abort") THOUGHT("late") END});
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    expect_text(buf_text(&t.heard), "<abort>");
}

Test(provider_call, an_answer_that_is_no_stream_is_used_or_explained)
{
    EXPECT_HEARD("<a>done",
                 {"200 OK", "{\"choices\":[{\"message\":{\"content\":\"a\"},\"finish_reason\":\"stop\"}]}"});
    EXPECT_HEARD("failed", {"200 OK\r\nContent-Type: text/html", "<html>"});
    expect_to_hold(t.failure.error.text, "Check the base URL");
    EXPECT_HEARD("failed", {"401 X", "{\"error\":\"sk-0123456789abc is wrong\"}"});
    expect_to_hold(t.failure.error.text, "[redacted] is wrong");
}

Test(provider_call, an_empty_stream_from_lm_studio_is_an_overflow)
{
    EXPECT_HEARD("failed", {"200 OK", END});
    cr_expect_eq(t.failure.fault, MODEL_CONTEXT_OVERFLOW);
}
