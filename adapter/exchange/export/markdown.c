/* A session as Markdown. Messages keep their lists, emphasis and code, but can hold no HTML, link or image,
 * and cannot reach past their own end. */
#include <ctype.h>
#include <string.h>

#include "base/utf8.h"
#include "exchange/export/document.h"
#include "message/message.h"

/* A part of a message's text: prose, or the inside of a fenced block of code. */
struct markdown_passage {
    struct span text;
    bool is_code;
    struct span language; /* only letters, digits and "+-#" */
};

/* The length of the fence that a line holds, or 0. `after` gets the rest of the line. */
static size_t fence_of(struct span line, struct span *after)
{
    size_t indent = 0, ticks = 0;
    while (indent < line.length && line.start[indent] == ' ')
        indent++;
    while (indent + ticks < line.length && line.start[indent + ticks] == '`')
        ticks++;
    *after = (struct span){line.start + indent + ticks, line.length - indent - ticks};
    for (size_t i = 0; i < after->length; i++)
        if (!isalnum((unsigned char)after->start[i]) && !(after->start[i] && strchr("+-#", after->start[i])))
            return 0;
    return ticks >= 3 ? ticks : 0;
}

static bool next_passage(struct span *rest, struct markdown_passage *passage)
{
    struct span ahead = *rest, line, after;
    if (!document_next_line(&ahead, &line))
        return false;
    const size_t opening = fence_of(line, &after);
    if (opening)
        *rest = ahead;
    *passage = (struct markdown_passage){.text = {rest->start, 0}, .is_code = opening > 0, .language = after};
    for (ahead = *rest; document_next_line(&ahead, &line); *rest = ahead) {
        size_t fence = fence_of(line, &after);
        if (fence && !opening)
            break;
        if (fence && fence >= opening && !after.length) {
            *rest = ahead;
            break;
        }
        passage->text.length = (size_t)(ahead.start - passage->text.start);
    }
    return true;
}

static void add_escaped(struct buf *out, struct span text, const char *special)
{
    AUTO_BUF struct buf printable = {0};
    utf8_append_printable(&printable, text.start, text.length);
    for (const char *c = buf_text(&printable); *c; c++) {
        if (strchr(special, *c))
            buf_putc(out, '\\');
        buf_add(out, *c == '\n' ? " " : c, 1);
    }
}

/* A title or a name, on one line and with no markup at all. */
static void add_label(struct buf *out, struct span text)
{
    add_escaped(out, text, "\\`*_<[]&~|#$");
}

/* The length of the code span at `at`, if every Markdown dialect would take it for one. Else 0. */
static size_t code_span_at(struct span line, size_t at)
{
    size_t word = at;
    while (word && (line.start[word - 1] == '(' || line.start[word - 1] == '*'))
        word--;
    const char *open = line.start + at, *end = line.start + line.length;
    if (*open != '`' || (word && line.start[word - 1] != ' '))
        return 0;
    const char *close = memchr(open + 1, '`', (size_t)(end - open - 1));
    if (!close || close == open + 1 || (close + 1 < end && close[1] == '`') ||
        memchr(open, '|', (size_t)(close - open)))
        return 0;
    return (size_t)(close - open) + 1;
}

static void add_prose_line(struct buf *out, struct span line)
{
    static const char special[] = "\\`<[&~";
    size_t indent = 0, done = 0;
    while (indent < line.length && line.start[indent] == ' ')
        indent++;
    /* The first two levels of heading are the document's own. */
    if (line.length && line.start[0] == '#' &&
        (line.length == 1 || line.start[1] == '#' || line.start[1] == ' ')) {
        buf_puts(out, "##");
    } else if (indent < line.length && (line.start[indent] == '#' || line.start[indent] == '=')) {
        buf_printf(out, "%*s\\", (int)indent, "");
        done = indent;
    }
    for (size_t at = done; at < line.length; at++) {
        size_t length = code_span_at(line, at);
        if (!length)
            continue;
        add_escaped(out, (struct span){line.start + done, at - done}, special);
        utf8_append_printable(out, line.start + at, length);
        done = at + length;
        at = done - 1;
    }
    add_escaped(out, (struct span){line.start + done, line.length - done}, special);
    buf_putc(out, '\n');
}

