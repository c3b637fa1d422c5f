/* stet's own export, moved between two stores, and the two for people to read. */
#include "importing.h"
#include "seeded.h"

TestSuite(export, .init = sample_open, .fini = importing_end);

static const char *transfer(struct store *from, struct store *to, const char *id)
{
    return import_into(to, scratch_write("sent.jsonl", exported(from, id, export_jsonl)));
}

static void say(struct store *store, const char *id, const char *words)
{
    AUTO_SESSION struct session *session = session_open(store, id, &the.err);
    must(session && pooled(history_append(session, chat_of(words), CURRENT_REVISION, &the.err)));
}

static const char *transcript_of(const char *id)
{
    return texts_of(view_of(id, VIEW_TRANSCRIPT, CURRENT_REVISION));
}

static void make_a_session_with_everything(void)
{
    json_t *ids = sample_append(pooled_json("[{'role':'user','content':[{'type':'text','text':'a\\u0000b'},{'"
                                            "type':'image','mimeType':'image/png','data':'%02000d'}]},"
                                            "{'id':'x','role':'assistant','toolCalls':[{'id':'c','name':'"
                                            "write','arguments':'{'}],'usage':{'cost':0.1},"
                                            "'providerData':[1.0,1e-7]},{'role':'summary','content':'gist','"
                                            "keepFrom':'x'},{'role':'user','content':'late'}]",
                                            0));
    must(sample_keep_file(id_at(ids, 1), 0, "/new", (struct span){0}, (struct span){"\xff\0", 2}));
    must(sample_keep_file(id_at(ids, 1), 0, "/empty", (struct span){"", 0}, (struct span){"\xff\0", 2}));
    must(store_keep_change(
        the.store, &(struct kept_file){id_at(ids, 1), -1, "/work/folder", .after_mode = 040755, .root = 5},
        &the.err));
    must(pooled(store_react(the.store, "s", &(struct reaction){id_at(ids, 3), "user", "👍", 1234}, &the.err)));
    must(store_add_refusals(the.store, "s", "test/model", pooled_json("{'%s':1}", id_at(ids, 0)), &the.err));
    must(pooled(history_rewind(the.session, id_at(ids, 0), "undo", CURRENT_REVISION, &the.err)));
    must(history_restore(the.session, 1, "redo", CURRENT_REVISION, &the.err));
    must(pooled(history_rewind(the.session, id_at(ids, 3), "undo", CURRENT_REVISION, &the.err)));
    must(store_set_pin(the.store, "s", pooled_json("{'system':'Be brief.'}"), &the.err));
    must(store_change_settings(the.store, "s", pooled_json("{'mode':'plan'}"), &the.err));
    must(store_set_title(the.store, "s", "Mine", true, &the.err) &&
         store_set_archived(the.store, "s", true, &the.err));
    must(store_note_compaction_failure(the.store, "s", true, 99, &the.err));
    struct session_info delegate = {
        .id = "d", .cwd = "/", .agent = "stet", .parent = "s", .parent_kind = "delegate"};
    must(store_create_session(the.store, &delegate, &the.err));
    say(the.store, "d", "task");
}

Test(export, every_row_of_a_session_and_its_delegate_comes_back)
{
    make_a_session_with_everything();
    const char *sql =
        "SELECT id, cwd, title, title_is_fixed, agent, parent, parent_kind, archived, created_at, updated_at,"
        " revision, held_count, cost, compaction_failures, cooldown_until, pin > 0, settings FROM "
        "sessions;"
        "SELECT number, cause, time, kept, message_count FROM revisions; SELECT id, checksum FROM messages;"
        "SELECT position, added_in, removed_in, context_from FROM entries; SELECT hash FROM blobs ORDER BY "
        "hash;"
        "SELECT path, call, before IS NULL, after_mode, root FROM file_changes; SELECT emoji, time FROM "
        "reactions; SELECT kinds FROM "
        "refusals";
    const char *rows = sample_sql(sql), *text = exported(the.store, "s", export_jsonl);
    must(store_delete_session(the.store, "s", &the.err));

    expect_text(import_text(text), "added added");
    expect_text(sample_sql(sql), rows);
    expect_text(exported(the.store, "s", export_jsonl), text);
    const char *before = sample_disk_state();
    expect_text(import_text(text), "unchanged unchanged");
    expect_text(sample_disk_state(), before);
    assert_store_is_sound();
}

