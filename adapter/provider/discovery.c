#include "provider/discovery.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/log.h"
#include "provider/listing.h"

enum { ANSWER_LIMIT = 32 << 20, STALL_SECONDS = 15, FIRST_WAIT_SECONDS = 1, LONGEST_PAUSE_SECONDS = 600 };
enum { LIST_LIFE_MS = 24 * 3600 * 1000, REFUSAL_LIFE_MS = 7 * LIST_LIFE_MS };

/* What is known of one base URL. It outlasts a reload of the configuration. */
struct known_server {
    LIST_ENTRY(known_server) link;
    char *base_url, *cache_path;
    /* Its cache file: {fetchedAt, models: {model: facts}, refused: {model: {name: time}}}. In memory it also
     * has `windows`, which a local server may change with every start. */
    json_t *known;

    struct digest asked_with; /* the key; zeroed until the list has been asked for */
    int failures;             /* in a row */
    double retry_at;          /* on the monotonic clock */
    bool was_awaited;
    char *window_asked_for; /* the latest model */
    size_t pending;
    struct waitlist waiting;
};

struct discovery_request {
    LIST_ENTRY(discovery_request) link;
    struct discovery *discovery;
    struct known_server *server;
    struct endpoint endpoint;
    char *url;
    listing_reader *read;
    struct delay start;
    struct waitlist_entry key_wait;
    struct http_call *call;
    int status;
    struct buf answer;
};

struct discovery {
    struct ev_loop *loop;
    struct http *http;
    const struct config *config;
    void (*changed)(void *ctx);
    void *ctx;
    LIST_HEAD(, known_server) servers;
    LIST_HEAD(, discovery_request) requests;
};

/* The cache */

static json_t *read_cache(const char *path)
{
    static const char *const sections[] = {"models", "refused"};
    AUTO_BUF struct buf text = {0};
    struct error ignored; /* a missing or damaged cache is an empty one */
    json_auto_t *cached =
        file_read(path, ANSWER_LIMIT, &text, &ignored) ? json_parse(text.data, text.length, NULL) : NULL;
    json_t *known =
        json_pack("{s:I, s:{}}", "fetchedAt", (json_int_t)json_get_int(cached, "fetchedAt", 0), "windows");
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const json_t *section = json_get(cached, sections[i]);
        json_put(known, sections[i], json_is_object(section) ? json_ref(section) : json_object());
    }
    return known;
}

static void write_cache(const struct known_server *server)
{
    json_auto_t *kept = json_shallow_copy(server->known);
    json_object_del(kept, "windows");
    AUTO_FREE char *text = json_encode(kept);
    struct error err;
    if (!file_make_parents(server->cache_path, 0700, &err) ||
        !file_replace(server->cache_path, text, strlen(text), 0600, &err))
        log_info("The list of models is not cached. %s", err.text);
}

static bool is_older_than(int64_t time, int64_t life)
{
    int64_t now = clock_now();
    return time > now || time < now - life;
}

/* NULL if the endpoint has no address. */
static struct known_server *server_of(struct discovery *discovery, const struct endpoint *endpoint)
{
    if (!endpoint->base_url || !endpoint->api)
        return NULL;
    struct known_server *server;
    LIST_FOREACH(server, &discovery->servers, link)
        if (str_equal(server->base_url, endpoint->base_url))
            return server;
    server = xzalloc(sizeof *server);
    server->base_url = xstrdup(endpoint->base_url);
    server->cache_path = xasprintf("%s/models/%.16s.json", discovery->config->cache_dir,
                                   digest_of(server->base_url, strlen(server->base_url)).hex);
    server->known = read_cache(server->cache_path);
    LIST_INSERT_HEAD(&discovery->servers, server, link);
    return server;
}

/* Asking */

static void free_request(struct discovery_request *request)
{
    LIST_REMOVE(request, link);
    if (--request->server->pending == 0)
        waitlist_wake(&request->server->waiting);
    delay_stop(&request->start);
    waitlist_leave(&request->key_wait);
    http_abort(request->call);
    endpoint_free(&request->endpoint);
    buf_free(&request->answer);
    free(request->url);
    free(request);
}

