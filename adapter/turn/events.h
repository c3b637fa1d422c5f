/* What a turn tells whoever shows it, and what it asks. Nothing here knows ACP's wire shapes. */
#pragma once
#include "base/json.h"
#include "base/json_span.h"

/* A tool call, by where it stands. The model's own id for it is not to be trusted. */
struct call_ref {
    const char *message_id;
    size_t index;
    const json_t *call;
};

enum event_kind {
    EVENT_LOCKED,    /* a turn has the lock, and others may have moved the session on */
    EVENT_SAVED,     /* the turn saved a revision, which other events show */
    EVENT_REWRITTEN, /* a command may have changed the title, or the transcript from `revision` */
    EVENT_PROMPT,    /* `tag`'s prompt is now `message_id`; `value` is the message */
    EVENT_REPEAT,    /* `tag`'s key was used before, for `message_id`; nothing follows for it */
    EVENT_TEXT,      /* `text` of `message_id` */
    EVENT_THOUGHT,
    EVENT_CALL,         /* `call` is saved and waits */
    EVENT_CALL_STARTED, /* `value` is more of its display, or NULL */
    EVENT_CALL_OUTPUT,  /* `text` */
    EVENT_CALL_DONE,    /* `value` is the tool message */
    EVENT_NOTICE,       /* `text` for the user, which is not part of the history */
    EVENT_COMPACTION,   /* `status` of `message_id`; `value` is the summary, or `error` why there is none */
    EVENT_USAGE,        /* the context has changed size */
    EVENT_OPTIONS,      /* the model, the effort or the mode has changed */
    EVENT_COMMANDS,     /* the list of slash commands has changed */
    EVENT_LINK_DONE,    /* what the link of an elicitation led to is over; `text` is its id */
    EVENT_STOP,         /* the last for `tag`, with its `outcome` */
};

/* How a turn ended. */
struct outcome {
    const char *stop_reason; /* NULL after an error */
    const struct error *error;
    json_t *usage;       /* token counts, or NULL */
    bool command_failed; /* the prompt was a slash command, and its reply tells the user's mistake */
    /* An engine that has a JSON-RPC answer of its own gives one of these, which is passed on as it is. */
    json_t *rpc_result, *rpc_error;
};

/* Everything in it is borrowed. */
struct event {
    enum event_kind kind;
    void *tag;
    const char *message_id;
    struct span text;
    struct call_ref call;
    const json_t *value;
    int64_t revision;
    const char *status;
    const struct error *error;
    const struct outcome *outcome;
};

enum question_kind {
    /* {display, always?: {label}} -> "allow_once", "allow_always", "reject_once" or "reject_always".
     * With project: {label} beside `always`, the answer may also be "allow_project".
     * {display, choices: [{id, name, kind}]} -> an id, or a kind for the first choice of that kind.
     * Either -> {words}: a refusal, with the user's words for the model. Where nobody decides, the error says
     * why. */
    QUESTION_PERMISSION,
    /* {mode, message, ...} -> {action, content?}, as in MCP's and ACP's elicitation. It may have no `call`.
     */
    QUESTION_ELICITATION,
    QUESTION_READ_BUFFER,  /* {path} -> the text */
    QUESTION_WRITE_BUFFER, /* {path, content} -> anything */
    QUESTION_TERMINAL,     /* {argv, cwd, timeout} -> {output, truncated, timedOut, exitCode?, signal?} */
};

/* The asker owns it, and keeps it until it is answered or withdrawn. */
struct question {
    enum question_kind kind;
    struct call_ref call;
    json_t *details;
    /* Runs once, from the loop, with an answer or else an error. Both are borrowed. */
    void (*answer)(struct question *question, const json_t *answer, const struct error *err);
    void *pending; /* the observer's */
};

/* None of these may free the runner. Events may also come from inside a runner_ function. */
struct observer {
    void (*on_event)(void *ctx, const struct event *event);
    void (*ask)(void *ctx, struct question *question);
    void (*withdraw)(void *ctx, struct question *question);
};
