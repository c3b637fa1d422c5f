#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "base/delay.h"
#include "base/file.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): not every unistd.h has it */

/* A killed process cleans nothing up, so each child has a watchdog: a shell in a session of its own,
 * reading a socket whose other end only stet holds. The first line is the group to guard. Then comes "gone",
 * after which it waits for another group, or a grace period, or the end of input because stet has died. Its
 * argument is the grace period for that last case. Both are in tenths of a second. */
static const char watchdog_script[] =
    "await() { left=$1; while [ \"$left\" -gt 0 ]; do "
    "kill -s 0 -- \"-$group\" || exit; sleep 0.1; left=$((left - 1)); done; }; "
    "trap '' HUP INT TERM; wait=gone; "
    "while [ \"$wait\" = gone ]; do read -r group || exit; read -r wait; done; "
    "if [ -z \"$wait\" ] && [ \"$1\" -gt 0 ]; then await \"$1\"; kill -s TERM -- \"-$group\"; fi; "
    "await \"${wait:-$1}\"; kill -s KILL -- \"-$group\"";

static int spare_watchdog = -1; /* the lifeline of one that guards nothing just now */

struct child {
    struct ev_loop *loop;
    ev_child watcher;
    pid_t group;
    int lifeline; /* to the watchdog; -1 once the group is known to be empty */
    bool shares_watchdog;
    struct delay recheck;
    child_exit_fn *exited;
    void *ctx;
};

enum channel_kind { WE_READ, WE_WRITE, SOCKET };

/* Both ends of a pipe or a socket. */
struct channel {
    int ours, theirs;
};

struct launch {
    const struct child_options *options;
    int stdio[3];
    int lifeline; /* where the new process announces itself, or -1 */
};

/* A running turn needs up to four descriptors, and macOS gives a process 256 unless it asks for more.
 * Programs that use select() break under a high limit, so children get the old one back. */
enum { WANTED_DESCRIPTORS = 10240 };    /* the most that macOS grants */
static struct rlimit given_descriptors; /* zero unless it was raised */

void child_raise_own_descriptor_limit(void)
{
    struct rlimit given;
    if (getrlimit(RLIMIT_NOFILE, &given) != 0)
        return;
    struct rlimit raised = {.rlim_cur =
                                given.rlim_max < WANTED_DESCRIPTORS ? given.rlim_max : WANTED_DESCRIPTORS,
                            .rlim_max = given.rlim_max};
    if (raised.rlim_cur > given.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        given_descriptors = given;
}

static void channel_close(struct channel *channel)
{
    fd_close(&channel->ours);
    fd_close(&channel->theirs);
}

/* Moves `fd` clear of 0 to 2, where setting up the child's own would overwrite it. */
static int make_private(int fd)
{
    int moved = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3);
    fd_close(&fd);
    return moved;
}

static bool channel_open(struct channel *channel, enum channel_kind kind)
{
    int ends[2];
    if ((kind == SOCKET ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) != 0)
        return false;
    channel->ours = make_private(ends[kind == WE_WRITE]);
    channel->theirs = make_private(ends[kind != WE_WRITE]);
    return channel->ours >= 0 && channel->theirs >= 0;
}

static int channel_take(struct channel *channel)
{
    int fd = channel->ours;
    channel->ours = -1;
    if (fd >= 0)
        fcntl(fd, F_SETFL, O_NONBLOCK);
    return fd;
}

/* Formats by hand, since it also runs between fork and exec. */
static void send_number(int lifeline, long number)
{
    char line[24], *start = line + sizeof line;
    *--start = '\n';
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    send(lifeline, start, (size_t)(line + sizeof line - start), MSG_NOSIGNAL);
}

/* Close-on-exec is not enough: libcurl does not set it on its sockets. `kept` is above 2. */
static void close_private_descriptors(int kept)
{
    int end = getdtablesize();
#ifdef SYS_close_range
    if (syscall(SYS_close_range, kept + 1, ~0U, 0) == 0)
        end = kept;
#endif
    for (int fd = 3; fd < end; fd++)
        if (fd != kept)
            close(fd);
}

