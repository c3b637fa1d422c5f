#include "wrap/native/handover.h"

#include <string.h>

#include "message/preamble.h"
#include "turn/history_text.h"

enum {
    RECENT_MESSAGES = 4000, /* before these, only prompts are read */
    SHORTEST_PROMPT = 300,  /* no prompt is cut to less */
    MOST_IMAGES = 5,
    IMAGE_BYTES = 8 * 1024 * 1024, /* of base64, for all of them */
    /* The parts of the whole that one reply, and one call's input or result, may take. */
    REPLY_SHARE = 5,
    CALL_SHARE = 64,
};

static const char whole_opening[] =
    PREAMBLE_OPENING_TAG "\nThis conversation began elsewhere, and you are taking it over.";
static const char rest_opening[] =
    PREAMBLE_OPENING_TAG "\nThis conversation went on elsewhere after your last turn.";
static const char explanation[] =
    " Here is a record of that, from which parts of long messages are left out. All of it has "
    "already happened: do not repeat its steps or answer it again. ";
static const char gap[] = "[Some messages are left out here.]\n\n";
static const char images_opening[] = "The latest images that it mentions follow, oldest first.\n";
static const char closing[] = PREAMBLE_ENDING;

enum handover_rank { RANK_PROMPT = 1, RANK_REPLY = 2, RANK_RESULT = 4 };

struct handover_item {
    enum handover_rank rank;
    struct buf text;
    bool is_told;
};

struct handover {
    const struct handover_request *request;
    int64_t recent_from;
    struct handover_item *items;
    size_t count;
    bool skips_old_replies;
    json_t *images;
};

/* Reading */

static void clear(struct handover *h)
{
    while (h->count)
        buf_free(&h->items[--h->count].text);
    json_array_clear(h->images);
    h->skips_old_replies = false;
}

static void handover_free(struct handover *h)
{
    clear(h);
    free(h->items);
    json_decref(h->images);
}

/* A wrapped agent's title is often just a path, and one call that writes a file could fill the hand-over. */
static json_t *call_in_brief(const json_t *call, size_t limit)
{
    const json_t *display = json_get(call, "display"), *arguments = json_get(call, "arguments");
    const char *kind = json_get_string(display, "kind"), *title = json_get_string(display, "title");
    json_t *brief = json_shallow_copy(call);
    if (!json_get(call, "name") && kind)
        json_put(brief, "name", json_textf("%s: %s", kind, title ? title : ""));
    AUTO_BUF struct buf clipped = {0};
    if (arguments)
        history_text_clip(&clipped, json_string_value(arguments), json_string_length(arguments), limit);
    json_put(brief, "arguments", json_text_of(&clipped));
    return brief;
}

static enum handover_rank rank_of(const json_t *message)
{
    const enum role role = message_role(message);
    if (message_is_prompt(message) || role == ROLE_SUMMARY || role == ROLE_SYSTEM)
        return RANK_PROMPT;
    return role == ROLE_TOOL ? RANK_RESULT : RANK_REPLY;
}

/* A page or a file that holds the closing tag must not pass what follows it off as the user's words. */
static void defuse_closing_tags(struct buf *text)
{
    for (size_t at = 0; at < text->length; at++)
        if (text->data[at] == '<' && str_starts(text->data + at, PREAMBLE_CLOSING_TAG))
            text->data[at] = '[';
}

static void add_item(struct handover *h, const json_t *message)
{
    const size_t bytes = h->request->bytes;
    json_auto_t *brief = json_shallow_copy(message);
    json_t *calls = json_array();
    json_each(json_get(message, "toolCalls"), i, call)
        json_array_append_new(calls, call_in_brief(call, bytes / CALL_SHARE));
    json_put(brief, "toolCalls", calls);
    struct handover_item item = {.rank = rank_of(message)};
    history_text_message(&item.text, brief,
                         item.rank == RANK_PROMPT  ? bytes
                         : item.rank == RANK_REPLY ? bytes / REPLY_SHARE
                                                   : bytes / CALL_SHARE);
    if (!item.text.length)
        return;
    defuse_closing_tags(&item.text);
    h->items = xrealloc(h->items, (h->count + 1) * sizeof *h->items);
    h->items[h->count++] = item;
}

static size_t size_of_images(const json_t *images)
{
    size_t size = 0;
    json_each(images, i, image)
        size += json_string_length(json_get(image, "data"));
    return size;
}

static void add_images(struct handover *h, const json_t *message)
{
    json_each(json_get(message, "content"), i, block) {
        if (json_member_is(block, "type", "image") &&
            json_string_length(json_get(block, "data")) <= IMAGE_BYTES)
            json_array_append(h->images, block);
        while (json_array_size(h->images) > MOST_IMAGES || size_of_images(h->images) > IMAGE_BYTES)
            json_array_remove(h->images, 0);
    }
}

