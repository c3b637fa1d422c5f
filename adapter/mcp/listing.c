/* Reads a server's tools page by page, and again whenever it announces a change. */
#include "mcp/catalog.h"
#include "mcp/server_private.h"

enum { PAGE_LIMIT = 1000 };
static const double RELIST_SECONDS = 0.1, RESUBSCRIBE_SECONDS = 5;

static void on_page(void *ctx, const json_t *result, const struct failure *failure);

static void request_page(struct server *s, const json_t *cursor)
{
    server_send_step(s, "tools/list", json_pack("{s:O*}", "cursor", cursor), on_page);
}

static void list_tools(void *ctx)
{
    struct server *s = ctx;
    s->listed = json_object();
    s->pages = 0;
    s->list_is_stale = false;
    server_set_deadline(s);
    request_page(s, NULL);
}

static void publish_tools(struct server *s)
{
    struct catalog_options options = {.prefix = s->options.prefix,
                                      .spec = s->options.spec,
                                      .sends_headers =
                                          server_is_modern(s) && json_get(s->options.spec, "url")};
    json_decref(s->catalog);
    s->catalog = catalog_build(s->listed, &options);
    server_end_procedure(s);
    if (s->list_is_stale)
        delay_start(&s->next_step, s->options.loop, RELIST_SECONDS, list_tools, s);
    if (s->state != SERVER_SERVING)
        server_enter(s, SERVER_SERVING);
}

static void on_page(void *ctx, const json_t *result, const struct failure *failure)
{
    struct server *s = ctx;
    /* A server of prompts or resources alone has no tools, which is no fault. */
    if (failure && json_get_int(failure->error, "code", 0) != JSONRPC_NO_METHOD) {
        server_step_refused(s, "did not list its tools: ", failure);
        return;
    }
    size_t known = json_object_size(s->listed);
    json_each(json_get(result, "tools"), i, tool) {
        const char *name = json_get_string(tool, "name");
        if (name && !json_get(s->listed, name))
            json_put(s->listed, name, json_ref(tool));
    }
    const json_t *cursor = json_get(result, "nextCursor");
    bool repeats = json_array_size(json_get(result, "tools")) && json_object_size(s->listed) == known;
    if (json_is_string(cursor) && !repeats && ++s->pages < PAGE_LIMIT)
        request_page(s, cursor);
    else
        publish_tools(s);
}

void listing_refresh(struct server *s)
{
    s->list_is_stale = true;
    if (s->state == SERVER_SERVING && !s->listed && !delay_is_waiting(&s->next_step))
        list_tools(s);
}

static void on_subscription_end(void *ctx, const json_t *result, const struct failure *failure);

static void subscribe(struct server *s)
{
    s->subscription = (struct request){.answer = on_subscription_end, .ctx = s};
    server_send(s, &s->subscription, "subscriptions/listen",
                json_pack("{s:{s:b}}", "notifications", "toolsListChanged", true), NULL);
}

static void resubscribe(void *ctx)
{
    subscribe(ctx);
    listing_refresh(ctx); /* a change may have been missed */
}

static void on_subscription_end(void *ctx, const json_t *result, const struct failure *failure)
{
    (void)result;
    struct server *s = ctx;
    if (failure && failure->kind == FAILURE_LOST)
        delay_start(&s->resubscribe, s->options.loop, RESUBSCRIBE_SECONDS, resubscribe, s);
}

void listing_start(struct server *s, const json_t *greeting)
{
    bool may_change = json_get_bool(json_get(json_get(greeting, "capabilities"), "tools"), "listChanged");
    if (may_change && server_is_modern(s))
        subscribe(s);
    else if (may_change && s->transport->type->listen)
        s->transport->type->listen(s->transport);
    list_tools(s);
}