/* Runs in the new process, and returns only on failure. The process tells the watchdog its own group,
 * so there is no moment at which stet's death would leave it unguarded. */
static void become(const struct launch *launch, int report)
{
    const struct child_options *options = launch->options;
    setsid();
    if (launch->lifeline >= 0)
        send_number(launch->lifeline, getpid());
    for (int fd = 0; fd < 3; fd++)
        if (launch->stdio[fd] != fd && dup2(launch->stdio[fd], fd) < 0)
            return;
    if (options->cwd && chdir(options->cwd) != 0)
        return;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (options->env)
        environ = (char **)options->env;
    close_private_descriptors(report);
    if (given_descriptors.rlim_cur)
        setrlimit(RLIMIT_NOFILE, &given_descriptors);
    if (options->function) {
        close(report);
        spare_watchdog = -1;
        _exit(options->function(options->argument));
    }
    if (options->program)
        execv(options->program, (char *const *)options->argv);
    else
        execvp(options->argv[0], (char *const *)options->argv);
}

static _Noreturn void become_or_report(const struct launch *launch, int report)
{
    become(launch, report);
    int cause = errno;
    file_write_all(report, &cause, sizeof cause);
    _exit(127);
}

static pid_t start_process(const struct launch *launch, int report)
{
#ifdef __linux__
    /* After a fork, every page that stet writes to costs a fault, which takes longer than a short command.
     * Until the exec, the child makes only system calls and sets `environ`; posix_spawn cannot announce a
     * group. */
    if (!launch->options->function) {
        char **own_environment = environ;
        const pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        if (pid == 0)
            become_or_report(launch, report); /* NOLINT(clang-analyzer-unix.Vfork) */
        environ = own_environment;
        return pid;
    }
#endif
    const pid_t pid = fork();
    if (pid == 0)
        become_or_report(launch, report);
    return pid;
}

/* The new pid, or -1 with errno set. The default loop reaps every child, watched or not. */
static pid_t spawn(const struct launch *launch)
{
    CLEANUP(channel_close) struct channel report = {-1, -1};
    if (!channel_open(&report, WE_READ))
        return -1;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before); /* stet's handlers must not run in the copy */
    pid_t pid = start_process(launch, report.theirs);
    int cause = errno;
    fd_close(&report.theirs);
    if (pid > 0 && read(report.ours, &cause, sizeof cause) > 0)
        pid = -1;
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return pid;
}

void child_release_spare_watchdog(void)
{
    fd_close(&spare_watchdog);
}

/* A watchdog writes nothing, so its socket has something to report only if somebody has killed it. */
static bool take_spare_watchdog(struct channel *lifeline)
{
    if (spare_watchdog < 0 || poll(&(struct pollfd){.fd = spare_watchdog, .events = POLLIN}, 1, 0) != 0) {
        child_release_spare_watchdog();
        return false;
    }
    lifeline->ours = spare_watchdog;
    spare_watchdog = -1;
    return true;
}

static bool start_watchdog(struct channel *lifeline, int null, double orphan_seconds)
{
    AUTO_FREE char *tenths = xasprintf("%.0f", ceil(orphan_seconds * 10));
    const char *path = getenv("PATH");
    AUTO_FREE char *path_variable = xasprintf("PATH=/usr/bin:/bin:%s", path ? path : "");
    const char *argv[] = {"/bin/sh", "-c", watchdog_script, "watchdog", tenths, NULL},
               *env[] = {path_variable, NULL};
    const struct child_options options = {.argv = argv, .env = env, .cwd = "/"};
    return channel_open(lifeline, SOCKET) &&
           spawn(&(struct launch){&options, {lifeline->theirs, null, null}, -1}) > 0;
}

static void dismiss_watchdog(struct child *child)
{
    static const char gone[] = "gone\n";
    if (child->lifeline < 0)
        return;
    if (send(child->lifeline, gone, sizeof gone - 1, MSG_NOSIGNAL) == sizeof gone - 1 &&
        child->shares_watchdog && spare_watchdog < 0) {
        spare_watchdog = child->lifeline;
        child->lifeline = -1;
    }
    fd_close(&child->lifeline);
}

