/* The durable history. This folder holds all of the store's SQL.
 *
 * Every function borrows its arguments, and a json_t result is a new reference. Each is one transaction:
 * on failure nothing has changed. A write waits only a moment for another process, then fails with
 * ERR_STORE_BUSY; the loop tries again with store/retry.h, and a command sets a longer patience. */
#pragma once
#include <sys/queue.h>

#include "base/json.h"
#include "base/json_span.h"

enum { STORE_FORMAT = 2, STORE_BUSY_SECONDS = 30 };

/* In place of a revision's number. */
#define CURRENT_REVISION INT64_C(-1)

struct store;

/* For main, before SQLite is first used. It only makes it quicker. */
void store_configure_sqlite(void);

/* Creates the store if there is no file. A foreign, newer or damaged one is refused untouched. One of
 * format 1 is read as it is, and migrated by the first write. */
struct store *store_open(const char *path, double patience_seconds, struct error *err);
void store_close(struct store *store);             /* accepts NULL */
const char *store_path(const struct store *store); /* with links resolved */
/* Whether it may be one: a copy that has never been written to, or a store of format 1. Listing or exporting
 * it must leave it as it is. */
bool store_is_backup(const struct store *store);

/* In KiB. A turn touches few pages, and the system caches the rest once for every process. A command that
 * writes much would spill a small cache into the log again and again. A store opens with the first. */
enum store_cache { CACHE_FOR_TURNS = 768, CACHE_FOR_BATCHES = 8192, CACHE_FOR_BULK = 16384 };
void store_set_cache(struct store *store, enum store_cache kibibytes);
/* For a command that writes the same pages again and again. */
void store_checkpoint_seldom(struct store *store);
/* Frees the pages that it has cached, for a process that is idle. */
void store_drop_cache(struct store *store);

/* Joins the calls in between into one transaction, or for reading into one snapshot. After a true
 * store_begin, store_end commits if `ok` and no write has failed, and says whether it did. */
enum store_access { STORE_READ, STORE_WRITE };
bool store_begin(struct store *store, enum store_access access, struct error *err);
bool store_end(struct store *store, bool ok, struct error *err);

/* For whoever keeps in memory what it read or wrote inside a write transaction, which may yet roll back. */
struct store_watcher {
    void (*on_end)(void *ctx, bool committed); /* once, after the outermost transaction has ended */
    void *ctx;
    bool is_waiting;
    LIST_ENTRY(store_watcher) link;
};
/* False, and does nothing, if no write transaction is open or the watcher already waits. */
bool store_watch(struct store *store, struct store_watcher *watcher);
void store_unwatch(struct store_watcher *watcher); /* also when it does not wait */

/* Sessions */

struct session_info {
    int64_t key;
    char *id, *cwd, *agent;
    char *title;                /* NULL until there is one */
    char *parent, *parent_kind; /* NULL, or an id and "fork", "delegate" or "import" */
    bool title_is_fixed, archived;
    int64_t created_at, updated_at;
    int64_t revision, message_count;
    int64_t input_tokens, output_tokens;
    double cost;
    int64_t compaction_failures, compaction_retry_at;
    int64_t redactions; /* grows when its messages are rewritten in place */
    json_t *settings;   /* an object; docs/store.md lists its keys */
};

void session_info_free(struct session_info *info);
/* Frees what `to` held, and leaves `from` zeroed. */
void session_info_move(struct session_info *to, struct session_info *from);
/* Fills `err` with ERR_NOT_FOUND for a session, and returns false. */
bool store_fail_no_session(struct error *err, const char *id);

/* Takes everything from `seed` but the key, the revision and the counters. Times of 0 mean now. */
bool store_create_session(struct store *store, const struct session_info *seed, struct error *err);
/* Replaces the content of `info`, which is zeroed or was filled before. On failure it stays as it was. */
bool store_read_session(struct store *store, const char *id, struct session_info *info, struct error *err);
/* Removes the session, its delegates, and whatever nothing else refers to. Its forks live on. */
bool store_delete_session(struct store *store, const char *id, struct error *err);

/* A title that is not `fixed` by the user never replaces one that is. */
bool store_set_title(struct store *store, const char *id, const char *title, bool fixed, struct error *err);
bool store_set_archived(struct store *store, const char *id, bool archived, struct error *err);
bool store_set_cwd(struct store *store, const char *id, const char *cwd, struct error *err);
bool store_set_agent(struct store *store, const char *id, const char *agent, struct error *err);
/* Sets each member of `changes` in the settings, and removes those that are null. */
bool store_change_settings(struct store *store, const char *id, const json_t *changes, struct error *err);

