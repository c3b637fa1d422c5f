#include "provider/encode.h"

#include <string.h>

#include "base/utf8.h"
#include "provider/optional.h"

static void merge_patch(json_t *target, const json_t *patch)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)patch, key, value) {
        if (json_is_null(value)) {
            json_object_del(target, key);
        } else if (!json_is_object(value)) {
            json_object_set(target, key, value);
        } else {
            if (!json_is_object(json_get(target, key)))
                json_put(target, key, json_object());
            merge_patch(json_get(target, key), value);
        }
    }
}

void encode_settings(struct buf *out, json_t *settings, const struct api_request *request)
{
    optional_remove(settings, request->facts->refused_fields);
    merge_patch(settings, request->provider_body);
    merge_patch(settings, request->model_body);
    json_append(out, settings);
    buf_truncate(out, out->length - strlen("}"));
    json_decref(settings);
}

bool encode_marks_cache(const struct api_request *request)
{
    return !request->asked->is_summary &&
           !json_is_null(json_object_get(request->provider_body, "cache_control")) &&
           !json_is_null(json_object_get(request->model_body, "cache_control")) &&
           !(request->facts->refused_fields & 1U << OPTIONAL_CACHE_MARK);
}

void encode_next(struct buf *out, const char *text)
{
    char last = out->data[out->length - 1];
    if (last != '[' && last != '{')
        buf_putc(out, ',');
    buf_puts(out, text);
}

void encode_string(struct buf *out, const char *before, const char *text)
{
    buf_puts(out, before);
    json_append_string(out, text, strlen(text));
}

void encode_member(struct buf *out, const char *before, const json_t *object, const char *key)
{
    const json_t *value = json_get(object, key);
    buf_puts(out, before);
    if (value)
        json_append(out, value);
    else
        buf_puts(out, "\"\"");
}

static void finish_image(struct rope *out, const json_t *image)
{
    rope_add_string(out, json_get(image, "data"));
    buf_putc(&out->text, '"');
}

void encode_image_data(struct rope *out, const char *before, const json_t *image)
{
    buf_printf(&out->text, "%s\"", before);
    finish_image(out, image);
}

void encode_data_url(struct rope *out, const char *before, const json_t *image)
{
    buf_printf(&out->text, "%s\"data:%s;base64,", before, json_get_string(image, "mimeType"));
    finish_image(out, image);
}

bool encode_is_image(const json_t *block)
{
    return json_member_is(block, "type", "image");
}

bool encode_has_image(const json_t *content)
{
    return json_array_find(content, "type", "image") != NULL;
}

static void join_text(struct buf *text, const json_t *content)
{
    json_each(content, i, block) {
        if (encode_is_image(block))
            continue;
        if (text->length)
            buf_puts(text, "\n\n");
        buf_add_json_text(text, json_get(block, "text"));
    }
}

void encode_joined_text(struct buf *out, const char *before, const json_t *content, const char *otherwise)
{
    const json_t *only = json_array_size(content) == 1 ? json_get(json_array_get(content, 0), "text") : NULL;
    buf_puts(out, before);
    if (only) { /* the usual case needs no copy */
        json_append(out, only);
        return;
    }
    AUTO_BUF struct buf text = {0};
    join_text(&text, content);
    if (text.length)
        json_append_string(out, text.data, text.length);
    else
        buf_puts(out, otherwise);
}

/* The APIs refuse alternatives at the root, so their properties are offered side by side. */
static json_t *plain_object_schema(const json_t *parameters)
{
    static const char *const combinators[] = {"anyOf", "oneOf", "allOf"};
    json_t *schema = json_is_object(parameters) ? json_shallow_copy(parameters) : json_object();
    json_t *properties = json_object();
    json_object_update(properties, json_get(parameters, "properties"));
    for (size_t i = 0; i < COUNT_OF(combinators); i++) {
        json_each(json_get(parameters, combinators[i]), j, choice)
            json_object_update_missing(properties, json_get(choice, "properties"));
        json_object_del(schema, combinators[i]);
    }
    json_put(schema, "type", json_text("object"));
    json_put(schema, "properties", properties);
    return schema;
}

void encode_tool_members(struct buf *out, const json_t *tool, const char *schema_key)
{
    json_auto_t *schema = plain_object_schema(json_get(tool, "parameters"));
    encode_member(out, "\"name\":", tool, "name");
    encode_member(out, ",\"description\":", tool, "description");
    buf_printf(out, ",\"%s\":", schema_key);
    json_append(out, schema);
}

/* What is left to write of an assistant message. */
struct remainder {
    const char *text;
    size_t length;
    const json_t *calls;
    size_t next_call;
};

static bool put_some_text(struct buf *out, struct remainder *left, const json_t *entry,
                          const struct encode_layout *writer)
{
    size_t length =
        utf8_head(left->text, left->length, (size_t)json_get_int(entry, "bytes", (int64_t)left->length));
    bool has_words = !utf8_is_blank(left->text, length);
    if (has_words)
        writer->put_text(out, left->text, length, entry);
    left->text += length;
    left->length -= length;
    return has_words;
}

static bool put_one_call(struct buf *out, struct remainder *left, const json_t *entry,
                         const struct encode_layout *writer)
{
    const json_t *call = json_array_get(left->calls, left->next_call++);
    if (call)
        writer->put_call(out, call, entry);
    return call != NULL;
}

void encode_in_layout(struct buf *out, const json_t *message, const json_t *layout,
                      const struct encode_layout *writer)
{
    AUTO_BUF struct buf text = {0};
    join_text(&text, json_get(message, "content"));
    struct remainder left = {buf_text(&text), text.length, json_get(message, "toolCalls"), 0};

    size_t followed = out->length;
    json_each(layout, i, entry) {
        if (writer->is_reasoning(entry)) {
            encode_next(out, "");
            json_append(out, entry);
        } else if (json_member_is(entry, "type", writer->text_type)
                       ? put_some_text(out, &left, entry, writer)
                       : json_member_is(entry, "type", writer->call_type) &&
                             put_one_call(out, &left, entry, writer)) {
            followed = out->length;
        }
    }
    buf_truncate(out, followed);
    put_some_text(out, &left, NULL, writer);
    while (put_one_call(out, &left, NULL, writer))
        continue;
}
