#include "tool/spill.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "workspace/path.h"
#include "workspace/wildcard.h"

enum { KEPT_SECONDS = 24 * 60 * 60, KEPT_FILES = 32 };

char *spill_folder(const char *session_id)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = str_starts(cache, "/");
    if (!session_id || (!has_cache && !str_starts(home, "/")))
        return NULL;
    /* An id is a client's text, so it does not go into a path as it is. */
    return xasprintf("%s/%sstet/output/%.8s", has_cache ? cache : home, has_cache ? "" : ".cache/",
                     digest_of(session_id, strlen(session_id)).hex);
}

/* Of the files that `pattern` finds in `folder`, leaves the last `count` by name, unless they are old. */
static void sweep(const char *folder, const char *pattern, size_t count)
{
    AUTO_BUF struct buf whole = {0};
    wildcard_append_escaped(&whole, folder, "\\*?[");
    buf_puts(&whole, pattern);
    glob_t found = {0};
    glob(whole.data, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        struct stat info;
        if (found.gl_pathc - i > count ||
            (stat(path, &info) == 0 && info.st_mtime < time(NULL) - KEPT_SECONDS)) {
            AUTO_FREE char *parent = path_parent(path);
            unlink(path);
            rmdir(parent);
        }
    }
    globfree(&found);
}

int spill_create(const char *folder, char **path)
{
    AUTO_FREE char *all = path_parent(folder);
    sweep(all, "/*/*.log", SIZE_MAX);
    sweep(folder, "/*.log", KEPT_FILES - 1);
    *path = xasprintf("%s/%s.log", folder, id_ordered().text);
    struct error ignored;
    return file_make_parents(*path, 0700, &ignored)
               ? open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
               : -1;
}

void spill_remove(const char *session_id)
{
    AUTO_FREE char *folder = spill_folder(session_id);
    if (folder)
        sweep(folder, "/*.log", 0);
}
