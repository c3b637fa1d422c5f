#include "tool/permission/command.h"

#include <string.h>

/* Bounds the candidates of a long line that may be data, such as a here-document. */
enum { MOST_WRAPPER_WORDS = 32 };

struct splitter {
    struct command_line line;
    json_t *words;
    struct buf word, source;
    bool in_word;
};

static void add_source(struct splitter *s, const char *text, size_t length)
{
    if (!s->in_word && s->source.length)
        buf_putc(&s->source, ' ');
    s->in_word = true;
    buf_add(&s->source, text, length);
}

static void add_literal(struct splitter *s, const char *at)
{
    add_source(s, at, 1);
    buf_putc(&s->word, *at);
}

static void end_word(struct splitter *s)
{
    if (s->in_word)
        json_array_append_new(s->words, json_text_of(&s->word));
    buf_truncate(&s->word, 0);
    s->in_word = false;
}

static void end_command(struct splitter *s)
{
    end_word(s);
    if (!json_array_size(s->words))
        return;
    json_array_append_new(s->line.words, s->words);
    json_array_append_new(s->line.sources, json_text_of(&s->source));
    s->words = json_array();
    buf_truncate(&s->source, 0);
}

/* These take the position of a special character, and return that of the last one they used. */

static const char *take_escape(struct splitter *s, const char *at)
{
    if (at[1] == '\n')
        return at + 1;
    add_source(s, at, 1);
    if (at[1])
        add_literal(s, ++at);
    return at;
}

static const char *take_quoted(struct splitter *s, const char *at)
{
    const char quote = *at;
    add_source(s, at, 1);
    for (at++; *at && *at != quote; at++) {
        if (quote == '"' && (*at == '$' || *at == '`'))
            s->line.is_plain = false;
        if (quote == '"' && *at == '\\' && at[1] && strchr("$`\"\\\n", at[1]))
            at = take_escape(s, at);
        else
            add_literal(s, at);
    }
    if (!*at) {
        s->line.is_plain = false;
        return at - 1;
    }
    add_source(s, at, 1);
    return at;
}

struct command_line command_split(const char *text)
{
    struct splitter s = {.line = {json_array(), json_array(), true}, .words = json_array()};
    for (const char *at = text; *at; at++) {
        if (strchr("$`(){}<>", *at) || (*at == '#' && !s.in_word))
            s.line.is_plain = false;
        if (*at == '\\') {
            at = take_escape(&s, at);
        } else if (*at == '\'' || *at == '"') {
            at = take_quoted(&s, at);
        } else if (*at == ' ' || *at == '\t') {
            end_word(&s);
        } else if (strchr(";&|\n()`", *at)) {
            end_command(&s);
        } else if (*at == '<' || *at == '>') {
            end_word(&s);
            add_literal(&s, at);
            end_word(&s);
        } else {
            add_literal(&s, at);
        }
    }
    end_command(&s);
    json_decref(s.words);
    buf_free(&s.word);
    buf_free(&s.source);
    return s.line;
}

void command_line_free(struct command_line *line)
{
    json_decref(line->sources);
    json_decref(line->words);
}

static const char *program_name(const char *word)
{
    const char *slash = strrchr(word, '/');
    return slash ? slash + 1 : word;
}

/* Whether a later word may be the real command. */
static bool is_wrapper(const char *word)
{
    static const char wrappers[] =
        " ! { < > if then elif else while until do time coproc command builtin exec "
        "eval trap env sudo doas su nice ionice nohup setsid stdbuf timeout watch flock "
        "xargs find parallel busybox sh bash dash ksh zsh fish ";
    AUTO_FREE char *padded = xasprintf(" %s ", program_name(word));
    bool is_descriptor = !word[strspn(word, "0123456789")];
    return is_descriptor || strchr(word, '=') || strstr(wrappers, padded);
}

static void add_candidate(json_t *candidates, const char *program, const json_t *words, size_t next)
{
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, program);
    for (; next < json_array_size(words); next++) {
        buf_putc(&text, ' ');
        buf_add_json_text(&text, json_array_get(words, next));
    }
    json_array_append_new(candidates, json_text_of(&text));
}

/* False if a command may still hide inside quotes. */
static bool add_candidates(json_t *candidates, const char *text)
{
    CLEANUP(command_line_free) struct command_line line = command_split(text);
    bool is_complete = line.is_plain;
    json_each(line.words, i, words) {
        bool wrapped = is_wrapper(json_string_value(json_array_get(words, 0)));
        is_complete = is_complete && !wrapped;
        for (size_t at = 0; at < json_array_size(words) && at <= (wrapped ? MOST_WRAPPER_WORDS : 0); at++) {
            const char *word = json_string_value(json_array_get(words, at));
            add_candidate(candidates, word, words, at + 1);
            if (program_name(word) != word)
                add_candidate(candidates, program_name(word), words, at + 1);
        }
    }
    return is_complete;
}

json_t *command_candidates(const char *text)
{
    json_t *candidates = json_array();
    if (add_candidates(candidates, text))
        return candidates;
    AUTO_BUF struct buf unquoted = {0};
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && at[1] == '\n')
            at++;
        else if (!strchr("'\"\\$", *at))
            buf_putc(&unquoted, *at);
    }
    add_candidates(candidates, buf_text(&unquoted));
    return candidates;
}

json_t *command_parts(const char *text)
{
    CLEANUP(command_line_free) struct command_line line = command_split(text);
    json_t *parts = json_array();
    json_each(line.words, i, words)
        add_candidate(parts, json_string_value(json_array_get(words, 0)), words, 1);
    return parts;
}
