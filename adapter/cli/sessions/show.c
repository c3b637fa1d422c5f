/* stet sessions show */

#include "base/clock.h"
#include "cli/sessions/sessions.h"
#include "message/message.h"
#include "workspace/diff_item.h"

enum { ITEMS_PER_READ = 500 };

static const char help[] =
    "Usage: stet sessions show ID [OPTIONS]\n"
    "\n"
    "Prints a session.\n"
    "\n"
    "Options:\n"
    "  --view VIEW       transcript: the conversation (the default)\n"
    "                    model: the last summary, and what the model still sees in full\n"
    "                    audit: every message that it ever held, set aside or not\n"
    "  --revision N      as it was after its Nth save\n"
    "  --revisions       list the revisions instead, newest first\n"
    "  --json            print one object a message, or a revision\n"
    "\n"
    "Examples:\n"
    "  stet sessions show 3f2a | less\n"
    "  stet sessions show 3f2a --revisions\n"
    "  stet sessions show 3f2a --revision 12 --view model --json\n";

static void print_paragraph(enum console_style style, const char *text, size_t length)
{
    if (!length)
        return;
    console_style(style);
    console_text(text, length - (text[length - 1] == '\n'));
    console_style(CONSOLE_PLAIN);
    console_printf("\n");
}

/* With one of these ids, the conversation can go on in that agent's own terminal. */
static void print_native_ids(const struct session *session)
{
    struct error ignored; /* the messages, read just now, matter more */
    json_auto_t *natives = store_read_natives(session_store(session), session_id(session), &ignored);
    json_auto_t *agents = json_object();
    json_each(natives, i, native) {
        const char *agent = json_get_string(native, "agent");
        if (!json_get(agents, agent))
            console_printf("\nin %s it is %s", agent, json_get_string(native, "nativeId"));
        json_put(agents, agent, json_true());
    }
}

static void print_heading(const struct session *session, const char *view, int64_t revision)
{
    const struct session_info *info = session_info(session);
    console_style(CONSOLE_BOLD);
    sessions_print_cell(info->title ? info->title : "(no title)", 0);
    console_style(CONSOLE_DIM);
    console_printf("\n%s, %s in %s\n%s view of revision %lld of %lld", info->id, info->agent, info->cwd, view,
                   (long long)revision, (long long)info->revision);
    if (info->parent && info->parent_kind)
        console_printf("; %s of %s", info->parent_kind, info->parent);
    print_native_ids(session);
    console_style(CONSOLE_PLAIN);
    console_printf("\n");
}

static void print_byline(const json_t *message)
{
    static const enum console_style styles[] = {[ROLE_USER] = CONSOLE_GREEN,
                                                [ROLE_ASSISTANT] = CONSOLE_BOLD,
                                                [ROLE_TOOL] = CONSOLE_CYAN,
                                                [ROLE_SYSTEM] = CONSOLE_YELLOW,
                                                [ROLE_SUMMARY] = CONSOLE_YELLOW};
    const char *stop = json_get_string(message, "stopReason");
    const char *const remarks[] = {
        json_get_string(message, "model"),
        json_get_bool(message, "isError") ? "failed" : NULL,
        str_equal(stop, "end_turn") || str_equal(stop, "tool_use") ? NULL : stop,
        message_is_for(message, "user") ? NULL : "only for the model",
        message_is_for(message, "assistant") ? NULL : "hidden from the model",
        json_is_false(json_get(message, "live")) ? "set aside" : NULL,
    };
    console_style(styles[message_role(message)]);
    console_printf("\n── %s", message_role_name(message_role(message)));
    console_style(CONSOLE_DIM);
    console_printf("  %s", clock_local_minute(json_get_string(message, "createdAt")).text);
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (remarks[i])
            console_printf(", %s", remarks[i]);
    console_style(CONSOLE_PLAIN);
    json_each(json_get(message, "reactions"), i, reaction)
        console_printf("  %s %s", json_get_string(reaction, "emoji"), json_get_string(reaction, "author"));
    console_printf("\n");
}

static void print_call(const json_t *call)
{
    /* A wrapped agent's call may have only its display. */
    const json_t *name = json_get(call, "name");
    AUTO_BUF struct buf line = {0};
    buf_puts(&line, "→ ");
    buf_add_json_text(&line, name ? name : json_get(json_get(call, "display"), "title"));
    buf_putc(&line, ' ');
    buf_add_json_text(&line, json_get(call, "arguments"));
    print_paragraph(CONSOLE_CYAN, line.data, line.length);
}

