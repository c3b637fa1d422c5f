#include "tool/job.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/delay.h"
#include "base/file.h"
#include "base/secret.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): not every unistd.h has it */

enum { READ_SIZE = 64 * 1024, LARGEST_PIPE = 1024 * 1024 };
/* Long enough for a program such as git to remove its lock file. */
static const double grace_seconds = 0.5;

struct job {
    LIST_ENTRY(job) link;
    struct ev_loop *loop;
    struct child *child;
    int fd;
    ev_io reader;
    struct delay timeout;
    const struct job_events *events; /* NULL once only background work is left */
    void *ctx;
};

static bool holds_key(const char *entry)
{
    const char *value = strchr(entry, '=');
    return str_starts(entry, "STET_API_KEY=") || (value && secret_appears_in(value + 1));
}

const char **job_environment(bool with_keys)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    const char **entries = xzalloc((count + 1) * sizeof *entries);
    for (size_t i = 0; i < count; i++)
        if (holds_key(environ[i]) == with_keys)
            entries[kept++] = environ[i];
    return entries;
}

static void close_pipe(struct job *job)
{
    ev_io_stop(job->loop, &job->reader);
    fd_close(&job->fd);
}

void job_stop(struct job *job)
{
    if (!job)
        return;
    LIST_REMOVE(job, link);
    child_end(job->child, grace_seconds);
    close_pipe(job);
    delay_stop(&job->timeout);
    free(job);
}

void job_stop_all(struct job_list *list)
{
    for (struct job *job = LIST_FIRST(list), *next; job; job = next) {
        next = LIST_NEXT(job, link);
        job_stop(job);
    }
}

/* Reads up to about `limit` bytes of what is there. False if the owner stopped the job meanwhile.
 * Background output is read and dropped, since a full or closed pipe would stall or kill its writer. */
static bool pump(struct job *job, size_t limit)
{
    char bytes[READ_SIZE];
    for (size_t total = 0; job->fd >= 0 && total < limit;) {
        ssize_t count = read(job->fd, bytes, sizeof bytes);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (count <= 0)
            close_pipe(job);
        else if (job->events && !job->events->output(job->ctx, bytes, (size_t)count))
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
    const struct job_events *events = job->events;
    void *ctx = job->ctx;
    job->events = NULL;
    delay_stop(&job->timeout);
    if (how.timed_out || !child_is_running(job->child))
        job_stop(job);
    events->ended(ctx, how);
}

static void on_exited(void *ctx, int status)
{
    end(ctx, (struct job_end){.status = status});
}

static void on_timeout(void *ctx)
{
    end(ctx, (struct job_end){.timed_out = true});
}

static void drop_finished(struct job_list *list)
{
    for (struct job *job = LIST_FIRST(list), *next; job; job = next) {
        next = LIST_NEXT(job, link);
        if (!job->events && !child_is_running(job->child))
            job_stop(job);
    }
}

struct job *job_start(struct job_list *list, struct ev_loop *loop, struct child_options options,
                      double timeout_seconds, const struct job_events *events, void *ctx, struct error *err)
{
    drop_finished(list);
    AUTO_FREE const char **env = job_environment(false);
    options.env = env;
    options.stderr_to = CHILD_STDERR_TO_STDOUT;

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
    delay_start(&job->timeout, loop, timeout_seconds, on_timeout, job);
    LIST_INSERT_HEAD(list, job, link);
    return job;
}
