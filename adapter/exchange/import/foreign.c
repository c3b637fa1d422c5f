#include "exchange/import/foreign.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "message/preamble.h"

enum { LONGEST_KEY = 200, LONGEST_TITLE = 200, LONGEST_EMOJI = 64 };

void foreign_init(struct foreign *foreign, const char *agent, const char *path)
{
    *foreign = (struct foreign){.agent = agent, .path = path, .messages = json_array()};
    archive_init(&foreign->archive);
}

void foreign_free(struct foreign *foreign)
{
    archive_free(&foreign->archive);
    json_decref(foreign->messages);
}

void foreign_set_parent(struct foreign *foreign, const char *source_id, const char *kind)
{
    if (!source_id)
        return;
    str_assign(&foreign->archive.info.parent, archive_derive_id(foreign->agent, source_id).text);
    str_assign(&foreign->archive.info.parent_kind, kind);
    str_assign(&foreign->archive.native_parent, source_id);
}

/* Messages */

static json_t *unique_key(struct foreign *foreign, const char *given)
{
    given = given && *given ? given : "message";
    AUTO_FREE char *key = xstrdup(
        strlen(given) > LONGEST_KEY || strchr(given, '#') ? archive_derive_id("key", given).text : given);
    int64_t count = json_get_int(foreign->archive.source_keys, key, 0) + 1;
    json_put(foreign->archive.source_keys, key, json_integer(count));
    return count == 1 ? json_text(key) : json_textf("%s#%lld", key, (long long)count);
}

json_t *foreign_add(struct foreign *foreign, enum role role, struct foreign_origin origin,
                    const json_t *content)
{
    json_t *message = json_pack("{s:s,s:o,s:o}", "role", message_role_name(role), "content",
                                foreign_content(content), "externalId", unique_key(foreign, origin.key));
    if (origin.time)
        json_put(message, "createdAt", json_string(clock_format(origin.time).text));
    json_array_append_new(foreign->messages, message);
    return message;
}

json_t *foreign_add_result(struct foreign *foreign, struct foreign_origin origin, const char *call_id,
                           const json_t *content, bool is_error)
{
    json_t *result = foreign_add(foreign, ROLE_TOOL, origin, content);
    json_put(result, "toolCallId", json_text(call_id ? call_id : ""));
    json_put(result, "isError", json_boolean(is_error));
    return result;
}

json_t *foreign_add_injected(struct foreign *foreign, struct foreign_origin origin, const json_t *content)
{
    json_t *message = foreign_add(foreign, ROLE_USER, origin, content);
    json_put(message, "audience", json_pack("[s]", "assistant"));
    return message;
}

void foreign_add_reset(struct foreign *foreign, struct foreign_origin origin)
{
    AUTO_FREE char *key = xasprintf("reset %s", origin.key ? origin.key : "");
    json_t *reset = foreign_add(foreign, ROLE_SUMMARY, (struct foreign_origin){key, origin.time}, NULL);
    json_put(reset, "display", json_pack("{s:[]}", "entries"));
}

/* Where the user's own words start in `text`, which is its end if it has none. */
static const char *skip_injected(const char *text, const struct foreign_injection *injected)
{
    for (const char *words = text;;) {
        const char *start = words + strspn(words, " \t\r\n"), *after = preamble_skip(start);
        const char *end = after == start ? NULL : after;
        for (const struct foreign_injection *kind = injected; kind->opening && !end; kind++) {
            if (!str_starts(start, kind->opening))
                continue;
            if (!kind->ending)
                end = start + strlen(start);
            else if ((end = strstr(start, kind->ending)))
                end += strlen(kind->ending);
        }
        if (!end)
            return words == text ? text : start;
        words = end;
    }
}

void foreign_add_prompt(struct foreign *foreign, struct foreign_origin origin, const json_t *content,
                        const struct foreign_injection *injected)
{
    json_auto_t *blocks = foreign_content(content);
    json_auto_t *hidden = json_array();
    json_auto_t *typed = json_array();
    json_each(blocks, i, block) {
        const char *text = json_get_string(block, "text"),
                   *words = text ? skip_injected(text, injected) : NULL;
        if (words == text || !*words) {
            json_array_append(words == text ? typed : hidden, block);
        } else {
            json_array_append_new(hidden, json_textn(text, (size_t)(words - text)));
            json_array_append_new(typed, json_text(words));
        }
    }
    if (json_array_size(hidden))
        foreign_add_injected(foreign, origin, hidden);
    if (json_array_size(typed))
        foreign_add(foreign, ROLE_USER, origin, typed);
}

