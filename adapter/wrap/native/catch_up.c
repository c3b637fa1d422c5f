#include "wrap/native/catch_up.h"

#include <ctype.h>
#include <string.h>

#include "base/digest.h"
#include "message/message.h"
#include "message/preamble.h"
#include "turn/prompt.h"
#include "wrap/recorder.h"

/* What a turn is known by. An agent replays neither stet's ids nor its exact blocks, and not every agent has
 * ids of its own, so any one of these checksums may be all that matches. 0 means none. */
struct turn_marks {
    int64_t position;
    int64_t prompt, reply, reply_id;
    bool is_optional; /* a command or a summary, which an agent may leave out of its replay */
};

struct catch_up {
    int64_t length;
    char *agents_id;
    struct turn_marks *known;
    size_t known_count, next_known; /* the replay has passed those before `next_known` */

    /* The turn that is being replayed. */
    json_t *prompt;
    char *prompt_id;
    struct recorder *recorder;

    bool has_summary;
    json_t *news;
};

/* Agents replay these as the user's words. */
static const char *const noise[] = {
    "<session_context>",            /* Gemini CLI */
    "[Function Response: ",         /* Gemini CLI */
    "[Request interrupted by user", /* Claude */
};
static const char claudes_summary[] = "This session is being continued from a previous conversation";

/* Marks */

/* Without white space, since agents join blocks in ways of their own. */
static int64_t checksum_of_text(const json_t *content)
{
    AUTO_BUF struct buf letters = {0};
    json_each(content, i, block)
        for (const char *at = json_get_string(block, "text"); at && *at; at++)
            if (!isspace((unsigned char)*at))
                buf_putc(&letters, *at);
    return letters.length ? digest_checksum(letters.data, letters.length) : 0;
}

static void mark_reply(struct turn_marks *marks, const json_t *message)
{
    const int64_t text =
        message_role(message) == ROLE_ASSISTANT ? checksum_of_text(json_get(message, "content")) : 0;
    const char *id = recorder_origin_of(message).message_id;
    marks->reply = text ? text : marks->reply;
    marks->reply_id = id ? digest_checksum(id, strlen(id)) : marks->reply_id;
}

static bool read_known(void *ctx, int64_t position, struct span text)
{
    struct catch_up *c = ctx;
    if (span_is(span_member(text, "role"), "\"tool\""))
        return true;
    json_auto_t *message = json_parse(text.start, text.length, NULL);
    const json_t *content = json_get(message, "content");
    const bool is_summary = message_role(message) == ROLE_SUMMARY;
    if (message_is_prompt(message) || is_summary) {
        c->known = xrealloc(c->known, (c->known_count + 1) * sizeof *c->known);
        c->known[c->known_count++] = (struct turn_marks){
            .position = position,
            .prompt = checksum_of_text(content),
            .is_optional =
                is_summary || str_starts(json_get_string(json_array_get(content, 0), "text"), "/")};
    } else if (c->known_count) {
        mark_reply(&c->known[c->known_count - 1], message);
    }
    return true;
}

static bool is_same(int64_t a, int64_t b)
{
    return a && a == b;
}

/* 0 for turns that have nothing in common. */
static int likeness(const struct turn_marks *a, const struct turn_marks *b)
{
    const bool has_prompt = is_same(a->prompt, b->prompt), has_reply = is_same(a->reply, b->reply);
    if (is_same(a->reply_id, b->reply_id) && (has_prompt || has_reply))
        return 4;
    return 2 * has_prompt + has_reply;
}

/* Moves past the known turn that is most like this one, and earliest among equals. False if none is. */
static bool pass_known(struct catch_up *c, const struct turn_marks *replayed)
{
    const int highest = replayed->reply_id ? 4 : 3;
    int best = 0;
    /* What an agent says by itself after a turn, as when a task ends, is stored with that turn. */
    if (c->next_known && is_same(c->known[c->next_known - 1].reply_id, replayed->reply_id))
        return true;
    for (size_t i = c->next_known; i < c->known_count && best < highest; i++) {
        const int score = likeness(&c->known[i], replayed);
        if (score > best) {
            best = score;
            c->next_known = i + 1;
        }
    }
    /* Claude rewords a prompt that mentions a file, so one that drew no reply is known by its place alone. */
    if (!best && !replayed->reply && c->next_known < c->known_count && !c->known[c->next_known].reply &&
        !c->known[c->next_known].is_optional) {
        c->next_known++;
        return true;
    }
    return best > 0;
}

