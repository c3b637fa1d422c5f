#include "session/draft.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/secret.h"
#include "store/retry.h"

static const double longest_hold_seconds = 0.1, longest_drain_seconds = 2;

/* A burst is a long run of small pieces, each right behind the last one's write. A transaction for each would
 * cost more than the text, so they are gathered for a moment. */
enum { BURST_WRITES = 32, SMALL_PIECE = 1024 };
static const double burst_gap_seconds = 0.002, gathering_seconds = 0.005;

/* A stream may end a piece with what could be the start of a key. A short start is ordinary text, which must
 * be written before it is shown; a longer one waits for the next piece. */
enum { LONGEST_WRITTEN_KEY_START = 7 };

struct draft {
    struct ev_loop *loop;
    struct session *session;
    draft_release_fn *release;
    void *ctx;
    struct draft_piece *pieces; /* not yet written */
    size_t count;
    struct draft_piece key_start; /* the end of the latest stream, where it could begin a key */
    size_t key_start_queued;      /* how much of that has gone to `pieces` */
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

static bool piece_continues(const struct draft_piece *piece, const char *message_id, enum draft_part part)
{
    return piece && piece->part == part && str_equal(piece->message_id, message_id);
}

static void queue_piece(struct draft *draft, const char *message_id, enum draft_part part, const char *bytes,
                        size_t length)
{
    struct draft_piece *last = draft->count ? &draft->pieces[draft->count - 1] : NULL;
    if (!piece_continues(last, message_id, part)) {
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

static void forget_key_start(struct draft *draft)
{
    str_assign(&draft->key_start.message_id, NULL);
    buf_free(&draft->key_start.data);
    draft->key_start_queued = 0;
}

static void switch_stream(struct draft *draft, const char *message_id, enum draft_part part)
{
    struct draft_piece *start = &draft->key_start;
    if (start->data.length > draft->key_start_queued)
        queue_piece(draft, start->message_id, start->part, start->data.data + draft->key_start_queued,
                    start->data.length - draft->key_start_queued);
    forget_key_start(draft);
    *start = (struct draft_piece){.message_id = xstrdup(message_id), .part = part};
}

static void add_outline(struct draft *draft, const char *message_id, const char *bytes, size_t length)
{
    AUTO_BUF struct buf text = {0};
    buf_add(&text, bytes, length);
    secret_redact(&text);
    queue_piece(draft, message_id, DRAFT_MESSAGE, text.data, text.length);
}

static void add_to_stream(struct draft *draft, const char *message_id, enum draft_part part,
                          const char *bytes, size_t length)
{
    if (!piece_continues(&draft->key_start, message_id, part))
        switch_stream(draft, message_id, part);
    struct buf *text = &draft->key_start.data;
    char queued[LONGEST_WRITTEN_KEY_START];
    size_t from = draft->key_start_queued;
    memcpy(queued, buf_text(text), from);
    buf_add(text, bytes, length);
    secret_redact(text);
    if (memcmp(queued, buf_text(text), from) != 0) /* it was a key, whose start is written already */
        from = 0;

    const size_t certain = text->length - secret_partial_tail(buf_text(text), text->length);
    size_t to = text->length - certain > LONGEST_WRITTEN_KEY_START ? certain : text->length;
    to = to < from ? from : to;
    queue_piece(draft, message_id, part, buf_text(text) + from, to - from);
    buf_drop_front(text, certain);
    draft->key_start_queued = to - certain;
}

void draft_add(struct draft *draft, const char *message_id, enum draft_part part, const char *bytes,
               size_t length)
{
    if (part == DRAFT_MESSAGE)
        add_outline(draft, message_id, bytes, length);
    else
        add_to_stream(draft, message_id, part, bytes, length);
}

void draft_set_message(struct draft *draft, const char *message_id, const json_t *message)
{
    AUTO_BUF struct buf text = {0};
    json_append(&text, message);
    add_outline(draft, message_id, text.data, text.length);
}

void draft_forget(struct draft *draft, const char *message_id)
{
    if (str_equal(draft->key_start.message_id, message_id))
        forget_key_start(draft);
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
    forget_key_start(draft);
    delay_stop(&draft->write);
    free(draft->pieces);
    free(draft);
}