static void change_at_random(void)
{
    must(session_refresh(the.session, &the.err));
    const struct session_info *info = session_info(the.session);
    AUTO_BUF struct buf text = {0};
    seeded_append_text(&text, 6);
    json_t *tail = pooled(json_pack("[{s:s,s:o}]", "role", "user", "content", json_text_of(&text)));
    if (seeded_one_in(8))
        session_close(history_fork(the.session, NULL, NULL, &the.err));
    else if (seeded_one_in(4))
        must(history_restore(the.session, (int64_t)seeded_below((size_t)info->revision + 1), "restore",
                             CURRENT_REVISION, &the.err));
    else
        must(pooled(save_session(the.session, seeded_one_in(4) ? info->message_count / 2 : KEEP_ALL, tail,
                                 "save", &the.err)));
}

Test(export, a_store_that_is_sent_now_and_then_always_exports_the_same_bytes_on_both_sides)
{
    for (size_t round = 0; round < seeded_rounds(20, 150); round++) {
        seeded_start(round);
        for (size_t changes = seeded_below(5); changes; changes--)
            change_at_random();
        cr_assert_null(strstr(transfer(the.store, other_store(), NULL), "forked"));
        cr_assert_str_eq(exported(other_store(), NULL, export_jsonl), exported(the.store, NULL, export_jsonl),
                         "round %zu", round);
    }
}

Test(export, a_time_before_1970_does_not_keep_a_session_from_travelling_unchanged)
{
    say(the.store, "s", "a");
    sample_sql("UPDATE sessions SET updated_at = 1000");
    char *text = (char *)exported(the.store, "s", export_jsonl);
    strstr(text, "1970-01-01T00:00:01")[1] = '0';
    must(store_delete_session(the.store, "s", &the.err));
    expect_text(import_text(text), "added");
    transfer(the.store, other_store(), "s");
    expect_text(exported(other_store(), "s", export_jsonl), exported(the.store, "s", export_jsonl));
}

Test(export, a_longer_copy_extends_and_a_shorter_one_adds_nothing)
{
    say(the.store, "s", "a b");
    const char *shorter = exported(the.store, "s", export_jsonl);
    transfer(the.store, other_store(), "s");
    say(other_store(), "s", "c d");
    must(store_set_title(the.store, "s", "Mine", true, &the.err));
    expect_text(transfer(other_store(), the.store, "s"), "extended");
    expect_text(import_text(shorter), "unchanged");
    expect_text(transcript_of("s"), "a b c d");
    expect_text(sample_sql("SELECT title FROM sessions"), "Mine");
}

Test(export, a_copy_that_diverged_forks_once_however_often_it_travels)
{
    say(the.store, "s", "a");
    transfer(the.store, other_store(), "s");
    say(the.store, "s", "here");
    say(other_store(), "s", "there");
    expect_text(transfer(other_store(), the.store, NULL), "forked");
    const char *fork = imported_id(0);
    say(the.store, "s", "more");
    say(other_store(), "s", "further");
    expect_text(transfer(other_store(), the.store, NULL), "extended");
    for (int trip = 0; trip < 3; trip++) {
        transfer(the.store, other_store(), NULL);
        transfer(other_store(), the.store, NULL);
    }
    expect_text(sample_sql("SELECT id, parent_kind = 'import' FROM sessions WHERE id != 's'"),
                pooled_text("%s|1", fork));
    expect_text(transcript_of("s"), "a here more");
    expect_text(transcript_of(fork), "a there further");
    say(the.store, fork, "mine");
    expect_text(transfer(other_store(), the.store, "s"), "unchanged");
    assert_store_is_sound();
}

