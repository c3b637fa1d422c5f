/* stet sessions redact */
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "command_line.h"
#include "message/redaction.h"
#include "seeded.h"
#include "store/natives.h"
#include "tool/spill.h"
#include "varied_store.h"

#define SECRET "tok-Zq7xWv/9KjPm2\"Rt5yBn8cXd"
#define REDACT "stet sessions redact <secret"

/* As it stands in a body, in arguments, in base64 and in the index. Each alone would be a trace. */
static const char *const pieces[] = {"Zq7xWv", "zq7xwv", "9KjPm2", "9kjpm2", "Rt5yBn8cXd", "rt5ybn8cxd"};

static void start(void)
{
    command_line_start();
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    must(file_replace("secret", "\xef\xbb\xbf" SECRET "\r\n", strlen(SECRET) + 5, 0600, &the.err));
}

TestSuite(redact, .init = start, .fini = sample_remove, .timeout = 120);

static bool has_trace(const char *bytes, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        if (memmem(bytes, length, pieces[i], strlen(pieces[i])))
            return true;
    return false;
}

static const char *long_file(const char *line)
{
    AUTO_BUF struct buf text = {0};
    for (int i = 0; i < 400; i++)
        buf_printf(&text, "%s\n", i == 200 ? line : digest_of(&i, sizeof i).hex);
    return pooled_text("%s", text.data);
}

static void spread_the_secret(void)
{
    AUTO_BUF struct buf attached = {0};
    base64_append(&attached, long_file(SECRET), strlen(long_file(SECRET)));
    const char *arguments = pooled_text("%s", "{\"command\":\"echo tok-Zq7xWv\\/9KjPm2\\\"Rt5yBn8cXd\"}");
    const char *escaped = pooled_text("%s", "{\"command\":\"echo tok-Zq7xWv/9KjPm2\\u0022Rt5yBn8cXd\"}");
    const json_t *ids = sample_append(pooled(json_pack(
        "[{s:s,s:s},{s:s,s:s,s:s,s:{s:s},s:[{s:s,s:s,s:s},{s:s,s:s,s:s}]},{s:s,s:s,s:s,s:{s:s}},"
        "{s:s,s:[{s:s,s:{s:s,s:s}}]}]",
        "role", "user", "content", "The key is " SECRET ", mind", "role", "assistant", "content", "Noted.",
        "reasoning", "I saw " SECRET, "providerData", "signature", "signed", "toolCalls", "id", "a", "name",
        "shell", "arguments", arguments, "id", "b", "name", "shell", "arguments", escaped, "role", "tool",
        "toolCallId", "a", "content", long_file(SECRET), "_meta", SECRET, SECRET, "role", "user", "content",
        "type", "resource", "resource", "uri", "file:///key", "blob", attached.data)));
    /* The clean version is stored as a difference from the one with the secret. */
    must(sample_keep_file(id_at(ids, 1), 0, "/work/.env", span_of_text(long_file(SECRET)),
                          span_of_text(long_file("clean"))));
    must(store_set_pin(the.store, "s", pooled(json_pack("{s:s}", "system", "Use " SECRET)), &the.err));
    must(session_change_settings(the.session, pooled(json_pack("{s:s}", "systemPrompt", SECRET)), &the.err));
    must(store_put_native(the.store, "s",
                          &(struct native){"other", "n", 0, pooled(json_pack("{s:s}", "title", SECRET))},
                          &the.err));
    session_close(history_fork(the.session, NULL, NULL, &the.err));
    must(pooled(history_rewind(the.session, id_at(ids, 3), "undo", CURRENT_REVISION, &the.err)));

    add_session((struct session_info){.id = "deleted"}, 0, SECRET);
    must(store_delete_session(the.store, "deleted", &the.err));
    AUTO_SESSION struct session *cut = sample_new_session("cut", "/work");
    must(session_add(cut, pooled(message_new(ROLE_USER, pooled_text("%060d " SECRET SECRET, 0))), "test",
                     &the.err));
}

static void expect_no_trace_in_files(const char *pattern)
{
    succeed(pooled_text("cat %s >all 2>/dev/null; test -s all", pattern));
    AUTO_BUF struct buf bytes = bytes_of("all");
    cr_expect_not(has_trace(bytes.data, bytes.length), "in %s", pattern);
}

