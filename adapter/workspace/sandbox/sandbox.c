#include "workspace/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/delay.h"
#include "base/file.h"
#include "base/utf8.h"
#include "workspace/repository.h"
#include "workspace/sandbox/guarded.h"
#include "workspace/sandbox/kernel.h"
#include "workspace/sandbox/temporary.h"

static const double trial_seconds = 30;

struct sandbox {
    struct ev_loop *loop;
    const struct workspace *workspace;
    const struct config *config;
    enum sandbox_state {
        SANDBOX_UNTRIED,
        SANDBOX_MAKING_NETWORK,
        SANDBOX_TRYING,
        SANDBOX_READY,
        SANDBOX_IMPOSSIBLE,
    } state;
    struct error problem;

    char *bubblewrap;
    struct temporary_folder temporary;
    int network;       /* the descriptor keeps the namespace alive */
    bool has_overlays; /* bubblewrap has had them since 0.10 */
    /* Found once, so that a command cannot vouch for a secret with a repository of its own making. */
    struct string_list repositories;

    /* The step of the trial that is running. */
    struct child *child;
    struct child_pipes pipes;
    ev_io reader;
    struct buf output;
    struct delay timeout;
};

/* One command */

/* A cache that commands could really write would poison later builds outside. */
static void add_caches(const struct sandbox *sandbox, struct mounts *mounts)
{
    static const struct {
        const char *variable, *usual;
        bool can_start_empty;
    } caches[] = {{"XDG_CACHE_HOME", "~/.cache", true},
                  {"npm_config_cache", "~/.npm", true},
                  {"CCACHE_DIR", "~/.ccache", true},
                  {"CARGO_HOME", "~/.cargo", false},
                  {"GOPATH", "~/go", false},
                  {"GRADLE_USER_HOME", "~/.gradle", false}};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        const char *set = getenv(caches[i].variable);
        AUTO_FREE char *path = path_absolute("/", str_starts(set, "/") ? set : caches[i].usual);
        AUTO_FREE char *own = xasprintf("/tmp/%s", caches[i].usual + 2);
        bool is_configured = false;
        json_each(json_get(sandbox->config->sandbox, "writable"), at, folder) {
            AUTO_FREE char *writable = path_absolute("/", json_string_value(folder));
            is_configured = is_configured || path_below(writable, path);
        }
        if (sandbox->has_overlays && access(path, F_OK) == 0)
            mounts_add(mounts, path, MOUNT_CACHE);
        else if (caches[i].can_start_empty && !is_configured)
            setenv(caches[i].variable, own, 1);
    }
}

static void add_folders(const struct sandbox_command *command, struct mounts *mounts)
{
    const struct sandbox *sandbox = command->sandbox;
    mounts_add(mounts, "/tmp", MOUNT_PRIVATE);
    for (size_t i = 0; i < sandbox->workspace->count; i++) {
        const struct workspace_folder *folder = &sandbox->workspace->folders[i];
        if (folder->role == WORKSPACE_ROOT)
            mounts_add(mounts, folder->real, command->freezes_workspace ? MOUNT_READABLE : MOUNT_WRITABLE);
        else if (folder->role == WORKSPACE_READABLE)
            mounts_add(mounts, folder->real, MOUNT_SHOWN);
    }
    json_each(json_get(sandbox->config->sandbox, "writable"), i, folder) {
        AUTO_FREE char *path = path_absolute("/", json_string_value(folder));
        mounts_add(mounts, path, command->freezes_workspace ? MOUNT_SHOWN : MOUNT_WRITABLE);
    }
    for (size_t i = 0; i < sandbox->repositories.count; i++) {
        AUTO_STRING_LIST struct string_list folders = repository_git_folders(sandbox->repositories.items[i]);
        string_list_add(&folders, sandbox->repositories.items[i]);
        for (size_t at = 0; at < folders.count; at++)
            if (!str_equal(folders.items[at], "/tmp"))
                mounts_add(mounts, folders.items[at], MOUNT_SHOWN);
    }
}

