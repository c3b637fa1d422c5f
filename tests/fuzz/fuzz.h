/* A fuzz target feeds any bytes to a parser, and requires what must be true of the result. Each file in
 * targets/ is linked into two programs: quick.c, which needs no clang, and long.c, which is libFuzzer's. */
#pragma once
#include "base/json.h"
#include "base/json_span.h"
#include "store/store.h"

enum { LONGEST_INPUT = 16 * 1024 };

struct target {
    const char *name;
    /* A NUL follows `input`. It keeps nothing from one input to the next. */
    void (*run)(struct span input);
    size_t quick_runs;
    /* Optional: calls seed_add for seeds that are made, beside the files seeds/NAME.* */
    void (*make_seeds)(void);
    struct target *next;
};

#define FUZZ_TARGET(target_name, ...)                                                                        \
    __attribute__((constructor)) static void register_##target_name(void)                                    \
    {                                                                                                        \
        static struct target target = {.name = #target_name, __VA_ARGS__};                                   \
        target_register(&target);                                                                            \
    }

/* A finding: says what does not hold, and aborts. */
#define require(condition) require_or_show(condition, "")
#define require_or_show(condition, detail)                                                                   \
    ((condition) ? (void)0 : report_finding(__FILE__, __LINE__, #condition, detail))
_Noreturn void report_finding(const char *file, int line, const char *condition, const char *detail);

/* Requires one line of valid UTF-8, and a kind. */
void require_sound_error(const struct error *err);
/* Requires that `value` encodes to text that jansson, with no repairs, reads back the same. */
void require_round_trip(const json_t *value);
/* Requires a valid message that can be sent to every model API. */
void require_usable_message(const json_t *message);
/* Requires that `stet check` finds nothing. */
void require_sound_store(struct store *store);

/* Takes the next line off `rest`, without its newline. False at the end. */
bool take_line(struct span *rest, struct span *line);
/* Takes a few bytes off `rest`, as a read might. How many depends on the bytes alone. */
bool take_piece(struct span *rest, struct span *piece);
/* The lines that parse, as a new array. */
json_t *parse_lines(struct span input);
bool same_bytes(const struct buf *a, const struct buf *b);

/* A path in the scratch folder, which is empty at the start of each input. Both last for that input. */
const char *work_path(const char *name);
const char *work_write(const char *name, struct span content);
/* The path of a new, empty store. */
const char *work_store(const char *name);
struct store *work_open_store(const char *path);
/* Makes a session with these messages. */
void work_save_session(struct store *store, const char *id, const json_t *messages);

void seed_add(struct span seed);
/* Appends a file under tests/. */
void read_fixture(const char *name, struct buf *out);
void ignore_progress(const char *label, int64_t done, int64_t total);

/* For the two drivers. */

extern struct target *targets; /* by name */
void target_register(struct target *target);
const struct target *target_find(const char *name);
/* Makes the scratch folder, and returns a folder around it. Both stay after a finding. */
const char *fuzz_start(void);
/* Strings of any bytes, borrowed until the next call. */
const json_t *target_seeds(const struct target *target);
void target_run(const struct target *target, struct span input);
struct span bytes_of(const json_t *string);
