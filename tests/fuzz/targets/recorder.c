/* Each line is something that a wrapped agent says. What is recorded can always be saved, and the drafts
 * would bring back the same messages after a crash. */
#include "wrap/recorder.h"

#include "fuzz.h"
#include "message/message.h"

struct drafts {
    json_t *outlines; /* by message, in the order in which they began */
    struct buf text;  /* of all messages but tool results */
};

static void on_piece(void *ctx, const char *id, enum draft_part part, struct span data)
{
    struct drafts *drafts = ctx;
    if (part == DRAFT_MESSAGE) {
        struct error err;
        json_auto_t *outline = json_parse(data.start, data.length, &err);
        json_t *normal = outline ? message_normalize(outline, 0, &err) : NULL;
        require_or_show(normal, err.text);
        json_put(drafts->outlines, id, normal);
    } else if (!json_get(drafts->outlines, id)) {
        json_put(drafts->outlines, id, message_new(ROLE_ASSISTANT, NULL));
    }
    if (part != DRAFT_MESSAGE && message_role(json_get(drafts->outlines, id)) == ROLE_ASSISTANT)
        buf_add(&drafts->text, data.start, data.length);
}

static void save(struct recorder *recorder, struct drafts *drafts)
{
    json_auto_t *messages = recorder_messages(recorder, "end_turn", NULL);
    AUTO_BUF struct buf text = {0};
    require(json_array_size(messages) == json_object_size(drafts->outlines));
    json_each(messages, i, message) {
        const json_t *outline = json_get(drafts->outlines, message_id(message));
        require_usable_message(message);
        require(outline && message_role(outline) == message_role(message));
        require(!json_get(message, "toolCalls") ||
                json_equal(json_get(message, "toolCalls"), json_get(outline, "toolCalls")));
        require(json_get_bool(message, "isError") == json_get_bool(outline, "isError"));
        const json_t *last = json_array_last(json_get(message, "content"));
        buf_add_json_text(&text, json_get(message, "reasoning"));
        if (message_role(message) == ROLE_ASSISTANT && json_member_is(last, "type", "text"))
            buf_add_json_text(&text, json_get(last, "text"));
    }
    require(same_bytes(&text, &drafts->text));
    recorder_clear(recorder);
    json_object_clear(drafts->outlines);
    buf_clear(&drafts->text);
}

static void run(struct span input)
{
    struct drafts drafts = {.outlines = json_object()};
    struct recorder *recorder = recorder_new(on_piece, &drafts);
    json_auto_t *lines = parse_lines(input);
    json_each(lines, i, line) {
        if (json_get(line, "stopReason"))
            save(recorder, &drafts);
        else if (json_get(line, "toolCall"))
            recorder_take_permission(recorder, json_get(line, "toolCall"));
        else if (json_get_string(line, "terminalId"))
            recorder_take_output(recorder, json_get_string(line, "terminalId"), line);
        else
            recorder_take_update(recorder, line);
    }
    save(recorder, &drafts);
    recorder_free(recorder);
    json_decref(drafts.outlines);
    buf_free(&drafts.text);
}

FUZZ_TARGET(recorder, .run = run, .quick_runs = 500)
