/* Text in which large strings, such as images, stand by reference. */
#pragma once
#include "base/json.h"

struct rope_string {
    size_t at; /* it comes before this byte of `text` */
    json_t *value;
};

/* Zeroed, it is empty. Write to `text` as to any buffer, but never cut it back past a string. */
struct rope {
    struct buf text;
    struct rope_string *strings;
    size_t count;
};

/* Appends the bytes of `string`, which must not change afterwards. */
void rope_add_string(struct rope *rope, const json_t *string);
size_t rope_length(const struct rope *rope);
/* Copies up to `size` bytes from `offset` on, and returns how many. */
size_t rope_read(const struct rope *rope, size_t offset, char *to, size_t size);
void rope_free(struct rope *rope);
