/* libcurl's callbacks only collect. Events are delivered afterwards, so that their handlers may start and
 * abort calls, and so that everything from one read arrives in one piece. */
#include "base/http.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>
#include <time.h>

#include "base/delay.h"
#include "base/file.h"
#include "base/http/curl_loop.h"
#include "base/url.h"

enum { TRANSFER_BUFFER = 256 << 10, HEAD_LIMIT = 1 << 20, CONNECT_SECONDS = 30, LINGER_SECONDS = 1 };
/* libcurl allocates this for each request, and a larger one goes back to the system each time. */
enum { UPLOAD_BUFFER = 128 << 10 };

/* libcurl reads for as long as the server keeps up. Past this it is paused until the bytes are delivered, so
 * that their receiver gets its chance to pause or abort. */
enum { BURST_LIMIT = 256 << 10 };

struct http {
    struct ev_loop *loop;
    struct curl_loop *driver; /* NULL until the first call */
    LIST_HEAD(, http_call) calls;
};

struct http_call {
    LIST_ENTRY(http_call) link;
    struct http *http;
    struct http_events events;
    void *ctx;

    CURL *transfer; /* NULL once it has ended */
    struct curl_slist *request_headers;
    struct rope taken_body;
    const struct rope *body; /* NULL if there is none, or once its lender may have changed it */
    size_t body_sent;
    char *host;

    int status;         /* 0 until the whole head has come */
    struct buf headers; /* name, NUL, value, NUL, and so on */
    struct buf received;
    struct error error; /* `kind` is 0 unless it failed */
    char reason[CURL_ERROR_SIZE];
    bool lacked_descriptor;

    struct delay delivery, stall;
    double stall_seconds, last_heard;
    bool hit_burst_limit;
    bool paused, head_delivered, delivering, aborted;
};

struct http *http_new(struct ev_loop *loop)
{
    struct http *http = xzalloc(sizeof *http);
    http->loop = loop;
    return http;
}

static void end_transfer(struct http_call *call)
{
    delay_stop(&call->stall);
    if (!call->transfer)
        return;
    curl_loop_remove(call->http->driver, call->transfer);
    libcurl.easy_cleanup(call->transfer);
    libcurl.slist_free_all(call->request_headers);
    call->transfer = NULL;
}

static void free_call(struct http_call *call)
{
    end_transfer(call);
    delay_stop(&call->delivery);
    LIST_REMOVE(call, link);
    rope_free(&call->taken_body);
    buf_free(&call->headers);
    buf_free(&call->received);
    free(call->host);
    free(call);
}

void http_free(struct http *http)
{
    if (!http)
        return;
    while (!LIST_EMPTY(&http->calls))
        free_call(LIST_FIRST(&http->calls));
    curl_loop_free(http->driver);
    free(http);
}

static bool is_listening(const struct http_call *call)
{
    return !call->aborted && !call->paused;
}

static void deliver(void *ctx)
{
    struct http_call *call = ctx;
    call->delivering = true;
    if (is_listening(call) && call->status && !call->head_delivered) {
        call->head_delivered = true;
        if (call->events.head)
            call->events.head(call->ctx, call->status);
    }
    if (is_listening(call) && call->received.length) {
        /* Taken out first: a handler that pauses and resumes makes libcurl add more. */
        AUTO_BUF struct buf bytes = call->received;
        call->received = (struct buf){0};
        if (call->events.data)
            call->events.data(call->ctx, bytes.data, bytes.length);
    }
    if (is_listening(call) && call->hit_burst_limit && call->transfer) {
        call->hit_burst_limit = false;
        libcurl.easy_pause(call->transfer, CURLPAUSE_CONT);
    }
    bool finished = is_listening(call) && !call->transfer && !call->received.length;
    if (finished && call->events.done)
        call->events.done(call->ctx, call->error.kind ? &call->error : NULL);
    call->delivering = false;
    if (finished || call->aborted)
        free_call(call);
}

static void deliver_soon(struct http_call *call)
{
    call->last_heard = ev_now(call->http->loop);
    if (!delay_is_waiting(&call->delivery))
        delay_soon(&call->delivery, call->http->loop, deliver, call);
}

static void watch_for_stall(void *ctx)
{
    struct http_call *call = ctx;
    double left = call->last_heard + call->stall_seconds - ev_now(call->http->loop);
    if (left > 0) {
        delay_start(&call->stall, call->http->loop, left, watch_for_stall, call);
        return;
    }
    error_set(&call->error, ERR_SYSTEM, "%s sent nothing for %g seconds.", call->host, call->stall_seconds);
    end_transfer(call);
    deliver_soon(call);
}

static void restart_stall_timer(struct http_call *call)
{
    delay_stop(&call->stall);
    if (call->stall_seconds > 0 && call->transfer && !call->paused)
        delay_start(&call->stall, call->http->loop, call->stall_seconds, watch_for_stall, call);
    call->last_heard = ev_now(call->http->loop);
}

