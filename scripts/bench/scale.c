/* The part of scale.mjs that works on a store directly.
 *   scale fill STORE              fills a new store
 *   scale measure STORE FOLDER    prints timings as JSON, with its other stores in FOLDER */
#include <math.h>
#include <sqlite3.h>
#include <stdio.h>

#include "base/clock.h"
#include "message/message.h"
#include "session/history.h"
#include "store/upkeep/index_merge.h"

enum {
    SESSIONS = 10000,
    MESSAGES = 1000000,
    LONG_SESSION = 100000,
    CONTEXT = 100,
    VOCABULARY = 100000,
    SAMPLES = 201
};

static struct error problem;
static size_t text_bytes; /* made so far */

static void must(bool holds)
{
    if (!holds) {
        fprintf(stderr, "scale: %s\n", problem.text);
        exit(1);
    }
}

/* Text */

/* From 1 to `count`, each about as likely as 1/rank: Zipf's law, which words and projects both follow. */
static unsigned zipf(unsigned count)
{
    return (unsigned)pow(count + 1, drand48());
}

/* The commonest word is "the", and rarer ones are longer. */
static void append_word(struct buf *text, unsigned rank)
{
    buf_puts(text, rank == 1 ? "the" : "");
    for (rank--; rank; rank /= 60)
        buf_add(text, (char[]){"bcdfghklmnpr"[rank % 12], "aeiou"[rank / 12 % 5]}, 2);
}

static json_t *some_words(unsigned mean)
{
    AUTO_BUF struct buf text = {0};
    for (unsigned count = 1 + (unsigned)(-log(1 - drand48()) * mean); count; count--) {
        append_word(&text, zipf(VOCABULARY));
        buf_puts(&text, count % 12 ? " " : ".\n");
    }
    text_bytes += text.length;
    return json_text_of(&text);
}

/* A turn is a prompt, a call, its result and a reply. */
static json_t *message_at(int64_t position)
{
    switch (position % 4) {
    case 0:
        return json_pack("{s:s,s:o}", "role", "user", "content", some_words(30));
    case 1:
        return json_pack("{s:s,s:o,s:[{s:s,s:s,s:s}]}", "role", "assistant", "content", some_words(20),
                         "toolCalls", "id", "call_1", "name", "read", "arguments",
                         "{\"path\":\"src/main.c\"}");
    case 2:
        return json_pack("{s:s,s:s,s:o}", "role", "tool", "toolCallId", "call_1", "content", some_words(250));
    default:
        return json_pack("{s:s,s:o}", "role", "assistant", "content", some_words(100));
    }
}

/* Filling */

static struct store *open_store(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s%s", folder, name);
    struct store *store = store_open(path, STORE_BUSY_SECONDS, &problem);
    must(store);
    return store;
}

static struct session *new_session(struct store *store, const char *id, const char *cwd)
{
    struct session *session = session_create(
        store, &(struct session_info){.id = (char *)id, .cwd = (char *)cwd, .agent = "stet"}, &problem);
    must(session);
    return session;
}

static void grow(struct session *session, int64_t count)
{
    json_auto_t *tail = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(tail, message_at(session_info(session)->message_count + i));
    json_auto_t *stored = save_session(session, KEEP_ALL, tail, "turn", &problem);
    must(stored);
}

static void add(struct session *session, json_t *message)
{
    must(session_add(session, message, "turn", &problem));
    json_decref(message);
}

/* The long session grows throughout, and the oldest has a folder of its own: the hard cases for a search. */
static void fill(struct store *store)
{
    enum { BATCH = 100 };
    AUTO_SESSION struct session *longest = new_session(store, "long", "/work/long");
    for (int i = 0; i < SESSIONS; i += BATCH) {
        must(store_begin(store, STORE_WRITE, &problem));
        for (int n = i; n < i + BATCH; n++) {
            AUTO_FREE char *id = xasprintf("session-%d", n), *cwd = xasprintf("/work/%u", n ? zipf(200) : 0);
            AUTO_SESSION struct session *session = new_session(store, id, cwd);
            grow(session, (MESSAGES - LONG_SESSION) / SESSIONS);
            grow(longest, LONG_SESSION / SESSIONS);
        }
        must(store_end(store, true, &problem) && store_merge_index(store, MERGE_AFTER_BATCHES, &problem));
    }
    add(longest, message_new(ROLE_SUMMARY, "What happened so far."));
    grow(longest, CONTEXT);
    json_auto_t *size = json_pack("{s:I}", "textBytes", (json_int_t)text_bytes);
    must(session_change_settings(longest, size, &problem));
}

/* Measuring */

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_ms(double *seconds, size_t count)
{
    qsort(seconds, count, sizeof *seconds, by_value);
    return 1000 * seconds[count / 2];
}

static void take_turn(struct session *session)
{
    must(session_lock(session, &problem));
    for (int i = 0; i < 4; i++)
        add(session, message_at(i));
    session_unlock(session);
}

static void resume(struct session *session)
{
    AUTO_SESSION struct session *again = session_open(session_store(session), session_id(session), &problem);
    must(again && session_settle(again, &problem) && session_context(again, &problem));
}

