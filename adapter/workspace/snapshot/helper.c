#include "workspace/snapshot/helper.h"

#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/child.h"
#include "workspace/snapshot/followed.h"
#include "workspace/snapshot/scanner.h"
#include "workspace/snapshot/swap.h"
#include "workspace/snapshot/wire.h"

/* The time for a command to end. One that stet stops has half a second to clean up, and then its watchdog
 * kills it. When stet dies, that happens at once. */
static const double stopped_command_seconds = 1, orphaned_command_seconds = 0.3;

struct helper {
    struct child *child;
    struct rpc *rpc;
};

/* In the helper process */

struct helper_state {
    struct scanner_options options;
    struct scanner *scanner;
    struct journal *journal;
    struct followed_file *followed;
    FILE *out;
};

typedef json_t *helper_method_fn(struct helper_state *state, const json_t *params, struct error *err);

static json_t *scan(struct helper_state *state, struct journal *journal, struct error *err)
{
    AUTO_BUF struct buf uncovered = {0};
    if (scanner_scan(state->scanner, journal, &uncovered, err))
        return json_pack("{s:o*}", "uncovered", uncovered.length ? json_text_of(&uncovered) : NULL);
    scanner_free(state->scanner);
    state->scanner = NULL;
    return NULL;
}

static json_t *on_begin(struct helper_state *state, const json_t *params, struct error *err)
{
    if (state->scanner && scanner_is_worn(state->scanner)) {
        scanner_free(state->scanner);
        state->scanner = NULL;
    }
    const bool is_first = !state->scanner;
    const clock_t began = clock();
    if (is_first)
        state->scanner = scanner_new(&state->options, err);
    json_auto_t *result = state->scanner ? scan(state, NULL, err) : NULL;
    if (is_first)
        json_put(result, "startSeconds", json_real((double)(clock() - began) / CLOCKS_PER_SEC));
    AUTO_BUF struct buf path = {0};
    if (result)
        state->journal = journal_create(wire_take_bytes(json_get(params, "journal"), &path).start,
                                        state->options.roots->items[0], err);
    json_each(state->journal ? json_get(params, "edited") : NULL, i, edited) {
        buf_clear(&path);
        if (scanner_is_in_ignored(state->scanner, wire_take_bytes(edited, &path).start))
            followed_add(&state->followed, path.data);
    }
    return state->journal ? json_incref(result) : NULL;
}

static json_t *on_end(struct helper_state *state, const json_t *params, struct error *err)
{
    struct journal *journal = state->journal;
    state->journal = NULL;
    if (!journal)
        return json_object();
    if (json_get_bool(params, "waits"))
        ev_sleep(stopped_command_seconds);
    const char *root = state->options.roots->items[0];
    followed_finish(&state->followed, json_get_bool(params, "records") ? journal : NULL, strlen(root));
    json_t *result = json_get_bool(params, "records") ? scan(state, journal, err) : json_object();
    if (!result) {
        journal_write(journal, &(struct journal_entry){
                                   root, strlen(root), UNRECORDED_TOO_MANY, UNRECORDED_TOO_MANY, {0}, {0}});
        result = json_object();
    }
    json_put(result, "changed", json_boolean(journal_finish(journal)));
    return result;
}

static json_t *on_look(struct helper_state *state, const json_t *params, struct error *err)
{
    (void)state;
    AUTO_BUF struct buf path = {0}, content = {0};
    wire_take_bytes(json_get(params, "path"), &path);
    if (!swap_is_direct(buf_text(&path),
                        err)) /* the restore may yet remove that link, and each swap looks again */
        return json_object();
    const struct file_version version = swap_look(buf_text(&path), LARGEST_RECORDED_FILE, &content);
    const int mode = version_withhold(buf_text(&path), version.mode, &content);
    if (mode >= 0)
        return json_pack("{s:o,s:o*}", "version", wire_version(&version), "content",
                         *version.hash.hex ? wire_bytes(span_of_buf(&content)) : NULL);
    error_set(err, ERR_CONFLICT, "%s", version_unrecorded_reason(mode));
    return NULL;
}

