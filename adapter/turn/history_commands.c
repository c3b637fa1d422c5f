/* The commands that move through a session's history. */
#include <inttypes.h>
#include <string.h>

#include "message/message.h"
#include "session/history.h"
#include "turn/command.h"
#include "turn/files/review.h"
#include "turn/history_text.h"
#include "turn/lookup.h"

enum { LISTED_PROMPTS = 30, RECENT_MESSAGES = 50 };

struct move {
    int64_t number; /* -1 when none was given */
    enum restore_manner manner;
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
        else if (move->manner != RESTORE_CAREFULLY && *word == '-')
            return fail(err, ERR_INVALID, "Give only one of --keep-files and --force. Nothing was changed.");
        else if (str_equal(word, "--keep-files"))
            move->manner = RESTORE_NOTHING;
        else if (str_equal(word, "--force"))
            move->manner = RESTORE_BY_FORCE;
        else
            return fail(err, ERR_INVALID,
                        "\"%.60s\" is neither a number nor --keep-files nor --force. Nothing was changed.",
                        word);
    }
    return true;
}

/* For a command that moves by one step only. */
static bool parse_step(const char *argument, struct move *move, struct error *err)
{
    return parse_move(argument, move, err) &&
           (move->number < 0 || fail(err, ERR_INVALID, "This command takes no number. Nothing was changed."));
}

static bool begin_move(struct command_args *args, enum restore_manner manner, struct error *err)
{
    args->restore = (struct restore_request){.session = args->session, .cwd = args->cwd, .manner = manner};
    return restore_begin_move(&args->restore, err);
}

static json_t *read_prompts(const struct command_args *args, int64_t limit, struct error *err)
{
    json_auto_t *prompts =
        store_read_prompts(session_store(args->session), session_id(args->session), limit, err);
    if (prompts && !json_array_size(prompts))
        error_set(err, ERR_INVALID, "This session has no prompt to go back to.");
    return json_array_size(prompts) ? json_incref(prompts) : NULL;
}

/* What a wrapped agent did is known only for its whole turn, so words that steered one lead back to its
 * start. */
static json_t *start_of_turn(const struct command_args *args, const json_t *prompt)
{
    struct error ignored; /* then the prompt itself will do */
    const json_t *message = json_get(prompt, "message");
    const char *first_id = json_c_string(json_get_stet_meta(message, "joins"));
    int64_t position = -1;
    json_auto_t *first = first_id
                             ? store_read_message(session_store(args->session), session_id(args->session),
                                                  first_id, &position, &ignored)
                             : NULL;
    return json_ref(first && position >= 0 ? first : message);
}

static bool go_back(struct command_args *args, const json_t *prompt, const char *cause,
                    enum restore_manner manner, struct error *err)
{
    json_auto_t *message = start_of_turn(args, prompt);
    int64_t revision = session_info(args->session)->revision;
    if (!begin_move(args, manner, err))
        return false;
    json_auto_t *result = history_rewind(args->session, message_id(message), cause, revision, err);
    if (!restore_end_move(&args->restore, result != NULL, err))
        return false;
    int64_t count = json_get_int(result, "count", 0);
    buf_puts(&args->reply, "Went back to before \"");
    history_text_excerpt(&args->reply, message);
    buf_printf(&args->reply, "\". %" PRId64 " message%s set aside; ", count, count == 1 ? " is" : "s are");
    /* A retry saves its prompt at once, after which there is nothing to redo. */
    if (str_equal(cause, "retry"))
        buf_printf(&args->reply, "`/restore %" PRId64 "` reverses this, files included.", revision);
    else
        buf_puts(&args->reply, "/redo reverses this.");
    return true;
}

static bool undo(struct command_args *args, struct error *err)
{
    struct move move;
    if (!parse_move(args->argument, &move, err))
        return false;
    int64_t turns = move.number < 0 ? 1 : move.number;
    if (!turns)
        return fail(err, ERR_INVALID, "/undo takes a number of turns from 1 up.");
    json_auto_t *prompts = read_prompts(args, turns, err);
    if (prompts && (int64_t)json_array_size(prompts) < turns)
        return fail(err, ERR_INVALID, "This session has only %zu turn%s. Nothing was changed.",
                    json_array_size(prompts), str_plural((int64_t)json_array_size(prompts)));
    return prompts && go_back(args, json_array_last(prompts), "undo", move.manner, err);
}

