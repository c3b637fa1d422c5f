/* The commands that browse, back up, check and recover, run as a user runs them. */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "command_line.h"
#include "importing.h"
#include "store/txn.h"
#include "varied_store.h"

TestSuite(command_line, .init = command_line_start, .fini = sample_remove, .timeout = 120);

static const char *ids_of(const char *script)
{
    AUTO_BUF struct buf ids = {0};
    const json_t *objects = objects_of(script);
    json_each(objects, i, object)
        if (json_get(object, "sessionId"))
            buf_printf(&ids, "%s%s", i ? " " : "", json_get_string(object, "sessionId"));
    return pooled_text("%s", buf_text(&ids));
}

static void add_three(void)
{
    add_session((struct session_info){.id = "abc-old"}, 400, "ancient xylophonist");
    add_session((struct session_info){.id = "abd-month", .cwd = (char *)scratch_dir(), .agent = "codex"}, 40,
                "monthly report");
    add_session((struct session_info){.id = "ab"}, 1, "fresh report");
}

/* Browsing */

Test(command_line, list_chooses_by_folder_agent_and_age)
{
    add_three();
    add_session((struct session_info){.id = "shelved", .archived = true}, 2, "x");
    expect_text(ids_of("stet sessions list --json"), "ab abd-month abc-old");
    expect_text(ids_of("stet sessions --json list --all --limit 3"), "s ab shelved");
    expect_text(ids_of("stet sessions list --json --archived"), "shelved");
    expect_text(ids_of("stet sessions list --json --cwd ."), "abd-month");
    expect_text(ids_of("stet sessions list --json --cwd /work/"), "ab abc-old");
    expect_text(ids_of("stet sessions list --json --agent codex"), "abd-month");
    succeed("stet sessions list --agent code");
    expect_in(errors, "are named: codex, ");
    expect_text(ids_of("stet sessions list --json --older-than 1Y"), "abc-old");
    expect_text(ids_of("stet sessions list --json --older-than 2w --newer-than '2 months'"), "abd-month");
    expect_text(ids_of("stet sessions list --json --older-than 2001-02-03"), "");
    expect_in(succeed("stet sessions list"), "abd-mont  20");
}

Test(command_line, a_long_list_names_each_session_once_by_a_prefix_that_works)
{
    must(store_begin(the.store, STORE_WRITE, &the.err));
    for (int i = 0; i < 600; i++)
        add_session((struct session_info){.id = (char *)pooled_text("long-common-start-%03d-rest", i)}, 0,
                    "x");
    must(store_end(the.store, true, &the.err));
    cr_expect_eq(
        strtol(succeed("stet sessions list | sed 1d | cut -d' ' -f1 | sort -u | grep -cv rest"), NULL, 10),
        600);
}

Test(command_line, any_unique_prefix_names_a_session)
{
    add_three();
    expect_in(succeed("stet sessions show abc"), "xylophonist");
    expect_in(succeed("stet sessions show ab"), "fresh");
    expect_refusal("stet sessions show a", 1, "ab, abc-old, abd-month");
    expect_refusal("stet sessions show %", 1, "No session's id starts with '%'");
    expect_refusal("stet sessions delete ''", 1, "No session");
}

Test(command_line, show_gives_any_view_of_any_revision)
{
    sample_append(chat_of("one two"));
    json_t *ids = sample_append(chat_of("three four"));
    sample_append(pooled_json("[{'role':'summary','content':'gist','keepFrom':'%s'}]", id_at(ids, 0)));
    must(pooled(history_rewind(the.session, id_at(ids, 0), "undo", CURRENT_REVISION, &the.err)));
    expect_text(texts_of(objects_of("stet sessions show s --json")), "one two");
    expect_text(texts_of(objects_of("stet sessions show s --json --revision 3 --view model")),
                "gist three four");
    expect_text(texts_of(objects_of("stet sessions show s --json --view audit")), "one two three four gist");
    expect_text(succeed("stet sessions show s --json --revision 0"), "");
    expect_in(succeed("stet sessions show s --view audit"), "set aside\nthree\n");
    expect_in(succeed("stet sessions show s --revisions"), "2  undo\n");
    expect_refusal("stet sessions show s --revision 5", 1, "no revision 5");
}

