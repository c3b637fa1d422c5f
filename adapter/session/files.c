#include "session/files.h"

#include <errno.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "message/message.h"
#include "session/history.h"

enum { LARGEST_FILE = 1024 * 1024 * 1024 };

/* Stands for both states of a file that holds a key. */
static const char withheld[] = "stet withheld this file from the store, because it holds a key.";

bool files_keep_change(struct store *store, const struct kept_file *file, struct error *err)
{
    struct kept_file kept = *file;
    if (secret_is_among(kept.before.start, kept.before.length) ||
        secret_is_among(kept.after.start, kept.after.length))
        kept.before = kept.after = (struct span){withheld, sizeof withheld - 1};
    return store_keep_change(store, &kept, err);
}

bool files_keep(struct store *store, const char *message_id, int64_t call, const char *path,
                struct span before, struct span after, struct error *err)
{
    const struct kept_file file = {
        .message_id = message_id, .call = call, .path = path, .before = before, .after = after};
    return files_keep_change(store, &file, err);
}

/* What the calls of a stretch of transcript did. */
struct effects {
    struct store *store;
    json_t *changes; /* as store_read_file_changes gives them, in the order of the calls */
    int64_t commands;
};

struct seen_call {
    json_t *message; /* that made it */
    size_t index;
    bool ran_a_command;
    TAILQ_ENTRY(seen_call) link;
};
TAILQ_HEAD(seen_calls, seen_call);

static void seen_calls_free(struct seen_calls *calls)
{
    for (struct seen_call *call = TAILQ_FIRST(calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        json_decref(call->message);
        free(call);
    }
}

/* A content is named by its hash, and a missing file by "". */
static const char *hash_of(const json_t *change, const char *side)
{
    const char *hash = json_get_string(change, side);
    return hash ? hash : "";
}

static void note_not_run(struct seen_calls *calls, const json_t *call_id)
{
    struct seen_call *call;
    TAILQ_FOREACH_REVERSE(call, calls, seen_calls, link) {
        if (json_equal(json_get(json_array_get(json_get(call->message, "toolCalls"), call->index), "id"),
                       call_id)) {
            call->ran_a_command = false;
            return;
        }
    }
}

static bool collect_calls(void *ctx, int64_t position, struct span text)
{
    (void)position;
    struct seen_calls *calls = ctx;
    bool was_not_run =
        span_is(span_member(span_member(span_member(text, "_meta"), "stet"), "notRun"), "true");
    if (!was_not_run && !span_member(text, "toolCalls").start)
        return true;
    json_auto_t *message = json_parse(text.start, text.length, NULL);
    if (was_not_run)
        note_not_run(calls, json_get(message, "toolCallId"));
    json_each(json_get(message, "toolCalls"), i, call) {
        struct seen_call *seen = xmalloc(sizeof *seen);
        *seen =
            (struct seen_call){.message = json_incref(message),
                               .index = i,
                               .ran_a_command = json_member_is(json_get(call, "display"), "kind", "execute")};
        TAILQ_INSERT_TAIL(calls, seen, link);
    }
    return true;
}

static bool gather(struct effects *effects, const char *session, int64_t revision, int64_t position,
                   bool with_children, struct error *err)
{
    CLEANUP(seen_calls_free) struct seen_calls calls = TAILQ_HEAD_INITIALIZER(calls);
    if (!store_scan(effects->store, session, revision, position, collect_calls, &calls, err))
        return false;
    const struct seen_call *call;
    TAILQ_FOREACH(call, &calls, link) {
        json_auto_t *changes = store_read_file_changes(effects->store, message_id(call->message), err);
        if (!changes)
            return false;
        json_each(changes, j, change)
            if (json_get_int(change, "call", 0) == (int64_t)call->index)
                json_array_append(effects->changes, change);
        effects->commands += call->ran_a_command;
        /* Most calls start no session. */
        if (with_children &&
            !gather(effects, history_child_id(message_id(call->message), call->index).text, CURRENT_REVISION,
                    0, false, err) &&
            err->kind != ERR_NOT_FOUND)
            return false;
    }
    return true;
}

/* Joins a step to the route of its file: {from, to, broken}. A gap means that someone else changed the file
 * between two calls, and going all the way would lose that change. */
static void add_step(json_t *routes, const json_t *change, const char *from_side, const char *to_side)
{
    const char *path = json_get_string(change, "path"), *from = hash_of(change, from_side),
               *to = hash_of(change, to_side);
    json_t *route = json_get(routes, path);
    if (!route)
        json_put(routes, path, route = json_pack("{s:s,s:s}", "from", from, "to", from));
    if (!json_member_is(route, "to", from))
        json_put(route, "broken", json_true());
    json_put(route, "to", json_string(to));
}

static bool read_hash(const char *path, struct digest *hash, struct error *err)
{
    AUTO_BUF struct buf content = {0};
    *hash = (struct digest){0};
    if (!file_read(path, LARGEST_FILE, &content, err))
        return err->kind == ERR_SYSTEM && err->number == ENOENT;
    *hash = digest_of(content.data, content.length);
    return true;
}

static bool put_back(struct store *store, const char *path, const char *hash, struct error *err)
{
    if (!*hash)
        return unlink(path) == 0 || fail_errno(err, "Cannot remove it");
    AUTO_BUF struct buf content = {0};
    return store_read_blob(store, hash, &content, err) && file_make_parents(path, 0777, err) &&
           file_replace(path, content.data, content.length, 0666, err);
}

static void follow_route(struct store *store, const char *path, const json_t *route, json_t *report)
{
    struct error why;
    struct digest now;
    struct digest unknown = digest_of(withheld, sizeof withheld - 1);
    bool ok = json_member_is(route, "from", unknown.hex) || json_member_is(route, "to", unknown.hex)
                  ? fail(&why, ERR_INVALID, "it holds a key, so no copy was kept")
                  : read_hash(path, &now, &why);
    if (ok && json_member_is(route, "to", now.hex))
        return;
    if (ok && (json_get(route, "broken") || !json_member_is(route, "from", now.hex)))
        ok = fail(&why, ERR_CONFLICT, "it has changed since");
    if (ok && put_back(store, path, json_get_string(route, "to"), &why))
        json_array_append_new(json_get(report, "restored"), json_text(path));
    else
        json_array_append_new(json_get(report, "skipped"),
                              json_pack("{s:o,s:o}", "path", json_text(path), "reason", json_text(why.text)));
}

json_t *files_follow(struct session *session, int64_t from_revision, bool keep_files, struct error *err)
{
    struct store *store = session_store(session);
    json_auto_t *undone = json_array();
    json_auto_t *redone = json_array();
    struct effects back = {.store = store, .changes = undone}, forth = {.store = store, .changes = redone};
    struct divergence since;
    if (!store_read_divergence(store, session_id(session), from_revision, &since, err) ||
        !gather(&back, session_id(session), from_revision, since.common, true, err) ||
        !gather(&forth, session_id(session), CURRENT_REVISION, since.common, true, err))
        return NULL;

    json_auto_t *routes = json_object();
    for (size_t i = json_array_size(undone); i--;)
        add_step(routes, json_array_get(undone, i), "after", "before");
    json_each(redone, i, change)
        add_step(routes, change, "before", "after");

    json_t *report =
        json_pack("{s:[],s:[],s:I}", "restored", "skipped", "commands", (json_int_t)back.commands);
    const char *path;
    json_t *route;
    json_object_foreach(keep_files ? NULL : routes, path, route)
        follow_route(store, path, route, report);
    return report;
}
