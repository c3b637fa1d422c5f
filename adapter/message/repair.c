#include "message/repair.h"

#include <ctype.h>
#include <string.h>

#include "base/digest.h"
#include "base/utf8.h"
#include "message/message.h"

enum { LONGEST_CALL_ID = 40, LONGEST_TOOL_NAME = 64 };
enum { ENCODED_MAGIC = 16 }; /* the base64 of the bytes that tell an image's type */

const char repair_interrupted_text[] =
    "This call was interrupted, and its outcome is unknown. It was not run again.";

struct repair {
    json_t *context, *refusals; /* as far as they are repaired */
    char *model;
    size_t summary_at;  /* 0 when there is none, since then no message comes before it */
    bool *answers;      /* by index: a result that a call has taken */
    bool awaits_result; /* a call has none, and a longer context might bring it */
    json_t *call_ids;
    json_t *out;
};

json_t *repair_without_refused(const json_t *context, size_t end)
{
    size_t count = json_array_size(context);
    AUTO_FREE bool *refused = xzalloc(count * sizeof *refused);
    bool in_refused_turn = false;
    for (size_t i = count; i--;) {
        const json_t *message = json_array_get(context, i);
        in_refused_turn |= json_member_is(message, "stopReason", "refusal");
        refused[i] = in_refused_turn && message_role(message) != ROLE_SUMMARY;
        in_refused_turn = in_refused_turn && !message_is_prompt(message);
    }
    json_t *kept = json_array();
    for (size_t i = 0; i < end && i < count; i++)
        if (!refused[i])
            json_array_append(kept, json_array_get(context, i));
    return kept;
}

static bool starts_with(const char *bytes, size_t length, size_t offset, const char *magic)
{
    return length >= offset + strlen(magic) && memcmp(bytes + offset, magic, strlen(magic)) == 0;
}

const char *content_image_type(const char *bytes, size_t length)
{
    if (starts_with(bytes, length, 0, "\x89PNG\r\n\x1a\n"))
        return "image/png";
    if (starts_with(bytes, length, 0, "\xff\xd8\xff"))
        return "image/jpeg";
    if (starts_with(bytes, length, 0, "GIF87a") || starts_with(bytes, length, 0, "GIF89a"))
        return "image/gif";
    return starts_with(bytes, length, 0, "RIFF") && starts_with(bytes, length, 8, "WEBP") ? "image/webp"
                                                                                          : NULL;
}

static int64_t refused(const struct repair *r, const json_t *message)
{
    return r->refusals && message_id(message) ? json_get_int(r->refusals, message_id(message), 0) : 0;
}

/* Content */

static json_t *note(const char *text)
{
    return content_text_block(json_string(text));
}

/* Base64 that was wrapped into lines is refused, so that is written afresh. NULL if it is not base64. */
static json_t *plain_base64(const json_t *data)
{
    if (base64_is_plain(json_string_value(data), json_string_length(data)))
        return json_ref(data);
    AUTO_BUF struct buf bytes = {0}, text = {0};
    if (!base64_append_decoded(&bytes, json_string_value(data), json_string_length(data)))
        return NULL;
    base64_append(&text, bytes.data, bytes.length);
    return json_text_of(&text);
}

static json_t *repair_image(const json_t *data, bool allowed)
{
    json_auto_t *plain = allowed ? plain_base64(data) : NULL;
    const size_t length = json_string_length(plain);
    AUTO_BUF struct buf start = {0};
    base64_append_decoded(&start, json_string_value(plain), length < ENCODED_MAGIC ? length : ENCODED_MAGIC);
    const char *type = content_image_type(buf_text(&start), start.length);
    if (!type)
        return note("[An image was left out, because the model cannot take it.]");
    return json_pack("{s:s,s:O,s:s}", "type", "image", "data", plain, "mimeType", type);
}

static json_t *repair_block(const json_t *block, bool images_allowed)
{
    const json_t *text = json_get(block, "text"), *resource = json_get(block, "resource");
    if (json_member_is(block, "type", "text"))
        return utf8_is_blank(json_string_value(text), json_string_length(text)) ? NULL : json_ref(block);
    if (json_member_is(block, "type", "image"))
        return repair_image(json_get(block, "data"), images_allowed);
    if (json_is_string(json_get(resource, "blob")) &&
        str_starts(json_get_string(resource, "mimeType"), "image/"))
        return repair_image(json_get(resource, "blob"), images_allowed);

    AUTO_BUF struct buf described = {0};
    json_auto_t *alone = json_pack("[O]", block);
    content_append_text(&described, alone);
    return content_text_block(json_text_of(&described));
}

