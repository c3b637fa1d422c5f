#include "varied_store.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "seeded.h"
#include "store/maintenance.h"

static json_t *words(enum role role, size_t most)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "word%zu ", seeded_below(100000));
    seeded_append_text(&text, most);
    json_t *message = pooled(message_new(role, NULL));
    json_array_append_new(json_get(message, "content"), content_text_block(json_text_of(&text)));
    return message;
}

static const char *add(struct session *session, json_t *message)
{
    json_t *ids =
        pooled(history_append(session, pooled(json_pack("[O]", message)), CURRENT_REVISION, &the.err));
    must(ids);
    return id_at(ids, 0);
}

static json_t *image(void)
{
    AUTO_BUF struct buf pixels = {0};
    AUTO_BUF struct buf data = {0};
    for (size_t size = 1000 + seeded_below(6000); size; size--)
        buf_putc(&pixels, (char)seeded_below(256));
    base64_append(&data, pixels.data, pixels.length);
    return json_pack("{s:s,s:s,s:s}", "type", "image", "data", data.data, "mimeType", "image/png");
}

void varied_turn(struct session *session)
{
    const char *id = session_id(session);
    json_t *prompt = words(ROLE_USER, 30), *reply = words(ROLE_ASSISTANT, 100);
    bool has_image = seeded_one_in(6), has_call = seeded_one_in(3);
    if (has_image)
        json_array_append_new(json_get(prompt, "content"), image());
    const char *prompt_id = add(session, prompt);
    if (has_image)
        must(store_add_refusals(the.store, id, "test/model", pooled(json_pack("{s:i}", prompt_id, 1)),
                                &the.err));

    json_put(reply, "model", json_string("test/model"));
    json_put(
        reply, "usage",
        json_pack("{s:i,s:i,s:f}", "inputTokens", (int)seeded_below(5000), "outputTokens", 7, "cost", 0.013));
    if (has_call)
        json_put(reply, "toolCalls",
                 json_pack("[{s:s,s:s,s:s}]", "id", "c", "name", "write", "arguments", "{}"));
    const char *reply_id = add(session, reply);
    if (seeded_one_in(5))
        must(pooled(session_react(session, &(struct reaction){reply_id, "user", "👍", 0}, &the.err)));
    if (has_call) {
        struct span before = {seeded_one_in(2) ? prompt_id : NULL, 20}, after = {reply_id, 20};
        must(sample_keep_file(reply_id, 0, "/work/a.c", before, after));
        json_t *result = words(ROLE_TOOL, seeded_one_in(3) ? 5000 : 50);
        json_put(result, "toolCallId", json_string("c"));
        add(session, result);
    }

    int64_t revision = session_info(session)->revision;
    if (seeded_one_in(6)) {
        must(pooled(history_rewind(session, prompt_id, "undo", CURRENT_REVISION, &the.err)));
        if (seeded_one_in(2))
            must(history_restore(session, revision, "redo", CURRENT_REVISION, &the.err));
    } else if (seeded_one_in(8)) {
        json_t *summary = words(ROLE_SUMMARY, 30);
        json_put(summary, "keepFrom", json_string(prompt_id));
        add(session, summary);
    }
}

void varied_fill(size_t turns)
{
    seeded_start(0);
    must(store_begin(the.store, STORE_WRITE, &the.err));
    AUTO_SESSION struct session *other = sample_new_session("other", "/elsewhere");
    AUTO_SESSION struct session *empty = sample_new_session("empty", "/work");
    AUTO_SESSION struct session *fork = NULL;
    struct session_info seed = {
        .id = "delegate", .cwd = "/work", .agent = "stet", .parent = "s", .parent_kind = "delegate"};
    AUTO_SESSION struct session *delegate = session_create(the.store, &seed, &the.err);
    varied_turn(delegate);
    for (size_t turn = 0; turn < turns; turn++) {
        if (turn == turns / 2)
            must(fork = history_fork(the.session, NULL, NULL, &the.err));
        varied_turn(turn % 3 == 0 ? other : turn % 3 == 1 && fork ? fork : the.session);
    }
    must(session_rename(other, "Chosen", strlen("Chosen"), &the.err));
    must(store_set_archived(the.store, "other", true, &the.err));
    must(session_change_settings(empty, pooled(json_pack("{s:s}", "mode", "plan")), &the.err));
    must(store_set_pin(the.store, "s", pooled(json_pack("{s:s}", "system", "Be brief.")), &the.err));
    struct draft_piece piece = {"unfinished", DRAFT_TEXT, {.data = "half a", .length = 6}};
    must(store_add_draft(the.store, "delegate", &piece, 1, &the.err));
    must(store_end(the.store, true, &the.err));
}

