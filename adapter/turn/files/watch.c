#include "turn/files/watch.h"

#include <math.h>

#include "base/log.h"
#include "base/path.h"
#include "session/files.h"
#include "session/ingest.h"
#include "store/retry.h"
#include "workspace/snapshot/helper.h"
#include "workspace/snapshot/wire.h"

/* Between two batches, so that other processes get the store. */
static const double breath_seconds = 0.002;
/* An idle helper holds memory and disk, so it stays only for about a thousand times what it costs to start.
 */
static const double stay_per_start = 1000, shortest_stay_seconds = 1, longest_stay_seconds = 30 * 60;
static const double cheap_start_seconds = 0.01;

enum { MOST_FOLLOWED_EDITS = 100 };

struct watch {
    struct ev_loop *loop;
    struct session *session;
    watch_notice_fn *notify;
    void *notice_ctx;

    struct helper *helper;
    json_t *edited; /* the latest paths, as the helper takes them */
    enum { WATCH_IDLE, WATCH_OPEN, WATCH_OFF } state;
    struct delay leaving;
    double stay_seconds;
    bool has_noticed;
    size_t unanswered;
    struct ingest *ingest;
    bool owes_ingest;
    struct retry retry;
    delay_fn *done;
    void *ctx;
};

struct watch *watch_new(struct ev_loop *loop, struct session *session, watch_notice_fn *notify, void *ctx)
{
    struct watch *watch = xmalloc(sizeof *watch);
    *watch = (struct watch){
        .loop = loop, .session = session, .notify = notify, .notice_ctx = ctx, .edited = json_array()};
    return watch;
}

static void dismiss_helper(void *ctx)
{
    struct watch *watch = ctx;
    delay_stop(&watch->leaving);
    helper_dismiss(watch->helper);
    watch->helper = NULL;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    dismiss_helper(watch);
    ingest_free(watch->ingest);
    retry_stop(&watch->retry);
    json_decref(watch->edited);
    free(watch);
}

static void notice_once(struct watch *watch, const char *text)
{
    if (text && !watch->has_noticed)
        watch->notify(watch->notice_ctx, text);
    watch->has_noticed |= text != NULL;
}

static void give_up(struct watch *watch, const char *reason)
{
    AUTO_FREE char *text = xasprintf("Undo does not cover what commands do in this session. %s", reason);
    if (watch->state != WATCH_OFF)
        watch->notify(watch->notice_ctx, text);
    watch->state = WATCH_OFF;
    watch->unanswered = 0;
    dismiss_helper(watch);
}

static void go_on(void *ctx)
{
    struct watch *watch = ctx;
    struct error err;
    if (!watch->ingest && watch->owes_ingest) {
        watch->ingest = ingest_new(session_store(watch->session), NULL);
        watch->owes_ingest = false;
    }
    if (watch->ingest) {
        const bool ok = ingest_step(watch->ingest, &err);
        if (!ok && retry_later(&watch->retry, watch->loop, &err, go_on, watch))
            return;
        retry_stop(&watch->retry);
        if (!ok)
            log_warn("What a command changed waits in its journal. %s", err.text);
        if (!ok || ingest_is_done(watch->ingest)) {
            ingest_free(watch->ingest);
            watch->ingest = NULL;
        }
    }
    if (watch->ingest || watch->owes_ingest) {
        delay_start(&watch->retry.delay, watch->loop, breath_seconds, go_on, watch);
    } else if (!watch->unanswered && watch->done) {
        delay_fn *done = watch->done;
        watch->done = NULL;
        done(watch->ctx);
    }
}

