/* stet sessions redact */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/input.h"
#include "cli/sessions/sessions.h"
#include "cli/sessions/traces.h"
#include "session/ingest.h"
#include "store/upkeep/batches.h"
#include "store/upkeep/daily_backup.h"
#include "store/upkeep/redact.h"

static const char help[] =
    "Usage: stet sessions redact [--dry-run] [--yes] [--json]\n"
    "\n"
    "Takes back a secret that was pasted. It reads the text from standard input, shows\n"
    "where it stands, asks, and replaces it with [redacted] in every session, leaving no\n"
    "trace in the store or its automatic backup. Whoever has seen it still knows it,\n"
    "such as the model's provider, so revoke a key too.\n"
    "\n"
    "Options:\n"
    "  --dry-run    only show where it stands\n"
    "  --yes        do not ask\n"
    "  --json       print one object a session, then a summary\n"
    "\n"
    "Examples:\n"
    "  stet sessions redact                 type or paste it, unseen\n"
    "  stet sessions redact --yes < id_rsa\n";

struct redact_command {
    bool dry_run, yes, json;
    struct redaction *redaction;
    struct store *store;
};

static void redact_free(struct redact_command *command)
{
    redaction_free(command->redaction);
    store_close(command->store);
}

static struct redaction *read_secret(struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (isatty(STDIN_FILENO))
        console_note("Paste the text, which is not shown. Then press Enter and Ctrl-D.");
    input_hide(true);
    const bool is_read = input_read_all(&text, 2 * REDACTION_LONGEST, err) && input_decode_text(&text, err);
    input_hide(false);
    struct span trimmed = {buf_text(&text), text.length};
    for (; trimmed.length && strchr(" \t\r\n", *trimmed.start) && *trimmed.start; trimmed.length--)
        trimmed.start++;
    while (trimmed.length && trimmed.start[trimmed.length - 1] &&
           strchr(" \t\r\n", trimmed.start[trimmed.length - 1]))
        trimmed.length--;
    return is_read ? redaction_new(trimmed, err) : NULL;
}

static void print_place(const struct redact_command *command, const json_t *place)
{
    struct error ignored;
    CLEANUP(session_info_free) struct session_info info = {0};
    if (!store_read_session(command->store, json_get_string(place, "sessionId"), &info, &ignored))
        return;
    AUTO_BUF struct buf title = {0};
    buf_puts(&title, info.title ? info.title : "");
    redaction_apply(command->redaction, &title);
    str_assign(&info.title, buf_text(&title));
    sessions_print(command->store, &info, false);

    AUTO_BUF struct buf where = {0};
    const size_t messages = json_array_size(json_get(place, "messageIds"));
    if (messages)
        buf_printf(&where, ", %s", console_count((int64_t)messages, "message").text);
    if (json_get_bool(place, "title"))
        buf_puts(&where, ", the title");
    json_each(json_get(place, "files"), i, path)
        buf_printf(&where, ", a copy of %s", json_string_value(path));
    if (json_get_bool(place, "other"))
        buf_puts(&where, ", its instructions, settings or unfinished reply");
    console_printf("    in%s\n", buf_text(&where) + 1);
}

static void print_places(const struct redact_command *command, const json_t *found)
{
    json_each(json_get(found, "sessions"), i, place) {
        if (!command->json && !i)
            sessions_print_heading();
        if (command->json)
            console_json(place);
        else
            print_place(command, place);
    }
    if (!json_array_size(json_get(found, "sessions")))
        console_note("No session holds that text. What was deleted may have left traces of it.");
    if (json_get_int(found, "damaged", 0))
        console_note("%s could not be searched, being damaged; run `stet recover`, and then this again.",
                     console_count(json_get_int(found, "damaged", 0), "row").text);
}

/* A turn that is running has the text in its memory, and would store it again. */
static json_t *rewrite_rows(const struct redact_command *command, const json_t *places, struct error *err)
{
    AUTO_FREE struct session **sessions = xzalloc((json_array_size(places) + 1) * sizeof(struct session *));
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(places); i++) {
        const char *id = json_get_string(json_array_get(places, i), "sessionId");
        sessions[i] = session_open(command->store, id, err);
        if (!(sessions[i] && session_lock(sessions[i], err)) && err->kind != ERR_NOT_FOUND)
            ok = fail(err, err->kind, "Nothing was redacted, because of session %.40s. %s", id, err->text);
    }
    json_t *done = ok ? store_redact_text(command->store, command->redaction, console_progress, err) : NULL;
    for (size_t i = 0; i < json_array_size(places); i++)
        session_close(sessions[i]);
    return done;
}