Test(export, a_message_whose_id_is_stored_with_other_words_gets_a_new_one)
{
    const char *id = id_at(sample_append(chat_of("ours")), 0);
    AUTO_BUF struct buf file = {0};
    json_t *records =
        pooled_json("[{'type':'stet','version':1},{'type':'session','id':'t','cwd':'/','agent':'stet'},"
                    "{'type':'message','position':0,'message':{'id':'%s','role':'user','content':'theirs'}},"
                    "{'type':'message','position':1,'message':{'id':'g','role':'summary','content':'gist','"
                    "keepFrom':'%s'}}]",
                    id, id);
    json_each(records, i, record) {
        json_append(&file, record);
        buf_putc(&file, '\n');
    }
    expect_text(import_text(file.data), "added");
    expect_text(import_text(file.data), "unchanged");
    expect_text(transcript_of("s"), "ours");
    expect_text(texts_of(view_of("t", VIEW_MODEL, CURRENT_REVISION)), "gist theirs");
}

Test(export, a_cut_file_gives_what_it_has_and_the_whole_one_then_completes_it)
{
    say(the.store, "s", "a b c");
    const char *whole = exported(the.store, "s", export_jsonl);
    must(store_delete_session(the.store, "s", &the.err));
    expect_text(import_text(pooled_text("%.*s", (int)strlen(whole) - 9, whole)), "skipped:6 skipped:0 added");
    expect_text(transcript_of("s"), "a b");
    expect_text(import_text(whole), "extended");
    expect_text(import_text(whole), "unchanged");
    expect_text(transcript_of("s"), "a b c");
}

Test(export, damage_is_reported_after_all_the_rest_is_written)
{
    static const char *const damages[] = {
        "UPDATE blobs SET data = x'00', packed = NULL WHERE length(data) = 2",
        "DELETE FROM file_changes; UPDATE messages SET checksum = 0 WHERE role = 'summary'"};
    make_a_session_with_everything();
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        AUTO_BUF struct buf out = {0};
        const struct export_output output = {collect_export, &out};
        sample_sql(damages[i]);
        expect_failure(export_jsonl(the.store, "s", &output, &the.err), ERR_STORAGE);
        cr_expect(strstr(buf_text(&out), "\"task\""));
    }
}

Test(export, a_reply_that_a_crash_left_as_a_draft_is_in_every_format)
{
    exporter *const formats[] = {export_jsonl, export_markdown, export_html};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        AUTO_BUF struct buf text = {0};
        buf_printf(&text, "half%zu", i);
        must(
            store_add_draft(the.store, "s", &(struct draft_piece){text.data, DRAFT_TEXT, text}, 1, &the.err));
        cr_expect(strstr(exported(the.store, "s", formats[i]), text.data));
    }
}

static void say_everywhere(const char *text)
{
    sample_append(pooled_json(
        "[{'role':'user','content':[{'type':'text','text':'%1$s'},{'type':'image','mimeType':'image/"
        "svg+xml','data':'AAAA'},"
        "{'type':'image','mimeType':'image/"
        "png','data':'%1$s'},{'type':'resource_link','uri':'%1$s','name':'%1$s'}]},"
        "{'role':'user','content':'hidden','audience':['assistant']},"
        "{'role':'assistant','reasoning':'%1$s','model':'%1$s','toolCalls':[{'id':'c','name':'%1$s','"
        "arguments':'%1$s'},"
        "{'id':'d','display':{'title':'%1$s','entries':[{'content':'%1$s','priority':'low','status':'pending'"
        "}]}}]},"
        "{'role':'tool','toolCallId':'c','content':'%1$s','display':{'content':[{'type':'diff','path':'%1$s',"
        "'oldText':'old\\n','newText':'%1$s'}]}}]",
        text));
}

