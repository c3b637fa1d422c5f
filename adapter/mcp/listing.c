/* Reads a server's lists side by side and page by page, and again whenever it announces a change. */
#include "base/log.h"
#include "mcp/server_private.h"

enum { PAGE_LIMIT = 1000 };
static const double RELIST_SECONDS = 0.1, RESUBSCRIBE_SECONDS = 5;
static const double GRACE_SECONDS = 1; /* how long the tools wait for the other lists */

enum list_index { TOOLS, PROMPTS, RESOURCES, TEMPLATES, LIST_COUNT };

static const struct mcp_list_kind {
    const char *method, *member, *key, *capability, *notification, *subscription;
} kinds[LIST_COUNT] = {
    [TOOLS] = {"tools/list", "tools", "name", "tools", "notifications/tools/list_changed",
               "toolsListChanged"},
    [PROMPTS] = {"prompts/list", "prompts", "name", "prompts", "notifications/prompts/list_changed",
                 "promptsListChanged"},
    [RESOURCES] = {"resources/list", "resources", "uri", "resources", "notifications/resources/list_changed",
                   "resourcesListChanged"},
    [TEMPLATES] = {"resources/templates/list", "resourceTemplates", "uriTemplate", "resources",
                   "notifications/resources/list_changed", "resourcesListChanged"},
};

struct mcp_list {
    struct mcp_listing *listing; /* NULL if the server does not have this list */
    const struct mcp_list_kind *kind;
    struct mcp_request request;
    struct delay timer; /* the limit for reading it, or the pause before reading it again */
    json_t *items;      /* {key: item}, as last read whole; NULL before that */
    json_t *partial;    /* NULL unless it is being read */
    int pages;
    bool is_stale, was_reread;
};

struct mcp_listing {
    struct mcp_server *server;
    struct mcp_list lists[LIST_COUNT];
    json_t *changes; /* what a modern server is asked to announce */
    struct mcp_request subscription;
    struct delay grace, resubscribe;
};

static void publish(void *ctx)
{
    struct mcp_listing *listing = ctx;
    struct mcp_server *s = listing->server;
    const struct mcp_list *lists = listing->lists;
    struct mcp_listed listed = {.tools = lists[TOOLS].items,
                                .prompts = lists[PROMPTS].items,
                                .resources = lists[RESOURCES].items,
                                .templates = lists[TEMPLATES].items};
    delay_stop(&listing->grace);
    mcp_catalog_free(&s->info.catalog);
    s->info.catalog = mcp_catalog_build(listed, &s->info.spec, mcp_server_is_modern(s) && s->info.spec.url);
    if (s->info.state == MCP_SERVER_SERVING)
        mcp_server_announce(s, NULL);
    else
        mcp_server_begin_serving(s);
}

static void publish_when_due(struct mcp_listing *listing)
{
    bool is_whole = true;
    for (size_t i = 0; i < LIST_COUNT; i++)
        is_whole &= !listing->lists[i].partial;
    if (is_whole || listing->server->info.state == MCP_SERVER_SERVING)
        publish(listing);
    else if (listing->lists[TOOLS].items && !delay_is_waiting(&listing->grace))
        delay_start(&listing->grace, listing->server->context->host.loop, GRACE_SECONDS, publish, listing);
}

static void read_list(void *ctx);

static void stop_reading(struct mcp_list *list)
{
    mcp_server_forget(list->listing->server, &list->request);
    delay_stop(&list->timer);
    json_decref(list->partial);
    list->partial = NULL;
}

static void end_reading(struct mcp_list *list)
{
    const struct mcp_server *s = list->listing->server;
    stop_reading(list);
    /* @modelcontextprotocol/server-everything adds tools just after the handshake. */
    if (list->is_stale && s->info.state != MCP_SERVER_SERVING && !list->was_reread) {
        list->was_reread = true;
        read_list(list);
    } else if (list->is_stale) {
        delay_start(&list->timer, s->context->host.loop, RELIST_SECONDS, read_list, list);
    }
    publish_when_due(list->listing);
}

/* What it listed before stays. */
static void give_up(struct mcp_list *list, const char *why)
{
    log_warn("The MCP server \"%s\" failed in %s: %s", list->listing->server->info.spec.name,
             list->kind->method, why);
    end_reading(list);
}

static bool is_needed_to_serve(const struct mcp_list *list)
{
    return list->kind == &kinds[TOOLS] && !list->items;
}

static void on_silence(void *ctx)
{
    if (!is_needed_to_serve(ctx)) /* the server's own deadline ends that wait */
        give_up(ctx, "no answer came");
}

static void request_page(struct mcp_list *list, const json_t *cursor)
{
    mcp_server_send(list->listing->server, &list->request, list->kind->method,
                    json_pack("{s:O*}", "cursor", cursor), NULL);
}

