#include "scratch.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"

static char *folder;
static json_t *paths;

const char *scratch_dir(void)
{
    if (!folder) {
        AUTO_FREE char *pattern =
            xasprintf("%s/stet-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        cr_assert_not_null(mkdtemp(pattern));
        folder = realpath(pattern, NULL);
        paths = json_array();
        AUTO_FREE char *parent = path_parent(folder);
        setenv("GIT_CEILING_DIRECTORIES", parent, 1); /* TMPDIR may be inside a repository */
    }
    return folder;
}

const char *scratch_path(const char *name)
{
    json_t *path = json_sprintf("%s/%s", scratch_dir(), name);
    json_array_append_new(paths, path);
    return json_string_value(path);
}

const char *scratch_write(const char *name, const char *text)
{
    struct error err;
    const char *path = scratch_path(name);
    cr_assert(file_make_parents(path, 0700, &err) && file_replace(path, text, strlen(text), 0600, &err), "%s",
              err.text);
    return path;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *where)
{
    (void)info, (void)type, (void)where;
    return remove(path);
}

void scratch_remove(void)
{
    if (folder)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(folder);
    json_decref(paths);
    folder = NULL;
    paths = NULL;
}