static void on_head(void *ctx, int status)
{
    struct discovery_request *request = ctx;
    request->status = status;
}

static void on_data(void *ctx, const char *bytes, size_t length)
{
    struct discovery_request *request = ctx;
    buf_add(&request->answer, bytes, length);
    if (request->answer.length > ANSWER_LIMIT)
        free_request(request);
}

static void note_outcome(struct known_server *server, int status, bool has_news)
{
    bool has_no_list = status == 404 || status == 405;
    double pause = server->failures ? fmin(ldexp(1, server->failures), LONGEST_PAUSE_SECONDS) : 0;
    server->failures = status == 200 ? 0 : server->failures + 1;
    server->retry_at = has_no_list ? INFINITY : clock_monotonic() + pause;
    if ((status == 200 || has_no_list) &&
        (has_news || is_older_than(json_get_int(server->known, "fetchedAt", 0), LIST_LIFE_MS))) {
        json_put(server->known, "fetchedAt", json_integer(clock_now()));
        write_cache(server);
    }
}

static void on_done(void *ctx, const struct error *err)
{
    struct discovery_request *request = ctx;
    struct discovery *discovery = request->discovery;
    json_t *known = request->server->known;
    int status = err ? 0 : request->status;
    if (err)
        log_info("No list of models. %s", err->text);
    json_auto_t *answer =
        status == 200 ? json_parse(request->answer.data, request->answer.length, NULL) : NULL;
    json_auto_t *before = json_deep_copy(known);
    request->read(known, answer);
    bool has_news = !json_equal(before, known);
    if (request->read == listing_read_models)
        note_outcome(request->server, status, has_news);
    request->call = NULL;
    free_request(request);
    if (has_news && discovery->changed)
        discovery->changed(discovery->ctx);
}

static void send_request(void *ctx)
{
    static const struct http_events events = {on_head, on_data, on_done};
    struct discovery_request *request = ctx;
    struct error err;
    CLEANUP(endpoint_free_headers) char **headers = endpoint_headers(&request->endpoint, &err);
    if (!headers) {
        on_done(request, &err);
        return;
    }
    const struct http_request get = {
        .url = request->url, .headers = (const char *const *)headers, .stall_seconds = STALL_SECONDS};
    request->call = http_start(request->discovery->http, &get, &events, request);
}

/* Takes `url`. It waits a pass of the loop, so that loading libcurl does not hold up the caller's answer. */
static void ask(struct discovery *discovery, const struct endpoint *endpoint, char *url, listing_reader *read)
{
    struct discovery_request *request = xmalloc(sizeof *request);
    *request = (struct discovery_request){.discovery = discovery,
                                          .server = server_of(discovery, endpoint),
                                          .endpoint = endpoint_copy(endpoint),
                                          .url = url,
                                          .read = read};
    request->server->pending++;
    LIST_INSERT_HEAD(&discovery->requests, request, link);
    if (!key_command_await(endpoint->key_command, &request->key_wait, send_request, request))
        delay_start(&request->start, discovery->loop, 0, send_request, request);
}

static void ask_for_windows(struct discovery *discovery, const struct endpoint *endpoint)
{
    const struct listing_source *source = listing_window_source(endpoint->dialect);
    if (source)
        ask(discovery, endpoint, endpoint_root_url(endpoint, source->path), source->read);
}

void discovery_ask(struct discovery *discovery, const struct endpoint *endpoint)
{
    struct known_server *server = server_of(discovery, endpoint);
    if (!server)
        return;
    const char *key = endpoint->key ? endpoint->key : "";
    struct digest with = digest_of(key, strlen(key));
    bool is_retry_due = server->failures && !server->pending && clock_monotonic() >= server->retry_at;
    if (str_equal(with.hex, server->asked_with.hex) && !is_retry_due)
        return;
    server->asked_with = with;
    ask(discovery, endpoint,
        endpoint_url(endpoint, endpoint->api == &anthropic_api ? "/models?limit=1000" : "/models"),
        listing_read_models);
    ask_for_windows(discovery, endpoint);
}

