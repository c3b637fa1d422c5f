/* jansson without its traps. Every string made here is valid UTF-8 and may hold NUL. */
#pragma once
#include <jansson.h>

#include "base/buf.h"
#include "base/error.h"

enum { JSON_DEPTH_LIMIT = 2048 };

/* Loops over an array, which may be NULL, declaring the index and the item. */
#define json_each(array, index, item)                                                                        \
    for (size_t index = 0, index##_once = 1; index##_once; index##_once = 0)                                 \
        for (json_t * item; (item = json_array_get(array, index)); index++) /* NOLINT(bugprone-macro-*) */

/* Parses any value. A lone surrogate, invalid UTF-8 or a NUL in a key becomes U+FFFD, an integer past
 * 64 bits becomes a real, and a BOM is skipped. Fails with ERR_PARSE, or ERR_TOO_LARGE when it nests
 * too deep. `err` may be NULL. */
json_t *json_parse(const char *text, size_t length, struct error *err);

/* Appends compact JSON, keys in insertion order. Several times faster than json_dumps, which counts
 * because each model request repeats the whole conversation. False if `value` nests too deep or
 * holds invalid UTF-8, which only a value built by hand can. */
bool json_append(struct buf *out, const json_t *value);
/* Appends a JSON string, with U+FFFD in place of invalid bytes. */
void json_append_string(struct buf *out, const char *text, size_t length);
char *json_encode(const json_t *value); /* the caller frees it */

/* New strings, with U+FFFD in place of invalid bytes. */
json_t *json_text(const char *text); /* NULL for NULL, which json_pack's "o*" leaves out */
json_t *json_textn(const char *text, size_t length);
json_t *json_text_of(const struct buf *text);
json_t *json_textf(const char *format, ...) PRINTF_LIKE(1, 2);

/* A new reference to a borrowed value. NULL for NULL. */
json_t *json_ref(const json_t *value);
/* A new object or array that shares the members of `value`. */
json_t *json_shallow_copy(const json_t *value);

/* Members of an object, which may be NULL or no object. JSON null counts as absent. */
json_t *json_get(const json_t *object, const char *key);
/* The member `key` of `_meta.stet`, where stet keeps what ACP has no field for. */
json_t *json_get_stet_meta(const json_t *object, const char *key);
/* NULL unless it is a string without NUL, so that C never sees a path or a command cut short. */
const char *json_get_string(const json_t *object, const char *key);
const char *json_c_string(const json_t *value);
/* Accepts 5.0 for 5. */
bool json_to_int(const json_t *value, int64_t *number);
int64_t json_get_int(const json_t *object, const char *key, int64_t fallback);
bool json_get_bool(const json_t *object, const char *key);
bool json_member_is(const json_t *object, const char *key, const char *text);
bool json_array_has(const json_t *array, const char *text);
/* The first object in `array` whose `key` is `text`, or NULL. */
json_t *json_array_find(const json_t *array, const char *key, const char *text);
json_t *json_array_last(const json_t *array);
/* Whether no value lies inside more than `levels` arrays and objects. */
bool json_nests_within(const json_t *value, int levels);
/* Whether `array` starts with the very items of `start`. Equal ones are not enough, so this is quick. */
bool json_array_continues(const json_t *array, const json_t *start);
/* Appends to `start` the items that `array` has beyond its length. */
void json_array_catch_up(json_t *start, const json_t *array);

/* Sets a member and takes the reference. Does nothing for NULL. */
void json_put(json_t *object, const char *key, json_t *value);
/* Appends the bytes of a JSON string. Does nothing for any other value. */
void buf_add_json_text(struct buf *out, const json_t *string);
