/* Reads a server's tools page by page, and again whenever it announces a change. */
#include "mcp/server_private.h"

enum { PAGE_LIMIT = 1000 };
static const double RELIST_SECONDS = 0.1, RESUBSCRIBE_SECONDS = 5;

static void on_page(void *ctx, const json_t *result, const struct mcp_failure *failure);

static void request_page(struct mcp_server *s, const json_t *cursor)
{
    mcp_server_send_step(s, "tools/list", json_pack("{s:O*}", "cursor", cursor), on_page);
}

static void list_tools(void *ctx)
{
    struct mcp_server *s = ctx;
    s->listed = json_object();
    s->pages = 0;
    s->list_is_stale = false;
    mcp_server_set_deadline(s);
    request_page(s, NULL);
}

static void publish_tools(struct mcp_server *s)
{
    mcp_catalog_free(&s->info.catalog);
    s->info.catalog =
        mcp_catalog_build(s->listed, &s->info.spec, mcp_server_is_modern(s) && s->info.spec.url);
    mcp_server_end_procedure(s);
    if (s->list_is_stale)
        delay_start(&s->next_step, s->context->loop, RELIST_SECONDS, list_tools, s);
    if (s->info.state != MCP_SERVER_SERVING)
        mcp_server_enter(s, MCP_SERVER_SERVING);
}

static void on_page(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    struct mcp_server *s = ctx;
    /* A server of prompts or resources alone has no tools, which is no fault. */
    if (failure && json_get_int(failure->error, "code", 0) != MCP_NO_METHOD) {
        mcp_server_step_refused(s, "did not list its tools: ", failure);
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

void mcp_listing_refresh(struct mcp_server *s)
{
    s->list_is_stale = true;
    if (s->info.state == MCP_SERVER_SERVING && !s->listed && !delay_is_waiting(&s->next_step))
        list_tools(s);
}

static void on_subscription_end(void *ctx, const json_t *result, const struct mcp_failure *failure);

static void subscribe(struct mcp_server *s)
{
    s->subscription = (struct mcp_request){.answer = on_subscription_end, .ctx = s};
    mcp_server_send(s, &s->subscription, "subscriptions/listen",
                    json_pack("{s:{s:b}}", "notifications", "toolsListChanged", true), NULL);
}

static void resubscribe(void *ctx)
{
    subscribe(ctx);
    mcp_listing_refresh(ctx); /* a change may have been missed */
}

static void on_subscription_end(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    (void)result;
    struct mcp_server *s = ctx;
    if (failure && failure->kind == MCP_FAILURE_LOST)
        delay_start(&s->resubscribe, s->context->loop, RESUBSCRIBE_SECONDS, resubscribe, s);
}

void mcp_listing_start(struct mcp_server *s, const json_t *handshake)
{
    bool may_change = json_get_bool(json_get(json_get(handshake, "capabilities"), "tools"), "listChanged");
    if (may_change && mcp_server_is_modern(s))
        subscribe(s);
    else if (may_change && s->transport->type->listen)
        s->transport->type->listen(s->transport);
    list_tools(s);
}