static json_t *on_swap(struct helper_state *state, const json_t *params, struct error *err)
{
    (void)state;
    AUTO_BUF struct buf path = {0}, content = {0};
    wire_take_bytes(json_get(params, "path"), &path);
    const struct swap swap = {.expected = wire_take_version(json_get(params, "expected")),
                              .wanted = wire_take_version(json_get(params, "wanted")),
                              .final = wire_take_version(json_get(params, "final")),
                              .content = wire_take_bytes(json_get(params, "content"), &content)};
    bool has_changed = false;
    return swap_version(buf_text(&path), &swap, &has_changed, err)
               ? json_pack("{s:b}", "changed", has_changed)
               : NULL;
}

static void serve(struct helper_state *state, const json_t *request)
{
    static const struct {
        const char *name;
        helper_method_fn *handle;
    } methods[] = {{"begin", on_begin}, {"end", on_end}, {"look", on_look}, {"swap", on_swap}};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (!json_member_is(request, "method", methods[i].name))
            continue;
        struct error err;
        json_t *result = methods[i].handle(state, json_get(request, "params"), &err);
        wire_write_line(state->out,
                        json_pack("{s:s,s:O,s:o}", "jsonrpc", "2.0", "id", json_get(request, "id"),
                                  result ? "result" : "error", result ? result : rpc_error_from(&err)));
        fflush(state->out);
    }
}

static int helper_main(const void *options)
{
    struct helper_state state = {.options = *(const struct scanner_options *)options};
    signal(SIGPIPE, SIG_IGN);
    /* Streams of its own: the inherited ones may hold what stet had yet to read or write. */
    state.out = fdopen(STDOUT_FILENO, "w");
    FILE *in = fdopen(STDIN_FILENO, "r");
    for (json_t *request; (request = wire_read_line(in)); json_decref(request))
        serve(&state, request);
    if (state.journal) {
        struct error ignored;
        json_auto_t *params = json_pack("{s:b}", "records", true);
        ev_sleep(orphaned_command_seconds);
        json_decref(on_end(&state, params, &ignored));
    }
    return 0;
}

/* In stet */

char *helper_folder(const char *store_path)
{
    return xasprintf("%s-changes", store_path);
}

static void ignore_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    (void)ctx, (void)id, (void)method, (void)params;
}

/* What waits for an answer gets an error, which is all that anyone needs to know. */
static void ignore_end(void *ctx)
{
    (void)ctx;
}

static void ignore_exit(void *ctx, int status)
{
    (void)ctx, (void)status;
}

struct helper *helper_start(struct ev_loop *loop, const char *store_path, const struct string_list *roots,
                            struct error *err)
{
    static const struct rpc_events events = {.call = ignore_call, .ended = ignore_end};
    AUTO_FREE char *scratch = helper_folder(store_path);
    const struct scanner_options scanner = {roots, store_path, scratch};
    const struct child_options options = {.argv = (const char *[]){"the snapshot helper", NULL},
                                          .cwd = "/",
                                          .pipe_stdin = true,
                                          .outlives_stet = true,
                                          .function = helper_main,
                                          .argument = &scanner};
    struct child_pipes pipes;
    struct child *child = child_start(loop, &options, &pipes, ignore_exit, NULL, err);
    if (!child)
        return NULL;
    struct helper *helper = xmalloc(sizeof *helper);
    *helper = (struct helper){child, rpc_new(loop, pipes.out, pipes.in, &events, NULL)};
    return helper;
}

struct rpc *helper_rpc(const struct helper *helper)
{
    return helper->rpc;
}

void helper_dismiss(struct helper *helper)
{
    if (!helper)
        return;
    rpc_free(helper->rpc);
    child_end(helper->child, 0);
    free(helper);
}
