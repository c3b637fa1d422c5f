/* A session as one HTML page with no script. All stored text goes through add_text or prose.h. */
#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"
#include "exchange/export/document.h"
#include "exchange/export/prose.h"

extern const char export_page_style[]; /* page.css */

static void add_text(struct buf *out, struct span text)
{
    AUTO_BUF struct buf printable = {0};
    const bool ends_line = text.length && text.start[text.length - 1] == '\n';
    for (struct span line; document_next_line(&text, &line);) {
        utf8_append_printable(&printable, line.start, line.length);
        if (text.length || ends_line)
            buf_putc(&printable, '\n');
    }
    for (const char *c = buf_text(&printable); *c; c++) {
        if (strchr("<>&\"'", *c))
            buf_printf(out, "&#%d;", *c);
        else
            buf_putc(out, *c);
    }
}

static void add_between(struct buf *out, const char *open, struct span text, const char *close)
{
    buf_puts(out, open);
    add_text(out, text);
    buf_puts(out, close);
}

/* Prose */

/* A browser drops the first newline in a `pre`, so it is given one to drop. */
static void add_code(struct buf *out, struct span text)
{
    if (text.length)
        add_between(out, "<pre>\n", text, "</pre>\n");
}

static void add_prose(struct buf *out, struct span text)
{
    buf_puts(out, "<div class=prose>");
    prose_append_html(out, text);
    buf_puts(out, "</div>\n");
}

static void add_blocks(struct buf *out, const json_t *blocks, bool as_prose)
{
    json_each(blocks, i, block) {
        AUTO_BUF struct buf text = {0};
        document_append_block(&text, block);
        if (document_is_safe_image(block))
            buf_printf(out, "<img alt=\"An image in the conversation\" src=\"data:%s;base64,%s\">\n",
                       json_get_string(block, "mimeType"), json_get_string(block, "data"));
        else if (as_prose && json_member_is(block, "type", "text"))
            add_prose(out, span_of_buf(&text));
        else
            add_code(out, span_of_buf(&text));
    }
}

/* Calls */

static void add_diff(struct buf *out, const json_t *diff)
{
    struct span hunks = span_of_json(json_get(diff, "hunks"));
    add_between(out, "<pre class=diff><b>", span_of_json(json_get(diff, "path")), "</b>");
    for (struct span line; document_next_line(&hunks, &line);) {
        if (*line.start == '+')
            add_between(out, "<ins>", line, "</ins>");
        else if (*line.start == '-')
            add_between(out, "<del>", line, "</del>");
        else if (*line.start != '\\') /* a missing last newline says nothing of an excerpt */
            add_between(out, *line.start == '@' ? "<span class=hunk>" : "<span>", line, "</span>");
    }
    buf_puts(out, "</pre>\n");
}

static void add_plan(struct buf *out, const json_t *entries)
{
    if (!json_array_size(entries))
        return;
    buf_puts(out, "<ul class=plan>");
    json_each(entries, i, entry)
        add_between(out, json_member_is(entry, "status", "completed") ? "<li class=done>" : "<li>",
                    span_of_json(json_get(entry, "content")), "</li>");
    buf_puts(out, "</ul>\n");
}

/* So that a call does not read "EDIT Edit a.c". */
static struct span without_word(struct span title, const char *word)
{
    size_t length = strlen(word);
    bool opens =
        title.length > length && strncasecmp(title.start, word, length) == 0 && title.start[length] == ' ';
    return opens ? (struct span){title.start + length + 1, title.length - length - 1} : title;
}

static void add_call(struct buf *out, const json_t *call)
{
    CLEANUP(document_call_free) struct document_call view;
    document_call_init(&view, call);
    add_between(out, "<details class=call><summary><span class=kind>", span_of_text(view.kind), "</span>");
    add_between(out, "<span class=title>", without_word(view.title, view.kind), "</span>");
    if (view.status)
        buf_printf(out, "<span class=status>%s</span>", view.status);
    buf_puts(out, "</summary>\n");
    add_code(out, span_of_buf(&view.input));
    add_plan(out, view.plan);
    json_each(view.diffs, i, diff)
        add_diff(out, diff);
    add_blocks(out, view.blocks, false);
    buf_puts(out, "</details>\n");
}

/* The page */

static void add_speaker(struct buf *out, const json_t *message, const char *speaker)
{
    int64_t time;
    buf_printf(out, "<header><h2>%s</h2>", speaker);
    if (json_get(message, "model"))
        add_between(out, "<span>", span_of_json(json_get(message, "model")), "</span>");
    if (clock_parse(json_get_string(message, "createdAt"), &time))
        buf_printf(out, "<time>%s</time>", document_time(time).text);
    buf_puts(out, "</header>\n");
}

static void add_message(struct buf *out, const json_t *message, const char *speaker)
{
    const enum role role = message_role(message);
    buf_printf(out, "<article class=\"%s%s\">", message_role_name(role), speaker ? "" : " more");
    if (speaker)
        add_speaker(out, message, speaker);
    if (json_string_length(json_get(message, "reasoning"))) {
        buf_puts(out, "<details class=reasoning><summary>Reasoning</summary>");
        add_prose(out, span_of_json(json_get(message, "reasoning")));
        buf_puts(out, "</details>\n");
    }
    const bool is_summary = role == ROLE_SUMMARY && json_array_size(json_get(message, "content"));
    if (is_summary)
        buf_puts(
            out,
            "<details><summary>From here on, the model saw this in place of the earlier messages</summary>");
    add_blocks(out, json_get(message, "content"), role != ROLE_TOOL);
    if (is_summary)
        buf_puts(out, "</details>\n");
    else if (role == ROLE_SUMMARY)
        buf_puts(out, "<p>The context was cleared here.</p>\n");
    add_plan(out, json_get(json_get(message, "display"), "entries"));
    json_each(json_get(message, "toolCalls"), i, call)
        add_call(out, call);
    if (json_member_is(message, "stopReason", "interrupted"))
        buf_puts(out, "<p class=status>Interrupted</p>\n");
    json_each(json_get(message, "reactions"), i, reaction) {
        add_between(out, "<span class=reaction title=\"", span_of_json(json_get(reaction, "author")), "\">");
        add_between(out, "", span_of_json(json_get(reaction, "emoji")), "</span>");
    }
    buf_puts(out, "</article>\n");
}

static void add_head(struct buf *out, const struct session_info *info)
{
    struct span title = span_of_text(info->title ? info->title : "Untitled session");
    buf_puts(
        out,
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; img-src data:; "
        "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
        "<meta http-equiv=x-dns-prefetch-control content=off>\n<meta name=referrer content=no-referrer>\n"
        "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n");
    add_between(out, "<title>", title, "</title>\n");
    buf_printf(out, "<style>\n%s</style>\n", export_page_style);
    add_between(out, "<main>\n<h1 dir=auto>", title, "</h1>\n");
    add_between(out, "<p class=facts><span>", span_of_text(info->cwd), "</span>");
    add_between(out, "<span>", span_of_text(info->agent), "</span>");
    buf_printf(out, "<span>%s</span>", document_time(info->created_at).text);
    if (info->output_tokens)
        buf_printf(out, "<span>%" PRId64 " tokens in, %" PRId64 " out</span>", info->input_tokens,
                   info->output_tokens);
    buf_puts(out, "</p>\n");
}

bool export_html(struct store *store, const char *id, const struct export_output *output, struct error *err)
{
    static const struct document_style style = {add_head, add_message, "</main>\n</html>\n"};
    return prose_load(err) && document_write(store, id, &style, output, err);
}