/* `placeholder` stands in when nothing is left, and may be NULL. */
static json_t *repair_content(const struct repair *r, const json_t *message, const char *placeholder)
{
    bool images_allowed = message_role(message) != ROLE_ASSISTANT && !(refused(r, message) & REFUSED_IMAGES);
    json_t *content = json_array();
    json_each(json_get(message, "content"), i, block)
        json_array_append_new(content, repair_block(block, images_allowed));
    if (!json_array_size(content) && placeholder)
        json_array_append_new(content, note(placeholder));
    return content;
}

static void add_user(struct repair *r, json_t *content)
{
    json_array_append_new(r->out, json_pack("{s:s,s:o}", "role", "user", "content", content));
}

/* Many chat templates allow one system message only, so later ones and summaries speak as the user. */
static void add_introduced(struct repair *r, const json_t *message, const char *introduction)
{
    json_auto_t *content = repair_content(r, message, NULL);
    if (!json_array_size(content) || !message_is_for(message, "assistant"))
        return;
    json_array_insert_new(content, 0, note(introduction));
    add_user(r, json_incref(content));
}

/* Calls */

static bool is_safe_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-';
}

static json_t *repair_call_id(struct repair *r, const json_t *message, const json_t *call, size_t index)
{
    const char *id = json_get_string(call, "id");
    bool usable = id && *id && strlen(id) <= LONGEST_CALL_ID;
    for (const char *at = id; usable && *at; at++)
        usable = is_safe_byte(*at);

    json_t *chosen = usable ? json_string(id) : NULL;
    for (unsigned attempt = 0; !chosen || json_object_get(r->call_ids, json_string_value(chosen));
         attempt++) {
        AUTO_FREE char *seed =
            xasprintf("%s %zu %u", message_id(message) ? message_id(message) : "", index, attempt);
        json_decref(chosen);
        chosen = json_sprintf("call_%.24s", digest_of(seed, strlen(seed)).hex);
    }
    json_put(r->call_ids, json_string_value(chosen), json_true());
    return chosen;
}

static json_t *repair_name(const json_t *call)
{
    const char *name = json_get_string(call, "name");
    if (!name || !*name)
        name = json_get_string(json_get(call, "display"), "kind");
    AUTO_BUF struct buf safe = {0};
    for (const char *at = name ? name : "tool"; *at && safe.length < LONGEST_TOOL_NAME; at++)
        buf_putc(&safe, (char)(is_safe_byte(*at) ? *at : '_'));
    return json_text_of(&safe);
}

static json_t *repair_arguments(const json_t *call)
{
    const json_t *text = json_get(call, "arguments"), *display = json_get(call, "display");
    const char *bytes = json_string_value(text);
    json_auto_t *strict = text ? json_loadb(bytes, json_string_length(text), JSON_ALLOW_NUL, NULL) : NULL;
    if (json_is_object(strict))
        return json_ref(text);
    json_auto_t *lenient = text ? json_parse(bytes, json_string_length(text), NULL)
                                : json_pack("{s:O*}", "title", json_get(display, "title"));
    AUTO_FREE char *encoded = json_is_object(lenient) ? json_encode(lenient) : xstrdup("{}");
    return json_text(encoded);
}

/* Looks as far as the next prompt, since a wrapped agent may go on talking while its call runs. */
static const json_t *take_result(struct repair *r, size_t from, const json_t *call)
{
    const json_t *id = json_get(call, "id");
    for (size_t i = from; i < json_array_size(r->context); i++) {
        const json_t *message = json_array_get(r->context, i);
        if (!r->answers[i] && json_equal(json_get(message, "toolCallId"), id)) {
            r->answers[i] = true;
            return message;
        }
        if (message_is_prompt(message) ||
            json_array_find(json_get(message, "toolCalls"), "id", json_c_string(id)))
            return NULL;
    }
    r->awaits_result = true;
    return NULL;
}

static json_t *repair_result(const struct repair *r, const json_t *result, const json_t *call_id)
{
    json_t *content = !result                               ? json_pack("[o]", note(repair_interrupted_text))
                      : message_is_for(result, "assistant") ? repair_content(r, result, "(no output)")
                                                            : json_pack("[o]", note("(output withheld)"));
    return json_pack("{s:s,s:O,s:o,s:b}", "role", "tool", "toolCallId", call_id, "content", content,
                     "isError", !result || json_get_bool(result, "isError"));
}

static bool keeps_reasoning(const struct repair *r, const json_t *message)
{
    bool cut_short = str_is_listed(json_get_string(message, "stopReason"), "cancelled interrupted error");
    return !cut_short && json_member_is(message, "model", r->model) &&
           !(refused(r, message) & REFUSED_REASONING);
}