bool handover_is_reset(struct span message)
{
    return span_is(span_member(message, "role"), "\"summary\"") &&
           span_is(span_member(message, "content"), "[]") && !span_member(message, "keepFrom").start;
}

static bool read_message(void *ctx, int64_t position, struct span text)
{
    struct handover *h = ctx;
    const struct span role = span_member(text, "role");
    if (handover_is_reset(text)) {
        clear(h);
    } else if (position < h->recent_from && (span_is(role, "\"assistant\"") || span_is(role, "\"tool\""))) {
        h->skips_old_replies = true;
    } else {
        json_auto_t *message = json_parse(text.start, text.length, NULL);
        add_item(h, message);
        if (h->request->takes_images && message_is_for(message, "assistant"))
            add_images(h, message);
    }
    return true;
}

/* Choosing. Each item is charged for a gap before it, since any may come to have one. */

static size_t cost_of(size_t length)
{
    return length + strlen(gap);
}

static size_t cost_within(const struct handover *h, unsigned ranks, size_t limit)
{
    enum { CLIP_MARK_BYTES = 40 };
    size_t cost = 0;
    for (const struct handover_item *item = h->items; item < h->items + h->count; item++)
        if (item->rank & ranks)
            cost += cost_of(item->text.length > limit ? limit + CLIP_MARK_BYTES : item->text.length);
    return cost;
}

/* Cuts the longest prompts to one length, so that a pasted log costs a short rule nothing. */
static void shorten_prompts(struct handover *h, size_t room)
{
    size_t limit = room;
    while (limit > SHORTEST_PROMPT && cost_within(h, RANK_PROMPT, limit) > room)
        limit -= limit / 16;
    for (struct handover_item *item = h->items; item < h->items + h->count; item++) {
        if (item->rank != RANK_PROMPT || item->text.length <= limit)
            continue;
        struct buf clipped = {0};
        history_text_clip(&clipped, item->text.data, item->text.length, limit);
        buf_free(&item->text);
        item->text = clipped;
    }
}

/* Takes the items of these ranks from the end, until one does not fit. Returns the room that they took. */
static size_t tell_latest(struct handover *h, unsigned ranks, size_t room)
{
    size_t taken = 0;
    for (size_t i = h->count; i--;) {
        struct handover_item *item = &h->items[i];
        if (item->is_told || !(item->rank & ranks))
            continue;
        if (taken + cost_of(item->text.length) > room)
            break;
        taken += cost_of(item->text.length);
        item->is_told = true;
    }
    return taken;
}

static void choose(struct handover *h, size_t room)
{
    const size_t replies = cost_within(h, RANK_REPLY, SIZE_MAX);
    const size_t for_prompts = room - (replies < room / 8 ? replies : room / 8);
    shorten_prompts(h, for_prompts);
    if (h->items[0].rank == RANK_PROMPT) { /* it sets the task */
        h->items[0].is_told = true;
        room -= cost_of(h->items[0].text.length);
    }
    room -= tell_latest(h, RANK_PROMPT, room);
    room -= tell_latest(h, RANK_REPLY | RANK_RESULT, room / 4); /* the work in hand, with its results */
    room -= tell_latest(h, RANK_REPLY, room);
    tell_latest(h, RANK_RESULT, room);
}

/* Writing */

static void append_items(struct buf *out, const struct handover *h)
{
    if (h->skips_old_replies)
        buf_puts(out, gap);
    for (size_t i = 0; i < h->count; i++) {
        if (h->items[i].is_told)
            buf_add(out, h->items[i].text.data, h->items[i].text.length);
        else if (i ? h->items[i - 1].is_told : !h->skips_old_replies)
            buf_puts(out, gap);
    }
}

json_t *handover_write(struct session *session, const struct handover_request *request, struct error *err)
{
    const struct session_info *info = session_info(session);
    CLEANUP(handover_free)
    struct handover h = {
        .request = request, .recent_from = info->message_count - RECENT_MESSAGES, .images = json_array()};
    if (request->from < info->message_count &&
        !store_scan(session_store(session), info->id, info->revision, request->from, read_message, &h, err))
        return NULL;
    json_t *blocks = json_array();
    if (!h.count)
        return blocks;

    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s%s%s\n\n", request->is_to_new_session ? whole_opening : rest_opening, explanation,
               request->lookup);
    choose(&h, request->bytes - text.length - 2 * sizeof gap - sizeof images_opening - sizeof closing);
    append_items(&text, &h);
    if (json_array_size(h.images)) {
        buf_puts(&text, images_opening);
        json_array_append_new(blocks, content_text_block(json_text_of(&text)));
        json_array_extend(blocks, h.images);
        buf_clear(&text);
    }
    buf_puts(&text, closing);
    json_array_append_new(blocks, content_text_block(json_text_of(&text)));
    return blocks;
}
