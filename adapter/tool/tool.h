/* The tools of one session, and the one table through which they reach what lies above them.
 *
 * A "display" is what an editor shows of a call, in ACP v1's shapes:
 *   {title?, kind?, locations?: [{path, line?}], content?: [diff or content], entries?: [plan entry]} */
#pragma once
#include "config/config.h"
#include "mcp/mcp.h"

struct toolbox;
struct tool_run;

/* Takes the answer to a question, or with a NULL `answer` why there is none. Both are borrowed. */
typedef void tool_answer_fn(struct tool_run *run, const json_t *answer, const struct error *err);

/* A file's bytes, or with NULL `bytes` its absence. */
struct file_state {
    const char *bytes;
    size_t length;
};

/* What the editor can do, and what the user has allowed. Read at each use, so it may change mid-turn. */
struct tool_policy {
    enum mode mode;
    const json_t *remembered; /* {allow?: [rule], deny?: [rule]} from "always" answers, or NULL */
    bool editor_reads, editor_writes, editor_terminal;
    bool editor_forms, editor_choices; /* the latter: it shows the names of a permission's options */
    bool is_delegate;                  /* a delegate cannot delegate */
};

/* `ctx` is the one given to tool_start, and arguments are borrowed. Nothing here runs inside tool_start or
 * tool_abort. A run has one question open at a time. Its answer comes later from the loop, and never
 * after tool_abort. */
struct tool_host {
    struct tool_policy (*policy)(void *ctx);

    /* Permission is settled, and the work begins. `display` adds to the call's, and may be NULL. */
    void (*started)(void *ctx, const json_t *display);
    /* Live output: whole characters, keys redacted, and at most 256 KiB in one run. */
    void (*output)(void *ctx, const char *text, size_t length);
    /* A notice for the user, which is no part of the history. */
    void (*notify)(void *ctx, const char *text);
    /* The last event; the run is freed when it returns. `result` is {content: [block], isError, display?}.
     * The editor shows `display.content` if there is one, else `content`. A command's display also has
     * `exit`: {exitCode} or {signal: "SIGKILL"}. */
    void (*done)(void *ctx, const json_t *result);

    /* `request` is {display, always?: {label, rules: [rule]}}. The host offers "always" only where it is
     * given, and remembers those rules as allowed or denied. The answer is true, false, or {words} for a
     * refusal with words for the model. There is none if nobody decided. With `choices`, [{id, name, kind}]
     * in ACP's kinds, the id of the one that was picked stands for true. A `project`, {label, rules}, offers
     * one more answer, "allow_project", whose rules the tool keeps itself. */
    void (*ask_permission)(void *ctx, const json_t *request, tool_answer_fn *answer);
    /* `request` is a form, {mode, message, requestedSchema}; the answer is {action, content?}. */
    void (*elicit)(void *ctx, const json_t *request, tool_answer_fn *answer);
    /* Answers with the text of the editor's buffer. */
    void (*read_buffer)(void *ctx, const char *path, tool_answer_fn *answer);
    void (*write_buffer)(void *ctx, const char *path, const json_t *text, tool_answer_fn *answer);
    /* Runs `argv` in the editor's terminal, and answers {output, truncated, timedOut, exitCode?, signal?}. */
    void (*run_in_terminal)(void *ctx, const json_t *argv, const char *cwd, double timeout_seconds,
                            tool_answer_fn *answer);
    /* Optional. Before a call that may change any file: answers once the workspace has been scanned for
     * /undo. */
    void (*take_snapshot)(void *ctx, tool_answer_fn *answer);
    /* Stores a file's states on disk for /undo. A tool changes the file only once this has answered. A
     * second call in one run corrects `after`, for an editor that formats what it saves. */
    void (*keep_file)(void *ctx, const char *path, struct file_state before, struct file_state after,
                      tool_answer_fn *answer);

    void (*set_mode)(void *ctx, enum mode mode, tool_answer_fn *answer);

    /* These answer with the text of the result. `message_id` may be NULL. */
    void (*search_history)(void *ctx, const char *query, bool everywhere, tool_answer_fn *answer);
    /* Answers false for a session of another workspace, unless `everywhere`. */
    void (*read_history)(void *ctx, const json_t *place, bool everywhere, tool_answer_fn *answer);
    void (*react)(void *ctx, const char *emoji, const char *message_id, tool_answer_fn *answer);
    void (*delegate)(void *ctx, const char *task, bool background, tool_answer_fn *answer);
};

struct toolbox_options {
    struct ev_loop *loop;
    struct http *http;
    const struct config *config;
    struct mcp *mcp;
    const char *session_id; /* names the folder for long output; NULL keeps none */
    const char *cwd;
    const json_t *directories;      /* more of the workspace: absolute paths, or NULL */
    const json_t *readable_folders; /* outside it but as free to read, such as skills, or NULL */
};

/* Copies the paths and borrows the rest. Touches no file until a tool runs. */
struct toolbox *toolbox_new(const struct toolbox_options *options);
/* Also ends what commands left running in the background. Accepts NULL; no run may be going. */
void toolbox_free(struct toolbox *toolbox);

/* [{name, description, parameters}]: the built-in tools, then MCP's, less those that the configuration
 * denies outright. The same bytes in every mode and process. A new reference. */
json_t *toolbox_definitions(const struct toolbox *toolbox, bool is_delegate);
/* Whether the configuration denies every use of a tool. */
bool toolbox_denies(const struct toolbox *toolbox, const char *name);
/* Whether a file may hold secrets, or the configuration denies reading it. */
bool toolbox_withholds(struct toolbox *toolbox, const char *given);
/* Whether calls of this tool may run side by side. */
bool tool_is_read_only(const char *name);

/* `call` is {name, arguments}, as the model gave it, valid or not. */

/* The display to store with a call before it runs. Always has a title and a kind. A new reference. */
json_t *tool_describe(const struct toolbox *toolbox, const json_t *call);
/* The absolute path of the file or folder that it works on, or NULL. The caller frees it. */
char *tool_path_of(const struct toolbox *toolbox, const json_t *call);
/* Checks the arguments and the permission, then runs. Every failure is a result for the model. */
struct tool_run *tool_start(struct toolbox *toolbox, const json_t *call, const struct tool_host *host,
                            void *ctx);
/* Stops the work and frees the run, and no event follows. Accepts NULL. */
void tool_abort(struct tool_run *run);
