#include "turn/lookup.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "message/searchable.h"
#include "store/browse.h"
#include "turn/history_text.h"

enum {
    USUAL_HITS = 15,
    USUAL_SESSIONS = 20,
    LONGEST_NAME = 300,
    MESSAGES_AROUND = 11,
    ANCHOR_BYTES = 12000,
    NEIGHBOUR_BYTES = 1000,
    OUTLINE_BYTES = 16000,
    OUTLINE_FIRST_TURNS = 15,
    OUTLINE_TURNS = 60,
    LONGEST_EXCERPT = 1000,
    PROMPTS_READ = 2000,
};

static void append_name(struct buf *out, const char *name)
{
    utf8_append_line(out, name, strlen(name), LONGEST_NAME);
}

static void append_time(struct buf *out, const char *rfc3339)
{
    buf_puts(out, clock_local_minute(rfc3339).text);
}

/* `session` has the members of a hit. */
static void append_session(struct buf *out, const json_t *session, const char *time)
{
    const char *title = json_get_string(session, "title");
    buf_putc(out, '"');
    append_name(out, title ? title : "Untitled");
    buf_printf(out, "\" (session %s), ", json_get_string(session, "sessionId"));
    append_time(out, time);
    buf_puts(out, ", ");
    append_name(out, json_get_string(session, "agent"));
    buf_puts(out, ", in ");
    append_name(out, json_get_string(session, "cwd"));
}

static void append_session_info(struct buf *out, const struct session_info *info)
{
    json_auto_t *session =
        json_pack("{s:o,s:o*,s:o,s:o}", "sessionId", json_text(info->id), "title", json_text(info->title),
                  "agent", json_text(info->agent), "cwd", json_text(info->cwd));
    append_session(out, session, clock_format(info->updated_at).text);
    buf_printf(out, ", %" PRId64 " message%s\n", info->message_count, str_plural(info->message_count));
}

static const char *reach_of(const struct lookup_reader *reader)
{
    return reader->family ? " of this conversation" : reader->cwd ? " of this workspace" : "";
}

static struct search_query within_reach(const struct lookup_reader *reader, struct search_query query,
                                        int64_t usual_limit)
{
    query.cwd = reader->cwd;
    query.session_id = reader->family;
    query.with_delegates = true;
    query.for_model = reader->is_model;
    query.own_session = reader->own_session;
    query.limit = query.limit ? query.limit : usual_limit;
    return query;
}

/* Search */

static void append_hit(struct buf *out, const struct lookup_reader *reader, const json_t *hit)
{
    int64_t offset = json_get_int(hit, "offset", 0);
    buf_printf(out, "%s message %s", json_get_string(hit, "role"), json_get_string(hit, "messageId"));
    if (reader->is_model && offset > ANCHOR_BYTES - NEIGHBOUR_BYTES)
        buf_printf(out, " at offset %" PRId64, offset - NEIGHBOUR_BYTES);
    buf_printf(out, "%s: %s\n", json_get_bool(hit, "live") ? "" : " (set aside)",
               json_get_string(hit, "snippet"));
}

static void append_group(struct buf *out, const struct lookup_reader *reader, const json_t *hits)
{
    const json_t *best = json_array_get(hits, 0);
    bool is_own = str_equal(json_get_string(best, "sessionId"), reader->own_session);
    if (!is_own) {
        buf_puts(out, "- ");
        append_session(out, best, json_get_string(best, "createdAt"));
        buf_putc(out, '\n');
    }
    json_each(hits, i, hit) {
        buf_puts(out, is_own ? "- This session, " : "  - ");
        if (is_own) {
            append_time(out, json_get_string(hit, "createdAt"));
            buf_puts(out, ", ");
        }
        append_hit(out, reader, hit);
    }
}

bool lookup_search(struct buf *out, const struct lookup_reader *reader, struct search_query query,
                   struct error *err)
{
    query = within_reach(reader, query, USUAL_HITS);
    query.match = MATCH_BEST;
    json_auto_t *hits = store_search(reader->store, &query, err);
    if (!hits)
        return false;
    json_auto_t *groups = search_group_hits(hits);
    if (!json_array_size(hits))
        buf_printf(out, "Nothing in the history%s matches those words.", reach_of(reader));
    else if (reader->is_model)
        buf_puts(out, SEARCHABLE_QUOTE_MARK ", best first. read_history opens a hit.\n");
    if (reader->is_model && reader->own_session && json_array_find(hits, "sessionId", reader->own_session))
        buf_printf(out, "This session is %s.\n", reader->own_session);
    json_each(groups, i, group)
        append_group(out, reader, group);
    return true;
}