static void take_page(struct mcp_list *list, const json_t *page)
{
    const json_t *items = json_get(page, list->kind->member), *cursor = json_get(page, "nextCursor");
    const size_t known = json_object_size(list->partial);
    json_each(items, i, item) {
        const char *key = json_get_string(item, list->kind->key);
        if (key && !json_get(list->partial, key))
            json_put(list->partial, key, json_ref(item));
    }
    const bool repeats = json_array_size(items) && json_object_size(list->partial) == known;
    /* The model lists resources itself. Here it only counts whether there are any. */
    const bool has_enough = list->kind == &kinds[RESOURCES] && json_object_size(list->partial);
    if (json_is_string(cursor) && !repeats && !has_enough && ++list->pages < PAGE_LIMIT) {
        request_page(list, cursor);
        return;
    }
    json_decref(list->items);
    list->items = json_ref(list->partial);
    end_reading(list);
}

static void on_page(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    struct mcp_list *list = ctx;
    /* A server of prompts or resources alone has no tools, which is no fault. */
    if (!failure || json_get_int(failure->error, "code", 0) == MCP_NO_METHOD) {
        take_page(list, result);
    } else if (is_needed_to_serve(list)) {
        mcp_server_step_refused(list->listing->server, "did not list its tools: ", failure);
    } else {
        AUTO_BUF struct buf why = {0};
        mcp_server_describe_failure(list->listing->server, failure, &why);
        give_up(list, buf_text(&why));
    }
}

static void read_list(void *ctx)
{
    struct mcp_list *list = ctx;
    const struct mcp_context *context = list->listing->server->context;
    list->partial = json_object();
    list->pages = 0;
    list->is_stale = false;
    delay_start(&list->timer, context->host.loop, context->start_seconds, on_silence, list);
    request_page(list, NULL);
}

void mcp_listing_refresh(struct mcp_listing *listing, const char *method)
{
    for (size_t i = 0; listing && i < LIST_COUNT; i++) {
        struct mcp_list *list = &listing->lists[i];
        if (!list->listing || (method && !str_equal(method, kinds[i].notification)))
            continue;
        list->is_stale = true;
        if (!list->partial && !delay_is_waiting(&list->timer))
            read_list(list);
    }
}

static void subscribe(struct mcp_listing *listing)
{
    mcp_server_send(listing->server, &listing->subscription, "subscriptions/listen",
                    json_pack("{s:O}", "notifications", listing->changes), NULL);
}

static void resubscribe(void *ctx)
{
    subscribe(ctx);
    mcp_listing_refresh(ctx, NULL); /* a change may have been missed */
}

static void on_subscription_end(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    (void)result;
    struct mcp_listing *listing = ctx;
    if (failure && failure->kind == MCP_FAILURE_LOST)
        delay_start(&listing->resubscribe, listing->server->context->host.loop, RESUBSCRIBE_SECONDS,
                    resubscribe, listing);
}

struct mcp_listing *mcp_listing_start(struct mcp_server *s, const json_t *handshake)
{
    struct mcp_listing *listing = xmalloc(sizeof *listing);
    *listing = (struct mcp_listing){.server = s,
                                    .changes = json_object(),
                                    .subscription = {.answer = on_subscription_end, .ctx = listing}};
    for (size_t i = 0; i < LIST_COUNT; i++) {
        const json_t *capability = json_get(json_get(handshake, "capabilities"), kinds[i].capability);
        struct mcp_list *list = &listing->lists[i];
        if (capability || i == TOOLS)
            *list = (struct mcp_list){listing, &kinds[i], .request = {.answer = on_page, .ctx = list}};
        if (json_get_bool(capability, "listChanged"))
            json_put(listing->changes, kinds[i].subscription, json_true());
    }
    const struct mcp_options *host = &s->context->host;
    const bool may_change = json_object_size(listing->changes) > 0;
    if (mcp_server_is_modern(s) && may_change)
        subscribe(listing);
    else if (!mcp_server_is_modern(s) && s->transport->type->listen &&
             (may_change || host->shows_forms || host->shows_links))
        s->transport->type->listen(s->transport);
    mcp_listing_refresh(listing, NULL);
    return listing;
}

void mcp_listing_free(struct mcp_listing *listing)
{
    if (!listing)
        return;
    for (size_t i = 0; i < LIST_COUNT; i++) {
        if (listing->lists[i].listing)
            stop_reading(&listing->lists[i]);
        json_decref(listing->lists[i].items);
    }
    mcp_server_forget(listing->server, &listing->subscription);
    delay_stop(&listing->grace);
    delay_stop(&listing->resubscribe);
    json_decref(listing->changes);
    free(listing);
}
