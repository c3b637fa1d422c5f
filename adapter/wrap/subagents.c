#include "wrap/subagents.h"

#include "base/log.h"
#include "turn/prompt.h"
#include "wrap/recorder.h"

struct subagent {
    LIST_ENTRY(subagent) link;
    struct link *root;
    char *agents_id, *title;
    struct id id;    /* of its delegate */
    char *parent_id; /* the root's session, or another delegate */
    bool is_stored;
    struct recorder *recorder;
    json_t *prompt_ids; /* the set of those that are recorded, since a message may be sent again */
    struct retry retry;
};

static struct subagent *find(const struct wrap *wrap, const char *agents_id)
{
    struct subagent *subagent;
    LIST_FOREACH(subagent, &wrap->subagents, link)
        if (str_equal(subagent->agents_id, agents_id))
            break;
    return subagent;
}

struct link *subagents_root(const struct wrap *wrap, const char *agents_id)
{
    const struct subagent *subagent = find(wrap, agents_id);
    return subagent ? subagent->root : NULL;
}

/* Saving */

static bool commit(struct subagent *subagent, const json_t *messages, struct error *err)
{
    const struct session *root = subagent->root->view->session;
    struct session_info seed = {.id = subagent->id.text,
                                .cwd = session_info(root)->cwd,
                                .agent = (char *)inner_name(subagent->root->wrap->inner),
                                .parent = subagent->parent_id,
                                .parent_kind = "delegate"};
    AUTO_SESSION struct session *session = subagent->is_stored
                                               ? session_open(session_store(root), seed.id, err)
                                               : session_create(session_store(root), &seed, err);
    subagent->is_stored |= session != NULL;
    const struct native native = {seed.agent, subagent->agents_id, NATIVE_UNKNOWN_REVISION, NULL};
    struct session_change change = {
        .cause = "reply", .tail = messages, .title = subagent->title, .native = &native};
    json_auto_t *stored = session ? session_commit(session, &change, err) : NULL;
    return stored != NULL;
}

static void save(void *ctx)
{
    struct subagent *subagent = ctx;
    struct error err;
    json_auto_t *messages = recorder_messages(subagent->recorder, NULL, NULL);
    if (!json_array_size(messages))
        return;
    if (commit(subagent, messages, &err)) {
        retry_stop(&subagent->retry);
        recorder_clear(subagent->recorder);
    } else if (!retry_later(&subagent->retry, subagent->root->wrap->server->loop, &err, save, subagent)) {
        log_error("What a subagent said is not saved yet. %s", err.text);
    }
}

void subagents_save(struct link *link)
{
    struct subagent *subagent;
    LIST_FOREACH(subagent, &link->wrap->subagents, link)
        if (subagent->root == link)
            save(subagent);
}

void subagents_end(struct link *link)
{
    subagents_save(link);
    for (struct subagent *subagent = LIST_FIRST(&link->wrap->subagents), *next; subagent; subagent = next) {
        next = LIST_NEXT(subagent, link);
        if (subagent->root != link)
            continue;
        LIST_REMOVE(subagent, link);
        retry_stop(&subagent->retry);
        recorder_free(subagent->recorder);
        json_decref(subagent->prompt_ids);
        free(subagent->agents_id);
        free(subagent->title);
        free(subagent->parent_id);
        free(subagent);
    }
}

/* Recording */

void subagents_announce(struct wrap *wrap, struct link *link, const char *sender, const json_t *update)
{
    const char *agents_id = json_get_string(update, "sessionId");
    struct subagent *parent = find(wrap, sender), *subagent = find(wrap, agents_id);
    if (!agents_id || !(link || parent))
        return;
    if (!subagent) {
        subagent = xmalloc(sizeof *subagent);
        *subagent =
            (struct subagent){.root = link ? link : parent->root,
                              .agents_id = xstrdup(agents_id),
                              .id = id_random(),
                              .parent_id = xstrdup(link ? session_id(link->view->session) : parent->id.text),
                              .recorder = recorder_new(NULL, NULL),
                              .prompt_ids = json_object()};
        LIST_INSERT_HEAD(&wrap->subagents, subagent, link);
    }
    if (json_get_string(update, "title"))
        str_assign(&subagent->title, json_get_string(update, "title"));
    if (json_member_is(json_get(update, "state"), "state", "idle"))
        save(subagent);
}

/* The content of what another session tells the subagent, or NULL. */
static json_t *incoming_content(struct subagent *subagent, const json_t *update)
{
    const char *id = json_get_string(update, "messageId");
    if (json_member_is(update, "sessionUpdate", "user_message_chunk"))
        return json_pack("[O*]", json_get(update, "content"));
    if (!id || json_get(subagent->prompt_ids, id) || !json_array_size(json_get(update, "content")) ||
        !json_member_is(update, "recipientSessionId", subagent->agents_id))
        return NULL;
    json_put(subagent->prompt_ids, id, json_true());
    return json_ref(json_get(update, "content"));
}

static bool ends_last_call(const struct subagent *subagent, const json_t *update)
{
    json_auto_t *running = recorder_running_calls(subagent->recorder);
    return json_get(update, "toolCallId") && json_get(update, "status") && !json_array_size(running);
}

/* There are no drafts here: a save after each prompt and each round of calls bounds what a kill can lose. */
void subagents_take_update(struct wrap *wrap, const char *agents_id, const json_t *update)
{
    struct subagent *subagent = find(wrap, agents_id);
    if (!subagent)
        return;
    json_auto_t *content = incoming_content(subagent, update), *copy = json_deep_copy(update);
    if (content)
        recorder_take_prompt(subagent->recorder, prompt_known_blocks(content));
    else
        recorder_take_update(subagent->recorder, copy);
    if (content || ends_last_call(subagent, update))
        save(subagent);
}
