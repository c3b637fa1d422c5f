#include "session/draft.h"

#include "base/clock.h"
#include "base/log.h"
#include "store/retry.h"

static const double longest_hold_seconds = 0.1, longest_drain_seconds = 2;

/* A burst is a long run of small pieces, each right behind the last one's write. A transaction for each would
 * cost more than the text, so they are gathered for a moment. */
enum { BURST_WRITES = 32, SMALL_PIECE = 1024 };
static const double burst_gap_seconds = 0.002, gathering_seconds = 0.005;

struct draft {
    struct ev_loop *loop;
    struct session *session;
    draft_release_fn *release;
    void *ctx;
    struct draft_piece *pieces; /* not yet written */
    size_t count;
    struct delay write;
    double busy_since; /* 0 while the store is free */
    double written_at;
    size_t rapid_writes; /* in a row */
    bool owes_release;
    bool is_behind; /* some of `pieces` has been released */
};

struct draft *draft_new(struct ev_loop *loop, struct session *session, draft_release_fn *release, void *ctx)
{
    struct draft *draft = xmalloc(sizeof *draft);
    *draft = (struct draft){.loop = loop, .session = session, .release = release, .ctx = ctx};
    return draft;
}

/* Keeps the turn lock, even past a cancel, or another process could commit the draft without its end. */
static void fall_behind(struct draft *draft)
{
    struct error ignored; /* a lock that is already held cannot fail */
    if (draft->is_behind || !session_is_locked(draft->session))
        return;
    draft->is_behind = session_lock(draft->session, &ignored);
    log_warn("Another process holds the store, so text is shown before it is written.");
}

static void catch_up(struct draft *draft)
{
    draft->busy_since = 0;
    if (!draft->is_behind)
        return;
    draft->is_behind = false;
    session_unlock(draft->session);
    log_info("No text is waiting for the store any more.");
}

/* A NULL `message_id` drops them all. */
static void drop_pieces(struct draft *draft, const char *message_id)
{
    size_t kept = 0;
    for (size_t i = 0; i < draft->count; i++) {
        struct draft_piece *piece = &draft->pieces[i];
        if (message_id && !str_equal(piece->message_id, message_id)) {
            draft->pieces[kept++] = *piece;
        } else {
            free(piece->message_id);
            buf_free(&piece->data);
        }
    }
    draft->count = kept;
    if (!kept)
        catch_up(draft);
}

bool draft_flush(struct draft *draft, struct error *err)
{
    if (draft->count && !store_add_draft(session_store(draft->session), session_id(draft->session),
                                         draft->pieces, draft->count, err))
        return false;
    drop_pieces(draft, NULL);
    return true;
}

static void write_pieces(void *ctx)
{
    struct draft *draft = ctx;
    struct error err;
    bool written = draft_flush(draft, &err), busy = !written && err.kind == ERR_STORE_BUSY;
    const double now = draft->written_at = clock_monotonic();
    if (busy) {
        if (draft->busy_since == 0)
            draft->busy_since = now;
        bool overdue = now - draft->busy_since >= longest_hold_seconds;
        delay_start(&draft->write, draft->loop, overdue ? 10 * LOOP_PATIENCE_SECONDS : 0, write_pieces,
                    draft);
        if (!overdue)
            return;
        fall_behind(draft);
    }
    if (draft->owes_release) {
        draft->owes_release = false;
        draft->release(draft->ctx, written || busy ? NULL : &err);
    }
}

static void schedule_write(struct draft *draft, size_t length)
{
    bool is_rapid = length < SMALL_PIECE && clock_monotonic() - draft->written_at < burst_gap_seconds;
    draft->rapid_writes = is_rapid ? draft->rapid_writes + 1 : 0;
    if (draft->rapid_writes > BURST_WRITES)
        delay_start(&draft->write, draft->loop, gathering_seconds, write_pieces, draft);
    else
        delay_soon(&draft->write, draft->loop, write_pieces, draft);
}

void draft_add(struct draft *draft, const char *message_id, enum draft_part part, const char *bytes,
               size_t length)
{
    struct draft_piece *last = draft->count ? &draft->pieces[draft->count - 1] : NULL;
    if (!last || last->part != part || !str_equal(last->message_id, message_id)) {
        draft->pieces = xrealloc(draft->pieces, (draft->count + 1) * sizeof *draft->pieces);
        last = &draft->pieces[draft->count++];
        *last = (struct draft_piece){.message_id = xstrdup(message_id), .part = part};
    }
    if (part == DRAFT_MESSAGE)
        buf_clear(&last->data);
    buf_add(&last->data, bytes, length);
    draft->owes_release = true;
    if (!delay_is_waiting(&draft->write))
        schedule_write(draft, length);
}

void draft_set_message(struct draft *draft, const char *message_id, const json_t *message)
{
    AUTO_BUF struct buf text = {0};
    json_append(&text, message);
    draft_add(draft, message_id, DRAFT_MESSAGE, text.data, text.length);
}

void draft_forget(struct draft *draft, const char *message_id)
{
    drop_pieces(draft, message_id);
}

void draft_drain(struct draft *draft)
{
    if (!draft->is_behind)
        return;
    log_warn("Waiting for the store, to write text that has been shown.");
    struct error err;
    const double deadline = clock_monotonic() + longest_drain_seconds;
    while (!draft_flush(draft, &err) && err.kind == ERR_STORE_BUSY && clock_monotonic() < deadline)
        ev_sleep(LOOP_PATIENCE_SECONDS);
    if (draft->count)
        log_error("The end of a reply was shown but could not be written. %s", err.text);
}

void draft_free(struct draft *draft)
{
    if (!draft)
        return;
    struct error ignored;
    draft_flush(draft, &ignored);
    drop_pieces(draft, NULL);
    delay_stop(&draft->write);
    free(draft->pieces);
    free(draft);
}
