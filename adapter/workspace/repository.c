#include "workspace/repository.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "workspace/path.h"

static bool is_root(const char *folder)
{
    AUTO_FREE char *git = path_join(folder, ".git");
    AUTO_BUF struct buf pointer = {0};
    struct error ignored;
    /* In a linked worktree or a submodule, `.git` is a file that names the real one. */
    if (file_read_text(git, PATH_MAX, &pointer, &ignored) && str_starts(pointer.data, "gitdir: ")) {
        buf_truncate(&pointer, strcspn(pointer.data, "\n"));
        free(git);
        git = path_absolute(folder, pointer.data + strlen("gitdir: "));
    }
    AUTO_FREE char *head = path_join(git, "HEAD");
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
