/* Making messages, and reading what they say. */
#include "message/message.h"

#include <string.h>

#include "base/url.h"
#include "base/utf8.h"

enum { BYTES_PER_TOKEN = 4, TOKENS_PER_MESSAGE = 4, TOKENS_PER_IMAGE = 1600 };

static const char *const role_names[] = {"user", "assistant", "tool", "system", "summary"};

const char *message_role_name(enum role role)
{
    return role_names[role];
}

bool message_parse_role(const char *name, enum role *role)
{
    for (size_t i = 0; i < COUNT_OF(role_names); i++) {
        if (str_equal(role_names[i], name)) {
            *role = (enum role)i;
            return true;
        }
    }
    return false;
}

enum role message_role(const json_t *message)
{
    enum role role = ROLE_SYSTEM;
    message_parse_role(json_get_string(message, "role"), &role);
    return role;
}

const char *message_id(const json_t *message)
{
    return json_get_string(message, "id");
}

bool message_is_for(const json_t *message, const char *audience)
{
    const json_t *only = json_get(message, "audience");
    return !only || json_array_has(only, audience);
}

bool message_is_prompt(const json_t *message)
{
    return message_role(message) == ROLE_USER && message_is_for(message, "user");
}

const json_t *message_plan(const json_t *message)
{
    const json_t *plan = json_get(json_get(message, "display"), "entries");
    json_each(json_get(message, "toolCalls"), i, call) {
        const json_t *entries = json_get(json_get(call, "display"), "entries");
        plan = entries ? entries : plan;
    }
    return plan;
}

json_t *message_new_hidden(const struct buf *text, const char *external_id)
{
    return json_pack("{s:s,s:[o],s:[s],s:s*}", "role", "user", "content",
                     content_text_block(json_text_of(text)), "audience", "assistant", "externalId",
                     external_id);
}

json_t *content_text_block(json_t *string)
{
    json_t *block =
        json_object(); /* by hand, since a save makes one for each message and json_pack is slow */
    json_object_set_new_nocheck(block, "type", json_string_nocheck("text"));
    if (json_object_set_new_nocheck(block, "text", string) == 0)
        return block;
    json_decref(block);
    return NULL;
}

json_t *message_new(enum role role, const char *text)
{
    return json_pack("{s:s,s:[o*]}", "role", message_role_name(role), "content",
                     text ? content_text_block(json_text(text)) : NULL);
}

char *content_fence_for(struct span text)
{
    struct buf fence = {0};
    buf_puts(&fence, "```");
    for (size_t i = 0, run = 0; i < text.length; i++) {
        run = text.start[i] == '`' ? run + 1 : 0;
        if (run == fence.length)
            buf_putc(&fence, '`');
    }
    return buf_take(&fence);
}

/* Editors encode a file's URI or do not. Where it was encoded, the path follows, since tools take paths. */
static void append_uri(struct buf *out, const char *uri)
{
    buf_printf(out, "[%s", uri);
    if (str_starts(uri, "file:///") && strchr(uri, '%')) {
        buf_puts(out, " is ");
        url_append_decoded_path(out, uri + strlen("file://"));
    }
    buf_putc(out, ']');
}

static void append_block_text(struct buf *out, const json_t *block)
{
    const json_t *resource = json_get(block, "resource");
    const char *uri = json_get_string(resource ? resource : block, "uri");
    const char *type = json_get_string(block, "type");
    if (str_equal(type, "text")) {
        buf_add_json_text(out, json_get(block, "text"));
    } else if (uri && str_starts(type, "resource")) {
        append_uri(out, uri);
        buf_puts(out, json_get(resource, "text") ? "\n" : "");
        buf_add_json_text(out, json_get(resource, "text"));
    } else {
        buf_printf(out, "[%s]", type ? type : "attachment");
    }
}

void content_append_text(struct buf *out, const json_t *content)
{
    json_each(content, i, block) {
        if (i)
            buf_putc(out, '\n');
        append_block_text(out, block);
    }
}

static bool has_words(const json_t *block)
{
    const json_t *text = json_get(block, "text");
    return json_member_is(block, "type", "text") &&
           !utf8_is_blank(json_string_value(text), json_string_length(text));
}

size_t content_words_start(const json_t *content)
{
    size_t first = 0;
    json_each(content, i, block)
        if (i && has_words(block) && json_member_is(json_array_get(content, i - 1), "type", "text"))
            first = i;
    return first;
}

void message_mark_words_start(json_t *message)
{
    const size_t start = content_words_start(json_get(message, "content"));
    json_auto_t *mark = json_pack("{s:{s:{s:I}}}", "_meta", "stet", "wordsStart", (json_int_t)start);
    if (start)
        json_object_update_recursive(message, mark);
}

int64_t message_estimate_tokens(const json_t *message)
{
    if (!message_is_for(message, "assistant"))
        return 0;
    size_t bytes = json_string_length(json_get(message, "reasoning")), images = 0;
    json_each(json_get(message, "content"), i, block) {
        const json_t *resource = json_get(block, "resource");
        bytes += json_string_length(json_get(resource ? resource : block, "text"));
        images += json_member_is(block, "type", "image");
    }
    json_each(json_get(message, "toolCalls"), i, call)
        bytes += json_string_length(json_get(call, "arguments")) + TOKENS_PER_MESSAGE * BYTES_PER_TOKEN;
    return (int64_t)(TOKENS_PER_MESSAGE + bytes / BYTES_PER_TOKEN + images * TOKENS_PER_IMAGE);
}
