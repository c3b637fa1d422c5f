/* Where a path really leads, and what kind of place that is. */
#pragma once
#include "base/json.h"

struct workspace {
    json_t *roots;    /* absolute paths as the editor spells them; the first is the working folder */
    json_t *readable; /* outside them, but as free to read */
    char *config_dir;
    /* The same with links resolved, once `workspace_prepare` has run. */
    json_t *real_roots, *real_readable;
    char *real_config_dir;
};

struct place {
    char *given; /* absolute, as it was written */
    char *real;  /* with links and `..` resolved, whether or not it exists */
    char *shown; /* `real`, under the editor's spelling of its root */
    bool in_workspace;
};

#define AUTO_PLACE CLEANUP(place_free)

void workspace_prepare(struct workspace *workspace);
void workspace_free(struct workspace *workspace);
const char *workspace_cwd(const struct workspace *workspace);
/* `path` may be relative, or start with `~/`. Fails on a loop of links. */
bool workspace_locate(const struct workspace *workspace, const char *path, struct place *place,
                      struct error *err);
/* A short name for an absolute path: relative if it is under the working folder. Borrowed from it. */
const char *workspace_name(const struct workspace *workspace, const char *path);
bool workspace_is_readable(const struct workspace *workspace, const struct place *place);
/* Keys, stet's own settings and the inside of `.git`, by either spelling of the place. */
bool workspace_is_sensitive(const struct workspace *workspace, const struct place *place);
void place_free(struct place *place);

/* What follows `folder` in `path`: "" for the folder itself, and NULL if `path` is not in it. */
const char *path_below(const char *folder, const char *path);
/* The caller frees these. */
char *path_join(const char *folder, const char *name);
char *path_absolute(const char *cwd, const char *path);
char *path_resolve(const char *absolute);  /* NULL for a loop of links, or past PATH_MAX */
char *path_find_program(const char *name); /* in the absolute folders of PATH, or NULL */
