#include "session/files.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/secret.h"
#include "message/message.h"
#include "session/history.h"

int64_t files_root_length(const char *cwd, const char *path)
{
    AUTO_FREE char *root = path_resolve(cwd);
    return root && path_below(root, path) ? (int64_t)strlen(root) : 0;
}

bool files_keep_change(struct store *store, const struct kept_file *file, struct error *err)
{
    struct kept_file kept = *file;
    if (secret_is_among(kept.before.start, kept.before.length) ||
        secret_is_among(kept.after.start, kept.after.length)) {
        kept.before = kept.after = (struct span){0};
        kept.before_mode = kept.after_mode = UNRECORDED_KEY;
    }
    if (!store_begin(store, STORE_WRITE, err))
        return false;
    bool ok = store_keep_change(store, &kept, err);
    AUTO_FREE char *folder = xstrdup(file->path);
    const struct kept_file new_folder = {file->message_id, file->call, folder,
                                         .after_mode = S_IFDIR | ANY_PERMISSIONS, .root = kept.root};
    for (char *slash; ok && (slash = strrchr(folder, '/')) && slash != folder;) {
        *slash = '\0';
        if (access(folder, F_OK) == 0)
            break;
        ok = store_keep_change(store, &new_folder, err);
    }
    return store_end(store, ok, err);
}

static void add_root(struct string_list *roots, const char *folder)
{
    char *real = folder ? path_resolve(folder) : NULL;
    for (size_t i = 0; real && i < roots->count; i++) {
        if (path_below(roots->items[i], real)) {
            free(real);
            return;
        }
    }
    if (real || !roots->count)
        string_list_take(roots, real ? real : xstrdup(folder));
}

struct string_list files_roots(const struct session *session, const char *cwd)
{
    struct string_list roots = {0};
    add_root(&roots, cwd);
    json_each(json_get(session_info(session)->settings, "directories"), i, folder)
        add_root(&roots, json_c_string(folder));
    return roots;
}

#define FIRST_FORCED_CALL (INT64_C(1) << 32)

/* It names the session, since a fork shares the message that it is filed under. */
int64_t files_forced_call(const struct session *session, int64_t revision)
{
    return FIRST_FORCED_CALL * session_info(session)->key + revision;
}

/* Stretches */

/* The changes that are filed under one message, for a range of its calls. */
struct files_source {
    char *message_id;
    int64_t first_call, last_call;
};

struct seen_message {
    char *id;
    json_t *calls; /* or NULL */
};

struct stretch_scan {
    int64_t end;
    struct seen_message *messages;
    size_t count;
    json_t *commands; /* how many of the calls with each id run one */
};

static void stretch_scan_free(struct stretch_scan *scan)
{
    for (size_t i = 0; i < scan->count; i++) {
        free(scan->messages[i].id);
        json_decref(scan->messages[i].calls);
    }
    free(scan->messages);
    json_decref(scan->commands);
}

static json_t *parse_member(struct span message, const char *key)
{
    struct span value = span_member(message, key);
    return value.start ? json_parse(value.start, value.length, NULL) : NULL;
}

static void count_command(json_t *commands, const char *call_id, int step)
{
    const char *key = call_id ? call_id : "";
    const int64_t count = json_get_int(commands, key, 0) + step;
    if (count >= 0)
        json_put(commands, key, json_integer(count));
}

static bool see_message(void *ctx, int64_t position, struct span text)
{
    struct stretch_scan *scan = ctx;
    if (position >= scan->end)
        return false;
    json_auto_t *id = parse_member(text, "id");
    if (!json_c_string(id))
        return true;
    json_t *calls = parse_member(text, "toolCalls");
    scan->messages = xrealloc(scan->messages, (scan->count + 1) * sizeof *scan->messages);
    scan->messages[scan->count++] = (struct seen_message){xstrdup(json_c_string(id)), calls};
    json_each(calls, i, call)
        if (json_member_is(json_get(call, "display"), "kind", "execute"))
            count_command(scan->commands, json_get_string(call, "id"), 1);
    if (span_is(span_member(span_member(span_member(text, "_meta"), "stet"), "notRun"), "true")) {
        json_auto_t *call_id = parse_member(text, "toolCallId");
        count_command(scan->commands, json_c_string(call_id), -1);
    }
    return true;
}

