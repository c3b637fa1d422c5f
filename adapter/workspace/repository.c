#include "workspace/repository.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

/* The path that follows `prefix` in a one-line file of `folder`, or NULL. */
static char *follow_pointer(const char *folder, const char *name, const char *prefix)
{
    AUTO_FREE char *file = path_join(folder, name);
    AUTO_BUF struct buf pointer = {0};
    struct error ignored;
    if (!file_read_text(file, PATH_MAX, &pointer, &ignored) || !str_starts(pointer.data, prefix))
        return NULL;
    buf_truncate(&pointer, strcspn(pointer.data, "\n"));
    return path_absolute(folder, pointer.data + strlen(prefix));
}

struct string_list repository_git_folders(const char *root)
{
    struct string_list folders = {0};
    /* In a linked worktree or a submodule, `.git` is a file that names the real one. */
    char *linked = follow_pointer(root, ".git", "gitdir: ");
    string_list_take(&folders, linked ? linked : path_join(root, ".git"));
    char *common = linked ? follow_pointer(linked, "commondir", "") : NULL;
    if (common)
        string_list_take(&folders, common);
    return folders;
}

static bool is_root(const char *folder)
{
    AUTO_STRING_LIST struct string_list folders = repository_git_folders(folder);
    AUTO_FREE char *head = path_join(folders.items[0], "HEAD");
    return access(head, F_OK) == 0;
}

static bool is_ceiling(const char *folder)
{
    AUTO_FREE char *ceilings = xstrdup(getenv("GIT_CEILING_DIRECTORIES"));
    for (char *rest = ceilings, *ceiling; (ceiling = strsep(&rest, ":"));) {
        AUTO_FREE char *real = *ceiling == '/' ? path_resolve(ceiling) : NULL;
        if (str_equal(real, folder))
            return true;
    }
    return false;
}

char *repository_root(const char *folder)
{
    char *real = realpath(folder, NULL);
    if (!real || is_root(real))
        return real;
    AUTO_FREE char *parent = path_parent(real);
    bool is_last = str_equal(real, "/") || is_ceiling(parent);
    free(real);
    return is_last ? NULL : repository_root(parent);
}

char *repository_project(const char *folder)
{
    AUTO_FREE char *root = repository_root(folder), *real = realpath(folder, NULL),
                   *home = path_absolute("/", "~"), *real_home = path_resolve(home);
    return xstrdup(root && !(real_home && path_below(root, real_home)) ? root : real ? real : folder);
}
