#include <string.h>

#include "base/file.h"
#include "base/secret.h"
#include "tool/file/change.h"

static bool compute(const json_t *arguments, const struct file_source *source, struct buf *after,
                    struct buf *summary, struct error *err)
{
    const json_t *content = json_get(arguments, "content");
    const struct buf *before = source_text(source);
    const char *path = json_get_string(arguments, "path");
    if (path[strlen(path) - 1] == '/')
        return fail(err, ERR_INVALID, "A path that ends in / names a folder. Write a file in it instead.");
    if (strstr(json_string_value(content), "[redacted]") && secret_is_among(buf_text(before), before->length))
        return fail(err, ERR_INVALID,
                    "It holds a key that you saw as [redacted], which would be lost. Use edit.");
    bool holds_text = !text_is_binary(before) || file_utf16_encoding(before);
    if (holds_text && !text_check_encoding(before, content, err))
        return false;
    /* The model never sees a BOM or a CR, so it cannot mean to remove them. */
    text_append_like(after, json_string_value(content), json_string_length(content),
                     text_is_binary(before) ? &(struct buf){0} : before);
    buf_printf(summary, "%s with %zu bytes.", source->exists ? "overwritten" : "created", after->length);
    return true;
}

static void start(struct tool_run *run)
{
    change_start(run, compute, true);
}

const struct tool builtin_write = {
    .name = "write",
    .description = "Create a file, and any folders on the way to it, or replace a whole file that you have "
                   "read. To change a part "
                   "of one, use edit.",
    .parameters = {{"path", PARAMETER_STRING, true,
                    .description = "Absolute, or relative to the working folder", .aliases = PATH_ALIASES},
                   {"content", PARAMETER_TEXT, true, .aliases = "contents text file_text"}},
    .ignored = "overwrite=true append=false encoding=utf-8",
    .kind = "edit",
    .verb = "Write",
    .subject = "path",
    .effect = EFFECT_EDIT,
    .state_size = sizeof(struct file_change),
    .start = start,
    .stop = change_stop,
};
