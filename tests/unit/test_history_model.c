/* Random changes to a store, held against a model that keeps every revision as a plain list. */
#include <string.h>

#include "hard_history.h"
#include "message/repair.h"
#include "sample_store.h"
#include "seeded.h"
#include "store/search/search.h"

enum { MOST_SESSIONS = 3, STEPS = 40 };

/* Messages are as they were given, plus the id that the store gave them. */
static struct model {
    struct session *session;
    json_t *revisions; /* [[message]] */
    json_t *held;      /* [message] */
    json_t *reactions; /* {id: emoji} */
} models[MOST_SESSIONS];
static size_t model_count, message_count;
static const char *where;

#define check(holds) cr_assert(holds, "%s: %s (%s)", where, #holds, the.err.text)

static void remove_models(void)
{
    while (model_count)
        session_close(models[--model_count].session);
    sample_remove();
}

TestSuite(history_model, .fini = remove_models, .timeout = 1200);

static json_t *live_of(const struct model *model)
{
    return json_array_last(model->revisions);
}

static json_t *head_of(const json_t *messages, size_t count)
{
    json_t *head = pooled(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append(head, json_array_get(messages, i));
    return head;
}

static bool contains(const json_t *messages, const json_t *message)
{
    return json_array_find(messages, "id", message_id(message)) != NULL;
}

static void commit(struct model *model, json_t *live)
{
    if (!json_equal(live, live_of(model)))
        json_array_append(model->revisions, live);
    json_each(live, i, message)
        if (!contains(model->held, message))
            json_array_append(model->held, message);
}

static struct model *add_model(struct session *session)
{
    check(session);
    models[model_count] = (struct model){session, pooled_json("[[]]"), pooled_json("[]"), pooled_json("{}")};
    return &models[model_count++];
}

/* Its last block is a word that no other message has. */
static json_t *new_message(bool is_summary)
{
    json_t *message = pooled(hard_message(is_summary));
    json_array_append_new(json_get(message, "content"),
                          content_text_block(json_sprintf("mark%zu", message_count++)));
    return message;
}

static void add_new_messages(json_t *messages)
{
    for (size_t count = seeded_below(5); count; count--)
        json_array_append(messages, new_message(false));
}

static void take_ids(json_t *messages, json_t *ids)
{
    check(pooled(ids) && json_array_size(ids) == json_array_size(messages));
    json_each(messages, i, message) {
        check(!message_id(message) || str_equal(message_id(message), id_at(ids, i)));
        json_object_set(message, "id", json_array_get(ids, i));
    }
}

/* Steps */

static void append_to(struct model *model, json_t *tail)
{
    take_ids(tail,
             history_append(model->session, tail, (int64_t)json_array_size(model->revisions) - 1, &the.err));
    json_t *live = pooled(json_copy(live_of(model)));
    json_array_extend(live, tail);
    commit(model, live);
}

static void step_append(struct model *model)
{
    json_t *tail = pooled(json_array());
    add_new_messages(tail);
    append_to(model, tail);
}

static json_t *any_of(const json_t *messages)
{
    return json_array_get(messages, seeded_below(json_array_size(messages)));
}

static void step_compact(struct model *model)
{
    json_t *summary = new_message(true);
    if (!seeded_one_in(4))
        json_put(summary, "keepFrom", json_ref(json_get(any_of(live_of(model)), "id")));
    append_to(model, pooled(json_pack("[O]", summary)));
}

static void step_save(struct model *model)
{
    json_t *messages = head_of(live_of(model), seeded_below(json_array_size(live_of(model)) + 1));
    add_new_messages(messages);
    json_t *old = any_of(model->held);
    if (old && message_role(old) != ROLE_SUMMARY && !contains(messages, old))
        json_array_append(messages, old);
    take_ids(messages, history_replace(model->session, messages, MATCH_WHOLE, CURRENT_REVISION, &the.err));
    commit(model, messages);
}

static void step_bad_save(struct model *model)
{
    json_t *messages = pooled(json_array());
    add_new_messages(messages);
    json_array_append(messages, pooled_json("{'role':'summary','content':'','keepFrom':'nowhere'}"));
    check(!history_replace(model->session, messages, MATCH_WHOLE, CURRENT_REVISION, &the.err));
}

static void step_rewind(struct model *model)
{
    size_t at = seeded_below(json_array_size(live_of(model)));
    const json_t *target = json_array_get(live_of(model), at);
    bool done = target && pooled(history_rewind(model->session, message_id(target), "undo", CURRENT_REVISION,
                                                &the.err));
    check(done == (message_role(target) == ROLE_USER));
    if (done)
        commit(model, head_of(live_of(model), at));
}

static void step_restore(struct model *model)
{
    size_t revision = seeded_below(json_array_size(model->revisions));
    check(history_restore(model->session, (int64_t)revision, "restore", CURRENT_REVISION, &the.err));
    commit(model, json_array_get(model->revisions, revision));
}

static void step_fork(struct model *model)
{
    if (model_count == MOST_SESSIONS)
        return;
    size_t count = seeded_below(json_array_size(live_of(model)) + 1);
    const char *before = message_id(json_array_get(live_of(model), count));
    struct model *fork = add_model(history_fork(model->session, NULL, before, &the.err));
    commit(fork, head_of(live_of(model), count));
    json_each(live_of(fork), i, message)
        json_put(fork->reactions, message_id(message),
                 json_ref(json_get(model->reactions, message_id(message))));
}

static void step_react(struct model *model)
{
    const json_t *target = any_of(model->held);
    if (!target)
        return;
    const struct reaction reaction = {message_id(target), "user", seeded_one_in(2) ? "👍" : "👎", 0};
    bool done = pooled(session_react(model->session, &reaction, &the.err)) != NULL;
    check(done == contains(live_of(model), target));
    if (done && json_member_is(model->reactions, reaction.message_id, reaction.emoji))
        json_object_del(model->reactions, reaction.message_id);
    else if (done)
        json_put(model->reactions, reaction.message_id, json_string(reaction.emoji));
}

static void step_delete(struct model *model)
{
    if (model_count == 1)
        return;
    check(session_delete(model->session, &the.err));
    session_close(model->session);
    *model = models[--model_count];
}

static void step_reopen(struct model *unused)
{
    (void)unused;
    const char *ids[MOST_SESSIONS] = {0};
    for (size_t i = 0; i < model_count; i++) {
        ids[i] = pooled_text("%s", session_id(models[i].session));
        session_close(models[i].session);
    }
    store_close(the.store);
    check(the.store = store_open(sample_path(), 0, &the.err));
    for (size_t i = 0; i < model_count; i++)
        check(models[i].session = session_open(the.store, ids[i], &the.err));
}

/* Checks */

static bool same_messages(const json_t *actual, const json_t *expected)
{
    json_each(expected, i, message) {
        const json_t *found = json_array_get(actual, i);
        if (!str_equal(message_id(found), message_id(message)) || !message_equal(found, message))
            return false;
    }
    return json_array_size(actual) == json_array_size(expected);
}

static json_t *model_view_of(const json_t *live)
{
    json_t *view = pooled(json_array()), *summary = NULL;
    json_each(live, i, message)
        summary = message_role(message) == ROLE_SUMMARY ? message : summary;
    json_array_append(view, summary);
    bool is_kept = !summary;
    json_each(live, i, message) {
        is_kept |= message == summary || json_member_is(summary, "keepFrom", message_id(message));
        if (is_kept && message_role(message) != ROLE_SUMMARY && message_is_for(message, "assistant"))
            json_array_append(view, message);
    }
    return view;
}

static void check_views(const struct model *model)
{
    const char *id = session_id(model->session);
    size_t old = seeded_below(json_array_size(model->revisions));
    const json_t *then = json_array_get(model->revisions, old),
                 *audit = view_of(id, VIEW_AUDIT, CURRENT_REVISION);
    check(same_messages(view_of(id, VIEW_TRANSCRIPT, CURRENT_REVISION), live_of(model)));
    check(same_messages(view_of(id, VIEW_MODEL, CURRENT_REVISION), model_view_of(live_of(model))));
    check(same_messages(view_of(id, VIEW_TRANSCRIPT, (int64_t)old), then));
    check(same_messages(view_of(id, VIEW_MODEL, (int64_t)old), model_view_of(then)));
    check(same_messages(audit, model->held));
    json_each(audit, i, message) {
        const json_t *emoji = json_get(json_array_get(json_get(message, "reactions"), 0), "emoji");
        const json_t *expected = json_get(model->reactions, message_id(message));
        check(json_get_bool(message, "live") == contains(live_of(model), message));
        check(emoji == expected || json_equal(emoji, expected));
    }
}

static void check_counters(const struct model *model)
{
    int64_t tokens = 0;
    json_each(model->held, i, message)
        tokens += json_get_int(json_get(message, "usage"), "inputTokens", 0);
    const struct session_info *info = session_info(model->session);
    check(info->revision == (int64_t)json_array_size(model->revisions) - 1);
    check(info->message_count == (int64_t)json_array_size(live_of(model)));
    check(info->input_tokens == tokens);
}

static void check_next_request(const struct model *model)
{
    json_t *context = pooled(json_shallow_copy(session_context(model->session, &the.err)));
    check(same_messages(model_view_of(context), model_view_of(live_of(model))));
    json_array_append_new(context, message_new(ROLE_USER, "go on"));
    const char *problem = request_problem(pooled(repair_afresh(context, NULL, HARD_MODEL)));
    cr_assert_null(problem, "%s: %.800s", where, problem);
}

static void check_search(size_t number)
{
    const char *mark = pooled_text("mark%zu", number);
    json_t *hits =
        pooled(store_search(the.store, &(struct search_query){mark, strlen(mark), NULL, NULL, 9}, &the.err));
    size_t expected = 0;
    for (const struct model *model = models; model < models + model_count; model++) {
        json_each(model->held, i, message) {
            if (!json_member_is(json_array_last(json_get(message, "content")), "text", mark) ||
                message_role(message) > ROLE_TOOL || !message_is_for(message, "user"))
                continue;
            const json_t *hit = json_array_find(hits, "sessionId", session_id(model->session));
            check(json_member_is(hit, "messageId", message_id(message)));
            check(json_get_bool(hit, "live") == contains(live_of(model), message));
            expected++;
        }
    }
    check(hits && json_array_size(hits) == expected);
}

Test(history_model, after_every_random_change_the_views_counters_search_and_next_request_are_right)
{
    static void (*const steps[])(struct model *) = {
        step_append, step_append,  step_append, step_compact, step_save,  step_bad_save, step_rewind,
        step_rewind, step_restore, step_fork,   step_react,   step_react, step_delete,   step_reopen};
    for (size_t round = 0; round < seeded_rounds(5, 500); round++) {
        seeded_start(round);
        message_count = 0;
        must(the.store = store_open(sample_path(), 0, &the.err));
        add_model(sample_new_session(NULL, "/work"));
        for (int step = 0; step < STEPS; step++) {
            where = pooled_text("round %zu, step %d", round, step);
            struct model *changed = &models[seeded_below(model_count)];
            SEEDED_PICK(steps)(changed);
            for (const struct model *model = models; model < models + model_count; model++) {
                check_views(model);
                check_counters(model);
                check_next_request(model);
            }
            for (int i = 0; i < 3; i++)
                check_search(seeded_below(message_count));
            assert_store_is_sound();
        }
        remove_models();
    }
}