void foreign_add_content(json_t *reply, const json_t *content)
{
    json_auto_t *blocks = foreign_content(content);
    json_array_extend(json_get(reply, "content"), blocks);
}

void foreign_add_reasoning(json_t *reply, const json_t *text)
{
    if (!json_string_length(text))
        return;
    AUTO_BUF struct buf joined = {0};
    buf_add_json_text(&joined, json_get(reply, "reasoning"));
    if (joined.length)
        buf_puts(&joined, "\n\n");
    buf_add_json_text(&joined, text);
    json_put(reply, "reasoning", json_text_of(&joined));
}

void foreign_add_call(json_t *reply, const char *id, const char *name, const json_t *arguments)
{
    AUTO_BUF struct buf text = {0};
    if (json_is_string(arguments))
        buf_add_json_text(&text, arguments);
    else if (!arguments || !json_append(&text, arguments))
        buf_puts(&text, "{}");
    json_auto_t *input =
        json_is_string(arguments) ? json_parse(buf_text(&text), text.length, NULL) : json_ref(arguments);
    name = name ? name : "tool";
    if (!json_get(reply, "toolCalls"))
        json_put(reply, "toolCalls", json_array());
    json_array_append_new(json_get(reply, "toolCalls"),
                          json_pack("{s:o,s:o,s:o,s:o}", "id", json_text(id ? id : ""), "name",
                                    json_text(name), "arguments", json_text_of(&text), "display",
                                    foreign_call_display(name, input)));
}

void foreign_add_openai_calls(json_t *reply, const json_t *calls)
{
    json_each(calls, i, call) {
        const json_t *function = json_get(call, "function") ? json_get(call, "function") : call;
        const char *id = json_get_string(call, json_get(call, "id") ? "id" : "call_id");
        foreign_add_call(reply, id, json_get_string(function, "name"), json_get(function, "arguments"));
    }
}

static bool is_plausible(double count)
{
    return count >= 0 && count <= 1e12;
}

void foreign_set_usage(json_t *reply, double input_tokens, double output_tokens, double cost)
{
    if (is_plausible(input_tokens) && is_plausible(output_tokens) && is_plausible(cost) &&
        input_tokens + output_tokens > 0)
        json_put(reply, "usage",
                 json_pack("{s:I,s:I,s:o*}", "inputTokens", (json_int_t)input_tokens, "outputTokens",
                           (json_int_t)output_tokens, "cost", cost > 0 ? json_real(cost) : NULL));
}

void foreign_share_usage(const json_t *messages, double input_tokens, double output_tokens, double cost)
{
    double replies = 0;
    json_each(messages, i, message)
        replies += message_role(message) == ROLE_ASSISTANT;
    json_each(messages, i, message) {
        if (message_role(message) != ROLE_ASSISTANT)
            continue;
        const double in = floor(input_tokens / replies), out = floor(output_tokens / replies),
                     share = cost / replies;
        json_object_del(message, "usage");
        foreign_set_usage(message, in, out, share);
        input_tokens -= in, output_tokens -= out, cost -= share, replies--;
    }
}

/* Delivery */

static bool says_nothing(const json_t *message)
{
    return message_role(message) != ROLE_TOOL && !json_array_size(json_get(message, "content")) &&
           !json_get(message, "toolCalls") && !json_get(message, "reasoning") &&
           !json_get(message, "display");
}

static void add_reactions(struct archive *archive, const json_t *reactions, const char *id)
{
    json_each(reactions, i, reaction) {
        const char *emoji = json_get_string(reaction, "emoji");
        if (!emoji || !*emoji || strlen(emoji) > LONGEST_EMOJI)
            continue;
        json_put(reaction, "messageId", json_string(id));
        json_array_append(archive->reactions, reaction);
    }
}

/* Gives a message its id. `ids` maps the externalIds so far to theirs. NULL if it is not valid. */
static json_t *finish_message(json_t *message, json_t *ids, struct error *err)
{
    const char *keep_from = json_get_string(message, "keepFrom");
    if (keep_from && json_get(ids, keep_from))
        json_object_set(message, "keepFrom", json_get(ids, keep_from));
    else
        json_object_del(message, "keepFrom");
    json_t *normal = message_normalize(message, json_object_size(ids), err);
    if (normal) {
        json_put(normal, "id", json_string(archive_content_id(normal).text));
        json_object_set(ids, json_get_string(normal, "externalId"), json_get(normal, "id"));
    }
    return normal;
}