static void on_scanned(void *ctx, const json_t *result, const json_t *error)
{
    struct watch *watch = ctx;
    watch->unanswered--;
    if (error)
        give_up(watch, json_get_string(error, "message"));
    notice_once(watch, json_get_string(result, "uncovered"));
    if (json_get(result, "startSeconds"))
        watch->stay_seconds = stay_per_start * json_number_value(json_get(result, "startSeconds"));
    if (watch->state == WATCH_IDLE && !watch->unanswered)
        delay_start(&watch->leaving, watch->loop,
                    fmin(fmax(watch->stay_seconds, shortest_stay_seconds), longest_stay_seconds),
                    dismiss_helper, watch);
    watch->owes_ingest |= json_get_bool(result, "changed");
    go_on(watch);
}

static bool ask(struct watch *watch, const char *method, json_t *params)
{
    watch->unanswered++;
    rpc_request(helper_rpc(watch->helper), method, params, on_scanned, watch);
    rpc_hurry(helper_rpc(watch->helper)); /* so that the scan runs beside whatever is saved next */
    return true;
}

/* A home folder holds caches, mail and other projects, which change all the time. */
static bool start_helper(struct watch *watch, const char *cwd, struct error *err)
{
    AUTO_STRING_LIST struct string_list all = files_roots(watch->session, cwd), roots = {0};
    const char *home = getenv("HOME");
    AUTO_FREE char *real_home = home && *home == '/' ? path_resolve(home) : NULL;
    for (size_t i = 0; i < all.count; i++) {
        if (!path_below(all.items[i], real_home ? real_home : "/")) {
            string_list_add(&roots, all.items[i]);
        } else if (i) {
            AUTO_FREE char *text = xasprintf("Undo does not cover what commands do in %s.", all.items[i]);
            notice_once(watch, text);
        } else {
            return fail(err, ERR_TOO_LARGE, "%s is not one project's folder.", all.items[i]);
        }
    }
    watch->helper = helper_start(watch->loop, store_path(session_store(watch->session)), &roots, err);
    return watch->helper != NULL;
}

bool watch_begin(struct watch *watch, const char *cwd, const char *message_id, int64_t call, delay_fn *done,
                 void *ctx)
{
    struct error err;
    watch_end(watch, WATCH_STOPPED, NULL, NULL);
    if (!watch || watch->state == WATCH_OFF)
        return false;
    if (!watch->helper && !start_helper(watch, cwd, &err)) {
        give_up(watch, err.text);
        return false;
    }
    AUTO_FREE char *journal = ingest_journal_path(session_store(watch->session), message_id, call);
    delay_stop(&watch->leaving);
    watch->state = WATCH_OPEN;
    watch->done = done;
    watch->ctx = ctx;
    return ask(watch, "begin",
               json_pack("{s:o,s:O}", "journal", wire_text(journal), "edited", watch->edited));
}

bool watch_end(struct watch *watch, enum watch_ending ending, delay_fn *done, void *ctx)
{
    if (!watch)
        return false;
    const bool records = ending != WATCH_DISCARD;
    watch->done = watch->state == WATCH_OPEN && records ? done : NULL;
    watch->ctx = ctx;
    if (watch->state != WATCH_OPEN)
        return false;
    watch->state = WATCH_IDLE;
    return ask(watch, "end", json_pack("{s:b,s:b}", "records", records, "waits", ending == WATCH_STOPPED)) &&
           records;
}

void watch_note_edit(struct watch *watch, const char *path)
{
    if (!watch)
        return;
    json_auto_t *name = wire_text(path);
    json_each(watch->edited, i, known)
        if (json_equal(known, name))
            return;
    json_array_append(watch->edited, name);
    if (json_array_size(watch->edited) > MOST_FOLLOWED_EDITS)
        json_array_remove(watch->edited, 0);
}

void watch_rest(struct watch *watch)
{
    if (watch && delay_is_waiting(&watch->leaving) &&
        watch->stay_seconds < cheap_start_seconds * stay_per_start)
        dismiss_helper(watch);
}

void watch_collect(struct watch *watch)
{
    if (!watch)
        return;
    watch->owes_ingest = true;
    go_on(watch);
}
