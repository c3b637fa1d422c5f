/* Slash commands, and those of them that need only a session. A command and its reply are shown but not
 * stored, so they stay out of the model's context and make no revision that /undo would have to step over. */
#pragma once
#include "turn/files/restore.h"

/* A prompt that reads "/name argument". */
struct slash_line {
    char *name; /* in lower case, without the slash; NULL if the prompt is no command */
    char *argument;
    size_t block;  /* the content block that held it */
    bool is_alone; /* the name is all that the user typed, unlike "/tmp is full" or a path after a mention */
};

/* Looks at the block `first`, where the user's words start, and then at the last text. */
struct slash_line slash_line_parse(const json_t *content, size_t first);
void slash_line_free(struct slash_line *line);

struct command_args {
    struct session *session;
    const char *cwd;
    const char *name, *argument;
    void *engine;

    /* What the command gives back. */
    struct buf reply;               /* Markdown */
    json_t *prompt;                 /* content to send as a prompt once the reply is shown, as after /retry */
    struct restore_request restore; /* has a `session` if files must follow the transcript */
    bool has_failed;                /* and the reply says why */
    bool compacts;                  /* the turn goes on as a compaction, with the argument as its focus */
};

void command_args_free(struct command_args *args);

/* Whether a command changes the transcript or the files, and so cannot run during another process's turn. */
enum command_access { COMMAND_WRITES, COMMAND_READS, COMMAND_READS_WITHOUT_ARGUMENT };

struct command {
    const char *name, *hint, *description;
    /* ERR_STORE_BUSY means that nothing has changed, and that it can be run again with fresh arguments. */
    bool (*run)(struct command_args *args, struct error *err);
    enum command_access access;
};

extern const struct command history_commands[]; /* ends with a NULL name */

const struct command *command_find(const struct command *table, const char *name);
bool command_only_reads(const struct command *command, const struct slash_line *line);
/* Runs it. The user's own mistake, such as a bad argument, becomes the reply and counts as success. */
bool command_run(const struct command *command, struct command_args *args, struct error *err);
/* {name, description, hint?} */
json_t *command_describe(const struct command *command);