/* The fence is longer than any run of backticks inside. */
static void add_code(struct buf *out, struct span text, struct span language)
{
    AUTO_FREE char *fence = content_fence_for(text);
    buf_printf(out, "%s%.*s\n", fence, (int)language.length, language.start);
    for (struct span line; document_next_line(&text, &line); buf_putc(out, '\n'))
        utf8_append_printable(out, line.start, line.length);
    buf_printf(out, "%s\n\n", fence);
}

static void add_plain_code(struct buf *out, struct span text)
{
    if (text.length)
        add_code(out, text, span_of_text(""));
}

static void add_prose(struct buf *out, struct span text)
{
    for (struct markdown_passage passage; next_passage(&text, &passage);) {
        if (passage.is_code) {
            add_code(out, passage.text, passage.language);
            continue;
        }
        for (struct span line; document_next_line(&passage.text, &line);)
            add_prose_line(out, line);
        buf_putc(out, '\n');
    }
}

static void add_blocks(struct buf *out, const json_t *blocks, bool as_prose)
{
    json_each(blocks, i, block) {
        AUTO_BUF struct buf text = {0};
        document_append_block(&text, block);
        if (document_is_safe_image(block))
            buf_printf(out, "![image](data:%s;base64,%s)\n\n", json_get_string(block, "mimeType"),
                       json_get_string(block, "data"));
        else if (as_prose && json_member_is(block, "type", "text"))
            add_prose(out, span_of_buf(&text));
        else
            add_plain_code(out, span_of_buf(&text));
    }
}

static void add_plan(struct buf *out, const json_t *entries)
{
    json_each(entries, i, entry) {
        buf_puts(out, json_member_is(entry, "status", "completed") ? "- [x] " : "- [ ] ");
        add_label(out, span_of_json(json_get(entry, "content")));
        buf_puts(out, i + 1 < json_array_size(entries) ? "\n" : "\n\n");
    }
}

static void add_call(struct buf *out, const json_t *call)
{
    CLEANUP(document_call_free) struct document_call view;
    document_call_init(&view, call);
    buf_puts(out, "**Tool:** ");
    add_label(out, view.title);
    if (view.status)
        buf_printf(out, " (%s)", view.status);
    buf_puts(out, "\n\n");
    add_plain_code(out, span_of_buf(&view.input));
    add_plan(out, view.plan);
    json_each(view.diffs, i, diff) {
        AUTO_BUF struct buf text = {0};
        const char *path = json_string_value(json_get(diff, "path"));
        buf_printf(&text, "--- %s\n+++ %s\n", path, path);
        buf_add_json_text(&text, json_get(diff, "hunks"));
        add_code(out, span_of_buf(&text), span_of_text("diff"));
    }
    add_blocks(out, view.blocks, false);
}

static void add_message(struct buf *out, const json_t *message, const char *speaker)
{
    if (speaker)
        buf_printf(out, "## %s\n\n", speaker);
    if (json_string_length(json_get(message, "reasoning"))) {
        buf_puts(out, "*Reasoning:*\n\n");
        add_plain_code(out, span_of_json(json_get(message, "reasoning")));
    }
    add_blocks(out, json_get(message, "content"), message_role(message) != ROLE_TOOL);
    add_plan(out, json_get(json_get(message, "display"), "entries"));
    json_each(json_get(message, "toolCalls"), i, call)
        add_call(out, call);
    if (json_member_is(message, "stopReason", "interrupted"))
        buf_puts(out, "*Interrupted.*\n\n");
    json_each(json_get(message, "reactions"), i, reaction) {
        buf_puts(out, "*Reaction:* ");
        add_label(out, span_of_json(json_get(reaction, "emoji")));
        buf_puts(out, " from ");
        add_label(out, span_of_json(json_get(reaction, "author")));
        buf_puts(out, "\n\n");
    }
}

static void add_head(struct buf *out, const struct session_info *info)
{
    const char *const facts[][2] = {{"Session", info->id}, {"Folder", info->cwd}, {"Agent", info->agent}};
    buf_puts(out, "# ");
    add_label(out, span_of_text(info->title ? info->title : "Untitled session"));
    buf_puts(out, "\n");
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        buf_printf(out, "\n- %s: ", facts[i][0]);
        add_label(out, span_of_text(facts[i][1]));
    }
    buf_printf(out, "\n- Started: %s\n\n", document_time(info->created_at).text);
}

bool export_markdown(struct store *store, const char *id, const struct export_output *output,
                     struct error *err)
{
    static const struct document_style style = {add_head, add_message, ""};
    return document_write(store, id, &style, output, err);
}