static void fill_session(int count)
{
    AUTO_BUF struct buf words = {0};
    for (int i = 0; i < count; i++)
        buf_printf(&words, "%0200d ", i);
    sample_append(chat_of(words.data));
}

Test(command_line, show_goes_through_a_session_of_many_pages)
{
    fill_session(1200);
    expect_text(texts_of(objects_of("stet sessions show s --json")), texts_of(sample_transcript()));
}

Test(command_line, readers_save_what_a_crash_left_but_leave_a_running_turn_alone)
{
    must(session_lock(the.session, &the.err));
    struct draft_piece piece = {"m", DRAFT_TEXT, {.data = "halfway", .length = 7}};
    must(store_add_draft(the.store, "s", &piece, 1, &the.err));
    expect_text(ids_of("stet sessions search halfway --json"), "");
    session_unlock(the.session);
    expect_text(ids_of("stet sessions search halfway --json"), "s");
    expect_in(succeed("stet sessions show s"), "interrupted\nhalfway");
}

Test(command_line, search_takes_words_as_text)
{
    add_three();
    expect_text(ids_of("stet sessions search REPORT --json"), "ab abd-month");
    expect_text(ids_of("stet sessions search report --json --session abd"), "abd-month");
    expect_text(ids_of("stet sessions search report --json --cwd /work"), "ab");
    expect_text(ids_of("stet sessions search --json -- '-report*' \"'); (\""), "ab abd-month");
    expect_text(ids_of("stet sessions search report OR ancient --json"), "");
}

Test(command_line, rename_sets_a_title_of_one_line)
{
    expect_text(
        json_get_string(json_array_get(objects_of("stet sessions rename s 'New\n' name --json"), 0), "title"),
        "New name");
    expect_text(sample_sql("SELECT title, title_is_fixed FROM sessions"), "New name|1");
}

Test(command_line, stats_count_a_message_that_forks_share_once)
{
    sample_append(pooled_json("[{'role':'user','content':'q'},{'role':'assistant','model':'m',"
                              "'usage':{'inputTokens':100,'outputTokens':10,'cost':0.5}}]"));
    session_close(history_fork(the.session, "/forked", NULL, &the.err));
    json_t *stats = json_array_get(objects_of("stet sessions stats --json"), 0);
    cr_expect_gt(json_get_int(stats, "diskBytes", 0), 0);
    json_object_del(stats, "diskBytes");
    json_object_del(stats, "file");
    expect_json(stats,
                "{'sessions':2,'delegates':0,'messages':2,'inputTokens':100,'outputTokens':10,'cost':0.5,"
                "'models':[{'model':'m','replies':1,'inputTokens':100,'outputTokens':10,'cost':0.5}]}");
    expect_in(succeed("stet sessions stats --cwd /forked"), "Tokens    100 in, 10 out\nCost      $0.50");
    expect_in(succeed("stet sessions stats --agent nobody"), "Messages  0");
}

/* As a Unix tool */

/* What a script writes to a terminal, where `typed` is its input. */
static const char *on_terminal(const char *script, const char *typed)
{
    CLEANUP(fd_close) int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    cr_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    const char *name = ptsname(terminal);
    CLEANUP(fd_close) int held = open(name, O_RDWR | O_NOCTTY);
    cr_assert(file_write_all(terminal, typed, strlen(typed)));
    await(launch(pooled_text("{ %s; echo END; } <%s >%s 2>&1", script, name, name)));
    AUTO_BUF struct buf shown = {0};
    for (ssize_t count;
         !strstr(buf_text(&shown), "END") && (count = read(terminal, buf_reserve(&shown, 512), 512)) > 0;)
        buf_advance(&shown, (size_t)count);
    return pooled_text("%s", buf_text(&shown));
}