/* The pinned system prompt and tools, or JSON null. */
json_t *store_read_pin(struct store *store, const char *id, struct error *err);
bool store_set_pin(struct store *store, const char *id, const json_t *pin, struct error *err);

/* Starts a cooldown, and counts an overload in the same update. Any other failure ends the run of
 * overloads. A saved summary resets both. */
bool store_note_compaction_failure(struct store *store, const char *id, bool overloaded, int64_t retry_at,
                                   struct error *err);
bool store_reset_compaction(struct store *store, const char *id, struct error *err);

struct session_filter {
    const char *cwd, *agent, *parent; /* NULL: any. A folder is found under any of its names */
    enum { ARCHIVED_EXCLUDE, ARCHIVED_INCLUDE, ARCHIVED_ONLY } archived;
    bool with_hidden;                /* delegates, and sessions that never held a message */
    int64_t before_time, before_key; /* go on after this session; 0 starts at the newest */
};

/* Borrows `info`, and returns false to stop. It must not list or write. */
typedef bool session_visitor(void *ctx, const struct session_info *info);
/* Newest activity first. */
bool store_list_sessions(struct store *store, const struct session_filter *filter, session_visitor *visit,
                         void *ctx, struct error *err);

/* Changing a transcript */

struct replacement {
    int64_t revision; /* the one that the session must be at, or ERR_CONFLICT */
    int64_t keep;
    /* Messages, which get an `id` and a `createdAt` where they lack one. An id that is already stored
     * means that stored message, and so does a plain string. */
    const json_t *tail;
    const char *cause;
    int64_t time; /* 0: now */
};

/* The only way that a transcript changes: all of it, or on any failure none. A session with no title takes
 * one from its first prompt. Returns the tail as it was stored, and brings `info` up to date. */
json_t *store_replace_messages(struct store *store, struct session_info *info,
                               const struct replacement *change, struct error *err);

/* Fills `err` with ERR_CONFLICT, and returns false. */
bool store_fail_conflict(struct error *err, int64_t current_revision);

/* Reading. A message that fails its checksum reads as a placeholder with its id. */

enum store_view { VIEW_TRANSCRIPT, VIEW_MODEL, VIEW_AUDIT };
bool store_parse_view(const char *name, enum store_view *view);

struct page_query {
    enum store_view view;
    int64_t revision, limit;
    enum { PAGE_FIRST, PAGE_LATEST, PAGE_AFTER, PAGE_BEFORE, PAGE_AROUND } from;
    const char *anchor; /* a message's id, for the last three */
};

/* {messages, revision, hasMore}: oldest first, with their reactions, ending early at 16 MiB. */
json_t *store_read_page(struct store *store, const char *id, const struct page_query *query,
                        struct error *err);

/* Borrows one message as JSON text, and returns false to stop. It must not scan or write. */
typedef bool message_visitor(void *ctx, int64_t position, struct span message);
/* Visits a revision's transcript from a position on. */
bool store_scan(struct store *store, const char *id, int64_t revision, int64_t from, message_visitor *visit,
                void *ctx, struct error *err);
/* What tells one message from another, without reading its body. Borrowed. */
struct message_mark {
    const char *id, *keep_from;
    int64_t fingerprint; /* see message_fingerprint */
};
typedef bool mark_visitor(void *ctx, const struct message_mark *mark);
/* Visits the transcript as it is now, under the rules of store_scan. */
bool store_scan_marks(struct store *store, const char *id, mark_visitor *visit, void *ctx, struct error *err);
/* The ids of a revision's transcript, from a position on. */
json_t *store_read_ids(struct store *store, const char *id, int64_t revision, int64_t from,
                       struct error *err);
/* The end of a revision's transcript that the model's view is made from, in transcript order. */
json_t *store_read_context(struct store *store, const char *id, int64_t revision, struct error *err);
/* The entries of the latest plan in the transcript, or JSON null. */
json_t *store_read_plan(struct store *store, const char *id, struct error *err);
/* Up to `limit` of {position, message} for the prompts in the transcript, newest first. */
json_t *store_read_prompts(struct store *store, const char *id, int64_t limit, struct error *err);

/* A message that the session has held, or with a NULL `id` that any has. `position` gets its place in the
 * transcript or -1, and may be NULL. ERR_NOT_FOUND otherwise. */
