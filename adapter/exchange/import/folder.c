#include "exchange/import/folder.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"

void folder_add_files(struct string_list *files, const char *folder, struct string_list *unreadable)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0 && unreadable)
        string_list_add(unreadable, folder);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path = path_join(folder, entry->d_name);
        struct stat info;
        if (str_is_listed(entry->d_name, ". .. .git node_modules") || lstat(path, &info) != 0)
            continue;
        if (S_ISDIR(info.st_mode))
            folder_add_files(files, path, unreadable);
        else if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
            string_list_add(files, path);
    }
    free(entries);
}

bool folder_path_ends(const char *path, const char *ending)
{
    size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcasecmp(path + length - tail, ending) == 0;
}

char *folder_above(const char *path, const char *name)
{
    char *folder = realpath(path, NULL);
    for (char *slash; folder && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (str_equal(slash + 1, name))
            return folder;
    }
    free(folder);
    return NULL;
}
