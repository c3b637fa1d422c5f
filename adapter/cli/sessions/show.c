/* stet sessions show */
#include <string.h>

#include "cli/sessions/sessions.h"
#include "message/message.h"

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

static void print_paragraph(enum shell_style style, const char *text, size_t length)
{
    if (!length)
        return;
    shell_style(style);
    shell_text(text, length - (text[length - 1] == '\n'));
    shell_style(STYLE_PLAIN);
    shell_printf("\n");
}

static void print_heading(const struct session_info *info, const char *view, int64_t revision)
{
    shell_style(STYLE_BOLD);
    sessions_print_cell(info->title ? info->title : "(no title)", 0);
    shell_style(STYLE_DIM);
    shell_printf("\n%s, %s in %s\n%s view of revision %lld of %lld", info->id, info->agent, info->cwd, view,
                 (long long)revision, (long long)info->revision);
    if (info->parent && info->parent_kind)
        shell_printf("; %s of %s", info->parent_kind, info->parent);
    shell_style(STYLE_PLAIN);
    shell_printf("\n");
}

static void print_byline(const json_t *message)
{
    static const enum shell_style styles[] = {[ROLE_USER] = STYLE_GREEN,
                                              [ROLE_ASSISTANT] = STYLE_BOLD,
                                              [ROLE_TOOL] = STYLE_CYAN,
                                              [ROLE_SYSTEM] = STYLE_YELLOW,
                                              [ROLE_SUMMARY] = STYLE_YELLOW};
    const char *stop = json_get_string(message, "stopReason");
    const char *const remarks[] = {
        json_get_string(message, "model"),
        json_get_bool(message, "isError") ? "failed" : NULL,
        str_equal(stop, "end_turn") || str_equal(stop, "tool_use") ? NULL : stop,
        message_is_for(message, "user") ? NULL : "only for the model",
        message_is_for(message, "assistant") ? NULL : "hidden from the model",
        json_is_false(json_get(message, "live")) ? "set aside" : NULL,
    };
    shell_style(styles[message_role(message)]);
    shell_printf("\n── %s", role_name(message_role(message)));
    shell_style(STYLE_DIM);
    shell_printf("  %s", sessions_local_time(json_get_string(message, "createdAt")).text);
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (remarks[i])
            shell_printf(", %s", remarks[i]);
    shell_style(STYLE_PLAIN);
    json_each(json_get(message, "reactions"), i, reaction)
        shell_printf("  %s %s", json_get_string(reaction, "emoji"), json_get_string(reaction, "author"));
    shell_printf("\n");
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
    print_paragraph(STYLE_CYAN, line.data, line.length);
}

static void print_message(const json_t *message)
{
    print_byline(message);
    AUTO_BUF struct buf text = {0};
    if (json_string_length(json_get(message, "reasoning")))
        buf_puts(&text, "Thinking: ");
    buf_add_json_text(&text, json_get(message, "reasoning"));
    print_paragraph(STYLE_DIM, text.data, text.length);
    buf_clear(&text);
    content_append_text(&text, json_get(message, "content"));
    print_paragraph(STYLE_PLAIN, text.data, text.length);
    json_each(json_get(message, "toolCalls"), i, call)
        print_call(call);
}

/* In pages of one revision, so that a slow reader keeps no transaction open. */
static bool print_messages(struct session *session, struct page_query query, const char *view, bool json,
                           struct error *err)
{
    AUTO_FREE char *last_id = NULL;
    for (bool more = true; more && !shell_output_has_failed(); query.from = PAGE_AFTER) {
        query.anchor = last_id;
        json_auto_t *page = store_read_page(session_store(session), session_id(session), &query, err);
        if (!page)
            return false;
        if (!json && query.from == PAGE_FIRST)
            print_heading(session_info(session), view, query.revision);
        json_each(json_get(page, "messages"), i, message)
            (json ? shell_json : print_message)(message);
        str_assign(&last_id, message_id(json_array_last(json_get(page, "messages"))));
        more = json_get_bool(page, "hasMore");
    }
    return true;
}

static void print_revision(const json_t *revision)
{
    shell_printf("%8lld  %s  %8lld  ", (long long)json_get_int(revision, "revision", 0),
                 sessions_local_time(json_get_string(revision, "createdAt")).text,
                 (long long)json_get_int(revision, "messageCount", 0));
    sessions_print_cell(json_get_string(revision, "cause"), 0);
    shell_printf("\n");
}

static bool print_revisions(struct session *session, bool json, struct error *err)
{
    if (!json)
        shell_printf("%8s  %-16s  %8s  CAUSE\n", "REVISION", "SAVED", "MESSAGES");
    for (int64_t before = INT64_MAX; before > 1 && !shell_output_has_failed();) {
        json_auto_t *revisions =
            store_read_revisions(session_store(session), session_id(session), before, ITEMS_PER_READ, err);
        if (!revisions)
            return false;
        json_each(revisions, i, revision)
            (json ? shell_json : print_revision)(revision);
        before = json_get_int(json_array_last(revisions), "revision", 0);
    }
    return true;
}

enum exit_code sessions_show(struct invocation *call)
{
    bool json = false, revisions = false;
    const char *view = "transcript", *revision = NULL;
    const struct option_spec options[] = {{"--view", &view, NULL},
                                          {"--revision", &revision, NULL},
                                          {"--revisions", NULL, &revisions},
                                          {"--json", NULL, &json},
                                          {0}};
    cli_parse(call, options, help);
    struct error err;
    struct page_query query = {.limit = ITEMS_PER_READ};
    if (call->argc != 1)
        return cli_usage("Name one session: stet sessions show ID");
    if (!view_parse(view, &query.view))
        return cli_unknown("view", view, (const char *[]){"transcript", "model", "audit", NULL});
    if (!sessions_parse_number("--revision", revision, 0, &query.revision, &err))
        return cli_usage("%s", err.text);

    AUTO_STORE struct store *store = sessions_open_store(call, &err);
    AUTO_SESSION struct session *session = sessions_open(store, call->argv[0], &err);
    if (!session)
        return cli_fail(&err);
    if (!revision)
        query.revision = session_info(session)->revision;
    return shell_finish(revisions ? print_revisions(session, json, &err)
                                  : print_messages(session, query, view, json, &err),
                        &err);
}