json_t *store_read_message(struct store *store, const char *id, const char *message_id, int64_t *position,
                           struct error *err);
/* The id of the first message that the session held with this externalId, or JSON null. */
json_t *store_find_external(struct store *store, const char *id, const char *external_id, struct error *err);

/* Up to `limit` of {revision, cause, createdAt, messageCount, kept} below `before`, newest first. */
json_t *store_read_revisions(struct store *store, const char *id, int64_t before, int64_t limit,
                             struct error *err);
struct divergence {
    int64_t count;  /* the messages of the older revision */
    int64_t common; /* how many of them, from the start, stand in place now */
};
bool store_read_divergence(struct store *store, const char *id, int64_t revision,
                           struct divergence *divergence, struct error *err);

/* Drafts: written without a sync, and dropped by the save that stores their message. */

enum draft_part { DRAFT_MESSAGE, DRAFT_TEXT, DRAFT_REASONING };
struct draft_piece {
    char *message_id;
    enum draft_part part;
    struct buf data;
};

bool store_add_draft(struct store *store, const char *id, const struct draft_piece *pieces, size_t count,
                     struct error *err);
/* The messages that the drafts amount to, in the order in which they began, marked interrupted. */
json_t *store_read_drafts(struct store *store, const char *id, struct error *err);

/* What is known about a message, beside it. None of these makes a revision. */

struct reaction {
    const char *message_id, *author;
    const char *emoji; /* NULL clears, and so does the one that is there */
    int64_t time;      /* 0: now */
};
/* On a live message. Returns its reactions: [{author, emoji}]. */
json_t *store_react(struct store *store, const char *id, const struct reaction *reaction, struct error *err);
/* [{messageId, author, emoji, time, live}], oldest first. */
json_t *store_read_reactions(struct store *store, const char *id, struct error *err);

/* `refusals` is {message id: bits of enum refusal}, and the bits that are there stay. A NULL `model` is none
 * in particular. */
bool store_add_refusals(struct store *store, const char *id, const char *model, const json_t *refusals,
                        struct error *err);
/* The same shape: what to leave out of the context for `model`. */
json_t *store_read_refusals(struct store *store, const char *id, const char *model, struct error *err);
/* All of them: [{messageId, model?, kinds}]. */
json_t *store_list_refusals(struct store *store, const char *id, struct error *err);

/* Gives `to` the pin of `from`, and its reactions and refusals on the messages that they share. */
bool store_copy_annotations(struct store *store, const char *from, const char *to, struct error *err);

/* Kept files. A span with no `start` means that there was no file. A mode is st_mode, or 0 if it is not
 * known; the content of a link is its target. */

/* A file's states around one tool call. */
struct kept_file {
    const char *message_id; /* of the message that made the call */
    int64_t call;           /* negative for what belongs to no one call */
    const char *path;
    struct span before, after;
    int64_t before_mode, after_mode;
    int64_t root; /* the length of the workspace's folder at the start of `path`, or 0 */
};
/* Keeping one again leaves the first state before, and takes the last state after. */
bool store_keep_change(struct store *store, const struct kept_file *file, struct error *err);
/* [{call, path, before?, after?, beforeMode?, afterMode?, root?}] in the order of the calls, with the hash
 * of each content. */
json_t *store_read_file_changes(struct store *store, const char *message_id, struct error *err);

/* The same rows, one at a time, with paths that need not be UTF-8. */
struct stored_change {
    int64_t call;
    const char *path;
    const char *before, *after; /* hashes, or NULL */
    int64_t before_mode, after_mode, root;
};
typedef void change_visitor(void *ctx, const struct stored_change *change);
bool store_visit_file_changes(struct store *store, const char *message_id, change_visitor *visit, void *ctx,
                              struct error *err);

bool store_read_blob(struct store *store, const char *hash, struct buf *out, struct error *err);

/* Export and import */

/* The ids of a session and then of its delegates at any depth, or for a NULL `id` of all. Oldest first. */
json_t *store_read_family(struct store *store, const char *id, struct error *err);
/* [{id, externalId?}] for what each revision added, in order. A message that came back is there twice. */
json_t *store_read_held(struct store *store, const char *id, struct error *err);
/* Sets the title, the time of the last activity, the compaction cooldown and the settings as given. */
bool store_restore_row(struct store *store, const struct session_info *row, struct error *err);
/* On any message that the session has held, unless the author's reaction there is as late. */
bool store_restore_reaction(struct store *store, const char *id, const struct reaction *reaction,
                            struct error *err);
