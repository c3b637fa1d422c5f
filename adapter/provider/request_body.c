#include "provider/request_body.h"

#include <string.h>

#include "provider/api.h"

static const char closing[] = "]}";

/* All that decides how a message is written, beside the message. */
struct message_style {
    const struct api *api;
    enum api_dialect dialect;
    enum facts_maker maker;
    unsigned refused_fields;
    bool is_summary;
};

struct request_body {
    struct rope bytes;
    size_t head_length;
    struct message_style style;
    json_t *messages;
};

struct request_body *request_body_new(void)
{
    struct request_body *body = xmalloc(sizeof *body);
    *body = (struct request_body){.messages = json_array()};
    return body;
}

void request_body_free(struct request_body *body)
{
    if (!body)
        return;
    rope_free(&body->bytes);
    json_decref(body->messages);
    free(body);
}

static bool is_same_style(struct message_style a, struct message_style b)
{
    return a.api == b.api && a.dialect == b.dialect && a.maker == b.maker &&
           a.refused_fields == b.refused_fields && a.is_summary == b.is_summary;
}

/* How a result ends depends on whether another follows, so nothing is added in the midst of results. */
static bool only_adds(const struct request_body *body, const struct buf *head, const json_t *messages)
{
    return head->length == body->head_length &&
           memcmp(head->data, body->bytes.text.data, head->length) == 0 &&
           json_array_continues(messages, body->messages) &&
           !json_member_is(json_array_get(messages, json_array_size(body->messages)), "role", "tool");
}

void request_body_write(struct request_body *body, const struct api *api, const struct api_request *request)
{
    const json_t *messages = request->asked->messages;
    const struct message_style style = {api, request->dialect, request->facts->maker,
                                        request->facts->refused_fields, request->asked->is_summary};
    AUTO_BUF struct buf head = {0};
    api->encode_head(&head, request);
    if (is_same_style(style, body->style) && only_adds(body, &head, messages)) {
        buf_truncate(&body->bytes.text, body->bytes.text.length - strlen(closing));
    } else {
        rope_free(&body->bytes);
        json_array_clear(body->messages);
        buf_add(&body->bytes.text, head.data, head.length);
        body->head_length = head.length;
        body->style = style;
    }
    api->encode_messages(&body->bytes, request, json_array_size(body->messages));
    buf_puts(&body->bytes.text, closing);
    json_array_catch_up(body->messages, messages);
}

const struct rope *request_body_bytes(const struct request_body *body)
{
    return &body->bytes;
}
