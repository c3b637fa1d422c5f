/* The questions that a legacy server sends as requests of its own. A modern one puts them in a result. */
#include "base/digest.h"
#include "mcp/elicitation.h"
#include "mcp/server_private.h"

enum { OPEN_LIMIT = 16 };

struct mcp_open_question {
    LIST_ENTRY(mcp_open_question) link;
    struct mcp_questions *all;
    json_t *id;
    struct mcp_elicitation *elicitation;
};

struct mcp_questions {
    struct mcp_server *server;
    struct id link_prefix; /* a server's ids for links are unique only among its own */
    LIST_HEAD(, mcp_open_question) open;
    size_t count;
};

struct mcp_questions *mcp_questions_new(struct mcp_server *s)
{
    struct mcp_questions *questions = xmalloc(sizeof *questions);
    *questions = (struct mcp_questions){.server = s, .link_prefix = id_random()};
    return questions;
}

static void reply(const struct mcp_questions *questions, const json_t *id, json_t *result)
{
    struct mcp_transport *transport = questions->server->transport;
    if (transport)
        transport->type->reply(transport, id, json_ref(result), NULL);
    json_decref(result);
}

static void close_question(struct mcp_open_question *question)
{
    LIST_REMOVE(question, link);
    question->all->count--;
    mcp_elicitation_abort(question->elicitation);
    json_decref(question->id);
    free(question);
}

static void on_answered(void *ctx, const json_t *result)
{
    struct mcp_open_question *question = ctx;
    const struct mcp_questions *all = question->all;
    question->elicitation = NULL;
    reply(all, question->id, json_ref(result));
    close_question(question);
    struct mcp_caller *caller;
    LIST_FOREACH(caller, &all->server->callers, link)
        if (caller->request.id)
            caller->progress(caller->request.ctx, NULL);
}

/* The caller frees it. */
static char *link_id_of(const struct mcp_questions *questions, const json_t *params)
{
    const char *given = json_get_string(params, "elicitationId");
    return xasprintf("%s-%s", questions->link_prefix.text, given ? given : id_random().text);
}

static void ask(struct mcp_questions *questions, const json_t *id, const json_t *params)
{
    const struct mcp_server *s = questions->server;
    if (questions->count == OPEN_LIMIT) {
        reply(questions, id, json_pack("{s:s}", "action", "decline"));
        return;
    }
    struct mcp_open_question *question = xmalloc(sizeof *question);
    *question = (struct mcp_open_question){.all = questions, .id = json_ref(id)};
    LIST_INSERT_HEAD(&questions->open, question, link);
    questions->count++;
    AUTO_FREE char *link_id = link_id_of(questions, params);
    question->elicitation =
        mcp_elicitation_start(s->context, &s->info.spec, params, link_id, on_answered, question);
}

static void withdraw(struct mcp_questions *questions, const json_t *id)
{
    struct mcp_open_question *question;
    LIST_FOREACH(question, &questions->open, link)
        if (json_equal(question->id, id))
            break;
    if (question)
        close_question(question);
}

static void end_link(const struct mcp_questions *questions, const json_t *params)
{
    const struct mcp_options *host = &questions->server->context->host;
    AUTO_FREE char *link_id = link_id_of(questions, params);
    if (host->shows_links)
        host->events->link_done(host->ctx, link_id);
}

bool mcp_questions_take(struct mcp_questions *questions, const json_t *id, const char *method,
                        const json_t *params)
{
    if (id && str_equal(method, "elicitation/create"))
        ask(questions, id, params);
    else if (!id && str_equal(method, "notifications/cancelled"))
        withdraw(questions, json_get(params, "requestId"));
    else if (!id && str_equal(method, "notifications/elicitation/complete"))
        end_link(questions, params);
    else
        return false;
    return true;
}

void mcp_questions_cancel(struct mcp_questions *questions)
{
    for (struct mcp_open_question *question = LIST_FIRST(&questions->open), *next; question;
         question = next) {
        next = LIST_NEXT(question, link);
        reply(questions, question->id, json_pack("{s:s}", "action", "cancel"));
        close_question(question);
    }
}

void mcp_questions_free(struct mcp_questions *questions)
{
    mcp_questions_cancel(questions);
    free(questions);
}

bool mcp_server_is_asking(const struct mcp_server *s)
{
    return s->questions->count > 0;
}
