#include "base/http/curl_loop.h"

#include "base/delay.h"

/* By default libcurl keeps most connections of a burst open until it is next used. */
enum { KEPT_CONNECTIONS = 32 };

struct curl_loop {
    struct ev_loop *loop;
    CURLM *multi;
    struct delay timer;
    curl_loop_ended_fn *ended;
};

static void advance(struct curl_loop *driver, curl_socket_t socket, int readiness)
{
    int count;
    libcurl.multi_socket_action(driver->multi, socket, readiness, &count);
    for (const CURLMsg *news; (news = libcurl.multi_info_read(driver->multi, &count));) {
        char *owner = NULL;
        libcurl.easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &owner);
        if (news->msg == CURLMSG_DONE)
            driver->ended(owner, news->data.result);
    }
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    advance(watcher->data, watcher->fd,
            (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timeout(void *driver)
{
    advance(driver, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *transfer, curl_socket_t socket, int wanted, void *ctx, void *assigned)
{
    (void)transfer;
    struct curl_loop *driver = ctx;
    ev_io *watcher = assigned;
    if (watcher)
        ev_io_stop(driver->loop, watcher);
    if (wanted == CURL_POLL_REMOVE) {
        free(watcher);
        return 0;
    }
    if (!watcher) {
        watcher = xzalloc(sizeof *watcher);
        libcurl.multi_assign(driver->multi, socket, watcher);
    }
    int events = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    ev_io_init(watcher, on_ready, socket, events);
    watcher->data = driver;
    ev_io_start(driver->loop, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *ctx)
{
    (void)multi;
    struct curl_loop *driver = ctx;
    if (milliseconds < 0)
        delay_stop(&driver->timer);
    else
        delay_start(&driver->timer, driver->loop, (double)milliseconds / 1000, on_timeout, driver);
    return 0;
}

struct curl_loop *curl_loop_new(struct ev_loop *loop, curl_loop_ended_fn *ended)
{
    struct curl_loop *driver = xmalloc(sizeof *driver);
    *driver = (struct curl_loop){.loop = loop, .multi = libcurl.multi_init(), .ended = ended};
    libcurl.multi_setopt(driver->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    libcurl.multi_setopt(driver->multi, CURLMOPT_SOCKETDATA, driver);
    libcurl.multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    libcurl.multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
    libcurl.multi_setopt(driver->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    return driver;
}

void curl_loop_free(struct curl_loop *driver)
{
    if (!driver)
        return;
    libcurl.multi_cleanup(driver->multi);
    delay_stop(&driver->timer);
    free(driver);
}

bool curl_loop_add(struct curl_loop *driver, CURL *transfer)
{
    return libcurl.multi_add_handle(driver->multi, transfer) == CURLM_OK;
}

void curl_loop_remove(struct curl_loop *driver, CURL *transfer)
{
    libcurl.multi_remove_handle(driver->multi, transfer);
}
