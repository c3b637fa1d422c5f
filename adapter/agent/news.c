#include "agent/news.h"

#include <inttypes.h>
#include <time.h>

#include "agent/context.h"
#include "agent/delegate.h"
#include "agent/history_text.h"
#include "agent/pin.h"
#include "agent/settings.h"
#include "message/message.h"

json_t *news_message(const struct buf *text, const char *external_id)
{
    return json_pack("{s:s,s:[o],s:[s],s:s*}", "role", "user", "content",
                     content_text_block(json_text_of(text)), "audience", "assistant", "externalId",
                     external_id);
}

static const json_t *stet_meta(const json_t *message, const char *key)
{
    return json_get(json_get(json_get(message, "_meta"), "stet"), key);
}

json_t *situation_now(const struct conversation *c)
{
    char date[16];
    struct tm local;
    strftime(date, sizeof date, "%Y-%m-%d", localtime_r(&(time_t){time(NULL)}, &local));
    enum mode mode = settings_mode(c->agent, c->parent ? c->parent->session : c->session);
    return json_pack("{s:s,s:o,s:o,s:s}", "date", date, "cwd", json_text(c->cwd), "directories",
                     c->directories ? json_ref(c->directories) : json_array(), "mode", mode_name(mode));
}

static bool differs(const json_t *told, const json_t *now, const char *key)
{
    return !json_equal(json_get(told, key), json_get(now, key));
}

void situation_append_changes(struct buf *out, const json_t *told, const json_t *now)
{
    if (differs(told, now, "date"))
        buf_printf(out, "Today is %s.\n", json_get_string(now, "date"));
    if (differs(told, now, "cwd") || differs(told, now, "directories")) {
        buf_printf(out, "The working directory is %s\n", json_get_string(now, "cwd"));
        json_each(json_get(now, "directories"), i, directory)
            buf_printf(out, "The workspace also holds %s\n", json_string_value(directory));
    }
    enum mode mode;
    if (differs(told, now, "mode") && mode_parse(json_get_string(now, "mode"), &mode))
        buf_printf(out, "The permission mode is \"%s\": %s\n", mode_name(mode), mode_description(mode));
}

/* What the model last heard is read from its context, so that it is told again after an undo or a compaction.
 */
static bool gather_situation(struct conversation *c, json_t *tail, struct error *err)
{
    const json_t *context = session_context(c->session, err), *told = NULL;
    if (!context || !pin_read(c, err))
        return false;
    json_auto_t *sent = context_without_refused(context, SIZE_MAX);
    for (size_t i = json_array_size(sent); i-- && !told;)
        told = stet_meta(json_array_get(sent, i), "situation");
    if (!told)
        told = json_get(c->pin, "situation");

    json_auto_t *now = situation_now(c);
    if (!told || json_equal(told, now))
        return true;
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, "[An update from stet, not from the user.]\n");
    situation_append_changes(&text, told, now);
    json_t *message = news_message(&text, NULL);
    json_put(message, "_meta", json_pack("{s:{s:O}}", "stet", "situation", now));
    json_array_append_new(tail, message);
    return true;
}

static bool gather_reaction(struct conversation *c, const json_t *reaction, json_t *tail, struct error *err)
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
    json_array_append_new(tail, news_message(&text, key));
    return true;
}

static bool gather_reactions(struct conversation *c, json_t *tail, struct error *err)
{
    json_auto_t *reactions = store_read_reactions(session_store(c->session), session_id(c->session), err);
    json_each(reactions, i, reaction)
        if (json_member_is(reaction, "author", "user") && json_get_bool(reaction, "live") &&
            !gather_reaction(c, reaction, tail, err))
            return false;
    return reactions != NULL;
}

json_t *news_gather(struct conversation *c, bool with_prompt, struct error *err)
{
    json_auto_t *tail = json_array();
    bool ok = gather_situation(c, tail, err) && (!with_prompt || gather_reactions(c, tail, err)) &&
              (!(with_prompt || c->has_delegate_news) || delegates_gather(c, tail, err));
    return ok ? json_incref(tail) : NULL;
}

void news_delivered(struct conversation *c, const json_t *stored)
{
    c->has_delegate_news = false;
    json_each(stored, i, message)
        if (json_is_string(stet_meta(message, "notice")))
            notify_user(c, "%s", json_string_value(stet_meta(message, "notice")));
}
