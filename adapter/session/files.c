#include "session/files.h"

#include <errno.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "message/message.h"

enum { LARGEST_FILE = 1024 * 1024 * 1024 };

/* Stands for both states of a file that holds a key. */
static const char withheld[] = "stet withheld this file from the store, because it holds a key.";

bool files_keep(struct store *store, const char *message_id, int64_t call, const char *path,
                struct span before, struct span after, struct error *err)
{
    if (secret_is_among(before.start, before.length) || secret_is_among(after.start, after.length))
        before = after = (struct span){withheld, sizeof withheld - 1};
    return store_keep_file(store, message_id, call, path, before, after, err);
}

/* A content is named by its hash, and a missing file by "". */
struct plan {
    struct store *store;
    json_t *steps; /* [{path, from, to}], in the order of the calls */
    int64_t commands;
    struct error *err;
    bool failed;
};

static const char *hash_of(const json_t *change, const char *side)
{
    const char *hash = json_get_string(change, side);
    return hash ? hash : "";
}

static void add_changes_of(struct plan *plan, const char *id, json_t *changes)
{
    json_auto_t *found = plan->failed ? NULL : store_read_file_changes(plan->store, id, plan->err);
    plan->failed = !found;
    json_array_extend(changes, found);
}

static bool gather(void *ctx, int64_t position, struct span text)
{
    (void)position;
    struct plan *plan = ctx;
    if (!span_member(text, "toolCalls").start)
        return true;
    json_auto_t *message = json_parse(text.start, text.length, NULL);
    json_each(json_get(message, "toolCalls"), i, call)
        plan->commands += json_member_is(call, "name", "shell") ||
                          json_member_is(json_get(call, "display"), "kind", "execute");
    add_changes_of(plan, message_id(message), plan->steps);
    return !plan->failed;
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

static bool gather_from(struct session *session, int64_t revision, int64_t position, struct plan *plan)
{
    return store_scan(plan->store, session_id(session), revision, position, gather, plan, plan->err) &&
           !plan->failed;
}

json_t *files_follow(struct session *session, int64_t from_revision, bool keep_files, struct error *err)
{
    struct store *store = session_store(session);
    json_auto_t *undone = json_array();
    json_auto_t *redone = json_array();
    struct plan back = {.store = store, .steps = undone, .err = err},
                forth = {.store = store, .steps = redone, .err = err};
    struct divergence since;
    if (!store_read_divergence(store, session_id(session), from_revision, &since, err) ||
        !gather_from(session, from_revision, since.common, &back) ||
        !gather_from(session, CURRENT_REVISION, since.common, &forth))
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
