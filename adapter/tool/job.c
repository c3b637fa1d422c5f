#include "tool/job.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/delay.h"
#include "base/file.h"
#include "tool/environment.h"

enum { READ_SIZE = 64 * 1024, LARGEST_PIPE = 1024 * 1024 };
/* Long enough for a program such as git to remove its lock file. */
static const double grace_seconds = 0.5;

struct job {
    struct ev_loop *loop;
    struct child *child; /* NULL after a timeout */
    int fd;
    ev_io reader;
    struct delay timeout;
    const struct job_events *events;
    void *ctx;
};

static void close_pipe(struct job *job)
{
    ev_io_stop(job->loop, &job->reader);
    fd_close(&job->fd);
}

void job_stop(struct job *job)
{
    if (!job)
        return;
    child_end(job->child, grace_seconds);
    close_pipe(job);
    delay_stop(&job->timeout);
    free(job);
}

/* Reads up to about `limit` bytes of what is there. False if the owner stopped the job meanwhile. */
static bool pump(struct job *job, size_t limit)
{
    char bytes[READ_SIZE];
    for (size_t total = 0; job->fd >= 0 && total < limit;) {
        ssize_t count = read(job->fd, bytes, sizeof bytes);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (count <= 0)
            close_pipe(job);
        else if (!job->events->output(job->ctx, bytes, (size_t)count))
            return false;
        total += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)loop, (void)events;
    pump(reader->data, 1);
}

static void end(struct job *job, struct job_end how)
{
    if (!pump(job, LARGEST_PIPE))
        return;
    delay_stop(&job->timeout);
    if (how.timed_out) {
        child_end(job->child, grace_seconds);
        job->child = NULL;
    }
    job->events->ended(job->ctx, how);
}

static void on_exited(void *ctx, int status)
{
    end(ctx, (struct job_end){.status = status});
}

static void on_timeout(void *ctx)
{
    end(ctx, (struct job_end){.timed_out = true});
}

struct job *job_start(struct ev_loop *loop, struct child_options options, double timeout_seconds,
                      const struct job_events *events, void *ctx, struct error *err)
{
    AUTO_STRING_LIST struct string_list usual =
        options.env ? (struct string_list){0} : environment_of_command();
    if (!options.env)
        options.env = (const char *const *)usual.items;
    options.stderr_to = CHILD_STDERR_TO_STDOUT;
    options.shares_watchdog = true;

    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){.loop = loop, .reader.data = job, .events = events, .ctx = ctx};
    struct child_pipes pipes;
    job->child = child_start(loop, &options, &pipes, on_exited, job, err);
    if (!job->child) {
        free(job);
        return NULL;
    }
    job->fd = pipes.out;
    ev_io_init(&job->reader, on_readable, job->fd, EV_READ);
    ev_io_start(loop, &job->reader);
    if (timeout_seconds > 0)
        job_set_timeout(job, timeout_seconds);
    return job;
}

void job_listen(struct job *job, const struct job_events *events, void *ctx)
{
    job->events = events;
    job->ctx = ctx;
}

void job_set_timeout(struct job *job, double seconds)
{
    delay_start(&job->timeout, job->loop, seconds, on_timeout, job);
}

bool job_is_running(const struct job *job)
{
    return job->child && child_is_running(job->child);
}

static json_t *signal_name(int number)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
        [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL",
        [SIGSEGV] = "SEGV", [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
    };
    bool is_known = (size_t)number < COUNT_OF(names) && names[number];
    return is_known ? json_textf("SIG%s", names[number]) : json_textf("signal %d", number);
}

json_t *job_exit_status(struct job_end end)
{
    if (!end.timed_out && WIFEXITED(end.status))
        return json_pack("{s:i}", "exitCode", WEXITSTATUS(end.status));
    return json_pack("{s:o}", "signal", signal_name(end.timed_out ? SIGTERM : WTERMSIG(end.status)));
}