static void complete_info(struct foreign *foreign, const char *source_id)
{
    struct session_info *info = &foreign->archive.info;
    info->id = xstrdup(archive_derive_id(foreign->agent, source_id).text);
    info->agent = xstrdup(foreign->agent);
    info->settings = json_pack("{s:{s:o,s:o,s:i}}", "source", "id", json_text(source_id), "path",
                               json_text(foreign->path), "reader", ARCHIVE_READER_VERSION);
    if (!str_starts(info->cwd, "/"))
        str_assign(&info->cwd, str_starts(getenv("HOME"), "/") ? getenv("HOME") : "/");

    AUTO_BUF struct buf title = {0};
    if (info->title)
        utf8_append_line(&title, info->title, strlen(info->title), LONGEST_TITLE);
    str_assign(&info->title, title.length ? title.data : NULL);
    info->title_is_fixed &= title.length > 0;

    json_each(foreign->messages, i, message) {
        int64_t time = foreign_time(message, "createdAt", 1);
        if (time && (!info->created_at || time < info->created_at))
            info->created_at = time;
        if (time > info->updated_at)
            info->updated_at = time;
    }
    if (info->updated_at < info->created_at)
        info->updated_at = info->created_at;
    if (!info->created_at)
        info->created_at = info->updated_at;
}

/* The first with words, but not a command such as /clear that the model never answered. */
static const json_t *find_first_prompt(const json_t *messages)
{
    const json_t *found = NULL;
    bool is_command = false;
    json_each(messages, i, message) {
        if (found && (!is_command || message_role(message) == ROLE_ASSISTANT))
            break;
        AUTO_FREE char *title = message_is_prompt(message) ? message_title(message) : NULL;
        if (title) {
            found = message;
            is_command = *title == '/' || *title == '!';
        }
    }
    return found;
}

bool foreign_deliver(struct foreign *foreign, const char *source_id, const struct import_sink *sink,
                     struct error *err)
{
    struct archive *archive = &foreign->archive;
    const json_t *first = json_array_get(foreign->messages, 0);
    const struct id by_content = source_id ? (struct id){0} : archive_content_id(first ? first : json_null());
    archive->is_foreign = true;
    archive->native_id = source_id ? source_id : by_content.text;
    bool is_visible = false;
    complete_info(foreign, archive->native_id);
    json_t *finished = archive_add_revision(&archive->revisions, "import", archive->info.updated_at, 0);
    json_auto_t *ids = json_object();
    json_each(foreign->messages, i, message) {
        struct error why;
        if (says_nothing(message))
            continue;
        json_t *normal = finish_message(message, ids, &why);
        if (!normal) {
            sink->skipped(sink->ctx, foreign->path, 0, why.text);
            continue;
        }
        add_reactions(archive, json_get(message, "reactions"), message_id(normal));
        is_visible |= message_is_for(normal, "user");
        json_array_append_new(finished, normal);
        json_array_set(foreign->messages, i, json_null()); /* a large session need not be in memory twice */
    }
    json_object_clear(ids);
    archive->first_prompt = find_first_prompt(finished);
    return !is_visible || sink->session(sink->ctx, archive, err);
}

/* Fields */

/* RFC 3339, also with a space before the hour or with no colon in the offset. */
static bool parse_time(const char *given, int64_t *time)
{
    const size_t date_length = strlen("2025-03-14"), length = given ? strlen(given) : 0;
    if (length <= date_length)
        return false;
    const char *sign = given + length - strlen("+0100");
    int cut = (int)length - (*sign == '+' || *sign == '-' ? 2 : 0);
    AUTO_FREE char *text = xasprintf("%.*s%s%s", cut, given, given[cut] ? ":" : "", given + cut);
    text[date_length] = 'T';
    return clock_parse(text, time);
}

int64_t foreign_time(const json_t *object, const char *key, double unit)
{
    const double end_of_9999 = 253402300799999.0;
    int64_t time;
    if (parse_time(json_get_string(object, key), &time))
        return time > 0 ? time : 0;
    double milliseconds = foreign_number(object, key) * unit;
    return milliseconds > 0 && milliseconds < end_of_9999 ? (int64_t)(milliseconds + 0.5) : 0;
}

double foreign_number(const json_t *object, const char *key)
{
    return json_number_value(json_get(object, key));
}

json_t *foreign_first_string(const json_t *object, const char *const *keys)
{
    while (*keys && !json_is_string(json_get(object, *keys)))
        keys++;
    return *keys ? json_get(object, *keys) : NULL;
}