static void add_words(struct string_list *list, const char *const *words)
{
    for (; words && *words; words++)
        string_list_add(list, *words);
}

static bool open_own_program(struct error *err)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    if (fd < 0 || dup2(fd, KERNEL_PROGRAM_FD) < 0)
        return fail_errno(err, "Cannot open stet's own program");
    if (fd != KERNEL_PROGRAM_FD)
        close(fd);
    return true;
}

static bool join_network(const struct sandbox *sandbox, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/proc/%ld/fd/%d", (long)getppid(), sandbox->network);
    CLEANUP(fd_close) int network = open(path, O_RDONLY | O_CLOEXEC);
    return network < 0 ? fail_errno(err, "Cannot open %s", path) : kernel_join_network(network, err);
}

/* There is no --die-with-parent, which would end `&` jobs with their shell, and no --new-session: the command
 * has no terminal to take over, and must stay in the process group that stet ends. */
static void become_bubblewrap(const struct sandbox_command *command, struct error *err)
{
    static const char *const temporary_variables[] = {"TMPDIR", "XDG_RUNTIME_DIR", "CCACHE_TEMPDIR"};
    const struct sandbox *sandbox = command->sandbox;
    CLEANUP(mounts_free) struct mounts mounts = {0};
    add_folders(command, &mounts);
    add_caches(sandbox, &mounts);
    guarded_find(command, sandbox->workspace, sandbox->config, &sandbox->repositories, &mounts);
    for (size_t i = 0; i < COUNT_OF(temporary_variables); i++)
        setenv(temporary_variables[i], "/tmp", 1);

    AUTO_STRING_LIST struct string_list argv = {0}, writable = {0};
    AUTO_FREE char *self = xasprintf("/proc/self/fd/%d", KERNEL_PROGRAM_FD);
    add_words(&argv, (const char *[]){sandbox->bubblewrap, "--unshare-user", "--unshare-pid", "--unshare-ipc",
                                      "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc",
                                      "/proc", "--chdir", command->workdir, NULL});
    if (!mounts_write(&mounts, sandbox->temporary.path, &argv, &writable, err))
        return;
    add_words(&argv, (const char *[]){"--", self, KERNEL_CONFINE_WORD, "/dev", "/proc", NULL});
    add_words(&argv, (const char *const *)writable.items);
    add_words(&argv, (const char *[]){"--", command->shell, "-c", command->line ? command->line : ":", NULL});
    if (!join_network(sandbox, err) || !open_own_program(err))
        return;
    execv(argv.items[0], argv.items);
    error_set_errno(err, "Cannot start %s", argv.items[0]);
}

int sandbox_main(const void *command)
{
    struct error err;
    become_bubblewrap(command, &err);
    dprintf(STDERR_FILENO, "stet: The sandbox failed, so nothing was run. %s\n", err.text);
    return KERNEL_NOT_RUN;
}

bool sandbox_may_have_refused(const char *output, bool has_failed)
{
    /* The first few count whatever the exit code, which a pipeline hides. */
    enum { SURE_SIGNS = 5 };
    /* clang-format off */
    static const char *const signs[] = {
        ": Read-only file system", "] Read-only file system", "Could not resolve host",
        "Temporary failure in name resolution", "getaddrinfo EAI_AGAIN",
        "read-only file system", "readonly database", "Permission denied", "Operation not permitted",
        "Device or resource busy", "Invalid cross-device link", "Network is unreachable", "Connection refused",
        "Couldn't connect", "Could not connect", "Cannot connect", "Name or service not known", "dial tcp",
        "EACCES", "ECONNREFUSED", "ENETUNREACH", "ENOTFOUND", "bwrap: ", "The sandbox failed"};
    /* clang-format on */
    for (size_t i = 0; i < (has_failed ? COUNT_OF(signs) : SURE_SIGNS); i++)
        if (has_failed ? strcasestr(output, signs[i]) : strstr(output, signs[i]))
            return true;
    return false;
}