static void print_diffs(const json_t *display)
{
    json_each(json_get(display, "content"), i, item) {
        if (!json_member_is(item, "type", "diff"))
            continue;
        AUTO_BUF struct buf diff = {0};
        buf_add_json_text(&diff, json_get(item, "path"));
        buf_putc(&diff, '\n');
        diff_item_append_hunks(&diff, item);
        print_paragraph(CONSOLE_YELLOW, diff.data, diff.length - 1);
    }
}

static void print_message(const json_t *message)
{
    print_byline(message);
    AUTO_BUF struct buf text = {0};
    if (json_string_length(json_get(message, "reasoning")))
        buf_puts(&text, "Thinking: ");
    buf_add_json_text(&text, json_get(message, "reasoning"));
    print_paragraph(CONSOLE_DIM, text.data, text.length);
    buf_clear(&text);
    content_append_text(&text, json_get(message, "content"));
    print_paragraph(CONSOLE_PLAIN, text.data, text.length);
    json_each(json_get(message, "toolCalls"), i, call)
        print_call(call);
    print_diffs(json_get(message, "display"));
}

/* In pages of one revision, so that a slow reader keeps no transaction open. */
static bool print_messages(struct session *session, struct page_query query, const char *view, bool json,
                           struct error *err)
{
    AUTO_FREE char *last_id = NULL;
    for (bool more = true; more && !console_has_failed(); query.from = PAGE_AFTER) {
        query.anchor = last_id;
        json_auto_t *page = store_read_page(session_store(session), session_id(session), &query, err);
        if (!page)
            return false;
        if (!json && query.from == PAGE_FIRST)
            print_heading(session, view, query.revision);
        json_each(json_get(page, "messages"), i, message)
            (json ? console_json : print_message)(message);
        str_assign(&last_id, message_id(json_array_last(json_get(page, "messages"))));
        more = json_get_bool(page, "hasMore");
    }
    const bool is_latest = query.revision == session_info(session)->revision;
    json_auto_t *drafts = is_latest && store_is_backup(session_store(session))
                              ? store_read_drafts(session_store(session), session_id(session), err)
                              : json_array();
    json_each(drafts, i, draft)
        (json ? console_json : print_message)(draft);
    return drafts != NULL;
}

static void print_revision(const json_t *revision)
{
    console_printf("%8lld  %s  %8lld  ", (long long)json_get_int(revision, "revision", 0),
                   clock_local_minute(json_get_string(revision, "createdAt")).text,
                   (long long)json_get_int(revision, "messageCount", 0));
    sessions_print_cell(json_get_string(revision, "cause"), 0);
    console_printf("\n");
}

static bool print_revisions(struct session *session, bool json, struct error *err)
{
    if (!json)
        console_printf("%8s  %-16s  %8s  CAUSE\n", "REVISION", "SAVED", "MESSAGES");
    for (int64_t before = INT64_MAX; before > 1 && !console_has_failed();) {
        json_auto_t *revisions =
            store_read_revisions(session_store(session), session_id(session), before, ITEMS_PER_READ, err);
        if (!revisions)
            return false;
        json_each(revisions, i, revision)
            (json ? console_json : print_revision)(revision);
        before = json_get_int(json_array_last(revisions), "revision", 0);
    }
    return true;
}

enum exit_code sessions_show(struct invocation *args)
{
    bool json = false, revisions = false;
    const char *view = "transcript", *revision = NULL;
    const struct option_spec options[] = {{"--view", &view, NULL},
                                          {"--revision", &revision, NULL},
                                          {"--revisions", NULL, &revisions},
                                          {"--json", NULL, &json},
                                          {0}};
    cli_parse(args, options, help);
    struct error err;
    struct page_query query = {.limit = ITEMS_PER_READ};
    if (args->argc != 1)
        return cli_usage("Name one session: stet sessions show ID");
    if (!store_parse_view(view, &query.view))
        return cli_unknown("view", view, (const char *[]){"transcript", "model", "audit", NULL});
    if (!cli_parse_number("--revision", revision, 0, &query.revision, &err))
        return cli_usage("%s", err.text);

    AUTO_STORE struct store *store = sessions_open_store(args, &err);
    AUTO_SESSION struct session *session = sessions_open(store, args->argv[0], &err);
    if (!session)
        return cli_fail(&err);
    if (!revision)
        query.revision = session_info(session)->revision;
    return console_finish(revisions ? print_revisions(session, json, &err)
                                    : print_messages(session, query, view, json, &err),
                          &err);
}
