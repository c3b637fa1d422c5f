#include "turn/prompt.h"

#include <string.h>

#include "message/message.h"

struct prompt *prompt_new(const struct prompt_request *request)
{
    struct prompt *prompt = xmalloc(sizeof *prompt);
    *prompt = (struct prompt){.id = id_ordered(),
                              .tag = request->tag,
                              .content = json_ref(request->content),
                              .focus = xstrdup(request->focus),
                              .timing = request->timing,
                              .follows_context = request->follows_context,
                              .rpc_id = json_ref(request->rpc_id),
                              .rpc_params = json_ref(request->rpc_params)};
    if (request->key)
        prompt->external_id = xasprintf("prompt:%s", digest_of(request->key, strlen(request->key)).hex);
    return prompt;
}

void prompt_free(struct prompt *prompt)
{
    json_decref(prompt->content);
    json_decref(prompt->rpc_id);
    json_decref(prompt->rpc_params);
    free(prompt->focus);
    free(prompt->external_id);
    free(prompt);
}

struct slash_line prompt_slash_line(const struct prompt *prompt)
{
    if (prompt->timing != PROMPT_WAITS)
        return (struct slash_line){0};
    return slash_line_parse(prompt->content,
                            prompt->follows_context ? content_words_start(prompt->content) : 0);
}

void prompt_make_steering(struct prompt *prompt, const struct slash_line *line)
{
    json_auto_t *typed = prompt->content;
    prompt->content = json_shallow_copy(typed);
    json_array_set_new(prompt->content, line->block, content_text_block(json_text(line->argument)));
    prompt->timing = PROMPT_STEERS;
}

void prompt_replace(struct prompt *prompt, const json_t *content)
{
    json_decref(prompt->content);
    prompt->content = json_ref(content);
    str_assign(&prompt->external_id, NULL);
}

json_t *prompt_known_blocks(const json_t *content)
{
    json_t *known = json_array();
    json_each(content, i, block)
        if (!content_block_problem(block))
            json_array_append(known, block);
    return known;
}

json_t *prompt_message(const struct prompt *prompt)
{
    json_t *message = json_pack("{s:s,s:s,s:o,s:s*}", "id", prompt->id.text, "role", "user", "content",
                                prompt_known_blocks(prompt->content), "externalId", prompt->external_id);
    if (prompt->follows_context)
        message_mark_words_start(message);
    return message;
}
