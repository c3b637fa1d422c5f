/* A session that the editor has open, and how much of it the editor has been shown. */
#pragma once
#include "acp/encoder.h"
#include "acp/opening.h"
#include "acp/replay.h"
#include "session/session.h"
#include "turn/runner.h"

/* Ends a replay. `err` is NULL if all of it was sent. Live updates follow only after it returns. */
typedef void replayed_fn(struct view *view, const json_t *request_id, const struct error *err);

struct view {
    LIST_ENTRY(view) link;
    struct server *server;
    struct session *session;
    char *id; /* the editor's name for it: the session's id, or one that another agent had given it */
    struct encoder encoder;
    struct runner *runner;
    void *engine;   /* the backend's; it goes with the runner */
    bool is_hidden; /* opened for the backend's own use: to the editor the session is closed */

    struct { /* opening.c's */
        json_t *request_id;
        enum opening_kind kind;
        struct delay announcement;
    } opening;
    struct { /* live.c's, but questions.c counts the permissions */
        LIST_HEAD(, live_request) pending;
        enum live_state { LIVE_IDLE, LIVE_RUNNING, LIVE_REQUIRES_ACTION } state; /* v2's, as last sent */
        int permissions_open;
        struct delay closing;
    } live;

    /* The rest is private. */
    int64_t shown_revision;
    char *shown_title;
    struct open_calls open_calls;
    json_t *unsaved_ids; /* as JSON text, the keys of an object */
    struct view_replay *replay;
    bool owes_catch_up;
};

/* Takes the session, which the editor calls `id`. The editor is taken to know it as it is now. */
struct view *view_open(struct server *server, struct session *session, const char *id);
void view_close(struct view *view);
void view_close_all(struct server *server);
struct view *view_find(const struct server *server, const char *session_id); /* or NULL */
/* The open view named by `sessionId`, or ERR_NOT_FOUND. */
struct view *view_of_call(const struct call *call, struct error *err);
/* A session of the caller's own for `sessionId`, open in the editor or not, with any crashed draft committed.
 */
struct session *session_of_call(const struct call *call, struct error *err);

/* Sends the whole transcript at one fixed revision, as fast as the editor reads, with no transaction open
 * while it waits. The runner is paused meanwhile. `done` may run before this returns. */
void view_replay(struct view *view, const json_t *request_id, replayed_fn *done);
/* Just before view_replay: a message that the editor was shown, but that is not in the transcript yet. */
void view_repeat_after_replay(struct view *view, const json_t *message);
/* Ends it with ERR_CANCELLED, if `request_id` is its own. */
void view_cancel_replay(struct view *view, const json_t *request_id);
bool view_is_replaying(const struct view *view);
/* The same for what others have added since the editor last saw the session. */
void view_catch_up(struct view *view);

/* The session was saved once more, by a turn that shows what it saves. */
void view_saved(struct view *view);
/* The editor was shown a message that could not be saved. When its draft is recovered, that is no news. */
void view_note_unsaved(struct view *view, const json_t *message);
/* The editor itself has changed the transcript from `before`, and needs to hear only what that set aside. */
void view_changed_by_editor(struct view *view, int64_t before);
/* The same after a method has done it through a session object of its own. The session need not be open. */
void view_note_change(const struct server *server, const char *session_id, int64_t before);
void view_show_title(struct view *view); /* if the editor has not seen it */
void view_note_title(struct view *view); /* the editor learns it some other way */

/* Pauses the runner if output is piling up. view_drained lets it go on. */
void view_check_pressure(struct view *view);
void view_drained(struct view *view);