/* The last bits of a cost depend on how it was summed: SQLite 3.43 and later make up for rounding. */
static bool describe(void *ctx, const struct session_info *info)
{
    json_put(ctx, info->id,
             json_pack("{s:[s,s,s?,s?,s?,b,b,I,I,I,I,I,I,s,O]}", "row", info->cwd, info->agent, info->title,
                       info->parent, info->parent_kind, info->title_is_fixed, info->archived,
                       info->created_at, info->updated_at, info->revision, info->message_count,
                       info->input_tokens, info->output_tokens, pooled_text("%.9f", info->cost),
                       info->settings));
    return true;
}

static void put(json_t *object, const char *key, json_t *value)
{
    cr_assert_not_null(value, "reading %s: %s", key, the.err.text);
    json_put(object, key, value);
}

static void read_session(struct store *store, const char *id, json_t *session)
{
    struct page_query audit = {.view = VIEW_AUDIT, .revision = CURRENT_REVISION, .limit = INT64_MAX};
    put(session, "audit", store_read_page(store, id, &audit, &the.err));
    put(session, "context", store_read_context(store, id, CURRENT_REVISION, &the.err));
    put(session, "revisions", store_read_revisions(store, id, INT64_MAX, INT64_MAX, &the.err));
    put(session, "reactions", store_read_reactions(store, id, &the.err));
    put(session, "refusals", store_list_refusals(store, id, &the.err));
    put(session, "pin", store_read_pin(store, id, &the.err));
    put(session, "drafts", store_read_drafts(store, id, &the.err));
    json_each(json_get(session, "revisions"), i, revision)
        put(revision, "ids",
            store_read_ids(store, id, json_get_int(revision, "revision", 0),
                           json_get_int(revision, "kept", 0), &the.err));
    json_t *changes = json_array();
    json_each(json_get(json_get(session, "audit"), "messages"), i, message)
        if (json_get(message, "toolCalls"))
            json_array_append_new(changes, store_read_file_changes(store, message_id(message), &the.err));
    put(session, "changes", changes);
}

json_t *everything_in(const char *path)
{
    struct store *store = store_open(path, 1, &the.err);
    must(store);
    json_t *sessions = pooled(json_object()), *session;
    struct session_filter all = {.archived = ARCHIVED_INCLUDE, .with_hidden = true};
    must(store_list_sessions(store, &all, describe, sessions, &the.err));
    const char *id;
    json_object_foreach(sessions, id, session)
        read_session(store, id, session);
    store_close(store);
    return sessions;
}

json_t *messages_in(const json_t *everything)
{
    json_t *messages = pooled(json_object()), *session;
    const char *id;
    json_object_foreach((json_t *)everything, id, session) {
        json_each(json_get(json_get(session, "audit"), "messages"), i, message) {
            json_t *bare = json_shallow_copy(message);
            json_object_del(bare, "live");
            json_object_del(bare, "reactions");
            json_put(messages, message_id(bare), bare);
        }
    }
    return messages;
}

void no_progress(const char *label, int64_t done, int64_t total)
{
    (void)label, (void)done, (void)total;
}

const char *failed_checks(void)
{
    static const char *const names[] = {"integrity", "checksums", "blobs", "counters", "history", "search"};
    json_t *findings = pooled(store_check(the.store, no_progress, &the.err));
    must(findings);
    AUTO_BUF struct buf failed = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_array_find(json_get(findings, "problems"), "check", names[i]))
            buf_printf(&failed, "%s%s", failed.length ? " " : "", names[i]);
    cr_assert_eq(json_get_bool(findings, "ok"), failed.length == 0);
    return pooled_text("%s", buf_text(&failed));
}

struct buf bytes_of(const char *path)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY);
    struct buf bytes = {0};
    for (ssize_t count; (count = read(fd, buf_reserve(&bytes, 65536), 65536)) > 0;)
        buf_advance(&bytes, (size_t)count);
    return bytes;
}

void write_bytes(const char *path, const struct buf *bytes)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    cr_assert(fd >= 0 && file_write_all(fd, bytes->data, bytes->length));
}
