#include "agent/project.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secret.h"

enum { LARGEST_INSTRUCTIONS = 256 * 1024 };

json_t *project_folders(const char *cwd)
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

char *project_find(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    DIR *entries = opendir(folder);
    if (!entries)
        return NULL;
    const struct dirent *entry = readdir(entries);
    while (entry && strcasecmp(entry->d_name, name) != 0)
        entry = readdir(entries);
    path = entry ? xasprintf("%s/%s", folder, entry->d_name) : NULL;
    closedir(entries);
    return path;
}

bool project_read(const char *root, const char *path, struct buf *out, struct error *err)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (!resolved)
        return fail_errno(err, "Cannot read %s", path);
    const char *suffix = strrchr(resolved, '.');
    bool is_inside =
        root && str_starts(resolved, root) && (resolved[strlen(root)] == '/' || str_equal(root, "/"));
    if (root && !(is_inside && suffix && strcasecmp(suffix, ".md") == 0))
        return fail(err, ERR_INVALID,
                    "%s is a link to something other than a Markdown file in the repository.", path);
    AUTO_BUF struct buf text = {0};
    if (!file_read_text(resolved, LARGEST_INSTRUCTIONS, &text, err))
        return false;
    if (strlen(buf_text(&text)) != text.length)
        return fail(err, ERR_INVALID, "%s is not a text file.", path);
    while (text.length && isspace((unsigned char)text.data[text.length - 1]))
        buf_truncate(&text, text.length - 1);
    for (size_t at = strspn(buf_text(&text), " \t\r\n"); at < text.length; at++)
        buf_putc(out, (char)(text.data[at] == '\r' ? '\n' : text.data[at]));
    secret_redact(out);
    return true;
}
