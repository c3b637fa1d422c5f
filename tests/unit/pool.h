/* Values that last until the end of a test, so that it need not free them one by one. */
#pragma once
#include "base/json.h"

/* Takes the reference. NULL for NULL. */
json_t *pooled(json_t *value);
/* JSON written with ' for ". */
json_t *pooled_json(const char *format, ...) PRINTF_LIKE(1, 2);
const char *pooled_text(const char *format, ...) PRINTF_LIKE(1, 2);
/* Compact JSON with ' for ", or "NULL". */
const char *pooled_encoding(const json_t *value);
/* The text of each message, a space between them. */
const char *texts_of(const json_t *messages);
/* For a suite's `.fini`. */
void pool_drain(void);

/* Comparisons that print both sides. */
#define expect_text(actual, expected) expect_text_at(__FILE__, __LINE__, actual, expected)
#define expect_json(actual, expected) expect_text(pooled_encoding(actual), expected)
void expect_text_at(const char *file, int line, const char *actual, const char *expected);
