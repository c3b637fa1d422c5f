#include "agent/news.h"

#include <inttypes.h>

#include "agent/call.h"
#include "agent/delegate.h"
#include "agent/memo.h"
#include "agent/pin.h"
#include "agent/project/instructions.h"
#include "agent/situation.h"
#include "message/message.h"
#include "store/turn_reads.h"
#include "tool/attachment.h"
#include "tool/background.h"
#include "turn/history_text.h"

/* What the model last heard is read from its context, so that it is told again after an undo or a compaction.
 */
static bool gather_situation(const struct conversation *c, json_t *tail, struct error *err)
{
    const struct memo_facts *facts = memo_read(c->memo, err);
    if (!facts || !pin_read(c->pin, err))
        return false;
    const json_t *told = facts->situation ? facts->situation : json_get(pin_value(c->pin), "situation");

    json_auto_t *now = situation_now(c);
    if (!told || json_equal(told, now))
        return true;
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, "[An update from stet, not from the user.]\n");
    situation_append_changes(&text, told, now);
    json_t *message = message_new_hidden(&text, NULL);
    json_put(message, "_meta", json_pack("{s:{s:O}}", "stet", "situation", now));
    json_array_append_new(tail, message);
    return true;
}

static bool gather_reaction(const struct conversation *c, const json_t *reaction, json_t *tail,
                            struct error *err)
{
    struct store *store = session_store(c->session);
    const char *id = json_get_string(reaction, "messageId"), *emoji = json_get_string(reaction, "emoji");
    AUTO_FREE char *key =
        xasprintf("reaction:%.200s:%" PRId64 ":%s", id, json_get_int(reaction, "time", 0), emoji);
    json_auto_t *told = store_find_external(store, session_id(c->session), key, err);
    if (!json_is_null(told))
        return told != NULL;
    json_auto_t *target = store_read_message(store, session_id(c->session), id, NULL, err);
    if (!target || !message_is_for(target, "assistant"))
        return target != NULL;
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "[The user reacted with %s to %s message: \"", emoji,
               message_role(target) == ROLE_ASSISTANT ? "your" : "this");
    history_text_excerpt(&text, target);
    buf_puts(&text, "\"]");
    json_array_append_new(tail, message_new_hidden(&text, key));
    return true;
}

static bool gather_reactions(const struct conversation *c, json_t *tail, struct error *err)
{
    struct store *store = session_store(c->session);
    json_auto_t *reactions = store_read_new_reactions(store, session_id(c->session), err);
    json_each(reactions, i, reaction) {
        const size_t count = json_array_size(tail);
        if (!gather_reaction(c, reaction, tail, err))
            return false;
        struct error ignored; /* then the next turn looks at it again */
        if (json_array_size(tail) == count)
            store_mark_reaction(store, session_id(c->session), json_get_string(reaction, "messageId"),
                                json_get_int(reaction, "time", 0), &ignored);
    }
    return reactions != NULL;
}

/* Of a turn that ended with results. One that outgrew the window can no longer be counted. */
static const char *why_unanswered(const json_t *context, int64_t most_requests)
{
    int64_t replies = 0;
    bool was_compacted = false;
    for (size_t i = json_array_size(context); i-- && !message_is_prompt(json_array_get(context, i));) {
        replies += message_role(json_array_get(context, i)) == ROLE_ASSISTANT;
        was_compacted |= message_role(json_array_get(context, i)) == ROLE_SUMMARY;
    }
    return replies >= most_requests ? "at the limit on requests in one turn" : was_compacted ? "early" : NULL;
}

