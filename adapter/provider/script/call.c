/* Plays one reply of a script as a model would stream it. */
#include <strings.h>

#include "provider/call.h"
#include "provider/script/script.h"

struct script_call {
    struct model_call base;
    json_t *plan;  /* NULL if the script could not be read */
    size_t played; /* chunks, counting the thought's first */
    bool is_held;  /* a step is due, and waits for the end of a pause */
};

/* A string is one chunk, and an array holds one in each item. */
static size_t chunk_count(const json_t *chunks)
{
    return json_is_string(chunks) ? 1 : json_array_size(chunks);
}

static bool add_next_chunk(struct script_call *call)
{
    const json_t *thought = json_get(call->plan, "thought"), *text = json_get(call->plan, "text");
    bool is_thought = call->played < chunk_count(thought);
    const json_t *chunks = is_thought ? thought : text;
    size_t index = call->played - (is_thought ? 0 : chunk_count(thought));
    if (index == chunk_count(chunks))
        return false;
    buf_add_json_text(is_thought ? &call->base.reply.reasoning : &call->base.reply.text,
                      json_is_string(chunks) ? chunks : json_array_get(chunks, index));
    call->played++;
    return true;
}

static void add_ending(struct reply *reply, const json_t *plan)
{
    json_each(json_get(plan, "toolCalls"), i, planned) {
        struct reply_call *call =
            reply_add_call(reply, -1, json_get_string(planned, "id"), json_get_string(planned, "name"));
        if (call)
            reply_add_arguments(call, json_get(planned, "arguments"));
    }
    const json_t *usage = json_get(plan, "usage"), *error = json_get(plan, "error");
    reply->usage = (struct reply_usage){.is_known = usage,
                                        .input = reply_tokens(usage, "input", 0),
                                        .output = reply_tokens(usage, "output", 0),
                                        .has_cost = json_get(usage, "cost"),
                                        .cost = json_number_value(json_get(usage, "cost"))};
    const char *stop = json_get_string(plan, "stopReason");
    if (stop && strcasecmp(stop, "end_turn") != 0)
        reply->stop = strcasecmp(stop, "refusal") == 0 ? STOP_REFUSAL : STOP_LENGTH;
    json_put(reply_data(reply), "next", json_ref(json_get(plan, "next")));
    if (error)
        reply_fail(reply, failure_classify((int)json_get_int(plan, "status", 0), json_string_value(error),
                                           json_string_length(error)));
}

static void step(void *ctx);

static void step_after(struct script_call *call, const char *delay_key)
{
    double seconds = (double)json_get_int(call->plan, delay_key, 0) / 1000;
    delay_start(&call->base.wait, call->base.providers->loop, seconds, step, call);
}

static void step(void *ctx)
{
    struct script_call *call = ctx;
    call->is_held = call->base.paused;
    if (call->is_held)
        return;
    if (!add_next_chunk(call)) {
        add_ending(&call->base.reply, call->plan);
        model_call_end(&call->base);
    } else if (model_call_emit_all(&call->base)) {
        step_after(call, "chunkDelayMs");
    }
}

static void set_paused(struct model_call *base)
{
    struct script_call *call = (struct script_call *)base;
    if (call->is_held && !base->paused)
        delay_start(&base->wait, base->providers->loop, 0, step, call);
}

static void release(struct model_call *base)
{
    json_decref(((struct script_call *)base)->plan);
}

struct model_call *script_call_start(const struct model_call *base, const struct model_request *request)
{
    static const struct model_call_kind kind = {set_paused, release};
    struct script_call *call = xmalloc(sizeof *call);
    *call = (struct script_call){.base = *base};
    call->base.kind = &kind;

    struct error err;
    error_set(&err, ERR_PROVIDER, "A script refuses every probe.");
    json_auto_t *script = request->is_probe ? NULL : script_read(base->providers->config->script, &err);
    if (script)
        call->plan = script_choose(script, request, base->providers->script_places);
    else
        reply_fail(&call->base.reply, failure_new(MODEL_FAILED, false, err.text));
    step_after(call, "delayMs");
    return &call->base;
}
