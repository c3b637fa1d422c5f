#include "workspace/sandbox/guarded.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/utf8.h"
#include "workspace/git_process.h"
#include "workspace/glob.h"
#include "workspace/repository.h"
#include "workspace/sensitive.h"

struct guarded_search {
    const struct sandbox_command *command;
    const struct workspace *workspace;
    const json_t *readable;
    struct mounts *mounts;
    struct string_list maybe_tracked; /* protected files in the workspace, which git may track */
};

static bool matches_any(const struct string_list *patterns, const char *path)
{
    AUTO_FREE char *composed = patterns->count ? utf8_compose(path) : NULL;
    for (size_t i = 0; i < patterns->count; i++)
        if (glob_match_braces(patterns->items[i], composed))
            return true;
    return false;
}

static bool is_exempt(const struct guarded_search *search, const char *path)
{
    const struct workspace_folder *root = workspace_find(search->workspace, path, WORKSPACE_ROOT);
    json_each(search->readable, i, item) {
        const char *pattern = json_string_value(item);
        bool is_absolute = *pattern == '/' || *pattern == '~';
        AUTO_FREE char *absolute = path_absolute("/", pattern);
        if (is_absolute ? glob_match_braces(absolute, path)
                        : root && glob_match_braces(pattern, path_below(root->real, path)))
            return true;
    }
    return false;
}

static void hide_secret(struct guarded_search *search, const char *path)
{
    if (!is_exempt(search, path))
        mounts_add(search->mounts, path, MOUNT_HIDDEN);
}

/* A folder named `.env` is a Python environment. */
static bool is_protected(const char *path, const char *name)
{
    return sensitive_name_in(name) && !str_equal(name, ".git") &&
           (sensitive_is_folder_name(name) || !file_is_folder(path));
}

static void freeze_repository(struct guarded_search *search, const char *folder, const char *dot_git)
{
    mounts_add(search->mounts, dot_git, MOUNT_FROZEN);
    AUTO_STRING_LIST struct string_list folders = repository_git_folders(folder);
    for (size_t i = 0; i < folders.count; i++)
        mounts_add(search->mounts, folders.items[i], MOUNT_FROZEN);
}

/* Packages bring certificates that they need, and more files than all the rest. */
static bool holds_packages(const char *name)
{
    return str_equal(name, "node_modules") || str_equal(name, "site-packages");
}

static void walk(struct guarded_search *search, const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries) {
        if (errno == EACCES) /* a command could give the rights back */
            mounts_add(search->mounts, folder, MOUNT_HIDDEN);
        return;
    }
    AUTO_STRING_LIST struct string_list below = {0};
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (str_equal(name, ".") || str_equal(name, ".."))
            continue;
        AUTO_FREE char *path = path_join(folder, name);
        if (matches_any(&search->command->hidden_patterns, path)) {
            mounts_add(search->mounts, path, MOUNT_HIDDEN);
            continue;
        }
        if (matches_any(&search->command->frozen_patterns, path))
            mounts_add(search->mounts, path, MOUNT_FROZEN);
        struct stat info;
        if (str_equal(name, ".git"))
            freeze_repository(search, folder, path);
        else if (is_protected(path, name))
            string_list_add(&search->maybe_tracked, path);
        else if (!holds_packages(name) &&
                 (entry->d_type == DT_DIR ||
                  (entry->d_type == DT_UNKNOWN && lstat(path, &info) == 0 && S_ISDIR(info.st_mode))))
            string_list_add(&below, path);
    }
    closedir(entries);
    for (size_t i = 0; i < below.count; i++)
        walk(search, below.items[i]);
}

/* Adds those of `paths` that the repository's index has. Any failure adds none. */
static void find_tracked(const char *git, const char *root, const struct string_list *paths,
                         struct string_list *tracked)
{
    static const char *const words[] = {"--literal-pathspecs", "ls-files", "-z", "--recurse-submodules",
                                        "--"};
    AUTO_STRING_LIST struct string_list argv = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        string_list_add(&argv, words[i]);
    for (size_t i = 0; i < paths->count; i++)
        if (path_below(root, paths->items[i]))
            string_list_add(&argv, path_below(root, paths->items[i]));
    if (argv.count == COUNT_OF(words))
        return;
    CLEANUP(git_process_stop)
    struct git_process process = git_process_start(git, root, (const char *const *)argv.items);
    AUTO_FREE char *name = NULL;
    for (size_t room = 0; process.out && getdelim(&name, &room, '\0', process.out) > 0;)
        string_list_take(tracked, path_join(root, name));
}

/* What git tracks can be read from its objects anyway, and hiding it would break `git diff`. */
static void hide_untracked(struct guarded_search *search, const struct string_list *repositories)
{
    AUTO_FREE char *git =
        search->maybe_tracked.count ? workspace_find_program(search->workspace, "git") : NULL;
    AUTO_STRING_LIST struct string_list tracked = {0};
    for (size_t i = 0; git && i < repositories->count; i++)
        find_tracked(git, repositories->items[i], &search->maybe_tracked, &tracked);
    for (size_t i = 0; i < search->maybe_tracked.count; i++)
        if (!string_list_has(&tracked, search->maybe_tracked.items[i]))
            hide_secret(search, search->maybe_tracked.items[i]);
}