/* The backup's lock comes first: one that is being written holds the old text, and keeps the log in use. */
static bool wipe(const struct redact_command *command, bool *is_final, struct error *err)
{
    CLEANUP(fd_close) int lock = daily_backup_lock(command->store, true, err);
    if (lock < 0 || !store_reclaim(command->store, is_final, err))
        return fail(err, err->kind, "The text is replaced, but traces of it are left; run this again. %s",
                    err->text);
    AUTO_FREE char *backup = daily_backup_path(store_path(command->store));
    if (access(backup, F_OK) == 0 && !daily_backup_refresh(command->store, lock, err))
        console_note("The automatic backup could not be refreshed. %s", err->text);
    return traces_remove_output(command->redaction, err);
}

static void print_outcome(const struct redact_command *command, const json_t *done, bool is_wiped,
                          const struct string_list *backups)
{
    const json_int_t sessions = (json_int_t)json_array_size(json_get(done, "sessions")),
                     messages = json_get_int(done, "messages", 0);
    json_auto_t *summary = json_pack("{s:I,s:I,s:b,s:[]}", "sessions", sessions, "messages", messages,
                                     "wiped", is_wiped, "backups");
    if (!command->json)
        console_printf("Redacted %s in %s.\n", console_count(messages, "message").text,
                       console_count(sessions, "session").text);
    for (size_t i = 0; i < backups->count; i++) {
        json_array_append_new(json_get(summary, "backups"), json_text(backups->items[i]));
        if (!command->json)
            console_printf("The backup %s still holds the text: remove it when you can.\n",
                           backups->items[i]);
    }
    if (command->json)
        console_json(summary);
}

static bool carry_out(struct redact_command *command, const json_t *found, struct error *err)
{
    bool is_final = false;
    json_auto_t *done = rewrite_rows(command, json_get(found, "sessions"), err);
    if (!done || !wipe(command, &is_final, err))
        return false;
    AUTO_FREE char *path = xstrdup(store_path(command->store)), *automatic = daily_backup_path(path);
    cli_close_store(&command->store);
    const char *holder = NULL;
    json_each(json_get(done, "sessions"), i, place)
        holder = json_get_bool(place, "stays") ? json_get_string(place, "sessionId") : holder;
    const bool is_left = holder || traces_are_in_store(command->redaction, path);
    AUTO_STRING_LIST struct string_list backups = {0};
    traces_find_backups(command->redaction, path, &backups);
    print_outcome(command, done, is_final && !is_left, &backups);
    if (!is_final)
        return fail(err, ERR_STORE_BUSY,
                    "Another process is still reading the old pages; when it has ended, run this again.");
    if (holder)
        return fail(
            err, ERR_STORAGE,
            "Session %.100s still holds the text where it cannot be replaced: in a message's id, in the "
            "name or type of a field, or in an image. Delete that session, and run this again.",
            holder);
    if (is_left)
        return fail(
            err, ERR_STORAGE,
            "The store still holds the text where it cannot be replaced: in an id, a path or a damaged row. "
            "Delete that session, and run this again.");
    return !string_list_has(&backups, automatic) ||
           fail(err, ERR_STORAGE, "The automatic backup still holds the text.");
}

static bool run(struct redact_command *command, struct error *err)
{
    /* A crash may have left what a command changed in a journal beside the store. */
    json_auto_t *found = ingest_all(command->store, err)
                             ? store_find_text(command->store, command->redaction, console_progress, err)
                             : NULL;
    if (!found)
        return false;
    print_places(command, found);
    if (command->dry_run)
        return true;
    sessions_warn_of_rewrite(command->store);
    const bool has_places = json_array_size(json_get(found, "sessions"));
    if (!command->yes &&
        !(isatty(STDIN_FILENO) &&
          console_confirm(has_places ? "Replace it with [redacted], for good?" : "Wipe any traces?")))
        return fail(err, ERR_CANCELLED, "Nothing was redacted. In a script, add --yes.");
    return store_sweep(command->store, console_progress, err) && carry_out(command, found, err);
}

enum exit_code sessions_redact(struct invocation *args)
{
    CLEANUP(redact_free) struct redact_command command = {0};
    const struct option_spec options[] = {{"--dry-run", NULL, &command.dry_run},
                                          {"--yes", NULL, &command.yes},
                                          {"--json", NULL, &command.json},
                                          {0}};
    cli_parse(args, options, help);
    if (args->argc)
        return cli_usage(
            "The text comes from standard input, where other users and your shell's history do not see it.");
    struct error err;
    command.redaction = read_secret(&err);
    if (!command.redaction)
        return cli_usage("%s", err.text);
    command.store = sessions_open_store(args, &err);
    return console_finish(command.store && run(&command, &err), &err);
}
