#include "agent/memo.h"

#include "message/message.h"
#include "message/repair.h"
#include "provider/request_body.h"

struct memo {
    const struct conversation *c;
    int64_t generation; /* the session's, which changes unless its context only grows */
    size_t count;       /* of the context's messages that the rest covers */
    json_t *sent;
    int64_t summary_tokens;
    struct memo_facts facts;
    struct repair *repair;
    struct request_body *body;
};

static void forget_facts(struct memo *memo)
{
    json_array_clear(memo->sent);
    memo->generation = session_generation(memo->c->session);
    memo->count = 0;
    memo->summary_tokens = 0;
    memo->facts = (struct memo_facts){.sent = memo->sent};
}

struct memo *memo_new(const struct conversation *c)
{
    struct memo *memo = xmalloc(sizeof *memo);
    *memo = (struct memo){.c = c, .sent = json_array(), .repair = repair_new(), .body = request_body_new()};
    forget_facts(memo);
    return memo;
}

void memo_free(struct memo *memo)
{
    json_decref(memo->sent);
    repair_free(memo->repair);
    request_body_free(memo->body);
    free(memo);
}

static void note_situation(struct memo *memo, const json_t *message)
{
    const json_t *told = json_get_stet_meta(message, "situation");
    if (told)
        memo->facts.situation = told;
}

static void count_tokens(struct memo *memo, const json_t *message)
{
    const int64_t tokens = message_estimate_tokens(message);
    memo->facts.tokens += tokens;
    if (message_role(message) == ROLE_SUMMARY) {
        memo->facts.tokens -= memo->summary_tokens;
        memo->summary_tokens = tokens;
    }
}

static void leave_out_refused(struct memo *memo, const json_t *context)
{
    json_decref(memo->sent);
    memo->facts.sent = memo->sent = repair_without_refused(context, SIZE_MAX);
    memo->facts.situation = NULL;
    json_each(memo->sent, i, message)
        note_situation(memo, message);
}

const struct memo_facts *memo_read(struct memo *memo, struct error *err)
{
    if (memo->generation != session_generation(memo->c->session))
        forget_facts(memo);
    const json_t *context = session_context(memo->c->session, err);
    bool has_refusal = false;
    for (; memo->count < json_array_size(context); memo->count++) {
        json_t *message = json_array_get(context, memo->count);
        json_array_append(memo->sent, message);
        note_situation(memo, message);
        count_tokens(memo, message);
        has_refusal |= json_member_is(message, "stopReason", "refusal");
    }
    if (has_refusal)
        leave_out_refused(memo, context);
    return context ? &memo->facts : NULL;
}

struct repair *memo_repair(const struct memo *memo)
{
    return memo->repair;
}

struct request_body *memo_body(const struct memo *memo)
{
    return memo->body;
}

void memo_drop_outdated(struct memo *memo)
{
    if (memo->generation == session_generation(memo->c->session))
        return;
    forget_facts(memo);
    repair_free(memo->repair);
    request_body_free(memo->body);
    memo->repair = repair_new();
    memo->body = request_body_new();
}
