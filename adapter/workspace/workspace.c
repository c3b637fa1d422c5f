#include "workspace/workspace.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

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

char *path_find_program(const char *name)
{
    AUTO_FREE char *folders = xstrdup(getenv("PATH"));
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *candidate = path_join(folder, name);
        if (*folder == '/' && access(candidate, X_OK) == 0)
            return candidate;
        free(candidate);
    }
    return NULL;
}

static json_t *resolve_all(const json_t *paths)
{
    json_t *resolved = json_array();
    json_each(paths, i, path) {
        AUTO_FREE char *real = path_resolve(json_string_value(path));
        json_array_append_new(resolved, real ? json_string_nocheck(real) : json_ref(path));
    }
    return resolved;
}

void workspace_prepare(struct workspace *workspace)
{
    if (workspace->real_roots)
        return;
    workspace->real_roots = resolve_all(workspace->roots);
    workspace->real_readable = resolve_all(workspace->readable);
    if (workspace->config_dir)
        workspace->real_config_dir = path_resolve(workspace->config_dir);
}

void workspace_free(struct workspace *workspace)
{
    json_decref(workspace->roots);
    json_decref(workspace->readable);
    json_decref(workspace->real_roots);
    json_decref(workspace->real_readable);
    free(workspace->config_dir);
    free(workspace->real_config_dir);
}

const char *workspace_cwd(const struct workspace *workspace)
{
    return json_string_value(json_array_get(workspace->roots, 0));
}

bool workspace_locate(const struct workspace *workspace, const char *path, struct place *place,
                      struct error *err)
{
    *place = (struct place){.given = path_absolute(workspace_cwd(workspace), path)};
    place->real = path_resolve(place->given);
    if (!place->real)
        return fail(err, ERR_INVALID, "This path is too long, or leads through a loop of links: %s", path);
    json_each(workspace->real_roots, i, root) {
        const char *inside = path_below(json_string_value(root), place->real);
        if (inside) {
            place->shown = path_join(json_string_value(json_array_get(workspace->roots, i)), inside);
            place->in_workspace = true;
            return true;
        }
    }
    place->shown = xstrdup(place->real);
    return true;
}

const char *workspace_name(const struct workspace *workspace, const char *path)
{
    const char *inside = path_below(workspace_cwd(workspace), path);
    return !inside ? path : *inside ? inside : ".";
}

static bool is_in_any(const json_t *folders, const char *path)
{
    json_each(folders, i, folder)
        if (path_below(json_string_value(folder), path))
            return true;
    return false;
}

bool workspace_is_readable(const struct workspace *workspace, const struct place *place)
{
    return place->in_workspace || is_in_any(workspace->real_readable, place->real);
}

static bool matches_any(const char *const *patterns, const char *name)
{
    /* Some file systems ignore case, so `.ENV` may open `.env`. */
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool has_sensitive_name(const char *path)
{
    static const char *const folders[] = {".git", ".ssh", ".gnupg", ".aws", ".kube", NULL};
    static const char *const files[] = {".env",
                                        ".env.*",
                                        "*.env",
                                        ".envrc",
                                        "*.pem",
                                        "*.key",
                                        "*.p12",
                                        "*.pfx",
                                        "*.jks",
                                        "*.keystore",
                                        "id_rsa*",
                                        "id_dsa*",
                                        "id_ecdsa*",
                                        "id_ed25519*",
                                        ".netrc",
                                        ".npmrc",
                                        ".pypirc",
                                        ".pgpass",
                                        ".git-credentials",
                                        "credentials",
                                        "credentials.json",
                                        "secrets.json",
                                        "secrets.toml",
                                        "secrets.yaml",
                                        "secrets.yml",
                                        NULL};
    static const char *const harmless[] = {"*.example", "*.sample", "*.template", "*.pub", NULL};

    AUTO_FREE char *names = xstrdup(path);
    const char *last = "";
    for (char *rest = names; rest;) {
        last = strsep(&rest, "/");
        if (matches_any(folders, last))
            return true;
    }
    return matches_any(files, last) && !matches_any(harmless, last);
}

bool workspace_is_sensitive(const struct workspace *workspace, const struct place *place)
{
    bool is_setting = workspace->real_config_dir && path_below(workspace->real_config_dir, place->real) &&
                      !is_in_any(workspace->real_readable, place->real);
    return is_setting || has_sensitive_name(place->real) || has_sensitive_name(place->given);
}

void place_free(struct place *place)
{
    free(place->given);
    free(place->real);
    free(place->shown);
    *place = (struct place){0};
}
