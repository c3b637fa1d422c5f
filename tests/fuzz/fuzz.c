#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/utf8.h"
#include "fence.h"
#include "message/message.h"
#include "message/repair.h"
#include "request_check.h"
#include "store/maintenance.h"

struct target *targets;
static char *outer_folder, *work_folder;
static json_t *seeds, *work_paths;
static struct buf empty_store;

/* Properties */

void report_finding(const char *file, int line, const char *condition, const char *detail)
{
    fprintf(stderr, "\n%s:%d: does not hold: %s\n%s\n", file, line, condition, detail ? detail : "");
    fence_lower();
    abort();
}

void require_sound_error(const struct error *err)
{
    require_or_show(err->kind && *err->text && !strchr(err->text, '\n'), err->text);
    require_or_show(utf8_is_valid(err->text, strlen(err->text)), err->text);
}

void require_round_trip(const json_t *value)
{
    AUTO_BUF struct buf text = {0};
    require(value && json_append(&text, value));
    json_auto_t *again = json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    require_or_show(json_equal(value, again), text.data);
}

void require_usable_message(const json_t *message)
{
    struct error err;
    json_auto_t *normal = message_normalize(message, 0, &err);
    require_or_show(normal, err.text);
    require_round_trip(normal);
    json_auto_t *context = json_pack("[O,o]", normal, message_new(ROLE_USER, "Go on."));
    json_auto_t *request = repair_afresh(context, NULL, HARD_MODEL);
    const char *problem = request_problem(request);
    require_or_show(!problem, problem);
}

void ignore_progress(const char *label, int64_t done, int64_t total)
{
    (void)label, (void)done, (void)total;
}

void require_sound_store(struct store *store)
{
    struct error err;
    json_auto_t *report = store_check(store, ignore_progress, &err);
    require_or_show(report, err.text);
    require_or_show(json_get_bool(report, "ok"), json_encode(report));
}

/* Inputs */

static struct span take_bytes(struct span *rest, size_t length)
{
    struct span taken = {rest->start, length < rest->length ? length : rest->length};
    *rest = (struct span){rest->start + taken.length, rest->length - taken.length};
    return taken;
}

bool take_line(struct span *rest, struct span *line)
{
    if (!rest->length)
        return false;
    const char *newline = memchr(rest->start, '\n', rest->length);
    *line = take_bytes(rest, newline ? (size_t)(newline - rest->start) : rest->length);
    take_bytes(rest, 1);
    return true;
}

bool take_piece(struct span *rest, struct span *piece)
{
    *piece = take_bytes(rest, 1 + (unsigned char)*rest->start % 23);
    return piece->length > 0;
}

json_t *parse_lines(struct span input)
{
    json_t *values = json_array();
    for (struct span line; take_line(&input, &line);)
        json_array_append_new(values, json_parse(line.start, line.length, NULL));
    return values;
}

