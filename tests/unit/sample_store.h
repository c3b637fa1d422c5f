/* A store with one open session, for the tests of store/ and session/. Results are pooled. */
#pragma once
#include <criterion/criterion.h>

#include "message/message.h"
#include "pool.h"
#include "scratch.h"
#include "session/history.h"

extern struct sample {
    struct store *store;
    struct session *session; /* its id is "s" */
    struct error err;
} the;

#define must(call) cr_assert(call, "%s failed: %s", #call, the.err.text)
#define expect_failure(call, error_kind)                                                                     \
    do {                                                                                                     \
        cr_assert_not(call, "%s did not fail", #call);                                                       \
        cr_expect_eq(the.err.kind, error_kind, "%s failed with: %s", #call, the.err.text);                   \
    } while (0)

/* For a suite's `.init` and `.fini`. */
void sample_open(void);
void sample_remove(void);

const char *sample_path(void);
void sample_close(void);
void sample_reopen(void);
/* The caller closes it. */
struct session *sample_new_session(const char *id, const char *cwd);

/* One message for each word, the user's and the assistant's by turns. */
json_t *chat_of(const char *words);
/* Letters and digits that compress badly, and are the same for the same seed. */
const char *noise_of(int seed, size_t length);
/* Both must succeed, and return the ids. */
json_t *sample_append(const json_t *messages);
json_t *sample_save(const json_t *messages);
/* store_keep_change, for a regular file whose permissions do not matter. */
bool sample_keep_file(const char *message_id, int64_t call, const char *path, struct span before,
                      struct span after);
const char *id_at(const json_t *ids, size_t index);

/* All the messages of a view. */
json_t *view_of(const char *session_id, enum store_view view, int64_t revision);
json_t *sample_transcript(void);

/* Runs SQL on the store's own connection. Columns are joined by "|" and rows by " ". */
const char *sample_sql(const char *sql);
/* Every row of every table but the stamps of imported files, and everything that the session has in memory,
 * as text to compare. */
const char *sample_disk_state(void);
const char *memory_state_of(struct session *session);
/* Checks SQLite's integrity, and that the tables agree with each other. */
void assert_store_is_sound(void);
