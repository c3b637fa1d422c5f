/* A child process on the default loop, in a process group of its own that cannot outlive stet. */
#pragma once
#include <ev.h>

#include "base/error.h"

struct child;

struct child_options {
    const char *const *argv; /* argv[0] is looked up in PATH */
    const char *program;     /* optional: the file to run in its place */
    const char *const *env;  /* NULL: stet's own */
    const char *cwd;         /* NULL: stet's own */
    bool pipe_stdin;         /* else /dev/null */
    enum { CHILD_STDERR_INHERIT, CHILD_STDERR_TO_STDOUT, CHILD_STDERR_PIPE } stderr_to;
    /* No watchdog guards it and nothing here signals it: it must end by itself when its input does. */
    bool outlives_stet;
    /* Optional: runs in a copy of stet that holds none of its descriptors, and argv[0] only names it.
     * For work that would stall the loop. It writes to descriptor 1, and returns the exit code. */
    int (*function)(const void *argument);
    const void *argument;
    /* If stet dies, the group has this long to leave by itself, and as long again after SIGTERM. */
    double orphan_seconds;
    /* Its watchdog is kept for the next such child, which then starts sooner. Not with `orphan_seconds`. */
    bool shares_watchdog;
};

/* Stet's ends of the pipes: non-blocking, close-on-exec, -1 where there is none. The caller closes them. */
struct child_pipes {
    int in, out, err;
};

/* Runs once, from the loop, with the status of waitpid. The pipes may still hold output. */
typedef void child_exit_fn(void *ctx, int status);

/* Lets stet open as many descriptors as the system allows it. Children keep the limit that it was given. */
void child_raise_own_descriptor_limit(void);

/* NULL on failure, with the command named in `err`. */
struct child *child_start(struct ev_loop *loop, const struct child_options *options,
                          struct child_pipes *pipes, child_exit_fn *exited, void *ctx, struct error *err);
/* Whether any process of the group is left, which can be so after `exited`. */
bool child_is_running(const struct child *child);
/* Ends whatever is left of the group and frees `child`. `exited` does not run afterwards. With a grace
 * period the group gets SIGTERM now and SIGKILL then, without holding up the caller or stet's exit.
 * Accepts NULL, and is safe inside `exited`. */
void child_end(struct child *child, double grace_seconds);
/* Frees `child` and lets its process run on, also after stet has exited. `exited` does not run afterwards. */
void child_detach(struct child *child);
/* Ends the watchdog that was kept for `shares_watchdog`, if there is one. */
void child_release_spare_watchdog(void);
/* Starts a command that is detached at once, and whose output nobody reads. */
bool child_start_detached(struct ev_loop *loop, const char *const *argv, struct error *err);
