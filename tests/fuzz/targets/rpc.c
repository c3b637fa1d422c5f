/* Framing: how the bytes are cut into reads changes nothing, and only JSON-RPC is written back. */
#include "rpc/rpc.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz.h"

struct peer {
    struct rpc *rpc;
    struct buf heard;
    int answers;
    bool has_ended;
};

static void on_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    struct peer *peer = ctx;
    require(!peer->has_ended);
    buf_printf(&peer->heard, "%s\n", method);
    if (id)
        rpc_reply(peer->rpc, id, json_ref(params));
}

static void on_answer(void *ctx, const json_t *result, const json_t *error)
{
    struct peer *peer = ctx;
    require(!result != !error);
    json_append(&peer->heard, result ? result : error);
    peer->answers++;
}

static void on_ended(void *ctx)
{
    ((struct peer *)ctx)->has_ended = true;
}

/* Appends the lines that the peer writes, and returns what its events saw. */
static struct buf converse(struct span input, bool in_pieces, struct buf *written)
{
    static const struct rpc_events events = {.call = on_call, .ended = on_ended};
    int in[2];
    require(pipe(in) == 0);
    const char *path = work_path("output");
    struct ev_loop *loop = ev_loop_new(EVBACKEND_POLL);
    struct peer peer = {0};
    peer.rpc = rpc_new(loop, in[0], open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600), &events, &peer);
    rpc_request(peer.rpc, "first", NULL, on_answer, &peer);
    rpc_request(peer.rpc, "second", NULL, on_answer, &peer);
    for (struct span piece; in_pieces && take_piece(&input, &piece); ev_run(loop, EVRUN_NOWAIT))
        require(file_write_all(in[1], piece.start, piece.length));
    require(file_write_all(in[1], input.start, input.length));
    close(in[1]);
    ev_run(loop, 0);
    rpc_free(peer.rpc);
    ev_loop_destroy(loop);
    require(peer.has_ended && peer.answers == 2);
    struct error err;
    require_or_show(file_read(path, RPC_LINE_LIMIT, written, &err), err.text);
    return peer.heard;
}

static void run(struct span input)
{
    AUTO_BUF struct buf written = {0}, written_slowly = {0};
    AUTO_BUF struct buf heard = converse(input, false, &written);
    AUTO_BUF struct buf heard_slowly = converse(input, true, &written_slowly);
    require(same_bytes(&heard, &heard_slowly) && same_bytes(&written, &written_slowly));
    for (struct span rest = {written.data, written.length}, line; take_line(&rest, &line);) {
        json_auto_t *message = json_loadb(line.start, line.length, JSON_ALLOW_NUL, NULL);
        require_or_show(json_member_is(message, "jsonrpc", "2.0") && json_object_size(message) == 3,
                        line.start);
    }
}

FUZZ_TARGET(rpc, .run = run, .quick_runs = 500)