Test(command_line, colour_and_bars_are_only_for_a_terminal_that_wants_them)
{
    add_three();
    const char *script = "stet sessions search fresh; stet check";
    expect_in(on_terminal(script, ""), "\033[0;1;31mfresh\033[0m");
    expect_in(on_terminal(script, ""), "%\033[K\r\033[KThe store is sound");
    cr_expect_null(strchr(on_terminal(pooled_text("export NO_COLOR=1; %s", script), ""), '\033'));
    cr_expect_null(strchr(succeed(script), '\033'));
    expect_text(errors, "");
}

Test(command_line, stored_text_cannot_drive_the_terminal)
{
#define NASTY "a\033]0;x\a\xc2\x9bz\x7f\rb"
#define NASTY_JSON "a\\u001b]0;x\\u0007\\u009bz\\u007f\\rb"
    add_session((struct session_info){.id = "n" NASTY,
                                      .cwd = "/" NASTY,
                                      .agent = NASTY,
                                      .title = NASTY,
                                      .parent = NASTY,
                                      .parent_kind = "fork"},
                0,
                "needle"
                " " NASTY);
    sample_append(pooled_json("[{'role':'assistant','content':'needle " NASTY_JSON
                              "','reasoning':'" NASTY_JSON "','model':'" NASTY_JSON
                              "','toolCalls':[{'id':'c','name':'" NASTY_JSON "','arguments':'" NASTY_JSON
                              "'}]}]"));
    const char *all =
        succeed("for json in '' --json; do for command in list 'show n' 'show s' 'search needle' stats"
                " 'prune --cwd /work --dry-run'; do stet sessions $command $json || exit; done; done;"
                " stet sessions delete n");
    cr_expect(!strpbrk(all, "\033\a\r\x7f") && !strstr(all, "\xc2\x9b"), "%s", all);
    expect_text(texts_of(objects_of("stet sessions show s --json")), "needle " NASTY);
}

Test(command_line, a_closed_pipe_ends_quietly_and_a_full_disk_does_not)
{
    fill_session(1200);
    succeed("stet sessions show s | head -n 1; trap '' PIPE; { stet sessions show s; echo $? >code; } | head "
            "-n 1");
    expect_text(errors, "");
    expect_text(text_in("code"), "0\n");
    if (access("/dev/full", W_OK) == 0)
        expect_refusal("stet sessions list >/dev/full", 1, "Cannot write the output");
}

Test(command_line, mistakes_are_named_and_exit_with_2)
{
    expect_refusal("stet sessions lsit", 2, "Did you mean 'list'?");
    expect_refusal("stet search a", 2, "Did you mean 'sessions search'?");
    expect_refusal("stet sessions", 2, "Name a command");
    expect_refusal("stet sessions list --jsno", 2, "Did you mean '--json'?");
    expect_refusal("stet sessions list --limit 0", 2, "--limit");
    expect_refusal("stet sessions show s --view audti", 2, "Did you mean 'audit'?");
    expect_refusal("stet sessions rename s ' '", 2, "new title");
    expect_refusal("stet sessions prune --yes", 2, "Say what to prune");
    expect_refusal("stet sessions prune --yes --cwd ''", 2, "no folder");
    expect_refusal("stet backup", 2, "stet backup FILE");
    static const char *const ages[] = {"6m", "30", "-1d", "1.5d", "2026-02-30", "99999999999999999999y", ""};
    for (size_t i = 0; i < COUNT_OF(ages); i++)
        expect_refusal(pooled_text("stet sessions prune --yes --older-than '%s'", ages[i]), 2,
                       "takes an age");
}

Test(command_line, every_command_has_help_with_examples)
{
    succeed("for command in run setup import export backup check recover sessions 'sessions list' 'sessions "
            "show' 'sessions search'"
            " 'sessions rename' 'sessions delete' 'sessions prune' 'sessions stats'; do"
            " stet $command --help | sed -n '/^Examples/,$p' | grep -q \"stet $command\" || exit; done");
    expect_in(succeed("stet help sessions prune"), "Usage: stet sessions prune");
}

Test(command_line, json_may_come_before_the_command)
{
    add_three();
    expect_text(ids_of("stet --json sessions list --agent codex"), "abd-month");
}