/* A model cannot tell from its own words that they were cut short, and never sees a refused turn. */
static bool gather_cut_reply(const struct conversation *c, json_t *tail, struct error *err)
{
    static const char *const causes[][2] = {
        {"max_tokens", "it reached the limit on output tokens. Any tool call in it was not run, so do large "
                       "things in smaller steps"},
        {"cancelled", "the user cancelled it"},
        {"error", "of an error"},
        {"interrupted", "stet was stopped"}};
    const json_t *context = session_context(c->session, err), *reply = json_array_last(context);
    const char *detail = json_string_value(json_get_stet_meta(reply, "stopDetail")), *cause = NULL;
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (json_member_is(reply, "stopReason", causes[i][0]) &&
            (i == 0 || json_array_size(json_get(reply, "content"))))
            cause = causes[i][1];
    const char *stopped = json_member_is(reply, "role", "tool")
                              ? why_unanswered(context, c->agent->config->max_turn_requests)
                              : NULL;
    AUTO_BUF struct buf text = {0};
    if (stopped)
        buf_printf(&text, "[From stet: your last turn was stopped %s, before you had finished.]", stopped);
    else if (cause)
        buf_printf(&text, "[From stet: your last reply was cut off, because %s.]", cause);
    else if (json_member_is(reply, "stopReason", "refusal"))
        buf_puts(&text, "[From stet: the user's last request was declined, so that turn is left out here. "
                        "Whatever its tool calls changed is still changed.]");
    else if (detail)
        buf_printf(&text, "[From stet: the provider ended your last reply with the reason \"%s\".]", detail);
    if (text.length)
        json_array_append_new(tail, message_new_hidden(&text, NULL));
    return context != NULL;
}

static void gather_jobs(const struct conversation *c, json_t *tail)
{
    AUTO_BUF struct buf ended = {0}, text = {0};
    background_append_news(c->toolbox, &ended);
    if (!ended.length)
        return;
    buf_printf(&text, "[An update from stet, not from the user.]\n%sThe job tool has the output.",
               ended.data);
    json_t *message = message_new_hidden(&text, NULL);
    json_put(message, "_meta", json_pack("{s:{s:b}}", "stet", "jobs", true));
    json_array_append_new(tail, message);
}

bool news_gather(const struct conversation *c, bool with_prompt, json_t *tail, struct error *err)
{
    gather_jobs(c, tail);
    return (!with_prompt || gather_cut_reply(c, tail, err)) && gather_situation(c, tail, err) &&
           instructions_gather_nested(c, tail, err) && (!with_prompt || gather_reactions(c, tail, err)) &&
           (!(with_prompt || delegates_have_news(c->delegates)) || delegates_gather(c->delegates, tail, err));
}

void news_gather_attachments(const struct conversation *c, const json_t *content, json_t *tail)
{
    json_auto_t *blocks = json_array();
    AUTO_BUF struct buf problems = {0}, lead = {0};
    attachment_expand(c->toolbox, call_policy(c), content, blocks, &problems);
    if (!json_array_size(blocks)) { /* the model has the URIs, and sees that it has no more */
        if (problems.length)
            runner_notify(c->runner, "%s", problems.data);
        return;
    }
    buf_printf(&lead, "[From stet, on what the user attached above.]\n%s", buf_text(&problems));
    json_t *message = message_new_hidden(&lead, NULL);
    json_array_extend(json_get(message, "content"), blocks);
    if (problems.length)
        json_put(message, "_meta", json_pack("{s:{s:o}}", "stet", "notice", json_text_of(&problems)));
    json_array_append_new(tail, message);
}

void news_delivered(const struct conversation *c, const json_t *stored)
{
    if (json_array_size(stored))
        delegates_note_delivered(c->delegates);
    json_each(stored, i, message) {
        if (json_get_stet_meta(message, "jobs"))
            background_note_told(c->toolbox);
        if (json_is_string(json_get_stet_meta(message, "notice")))
            runner_notify(c->runner, "%s", json_string_value(json_get_stet_meta(message, "notice")));
    }
}

bool news_save(const struct conversation *c, struct error *err)
{
    json_auto_t *tail = json_array();
    if (!news_gather(c, false, tail, err))
        return false;
    if (!json_array_size(tail))
        return true;
    json_auto_t *stored =
        runner_commit(c->runner, &(struct session_change){.cause = "news", .tail = tail}, err);
    news_delivered(c, stored);
    return stored != NULL;
}
