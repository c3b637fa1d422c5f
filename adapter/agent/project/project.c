#include "agent/project/project.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/secret.h"
#include "workspace/repository.h"

enum { LARGEST_INSTRUCTIONS = 256 * 1024 };

struct string_list project_folders(const char *cwd)
{
    struct string_list folders = {0};
    AUTO_FREE char *real = realpath(cwd, NULL), *root = real ? repository_root(real) : NULL;
    for (size_t length = root ? strlen(root) : 0; root && length < strlen(real);
         length += 1 + strcspn(real + length + 1, "/"))
        string_list_take(&folders, xmemdup(real, length));
    if (real)
        string_list_add(&folders, real);
    return folders;
}

char *project_claude_home(void)
{
    const char *chosen = getenv("CLAUDE_CONFIG_DIR"), *home = getenv("HOME");
    return str_starts(chosen, "/") ? xstrdup(chosen)
           : str_starts(home, "/") ? path_join(home, ".claude")
                                   : NULL;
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

struct string_list project_entries(const char *folder)
{
    struct string_list names = {0};
    AUTO_FREE struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            string_list_add(&names, entries[i]->d_name);
        free(entries[i]);
    }
    return names;
}

bool project_read(const char *root, const char *path, struct buf *out, struct error *err)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (!resolved)
        return fail_errno(err, "Cannot read %s", path);
    const char *suffix = strrchr(resolved, '.');
    if (root && !(path_below(root, resolved) && suffix && strcasecmp(suffix, ".md") == 0))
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