bool same_bytes(const struct buf *a, const struct buf *b)
{
    return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

struct span bytes_of(const json_t *string)
{
    return (struct span){json_string_value(string), json_string_length(string)};
}

/* The scratch folder */

const char *work_path(const char *name)
{
    if (!work_paths)
        work_paths = json_array();
    json_array_append_new(work_paths, json_sprintf("%s/%s", work_folder, name));
    return json_string_value(json_array_last(work_paths));
}

const char *work_write(const char *name, struct span content)
{
    const char *path = work_path(name);
    struct error err;
    require_or_show(file_make_parents(path, 0700, &err), err.text);
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(file_write_all(fd, content.start, content.length));
    return path;
}

struct store *work_open_store(const char *path)
{
    struct error err;
    struct store *store = store_open(path, 1, &err);
    require_or_show(store, err.text);
    return store;
}

void work_save_session(struct store *store, const char *id, const json_t *messages)
{
    struct error err;
    CLEANUP(session_info_free) struct session_info info = {0};
    const struct session_info seed = {.id = (char *)id, .cwd = "/project", .agent = "stet"};
    require_or_show(store_create_session(store, &seed, &err) && store_read_session(store, id, &info, &err),
                    err.text);
    json_auto_t *saved =
        store_replace_messages(store, &info, &(struct replacement){.tail = messages, .cause = "save"}, &err);
    require_or_show(saved, err.text);
}

/* A copy is many times faster than creating the tables. */
const char *work_store(const char *name)
{
    if (!empty_store.length) {
        store_close(work_open_store(work_path("empty.db")));
        struct error err;
        require(rename(work_path("empty.db"), work_path("model.db")) == 0);
        require_or_show(file_read(work_path("model.db"), SIZE_MAX - 1, &empty_store, &err), err.text);
    }
    return work_write(name, (struct span){empty_store.data, empty_store.length});
}

static int remove_below_top(const char *path, const struct stat *info, int type, struct FTW *where)
{
    (void)info, (void)type;
    return where->level ? remove(path) : 0;
}

static void empty_folder(const char *folder)
{
    require(nftw(folder, remove_below_top, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

static void clear_work(void)
{
    if (work_paths)
        empty_folder(work_folder);
    json_decref(work_paths);
    work_paths = NULL;
}

static void remove_folders(void)
{
    fence_lower();
    empty_folder(outer_folder);
    rmdir(outer_folder);
}

static void leave_only_home_in_environment(void)
{
    clearenv();
    setenv("HOME", work_folder, 1);
}

const char *fuzz_start(void)
{
    const char *usual = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
    AUTO_FREE char *pattern = xasprintf("%s/stet-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : usual);
    require(mkdtemp(pattern) && (outer_folder = realpath(pattern, NULL)));
    atexit(remove_folders);
    work_folder = xasprintf("%s/work", outer_folder);
    require(mkdir(work_folder, 0700) == 0);
    AUTO_FREE char *outside = xasprintf("%s/outside", outer_folder);
    fence_prove(work_folder, outside);

    AUTO_FREE char *seed = xstrdup(getenv("STET_TEST_SEED"));
    leave_only_home_in_environment();
    setenv("STET_TEST_SEED", seed ? seed : "0", 1);
    setenv("STET_LOG", "off", 1);
    log_set_level("off");
    signal(SIGPIPE, SIG_IGN);
    return outer_folder;
}

/* Targets */

void target_register(struct target *target)
{
    struct target **link = &targets;
    while (*link && strcmp((*link)->name, target->name) < 0)
        link = &(*link)->next;
    target->next = *link;
    *link = target;
}

const struct target *target_find(const char *name)
{
    const struct target *target = targets;
    while (target && !str_equal(target->name, name))
        target = target->next;
    return target;
}

void seed_add(struct span seed)
{
    require(seed.length && seed.length <= LONGEST_INPUT);
    json_array_append_new(seeds, json_stringn_nocheck(seed.start, seed.length));
}

void read_fixture(const char *name, struct buf *out)
{
    struct error err;
    AUTO_FREE char *path = xasprintf("%s/%s", TESTS_DIR, name);
    require_or_show(file_read(path, LONGEST_INPUT, out, &err), err.text);
}

const json_t *target_seeds(const struct target *target)
{
    json_decref(seeds);
    seeds = json_array();
    AUTO_FREE char *pattern = xasprintf("%s/fuzz/seeds/%s.*", TESTS_DIR, target->name);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_BUF struct buf seed = {0};
        read_fixture(files.gl_pathv[i] + sizeof TESTS_DIR, &seed);
        seed_add((struct span){seed.data, seed.length});
    }
    globfree(&files);
    if (target->make_seeds)
        target->make_seeds();
    clear_work();
    require_or_show(json_array_size(seeds), target->name);
    return seeds;
}

void target_run(const struct target *target, struct span input)
{
    AUTO_FREE char *copy = xmemdup(input.length ? input.start : "", input.length);
    fence_raise(work_folder);
    target->run((struct span){copy, input.length});
    fence_lower();
    clear_work();
}
