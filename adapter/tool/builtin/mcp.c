/* Any tool of an MCP server. What a server says of its own tools is not trusted, so each may do anything. */

#include "base/secret.h"
#include "base/utf8.h"
#include "message/message.h"
#include "tool/output.h"
#include "tool/run.h"

enum { ATTACHMENTS_LIMIT = 8 * 1024 * 1024 };

struct mcp_tool_state {
    struct mcp_call *call;
};

static void on_progress(void *ctx, const char *text)
{
    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "%s\n", text);
    secret_redact(&line);
    run_show(ctx, line.data, line.length);
}

/* Adds a block to the text, or else to the attachments while there is `room`. */
static void sort_block(json_t *block, struct buf *text, json_t *attachments, size_t *room)
{
    const json_t *resource = json_get(block, "resource"),
                 *words = json_get(resource ? resource : block, "text");
    AUTO_BUF struct buf encoded = {0};
    if (!words && json_append(&encoded, block) && encoded.length <= *room) {
        *room -= encoded.length;
        json_array_append(attachments, block);
        return;
    }
    if (text->length)
        buf_putc(text, '\n');
    if (json_get_string(resource, "uri"))
        buf_printf(text, "[%s]\n", json_get_string(resource, "uri"));
    if (words)
        buf_add_json_text(text, words);
    else
        buf_printf(text, "[An attachment of %zu bytes is left out, because it is too large.]",
                   encoded.length);
}

static void on_done(void *ctx, const json_t *content, bool is_error)
{
    struct tool_run *run = ctx;
    struct mcp_tool_state *state = run->state;
    state->call = NULL;

    AUTO_BUF struct buf text = {0}, clipped = {0};
    json_auto_t *blocks = json_array();
    size_t room = ATTACHMENTS_LIMIT;
    json_each(content, i, block)
        sort_block(block, &text, blocks, &room);
    output_clip((struct tool_output){.spill_folder = run->toolbox->spill_folder}, text.data, text.length,
                &clipped);
    if (!json_array_size(blocks)) {
        run_finish_text(run, json_text_of(&clipped), is_error, NULL);
        return;
    }
    if (!utf8_is_blank(clipped.data, clipped.length))
        json_array_insert_new(blocks, 0, content_text_block(json_text_of(&clipped)));
    run_finish(run, json_ref(blocks), is_error, NULL);
}

static void call(struct tool_run *run)
{
    static const struct mcp_call_events events = {on_progress, on_done};
    struct mcp_tool_state *state = run->state;
    state->call = mcp_call_start(run->toolbox->mcp, run->action.tool, run->arguments, &events, run);
}

static void start(struct tool_run *run)
{
    const struct mcp *mcp = run->toolbox->mcp;
    const char *name = run->action.tool;
    json_auto_t *served = mcp ? mcp_tools(mcp) : NULL;
    if (json_array_find(served, "name", name) || (mcp && mcp_is_unavailable(mcp, name)))
        run_authorize(run, NULL, call);
    else
        run_fail(run, "There is no tool named \"%.200s\".", name);
}

static void stop(struct tool_run *run)
{
    const struct mcp_tool_state *state = run->state;
    mcp_call_abort(state->call);
}

const struct tool builtin_mcp = {
    .effect = EFFECT_UNKNOWN,
    .state_size = sizeof(struct mcp_tool_state),
    .start = start,
    .stop = stop,
};
