/* A prompt or a compaction, from when it arrives until its last event. */
#pragma once
#include <sys/queue.h>

#include "base/digest.h"
#include "turn/command.h"
#include "turn/runner.h"

struct prompt {
    TAILQ_ENTRY(prompt) link;
    struct id id; /* of its message, once that is saved */
    void *tag;
    json_t *content;   /* NULL for a compaction that a method asked for */
    char *focus;       /* of a compaction */
    char *external_id; /* from its key */
    enum prompt_timing timing;
    bool follows_context;
    json_t *rpc_id, *rpc_params;
};

TAILQ_HEAD(prompt_list, prompt);

struct prompt *prompt_new(const struct prompt_request *request);
void prompt_free(struct prompt *prompt);
/* What it says as a command. One that steers is never a command. */
struct slash_line prompt_slash_line(const struct prompt *prompt);
/* Turns "/steer text" into a prompt of that text which steers. */
void prompt_make_steering(struct prompt *prompt, const struct slash_line *line);
/* Gives it other content, under the same tag. */
void prompt_replace(struct prompt *prompt, const json_t *content);
/* The user's message, without the blocks of a type that only a wrapped agent knows. */
json_t *prompt_message(const struct prompt *prompt);
/* The blocks of `content` that can be stored. */
json_t *prompt_known_blocks(const json_t *content);
