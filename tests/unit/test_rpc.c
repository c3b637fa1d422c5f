#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "pool.h"
#include "rpc/rpc.h"
#include "seeded.h"

static struct rpc *rpc;
static int to_rpc = -1, from_rpc = -1;
static struct buf trace; /* of events */

/* Answers a request with its own params. */
static void on_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    (void)ctx;
    buf_printf(&trace, "%s ", method);
    if (id)
        rpc_reply(rpc, id, json_ref(params));
    if (str_equal(method, "pause"))
        rpc_set_paused(rpc, true);
    if (str_equal(method, "free")) {
        rpc_free(rpc);
        rpc = NULL;
    }
}

static void on_answer(void *ctx, const json_t *result, const json_t *error)
{
    buf_printf(&trace, "%s=%s ", (const char *)ctx,
               pooled_encoding(result ? result : json_get(error, "code")));
}

static void on_ended(void *ctx)
{
    (void)ctx;
    buf_puts(&trace, "ended ");
}

static void on_broken(void *ctx)
{
    (void)ctx;
    buf_puts(&trace, "broken ");
}

static void connect_peer(void)
{
    static const struct rpc_events events = {.call = on_call, .ended = on_ended, .broken = on_broken};
    int in[2], out[2];
    cr_assert(pipe(in) == 0 && pipe(out) == 0);
    to_rpc = in[1], from_rpc = out[0];
    fcntl(to_rpc, F_SETFL, O_NONBLOCK);
    fcntl(from_rpc, F_SETFL, O_NONBLOCK);
    signal(SIGPIPE, SIG_IGN);
    rpc = rpc_new(EV_DEFAULT, in[0], out[1], &events, NULL);
}

static void disconnect_peer(void)
{
    rpc_free(rpc);
    fd_close(&to_rpc);
    fd_close(&from_rpc);
    buf_free(&trace);
    pool_drain();
}

TestSuite(rpc, .init = connect_peer, .fini = disconnect_peer, .timeout = 120);

static void settle(void)
{
    for (int pass = 0; pass < 4; pass++)
        ev_run(EV_DEFAULT, EVRUN_NOWAIT);
}

static void send_bytes(const char *bytes, size_t length)
{
    for (size_t sent = 0; sent < length; settle()) {
        ssize_t count = write(to_rpc, bytes + sent, length - sent);
        sent += count > 0 ? (size_t)count : 0;
    }
}

/* With ' for ", and @ for the member that names the version. */
static void send_text(const char *text)
{
    AUTO_BUF struct buf line = {0};
    for (; *text; text++)
        buf_puts(&line, *text == '@' ? "\"jsonrpc\":\"2.0\"" : *text == '\'' ? "\"" : (char[]){*text, 0});
    send_bytes(line.data, line.length);
}

static json_t *received(void)
{
    AUTO_BUF struct buf text = {0};
    settle();
    for (ssize_t count; (count = read(from_rpc, buf_reserve(&text, 65536), 65536)) > 0; settle())
        buf_advance(&text, (size_t)count);
    json_t *messages = pooled(json_array());
    for (const char *line = text.data, *end; (end = strchr(line, '\n')); line = end + 1)
        cr_assert_eq(
            json_array_append_new(messages, json_loadb(line, (size_t)(end - line), JSON_ALLOW_NUL, NULL)), 0);
    return messages;
}

/* "id:reason" for each error, and "id:ok" for each result. */
static const char *outcomes(void)
{
    AUTO_BUF struct buf text = {0};
    json_t *messages = received();
    json_each(messages, i, message) {
        const char *reason = json_get_string(json_get(json_get(message, "error"), "data"), "reason");
        buf_printf(&text, "%s:%s ", pooled_encoding(json_object_get(message, "id")), reason ? reason : "ok");
    }
    return pooled_text("%s", buf_text(&text));
}

Test(rpc, every_request_is_answered_in_order_however_the_input_is_split)
{
    static const char *const endings[] = {"\n", "\r\n", "\n\n", "\n \t\n"};
    for (size_t round = 0; round < seeded_rounds(60, 5000); round++) {
        seeded_start(round);
        json_auto_t *expected = json_array();
        AUTO_BUF struct buf input = {0};
        for (int id = 0; id < 8; id++) {
            AUTO_BUF struct buf text = {0};
            seeded_append_text(&text, 12);
            json_auto_t *params = json_pack("[o]", json_text_of(&text));
            json_auto_t *request = json_pack("{s:s,s:i,s:s,s:O}", "jsonrpc", "2.0", "id", id, "method",
                                             "echo", "params", params);
            json_append(&input, request);
            buf_puts(&input, SEEDED_PICK(endings));
            json_array_append_new(expected,
                                  json_pack("{s:s,s:i,s:O}", "jsonrpc", "2.0", "id", id, "result", params));
        }
        for (size_t at = 0, size; at < input.length; at += size) {
            size = 1 + seeded_below(seeded_one_in(4) || input.length - at < 9 ? input.length - at : 9);
            send_bytes(input.data + at, size);
        }
        cr_assert(json_equal(received(), expected), "round %zu", round);
    }
}

