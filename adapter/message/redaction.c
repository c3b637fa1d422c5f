#include "message/redaction.h"

#include <string.h>

#include "base/digest.h"
#include "base/secret.h"
#include "base/string_list.h"
#include "base/utf8.h"

#define MARK "[redacted]"
#define ELLIPSIS "…"

/* A shorter start of a secret, such as "sk-proj", is as likely the start of something else. A shorter text
 * stands in the base64 of a large file by chance. */
enum { SHORTEST_CUT_START = 8, SHORTEST_IN_BASE64 = 8 };

struct redaction {
    struct string_list forms;
    struct buf as_line; /* as a title holds it */
};

/* As it is, and as it stands in JSON text, such as a call's arguments. */
static void add_forms(struct redaction *redaction, const char *text)
{
    AUTO_BUF struct buf quoted = {0};
    json_append_string(&quoted, text, strlen(text));
    buf_truncate(&quoted, quoted.length - 1);
    AUTO_BUF struct buf slashed = {0}; /* some encoders escape slashes too */
    for (const char *at = quoted.data + 1; *at; at++)
        buf_add(&slashed, *at == '/' ? "\\/" : at, *at == '/' ? 2 : 1);
    const char *const forms[] = {buf_text(&slashed), quoted.data + 1, text};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strlen(forms[i]) >= REDACTION_SHORTEST && !string_list_has(&redaction->forms, forms[i]))
            string_list_add(&redaction->forms, forms[i]);
}

static void add_with_line_ends(struct redaction *redaction, struct span text, const char *line_end)
{
    AUTO_BUF struct buf form = {0};
    for (size_t i = 0; i < text.length; i++) {
        if (text.start[i] == '\n')
            buf_puts(&form, line_end);
        else if (text.start[i] != '\r' || i + 1 == text.length || text.start[i + 1] != '\n')
            buf_putc(&form, text.start[i]);
    }
    add_forms(redaction, buf_text(&form));
}

static bool check_text(struct span text, struct error *err)
{
    if (text.length > REDACTION_LONGEST)
        return fail(err, ERR_TOO_LARGE, "The text may be at most %d bytes long.", REDACTION_LONGEST);
    if (text.length < REDACTION_SHORTEST)
        return fail(err, ERR_INVALID, "The text must be at least %d bytes long.", REDACTION_SHORTEST);
    if (memchr(text.start, 0, text.length) || !utf8_is_valid(text.start, text.length))
        return fail(err, ERR_INVALID, "The text must be UTF-8, without NUL bytes.");
    return !memmem(MARK, strlen(MARK), text.start, text.length) ||
           fail(err, ERR_INVALID, "The text is a part of " MARK " itself.");
}

struct redaction *redaction_new(struct span text, struct error *err)
{
    if (!check_text(text, err))
        return NULL;
    struct redaction *redaction = xzalloc(sizeof *redaction);
    AUTO_FREE char *exact = xmemdup(text.start, text.length);
    add_forms(redaction, exact);
    add_with_line_ends(redaction, text, "\r\n");
    add_with_line_ends(redaction, text, "\n");
    utf8_append_line(&redaction->as_line, text.start, text.length, 2 * REDACTION_LONGEST);
    add_forms(redaction, buf_text(&redaction->as_line));
    return redaction;
}

void redaction_free(struct redaction *redaction)
{
    if (!redaction)
        return;
    string_list_free(&redaction->forms);
    buf_free(&redaction->as_line);
    free(redaction);
}

bool redaction_is_in(const struct redaction *redaction, struct span bytes)
{
    for (size_t i = 0; bytes.length && i < redaction->forms.count; i++)
        if (memmem(bytes.start, bytes.length, redaction->forms.items[i], strlen(redaction->forms.items[i])))
            return true;
    return false;
}

/* A title that was cut in the middle of the secret still gives its start away. */
static bool redact_cut_end(const struct redaction *redaction, struct buf *text)
{
    const size_t end = text->length - strlen(ELLIPSIS);
    if (text->length < strlen(ELLIPSIS) || memcmp(text->data + end, ELLIPSIS, strlen(ELLIPSIS)) != 0)
        return false;
    size_t length = end < redaction->as_line.length ? end : redaction->as_line.length;
    while (length >= SHORTEST_CUT_START &&
           memcmp(text->data + end - length, redaction->as_line.data, length) != 0)
        length--;
    if (length < SHORTEST_CUT_START)
        return false;
    buf_truncate(text, end - length);
    buf_puts(text, MARK);
    return true;
}

bool redaction_apply(const struct redaction *redaction, struct buf *bytes)
{
    const bool is_in = redaction_is_in(redaction, (struct span){bytes->data, bytes->length});
    for (size_t i = 0; is_in && i < redaction->forms.count; i++)
        secret_redact_value(bytes, redaction->forms.items[i], strlen(redaction->forms.items[i]));
    return redact_cut_end(redaction, bytes) || is_in;
}