static void keep_header(struct buf *headers, const char *line)
{
    const char *colon = strchr(line, ':');
    if (!colon)
        return;
    const char *value = colon + 1 + strspn(colon + 1, " \t");
    size_t length = strlen(value);
    while (length && strchr(" \t\r\n", value[length - 1]))
        length--;
    buf_add(headers, line, (size_t)(colon - line));
    buf_putc(headers, '\0');
    buf_add(headers, value, length);
    buf_putc(headers, '\0');
}

static size_t on_header(char *bytes, size_t size, size_t count, void *ctx)
{
    struct http_call *call = ctx;
    size_t length = size * count;
    if (call->status) /* a trailer */
        return length;
    AUTO_FREE char *line = xmemdup(bytes, length);
    keep_header(&call->headers, line);
    if (*line == '\r' || *line == '\n') {
        long status = 0;
        libcurl.easy_getinfo(call->transfer, CURLINFO_RESPONSE_CODE, &status);
        if (status >= 200)
            call->status = (int)status;
        else
            buf_clear(&call->headers);
        deliver_soon(call);
    }
    return call->headers.length > HEAD_LIMIT ? 0 : length;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *ctx)
{
    struct http_call *call = ctx;
    if (call->received.length >= BURST_LIMIT) {
        call->hit_burst_limit = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    buf_add(&call->received, bytes, size * count);
    deliver_soon(call);
    return size * count;
}

static size_t read_body(char *to, size_t size, size_t count, void *ctx)
{
    struct http_call *call = ctx;
    if (!call->body)
        return CURL_READFUNC_ABORT;
    const size_t length = rope_read(call->body, call->body_sent, to, size * count);
    call->body_sent += length;
    return length;
}

/* libcurl starts again when it finds that the server has closed a connection that was kept open. */
static int rewind_body(void *ctx, curl_off_t offset, int origin)
{
    struct http_call *call = ctx;
    call->body_sent = (size_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

/* libcurl would blame the server for a socket that stet could not make. */
static curl_socket_t open_socket(void *ctx, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct http_call *call = ctx;
    int fd = socket(address->family, address->socktype, address->protocol);
    call->lacked_descriptor = fd < 0 && errno == EMFILE;
    return fd;
}

static void on_transfer_ended(void *owner, CURLcode result)
{
    struct http_call *call = owner;
    const char *reason = *call->reason ? call->reason : libcurl.easy_strerror(result);
    if (result != CURLE_OK && call->lacked_descriptor)
        error_set(&call->error, ERR_SYSTEM, "%s", file_too_many_text);
    else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        error_set(
            &call->error, ERR_INVALID,
            "The certificate of %s is not trusted (%s); SSL_CERT_FILE can name a file of other authorities.",
            call->host, reason);
    else if (result != CURLE_OK)
        error_set(&call->error, ERR_SYSTEM, "The request to %s failed: %s", call->host, reason);
    end_transfer(call);
    deliver_soon(call);
}

/* NULL unless `url` is a valid http or https URL. */
static char *host_of(const char *url)
{
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return NULL;
    CURLU *parsed = libcurl.url();
    char *part = NULL;
    if (libcurl.url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        libcurl.url_get(parsed, CURLUPART_HOST, &part, 0);
    char *host = xstrdup(part);
    libcurl.free(part);
    libcurl.url_cleanup(parsed);
    return host;
}

static bool set_headers(struct http_call *call, const char *const *headers, struct error *err)
{
    /* Without this, a large body waits a second for a "100 Continue" that few servers send. */
    call->request_headers = libcurl.slist_append(NULL, "Expect:");
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return fail(err, ERR_INVALID, "The header %.*s holds a line break.",
                        (int)strcspn(*headers, ":\r\n"), *headers);
        /* To libcurl, "Name:" removes a header, and "Name;" sends it empty. */
        AUTO_FREE char *line = xstrdup(*headers);
        char *colon = strchr(line, ':');
        if (colon && !colon[1 + strspn(colon + 1, " \t")])
            memcpy(colon, ";", sizeof ";");
        call->request_headers = libcurl.slist_append(call->request_headers, line);
    }
    libcurl.easy_setopt(call->transfer, CURLOPT_HTTPHEADER, call->request_headers);
    return true;
}

static void set_options(struct http_call *call, const struct http_request *request)
{
    CURL *transfer = call->transfer;
    libcurl.easy_setopt(transfer, CURLOPT_URL, request->url);
    libcurl.easy_setopt(transfer, CURLOPT_PRIVATE, call);
    libcurl.easy_setopt(transfer, CURLOPT_ERRORBUFFER, call->reason);
    libcurl.easy_setopt(transfer, CURLOPT_HEADERFUNCTION, on_header);
    libcurl.easy_setopt(transfer, CURLOPT_HEADERDATA, call);
    libcurl.easy_setopt(transfer, CURLOPT_WRITEFUNCTION, on_body);
    libcurl.easy_setopt(transfer, CURLOPT_WRITEDATA, call);
    libcurl.easy_setopt(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    libcurl.easy_setopt(transfer, CURLOPT_OPENSOCKETDATA, call);
    libcurl.easy_setopt(transfer, CURLOPT_USERAGENT, "stet/" STET_VERSION);
    /* Over HTTP/2, libcurl 7.88 does not tell the server of an abort until it next uses the connection, so a
     * cancelled model would go on writing, and charging. */
    libcurl.easy_setopt(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    libcurl.easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
    libcurl.easy_setopt(transfer, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    libcurl.easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    libcurl.easy_setopt(transfer, CURLOPT_BUFFERSIZE, (long)TRANSFER_BUFFER);
    libcurl.easy_setopt(transfer, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER);
#if LIBCURL_VERSION_NUM >= 0x075700
    libcurl.easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L); /* an abort does not wait for a name lookup */
#endif
    const char *authorities = getenv("SSL_CERT_FILE"); /* curl's command reads this, but not its library */
    if (authorities && *authorities)
        libcurl.easy_setopt(transfer, CURLOPT_CAINFO, authorities);
    if (url_host_is_loopback(call->host))
        libcurl.easy_setopt(transfer, CURLOPT_PROXY, "");
    if (call->body) {
        libcurl.easy_setopt(transfer, CURLOPT_POST, 1L);
        libcurl.easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)rope_length(call->body));
        libcurl.easy_setopt(transfer, CURLOPT_READFUNCTION, read_body);
        libcurl.easy_setopt(transfer, CURLOPT_READDATA, call);
        libcurl.easy_setopt(transfer, CURLOPT_SEEKFUNCTION, rewind_body);
        libcurl.easy_setopt(transfer, CURLOPT_SEEKDATA, call);
    }
    libcurl.easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, request->method);
}

static bool start_transfer(struct http_call *call, const struct http_request *request, struct error *err)
{
    struct http *http = call->http;
    if (!libcurl_load(err))
        return false;
    call->host = host_of(request->url);
    if (!call->host)
        return fail(err, ERR_INVALID, "'%s' is not a valid http or https URL.", request->url);
    if (!http->driver)
        http->driver = curl_loop_new(http->loop, on_transfer_ended);
    call->transfer = libcurl.easy_init();
    set_options(call, request);
    return set_headers(call, request->headers, err) &&
           (curl_loop_add(http->driver, call->transfer) || fail(err, ERR_SYSTEM, "Cannot start a request."));
}

struct http_call *http_start(struct http *http, const struct http_request *request,
                             const struct http_events *events, void *ctx)
{
    struct http_call *call = xmalloc(sizeof *call);
    *call = (struct http_call){.http = http,
                               .events = *events,
                               .ctx = ctx,
                               .body = request->borrowed_body,
                               .stall_seconds = request->stall_seconds};
    LIST_INSERT_HEAD(&http->calls, call, link);
    if (request->body) {
        call->taken_body.text = *request->body;
        call->body = &call->taken_body;
        *request->body = (struct buf){0};
    }
    if (start_transfer(call, request, &call->error)) {
        restart_stall_timer(call);
    } else {
        end_transfer(call);
        deliver_soon(call);
    }
    return call;
}

const char *http_header(const struct http_call *call, const char *name)
{
    const char *at = buf_text(&call->headers), *end = at + call->headers.length;
    while (at < end) {
        const char *value = at + strlen(at) + 1;
        if (strcasecmp(at, name) == 0)
            return value;
        at = value + strlen(value) + 1;
    }
    return NULL;
}

double http_retry_after(const struct http_call *call)
{
    const char *milliseconds = http_header(call, "retry-after-ms");
    const char *text = milliseconds ? milliseconds : http_header(call, "retry-after");
    if (!text)
        return -1;
    char *rest;
    double number = strtod(text, &rest);
    if (rest != text && !*rest && number >= 0)
        return milliseconds ? number / 1000 : number;
    time_t date = libcurl.getdate(text, NULL), now = time(NULL);
    if (date < 0)
        return -1;
    return date > now ? difftime(date, now) : 0;
}

void http_set_paused(struct http_call *call, bool paused)
{
    if (call->paused == paused)
        return;
    call->paused = paused;
    if (call->transfer)
        libcurl.easy_pause(call->transfer, paused ? CURLPAUSE_RECV : CURLPAUSE_CONT);
    restart_stall_timer(call);
    if (!paused)
        deliver_soon(call);
}

static void return_body(struct http_call *call)
{
    if (call->body != &call->taken_body)
        call->body = NULL;
}

void http_abort(struct http_call *call)
{
    if (!call)
        return;
    return_body(call);
    call->aborted = true;
    if (!call->delivering)
        free_call(call);
}

static void stop_lingering(void *call)
{
    free_call(call);
}

void http_release(struct http_call *call)
{
    if (!call)
        return;
    call->events = (struct http_events){0};
    return_body(call);
    http_set_paused(call, false);
    if (call->transfer)
        delay_start(&call->stall, call->http->loop, LINGER_SECONDS, stop_lingering, call);
}
