/* A session as an object, and as a row of a table. */
#include <string.h>
#include <utf8proc.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "cli/sessions/sessions.h"
#include "store/browse.h"

enum { ID_WIDTH = 8, AGENT_WIDTH = 11, FOLDER_WIDTH = 22, LONGEST_CELL = 500 };

static json_t *describe(const struct session_info *info)
{
    return json_pack("{s:o,s:o?,s:o,s:o,s:s,s:s,s:I,s:I,s:I,s:I,s:o*,s:b,s:o*,s:o*}", "sessionId",
                     json_text(info->id), "title", json_text(info->title), "cwd", json_text(info->cwd),
                     "agent", json_text(info->agent), "createdAt", clock_format(info->created_at).text,
                     "updatedAt", clock_format(info->updated_at).text, "revision", (json_int_t)info->revision,
                     "messageCount", (json_int_t)info->message_count, "inputTokens",
                     (json_int_t)info->input_tokens, "outputTokens", (json_int_t)info->output_tokens, "cost",
                     json_real(info->cost), "archived", info->archived, "parent", json_text(info->parent),
                     "parentKind", json_text(info->parent_kind));
}

static int columns_of(const char *text)
{
    int columns = 0;
    int32_t code;
    for (size_t size; *text && (size = utf8_decode(text, strlen(text), &code)); text += size)
        columns += utf8proc_charwidth(code);
    return columns;
}

void sessions_print_cell(const char *text, int width)
{
    AUTO_BUF struct buf line = {0};
    utf8_append_line(&line, text, text ? strlen(text) : 0, LONGEST_CELL);
    /* The end of a path or a name tells the most, so the start is what is cut. */
    const char *shown = buf_text(&line);
    int columns = columns_of(shown);
    bool is_cut = width && columns > width;
    for (int32_t code; is_cut && columns >= width; columns -= utf8proc_charwidth(code))
        shown += utf8_decode(shown, strlen(shown), &code);
    console_printf("%s%s%*s", is_cut ? "…" : "", shown, width ? width - columns - is_cut : 0, "");
}

void sessions_print_id(struct store *store, const char *id)
{
    struct error ignored;
    size_t length = store_measure_prefix(store, id, &ignored);
    length = !length ? SIZE_MAX : length < ID_WIDTH ? ID_WIDTH : length;
    length = strnlen(id, length);
    while (utf8_complete(id, length) < length && id[length])
        length++;
    console_style(CONSOLE_YELLOW);
    console_printf("%-*.*s", ID_WIDTH, (int)length, id);
    console_style(CONSOLE_PLAIN);
}

void sessions_print_heading(void)
{
    console_style(CONSOLE_BOLD);
    console_printf("%-*s  %-16s  %8s  %-*s  %-*s  TITLE", ID_WIDTH, "ID", "LAST ACTIVE", "MESSAGES",
                   AGENT_WIDTH, "AGENT", FOLDER_WIDTH, "FOLDER");
    console_style(CONSOLE_PLAIN);
    console_printf("\n");
}

char *sessions_shorten_home(const char *path)
{
    const char *home = getenv("HOME");
    const char *rest = home && strlen(home) > 1 && str_starts(path, home) ? path + strlen(home) : NULL;
    return rest && (!*rest || *rest == '/') ? xasprintf("~%s", rest) : xstrdup(path);
}

void sessions_print(struct store *store, const struct session_info *info, bool json)
{
    if (json) {
        json_auto_t *object = describe(info);
        console_json(object);
        return;
    }
    AUTO_FREE char *folder = sessions_shorten_home(info->cwd);
    sessions_print_id(store, info->id);
    console_printf("  %s  %8lld  ", clock_local_minute(clock_format(info->updated_at).text).text,
                   (long long)info->message_count);
    sessions_print_cell(info->agent, AGENT_WIDTH);
    console_printf("  ");
    sessions_print_cell(folder, FOLDER_WIDTH);
    console_printf("  ");
    sessions_print_cell(info->title, 0);
    console_style(CONSOLE_DIM);
    if (info->parent_kind)
        console_printf(" (%s)", info->parent_kind);
    if (info->archived)
        console_printf(" (archived)");
    console_style(CONSOLE_PLAIN);
    console_printf("\n");
}