static void expect_no_trace_in_rows(const char *path)
{
    const char *everything = pooled_encoding(everything_in(path));
    cr_expect_not(has_trace(everything, strlen(everything)), "%s", everything);
    cr_expect(strstr(everything, "[redacted]"));
}

Test(redact, leaves_no_trace_in_the_store_or_its_automatic_backup)
{
    spread_the_secret();
    cr_assert(has_trace(sample_sql("SELECT title FROM sessions WHERE id = 'cut'"),
                        strlen(sample_sql("SELECT title FROM sessions WHERE id = 'cut'"))));
    sample_sql("UPDATE sessions SET created_at = 1");
    succeed("stet backup --automatic");
    must(session_context(the.session, &the.err));
    const int64_t revision = session_info(the.session)->revision;

    succeed(REDACT " --yes");
    cr_expect_not(has_trace(out, strlen(out)), "it printed: %s", out);
    expect_in(out, "4 messages, the title, a copy of /work/.env");
    expect_in(out, "Redacted 5 messages in 3 sessions.");
    expect_no_trace_in_files("data/stet.db*");
    expect_no_trace_in_rows(sample_path());
    expect_no_trace_in_rows(pooled_text("%s-backup", sample_path()));
    expect_text(failed_checks(), "");
    expect_text(
        sample_sql("SELECT count(*) FROM blobs b WHERE base AND NOT EXISTS (SELECT 1 FROM file_changes"
                   " WHERE b.base IN (before, after))"),
        "0");

    /* The session was open all along, with the old text in its memory. */
    must(session_lock(the.session, &the.err));
    const json_t *context = session_context(the.session, &the.err);
    cr_expect_not(has_trace(pooled_encoding(context), strlen(pooled_encoding(context))));
    cr_expect_null(json_get(json_array_get(context, 1), "providerData"),
                   "changed reasoning keeps its signature");
    session_unlock(the.session);
    cr_expect_eq(session_info(the.session)->revision, revision);
    must(history_restore(the.session, 1, "restore", CURRENT_REVISION, &the.err));
    const json_t *blob = json_get(
        json_get(json_array_get(json_get(json_array_last(sample_transcript()), "content"), 0), "resource"),
        "blob");
    AUTO_BUF struct buf decoded = {0};
    base64_append_decoded(&decoded, json_string_value(blob), json_string_length(blob));
    expect_text(decoded.data, long_file("[redacted]"));
    expect_in(succeed("stet sessions search mind"), "[redacted]");
}

Test(redact, names_the_other_backups_that_hold_it)
{
    succeed("stet backup clean.db");
    sample_append(pooled(json_pack("[o]", message_new(ROLE_ASSISTANT, long_file(SECRET)))));
    succeed("stet backup elsewhere.db && stet sessions prune --empty --yes; stet backup "
            "data/stet.db.before-prune-1");
    const json_t *summary = json_array_last(objects_of(REDACT " --yes --json"));
    expect_json(json_get(summary, "backups"),
                pooled_text("['%s.before-prune-1','%s']", sample_path(), scratch_path("elsewhere.db")));
    succeed(REDACT " --yes --db elsewhere.db");
    expect_no_trace_in_rows("elsewhere.db");
}

Test(redact, removes_the_kept_output_that_holds_it)
{
    AUTO_FREE char *folder = spill_folder("s");
    succeed(pooled_text("mkdir -p %s && cp secret %s/with && echo >%s/without && " REDACT " --yes", folder,
                        folder, folder));
    cr_expect_eq(count_files("cache/stet/output/*/with"), 0);
    cr_expect_eq(count_files("cache/stet/output/*/without"), 1);
}

Test(redact, changes_nothing_unless_it_is_told_to_and_no_turn_has_the_text)
{
    sample_append(chat_of(SECRET));
    const char *before = sample_disk_state();
    expect_in(succeed(REDACT " --dry-run"), "1 message, the title");
    expect_refusal(REDACT, 1, "add --yes");
    expect_refusal("echo abc | stet sessions redact --yes", 2, "at least 4 bytes");
    expect_refusal("echo redact | stet sessions redact --yes", 2, "itself");
    expect_refusal("yes | stet sessions redact --yes", 2, "at most");
    expect_refusal("stet sessions redact hunter2", 2, "standard input");
    must(session_lock(the.session, &the.err));
    expect_refusal(REDACT " --yes", 1, "in a turn");
    expect_text(sample_disk_state(), before);
}

