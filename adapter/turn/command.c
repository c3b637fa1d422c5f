#include "turn/command.h"

#include <ctype.h>
#include <string.h>

#include "base/secret.h"
#include "message/message.h"

static const char blanks[] = " \t\r\n";

static struct slash_line parse_block(const json_t *content, size_t index)
{
    const json_t *block = json_array_get(content, index);
    const char *text = json_member_is(block, "type", "text") ? json_get_string(block, "text") : NULL;
    if (!text)
        return (struct slash_line){0};
    text += strspn(text, blanks);
    size_t length = 0;
    while (*text == '/' && (isalnum((unsigned char)text[length + 1]) ||
                            (text[length + 1] && strchr("_-:", text[length + 1]))))
        length++;
    if (!length || !strchr(blanks, text[length + 1]))
        return (struct slash_line){0};

    struct slash_line line = {.name = xmemdup(text + 1, length), .block = index};
    for (char *at = line.name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    AUTO_FREE char *rest = str_trim(text + length + 1);
    struct buf argument = {0};
    buf_puts(&argument, rest ? rest : "");
    secret_redact(&argument);
    line.argument = buf_take(&argument);
    return line;
}

struct slash_line slash_line_parse(const json_t *content, size_t first)
{
    /* Earlier blocks may be a cancelled prompt, which CodeCompanion sends again. */
    size_t last = json_array_size(content);
    while (last && !json_member_is(json_array_get(content, --last), "type", "text"))
        continue;
    struct slash_line line = parse_block(content, first);
    if (!line.name)
        line = parse_block(content, last);
    line.is_alone = line.name && !*line.argument && line.block + 1 == json_array_size(content) &&
                    line.block == content_words_start(content);
    return line;
}

void slash_line_free(struct slash_line *line)
{
    free(line->name);
    free(line->argument);
}

void command_args_free(struct command_args *args)
{
    buf_free(&args->reply);
    json_decref(args->prompt);
}

const struct command *command_find(const struct command *table, const char *name)
{
    while (table->name && !str_equal(table->name, name))
        table++;
    return table->name ? table : NULL;
}

bool command_only_reads(const struct command *command, const struct slash_line *line)
{
    return command->access == COMMAND_READS ||
           (command->access == COMMAND_READS_WITHOUT_ARGUMENT && !*line->argument);
}

bool command_run(const struct command *command, struct command_args *args, struct error *err)
{
    if (command->run(args, err))
        return true;
    if (err->kind != ERR_INVALID && err->kind != ERR_NOT_FOUND && err->kind != ERR_TOO_LARGE)
        return false;
    json_decref(args->prompt);
    args->prompt = NULL;
    buf_clear(&args->reply);
    buf_puts(&args->reply, err->text);
    args->has_failed = true;
    return true;
}

json_t *command_describe(const struct command *command)
{
    return json_pack("{s:s,s:s,s:s*}", "name", command->name, "description", command->description, "hint",
                     command->hint);
}
