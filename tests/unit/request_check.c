/* The repaired array and each API's body are walked with the same rules. */
#include "request_check.h"

#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/utf8.h"
#include "message/message.h"
#include "message/repair.h"
#include "provider/api.h"

struct check {
    json_t *open, *seen; /* ids of calls */
    size_t call_count;
    const char *problem;
};

static void need(struct check *check, bool holds, const char *problem)
{
    if (!holds && !check->problem)
        check->problem = problem;
}

static bool is_safe_name(const char *name, size_t longest)
{
    return name && *name && strlen(name) <= longest &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")];
}

static void check_call(struct check *check, const char *id, const char *name, const json_t *arguments)
{
    json_auto_t *parsed = json_is_string(arguments)
                              ? json_loads(json_string_value(arguments), JSON_ALLOW_NUL, NULL)
                              : json_ref(arguments);
    need(check, json_is_object(parsed), "arguments are no object");
    need(check, is_safe_name(name, 64) && is_safe_name(id, 40), "a call has a bad name or id");
    need(check, !json_array_has(check->seen, id), "a call's id repeats");
    json_array_append_new(check->seen, json_text(id));
    json_array_append_new(check->open, json_text(id));
}

static void check_result(struct check *check, const char *id)
{
    need(check, str_equal(json_string_value(json_array_get(check->open, 0)), id), "a result is out of place");
    json_array_remove(check->open, 0);
}

static void check_settled(struct check *check)
{
    need(check, !json_array_size(check->open), "a call has no result");
}

static void check_content(struct check *check, const json_t *content)
{
    need(check,
         json_array_size(content) || !utf8_is_blank(json_string_value(content), json_string_length(content)),
         "content is blank");
    json_each(content, i, block)
        if (json_get(block, "text"))
            check_content(check, json_get(block, "text"));
}

static bool is_truthful_image(const json_t *block)
{
    const json_t *data = json_get(block, "data");
    AUTO_BUF struct buf bytes = {0};
    return base64_append_decoded(&bytes, json_string_value(data), json_string_length(data)) &&
           json_member_is(block, "mimeType", content_image_type(buf_text(&bytes), bytes.length));
}

static void check_repaired(struct check *check, const json_t *message)
{
    const json_t *content = json_get(message, "content"), *calls = json_get(message, "toolCalls");
    enum role role = message_role(message);
    need(check, role <= ROLE_TOOL, "a role is unknown to models");
    if (role == ROLE_TOOL)
        check_result(check, json_get_string(message, "toolCallId"));
    else
        check_settled(check);
    if (json_array_size(content) || !json_array_size(calls))
        check_content(check, content);
    json_each(content, i, block)
        need(check,
             json_member_is(block, "type", "text") || (role != ROLE_ASSISTANT && is_truthful_image(block)),
             "a block is neither text nor a truthful image");
    json_each(calls, i, call)
        check_call(check, json_get_string(call, "id"), json_get_string(call, "name"),
                   json_get(call, "arguments"));
}

static void check_chat(struct check *check, const json_t *message)
{
    if (json_member_is(message, "role", "tool"))
        check_result(check, json_get_string(message, "tool_call_id"));
    else
        check_settled(check);
    if (json_get(message, "content") || !json_array_size(json_get(message, "tool_calls")))
        check_content(check, json_get(message, "content"));
    json_each(json_get(message, "tool_calls"), i, call) {
        const json_t *function = json_get(call, "function");
        check_call(check, json_get_string(call, "id"), json_get_string(function, "name"),
                   json_get(function, "arguments"));
    }
}

static void check_anthropic(struct check *check, const json_t *message)
{
    const json_t *content = json_get(message, "content");
    bool is_reply = json_member_is(message, "role", "assistant");
    check_content(check, content);
    if (is_reply)
        check_settled(check);
    need(check, !json_member_is(json_array_last(content), "type", "thinking"), "a reply ends in thinking");
    json_each(content, i, block) {
        if (json_member_is(block, "type", "tool_use")) {
            check_call(check, json_get_string(block, "id"), json_get_string(block, "name"),
                       json_get(block, "input"));
        } else if (json_member_is(block, "type", "tool_result")) {
            check_result(check, json_get_string(block, "tool_use_id"));
            check_content(check, json_get(block, "content"));
        } else if (!is_reply) {
            check_settled(check);
        }
    }
    if (!is_reply)
        check_settled(check);
}

static void check_responses(struct check *check, const json_t *item)
{
    if (json_member_is(item, "type", "function_call")) {
        check_call(check, json_get_string(item, "call_id"), json_get_string(item, "name"),
                   json_get(item, "arguments"));
    } else if (json_member_is(item, "type", "function_call_output")) {
        check_result(check, json_get_string(item, "call_id"));
        check_content(check, json_get(item, "output"));
    } else if (!json_member_is(item, "type", "reasoning")) {
        if (!json_member_is(item, "role", "assistant")) /* whose text may stand between its calls */
            check_settled(check);
        check_content(check, json_get(item, "content"));
    }
}

static struct check check_all(const json_t *items, void (*check_item)(struct check *, const json_t *))
{
    json_auto_t *open = json_array();
    json_auto_t *seen = json_array();
    struct check check = {.open = open, .seen = seen};
    need(&check, json_member_is(json_array_get(items, 0), "role", "user"), "it does not begin with the user");
    json_each(items, i, item)
        check_item(&check, item);
    check_settled(&check);
    return (struct check){.call_count = json_array_size(seen), .problem = check.problem};
}

const char *request_problem(const json_t *repaired)
{
    static const struct {
        const struct api *api;
        const char *list;
        void (*check_item)(struct check *, const json_t *);
    } apis[] = {{&chat_api, "messages", check_chat},
                {&anthropic_api, "messages", check_anthropic},
                {&responses_api, "input", check_responses}};

    static char problem[4096];
    const struct check given = check_all(repaired, check_repaired);
    const struct facts facts = facts_guess("model", false);
    const struct model_request asked = {.model = HARD_MODEL, .messages = repaired};
    for (size_t i = 0; i < COUNT_OF(apis) && !given.problem; i++) {
        AUTO_BUF struct buf text = {0};
        append_request(&text, NULL, apis[i].api,
                       &(struct api_request){.asked = &asked, .model = "model", .facts = &facts});
        json_auto_t *body = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
        struct check sent = check_all(json_get(body, apis[i].list), apis[i].check_item);
        need(&sent, sent.call_count == given.call_count, "a call is missing");
        if (sent.problem) {
            snprintf(problem, sizeof problem, "%s: %s in %s", apis[i].api->path, sent.problem, text.data);
            return problem;
        }
    }
    return given.problem;
}

json_t *repair_afresh(const json_t *context, const json_t *refusals, const char *model)
{
    struct repair *repair = repair_new();
    json_t *repaired = json_ref(repair_context(repair, context, refusals, model));
    repair_free(repair);
    return repaired;
}

void append_request(struct buf *out, struct request_body *body, const struct api *api,
                    const struct api_request *request)
{
    struct request_body *fresh = body ? NULL : request_body_new();
    request_body_write(body ? body : fresh, api, request);
    const struct rope *bytes = request_body_bytes(body ? body : fresh);
    const size_t length = rope_length(bytes);
    buf_advance(out, rope_read(bytes, 0, buf_reserve(out, length), length));
    request_body_free(fresh);
}
