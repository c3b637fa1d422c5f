/* Where a redaction finds its text, beside the messages. test_redact.c has the command. */
#include "store/upkeep/redact.h"
#include "varied_store.h"

#define SECRET "hunter2hunter2"

TestSuite(find_text, .init = sample_open, .fini = sample_remove, .timeout = 60);

Test(find_text, names_a_draft_and_each_kept_file_once_and_leaves_a_clean_title_automatic)
{
    struct redaction *redaction = redaction_new(span_of_text(SECRET), &the.err);
    const char *reply = id_at(sample_append(chat_of("ask answer")), 1);
    must(sample_keep_file(reply, 0, "/work/.env", span_of_text(SECRET), span_of_text(SECRET " and more")));
    const struct draft_piece piece = {"d", DRAFT_TEXT, {SECRET, sizeof SECRET - 1, 0}};
    must(store_add_draft(the.store, "s", &piece, 1, &the.err));
    expect_json(json_get(pooled(store_redact_text(the.store, redaction, no_progress, &the.err)), "sessions"),
                "[{'sessionId':'s','messageIds':[],'files':['/work/.env'],'title':false,'other':true}]");
    expect_text(sample_sql("SELECT title, title_is_fixed FROM sessions"), "ask|0");
    redaction_free(redaction);
}