static bool apply_to_string(const struct redaction *redaction, json_t *string)
{
    AUTO_BUF struct buf text = {0};
    buf_add_json_text(&text, string);
    return redaction_apply(redaction, &text) && json_string_setn_nocheck(string, text.data, text.length) == 0;
}

bool redaction_apply_to_json(const struct redaction *redaction, json_t *value)
{
    bool changed = json_is_string(value) && apply_to_string(redaction, value);
    json_each(value, i, item)
        changed |= redaction_apply_to_json(redaction, item);
    json_auto_t *renamed = NULL;
    const char *key;
    json_t *member;
    void *next;
    json_object_foreach_safe(value, next, key, member)
    {
        changed |= redaction_apply_to_json(redaction, member);
        if (!redaction_is_in(redaction, span_of_text(key)))
            continue;
        AUTO_BUF struct buf name = {0};
        buf_puts(&name, key);
        redaction_apply(redaction, &name);
        renamed = renamed ? renamed : json_object();
        json_object_set(renamed, name.data, member);
        json_object_del(value, key);
    }
    return json_object_update(value, renamed) == 0 || changed;
}

/* Messages */

static bool apply_to_base64(const struct redaction *redaction, json_t *string)
{
    AUTO_BUF struct buf bytes = {0};
    AUTO_BUF struct buf encoded = {0};
    /* A key is often pasted as base64, and then the attached file is that key. */
    const bool is_the_file =
        redaction->as_line.length >= SHORTEST_IN_BASE64 && redaction_is_in(redaction, span_of_json(string));
    if (is_the_file)
        buf_puts(&bytes, MARK);
    else
        base64_append_decoded(&bytes, json_string_value(string), json_string_length(string));
    if (!is_the_file && !redaction_apply(redaction, &bytes))
        return false;
    base64_append(&encoded, bytes.data, bytes.length);
    return json_string_setn_nocheck(string, encoded.data, encoded.length) == 0;
}

/* JSON has more ways to escape a text than are worth looking for. */
static bool apply_to_arguments(const struct redaction *redaction, json_t *string)
{
    bool changed = apply_to_string(redaction, string);
    if (!strstr(json_string_value(string), "\\u"))
        return changed;
    json_auto_t *parsed = json_parse(json_string_value(string), json_string_length(string), NULL);
    AUTO_FREE char *encoded = redaction_apply_to_json(redaction, parsed) ? json_encode(parsed) : NULL;
    return (encoded && json_string_set(string, encoded) == 0) || changed;
}

/* Reasoning is signed, and a provider refuses it once it is changed. Without its signature it is not sent. */
static bool drop_provider_data(const struct redaction *redaction, json_t *holder)
{
    bool changed = redaction_apply_to_json(redaction, json_get(holder, "providerData"));
    changed |= redaction_apply_to_json(redaction, json_get(holder, "reasoning"));
    if (changed)
        json_object_del(holder, "providerData");
    return changed;
}

/* The id of a call is not among these: its result's `toolCallId` changes in the same way. */
static bool is_structural(const json_t *holder, const char *key, const json_t *value)
{
    if (str_is_listed(key, "role type kind status priority stopReason"))
        return json_is_string(value) &&
               strspn(json_string_value(value), "abcdefghijklmnopqrstuvwxyz_") == json_string_length(value);
    return str_is_listed(key, "mimeType data providerData reasoning") ||
           (json_get(holder, "role") && str_is_listed(key, "id keepFrom createdAt audience externalId"));
}

bool redaction_apply_to_message(const struct redaction *redaction, json_t *message)
{
    static const char free_form[] = "_meta annotations rawInput rawOutput";
    if (!json_is_object(message) && !json_is_array(message))
        return redaction_apply_to_json(redaction, message);
    const bool is_media =
        json_member_is(message, "type", "image") || json_member_is(message, "type", "audio");
    bool changed = drop_provider_data(redaction, message);
    json_each(message, i, item)
        changed |= redaction_apply_to_message(redaction, item);
    const char *key;
    json_t *value;
    json_object_foreach(message, key, value) {
        if (json_is_string(value) && str_equal(key, "blob"))
            changed |= apply_to_base64(redaction, value);
        else if (json_is_string(value) && str_equal(key, "arguments"))
            changed |= apply_to_arguments(redaction, value);
        else if (str_is_listed(key, free_form) || (str_equal(key, "data") && !is_media))
            changed |= redaction_apply_to_json(redaction, value);
        else if (!is_structural(message, key, value))
            changed |= redaction_apply_to_message(redaction, value);
    }
    return changed;
}