static json_t *take_word(const char **line)
{
    static const char blanks[] = " \t\r\n";
    const char *word = *line + strspn(*line, blanks);
    *line = word + strcspn(word, blanks);
    return json_textn(word, (size_t)(*line - word));
}

bool lookup_command(struct buf *out, struct lookup_reader reader, const char *cwd, const char *line,
                    struct error *err)
{
    json_auto_t *filters = json_object(),
                *names = json_pack("[ssss]", "--agent", "--file", "--after", "--before");
    for (const char *rest = line;; line = rest) {
        json_auto_t *word = take_word(&rest);
        const char *name = json_string_value(word);
        if (str_equal(name, "--here"))
            reader.cwd = cwd;
        else if (json_array_has(names, name))
            json_put(filters, name + strlen("--"), take_word(&rest));
        else
            break;
    }
    struct search_query query = {.text = line, .length = strlen(line)};
    if (utf8_is_blank(query.text, query.length))
        return fail(err, ERR_INVALID, "/search takes the words to look for.");
    return search_read_filters(filters, &query, err) && lookup_search(out, &reader, query, err);
}

/* The messages around one */

static void append_heading(struct buf *out, const json_t *message)
{
    buf_printf(out, "\n[%s message %s, ", json_get_string(message, "role"), message_id(message));
    append_time(out, json_get_string(message, "createdAt"));
    buf_printf(out, "%s%s]\n", json_get_bool(message, "isError") ? ", failed" : "",
               json_is_false(json_get(message, "live")) ? ", set aside" : "");
}

static void append_anchor(struct buf *out, const struct buf *text, size_t offset)
{
    size_t from = utf8_head(buf_text(text), text->length, offset);
    size_t to = utf8_head(buf_text(text), text->length, from + ANCHOR_BYTES);
    if (from)
        buf_printf(out, "[from offset %zu of %zu]\n", from, text->length);
    buf_add(out, buf_text(text) + from, to - from);
    if (to < text->length)
        buf_printf(out, "\n[%zu more bytes; read on at offset %zu]", text->length - to, to);
}

static bool append_around(struct buf *out, struct store *store, const char *id, const json_t *place,
                          struct error *err)
{
    const char *wanted = json_get_string(place, "message_id");
    int64_t position;
    json_auto_t *anchor = store_read_message(store, id, wanted, &position, err);
    if (!anchor)
        return false;
    if (!message_is_for(anchor, "assistant"))
        return fail(err, ERR_NOT_FOUND, "That message is hidden from models.");
    struct page_query query = {.view = position < 0 ? VIEW_AUDIT : VIEW_TRANSCRIPT,
                               .revision = CURRENT_REVISION,
                               .limit = MESSAGES_AROUND,
                               .from = PAGE_AROUND,
                               .anchor = wanted};
    json_auto_t *page = store_read_page(store, id, &query, err);
    json_each(json_get(page, "messages"), i, message) {
        bool is_anchor = str_equal(message_id(message), wanted);
        if (!is_anchor && !(message_is_for(message, "assistant") && message_is_for(message, "user")))
            continue;
        AUTO_BUF struct buf text = {0};
        searchable_append_text(&text, message);
        append_heading(out, message);
        if (is_anchor)
            append_anchor(out, &text, (size_t)json_get_int(place, "offset", 0));
        else
            history_text_clip(out, buf_text(&text), text.length, NEIGHBOUR_BYTES);
        buf_putc(out, '\n');
    }
    if (json_get_bool(page, "hasMore"))
        buf_puts(out,
                 "\nThe session has more. Name any message above to read it whole, or to go on from it.");
    return page != NULL;
}

/* The outline */

static void append_excerpt(struct buf *out, const json_t *message, size_t limit)
{
    AUTO_BUF struct buf text = {0};
    content_append_text(&text, json_get(message, "content"));
    buf_printf(out, "%s message %s: ", json_get_string(message, "role"), message_id(message));
    utf8_append_line(out, buf_text(&text), text.length, limit);
    buf_putc(out, '\n');
}

/* The reply that ends a turn. `next` is the prompt after it, or NULL. */
static bool append_last_reply(struct buf *out, struct store *store, const char *id, const json_t *next,
                              size_t limit, struct error *err)
{
    struct page_query query = {.revision = CURRENT_REVISION,
                               .limit = 4,
                               .from = next ? PAGE_BEFORE : PAGE_LATEST,
                               .anchor = message_id(next)};
    json_auto_t *page = store_read_page(store, id, &query, err);
    const json_t *reply = NULL;
    json_each(json_get(page, "messages"), i, message) {
        if (message_is_prompt(message))
            reply = NULL;
        else if (message_role(message) == ROLE_ASSISTANT && message_is_for(message, "assistant") &&
                 json_array_size(json_get(message, "content")))
            reply = message;
    }
    if (reply) {
        buf_puts(out, "  - ");
        append_excerpt(out, reply, limit);
    }
    return page != NULL;
}

