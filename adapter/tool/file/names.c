#include "tool/file/names.h"

#include <dirent.h>
#include <string.h>

#include "base/file.h"
#include "workspace/near.h"

enum { MOST_ENTRIES = 10000 };

static bool may_name(const struct tool_run *run, const char *absolute)
{
    struct error ignored;
    AUTO_WORKSPACE_PATH struct workspace_path path = {0};
    return !workspace_locate(&run->toolbox->workspace, absolute, &path, &ignored) ||
           toolbox_judge_read(run->toolbox, run_policy(run), &path) != VERDICT_DENY;
}

static int is_listed(const struct dirent *entry)
{
    return !str_equal(entry->d_name, ".") && !str_equal(entry->d_name, "..");
}

static void append_entry(struct buf *out, const char *name, const char *path)
{
    if (strchr(name, '\n'))
        json_append_string(out, name, strlen(name));
    else
        buf_puts(out, name);
    buf_puts(out, file_is_folder(path) ? "/\n" : "\n");
}

bool names_append_entries(const struct tool_run *run, struct buf *out, struct error *err)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(run->path.real, &entries, is_listed, alphasort);
    if (count < 0)
        return fail_errno(err, "Cannot read %s", run->path.shown);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = path_join(run->path.given, entries[i]->d_name);
        if (i < MOST_ENTRIES && may_name(run, path))
            append_entry(out, entries[i]->d_name, path);
        free(entries[i]);
    }
    if (count > MOST_ENTRIES)
        buf_printf(out, "[%d more entries. Use glob to find some.]\n", count - MOST_ENTRIES);
    return true;
}

void names_append_similar(const struct tool_run *run, struct buf *out)
{
    AUTO_STRING_LIST struct string_list similar = near_similar(run->path.shown);
    size_t start = out->length;
    for (size_t i = 0; i < similar.count; i++)
        if (may_name(run, similar.items[i]))
            buf_printf(out, "%s%s", out->length == start ? " These do exist: " : ", ",
                       workspace_name(&run->toolbox->workspace, similar.items[i]));
}