Test(redact, says_so_when_the_text_is_where_it_cannot_be_replaced)
{
    session_close(sample_new_session("other", "/work/" SECRET));
    expect_refusal(REDACT " --yes", 1, "an id, a path");
}

Test(redact, any_text_leaves_a_valid_message_that_no_longer_holds_it)
{
    static const char *const awkward[] = {"user",      "text",   "type",    "content",
                                          "assistant", "\",\"a", "a\r\nb c"};
    for (size_t round = 0; round < seeded_rounds(300, 30000); round++) {
        seeded_start(round);
        AUTO_BUF struct buf secret = {0};
        AUTO_BUF struct buf text = {0};
        buf_puts(&secret, SEEDED_PICK(awkward));
        seeded_append_text(&secret, round % 2 * 4);
        struct redaction *redaction = redaction_new((struct span){secret.data, secret.length}, &the.err);
        if (!redaction) {
            cr_assert(memchr(secret.data, 0, secret.length), "round %zu: %s", round, the.err.text);
            continue;
        }
        seeded_append_text(&text, 5);
        buf_add(&text, secret.data, secret.length);
        seeded_append_text(&text, 5);
        json_auto_t *given = json_pack("{s:s,s:o}", "role", "user", "content", json_text_of(&text));
        json_auto_t *message = message_normalize(given, 0, &the.err);
        cr_assert(redaction_apply_to_message(redaction, message), "round %zu", round);
        json_auto_t *valid = message_normalize(message, 0, &the.err);
        cr_assert(valid, "round %zu: %s", round, the.err.text);
        const json_t *left = json_get(json_array_get(json_get(valid, "content"), 0), "text");
        cr_assert_null(memmem(json_string_value(left), json_string_length(left), secret.data, secret.length),
                       "round %zu", round);
        redaction_free(redaction);
    }
}

Test(redact, a_field_named_data_is_spared_only_in_an_image_or_a_sound)
{
    const char *blocks = "[{'type':'text','text':'a','data':{'id':'%s'}},{'type':'image','data':'QUJD'}]";
    struct redaction *redaction = redaction_new((struct span){"QUJD", 4}, &the.err);
    json_t *content = pooled_json(blocks, "QUJD");
    cr_expect(redaction_apply_to_message(redaction, content));
    cr_expect(json_equal(content, pooled_json(blocks, "[redacted]")));
    redaction_free(redaction);
}

Test(redact, reaches_an_attachments_base64_the_id_of_a_call_and_fields_named_like_structure)
{
    const char *key = "Zq7xWv9KjPm2Rt5yBn8cXd00", *noise = noise_of(0, 900);
    sample_append(pooled_json(
        "[{'role':'user','content':[{'type':'resource','resource':{'uri':'file:///k','blob':'AAAA%s'}},"
        "{'type':'text','text':'%s','more':{'status':'%s','type':['%s'],'id':'%s'}}]},"
        "{'role':'assistant','content':'%s','toolCalls':[{'id':'%s','name':'f','arguments':''}]},"
        "{'role':'tool','toolCallId':'%s','content':'%s'}]",
        key, noise, key, key, key, noise, key, key, noise));
    expect_in(succeed(pooled_text("echo %s | stet sessions redact --yes", key)), "Redacted 3 messages");
    expect_no_trace_in_rows(sample_path());
    expect_text(failed_checks(), "");
}

Test(redact, names_the_session_whose_compressed_message_must_keep_it)
{
    sample_append(
        pooled_json("[{'role':'user','content':[{'type':'image','mimeType':'image/png','data':'%s'}]}]",
                    pooled_text("%02000dZq7xWv9KjPm2", 0)));
    expect_refusal("echo Zq7xWv9KjPm2 | stet sessions redact --yes", 1, "Session s still holds");
}

Test(redact, a_delete_takes_the_kept_output_of_delegates_along)
{
    add_session((struct session_info){.id = "child", .parent = "s", .parent_kind = "delegate"}, 0, "a");
    AUTO_FREE char *own = spill_folder("s"), *childs = spill_folder("child");
    succeed(pooled_text("for f in %s %s; do mkdir -p $f; echo >$f/a.log; done; stet sessions delete s", own,
                        childs));
    cr_expect_eq(count_files("cache/stet/output/*"), 0);
}
