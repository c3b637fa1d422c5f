#include "provider/call.h"

static void free_call(struct model_call *call)
{
    if (call->kind)
        call->kind->release(call);
    delay_stop(&call->wait);
    reply_free(&call->reply);
    free(call->model);
    free(call);
}

/* After an event. False if its listener aborted the call, which is then gone. */
static bool survives(struct model_call *call)
{
    call->emitting = false;
    if (!call->aborted)
        return true;
    free_call(call);
    return false;
}

static bool emit(struct model_call *call, const struct buf *all, size_t *emitted,
                 void (*listener)(void *, const char *, size_t))
{
    size_t from = *emitted;
    *emitted = all->length;
    if (from == all->length || !listener)
        return true;
    call->emitting = true;
    listener(call->ctx, all->data + from, all->length - from);
    return survives(call);
}

void model_call_notify(struct model_call *call, const char *format, ...)
{
    if (!call->events.notice)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    call->emitting = true;
    call->events.notice(call->ctx, text);
    survives(call);
}

bool model_call_emit_text(struct model_call *call)
{
    return emit(call, &call->reply.text, &call->text_emitted, call->events.text);
}

bool model_call_emit_reasoning(struct model_call *call)
{
    return emit(call, &call->reply.reasoning, &call->reasoning_emitted, call->events.thought);
}

bool model_call_emit_all(struct model_call *call)
{
    return model_call_emit_reasoning(call) && model_call_emit_text(call);
}

void model_call_end(struct model_call *call)
{
    const struct model_failure *failure = call->reply.failure.error.kind ? &call->reply.failure : NULL;
    json_auto_t *message = failure ? NULL : reply_message(&call->reply, call->model, &call->facts.price);
    call->emitting = true; /* makes an abort from inside `done` harmless */
    call->events.done(call->ctx, message, failure);
    free_call(call);
}

static void end_unstarted(void *call)
{
    model_call_end(call);
}

struct model_call *model_call_start(struct providers *providers, const struct model_request *request,
                                    const struct model_events *events, void *ctx)
{
    const char *model = "";
    const struct endpoint *endpoint = providers_find(providers, request->model, &model);
    struct model_call base = {.providers = providers,
                              .events = *events,
                              .ctx = ctx,
                              .model = xstrdup(request->model),
                              .facts = providers_facts(providers, endpoint, model)};
    struct error *err = &base.reply.failure.error;
    if (endpoint)
        providers_claim_key(providers, endpoint);
    if (!endpoint)
        error_set(err, ERR_PROVIDER, "No provider has the model '%s'. Pick another.",
                  request->model ? request->model : "");
    else if (endpoint_is_usable(endpoint, providers->config, err))
        return endpoint->api ? remote_call_start(&base, endpoint, model, request)
                             : script_call_start(&base, request);

    struct model_call *call = xmalloc(sizeof *call);
    *call = base;
    delay_soon(&call->wait, providers->loop, end_unstarted, call);
    return call;
}

void model_call_set_paused(struct model_call *call, bool paused)
{
    bool changed = call->paused != paused;
    call->paused = paused;
    if (changed && call->kind)
        call->kind->set_paused(call);
}

void model_call_abort(struct model_call *call)
{
    if (call && call->emitting)
        call->aborted = true;
    else if (call)
        free_call(call);
}