static bool retry(struct command_args *args, struct error *err)
{
    struct move move;
    json_auto_t *prompts = parse_step(args->argument, &move, err) ? read_prompts(args, 1, err) : NULL;
    if (!prompts)
        return false;
    json_auto_t *message = start_of_turn(args, json_array_get(prompts, 0));
    args->prompt = json_ref(json_get(message, "content"));
    return go_back(args, json_array_get(prompts, 0), "retry", move.manner, err);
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

static bool rewind_to(struct command_args *args, struct error *err)
{
    struct move move;
    json_auto_t *prompts = parse_move(args->argument, &move, err) ? read_prompts(args, INT64_MAX, err) : NULL;
    if (!prompts)
        return false;
    if (move.number >= 0) {
        const json_t *prompt = numbered(prompts, move.number, err);
        return prompt && go_back(args, prompt, "rewind", move.manner, err);
    }
    size_t count = json_array_size(prompts);
    buf_puts(&args->reply, "`/rewind N` goes back to before prompt N.\n");
    for (size_t i = count < LISTED_PROMPTS ? count : LISTED_PROMPTS; i--;) {
        buf_printf(&args->reply, "\n%zu. ", count - i);
        history_text_excerpt(&args->reply, json_get(json_array_get(prompts, i), "message"));
    }
    return true;
}

static bool restore_to(struct command_args *args, int64_t revision, const char *cause,
                       enum restore_manner manner, struct error *err)
{
    int64_t from = session_info(args->session)->revision;
    if (!begin_move(args, manner, err))
        return false;
    args->restore.restored_revision = revision;
    if (!restore_end_move(&args->restore, history_restore(args->session, revision, cause, from, err), err))
        return false;
    int64_t count = session_info(args->session)->message_count;
    buf_printf(&args->reply, "Restored revision %" PRId64 ", with %" PRId64 " message%s.", revision, count,
               str_plural(count));
    if (manner == RESTORE_BY_FORCE)
        buf_printf(&args->reply, " `/restore %" PRId64 "` reverses this.", from);
    return true;
}

static bool redo(struct command_args *args, struct error *err)
{
    struct move move;
    int64_t revision;
    return parse_step(args->argument, &move, err) && history_find_redo(args->session, &revision, err) &&
           restore_to(args, revision, "redo", move.manner, err);
}

static bool restore(struct command_args *args, struct error *err)
{
    struct move move;
    if (!parse_move(args->argument, &move, err))
        return false;
    if (move.number < 0)
        return fail(err, ERR_INVALID, "/restore takes a revision's number; /history lists them.");
    return restore_to(args, move.number, "restore", move.manner, err);
}

static bool diff(struct command_args *args, struct error *err)
{
    struct move move;
    if (!parse_move(args->argument, &move, err))
        return false;
    json_auto_t *prompts = move.number < 0 ? NULL : read_prompts(args, INT64_MAX, err);
    const json_t *prompt = prompts ? numbered(prompts, move.number, err) : NULL;
    return (move.number < 0 || prompt) && review_append(&args->reply, args->session, args->cwd,
                                                        message_id(json_get(prompt, "message")), err);
}

static bool history(struct command_args *args, struct error *err)
{
    return history_text_turns(&args->reply, args->session, err);
}

static bool reset(struct command_args *args, struct error *err)
{
    if (*args->argument)
        return fail(err, ERR_INVALID, "/reset takes no words after it. Nothing was changed.");
    json_auto_t *nothing = message_new(ROLE_SUMMARY, NULL);
    json_put(nothing, "display", json_pack("{s:[]}", "entries"));
    buf_printf(&args->reply,
               "The model starts afresh from here. The history stays, and `/restore %" PRId64
               "` reverses this.",
               session_info(args->session)->revision);
    return session_add(args->session, nothing, "reset", err);
}

static bool fork_session(struct command_args *args, struct error *err)
{
    struct move move;
    if (!parse_move(args->argument, &move, err))
        return false;
    json_auto_t *prompts = move.number < 0 ? NULL : read_prompts(args, INT64_MAX, err);
    const json_t *before = prompts ? numbered(prompts, move.number, err) : NULL;
    if (move.number >= 0 && !before)
        return false;
    AUTO_SESSION struct session *fork =
        history_fork(args->session, NULL, message_id(json_get(before, "message")), err);
    if (fork)
        buf_printf(
            &args->reply,
            "Forked as session %s. Open it from your editor's list of sessions; this one goes on as it is.",
            session_id(fork));
    return fork != NULL;
}

static bool title(struct command_args *args, struct error *err)
{
    if (*args->argument && !session_rename(args->session, args->argument, strlen(args->argument), err))
        return false;
    const char *current = session_info(args->session)->title;
    if (current)
        buf_printf(&args->reply, "The title is \"%s\".", current);
    else
        buf_puts(&args->reply, "This session has no title yet.");
    return true;
}

static bool search(struct command_args *args, struct error *err)
{
    const struct lookup_reader reader = {.store = session_store(args->session),
                                         .own_session = session_id(args->session)};
    return lookup_command(&args->reply, reader, args->cwd, args->argument, err);
}

static json_t *read_latest_reply(const struct command_args *args, struct error *err)
{
    struct page_query query = {.revision = CURRENT_REVISION, .limit = RECENT_MESSAGES, .from = PAGE_LATEST};
    json_auto_t *page = store_read_page(session_store(args->session), session_id(args->session), &query, err);
    const json_t *messages = json_get(page, "messages");
    for (size_t i = json_array_size(messages); i--;)
        if (message_role(json_array_get(messages, i)) == ROLE_ASSISTANT &&
            message_is_for(json_array_get(messages, i), "user"))
            return json_ref(json_array_get(messages, i));
    if (page)
        error_set(err, ERR_INVALID, "There is no reply to react to.");
    return NULL;
}

static bool react(struct command_args *args, struct error *err)
{
    size_t length = strcspn(args->argument, " ");
    AUTO_FREE char *emoji = xmemdup(args->argument, length);
    const char *named = args->argument + length + strspn(args->argument + length, " ");
    if (!length)
        return fail(err, ERR_INVALID, "/react takes an emoji. The same one again removes it.");
    json_auto_t *latest = *named ? json_null() : read_latest_reply(args, err);
    struct reaction reaction = {
        .message_id = *named ? named : message_id(latest), .author = "user", .emoji = emoji};
    json_auto_t *reactions = latest ? session_react(args->session, &reaction, err) : NULL;
    if (json_array_find(reactions, "author", "user"))
        buf_printf(&args->reply, "Reacted with %s.", emoji);
    else
        buf_puts(&args->reply, "Your reaction was removed.");
    return reactions != NULL;
}

const struct command history_commands[] = {
    {"undo", "[N] [--keep-files|--force]", "Set the last N turns aside, and put their files back", undo,
     COMMAND_WRITES},
    {"redo", "[--keep-files|--force]", "Reverse the last undo or rewind", redo, COMMAND_WRITES},
    {"retry", "[--keep-files|--force]", "Undo the last turn and send its prompt again", retry,
     COMMAND_WRITES},
    {"rewind", "[N] [--keep-files|--force]", "List the prompts, or go back to before prompt N", rewind_to,
     COMMAND_READS_WITHOUT_ARGUMENT},
    {"diff", "[N]", "Show what this session changed, or what prompt N did", diff, COMMAND_READS},
    {"history", NULL, "List this session's turns and revisions", history, COMMAND_READS},
    {"restore", "N [--keep-files|--force]", "Bring back revision N", restore, COMMAND_WRITES},
    {"reset", NULL, "Give the model a clean context in this session", reset, COMMAND_WRITES},
    {"fork", "[N]", "Copy this session, or its part before prompt N", fork_session, COMMAND_READS},
    {"title", "[text]", "Show or set the title", title, COMMAND_READS},
    {"search", "[--here] words", "Search every session, or this folder's", search, COMMAND_READS},
    {"react", "emoji [message id]", "React to the last reply", react, COMMAND_READS},
    {0},
};
