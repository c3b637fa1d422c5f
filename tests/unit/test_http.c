/* HTTP against a server on the same loop that writes as fast as the system lets it. */
#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/http.h"

enum { CHUNK = 20000, CHUNKS = 1000, MIB = 1 << 20 };

static struct {
    ev_io listener, peer;
    struct buf response, body, received;
    size_t sent, largest_piece;
    bool is_done;
} t;

static void on_writable(struct ev_loop *loop, ev_io *peer, int events)
{
    (void)events;
    for (ssize_t count; (count = write(peer->fd, t.response.data + t.sent, t.response.length - t.sent)) > 0;)
        t.sent += (size_t)count;
    if (t.sent == t.response.length)
        ev_io_stop(loop, peer);
}

static void on_connection(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    int fd = accept(listener->fd, NULL, NULL);
    cr_assert(fd >= 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
    ev_io_init(&t.peer, on_writable, fd, EV_WRITE);
    ev_io_start(loop, &t.peer);
}

static int start_server(void)
{
    buf_puts(&t.response, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    for (int i = 0; i < CHUNKS; i++) {
        buf_printf(&t.body, "%*d", CHUNK, i);
        buf_printf(&t.response, "%x\r\n%*d\r\n", (unsigned)CHUNK, CHUNK, i);
    }
    buf_puts(&t.response, "0\r\n\r\n");

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(fd >= 0 && !bind(fd, (struct sockaddr *)&address, size) && !listen(fd, 1) &&
              !getsockname(fd, (struct sockaddr *)&address, &size));
    ev_io_init(&t.listener, on_connection, fd, EV_READ);
    ev_io_start(EV_DEFAULT, &t.listener);
    return ntohs(address.sin_port);
}

static void on_data(void *ctx, const char *bytes, size_t length)
{
    (void)ctx;
    buf_add(&t.received, bytes, length);
    t.largest_piece = length > t.largest_piece ? length : t.largest_piece;
}

static void on_done(void *ctx, const struct error *err)
{
    (void)ctx;
    cr_expect_null(err, "%s", err ? err->text : "");
    t.is_done = true;
}

Test(http, a_fast_response_arrives_whole_in_pieces_of_bounded_size, .timeout = 60)
{
    AUTO_FREE char *url = xasprintf("http://127.0.0.1:%d/", start_server());
    struct http *http = http_new(EV_DEFAULT);
    http_start(http, &(struct http_request){.url = url},
               &(struct http_events){.data = on_data, .done = on_done}, NULL);
    while (!t.is_done)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    http_free(http);

    cr_expect_leq(t.largest_piece, MIB, "%zu bytes came at once", t.largest_piece);
    cr_expect(str_equal(t.received.data, t.body.data), "%zu bytes came", t.received.length);
}