Test(export, stored_text_is_never_markup_in_the_page)
{
    say_everywhere("\\u0022><script>`<script>`**<script>**\\u001b");
    const char *page = exported(the.store, "s", export_html);
    cr_expect_null(strstr(page, "<script"));
    cr_expect_null(strstr(page, "<img"));
    cr_expect_null(strstr(page, "\x1b"));
    cr_expect_null(strstr(strstr(page, "<main>"), "hidden"));
    cr_expect(strstr(page, "default-src 'none'"));
    cr_expect(strstr(page, "<del>-old</del><ins>+&#34;&#62;&#60;script&#62;"));
    cr_expect(strstr(page, "<span class=status>no result</span>"));
}

static const char *rendered(const char *markdown)
{
    sample_save(pooled(json_pack("[{s:s,s:s}]", "role", "assistant", "content", markdown)));
    const char *start =
        strstr(exported(the.store, "s", export_html), "<div class=prose>") + strlen("<div class=prose>");
    AUTO_BUF struct buf html = {0};
    for (const char *end = strstr(start, "</div>"); start < end; start++)
        buf_add(&html, start, *start != '\n');
    return pooled_text("%s", buf_text(&html));
}

Test(export, the_page_renders_tables_lists_links_and_headings)
{
    expect_text(rendered("| a |\n|--:|\n| `b` |"),
                "<table><thead><tr><th align=\"right\">a</th></tr></thead><tbody><tr><td "
                "align=\"right\"><code>b</code></td></tr></tbody></table>");
    expect_text(rendered("# Plan\n1. ~2 s, ~3 s\n   - ~~no~~"),
                "<h3>Plan</h3><ol><li>~2 s, ~3 s<ul><li><del>no</del></li></ul></li></ol>");
    expect_text(rendered("[*a*](https://example.com/?a=1&b)\nb"),
                "<p><a href=\"https://example.com/?a=1&amp;b\"><em>a</em></a><br />b</p>");
}

Test(export, rendered_text_runs_no_script_loads_nothing_and_loses_no_words)
{
    expect_text(rendered("Vec<T> &#27;"), "<p>Vec&lt;T&gt; \xef\xbf\xbd</p>");
    expect_text(rendered("<script>a()</script>"), "<pre><code>&lt;script&gt;a()&lt;/script&gt;</code></pre>");
    expect_text(rendered("[a](JavaScript:b\"c) <data:d>"),
                "<p><a href=\"#!\" title=\"JavaScript:b&quot;c\">a</a> <a href=\"#!\" "
                "title=\"data:d\">data:d</a></p>");
    expect_text(rendered("![](http://example.com/a.png)"),
                "<p><a href=\"http://example.com/a.png\">http://example.com/a.png</a></p>");
    const char *cell = rendered("| a |\n|-|\n| <b> ![c](d) ~~[e](f)~~ |");
    cr_expect(strstr(cell, "<td>&lt;b&gt; <a href=\"#!\" title=\"d\">c</a> <del><a href=\"#!\" "
                           "title=\"f\">e</a></del></td>"),
              "%s", cell);
}

Test(export, markdown_keeps_code_but_no_html_link_or_open_fence)
{
    sample_append(pooled_json(
        "[{'role':'user','content':'<b> ![x](y) `a<b` \\\\`<i>`\\n## User\\n~~~\\n```c\\n<open>'},"
        "{'role':'assistant','toolCalls':[{'id':'c','name':'<n>','arguments':'{}'}]},"
        "{'role':'tool','toolCallId':'c','content':'```\\n\\u001b','isError':true}]"));
    expect_text(
        strstr(exported(the.store, "s", export_markdown), "\n## User\n"),
        "\n## User\n\n\\<b> !\\[x](y) `a<b` \\\\\\`\\<i>\\`\n#### User\n\\~\\~\\~\n\n```c\n<open>\n```\n\n"
        "## Assistant\n\n**Tool:** \\<n> (failed)\n\n````\n```\n\xef\xbf\xbd\n````\n\n");
}
