#include "provider/discovery.h"

#include <string.h>
#include <sys/queue.h>

#include "base/delay.h"
#include "base/digest.h"
#include "base/log.h"
#include "provider/listing.h"

enum { ANSWER_LIMIT = 32 << 20, STALL_SECONDS = 15 };

struct discovery_request {
    LIST_ENTRY(discovery_request) link;
    struct discovery *discovery;
    char *url, **headers;
    listing_reader *read;
    json_t *known; /* borrowed from the discovery */
    struct delay start;
    struct http_call *call;
    struct buf answer;
};

struct discovery {
    struct ev_loop *loop;
    struct http *http;
    bool has_begun;
    void (*changed)(void *ctx);
    void *ctx;
    json_t *known; /* by base URL, so that it outlasts a reload */
    json_t *asked;
    LIST_HEAD(, discovery_request) requests;
};

struct discovery *discovery_new(struct ev_loop *loop, struct http *http)
{
    struct discovery *discovery = xmalloc(sizeof *discovery);
    *discovery =
        (struct discovery){.loop = loop, .http = http, .known = json_object(), .asked = json_object()};
    return discovery;
}

static void free_request(struct discovery_request *request)
{
    LIST_REMOVE(request, link);
    delay_stop(&request->start);
    http_abort(request->call);
    endpoint_free_headers(&request->headers);
    buf_free(&request->answer);
    free(request->url);
    free(request);
}

void discovery_free(struct discovery *discovery)
{
    for (struct discovery_request *request = LIST_FIRST(&discovery->requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, link);
        free_request(request);
    }
    json_decref(discovery->known);
    json_decref(discovery->asked);
    free(discovery);
}

void discovery_begin(struct discovery *discovery, void (*changed)(void *ctx), void *ctx)
{
    discovery->has_begun = true;
    discovery->changed = changed;
    discovery->ctx = ctx;
}

static void on_data(void *ctx, const char *bytes, size_t length)
{
    struct discovery_request *request = ctx;
    buf_add(&request->answer, bytes, length);
    if (request->answer.length > ANSWER_LIMIT)
        free_request(request);
}

static void on_done(void *ctx, const struct error *err)
{
    struct discovery_request *request = ctx;
    struct discovery *discovery = request->discovery;
    if (err)
        log_info("No list of models. %s", err->text);
    json_auto_t *answer = json_parse(request->answer.data, request->answer.length, NULL);
    json_auto_t *before = json_deep_copy(request->known);
    request->read(request->known, answer);
    bool has_news = !json_equal(before, request->known);
    request->call = NULL;
    free_request(request);
    if (has_news && discovery->changed)
        discovery->changed(discovery->ctx);
}

static void send_request(void *ctx)
{
    static const struct http_events events = {.data = on_data, .done = on_done};
    struct discovery_request *request = ctx;
    const struct http_request get = {.url = request->url,
                                     .headers = (const char *const *)request->headers,
                                     .stall_seconds = STALL_SECONDS};
    request->call = http_start(request->discovery->http, &get, &events, request);
}

static json_t *known_of(const struct discovery *discovery, const struct endpoint *endpoint)
{
    return endpoint->base_url ? json_get(discovery->known, endpoint->base_url) : NULL;
}

/* Takes `url`. It waits a pass of the loop, so that loading libcurl does not hold up the caller's answer. */
static void ask(struct discovery *discovery, const struct endpoint *endpoint, char *url, listing_reader *read)
{
    if (!known_of(discovery, endpoint))
        json_object_set_new_nocheck(discovery->known, endpoint->base_url,
                                    json_pack("{s:{}, s:{}}", "models", "windows"));
    struct discovery_request *request = xmalloc(sizeof *request);
    *request = (struct discovery_request){.discovery = discovery,
                                          .url = url,
                                          .headers = endpoint_headers(endpoint),
                                          .read = read,
                                          .known = known_of(discovery, endpoint)};
    LIST_INSERT_HEAD(&discovery->requests, request, link);
    delay_start(&request->start, discovery->loop, 0, send_request, request);
}

static bool is_first_time(struct discovery *discovery, const struct endpoint *endpoint, const char *topic)
{
    AUTO_FREE char *text =
        xasprintf("%s %s %s", endpoint->base_url, endpoint->key ? endpoint->key : "", topic);
    struct digest name = digest_of(text, strlen(text));
    bool is_new = !json_get(discovery->asked, name.hex);
    json_put(discovery->asked, name.hex, json_true());
    return is_new;
}

static void ask_for_windows(struct discovery *discovery, const struct endpoint *endpoint)
{
    const struct listing_source *source = listing_window_source(endpoint->dialect);
    const char *url = endpoint->base_url, *last = strrchr(url, '/');
    size_t root = str_equal(last, "/v1") ? (size_t)(last - url) : strlen(url);
    if (source)
        ask(discovery, endpoint, xasprintf("%.*s%s", (int)root, url, source->path), source->read);
}

void discovery_ask(struct discovery *discovery, const struct endpoint *endpoint)
{
    const struct api *api = endpoint->kind->api;
    if (!discovery->has_begun || !api || !is_first_time(discovery, endpoint, ""))
        return;
    ask(discovery, endpoint,
        xasprintf("%s/models%s", endpoint->base_url, api == &anthropic_api ? "?limit=1000" : ""),
        listing_read_models);
    ask_for_windows(discovery, endpoint);
}

void discovery_ask_for_window(struct discovery *discovery, const struct endpoint *endpoint, const char *model)
{
    if (endpoint->kind->is_local && is_first_time(discovery, endpoint, model))
        ask_for_windows(discovery, endpoint);
}

bool discovery_is_pending(const struct discovery *discovery)
{
    return !LIST_EMPTY(&discovery->requests);
}

json_t *discovery_models(const struct discovery *discovery, const struct endpoint *endpoint)
{
    return json_get(known_of(discovery, endpoint), "models");
}

void discovery_update_facts(const struct discovery *discovery, const struct endpoint *endpoint,
                            const char *model, struct facts *facts)
{
    const json_t *windows = json_get(known_of(discovery, endpoint), "windows");
    facts_update(facts, json_get(discovery_models(discovery, endpoint), model));
    facts_update(facts, json_get(windows, "*"));
    facts_update(facts, json_get(windows, model));
}
