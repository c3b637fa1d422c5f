#include "workspace/workspace.h"

#include <string.h>
#include <unistd.h>

#include "workspace/sensitive.h"

void workspace_add(struct workspace *workspace, const char *folder, enum workspace_role role)
{
    if (!folder)
        return;
    workspace->folders = xrealloc(workspace->folders, (workspace->count + 1) * sizeof *workspace->folders);
    workspace->folders[workspace->count++] =
        (struct workspace_folder){.given = xstrdup(folder), .role = role};
}

void workspace_prepare(struct workspace *workspace)
{
    for (size_t i = 0; i < workspace->count; i++) {
        struct workspace_folder *folder = &workspace->folders[i];
        if (!folder->real)
            folder->real = path_resolve(folder->given);
        if (!folder->real)
            folder->real = xstrdup(folder->given);
    }
}

void workspace_free(struct workspace *workspace)
{
    for (size_t i = 0; i < workspace->count; i++) {
        free(workspace->folders[i].given);
        free(workspace->folders[i].real);
    }
    free(workspace->folders);
}

const char *workspace_cwd(const struct workspace *workspace)
{
    return workspace->folders[0].given;
}

const struct workspace_folder *workspace_find(const struct workspace *workspace, const char *real,
                                              enum workspace_role role)
{
    for (size_t i = 0; i < workspace->count; i++)
        if (workspace->folders[i].role == role && path_below(workspace->folders[i].real, real))
            return &workspace->folders[i];
    return NULL;
}

const char *workspace_name(const struct workspace *workspace, const char *path)
{
    const char *inside = path_below(workspace_cwd(workspace), path);
    return !inside ? path : *inside ? inside : ".";
}

/* A workspace that holds the home folder has no sandbox, and may hold every program. */
static bool is_in_project(const struct workspace *workspace, const char *path)
{
    AUTO_FREE char *home = path_absolute("/", "~");
    for (size_t i = 0; i < workspace->count; i++) {
        const struct workspace_folder *root = &workspace->folders[i];
        if (root->role == WORKSPACE_ROOT && !path_below(root->given, home) &&
            (path_below(root->real, path) || path_below(root->given, path)))
            return true;
    }
    return false;
}

char *workspace_find_program(const struct workspace *workspace, const char *name)
{
    AUTO_FREE char *folders = xstrdup(getenv("PATH"));
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = path_join(folder, name);
        AUTO_FREE char *real = *folder == '/' && access(candidate, X_OK) == 0 ? path_resolve(folder) : NULL;
        if (real && !is_in_project(workspace, real) && !is_in_project(workspace, folder))
            return xstrdup(candidate);
    }
    return NULL;
}

bool workspace_locate(const struct workspace *workspace, const char *given, struct workspace_path *path,
                      struct error *err)
{
    *path = (struct workspace_path){.given = path_absolute(workspace_cwd(workspace), given)};
    path->real = path_resolve(path->given);
    if (!path->real)
        return fail(err, ERR_INVALID, "This path is too long, or leads through a loop of links: %s", given);
    const struct workspace_folder *root = workspace_find(workspace, path->real, WORKSPACE_ROOT);
    path->in_workspace = root != NULL;
    path->shown = root ? path_join(root->given, path_below(root->real, path->real)) : xstrdup(path->real);
    return true;
}

bool workspace_is_readable(const struct workspace *workspace, const struct workspace_path *path)
{
    return path->in_workspace || workspace_find(workspace, path->real, WORKSPACE_READABLE);
}

bool workspace_is_sensitive(const struct workspace *workspace, const struct workspace_path *path)
{
    bool is_setting = workspace_find(workspace, path->real, WORKSPACE_SETTINGS) &&
                      !workspace_find(workspace, path->real, WORKSPACE_READABLE);
    return is_setting || sensitive_name_in(path->real) || sensitive_name_in(path->given);
}

void workspace_path_free(struct workspace_path *path)
{
    free(path->given);
    free(path->real);
    free(path->shown);
    *path = (struct workspace_path){0};
}
