/* Writing a request body straight into a buffer, for all three APIs. */
#pragma once
#include "provider/api.h"

/* Opens the body with `settings`, whose reference it takes. The fields that the server refuses are left out,
 * and the user's `body` is merged in as a JSON Merge Patch. */
void encode_settings(struct buf *out, json_t *settings, const struct api_request *request);
/* Whether the system prompt should end in a mark for Anthropic's cache. */
bool encode_marks_cache(const struct api_request *request);

/* Starts an item or a member with `text`, after a comma unless it is the first. */
void encode_next(struct buf *out, const char *text);
/* Each appends `before`, then a JSON value. */
void encode_string(struct buf *out, const char *before, const char *text);
void encode_member(struct buf *out, const char *before, const json_t *object,
                   const char *key); /* "" if absent */
/* An image is not copied. The repair has seen that its data is base64, which needs no escapes. */
void encode_image_data(struct rope *out, const char *before, const json_t *image);
void encode_data_url(struct rope *out, const char *before, const json_t *image);
/* The text blocks of `content` as one string, or `otherwise` if there are none. */
void encode_joined_text(struct buf *out, const char *before, const json_t *content, const char *otherwise);
/* A tool's name, description and, under `schema_key`, parameters with a root that every API takes. */
void encode_tool_members(struct buf *out, const json_t *tool, const char *schema_key);

bool encode_is_image(const json_t *block);
bool encode_has_image(const json_t *content);

/* An assistant message keeps its text in one piece and its calls apart. Signed reasoning must go back
 * between them where it stood, so a decoder records a layout: the reasoning blocks in full, and in
 * place of the others {type, bytes} for text and {type} for a call. */
struct encode_layout {
    const char *text_type, *call_type;
    bool (*is_reasoning)(const json_t *entry);
    /* `entry` is the layout's, or NULL for what the layout does not cover. */
    void (*put_text)(struct buf *out, const char *text, size_t length, const json_t *entry);
    void (*put_call)(struct buf *out, const json_t *call, const json_t *entry);
};

/* `layout` may be NULL, or not fit the message. Reasoning that nothing follows is left out. */
void encode_in_layout(struct buf *out, const json_t *message, const json_t *layout,
                      const struct encode_layout *writer);
