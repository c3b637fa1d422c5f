/* A child that a tool runs, with its process group: its output and its time limit. */
#pragma once
#include "base/child.h"
#include "base/json.h"

struct job;

struct job_end {
    bool timed_out; /* then the whole group has been ended */
    int status;     /* as from waitpid, unless it timed out */
};

struct job_events {
    /* Stdout and stderr together. False means that the job was stopped inside the call. */
    bool (*output)(void *ctx, const char *bytes, size_t length);
    /* The child itself has exited. What it left running can still give output. It may stop the job. */
    void (*ended)(void *ctx, struct job_end end);
};

/* The child's environment is environment_of_command's, unless `options` has one. 0 seconds are no limit. NULL
 * on failure. */
struct job *job_start(struct ev_loop *loop, struct child_options options, double timeout_seconds,
                      const struct job_events *events, void *ctx, struct error *err);
/* Hands the job to another owner. */
void job_listen(struct job *job, const struct job_events *events, void *ctx);
/* Replaces the time limit, counting from now. */
void job_set_timeout(struct job *job, double seconds);
/* Whether any process of the group is left. */
bool job_is_running(const struct job *job);
/* Ends the whole group and frees the job. Accepts NULL. */
void job_stop(struct job *job);

/* ACP's exit status: {exitCode} or {signal: "SIGKILL"}. A new reference. */
json_t *job_exit_status(struct job_end end);