/* The replay */

static void begin_turn(struct catch_up *c)
{
    c->prompt = json_array();
    c->recorder = recorder_new(NULL, NULL);
    recorder_set_session(c->recorder, c->agents_id);
}

static void free_turn(struct catch_up *c)
{
    json_decref(c->prompt);
    recorder_free(c->recorder);
    str_assign(&c->prompt_id, NULL);
}

static void end_turn(struct catch_up *c)
{
    json_auto_t *replies = recorder_messages(c->recorder, NULL, NULL);
    const bool is_summary =
        str_starts(json_get_string(json_array_get(c->prompt, 0), "text"), claudes_summary);
    struct turn_marks marks = {.prompt = checksum_of_text(c->prompt)};
    json_each(replies, i, reply)
        mark_reply(&marks, reply);
    c->has_summary |= is_summary;
    const bool is_greeting = !json_array_size(c->prompt);
    if (!is_greeting && pass_known(c, &marks)) {
        json_array_clear(c->news);
    } else if (!is_greeting) {
        json_array_append_new(
            c->news, json_pack("{s:s,s:O}", "role", is_summary ? "summary" : "user", "content", c->prompt));
        json_array_extend(c->news, replies);
    }
    free_turn(c);
    begin_turn(c);
}

/* Gemini CLI and pi give no ids, so a prompt that drew no reply would run into the next. */
static bool begins_turn(const struct catch_up *c, const char *id)
{
    if (!recorder_is_empty(c->recorder))
        return true;
    if (id && c->prompt_id)
        return !str_equal(id, c->prompt_id);
    return c->next_known < c->known_count &&
           is_same(checksum_of_text(c->prompt), c->known[c->next_known].prompt);
}

static void take_prompt_chunk(struct catch_up *c, const json_t *update)
{
    const char *id = json_get_string(update, "messageId"),
               *text = json_get_string(json_get(update, "content"), "text");
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        if (str_starts(text, noise[i]))
            return;
    if (begins_turn(c, id))
        end_turn(c);
    str_assign(&c->prompt_id, id);
    const char *own_words = text ? preamble_skip(text) : NULL;
    json_auto_t *blocks =
        own_words == text ? json_pack("[O*]", json_get(update, "content"))
                          : json_pack("[o*]", *own_words ? content_text_block(json_text(own_words)) : NULL);
    json_auto_t *known = prompt_known_blocks(blocks);
    json_array_extend(c->prompt, known);
}

void catch_up_take(struct catch_up *c, json_t *update)
{
    if (json_member_is(update, "sessionUpdate", "user_message_chunk"))
        take_prompt_chunk(c, update);
    else
        recorder_take_update(c->recorder, update);
}

struct catch_up_result catch_up_finish(struct catch_up *c)
{
    end_turn(c);
    /* With no turn in common, the agent may only have worded them in some other way. */
    const bool is_unrelated = !c->next_known && !c->has_summary;
    if (c->known_count && (is_unrelated || !json_array_find(c->news, "role", "user")))
        json_array_clear(c->news);
    struct catch_up_result result = {c->news, c->length};
    size_t missing = c->next_known;
    while (missing < c->known_count && c->known[missing].is_optional)
        missing++;
    if (c->next_known && missing < c->known_count && c->known[missing].position < c->length &&
        !json_array_size(c->news))
        result.length = c->known[missing].position;
    return result;
}

struct catch_up *catch_up_new(struct session *session, int64_t revision, int64_t length,
                              const char *agents_id, struct error *err)
{
    struct catch_up *c = xmalloc(sizeof *c);
    *c = (struct catch_up){.length = length, .agents_id = xstrdup(agents_id), .news = json_array()};
    begin_turn(c);
    if (store_scan(session_store(session), session_id(session), revision, 0, read_known, c, err))
        return c;
    catch_up_free(c);
    return NULL;
}

void catch_up_free(struct catch_up *c)
{
    if (!c)
        return;
    free_turn(c);
    json_decref(c->news);
    free(c->known);
    free(c->agents_id);
    free(c);
}
