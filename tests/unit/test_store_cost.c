/* A turn costs what it adds. These count the steps of SQLite's virtual machine, so no clock is involved. */
#include "sample_store.h"
#include "store/turn_reads.h"
#include "store/txn.h"

TestSuite(cost, .init = sample_open, .fini = sample_remove, .timeout = 120);

/* Of our own statements, since the last call. The search index merges on a schedule of its own. */
static int steps_taken(void)
{
    int steps = 0;
    for (size_t i = 0; i < the.store->statement_count; i++)
        steps += sqlite3_stmt_status(the.store->statements[i].statement, SQLITE_STMTSTATUS_VM_STEP, true);
    return steps;
}

static void take_turn(void)
{
    static int turn;
    const char *reply = pooled_text("reply-%d", ++turn);
    must(session_lock(the.session, &the.err));
    sample_append(pooled_json(
        "[{'role':'user','externalId':'%s','content':[{'type':'image','mimeType':'','data':'%02000d'}]}]",
        reply, turn));
    struct draft_piece piece = {(char *)reply, DRAFT_TEXT, {"text", 4, 0}};
    must(store_add_draft(the.store, "s", &piece, 1, &the.err));
    must(session_add(
        the.session,
        pooled_json("{'role':'assistant','id':'%s','content':'text','display':{'entries':[]}}", reply),
        "turn", &the.err));
    must(sample_keep_file(reply, 0, "/a", (struct span){0}, (struct span){reply, 7}));
    must(pooled(session_react(the.session, &(struct reaction){reply, "user", "+", 1}, &the.err)));
    must(pooled(store_read_new_reactions(the.store, "s", &the.err)) &&
         store_mark_reaction(the.store, "s", reply, 1, &the.err));
    must(store_add_refusals(the.store, "s", "test/model", pooled_json("{'%s':1}", reply), &the.err));
    session_unlock(the.session);
}

static void compact(void)
{
    sample_append(pooled_json(
        "[{'role':'user','content':'kept','id':'k'},{'role':'summary','content':'sum','keepFrom':'k'}]"));
}

static void undo_and_redo(void)
{
    must(pooled(history_rewind(the.session, id_at(sample_append(chat_of("a b")), 0), "undo", CURRENT_REVISION,
                               &the.err)));
    int64_t revision;
    must(history_find_redo(the.session, &revision, &the.err) &&
         history_restore(the.session, revision, "redo", CURRENT_REVISION, &the.err));
}

static void resume(void)
{
    AUTO_SESSION struct session *session = session_open(the.store, "s", &the.err);
    must(session_settle(session, &the.err) && session_context(session, &the.err));
    must(pooled(store_read_plan(the.store, "s", &the.err)) &&
         pooled(store_read_pin(the.store, "s", &the.err)));
    must(pooled(store_read_refusals(the.store, "s", "test/model", &the.err)));
}

static void read_pages(void)
{
    for (enum store_view view = VIEW_TRANSCRIPT; view <= VIEW_AUDIT; view++)
        must(pooled(store_read_page(
            the.store, "s", &(struct page_query){view, CURRENT_REVISION, 2, PAGE_LATEST, NULL}, &the.err)));
}

static bool stop_at_once(void *ctx, const struct session_info *info)
{
    *(struct session_filter *)ctx =
        (struct session_filter){.before_time = info->created_at, .before_key = info->key};
    return false;
}

static void list_sessions(void)
{
    struct session_filter filter = {0};
    must(store_list_sessions(the.store, &(struct session_filter){0}, stop_at_once, &filter, &the.err));
    must(store_list_sessions(the.store, &(struct session_filter){.cwd = "/old"}, stop_at_once, &filter,
                             &the.err));
    must(store_list_sessions(the.store, &(struct session_filter){.before_time = 2, .before_key = 1},
                             stop_at_once, &filter, &the.err));
    must(store_list_sessions(the.store, &(struct session_filter){.parent = "s"}, stop_at_once, &filter,
                             &the.err));
}

static void add_session(const char *cwd, int64_t time)
{
    AUTO_SESSION struct session *session = sample_new_session(NULL, cwd);
    CLEANUP(session_info_free) struct session_info info = {.id = xstrdup(session_id(session))};
    must(pooled(store_replace_messages(the.store, &info,
                                       &(struct replacement){0, 0, chat_of("a b"), "save", time}, &the.err)));
}

Test(cost, no_statement_of_a_turn_an_undo_a_resume_or_a_page_grows_with_the_session_or_the_store)
{
    enum { GROWTH = 100 }; /* a scan of anything would take at least this many more steps */
    static const struct {
        const char *name;
        void (*run)(void);
    } jobs[] = {{"a turn", take_turn}, {"a compaction", compact}, {"an undo", undo_and_redo},
                {"a resume", resume},  {"a page", read_pages},    {"a list", list_sessions}};
    int when_small[COUNT_OF(jobs)];
    add_session("/old", 1);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        steps_taken();
        jobs[i].run();
        when_small[i] = steps_taken();
    }

    must(store_begin(the.store, STORE_WRITE, &the.err));
    for (int i = 0; i < GROWTH; i++) {
        add_session("/work", 10 + i);
        for (size_t job = 0; job < 3; job++)
            jobs[job].run();
    }
    must(store_end(the.store, true, &the.err));

    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        steps_taken();
        jobs[i].run();
        int steps = steps_taken();
        cr_expect(steps > 0 && steps < when_small[i] + GROWTH, "%s went from %d steps to %d", jobs[i].name,
                  when_small[i], steps);
    }
}