/* The number of an empty group may be given to a stranger, who must never get our signals. */
static void forget_group_once_empty(void *ctx)
{
    struct child *child = ctx;
    if (child_is_running(child))
        delay_start(&child->recheck, child->loop, 5, forget_group_once_empty, child);
    else
        dismiss_watchdog(child);
}

static void on_child_exit(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)events;
    struct child *child = watcher->data;
    ev_child_stop(loop, watcher);
    forget_group_once_empty(child);
    child->exited(child->ctx, watcher->rstatus); /* last: it may free `child` */
}

struct child *child_start(struct ev_loop *loop, const struct child_options *options,
                          struct child_pipes *pipes, child_exit_fn *exited, void *ctx, struct error *err)
{
    *pipes = (struct child_pipes){-1, -1, -1};
    CLEANUP(channel_close)
    struct channel in = {-1, -1}, out = {-1, -1}, errors = {-1, -1}, lifeline = {-1, -1};
    CLEANUP(fd_close) int null = make_private(open("/dev/null", O_RDWR | O_CLOEXEC));
    pid_t pid = -1;
    if (null >= 0 && (!options->pipe_stdin || channel_open(&in, WE_WRITE)) && channel_open(&out, WE_READ) &&
        (options->stderr_to != CHILD_STDERR_PIPE || channel_open(&errors, WE_READ)) &&
        (options->outlives_stet || (options->shares_watchdog && take_spare_watchdog(&lifeline)) ||
         start_watchdog(&lifeline, null, options->orphan_seconds))) {
        const int stderr_fds[] = {[CHILD_STDERR_INHERIT] = STDERR_FILENO,
                                  [CHILD_STDERR_TO_STDOUT] = out.theirs,
                                  [CHILD_STDERR_PIPE] = errors.theirs};
        pid = spawn(&(struct launch){
            .options = options,
            .stdio = {options->pipe_stdin ? in.theirs : null, out.theirs, stderr_fds[options->stderr_to]},
            .lifeline = lifeline.ours,
        });
    }
    if (pid < 0) {
        error_set_errno(err, "Cannot start %s%s%s", options->argv[0], options->cwd ? " in " : "",
                        options->cwd ? options->cwd : "");
        return NULL;
    }

    struct child *child = xmalloc(sizeof *child);
    *child = (struct child){.loop = loop,
                            .watcher.data = child,
                            .group = pid,
                            .lifeline = channel_take(&lifeline),
                            .shares_watchdog = options->shares_watchdog,
                            .exited = exited,
                            .ctx = ctx};
    ev_child_init(&child->watcher, on_child_exit, pid, 0);
    ev_child_start(loop, &child->watcher);
    *pipes = (struct child_pipes){channel_take(&in), channel_take(&out), channel_take(&errors)};
    return child;
}

bool child_is_running(const struct child *child)
{
    return child->lifeline >= 0 && kill(-child->group, 0) == 0;
}

static void child_signal(struct child *child, int signal_number)
{
    if (child->lifeline >= 0)
        kill(-child->group, signal_number);
}

void child_detach(struct child *child)
{
    dismiss_watchdog(child);
    child_end(child, 0);
}

bool child_start_detached(struct ev_loop *loop, const char *const *argv, struct error *err)
{
    const struct child_options options = {.argv = argv, .stderr_to = CHILD_STDERR_TO_STDOUT};
    struct child_pipes pipes;
    struct child *child = child_start(loop, &options, &pipes, NULL, NULL, err);
    if (!child)
        return false;
    child_detach(child);
    fd_close(&pipes.out);
    return true;
}

void child_end(struct child *child, double grace_seconds)
{
    if (!child)
        return;
    if (grace_seconds > 0 && child_is_running(child)) {
        child_signal(child, SIGTERM);
        send_number(child->lifeline, lround(ceil(grace_seconds * 10)));
        fd_close(&child->lifeline);
    } else {
        child_signal(child, SIGKILL);
        dismiss_watchdog(child);
    }
    ev_child_stop(child->loop, &child->watcher);
    delay_stop(&child->recheck);
    free(child);
}