Test(rpc, a_bad_line_gets_the_right_error_and_the_connection_goes_on)
{
    send_text("not json\n[]\n{'id':1,'method':'m'}\n{@,'id':{},'method':'m'}\n{@,'id':'two','method':7}\n"
              "{@,'id':9,'result':'stray'}\n{@,'method':'note'}\n{@,'id':3,'method':'m'}\n");
    expect_text(outcomes(), "null:parse_error null:invalid_request 1:invalid_request null:invalid_request "
                            "'two':invalid_request 3:ok ");
    expect_text(buf_text(&trace), "note m ");
}

Test(rpc, a_line_past_a_limit_is_refused_under_its_id_and_the_connection_goes_on)
{
    static char filler[1024 * 1024];
    memset(filler, '[', sizeof filler);
    rpc_request(rpc, "ask", NULL, on_answer, "deep");
    received();
    send_text("{@,'id':1,'result':");
    send_bytes(filler, JSON_DEPTH_LIMIT);
    send_text("\n{@,'id':1,'method':'m','params':");
    send_bytes(filler, JSON_DEPTH_LIMIT);
    send_text("\n{@,'id':2,'method':'m','params':'");
    for (size_t sent = 0; sent <= RPC_LINE_LIMIT; sent += sizeof filler)
        send_bytes(filler, sizeof filler);
    expect_text(outcomes(), "1:too_large 2:too_large ");
    send_text("'}\n{@,'id':3,'method':'m'}\n");
    expect_text(outcomes(), "3:ok ");
    expect_text(buf_text(&trace), "deep=-32600 m ");
}

Test(rpc, answers_find_their_requests_and_the_end_of_input_fails_the_rest)
{
    rpc_request(rpc, "ask", NULL, on_answer, "a");
    rpc_request(rpc, "ask", NULL, on_answer, "b");
    rpc_forget(rpc, rpc_request(rpc, "ask", NULL, on_answer, "forgotten"));
    rpc_request(rpc, "ask", NULL, on_answer, "c");
    send_text("{@,'id':2,'error':{'code':7}}\n{@,'id':3,'result':1}\n{@,'id':1,'result':null}\n{@,'id':1,'"
              "result':1}\n"
              "{@,'method':'unterminated'}");
    fd_close(&to_rpc);
    settle();
    rpc_request(rpc, "ask", NULL, on_answer, "late");
    settle();
    expect_text(buf_text(&trace), "b=7 a=null unterminated c=-32603 ended late=-32603 ");
}

Test(rpc, no_line_is_delivered_while_paused_or_after_a_free)
{
    send_text("{@,'method':'pause'}\n{@,'id':1,'method':'free'}\n{@,'method':'never'}\n");
    expect_text(buf_text(&trace), "pause ");
    rpc_set_paused(rpc, false);
    expect_text(outcomes(), "1:ok ");
    expect_text(buf_text(&trace), "pause free ");
}

Test(rpc, a_slow_reader_causes_congestion_and_a_gone_one_is_reported_once)
{
    rpc_notify(rpc, "large", json_sprintf("%0500000d", 0));
    settle();
    cr_expect(rpc_is_congested(rpc));
    cr_expect_eq(json_array_size(received()), 1);
    cr_expect_not(rpc_has_output(rpc));

    fd_close(&from_rpc);
    for (int i = 0; i < 2; i++) {
        rpc_notify(rpc, "lost", NULL);
        settle();
    }
    expect_text(buf_text(&trace), "broken ");
    cr_expect_not(rpc_has_output(rpc));
}

Test(rpc, a_cancellation_is_heard_behind_any_backlog_and_again_in_its_place)
{
    rpc_notify(rpc, "large", json_sprintf("%020000000d", 0));
    send_text("{@,'id':1,'method':'prompt'}\n{@,'method':'note'}\n{@,'method':'session/can");
    send_text("cel'}\n{@,'id':2,'method':'later'}\n");
    expect_text(buf_text(&trace), "session/cancel ");

    cr_expect_eq(json_array_size(received()), 3);
    expect_text(buf_text(&trace), "session/cancel prompt note session/cancel later ");
}

Test(rpc, an_error_carries_its_code_reason_and_details)
{
    struct error err = {ERR_INVALID_MESSAGE, 3, "toolCalls", "Bad."};
    expect_json(
        pooled(rpc_error_from(&err)),
        "{'code':-32602,'message':'Bad.','data':{'reason':'invalid_message','index':3,'field':'toolCalls'}}");
}