static bool append_outline(struct buf *out, struct store *store, const char *id, struct error *err)
{
    json_auto_t *prompts = store_read_prompts(store, id, PROMPTS_READ, err);
    if (!prompts)
        return false;
    const size_t count = json_array_size(prompts), shown = count < OUTLINE_TURNS ? count : OUTLINE_TURNS;
    size_t limit = OUTLINE_BYTES / (2 * shown + 1);
    limit = limit < LONGEST_EXCERPT ? limit : LONGEST_EXCERPT;
    buf_printf(out, "%s, with the reply that ended the turn. Name a message to read around it.\n",
               count == PROMPTS_READ ? "The latest prompts" : "Each prompt");
    for (size_t turn = 0; turn < count; turn++) {
        if (turn == OUTLINE_FIRST_TURNS && count > shown) {
            buf_printf(out, "[%zu turns left out; search_history finds them]\n", count - shown);
            turn += count - shown;
        }
        const size_t later = count - turn - 1;
        const json_t *prompt = json_get(json_array_get(prompts, later), "message");
        const json_t *next = later ? json_get(json_array_get(prompts, later - 1), "message") : NULL;
        if (message_is_for(prompt, "assistant")) {
            buf_puts(out, "- ");
            append_excerpt(out, prompt, limit);
        }
        if (!append_last_reply(out, store, id, next, limit, err))
            return false;
    }
    return count || append_last_reply(out, store, id, NULL, limit, err);
}

static bool find_session(struct store *store, const char *prefix, struct session_info *info,
                         struct error *err)
{
    json_auto_t *ids = store_find_sessions(store, prefix, 2, err);
    const char *id = json_array_size(ids) == 1 ? json_string_value(json_array_get(ids, 0)) : prefix;
    return ids && store_read_session(store, id, info, err);
}

static enum lookup_result read_place(struct buf *out, const struct lookup_reader *reader, const json_t *place,
                                     struct error *err)
{
    CLEANUP(session_info_free) struct session_info info = {0};
    struct search_query reach = within_reach(reader, (struct search_query){0}, 1);
    json_auto_t *in_reach = store_search_sessions(reader->store, &reach, err);
    if (!in_reach || !find_session(reader->store, json_get_string(place, "session_id"), &info, err))
        return LOOKUP_FAILED;
    if (!json_array_has(in_reach, info.id) && !str_equal(info.id, reader->own_session)) {
        error_set(err, ERR_INVALID, "That session is outside the history%s.", reach_of(reader));
        return LOOKUP_OUT_OF_REACH;
    }
    buf_puts(out, SEARCHABLE_QUOTE_MARK ": ");
    append_session_info(out, &info);
    bool was_read = json_get_string(place, "message_id")
                        ? append_around(out, reader->store, info.id, place, err)
                        : append_outline(out, reader->store, info.id, err);
    return was_read ? LOOKUP_READ : LOOKUP_FAILED;
}

enum lookup_result lookup_read(struct buf *out, const struct lookup_reader *reader, const json_t *place,
                               struct error *err)
{
    if (!store_begin(reader->store, STORE_READ, err))
        return LOOKUP_FAILED;
    enum lookup_result result = read_place(out, reader, place, err);
    return store_end(reader->store, true, err) ? result : LOOKUP_FAILED;
}

/* The list */

bool lookup_list(struct buf *out, const struct lookup_reader *reader, struct search_query query,
                 struct error *err)
{
    query = within_reach(reader, query, USUAL_SESSIONS);
    json_auto_t *ids = store_search_sessions(reader->store, &query, err);
    if (!ids)
        return false;
    CLEANUP(session_info_free) struct session_info info = {0};
    int64_t listed = 0;
    for (size_t i = 0; i < json_array_size(ids) && listed < query.limit; i++) {
        bool exists =
            store_read_session(reader->store, json_string_value(json_array_get(ids, i)), &info, err);
        if (!exists && err->kind != ERR_NOT_FOUND)
            return false;
        if (!exists || !info.message_count || str_equal(info.parent_kind, "delegate"))
            continue;
        if (!listed++)
            buf_puts(out,
                     SEARCHABLE_QUOTE_MARK ", the last active first. read_history outlines a session.\n");
        buf_puts(out, "- ");
        append_session_info(out, &info);
    }
    if (!listed)
        buf_printf(out, "No session in the history%s matches.", reach_of(reader));
    return true;
}
