#include "agent/workspace.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secret.h"

enum { LARGEST_INSTRUCTIONS = 256 * 1024 };

json_t *workspace_folders(const char *cwd)
{
    AUTO_FREE char *folder = realpath(cwd, NULL);
    json_auto_t *folders = json_array();
    for (char *slash = folder; slash; *slash = '\0') {
        json_array_insert_new(folders, 0, json_text(folder));
        AUTO_FREE char *marker = xasprintf("%s/.git", folder);
        if (access(marker, F_OK) == 0)
            return json_incref(folders);
        slash = strrchr(folder, '/');
        if (slash == folder)
            break;
    }
    return json_pack("[O*]", json_array_last(folders));
}

bool workspace_read(const char *root, const char *path, struct buf *out, struct error *err)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (!resolved)
        return fail_errno(err, "Cannot read %s", path);
    const char *suffix = strrchr(resolved, '.');
    bool is_inside =
        root && str_starts(resolved, root) && (resolved[strlen(root)] == '/' || str_equal(root, "/"));
    if (root && (!is_inside || !(str_equal(suffix, ".md") || str_equal(resolved, path))))
        return fail(err, ERR_INVALID,
                    "%s is a link to something other than a Markdown file in the repository.", path);
    if (!file_read_text(resolved, LARGEST_INSTRUCTIONS, out, err))
        return false;
    secret_redact(out);
    if (strlen(buf_text(out)) != out->length)
        return fail(err, ERR_INVALID, "%s is not a text file.", path);
    return true;
}