static void add_source(struct files_stretch *stretch, const char *message_id, int64_t first, int64_t last)
{
    stretch->sources = xrealloc(stretch->sources, (stretch->count + 1) * sizeof *stretch->sources);
    stretch->sources[stretch->count++] = (struct files_source){xstrdup(message_id), first, last};
    json_put(stretch->message_ids, message_id, json_true());
}

static bool gather(struct store *store, const char *session, int64_t revision, int64_t first, int64_t end,
                   bool with_children, struct files_stretch *stretch, struct error *err)
{
    CLEANUP(stretch_scan_free) struct stretch_scan scan = {.end = end, .commands = json_object()};
    if (!store_scan(store, session, revision, first, see_message, &scan, err))
        return false;
    for (void *at = json_object_iter(scan.commands); at; at = json_object_iter_next(scan.commands, at))
        stretch->commands += json_integer_value(json_object_iter_value(at));
    for (size_t m = 0; m < scan.count; m++) {
        const char *id = scan.messages[m].id;
        int64_t first_call = INT64_MIN;
        if (!stretch->first_id)
            stretch->first_id = xstrdup(id);
        for (size_t i = 0; with_children && i < json_array_size(scan.messages[m].calls); i++) {
            add_source(stretch, id, first_call, (int64_t)i);
            first_call = (int64_t)i + 1;
            /* Most calls start no session. */
            if (!gather(store, history_child_id(id, i).text, CURRENT_REVISION, 0, INT64_MAX, false, stretch,
                        err) &&
                err->kind != ERR_NOT_FOUND)
                return false;
        }
        add_source(stretch, id, first_call, INT64_MAX);
        str_assign(&stretch->last_id, id);
    }
    return true;
}

bool files_read_stretch(struct session *session, int64_t revision, int64_t first, int64_t end,
                        struct files_stretch *stretch, struct error *err)
{
    files_stretch_free(stretch);
    stretch->message_ids = json_object();
    return gather(session_store(session), session_id(session), revision, first, end, true, stretch, err);
}

void files_stretch_free(struct files_stretch *stretch)
{
    for (size_t i = 0; i < stretch->count; i++)
        free(stretch->sources[i].message_id);
    free(stretch->sources);
    free(stretch->first_id);
    free(stretch->last_id);
    json_decref(stretch->message_ids);
    *stretch = (struct files_stretch){0};
}

/* Routes */

struct file_step {
    struct file_route route;
    int64_t order, call;
};

struct step_list {
    const struct string_list *roots;
    const struct files_source *source; /* that is being read */
    int64_t forced_call;
    bool goes_back, is_review;
    struct file_step *steps;
    size_t count, room;
};

static struct file_version version_of(int64_t mode, const char *hash)
{
    /* Format 1 had no modes, and kept this in place of both contents. */
    static const char withheld[] = "stet withheld this file from the store, because it holds a key.";
    struct file_version version = {.mode = (int)mode};
    if (!mode && hash)
        version.mode = str_equal(hash, digest_of(withheld, sizeof withheld - 1).hex)
                           ? UNRECORDED_KEY
                           : S_IFREG | ANY_PERMISSIONS;
    snprintf(version.hash.hex, sizeof version.hash.hex, "%s", hash ? hash : "");
    return version;
}

static bool is_in_roots(const struct string_list *roots, const char *path)
{
    for (size_t i = 0; i < roots->count; i++)
        if (path_below(roots->items[i], path))
            return true;
    return false;
}

