#include "exchange/import/folder.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "exchange/import/foreign.h"

static void add_files(json_t *files, const char *folder, json_t *unreadable)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        json_array_append_new(unreadable, json_text(folder));
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path =
            xasprintf("%s%s%s", folder, folder_path_ends(folder, "/") ? "" : "/", entry->d_name);
        struct stat info;
        if (foreign_is_listed(entry->d_name, ". .. .git node_modules") || lstat(path, &info) != 0)
            continue;
        if (S_ISDIR(info.st_mode))
            add_files(files, path, unreadable);
        else if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
            json_array_append_new(files, json_string_nocheck(path)); /* a name need not be UTF-8 */
    }
    free(entries);
}

json_t *folder_files(const char *folder, json_t *unreadable)
{
    json_t *files = json_array();
    add_files(files, folder, unreadable);
    return files;
}

bool folder_path_ends(const char *path, const char *ending)
{
    size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcasecmp(path + length - tail, ending) == 0;
}
