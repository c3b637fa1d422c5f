/* Commands that outlive their call: those started with `background`, and what a command left running with
 * `&`. Each has a number, by which the `job` tool reads or stops it. */
#pragma once
#include "tool/run.h"

struct background;

/* Takes the job of a command's run. `end` is how its shell has ended, or NULL if that still runs. */
struct background *background_adopt(const struct tool_run *run, struct job *job, const struct job_end *end);
struct background *background_find(const struct toolbox *toolbox, int64_t number); /* or NULL */
size_t background_count_running(const struct toolbox *toolbox);
/* A line for each. */
void background_append_list(struct toolbox *toolbox, struct buf *out);
/* A line for each `background` command that has ended unasked, until background_note_told. */
void background_append_news(struct toolbox *toolbox, struct buf *out);
void background_note_told(struct toolbox *toolbox);
/* Stops and frees. The first accepts NULL. */
void background_free(struct background *background);
void background_free_all(struct toolbox *toolbox);

/* Part of a tool's state. */
struct background_wait {
    struct background *background; /* NULL unless it waits */
    bool stops;                    /* whatever is left after the wait */
    /* The rest is private. */
    struct tool_run *run;
    struct delay poll; /* the tool's `stop` must stop it */
    double deadline;
};

/* Waits until `wait->background` has ended, for at most `seconds`. Then it finishes the run with the output
 * that the model has not yet seen. */
void background_report(struct tool_run *run, struct background_wait *wait, double seconds);
