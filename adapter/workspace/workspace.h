/* The folders that a session works in, and where a path lies in relation to them. */
#pragma once
#include "base/error.h"
#include "base/path.h"

struct workspace_folder {
    char *given; /* absolute, as the editor spells it */
    char *real;  /* with links resolved, once workspace_prepare has run */
    enum workspace_role {
        WORKSPACE_ROOT,     /* part of the workspace; the first is the working folder */
        WORKSPACE_READABLE, /* outside it, but as free to read */
        WORKSPACE_SETTINGS, /* stet's own configuration */
    } role;
};

/* Zeroed, it is empty. */
struct workspace {
    struct workspace_folder *folders;
    size_t count;
};

/* One path, in its three spellings. */
struct workspace_path {
    char *given; /* absolute, as it was written */
    char *real;  /* with links and `..` resolved, whether or not it exists */
    char *shown; /* `real`, under the editor's spelling of its root */
    bool in_workspace;
};

#define AUTO_WORKSPACE_PATH CLEANUP(workspace_path_free)

/* The working folder must come first. Copies `folder`, ignores NULL, and touches no file. */
void workspace_add(struct workspace *workspace, const char *folder, enum workspace_role role);
/* Resolves the links of the folders added since the last call. What takes or makes a path needs that. */
void workspace_prepare(struct workspace *workspace);
void workspace_free(struct workspace *workspace);
const char *workspace_cwd(const struct workspace *workspace);
/* The first folder of that role that holds `real`, or NULL. */
const struct workspace_folder *workspace_find(const struct workspace *workspace, const char *real,
                                              enum workspace_role role);
/* A short name for an absolute path: relative if it is under the working folder. Borrowed from it. */
const char *workspace_name(const struct workspace *workspace, const char *path);

/* Looks in the absolute folders of PATH, but not in the workspace: a sandboxed command could put a program of
 * that name there, for stet to run outside. NULL if it is in none. The caller frees it. */
char *workspace_find_program(const struct workspace *workspace, const char *name);

/* `given` may be relative, or start with `~/`. Fails on a loop of links. */
bool workspace_locate(const struct workspace *workspace, const char *given, struct workspace_path *path,
                      struct error *err);
bool workspace_is_readable(const struct workspace *workspace, const struct workspace_path *path);
/* Keys, stet's own settings and the inside of `.git`, by either spelling of the path. */
bool workspace_is_sensitive(const struct workspace *workspace, const struct workspace_path *path);
void workspace_path_free(struct workspace_path *path);
