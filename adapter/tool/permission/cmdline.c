#include "tool/permission/cmdline.h"

#include <string.h>

/* Bounds the candidates of a long line that may be data, such as a here-document. */
enum { MOST_WRAPPER_WORDS = 32 };

struct cmdline_lexer {
    struct cmdline line;
    struct string_list words;
    struct buf word, source;
    bool in_word;
};

static void add_source(struct cmdline_lexer *s, const char *text, size_t length)
{
    if (!s->in_word && s->source.length)
        buf_putc(&s->source, ' ');
    s->in_word = true;
    buf_add(&s->source, text, length);
}

static void add_literal(struct cmdline_lexer *s, const char *at)
{
    add_source(s, at, 1);
    buf_putc(&s->word, *at);
}

static void end_word(struct cmdline_lexer *s)
{
    if (s->in_word)
        string_list_add(&s->words, buf_text(&s->word));
    buf_truncate(&s->word, 0);
    s->in_word = false;
}

static void end_command(struct cmdline_lexer *s)
{
    end_word(s);
    if (!s->words.count)
        return;
    struct cmdline *line = &s->line;
    line->commands = xrealloc(line->commands, (line->count + 1) * sizeof *line->commands);
    line->commands[line->count++] = (struct cmdline_command){buf_take(&s->source), s->words};
    s->words = (struct string_list){0};
}

/* These take the position of a special character, and return that of the last one they used. */

static const char *take_escape(struct cmdline_lexer *s, const char *at)
{
    if (at[1] == '\n')
        return at + 1;
    add_source(s, at, 1);
    if (at[1])
        add_literal(s, ++at);
    return at;
}

static const char *take_quoted(struct cmdline_lexer *s, const char *at)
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

struct cmdline cmdline_split(const char *text)
{
    struct cmdline_lexer s = {.line.is_plain = true};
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
    buf_free(&s.word);
    buf_free(&s.source);
    return s.line;
}

void cmdline_free(struct cmdline *line)
{
    for (size_t i = 0; i < line->count; i++) {
        free(line->commands[i].source);
        string_list_free(&line->commands[i].words);
    }
    free(line->commands);
}

void cmdline_append_word(struct buf *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@%";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    buf_puts(out, quote);
    for (; *word; word++)
        buf_printf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
    buf_puts(out, quote);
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

static void add_candidate(struct string_list *candidates, const char *program,
                          const struct string_list *words, size_t next)
{
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, program);
    for (; next < words->count; next++)
        buf_printf(&text, " %s", words->items[next]);
    string_list_add(candidates, buf_text(&text));
}

/* False if a command may still hide inside quotes. */
static bool add_candidates(struct string_list *candidates, const char *text)
{
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(text);
    bool is_complete = line.is_plain;
    for (size_t i = 0; i < line.count; i++) {
        const struct string_list *words = &line.commands[i].words;
        bool wrapped = is_wrapper(words->items[0]);
        is_complete = is_complete && !wrapped;
        for (size_t at = 0; at < words->count && at <= (wrapped ? MOST_WRAPPER_WORDS : 0); at++) {
            const char *word = words->items[at];
            add_candidate(candidates, word, words, at + 1);
            if (program_name(word) != word)
                add_candidate(candidates, program_name(word), words, at + 1);
        }
    }
    return is_complete;
}

struct string_list cmdline_candidates(const char *text)
{
    struct string_list candidates = {0};
    if (add_candidates(&candidates, text))
        return candidates;
    AUTO_BUF struct buf unquoted = {0};
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && at[1] == '\n')
            at++;
        else if (!strchr("'\"\\$", *at))
            buf_putc(&unquoted, *at);
    }
    add_candidates(&candidates, buf_text(&unquoted));
    return candidates;
}

struct string_list cmdline_parts(const char *text)
{
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(text);
    struct string_list parts = {0};
    for (size_t i = 0; i < line.count; i++)
        add_candidate(&parts, line.commands[i].words.items[0], &line.commands[i].words, 1);
    return parts;
}