/* [small, large], taken by turns so that a busy machine slows both alike. */
static json_t *compare(void (*job)(struct session *), struct session *small, struct session *large)
{
    double seconds[2][SAMPLES];
    for (int i = 0; i < 2 * SAMPLES; i++) {
        srand48(i / 2);
        double start = clock_monotonic();
        job(i % 2 ? large : small);
        seconds[i % 2][i / 2] = clock_monotonic() - start;
        must(store_merge_index(session_store(i % 2 ? large : small), MERGE_AFTER_BATCHES, &problem));
    }
    return json_pack("[f,f]", median_ms(seconds[0], SAMPLES), median_ms(seconds[1], SAMPLES));
}

static void run_sql(sqlite3 *db, const char *sql)
{
    must(sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ||
         fail(&problem, ERR_STORAGE, "%s", sqlite3_errmsg(db)));
}

/* The usual way, at its fastest: bodies already encoded, and no search index. */
static double delete_and_insert_ms(sqlite3 *db, int64_t length)
{
    json_auto_t *bodies = json_array();
    for (int64_t i = 0; i < length; i++) {
        json_auto_t *message = message_at(i);
        AUTO_FREE char *body = json_encode(message);
        json_array_append_new(bodies, json_string(body));
    }
    sqlite3_stmt *insert;
    sqlite3_prepare_v2(db, "INSERT INTO messages VALUES (1, ?)", -1, &insert, NULL);
    double seconds[7];
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        double start = clock_monotonic();
        run_sql(db, "BEGIN IMMEDIATE; DELETE FROM messages WHERE session = 1");
        json_each(bodies, n, body) {
            sqlite3_bind_text(insert, 1, json_string_value(body), -1, SQLITE_STATIC);
            must(sqlite3_step(insert) == SQLITE_DONE ||
                 fail(&problem, ERR_STORAGE, "%s", sqlite3_errmsg(db)));
            sqlite3_reset(insert);
        }
        run_sql(db, "COMMIT");
        seconds[i] = clock_monotonic() - start;
    }
    sqlite3_finalize(insert);
    return median_ms(seconds, COUNT_OF(seconds));
}

/* [[length, stet, delete and insert]] */
static json_t *save_times(const char *folder)
{
    enum { SAVES = 21, BATCH = 1000 };
    sqlite3 *plain;
    AUTO_FREE char *path = xasprintf("%s/plain.db", folder);
    sqlite3_open(path, &plain);
    run_sql(plain,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE messages (session, body)");
    struct store *store = open_store(folder, "/growing.db");
    json_t *points = json_array();
    for (int64_t length = 10; length <= LONG_SESSION; length *= 10) {
        AUTO_SESSION struct session *session = new_session(store, NULL, "/work");
        while (session_info(session)->message_count < length)
            grow(session, length < BATCH ? length : BATCH);
        double seconds[SAVES];
        srand48(0);
        for (int i = 0; i < SAVES; i++) {
            json_t *message = message_at(i);
            double start = clock_monotonic();
            add(session, message);
            seconds[i] = clock_monotonic() - start;
        }
        json_array_append_new(points, json_pack("[I,f,f]", (json_int_t)length, median_ms(seconds, SAVES),
                                                delete_and_insert_ms(plain, length)));
    }
    store_close(store);
    sqlite3_close(plain);
    return points;
}

static void compare_with_small_stores(struct store *large, struct store *empty, struct store *small,
                                      json_t *results)
{
    AUTO_SESSION struct session *longest = session_open(large, "long", &problem);
    must(longest && session_context(longest, &problem));
    json_put(results, "textBytes", json_ref(json_get(session_info(longest)->settings, "textBytes")));

    AUTO_SESSION struct session *only_context = new_session(small, NULL, "/work/long");
    json_decref(history_replace(only_context, session_context(longest, &problem), MATCH_WHOLE,
                                CURRENT_REVISION, &problem));
    json_put(results, "resume", compare(resume, only_context, longest));
    for (int i = 0; i < SAMPLES; i++) { /* so that a page of the list is full there too */
        AUTO_SESSION struct session *listed = new_session(small, NULL, "/work/long");
        grow(listed, 1);
    }

    const int64_t revision = session_info(longest)->revision;
    AUTO_SESSION struct session *fresh = new_session(empty, NULL, "/work/long");
    json_put(results, "turn", compare(take_turn, fresh, longest));
    must(history_restore(longest, revision, "restore", CURRENT_REVISION, &problem));
}

static void measure(struct store *large, const char *folder)
{
    struct store *empty = open_store(folder, "/turns.db"), *small = open_store(folder, "/small.db");
    json_auto_t *results = json_object();
    compare_with_small_stores(large, empty, small, results);
    store_close(empty);
    store_close(small);
    json_put(results, "saves", save_times(folder));
    AUTO_FREE char *text = json_encode(results);
    puts(text);
}

int main(int argc, char **argv)
{
    bool fills = argc == 3 && str_equal(argv[1], "fill");
    must(fills || (argc == 4 && str_equal(argv[1], "measure")) ||
         fail(&problem, ERR_INVALID, "run scripts/bench/scale.mjs"));
    struct store *store = open_store("", argv[2]);
    srand48(1);
    if (fills)
        fill(store);
    else
        measure(store, argv[3]);
    store_close(store);
    return 0;
}
