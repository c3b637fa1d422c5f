/* What a tool is made of, and what it can do while it runs. Private to this folder. */
#pragma once
#include <sys/queue.h>

#include "base/delay.h"
#include "tool/builtin/builtin.h"
#include "tool/job.h"
#include "tool/permission/permission.h"

enum parameter_type {
    PARAMETER_STRING,  /* not empty, and without NUL */
    PARAMETER_COMMAND, /* the same, or an array of words */
    PARAMETER_TEXT,    /* any string */
    PARAMETER_COUNT,
    PARAMETER_SECONDS,
    PARAMETER_FLAG,
    PARAMETER_LIST,
};

struct tool_parameter {
    const char *name;
    enum parameter_type type;
    bool required;
    const char *description;
    const char *items;   /* of a list: their JSON Schema */
    const char *aliases; /* other agents' names for it, between spaces; case, `_` and `-` do not count */
    bool is_unlisted;    /* understood, but not offered: every request pays for what is */
};

#define PATH_ALIASES "file file_path filename absolute_path target_file"

typedef void tool_step_fn(struct tool_run *run);

struct tool {
    const char *name, *description;
    struct tool_parameter parameters[16]; /* ends at one without a name */
    const char *ignored; /* arguments that change nothing, as `name` or `name=value`, between spaces */
    /* Optional: turns unlisted arguments into listed ones. Their types have been checked. */
    bool (*adapt)(json_t *arguments, struct error *err);
    const char *kind;           /* ACP's */
    const char *verb, *subject; /* the title is the verb, then the argument of that name */
    void (*append_title)(struct buf *out,
                         const json_t *arguments); /* in place of those two; `arguments` may be NULL */
    enum effect effect;
    const struct tool *needs; /* optional: it is not offered without that one */
    bool is_not_for_delegates;
    bool read_only;
    size_t state_size;
    tool_step_fn *start;
    tool_step_fn *stop; /* optional: releases the state, which may still be all zeroes */
};

/* Checksums of one file's text, or 0. */
struct known_file {
    LIST_ENTRY(known_file) link;
    char *path;
    int64_t seen;       /* what the model last read or wrote */
    int64_t lines_seen; /* of that text, without a gap from its start; INT64_MAX for all */
    int64_t synced;     /* the editor's buffer, when it last agreed with the disk */
};

struct toolbox {
    struct ev_loop *loop;
    struct http *http;
    const struct config *config;
    struct mcp *mcp;
    struct workspace workspace;
    LIST_HEAD(, known_file) known_files;
    LIST_HEAD(, background) backgrounds;
    int64_t last_background;
    char *spill_folder; /* or NULL */
    struct sandbox *sandbox;
    bool has_explained_sandbox, has_asked_about_command;
};

struct tool_run {
    struct toolbox *toolbox;
    const struct tool *tool;
    const struct tool_host *host;
    void *ctx;
    json_t *arguments;          /* checked against the tool's parameters */
    struct workspace_path path; /* of the `path` argument, for a tool that reads or edits */
    struct tool_action action;  /* a tool completes it before run_authorize */
    void *state;                /* the tool's own: `state_size` zeroed bytes */
    bool must_ask;              /* no rule can settle the action; only the freer modes do */
    bool user_was_asked;
    struct buf note;   /* goes after the result */
    struct buf remark; /* for the user, should they be asked */

    /* The rest belongs to run.c. */
    json_t *call, *result;
    json_t *project_offer; /* of the open question, or NULL */
    tool_step_fn *next;
    struct delay step, flush;
    struct buf live;
    size_t live_total;
    bool has_started, is_delivering, is_aborted;
};

/* The built-in tool of that name, `builtin_mcp` for any name in MCP's form, or NULL. */
const struct tool *tool_find(const char *name);
/* The absolute path that an argument names, which the caller frees. A model may give a file's URI, as it saw
 * it in a prompt's link. */
char *toolbox_path(const struct toolbox *toolbox, const char *given);
/* Fills `err` with a sentence that names the tools there are. */
void tool_explain_unknown(const struct toolbox *toolbox, const char *name, bool is_delegate,
                          struct error *err);

enum verdict toolbox_judge_read(const struct toolbox *toolbox, struct tool_policy policy,
                                const struct workspace_path *path);

struct tool_policy run_policy(const struct tool_run *run);
enum verdict run_judge(const struct tool_run *run, const struct tool_action *action, struct error *why);
/* Calls `next` from the loop if `run->action` is permitted, and else fails the run. `display` adds to
 * what the user is shown; it is borrowed, and may be NULL. */
void run_authorize(struct tool_run *run, const json_t *display, tool_step_fn *next);
/* Lets the user pick one of `choices`: see ask_permission. Takes both references; `display` adds to the
 * call's. */
void run_offer(struct tool_run *run, json_t *display, json_t *choices, tool_answer_fn *answer);
/* Shows whole characters while the tool runs. */
void run_show(struct tool_run *run, const char *text, size_t length);

/* Each of these ends the run and calls the tool's `stop`, so the state must not be used afterwards.
 * They take the references that they are given. `display` may be NULL. */
void run_finish(struct tool_run *run, json_t *content, bool is_error, json_t *display);
void run_finish_text(struct tool_run *run, json_t *text, bool is_error, json_t *display);
void run_fail(struct tool_run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* A tool_answer_fn whose answer is the result. */
void run_finish_with_answer(struct tool_run *run, const json_t *answer, const struct error *err);
