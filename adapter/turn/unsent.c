#include "turn/unsent.h"

#include "base/log.h"
#include "store/retry.h"
#include "turn/history_text.h"

/* The settings are read with every save, so a pasted log loses its middle. */
enum { LONGEST_WORDS = 256 * 1024 };

/* Each prompt has a key of its own, so that two processes never overwrite each other's. */
static const char key_prefix[] = "unsent:";

struct unsent {
    struct ev_loop *loop;
    struct session *session;
    json_t *changes; /* to the settings, not yet written */
    json_t *ours;    /* the set of keys of prompts that wait here */
    json_t *shown;   /* a null for each abandoned key that was given out */
    struct retry retry;
};

struct unsent *unsent_new(struct ev_loop *loop, struct session *session)
{
    struct unsent *unsent = xmalloc(sizeof *unsent);
    *unsent = (struct unsent){.loop = loop,
                              .session = session,
                              .changes = json_object(),
                              .ours = json_object(),
                              .shown = json_object()};
    return unsent;
}

static void write_changes(void *ctx)
{
    struct unsent *unsent = ctx;
    struct error err;
    if (json_object_size(unsent->changes) &&
        !session_change_settings(unsent->session, unsent->changes, &err)) {
        if (retry_later(&unsent->retry, unsent->loop, &err, write_changes, unsent))
            return;
        log_warn("The prompts that wait were not noted. %s", err.text);
    }
    retry_stop(&unsent->retry);
    json_object_clear(unsent->changes);
}

void unsent_free(struct unsent *unsent)
{
    write_changes(unsent);
    retry_stop(&unsent->retry);
    json_decref(unsent->changes);
    json_decref(unsent->ours);
    json_decref(unsent->shown);
    free(unsent);
}

static char *key_of(const struct prompt *prompt)
{
    return xasprintf("%s%s", key_prefix, prompt->id.text);
}

void unsent_keep(struct unsent *unsent, const struct prompt *prompt)
{
    AUTO_FREE char *key = key_of(prompt);
    if (!prompt->content || json_get(unsent->ours, key))
        return;
    AUTO_BUF struct buf all = {0};
    AUTO_BUF struct buf words = {0};
    content_append_text(&all, prompt->content);
    history_text_clip(&words, buf_text(&all), all.length, LONGEST_WORDS);
    json_put(unsent->ours, key, json_true());
    json_put(unsent->changes, key, json_text_of(&words));
    write_changes(unsent);
}

void unsent_drop(struct unsent *unsent, const struct prompt *prompt)
{
    AUTO_FREE char *key = key_of(prompt);
    if (json_object_del(unsent->ours, key) < 0)
        return;
    json_put(unsent->changes, key, json_null());
    write_changes(unsent);
}

void unsent_append_report(struct buf *out, const char *words)
{
    buf_puts(out, "This was still waiting when its turn ended, and was not sent:\n\n> ");
    for (const char *at = words; *at; at++) {
        buf_putc(out, *at);
        if (*at == '\n')
            buf_puts(out, "> ");
    }
    buf_puts(out, "\n\n");
}

void unsent_append_abandoned(struct unsent *unsent, struct buf *out)
{
    json_auto_t *settings = json_ref(session_info(unsent->session)->settings);
    const char *key;
    json_t *words;
    json_object_foreach(settings, key, words) {
        /* Prompts that wait behind another process's turn may yet be sent. */
        if (!str_starts(key, key_prefix) || !json_is_string(words) || json_get(unsent->ours, key) ||
            json_object_get(unsent->changes, key) || json_object_get(unsent->shown, key) ||
            session_is_in_another_turn(unsent->session))
            continue;
        json_put(unsent->shown, key, json_null());
        unsent_append_report(out, json_string_value(words));
    }
}

void unsent_add_removals(const struct unsent *unsent, const struct prompt *prompt, json_t *settings)
{
    AUTO_FREE char *key = key_of(prompt);
    if (json_get(unsent->ours, key))
        json_put(settings, key, json_null());
    json_object_update(settings, unsent->shown);
}

void unsent_note_saved(struct unsent *unsent, const struct prompt *prompt)
{
    AUTO_FREE char *key = key_of(prompt);
    json_object_del(unsent->ours, key);
    json_object_del(unsent->changes, key);
    json_object_clear(unsent->shown);
}