/* A session that is opened in a part of its old folder has not moved. */
static char *relocate(const struct string_list *roots, const struct stored_change *change)
{
    const size_t length = (size_t)change->root;
    const bool has_root = length && length < strlen(change->path) && change->path[length] == '/';
    AUTO_FREE char *old_root = has_root ? xmemdup(change->path, length) : NULL;
    const bool has_moved =
        old_root && !is_in_roots(roots, change->path) && !path_below(old_root, roots->items[0]);
    return has_moved ? path_join(roots->items[0], change->path + length + 1) : xstrdup(change->path);
}

static void add_step(void *ctx, const struct stored_change *change)
{
    struct step_list *list = ctx;
    if (change->call < list->source->first_call || change->call > list->source->last_call ||
        (change->call >= FIRST_FORCED_CALL && change->call != list->forced_call) ||
        (change->call < CALL_WHOLE_TURN && list->is_review))
        return;
    if (list->count == list->room) {
        list->room = 2 * list->room + 16;
        list->steps = xrealloc(list->steps, list->room * sizeof *list->steps);
    }
    const struct file_version before = version_of(change->before_mode, change->before),
                              after = version_of(change->after_mode, change->after);
    const int64_t order = (int64_t)list->count + 1;
    list->steps[list->count++] = (struct file_step){{.path = relocate(list->roots, change),
                                                     .from = list->goes_back ? after : before,
                                                     .to = list->goes_back ? before : after},
                                                    list->goes_back ? -order : order,
                                                    change->call};
}

static bool cannot_come_back(const struct file_route *step)
{
    return step->to.mode == UNRECORDED_INTERRUPTED ||
           (!step->from.mode && step->to.mode < 0 && step->to.mode != UNRECORDED_REPOSITORY);
}

/* As after `gzip` of a huge file, or `mv` of a protected one. The steps from `first` on are in order of call.
 */
static void guard_only_copies(struct step_list *list, size_t first)
{
    for (size_t end = first; first < list->count; first = end) {
        bool has_loss = false;
        for (; end < list->count && list->steps[end].call == list->steps[first].call; end++)
            has_loss |= cannot_come_back(&list->steps[end].route);
        for (size_t i = first; has_loss && i < end; i++)
            list->steps[i].route.may_be_only_copy = !list->steps[i].route.to.mode;
    }
}

static bool add_steps(struct store *store, const struct files_stretch *stretch, struct step_list *list,
                      struct error *err)
{
    for (size_t i = 0; stretch && i < stretch->count; i++) {
        list->source = &stretch->sources[i];
        list->forced_call = stretch->forced_call;
        const size_t first = list->count;
        if (!store_visit_file_changes(store, list->source->message_id, add_step, list, err))
            return false;
        guard_only_copies(list, first);
    }
    return true;
}

static int by_path_then_order(const void *a, const void *b)
{
    const struct file_step *x = a, *y = b;
    const int order = strcmp(x->route.path, y->route.path);
    return order ? order : (x->order > y->order) - (x->order < y->order);
}

static void extend(struct file_route *route, const struct file_step *step)
{
    struct file_version to = step->route.to;
    /* Two that ran side by side, such as a delegate and its parent, may both have seen one change. */
    route->has_gap |=
        step->order < 0 && !version_equal(&route->to, &step->route.from) && !version_equal(&route->to, &to);
    if (to.mode > 0 && to.mode & ANY_PERMISSIONS && version_kind(to.mode) == version_kind(route->to.mode))
        to.mode = route->to.mode;
    route->to = to;
    route->may_be_only_copy |= step->route.may_be_only_copy;
}

/* A background delegate's changes are filed under the call that began it, however late they came. If the
 * steps form one chain in some other order, its two ends are the route. */
