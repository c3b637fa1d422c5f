#include "mcp/elicitation.h"

#include "base/delay.h"
#include "base/url.h"
#include "mcp/redact.h"

struct mcp_elicitation {
    const struct mcp_context *context;
    struct mcp_question question; /* without a request, it is being declined */
    struct delay declining;
    mcp_elicitation_fn *done;
    void *ctx;
};

json_t *mcp_elicitation_capability(const struct mcp_context *context)
{
    if (!context->host.shows_forms && !context->host.shows_links)
        return NULL;
    return json_pack("{s:o*,s:o*}", "form", context->host.shows_forms ? json_object() : NULL, "url",
                     context->host.shows_links ? json_object() : NULL);
}

/* ACP has neither the older `enumNames` nor formats beyond these. */
static json_t *field_of(const json_t *given)
{
    if (!str_is_listed(json_get_string(given, "type"), "string number integer boolean array"))
        return NULL;
    json_t *field = json_shallow_copy(given);
    if (!str_is_listed(json_get_string(given, "format"), "email uri date date-time"))
        json_object_del(field, "format");
    const json_t *values = json_get(given, "enum"), *titles = json_get(given, "enumNames");
    if (json_array_size(values) && json_array_size(values) == json_array_size(titles)) {
        json_put(field, "oneOf", json_array());
        json_each(values, i, value)
            json_array_append_new(json_get(field, "oneOf"),
                                  json_pack("{s:O,s:O}", "const", value, "title", json_array_get(titles, i)));
        json_object_del(field, "enum");
    }
    json_object_del(field, "enumNames");
    return field;
}

json_t *mcp_elicitation_form(const json_t *schema)
{
    json_auto_t *fields = json_object();
    json_auto_t *required = json_array();
    const char *name;
    json_t *given;
    json_object_foreach(json_get(schema, "properties"), name, given) {
        json_put(fields, name, field_of(given));
        if (!json_array_has(json_get(schema, "required"), name))
            continue;
        if (!json_get(fields, name))
            return NULL;
        json_array_append_new(required, json_text(name));
    }
    return json_pack("{s:s,s:O,s:O}", "type", "object", "properties", fields, "required", required);
}

static json_t *form_request(const json_t *params)
{
    json_t *form = mcp_elicitation_form(json_get(params, "requestedSchema"));
    return form ? json_pack("{s:s,s:o}", "mode", "form", "requestedSchema", form) : NULL;
}

/* An editor would hand any other scheme to whichever program has claimed it. */
static json_t *link_request(const json_t *params, const char *link_id)
{
    const char *text = json_get_string(params, "url");
    CLEANUP(url_free) struct url url = {0};
    struct error ignored;
    if (!text || !url_parse(&url, text, NULL, &ignored))
        return NULL;
    return json_pack("{s:s,s:s,s:o}", "mode", "url", "url", text, "elicitationId", json_text(link_id));
}

static json_t *request_of(const struct mcp_options *host, const char *server, const json_t *params,
                          const char *link_id)
{
    const bool is_form = !json_get(params, "mode") || json_member_is(params, "mode", "form");
    json_t *request = is_form && host->shows_forms ? form_request(params)
                      : json_member_is(params, "mode", "url") && host->shows_links
                          ? link_request(params, link_id)
                          : NULL;
    const char *message = json_get_string(params, "message");
    if (request)
        json_put(request, "message",
                 json_textf("The MCP server \"%s\" asks: %s", server, message ? message : ""));
    return request;
}

/* Only the form's own fields go back, each with its default if the editor left it out. */
static json_t *content_of(const json_t *form, const json_t *filled)
{
    json_t *content = json_object(), *field;
    const char *name;
    json_object_foreach(json_get(form, "properties"), name, field)
        json_put(content, name,
                 json_ref(json_get(filled, name) ? json_get(filled, name) : json_get(field, "default")));
    return content;
}

static void release(struct mcp_elicitation *e)
{
    delay_stop(&e->declining);
    json_decref(e->question.request);
    free(e);
}

static void finish(struct mcp_elicitation *e, const char *action, json_t *content)
{
    json_auto_t *result = json_pack("{s:s,s:o*}", "action", action, "content", content);
    const struct mcp_elicitation ended = *e;
    release(e);
    ended.done(ended.ctx, result);
}

static void on_answer(void *ctx, const json_t *answer)
{
    struct mcp_elicitation *e = ctx;
    const json_t *form = json_get(e->question.request, "requestedSchema");
    if (json_member_is(answer, "action", "accept"))
        finish(e, "accept", form ? content_of(form, json_get(answer, "content")) : NULL);
    else
        finish(e, json_member_is(answer, "action", "decline") ? "decline" : "cancel", NULL);
}

static void decline(void *ctx)
{
    finish(ctx, "decline", NULL);
}

struct mcp_elicitation *mcp_elicitation_start(const struct mcp_context *context, const struct mcp_spec *spec,
                                              const json_t *params, const char *link_id,
                                              mcp_elicitation_fn *done, void *ctx)
{
    const struct mcp_options *host = &context->host;
    json_auto_t *shown = mcp_redact_json(spec, params);
    struct mcp_elicitation *e = xmalloc(sizeof *e);
    *e = (struct mcp_elicitation){
        .context = context,
        .question = {.request = request_of(host, spec->name, shown, link_id), .answer = on_answer, .ctx = e},
        .done = done,
        .ctx = ctx};
    if (e->question.request)
        host->events->ask(host->ctx, &e->question);
    else
        delay_soon(&e->declining, host->loop, decline, e);
    return e;
}

void mcp_elicitation_abort(struct mcp_elicitation *e)
{
    if (!e)
        return;
    if (e->question.request)
        e->context->host.events->withdraw(e->context->host.ctx, &e->question);
    release(e);
}
