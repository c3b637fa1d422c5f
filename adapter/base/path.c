#include "base/path.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/buf.h"

enum { MOST_LINKS = 40 };

const char *path_below(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + strspn(path + length, "/");
}

char *path_join(const char *folder, const char *name)
{
    bool needs_slash = *name && *folder && folder[strlen(folder) - 1] != '/';
    return xasprintf("%s%s%s", folder, needs_slash ? "/" : "", name);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_parent(const char *absolute)
{
    const char *slash = strrchr(absolute, '/');
    return xmemdup(absolute, slash == absolute ? 1 : (size_t)(slash - absolute));
}

char *path_absolute(const char *cwd, const char *path)
{
    const char *home = getenv("HOME"), *in_home = path_below("~", path);
    if (in_home && home && *home == '/')
        return path_join(home, in_home);
    return *path == '/' ? xstrdup(path) : path_join(cwd, path);
}

static void drop_last_name(struct buf *path)
{
    const char *slash = strrchr(buf_text(path), '/');
    buf_truncate(path, slash ? (size_t)(slash - buf_text(path)) : 0);
}

/* Unlike realpath, this follows a link whose target does not exist yet: a write would create it. */
char *path_resolve(const char *absolute)
{
    AUTO_BUF struct buf done = {0};
    AUTO_FREE char *pending = xstrdup(absolute);
    int links = 0;
    for (const char *at = pending; *(at += strspn(at, "/"));) {
        const char *name = at;
        size_t length = strcspn(name, "/");
        at += length;
        if (length <= 2 && strspn(name, ".") == length) {
            if (length == 2)
                drop_last_name(&done);
            continue;
        }
        buf_putc(&done, '/');
        buf_add(&done, name, length);
        char target[PATH_MAX];
        ssize_t size = readlink(done.data, target, sizeof target);
        if (done.length >= PATH_MAX || (size > 0 && ++links > MOST_LINKS))
            return NULL;
        if (size <= 0)
            continue;
        drop_last_name(&done);
        if (*target == '/')
            buf_truncate(&done, 0);
        char *rest = xasprintf("%.*s%s", (int)size, target, at);
        free(pending);
        at = pending = rest;
    }
    return done.length ? buf_take(&done) : xstrdup("/");
}