static void add_assistant(struct repair *r, const json_t *message, size_t at)
{
    const json_t *stored_calls = json_get(message, "toolCalls");
    json_auto_t *content = repair_content(r, message, NULL);
    if (!json_array_size(content) && !json_array_size(stored_calls))
        return;
    if (!json_array_size(r->out))
        add_user(r, json_pack("[o]", note("(The conversation so far follows.)")));

    json_t *reply = json_pack("{s:s,s:O}", "role", "assistant", "content", content);
    json_array_append_new(r->out, reply);
    bool with_reasoning = keeps_reasoning(r, message);
    if (with_reasoning) {
        json_put(reply, "reasoning", json_ref(json_get(message, "reasoning")));
        json_put(reply, "providerData", json_ref(json_get(message, "providerData")));
        if (at < r->summary_at || refused(r, message) & REFUSED_PREFIX)
            json_put(reply, "prefixChanged", json_true());
    }
    if (json_array_size(stored_calls))
        json_put(reply, "toolCalls", json_array());
    json_each(stored_calls, i, stored) {
        json_t *id = repair_call_id(r, message, stored, i);
        json_t *call = json_pack("{s:o,s:o,s:o,s:O*}", "id", id, "name", repair_name(stored), "arguments",
                                 repair_arguments(stored), "providerData",
                                 with_reasoning ? json_get(stored, "providerData") : NULL);
        json_array_append_new(json_get(reply, "toolCalls"), call);
        json_array_append_new(r->out, repair_result(r, take_result(r, at + 1, stored), id));
    }
}

/* Most of a long history is plain text that needs no repair, and is shared instead of built again. */
static bool needs_no_repair(const json_t *message, enum role role)
{
    const json_t *content = json_get(message, "content"), *block = json_array_get(content, 0);
    const json_t *text = json_get(block, "text");
    if (json_array_size(content) != 1 || !json_member_is(block, "type", "text") ||
        utf8_is_blank(json_string_value(text), json_string_length(text)) || json_get(message, "providerData"))
        return false;
    return role == ROLE_USER ||
           (role == ROLE_ASSISTANT && !json_get(message, "toolCalls") && !json_get(message, "reasoning"));
}

static void add_message(struct repair *r, size_t at)
{
    json_t *message = json_array_get(r->context, at);
    const enum role role = message_role(message);
    if (!message_is_for(message, "assistant"))
        return;
    if (json_array_size(r->out) && needs_no_repair(message, role))
        json_array_append(r->out, message);
    else if (role == ROLE_USER)
        add_user(r, repair_content(r, message, "(empty message)"));
    else if (role == ROLE_SYSTEM)
        add_introduced(r, message, "[System note]");
    else if (role == ROLE_ASSISTANT)
        add_assistant(r, message, at);
}

struct repair *repair_new(void)
{
    return xzalloc(sizeof(struct repair));
}

static void forget(struct repair *r)
{
    json_decref(r->context);
    json_decref(r->refusals);
    json_decref(r->call_ids);
    json_decref(r->out);
    free(r->model);
    free(r->answers);
}

void repair_free(struct repair *repair)
{
    forget(repair);
    free(repair);
}

/* The index of the last summary from `first` on, or SIZE_MAX. */
static size_t find_summary(const json_t *context, size_t first)
{
    for (size_t i = json_array_size(context); i-- > first;)
        if (message_role(json_array_get(context, i)) == ROLE_SUMMARY)
            return i;
    return SIZE_MAX;
}

static bool can_go_on(const struct repair *r, const json_t *context, const json_t *refusals,
                      const char *model)
{
    return r->out && !r->awaits_result && str_equal(r->model, model) &&
           (refusals ? json_equal(refusals, r->refusals) : !r->refusals) &&
           json_array_continues(context, r->context) &&
           find_summary(context, json_array_size(r->context)) == SIZE_MAX;
}

static void start_over(struct repair *r, const json_t *context, const json_t *refusals, const char *model)
{
    forget(r);
    *r = (struct repair){.context = json_array(),
                         .refusals = json_shallow_copy(refusals),
                         .model = xstrdup(model),
                         .call_ids = json_object(),
                         .out = json_array()};
    const size_t summary_at = find_summary(context, 0);
    if (summary_at == SIZE_MAX)
        return;
    r->summary_at = summary_at;
    add_introduced(r, json_array_get(context, summary_at),
                   "[The earlier conversation was compacted into this summary.]");
}

const json_t *repair_context(struct repair *repair, const json_t *context, const json_t *refusals,
                             const char *model)
{
    if (!can_go_on(repair, context, refusals, model))
        start_over(repair, context, refusals, model);
    const size_t first = json_array_size(repair->context);
    json_array_catch_up(repair->context, context);
    free(repair->answers); /* a call looks only at what follows it */
    repair->answers = xzalloc(json_array_size(context) * sizeof *repair->answers);
    for (size_t i = first; i < json_array_size(context); i++)
        add_message(repair, i);
    return repair->out;
}
