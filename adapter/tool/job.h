/* A child that a tool waits for: its output, its time limit, and what it leaves in the background. */
#pragma once
#include <sys/queue.h>

#include "base/child.h"

struct job;
LIST_HEAD(job_list, job);

struct job_end {
    bool timed_out;
    int status; /* as from waitpid, unless it timed out */
};

struct job_events {
    /* Stdout and stderr together. False means that the job was stopped inside the call. */
    bool (*output)(void *ctx, const char *bytes, size_t length);
    /* The last event, once the child itself has exited. What it left running stays in the list. */
    void (*ended)(void *ctx, struct job_end end);
};

/* The child's environment is stet's, less the keys. NULL on failure. */
struct job *job_start(struct job_list *list, struct ev_loop *loop, struct child_options options,
                      double timeout_seconds, const struct job_events *events, void *ctx, struct error *err);
/* Ends the whole group and frees the job. Accepts NULL. */
void job_stop(struct job *job);
void job_stop_all(struct job_list *list);

/* The "NAME=value" entries of stet's environment that hold a key, or those that do not. The caller frees
 * the array, which ends in NULL. */
const char **job_environment(bool with_keys);
