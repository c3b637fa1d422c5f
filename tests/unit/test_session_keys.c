/* stet's keys reach the store by no route. */
#include <string.h>

#include "base/secret.h"
#include "sample_store.h"
#include "session/draft.h"

#define KEY "sk-test-0123456789abcdef"

static void open_with_a_key(void)
{
    sample_open();
    secret_register(KEY);
}

TestSuite(stored_keys, .init = open_with_a_key, .fini = sample_remove, .timeout = 60);

static void expect_no_key(void)
{
    cr_expect_null(strstr(sample_disk_state(), KEY));
    cr_expect_null(strstr(memory_state_of(the.session), KEY));
    cr_expect_null(strstr(pooled_text("%s", sample_sql("SELECT title, settings FROM sessions")), KEY));
}

Test(stored_keys, no_field_of_a_message_keeps_one_and_saving_it_again_adds_nothing)
{
    const json_t *messages =
        pooled_json("[{'role':'user','content':[{'type':'text','text':'use " KEY "'},"
                    "{'type':'resource_link','name':'n','uri':'https://example.com/?key=" KEY
                    "'}],'_meta':{'" KEY "':1}},"
                    "{'role':'assistant','reasoning':'" KEY
                    "','toolCalls':[{'id':'1','name':'x','arguments':'" KEY "'}]}]");
    must(session_context(the.session, &the.err));
    sample_append(messages);
    sample_save(messages);

    AUTO_FREE char *stored = json_encode(sample_transcript());
    cr_expect_null(strstr(stored, KEY));
    expect_no_key();
    cr_expect_eq(session_info(the.session)->revision, 1);
    expect_text(session_info(the.session)->title, "use [redacted]");
}

Test(stored_keys, nothing_beside_the_transcript_keeps_one)
{
    const json_t *holder = pooled_json("{'systemPrompt':'" KEY "'}");
    const struct session_change change = {.settings = holder, .pin = holder, .title = KEY};
    must(pooled(session_commit(the.session, &change, &the.err)));
    const struct reaction reaction = {id_at(sample_append(chat_of("hi")), 0), KEY, KEY, 0};
    must(pooled(session_react(the.session, &reaction, &the.err)));
    expect_no_key();
    expect_json(pooled(store_read_pin(the.store, "s", &the.err)), "{'systemPrompt':'[redacted]'}");

    const char *cut_inside_the_key = pooled_text("%0480d" KEY, 0);
    must(session_rename(the.session, cut_inside_the_key, strlen(cut_inside_the_key), &the.err));
    cr_expect_null(strstr(session_info(the.session)->title, "sk-"));
}

static const char *draft_in_pieces(const char *text, size_t piece_length)
{
    sample_sql("DELETE FROM drafts");
    struct draft *draft = draft_new(EV_DEFAULT, the.session, NULL, NULL);
    for (size_t at = 0; at < strlen(text); at += piece_length) {
        draft_add(draft, "m", DRAFT_TEXT, text + at, strnlen(text + at, piece_length));
        must(draft_flush(draft, &the.err));
    }
    draft_free(draft);
    return texts_of(pooled(store_read_drafts(the.store, "s", &the.err)));
}

Test(stored_keys, a_draft_keeps_none_however_the_stream_is_cut_and_keeps_what_only_starts_like_one)
{
    for (size_t length = 1; length < 40; length++) {
        const char *stored = draft_in_pieces("it is " KEY ", see", length);
        cr_expect(!strstr(stored, "sk-test-") && strstr(stored, "[redacted], see"), "%s", stored);
        expect_text(draft_in_pieces("ssk-test-0123 asks", length), "ssk-test-0123 asks");
    }
}
