/* Running shell scripts that call `stet` on the sample store, in the scratch folder. Results are pooled. */
#pragma once
#include <stdio.h>

#include "sample_store.h"

#define DAY (INT64_C(24) * 60 * 60 * 1000)

extern const char *out, *errors; /* of the last script that ended */

/* For a suite's `.init`, with sample_remove as its `.fini`. */
void command_line_start(void);

FILE *launch(const char *script);
int await(FILE *process);                /* returns the exit code */
const char *succeed(const char *script); /* returns its output */
json_t *objects_of(const char *script);  /* the same, as an array of JSON lines */
void expect_refusal(const char *script, int code, const char *says);
void expect_in(const char *text, const char *part);

const char *text_in(const char *name);
size_t count_files(const char *pattern);
/* With one message for each word. */
void add_session(struct session_info seed, int days_ago, const char *words);