/* Importing */

static void keep_two_foreign_histories(void)
{
    hide_real_histories();
    setenv("CLAUDE_CONFIG_DIR", scratch_path("claude"), 1);
    setenv("CODEX_HOME", scratch_path("codex"), 1);
    scratch_write(
        "claude/projects/a.jsonl",
        "{\"type\":\"user\",\"uuid\":\"u\",\"sessionId\":\"s\",\"message\":{\"content\":\"first\"}}\n");
    scratch_write("codex/sessions/b.json", "[{\"role\":\"user\",\"content\":\"second\"}]");
}

Test(command_line, import_offers_each_usual_place_and_takes_one_line_as_one_answer)
{
    keep_two_foreign_histories();
    cr_expect_null(strstr(on_terminal("stet import", pooled_text("n%100s\nn\n", "y")), "added"));
    const char *shown = on_terminal("stet import", "n\n Yes\n");
    expect_in(shown, "second (1 message)");
    cr_expect_null(strstr(shown, "first"));
}

Test(command_line, import_turns_automatic_imports_on_only_if_the_user_says_yes)
{
    keep_two_foreign_histories();
    expect_in(on_terminal("stet import", "y\ny\nn\n"), "From now on");
    cr_expect_eq(count_files("config/stet/config.json"), 0);
    on_terminal("stet import", "y\ny\ny\n");
    expect_in(text_in("config/stet/config.json"), "\"autoImport\": true");
    cr_expect_null(strstr(on_terminal("stet import", "y\ny\n"), "From now on"));
}

Test(command_line, import_asks_once_about_an_agent_that_has_a_folder_for_each_project)
{
    hide_real_histories();
    scratch_write(".cursor/projects/a/agent-transcripts/1.jsonl", import_fixture("cursor.jsonl"));
    scratch_write(".cursor/projects/b/agent-transcripts/2.jsonl", import_fixture("cursor.jsonl"));
    expect_in(on_terminal("stet import", "y\nn\n"), "2 sessions added");
}

Test(command_line, import_draws_a_bar_for_one_file_and_ends_at_one_ctrl_d)
{
    keep_two_foreign_histories();
    expect_in(on_terminal("stet import claude/projects/a.jsonl", ""), "Importing [");
    expect_in(on_terminal("stet import -", "\x04"), "standard input is empty");
}

Test(command_line, no_command_that_reads_creates_a_store)
{
    setenv("STET_DB", scratch_path("none/stet.db"), 1);
    expect_text(succeed("stet sessions list && stet sessions search x && stet sessions prune --empty"), "");
    expect_in(succeed("stet sessions stats"), "Sessions  0");
    expect_refusal("stet sessions show a", 1, "There is no store");
    expect_refusal("stet check", 1, "There is no store");
    expect_refusal("stet backup b.db", 1, "There is no store");
    expect_refusal("stet recover r.db", 1, "No such file");
    cr_expect_eq(count_files("none") + count_files("?.db*"), 0);
}

/* Deleting */

Test(command_line, delete_takes_all_that_are_named_or_on_a_mistake_none)
{
    add_three();
    expect_refusal("stet sessions delete abc zzz", 1, "'zzz'");
    expect_in(on_terminal("stet sessions delete abc", "n\n"), "Nothing was deleted");
    expect_text(ids_of("stet sessions delete abc abd abc-old --json"), "abc-old abd-month");
    expect_in(on_terminal("stet sessions delete ab", "y\n"), "Deleted ab.");
    expect_text(sample_sql("SELECT id FROM sessions"), "s");
}

Test(command_line, a_session_or_a_delegate_in_a_turn_is_neither_deleted_nor_pruned)
{
    add_session((struct session_info){.id = "helper", .parent = "s", .parent_kind = "delegate"}, 0, "x");
    AUTO_SESSION struct session *helper = session_open(the.store, "helper", &the.err);
    struct session *const busy[] = {the.session, helper};
    for (size_t i = 0; i < COUNT_OF(busy); i++) {
        must(session_lock(busy[i], &the.err));
        expect_refusal("stet sessions delete s", 1, "is in a turn");
        expect_refusal("stet sessions prune --cwd /work --yes", 0, "Kept s");
        expect_text(sample_sql("SELECT count(*) FROM sessions"), "2");
        session_unlock(busy[i]);
    }
    succeed("stet sessions delete s");
    expect_text(sample_sql("SELECT count(*) FROM sessions"), "0");
}