/* The trial */

static void end_step(struct sandbox *sandbox)
{
    if (!sandbox->child)
        return;
    child_end(sandbox->child, 0);
    sandbox->child = NULL;
    ev_io_stop(sandbox->loop, &sandbox->reader);
    fd_close(&sandbox->pipes.in);
    fd_close(&sandbox->pipes.out);
    delay_stop(&sandbox->timeout);
    buf_free(&sandbox->output);
}

static void give_up(void *ctx)
{
    struct sandbox *sandbox = ctx;
    AUTO_BUF struct buf said = {0}, setting = {0};
    struct error ignored;
    utf8_append_line(&said, buf_text(&sandbox->output), sandbox->output.length, 300);
    bool is_apparmor =
        file_read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", 16, &setting, &ignored) &&
        str_starts(setting.data, "1");
    error_set(&sandbox->problem, ERR_SYSTEM, "bubblewrap does not work here (%s). %s",
              said.length ? said.data : "it gave no answer",
              is_apparmor
                  ? "AppArmor restricts it: install apparmor-profiles, and run `sudo apparmor_parser -r "
                    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict`. A link to that file in "
                    "/etc/apparmor.d makes it last."
                  : "It needs unprivileged user namespaces and a /proc of its own, which a container "
                    "or the sysctl user.max_user_namespaces may forbid.");
    sandbox->state = SANDBOX_IMPOSSIBLE;
    end_step(sandbox);
}

static void start_step(struct sandbox *sandbox, enum sandbox_state state, struct child_options options);

static void try_command(struct sandbox *sandbox)
{
    const struct sandbox_command command = {sandbox, "/bin/sh", .workdir = "/"};
    start_step(sandbox, SANDBOX_TRYING,
               (struct child_options){.argv = (const char *[]){sandbox->bubblewrap, NULL},
                                      .function = sandbox_main,
                                      .argument = &command});
}

static void read_output(struct sandbox *sandbox)
{
    enum { READ_SIZE = 4096 };
    if (file_read_some(sandbox->pipes.out, &sandbox->output, READ_SIZE) == 0)
        ev_io_stop(sandbox->loop, &sandbox->reader);
}

static void on_output(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)loop, (void)events;
    struct sandbox *sandbox = reader->data;
    read_output(sandbox);
    const char *mark = strstr(buf_text(&sandbox->output), "pid=");
    if (sandbox->state != SANDBOX_MAKING_NETWORK || !mark || !strchr(mark, '\n'))
        return;
    AUTO_FREE char *path = xasprintf("/proc/%ld/ns/net", strtol(mark + strlen("pid="), NULL, 10));
    sandbox->network = open(path, O_RDONLY | O_CLOEXEC);
    if (sandbox->network >= 0) {
        try_command(sandbox);
        return;
    }
    buf_printf(&sandbox->output, "%s: %s", path, strerror(errno));
    give_up(sandbox);
}

static void on_exited(void *ctx, int status)
{
    struct sandbox *sandbox = ctx;
    read_output(sandbox);
    if (sandbox->state == SANDBOX_TRYING && status == 0) {
        sandbox->state = SANDBOX_READY;
        end_step(sandbox);
    } else if (sandbox->state == SANDBOX_TRYING && sandbox->has_overlays) {
        sandbox->has_overlays = false;
        try_command(sandbox);
    } else {
        give_up(sandbox);
    }
}

static void start_step(struct sandbox *sandbox, enum sandbox_state state, struct child_options options)
{
    end_step(sandbox);
    options.stderr_to = CHILD_STDERR_TO_STDOUT;
    sandbox->child =
        child_start(sandbox->loop, &options, &sandbox->pipes, on_exited, sandbox, &sandbox->problem);
    sandbox->state = sandbox->child ? state : SANDBOX_IMPOSSIBLE;
    if (!sandbox->child)
        return;
    ev_io_init(&sandbox->reader, on_output, sandbox->pipes.out, EV_READ);
    sandbox->reader.data = sandbox;
    ev_io_start(sandbox->loop, &sandbox->reader);
    delay_start(&sandbox->timeout, sandbox->loop, trial_seconds, give_up, sandbox);
}

static bool check_needs(struct sandbox *sandbox, struct error *err)
{
    if (!sandbox->config->sandbox)
        return fail(err, ERR_INVALID, "The configuration turns it off with \"sandbox\": false.");
    if (access("/proc/self/ns/user", F_OK) != 0)
        return fail(err, ERR_INVALID, "It needs Linux, with user namespaces.");
    AUTO_FREE char *home = path_absolute("/", "~"), *real_home = path_resolve(home);
    if (real_home && workspace_find(sandbox->workspace, real_home, WORKSPACE_ROOT))
        return fail(
            err, ERR_INVALID,
            "The workspace holds your home folder, whose start-up files run outside any sandbox. Open a "
            "project's folder instead.");
    sandbox->bubblewrap = workspace_find_program(sandbox->workspace, "bwrap");
    return sandbox->bubblewrap ||
           fail(err, ERR_INVALID,
                "bubblewrap is not installed. On Debian or Ubuntu: sudo apt install bubblewrap");
}

static void start_trial(struct sandbox *sandbox)
{
    sandbox->state = SANDBOX_IMPOSSIBLE;
    if (!check_needs(sandbox, &sandbox->problem) ||
        !temporary_make(&sandbox->temporary, sandbox->loop, sandbox->config->cache_dir, &sandbox->problem))
        return;
    for (size_t i = 0; i < sandbox->workspace->count; i++) {
        const struct workspace_folder *folder = &sandbox->workspace->folders[i];
        AUTO_FREE char *root = folder->role == WORKSPACE_ROOT ? repository_root(folder->real) : NULL;
        if (root && !string_list_has(&sandbox->repositories, root))
            string_list_add(&sandbox->repositories, root);
    }
    /* Bubblewrap exits before the first process in its namespace, and a container's init may reap nothing. */
    kernel_adopt_orphans();
    /* Bubblewrap makes the namespace, because Ubuntu lets no other program. */
    const char *argv[] = {sandbox->bubblewrap,
                          "--unshare-user",
                          "--unshare-net",
                          "--ro-bind",
                          "/",
                          "/",
                          "/bin/sh",
                          "-c",
                          "echo pid=$$; read -r nothing",
                          NULL};
    start_step(sandbox, SANDBOX_MAKING_NETWORK, (struct child_options){argv, .cwd = "/", .pipe_stdin = true});
}

bool sandbox_prepare(struct sandbox *sandbox)
{
    if (sandbox->state == SANDBOX_UNTRIED)
        start_trial(sandbox);
    return sandbox->state == SANDBOX_READY || sandbox->state == SANDBOX_IMPOSSIBLE;
}

const char *sandbox_problem(const struct sandbox *sandbox)
{
    return sandbox->state == SANDBOX_READY ? NULL : sandbox->problem.text;
}

struct sandbox *sandbox_new(struct ev_loop *loop, const struct workspace *workspace,
                            const struct config *config)
{
    struct sandbox *sandbox = xmalloc(sizeof *sandbox);
    *sandbox = (struct sandbox){loop, workspace, config, .network = -1, .has_overlays = true};
    return sandbox;
}

void sandbox_free(struct sandbox *sandbox)
{
    end_step(sandbox);
    temporary_remove(&sandbox->temporary, sandbox->loop);
    fd_close(&sandbox->network);
    string_list_free(&sandbox->repositories);
    free(sandbox->bubblewrap);
    free(sandbox);
}
