/* The commands that move through a session's history. */
#include <inttypes.h>
#include <string.h>

#include "agent/command.h"
#include "agent/history_text.h"
#include "message/message.h"
#include "session/files.h"
#include "session/history.h"

enum { LISTED_PROMPTS = 30, LISTED_REVISIONS = 30, RECENT_MESSAGES = 50 };

struct move {
    int64_t number; /* -1 when none was given */
    bool keep_files;
};

static bool parse_move(const char *argument, struct move *move, struct error *err)
{
    *move = (struct move){.number = -1};
    AUTO_FREE char *words = xstrdup(argument);
    for (char *rest, *word = strtok_r(words, " \t\r\n", &rest); word;
         word = strtok_r(NULL, " \t\r\n", &rest)) {
        bool is_number = move->number < 0 && strlen(word) < 10 && !word[strspn(word, "0123456789")];
        if (is_number)
            move->number = strtoll(word, NULL, 10);
        else if (str_equal(word, "--keep-files"))
            move->keep_files = true;
        else
            return fail(err, ERR_INVALID,
                        "\"%.60s\" is neither a number nor --keep-files. Nothing was changed.", word);
    }
    return true;
}

/* For a command that moves by one step only. */
static bool parse_step(const char *argument, struct move *move, struct error *err)
{
    return parse_move(argument, move, err) &&
           (move->number < 0 || fail(err, ERR_INVALID, "This command takes no number. Nothing was changed."));
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* The transcript has moved by now, so a failure here is news for the reply, not a failed command. */
static bool follow_with_files(struct command_call *call, int64_t from_revision, bool keep_files)
{
    struct error err;
    json_auto_t *report = files_follow(call->session, from_revision, keep_files, &err);
    if (!report)
        buf_printf(&call->reply, "\n\nNo file was put back. %s", err.text);
    json_each(json_get(report, "restored"), i, path)
        buf_printf(&call->reply, "%s\n- %s", i ? "" : "\n\nFiles put back:", json_string_value(path));
    json_each(json_get(report, "skipped"), i, file)
        buf_printf(&call->reply, "%s\n- %s (%s)",
                   i ? "" : "\n\nFiles left alone:", json_get_string(file, "path"),
                   json_get_string(file, "reason"));
    int64_t commands = json_get_int(report, "commands", 0);
    if (commands)
        buf_printf(&call->reply, "\n\nThose turns ran %" PRId64 " command%s, whose effects are not undone.",
                   commands, plural(commands));
    return true;
}

static json_t *read_prompts(const struct command_call *call, int64_t limit, struct error *err)
{
    json_auto_t *prompts =
        store_read_prompts(session_store(call->session), session_id(call->session), limit, err);
    if (prompts && !json_array_size(prompts))
        error_set(err, ERR_INVALID, "This session has no prompt to go back to.");
    return json_array_size(prompts) ? json_incref(prompts) : NULL;
}

static bool go_back(struct command_call *call, const json_t *prompt, const char *cause, bool keep_files,
                    struct error *err)
{
    const json_t *message = json_get(prompt, "message");
    int64_t revision = session_info(call->session)->revision;
    json_auto_t *result = history_rewind(call->session, message_id(message), cause, revision, err);
    if (!result)
        return false;
    int64_t count = json_get_int(result, "count", 0);
    buf_puts(&call->reply, "Went back to before \"");
    history_text_excerpt(&call->reply, message);
    buf_printf(&call->reply, "\". %" PRId64 " message%s set aside; %s.", count, count == 1 ? " is" : "s are",
               str_equal(cause, "retry") ? "/history lists the way back" : "/redo reverses this");
    return follow_with_files(call, revision, keep_files);
}

static bool undo(struct command_call *call, struct error *err)
{
    struct move move;
    if (!parse_move(call->argument, &move, err))
        return false;
    int64_t turns = move.number < 0 ? 1 : move.number;
    if (!turns)
        return fail(err, ERR_INVALID, "/undo takes a number of turns from 1 up.");
    json_auto_t *prompts = read_prompts(call, turns, err);
    if (prompts && (int64_t)json_array_size(prompts) < turns)
        return fail(err, ERR_INVALID, "This session has only %zu turn%s. Nothing was changed.",
                    json_array_size(prompts), plural((int64_t)json_array_size(prompts)));
    return prompts && go_back(call, json_array_last(prompts), "undo", move.keep_files, err);
}

static bool retry(struct command_call *call, struct error *err)
{
    struct move move;
    json_auto_t *prompts = parse_step(call->argument, &move, err) ? read_prompts(call, 1, err) : NULL;
    if (!prompts || !go_back(call, json_array_get(prompts, 0), "retry", move.keep_files, err))
        return false;
    call->prompt = json_ref(json_get(json_get(json_array_get(prompts, 0), "message"), "content"));
    return true;
}

/* Prompts are numbered from the first, so that a number keeps its meaning as the session grows. */
static const json_t *numbered(const json_t *newest_first, int64_t number, struct error *err)
{
    size_t count = json_array_size(newest_first);
    if (number >= 1 && (size_t)number <= count)
        return json_array_get(newest_first, count - (size_t)number);
    error_set(err, ERR_INVALID, "The prompts are numbered 1 to %zu; /rewind lists them.", count);
    return NULL;
}

static bool rewind_to(struct command_call *call, struct error *err)
{
    struct move move;
    json_auto_t *prompts = parse_move(call->argument, &move, err) ? read_prompts(call, INT64_MAX, err) : NULL;
    if (!prompts)
        return false;
    if (move.number >= 0) {
        const json_t *prompt = numbered(prompts, move.number, err);
        return prompt && go_back(call, prompt, "rewind", move.keep_files, err);
    }
    size_t count = json_array_size(prompts);
    buf_puts(&call->reply, "`/rewind N` goes back to before prompt N.\n");
    for (size_t i = count < LISTED_PROMPTS ? count : LISTED_PROMPTS; i--;) {
        buf_printf(&call->reply, "\n%zu. ", count - i);
        history_text_excerpt(&call->reply, json_get(json_array_get(prompts, i), "message"));
    }
    return true;
}

static bool restore_to(struct command_call *call, int64_t revision, const char *cause, bool keep_files,
                       struct error *err)
{
    int64_t from = session_info(call->session)->revision;
    if (!history_restore(call->session, revision, cause, from, err))
        return false;
    int64_t count = session_info(call->session)->message_count;
    buf_printf(&call->reply, "Restored revision %" PRId64 ", with %" PRId64 " message%s.", revision, count,
               plural(count));
    return follow_with_files(call, from, keep_files);
}

static bool redo(struct command_call *call, struct error *err)
{
    struct move move;
    int64_t revision;
    return parse_step(call->argument, &move, err) && history_find_redo(call->session, &revision, err) &&
           restore_to(call, revision, "redo", move.keep_files, err);
}

static bool restore(struct command_call *call, struct error *err)
{
    struct move move;
    if (!parse_move(call->argument, &move, err))
        return false;
    if (move.number < 0)
        return fail(err, ERR_INVALID, "/restore takes a revision's number; /history lists them.");
    return restore_to(call, move.number, "restore", move.keep_files, err);
}

static bool history(struct command_call *call, struct error *err)
{
    json_auto_t *revisions = store_read_revisions(session_store(call->session), session_id(call->session),
                                                  INT64_MAX, LISTED_REVISIONS, err);
    buf_puts(&call->reply, json_array_size(revisions)
                               ? "The latest revisions; `/restore N` brings one back.\n"
                               : "Nothing has been saved in this session yet.");
    json_each(revisions, i, revision) {
        int64_t count = json_get_int(revision, "messageCount", 0);
        buf_printf(&call->reply, "\n- %" PRId64 ": %s, %" PRId64 " message%s, %s",
                   json_get_int(revision, "revision", 0), json_get_string(revision, "cause"), count,
                   plural(count), json_get_string(revision, "createdAt"));
    }
    return revisions != NULL;
}

static bool reset(struct command_call *call, struct error *err)
{
    if (*call->argument)
        return fail(err, ERR_INVALID, "/reset takes no words after it. Nothing was changed.");
    json_auto_t *nothing = message_new(ROLE_SUMMARY, NULL);
    json_put(nothing, "display", json_pack("{s:[]}", "entries"));
    buf_printf(&call->reply,
               "The model starts afresh from here. The history stays, and `/restore %" PRId64
               "` reverses this.",
               session_info(call->session)->revision);
    return session_add(call->session, nothing, "reset", err);
}

static bool fork_session(struct command_call *call, struct error *err)
{
    struct move move;
    if (!parse_move(call->argument, &move, err))
        return false;
    json_auto_t *prompts = move.number < 0 ? NULL : read_prompts(call, INT64_MAX, err);
    const json_t *before = prompts ? numbered(prompts, move.number, err) : NULL;
    if (move.number >= 0 && !before)
        return false;
    AUTO_SESSION struct session *fork =
        history_fork(call->session, NULL, message_id(json_get(before, "message")), err);
    if (fork)
        buf_printf(
            &call->reply,
            "Forked as session %s. Open it from your editor's list of sessions; this one goes on as it is.",
            session_id(fork));
    return fork != NULL;
}

static bool title(struct command_call *call, struct error *err)
{
    if (*call->argument && !session_rename(call->session, call->argument, strlen(call->argument), err))
        return false;
    const char *current = session_info(call->session)->title;
    if (current)
        buf_printf(&call->reply, "The title is \"%s\".", current);
    else
        buf_puts(&call->reply, "This session has no title yet.");
    return true;
}

static bool search(struct command_call *call, struct error *err)
{
    size_t first = strcspn(call->argument, " \t\r\n");
    bool here = first == strlen("--here") && str_starts(call->argument, "--here");
    const char *query = call->argument + (here ? first : 0);
    if (!*query)
        return fail(err, ERR_INVALID, "/search takes the words to look for.");
    return history_text_search(&call->reply, call->session, query, here ? call->cwd : NULL, ROLE_USER, err);
}

static json_t *read_latest_reply(const struct command_call *call, struct error *err)
{
    struct page_query query = {.revision = CURRENT_REVISION, .limit = RECENT_MESSAGES, .from = PAGE_LATEST};
    json_auto_t *page = store_read_page(session_store(call->session), session_id(call->session), &query, err);
    const json_t *messages = json_get(page, "messages");
    for (size_t i = json_array_size(messages); i--;)
        if (message_role(json_array_get(messages, i)) == ROLE_ASSISTANT &&
            message_is_for(json_array_get(messages, i), "user"))
            return json_ref(json_array_get(messages, i));
    if (page)
        error_set(err, ERR_INVALID, "There is no reply to react to.");
    return NULL;
}

static bool react(struct command_call *call, struct error *err)
{
    size_t length = strcspn(call->argument, " ");
    AUTO_FREE char *emoji = xmemdup(call->argument, length);
    const char *named = call->argument + length + strspn(call->argument + length, " ");
    if (!length)
        return fail(err, ERR_INVALID, "/react takes an emoji. The same one again removes it.");
    json_auto_t *latest = *named ? json_null() : read_latest_reply(call, err);
    struct reaction reaction = {
        .message_id = *named ? named : message_id(latest), .author = "user", .emoji = emoji};
    json_auto_t *reactions = latest ? session_react(call->session, &reaction, err) : NULL;
    if (json_array_find(reactions, "author", "user"))
        buf_printf(&call->reply, "Reacted with %s.", emoji);
    else
        buf_puts(&call->reply, "Your reaction was removed.");
    return reactions != NULL;
}

const struct command history_commands[] = {
    {"undo", "[N] [--keep-files]", "Set the last N turns aside, and put their files back", undo},
    {"redo", "[--keep-files]", "Reverse the last undo or rewind", redo},
    {"retry", "[--keep-files]", "Undo the last turn and send its prompt again", retry},
    {"rewind", "[N] [--keep-files]", "List the prompts, or go back to before prompt N", rewind_to},
    {"history", NULL, "List this session's revisions", history},
    {"restore", "N [--keep-files]", "Bring back revision N", restore},
    {"reset", NULL, "Give the model a clean context in this session", reset},
    {"fork", "[N]", "Copy this session, or its part before prompt N", fork_session},
    {"title", "[text]", "Show or set the title", title},
    {"search", "[--here] words", "Search every session, or this folder's", search},
    {"react", "emoji [message id]", "React to the last reply", react},
    {0},
};