bool discovery_await(struct discovery *discovery, const struct endpoint *endpoint, const char *model,
                     bool lacks_window, struct waitlist_entry *entry, delay_fn *ready, void *ctx)
{
    struct known_server *server = server_of(discovery, endpoint);
    if (!server)
        return false;
    int64_t fetched_at = json_get_int(server->known, "fetchedAt", 0);
    if (lacks_window)
        server->retry_at = 0;
    if (lacks_window || endpoint->kind->is_local || is_older_than(fetched_at, LIST_LIFE_MS) ||
        !json_get(json_get(server->known, "models"), model))
        discovery_ask(discovery, endpoint);
    if (!server->pending || !(lacks_window || (!fetched_at && !server->was_awaited)))
        return false;
    server->was_awaited = true;
    waitlist_add(&server->waiting, entry, discovery->loop, lacks_window ? STALL_SECONDS : FIRST_WAIT_SECONDS,
                 ready, ctx);
    return true;
}

void discovery_ask_for_window(struct discovery *discovery, const struct endpoint *endpoint, const char *model)
{
    struct known_server *server = server_of(discovery, endpoint);
    if (!endpoint->kind->is_local || str_equal(server->window_asked_for, model))
        return;
    str_assign(&server->window_asked_for, model);
    ask_for_windows(discovery, endpoint);
}

bool discovery_is_pending(const struct discovery *discovery)
{
    return !LIST_EMPTY(&discovery->requests);
}

/* What is known */

void discovery_note_refusal(struct discovery *discovery, const struct endpoint *endpoint, const char *model,
                            const char *name)
{
    const struct known_server *server = server_of(discovery, endpoint);
    json_t *refused = json_get(server->known, "refused");
    if (!json_is_object(json_get(refused, model)))
        json_put(refused, model, json_object());
    json_put(json_get(refused, model), name, json_integer(clock_now()));
    write_cache(server);
}

json_t *discovery_models(struct discovery *discovery, const struct endpoint *endpoint)
{
    const struct known_server *server = server_of(discovery, endpoint);
    return server ? json_get(server->known, "models") : NULL;
}

void discovery_update_facts(struct discovery *discovery, const struct endpoint *endpoint, const char *model,
                            struct facts *facts)
{
    const struct known_server *server = server_of(discovery, endpoint);
    const json_t *known = server ? server->known : NULL, *windows = json_get(known, "windows");
    facts_update(facts, json_get(json_get(known, "models"), model));
    facts_update(facts, json_get(windows, "*"));
    facts_update(facts, json_get(windows, model));
    const char *name;
    json_t *time;
    json_object_foreach(json_get(json_get(known, "refused"), model), name, time)
        if (!is_older_than(json_integer_value(time), REFUSAL_LIFE_MS))
            facts_refuse(facts, name);
}

/* Lifetime */

struct discovery *discovery_new(struct ev_loop *loop, struct http *http, const struct config *config)
{
    struct discovery *discovery = xmalloc(sizeof *discovery);
    *discovery = (struct discovery){.loop = loop, .http = http, .config = config};
    return discovery;
}

void discovery_listen(struct discovery *discovery, void (*changed)(void *ctx), void *ctx)
{
    discovery->changed = changed;
    discovery->ctx = ctx;
}

void discovery_free(struct discovery *discovery)
{
    for (struct discovery_request *request = LIST_FIRST(&discovery->requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, link);
        free_request(request);
    }
    for (struct known_server *server = LIST_FIRST(&discovery->servers), *next; server; server = next) {
        next = LIST_NEXT(server, link);
        free(server->base_url);
        free(server->cache_path);
        free(server->window_asked_for);
        json_decref(server->known);
        free(server);
    }
    free(discovery);
}