static void chain_in_any_order(struct file_route *route, const struct file_step *steps, size_t count)
{
    enum { MOST_STEPS = 64 };
    bool is_led_to[MOST_STEPS] = {0};
    size_t ends = 0, end = 0, start = 0;
    for (size_t i = 0; count <= MOST_STEPS && i < count; i++) {
        size_t next = 0;
        while (next < count &&
               (is_led_to[next] || !version_equal(&steps[i].route.to, &steps[next].route.from)))
            next++;
        if (next < count)
            is_led_to[next] = true;
        else
            ends++, end = i;
    }
    if (ends != 1)
        return;
    while (is_led_to[start])
        start++;
    route->from = steps[start].route.from;
    route->to = steps[end].route.to;
    route->has_gap = false;
}

static bool leaves_its_place(const char *path)
{
    AUTO_FREE char *ended = xasprintf("%s/", path);
    return strstr(ended, "/../") != NULL;
}

bool files_find_routes(struct store *store, const struct files_stretch *undone,
                       const struct files_stretch *done, const struct string_list *roots,
                       struct file_routes *routes, struct error *err)
{
    struct step_list list = {.roots = roots, .goes_back = true, .is_review = !undone};
    bool ok = add_steps(store, undone, &list, err);
    list.goes_back = false;
    ok = ok && add_steps(store, done, &list, err);
    if (list.count)
        qsort(list.steps, list.count, sizeof *list.steps, by_path_then_order);

    files_routes_free(routes);
    routes->items = xmalloc((list.count + 1) * sizeof *routes->items);
    for (size_t i = 0; i < list.count;) {
        const size_t first = i;
        struct file_route route = list.steps[i++].route;
        bool is_in_order = true;
        for (; i < list.count && str_equal(list.steps[i].route.path, route.path); i++) {
            is_in_order &= version_equal(&route.to, &list.steps[i].route.from);
            extend(&route, &list.steps[i]);
            free(list.steps[i].route.path);
        }
        if (!is_in_order)
            chain_in_any_order(&route, list.steps + first, i - first);
        /* An imported session may name any path. */
        route.is_outside = !is_in_roots(roots, route.path) || leaves_its_place(route.path);
        if (version_equal(&route.from, &route.to))
            free(route.path);
        else
            routes->items[routes->count++] = route;
    }
    free(list.steps);
    return ok;
}

static bool find_turn(struct session *session, const char *prompt_id, int64_t *first, int64_t *end,
                      struct error *err)
{
    json_auto_t *newest_first =
        store_read_prompts(session_store(session), session_id(session), INT64_MAX, err);
    json_each(newest_first, i, prompt) {
        *first = json_get_int(prompt, "position", 0);
        if (json_member_is(json_get(prompt, "message"), "id", prompt_id))
            return true;
        *end = *first;
    }
    return newest_first && fail(err, ERR_NOT_FOUND, "The transcript has no prompt %.100s.", prompt_id);
}

bool files_review(struct session *session, const char *cwd, const char *prompt_id, struct file_routes *routes,
                  struct error *err)
{
    int64_t first = 0, end = INT64_MAX;
    AUTO_STRING_LIST struct string_list roots = files_roots(session, cwd);
    CLEANUP(files_stretch_free) struct files_stretch stretch = {0};
    return (!prompt_id || find_turn(session, prompt_id, &first, &end, err)) &&
           files_read_stretch(session, session_info(session)->revision, first, end, &stretch, err) &&
           files_find_routes(session_store(session), NULL, &stretch, &roots, routes, err);
}

void files_routes_free(struct file_routes *routes)
{
    for (size_t i = 0; i < routes->count; i++)
        free(routes->items[i].path);
    free(routes->items);
    *routes = (struct file_routes){0};
}

const char *files_route_obstacle(const struct file_route *route)
{
    AUTO_FREE char *ended = xasprintf("%s/", route->path);
    if (route->is_outside && route->to.mode != UNRECORDED_REPOSITORY)
        return "it is outside the workspace";
    if (route->to.mode < 0 || route->from.mode < 0)
        return version_unrecorded_reason(route->to.mode < 0 ? route->to.mode : route->from.mode);
    return strcasestr(ended, "/.git/") ? "stet never writes in .git" : NULL;
}
