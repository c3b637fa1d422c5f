/* Slash commands, and those of them that need only a session. A command and its reply are shown but not
 * stored, so they stay out of the model's context and make no revision that /undo would have to step over. */
#pragma once
#include "session/session.h"

/* A prompt that reads "/name argument". */
struct slash_line {
    char *name; /* in lower case, without the slash; NULL if the prompt is no command */
    char *argument;
    size_t block; /* the content block that held it */
};

struct slash_line slash_line_parse(const json_t *content);
void slash_line_free(struct slash_line *line);

struct command_call {
    struct session *session; /* locked by the caller */
    const char *cwd;
    const char *argument;
    struct conversation *conversation; /* NULL under a wrapped agent */

    struct buf reply;  /* Markdown */
    json_t *prompt;    /* content to send as a prompt once the reply is shown, as after /retry */
    json_t *expansion; /* a hidden message to send with it */
};

void command_call_free(struct command_call *call);

struct command {
    const char *name, *hint, *description;
    /* ERR_STORE_BUSY means that nothing has changed, and that it can be run again with a fresh call. */
    bool (*run)(struct command_call *call, struct error *err);
};

extern const struct command history_commands[]; /* ends with a NULL name */

const struct command *command_find(const struct command *table, const char *name);
/* Runs it. The user's own mistake, such as a bad argument, becomes the reply and counts as success. */
bool command_run(const struct command *command, struct command_call *call, struct error *err);
/* {name, description, hint?} */
json_t *command_describe(const struct command *command);