/* Hides the protected names in one folder, or with `prefix` those that start so. */
static void hide_among(struct guarded_search *search, const char *folder, const char *prefix)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *path = path_join(folder, entry->d_name);
        if (str_starts(entry->d_name, prefix))
            mounts_add(search->mounts, path, MOUNT_HIDDEN);
        else if (!prefix && is_protected(path, entry->d_name) &&
                 !workspace_find(search->workspace, path, WORKSPACE_ROOT))
            hide_secret(search, path);
    }
    closedir(entries);
}

static void hide_in_home(struct guarded_search *search)
{
    /* clang-format off */
    static const char *const secrets[] = {
        ".azure", ".docker/config.json", ".config/gcloud", ".config/gh", ".config/git/credentials", ".vault-token",
        ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".password-store",
        ".local/share/keyrings", ".local/share/stet", ".bash_history", ".zsh_history", ".mozilla",
        ".config/google-chrome", ".config/chromium", ".claude/.credentials.json", ".claude.json",
        ".codex/auth.json", ".gemini/oauth_creds.json", ".local/share/opencode/auth.json"};
    /* clang-format on */
    AUTO_FREE char *home = path_absolute("/", "~");
    hide_among(search, home, NULL);
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        AUTO_FREE char *path = path_join(home, secrets[i]);
        hide_secret(search, path);
    }
}

/* Logs, journals, backups and copies all have names that start with the store's. Only a folder of stet's own
 * can be hidden whole, which also covers those that appear while a command runs. */
static void hide_store(struct guarded_search *search, const char *store)
{
    AUTO_FREE char *folder = path_parent(store);
    if (str_equal(strrchr(folder, '/'), "/stet") &&
        !workspace_find(search->workspace, folder, WORKSPACE_ROOT))
        mounts_add(search->mounts, folder, MOUNT_HIDDEN);
    hide_among(search, folder, path_name(store));
}

static void hide_own_files(struct guarded_search *search, const struct config *config)
{
    AUTO_FREE char *store = realpath(config->db, NULL);
    if (store)
        hide_store(search, store);
    /* Dotfile managers make these links to somewhere else. */
    static const char *const settings[] = {"config.json", "rules.json", "keys.json", "tokens"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        hide_among(search, config->dir, settings[i]);
    const char *const folders[] = {config->dir, config->cache_dir};
    for (size_t f = 0; f < COUNT_OF(folders); f++) {
        AUTO_FREE char *real = realpath(folders[f], NULL);
        mounts_add(search->mounts, real, MOUNT_HIDDEN);
        for (size_t i = 0; real && i < search->workspace->count; i++) {
            const struct workspace_folder *folder = &search->workspace->folders[i];
            if (folder->role == WORKSPACE_READABLE && path_below(real, folder->real))
                mounts_add(search->mounts, folder->real, MOUNT_READABLE);
        }
    }
}

/* For what lies outside the walk. There `**` stands for one name. */
static void add_matches(struct mounts *mounts, const struct string_list *patterns, enum mount_kind kind)
{
    for (size_t i = 0; i < patterns->count; i++) {
        glob_t found = {0};
        if (!str_starts(patterns->items[i], "/**"))
            glob(patterns->items[i], GLOB_BRACE | GLOB_NOSORT, NULL, &found);
        for (size_t at = 0; at < found.gl_pathc; at++)
            mounts_add(mounts, found.gl_pathv[at], kind);
        globfree(&found);
    }
}

void guarded_find(const struct sandbox_command *command, const struct workspace *workspace,
                  const struct config *config, const struct string_list *repositories, struct mounts *mounts)
{
    struct guarded_search search = {command, workspace, json_get(config->sandbox, "readable"), mounts, {0}};
    for (size_t i = 0; i < workspace->count; i++) {
        const char *root = workspace->folders[i].real;
        if (workspace->folders[i].role != WORKSPACE_ROOT)
            continue;
        if (command->line) /* a trial must end soon, however large the workspace */
            walk(&search, root);
        for (const char *slash = root + 1; (slash = strchr(slash, '/')); slash++) {
            AUTO_FREE char *above = xmemdup(root, (size_t)(slash - root));
            if (!str_equal(above, "/tmp"))
                hide_among(&search, above, NULL);
        }
    }
    hide_untracked(&search, repositories);
    string_list_free(&search.maybe_tracked);
    hide_in_home(&search);
    hide_own_files(&search, config);
    for (size_t i = 0; i < command->named_secrets.count; i++) {
        const char *path = command->named_secrets.items[i];
        if (!workspace_find(workspace, path, WORKSPACE_ROOT) && is_protected(path, path_name(path)))
            hide_secret(&search, path);
    }
    add_matches(mounts, &command->hidden_patterns, MOUNT_HIDDEN);
    add_matches(mounts, &command->frozen_patterns, MOUNT_FROZEN);
}