Test(command_line, prune_shows_and_asks_before_it_does_anything)
{
    add_three();
    expect_text(ids_of("stet sessions prune --older-than 30d --dry-run --yes --json"), "abd-month abc-old");
    expect_text(ids_of("stet sessions prune --empty --dry-run --json"), "s");
    expect_refusal("stet sessions prune --older-than 30d", 1, "Nothing was pruned");
    expect_refusal("echo no | stet sessions prune --older-than 30d", 1, "Nothing was pruned");
    expect_refusal("stet sessions prune --older-than 30d --yes --backup out", 1, "never overwritten");
    expect_text(sample_sql("SELECT count(*) FROM sessions"), "4");
    cr_expect_eq(count_files("data/*prune*"), 0);

    expect_in(succeed("echo Y | stet sessions prune --older-than 30d"), "Pruned 2 sessions");
    expect_text(ids_of("stet sessions list --json"), "ab");
    expect_text(ids_of("stet sessions list --json --db data/stet.db.before-prune-*"), "ab abd-month abc-old");
}

Test(command_line, prune_keeps_a_session_that_was_used_while_it_asked)
{
    sample_append(chat_of("old"));
    cr_assert_eq(mkfifo("answer", 0600), 0);
    FILE *prune = launch("stet sessions prune --cwd /work <answer 2>question");
    CLEANUP(fd_close) int answer = open("answer", O_WRONLY);
    while (!strstr(text_in("question"), "[y/N]"))
        usleep(1000);
    sample_append(chat_of("new"));
    cr_assert(file_write_all(answer, "y\n", 2));
    cr_expect_eq(await(prune), 0);
    expect_text(texts_of(sample_transcript()), "old new");
}

Test(command_line, pruned_text_leaves_the_files_and_they_shrink_while_an_editor_has_them_open)
{
    varied_fill(60);
    AUTO_BUF struct buf secrets = {0};
    for (int i = 0; i < 2000; i++)
        buf_printf(&secrets, "%dxylophonist ", i);
    add_session((struct session_info){.id = "old"}, 400, secrets.data);
    for (int turn = 0; turn < 20; turn++)
        varied_turn(the.session);
    const char *count = "cat data/stet.db data/stet.db-wal | grep -ac xylophonist";
    succeed(count);

    json_t *summary =
        json_array_last(objects_of("stet sessions prune --older-than 1y --yes --no-backup --json"));
    cr_expect_lt(json_get_int(summary, "bytesAfter", 0), json_get_int(summary, "bytesBefore", 0) / 2);
    cr_expect(json_get_bool(summary, "wiped"));
    cr_expect_eq(await(launch(count)), 1, "it is on %s lines", out);
    varied_turn(the.session);
    expect_text(failed_checks(), "");
}

Test(command_line, what_a_delete_left_is_wiped_once_no_reader_needs_it)
{
    add_three();
    must(store_begin(the.store, STORE_READ, &the.err));
    sample_sql("SELECT count(*) FROM messages");
    expect_refusal("stet sessions delete abc && stet sessions prune --space-only", 0, "still reading");
    must(store_end(the.store, true, &the.err));
    succeed("stet sessions prune --space-only && ! cat data/stet.db data/stet.db-wal | grep -aq ylophonist");
    expect_text(ids_of("stet sessions search report --json"), "ab abd-month");
}

/* Backup, check and recovery */

