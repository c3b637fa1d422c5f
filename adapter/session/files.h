/* What the turns of a session did to files, as a route for each path. */
#pragma once
#include "base/string_list.h"
#include "session/session.h"
#include "workspace/snapshot/version.h"

/* A change is filed under a message and the index of one of its calls, or else under one of these two. */
#define CALL_WHOLE_TURN INT64_C(-1) /* under a prompt: what a wrapped agent did */
/* What an undo by force replaced, when it left this revision. It counts only on the way back to that. Its
 * negative is for what a redo by force replaced, which counts before all other calls, but in no review. */
int64_t files_forced_call(const struct session *session, int64_t revision);

/* Keeps a file's states around an edit that is about to be made, with the folders that it will create. Of
 * a file that holds one of stet's keys, only that fact is kept. */
bool files_keep_change(struct store *store, const struct kept_file *file, struct error *err);
/* The `root` of a kept_file that is changed while working in `cwd`. */
int64_t files_root_length(const char *cwd, const char *path);

/* The working folder, then the session's other folders, with links resolved. */
struct string_list files_roots(const struct session *session, const char *cwd);

/* A stretch of a transcript, with the sessions that its calls started. */
struct files_stretch {
    struct files_source *sources;
    size_t count;
    json_t *message_ids; /* the set of them */
    char *first_id, *last_id;
    int64_t commands;    /* that were run */
    int64_t forced_call; /* the one that counts, or 0; the caller sets it */
};

/* From a position up to `end`, which may be INT64_MAX. */
bool files_read_stretch(struct session *session, int64_t revision, int64_t first, int64_t end,
                        struct files_stretch *stretch, struct error *err);
void files_stretch_free(struct files_stretch *stretch);

struct file_route {
    char *path;
    struct file_version from, to;
    /* Someone else changed the file between two calls, and going all the way back would drop that change. */
    bool has_gap;
    /* It was made by a step that also deleted something unrecorded, so it may be that under a new name. */
    bool may_be_only_copy;
    bool is_outside; /* of the roots */
};

struct file_routes {
    struct file_route *items; /* by path, so that a folder comes before what it holds */
    size_t count;
};

/* Where the files go if `undone` is taken back and then `done` is carried out. A change that was made in
 * another working folder, as before a copy or a move, applies to the same name in the first of `roots`.
 * For a review `undone` is NULL. */
bool files_find_routes(struct store *store, const struct files_stretch *undone,
                       const struct files_stretch *done, const struct string_list *roots,
                       struct file_routes *routes, struct error *err);
/* The changes to review: those of the whole transcript, or of the turn that a prompt began. */
bool files_review(struct session *session, const char *cwd, const char *prompt_id, struct file_routes *routes,
                  struct error *err);
void files_routes_free(struct file_routes *routes);
/* Why a route cannot be followed even by force, or NULL. */
const char *files_route_obstacle(const struct file_route *route);
