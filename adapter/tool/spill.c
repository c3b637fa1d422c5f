#include "tool/spill.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "workspace/wildcard.h"

enum { KEPT_SECONDS = 24 * 60 * 60, KEPT_FILES = 32 };

char *spill_root(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (str_starts(cache, "/"))
        return xasprintf("%s/stet/output", cache);
    return str_starts(home, "/") ? xasprintf("%s/.cache/stet/output", home) : NULL;
}

char *spill_folder(const char *session_id)
{
    AUTO_FREE char *root = session_id ? spill_root() : NULL;
    /* An id is a client's text, so it does not go into a path as it is. */
    return root ? xasprintf("%s/%.8s", root, digest_of(session_id, strlen(session_id)).hex) : NULL;
}

/* Of the files that `pattern` finds in `folder`, leaves the last `count` by name, unless they are old. */
static void sweep(const char *folder, const char *pattern, size_t count)
{
    AUTO_STRING_LIST struct string_list found = {0};
    wildcard_find_files(&found, folder, pattern);
    for (size_t i = 0; i < found.count; i++) {
        const char *path = found.items[i];
        struct stat info;
        if (found.count - i > count ||
            (stat(path, &info) == 0 && info.st_mtime < time(NULL) - KEPT_SECONDS)) {
            AUTO_FREE char *parent = path_parent(path);
            unlink(path);
            rmdir(parent);
        }
    }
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

void spill_remove(const json_t *session_ids)
{
    json_each(session_ids, i, id) {
        AUTO_FREE char *folder = spill_folder(json_string_value(id));
        if (folder)
            sweep(folder, "/*.log", 0);
    }
}