Test(command_line, a_backup_is_private_whole_and_never_overwrites)
{
    varied_fill(10);
    CLEANUP(fd_close) int gate = open(pooled_text("%s-lock", sample_path()), O_RDONLY | O_CLOEXEC);
    cr_assert_eq(flock(gate, LOCK_EX), 0, "a writer's turn must not hold it up");
    succeed("umask 0; stet backup \"file:it's.db\"");
    fd_close(&gate);
    struct stat file;
    cr_expect(stat("file:it's.db", &file) == 0 && (file.st_mode & 0777) == 0600);
    cr_expect_eq(count_files("file:*"), 1);
    cr_expect(json_equal(everything_in(scratch_path("file:it's.db")), everything_in(sample_path())));

    expect_refusal("echo mine >taken; stet backup taken", 1, "already exists");
    expect_text(text_in("taken"), "mine\n");
    expect_refusal("ln -s nowhere link; stet backup link", 1, "already exists");
    expect_refusal("stet backup data/stet.db-journal", 1, "for itself");
    expect_refusal("echo old >stale-wal; stet backup stale", 1, "another database");
    expect_refusal("stet backup missing/b.db", 1, "No such file");
}

Test(command_line, a_backup_or_recovery_that_runs_out_of_room_or_is_stopped_leaves_nothing)
{
    varied_fill(60);
    expect_refusal("ulimit -f 200; stet backup new.db", 1, "has space");
    expect_refusal("ulimit -f 200; stet recover new.db", 1, "stet: ");

    CLEANUP(fd_close) int gate = open(pooled_text("%s-lock", sample_path()), O_RDONLY | O_CLOEXEC);
    cr_assert_eq(flock(gate, LOCK_EX), 0);
    succeed("\"$STET\" recover new.db & until [ -e new.db.partial-*/new.db-rows ]; do :; done; kill $!; ! "
            "wait $!");
    cr_expect_eq(count_files("new.db*"), 0);
}

Test(command_line, backups_checks_and_recoveries_during_writes_each_see_one_moment)
{
    varied_fill(20);
    the.store->patience_seconds = STORE_BUSY_SECONDS;
    FILE *commands =
        launch("for n in 1 2 3; do stet backup b$n && stet check --db b$n && stet check &&"
               " stet recover r$n | grep 'No message was lost' && stet sessions prune --space-only"
               " || exit; done");
    while (poll(&(struct pollfd){fileno(commands), POLLIN, 0}, 1, 5) == 0)
        sample_append(chat_of("one pair"));
    cr_expect_eq(await(commands), 0, "%s%s", out, errors);
    expect_text(failed_checks(), "");
}

Test(command_line, check_exits_with_1_on_damage_and_recover_mends_it)
{
    add_three();
    expect_text(succeed("stet backup b.db >/dev/null; stet check"),
                "The store is sound: 4 sessions, 6 messages.\n");
    sample_sql("UPDATE messages SET body = replace(body, 'ancient', 'altered')");
    expect_refusal("stet check", 1, "stet recover");
    expect_in(out, "checksums: Message ");

    expect_in(succeed("stet recover lossy.db"), "Lost 1 message.\n  abc-old  1 kept, 1 missing  ancient\n");
    json_t *report = json_array_get(objects_of("stet recover whole.db --from b.db --json"), 0);
    cr_expect(json_get_int(report, "fromBackup", 0) == 1 && json_get_int(report, "lostMessages", 1) == 0);
    cr_expect_eq(count_files("whole.db*"), 1);
    expect_text(ids_of("stet check --db whole.db >&2 && stet sessions search ancient --db whole.db --json"),
                "abc-old");
    expect_refusal("stet recover \"$STET_DB\"", 1, "already exists");
}

Test(command_line, every_command_names_recover_for_a_store_that_does_not_open)
{
    add_three();
    sample_close();
    AUTO_BUF struct buf damaged = bytes_of(sample_path());
    memset(damaged.data, 0, 100);
    write_bytes(sample_path(), &damaged);
    write_bytes("copy", &damaged);
    static const char *const commands[] = {"sessions list", "sessions prune --empty", "backup b",
                                           "check --json"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        expect_refusal(pooled_text("stet %s", commands[i]), 1, "stet recover");
    expect_in(out, "{\"ok\":false,");
    expect_in(succeed("stet recover new.db && cmp copy \"$STET_DB\""), "No message was lost");
}
