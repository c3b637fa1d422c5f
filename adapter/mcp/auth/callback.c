#include "mcp/auth/callback.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

/* A browser sends every cookie that any program on this machine has set, so a head can be large. */
enum { HEAD_LIMIT = 256 * 1024, READ_SIZE = 4096, VISIT_LIMIT = 16 };

struct mcp_visit {
    TAILQ_ENTRY(mcp_visit) link;
    struct mcp_callback *callback;
    ev_io reader;
    struct buf head;
};

struct mcp_callback {
    struct ev_loop *loop;
    ev_io listener;
    int port;
    char *uri;
    mcp_callback_fn *visited;
    void *ctx;
    TAILQ_HEAD(, mcp_visit) visits; /* those being read, oldest first */
    size_t visit_count;
    int waiting; /* the connection of the awaited visit, or -1 */
};

/* Plain text, since it may quote the issuer. It fits any socket's buffer. */
static void respond(int fd, const char *status, const char *text)
{
    AUTO_FREE char *response =
        xasprintf("HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
                  "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n%s",
                  status, strlen(text), text);
    send(fd, response, strlen(response), MSG_NOSIGNAL);
}

/* Returns its connection. */
static int take_visit(struct mcp_callback *callback, struct mcp_visit *visit)
{
    const int fd = visit->reader.fd;
    ev_io_stop(callback->loop, &visit->reader);
    TAILQ_REMOVE(&callback->visits, visit, link);
    callback->visit_count--;
    buf_free(&visit->head);
    free(visit);
    return fd;
}

static void serve(struct mcp_visit *visit)
{
    static const char start[] = "GET /callback?";
    struct mcp_callback *callback = visit->callback;
    const char *rest = str_starts(visit->head.data, start) ? visit->head.data + strlen(start) : NULL;
    AUTO_FREE char *query = rest ? xmemdup(rest, strcspn(rest, " \r")) : NULL;
    const int fd = take_visit(callback, visit);
    if (query && callback->waiting < 0 && callback->visited(callback->ctx, query)) {
        callback->waiting = fd;
        return;
    }
    respond(fd, query ? "400 Bad Request" : "404 Not Found", "This is not the sign-in that stet waits for.");
    close(fd);
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)loop, (void)events;
    struct mcp_visit *visit = reader->data;
    ssize_t count = file_read_some(reader->fd, &visit->head, READ_SIZE);
    if (count < 0 && errno == EAGAIN)
        return;
    if (count <= 0 || visit->head.length > HEAD_LIMIT) {
        close(take_visit(visit->callback, visit));
        return;
    }
    if (strstr(visit->head.data, "\r\n\r\n"))
        serve(visit);
}

static int prepare_socket(int fd)
{
    if (fd >= 0 && (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0))
        fd_close(&fd);
    return fd;
}

static void on_connection(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    struct mcp_callback *callback = listener->data;
    const int fd = prepare_socket(accept(listener->fd, NULL, NULL));
    if (fd < 0)
        return;
    if (callback->visit_count == VISIT_LIMIT) /* Chrome opens spare connections, and says nothing on them */
        close(take_visit(callback, TAILQ_FIRST(&callback->visits)));
    struct mcp_visit *visit = xmalloc(sizeof *visit);
    *visit = (struct mcp_visit){.callback = callback, .reader.data = visit};
    TAILQ_INSERT_TAIL(&callback->visits, visit, link);
    callback->visit_count++;
    ev_io_init(&visit->reader, on_readable, fd, EV_READ);
    ev_io_start(loop, &visit->reader);
}

struct mcp_callback *mcp_callback_open(struct ev_loop *loop, int port, mcp_callback_fn *visited, void *ctx,
                                       struct error *err)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = prepare_socket(socket(AF_INET, SOCK_STREAM, 0));
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, VISIT_LIMIT) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        error_set_errno(err, "stet cannot listen on port %d", port);
        fd_close(&fd);
        return NULL;
    }
    struct mcp_callback *callback = xmalloc(sizeof *callback);
    *callback = (struct mcp_callback){.loop = loop,
                                      .listener.data = callback,
                                      .port = ntohs(address.sin_port),
                                      .visited = visited,
                                      .ctx = ctx,
                                      .waiting = -1};
    callback->uri = xasprintf("http://127.0.0.1:%d/callback", callback->port);
    TAILQ_INIT(&callback->visits);
    ev_io_init(&callback->listener, on_connection, fd, EV_READ);
    ev_io_start(loop, &callback->listener);
    return callback;
}

int mcp_callback_port(const struct mcp_callback *callback)
{
    return callback->port;
}

const char *mcp_callback_uri(const struct mcp_callback *callback)
{
    return callback->uri;
}

void mcp_callback_close(struct mcp_callback *callback, const char *text)
{
    if (!callback)
        return;
    if (callback->waiting >= 0)
        respond(callback->waiting, "200 OK", text);
    fd_close(&callback->waiting);
    for (struct mcp_visit *visit = TAILQ_FIRST(&callback->visits), *next; visit; visit = next) {
        next = TAILQ_NEXT(visit, link);
        close(take_visit(callback, visit));
    }
    ev_io_stop(callback->loop, &callback->listener);
    close(callback->listener.fd);
    free(callback->uri);
    free(callback);
}
