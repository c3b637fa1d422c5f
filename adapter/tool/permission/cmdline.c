#include "tool/permission/cmdline.h"

#include <string.h>

#include "base/path.h"
#include "tool/permission/here_document.h"
#include "workspace/wildcard.h"

/* Bounds the candidates of a long line that may be data, such as a here-document. */
enum { MOST_WRAPPER_WORDS = 32 };

struct cmdline_lexer {
    struct cmdline line;
    struct cmdline_command command;
    struct buf word, source;
    struct buf redirection; /* the operator whose target is the next word */
    struct buf delimiter;   /* of the here-document that follows this line, with its quotes */
    bool starts_redirected;
};

static void lose_track(struct cmdline_lexer *s)
{
    s->line.is_plain = s->line.is_understood = false;
}

static void add_source(struct cmdline_lexer *s, const char *text, size_t length)
{
    buf_add(&s->source, text, length);
}

static void add_literal(struct cmdline_lexer *s, const char *at)
{
    add_source(s, at, 1);
    buf_putc(&s->word, *at);
}

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

static void end_redirection(struct cmdline_lexer *s)
{
    const char *operator= buf_text(&s->redirection), *target = buf_text(&s->source);
    if (str_equal(operator, ">&") && is_number(target))
        return;
    if (str_equal(operator, "<<") && !s->delimiter.length &&
        here_document_is_quoted(span_of_buf(&s->source))) {
        buf_puts(&s->delimiter, target);
        return;
    }
    if (strstr(operator, "<<"))
        lose_track(s);
    if (!str_is_listed(operator, "> >> < >&") || !str_equal(target, "/dev/null"))
        s->line.is_plain = false;
    string_list_add(&s->command.targets, buf_text(&s->word));
}

static void keep_word(struct cmdline_lexer *s, bool is_operand)
{
    string_list_add(&s->command.words, buf_text(&s->word));
    if (is_operand) {
        string_list_add(&s->command.operands, buf_text(&s->word));
        string_list_add(&s->command.written, buf_text(&s->source));
    }
    buf_truncate(&s->word, 0);
    buf_truncate(&s->source, 0);
}

static void end_word(struct cmdline_lexer *s)
{
    if (!s->source.length)
        return;
    if (s->redirection.length)
        end_redirection(s);
    keep_word(s, !s->redirection.length);
    buf_truncate(&s->redirection, 0);
}

static void end_command(struct cmdline_lexer *s)
{
    end_word(s);
    /* In `a &>/dev/null b`, bash takes `b` for an argument and sh for a command. */
    if (s->redirection.length || (s->starts_redirected && s->command.operands.count))
        lose_track(s);
    buf_truncate(&s->redirection, 0);
    s->starts_redirected = false;
    if (!s->command.words.count)
        return;
    struct cmdline *line = &s->line;
    line->commands = xrealloc(line->commands, (line->count + 1) * sizeof *line->commands);
    line->commands[line->count++] = s->command;
    s->command = (struct cmdline_command){0};
}

static void add_operator(struct cmdline_lexer *s, const char *at)
{
    if (is_number(buf_text(&s->source)) && !s->redirection.length)
        keep_word(s, false); /* a descriptor */
    end_word(s);
    s->starts_redirected = s->starts_redirected || !s->command.operands.count;
    buf_putc(&s->redirection, *at);
    add_literal(s, at);
    keep_word(s, false);
}

static bool is_expansion(const char *at)
{
    return *at == '`' || (*at == '$' && at[1] != '?');
}

/* As in `grep "a$|b$"`, where a shell leaves it alone. */
static bool is_quoted_anchor(const char *at)
{
    return *at == '$' && at[1] && strchr("\"|)", at[1]);
}

/* git's `stash@{0}` and `@{u}`: a shell expands only braces that hold a comma or `..`. */
static size_t measure_reflog_suffix(const char *at)
{
    const size_t inner = str_starts(at, "@{") ? strspn(at + 2, "abcdefghijklmnopqrstuvwxyz0123456789-") : 0;
    return inner && at[2 + inner] == '}' ? inner + 3 : 0;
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

static const char *take_document(struct cmdline_lexer *s, const char *at)
{
    struct span body;
    const char *end =
        s->line.is_understood ? here_document_read(at + 1, span_of_buf(&s->delimiter), &body) : NULL;
    buf_clear(&s->delimiter);
    if (!end) {
        lose_track(s);
        return at;
    }
    string_list_take(&s->line.documents, xmemdup(body.start, body.length));
    return end - 1;
}

static const char *take_quoted_expansion(struct cmdline_lexer *s, const char *at)
{
    struct span text;
    const char *end =
        s->line.is_understood && !s->delimiter.length ? here_document_read_substitution(at, &text) : NULL;
    if (!end) {
        lose_track(s);
        add_literal(s, at);
        return at;
    }
    add_source(s, at, (size_t)(end + 1 - at));
    buf_add(&s->word, text.start, text.length);
    string_list_take(&s->line.documents, xmemdup(text.start, text.length));
    return end;
}

static const char *take_quoted(struct cmdline_lexer *s, const char *at)
{
    const char quote = *at;
    add_source(s, at, 1);
    for (at++; *at && *at != quote; at++) {
        if (quote == '"' && is_expansion(at) && !is_quoted_anchor(at))
            at = take_quoted_expansion(s, at);
        else if (quote == '"' && *at == '\\' && at[1] && strchr("$`\"\\\n", at[1]))
            at = take_escape(s, at);
        else
            add_literal(s, at);
    }
    if (!*at) {
        lose_track(s);
        return at - 1;
    }
    add_source(s, at, 1);
    return at;
}

struct cmdline cmdline_split(const char *text)
{
    struct cmdline_lexer s = {.line = {.is_plain = true, .is_understood = true}};
    for (const char *at = text; *at; at++) {
        const bool is_comment = *at == '#' && !s.source.length;
        if (is_comment && s.line.is_plain && !s.command.words.count) {
            at += strcspn(at, "\n") - 1;
            continue;
        }
        if (is_comment || is_expansion(at) || strchr("(){}", *at))
            lose_track(&s);
        s.line.is_understood &= *at != '['; /* in a subscript, `<<` is a shift */
        if (*at == '<' || *at == '>' || (*at == '&' && s.redirection.length && !s.source.length)) {
            add_operator(&s, at);
        } else if (*at == '\\') {
            at = take_escape(&s, at);
        } else if (*at == '\'' || *at == '"') {
            at = take_quoted(&s, at);
        } else if (*at == ' ' || *at == '\t') {
            end_word(&s);
        } else if (strchr(";&|\n()`", *at)) {
            end_command(&s);
            if (*at == '\n' && s.delimiter.length)
                at = take_document(&s, at);
        } else {
            for (size_t left = measure_reflog_suffix(at); left > 1; left--)
                add_literal(&s, at++);
            add_literal(&s, at);
        }
    }
    end_command(&s);
    if (s.delimiter.length)
        lose_track(&s);
    buf_free(&s.delimiter);
    buf_free(&s.word);
    buf_free(&s.source);
    buf_free(&s.redirection);
    return s.line;
}

void cmdline_free(struct cmdline *line)
{
    for (size_t i = 0; i < line->count; i++) {
        string_list_free(&line->commands[i].words);
        string_list_free(&line->commands[i].operands);
        string_list_free(&line->commands[i].written);
        string_list_free(&line->commands[i].targets);
    }
    free(line->commands);
    string_list_free(&line->documents);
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

bool cmdline_matches(const char *pattern, const char *command)
{
    AUTO_FREE char *with_space = xasprintf("%s ", command);
    return wildcard_match(pattern, command) || wildcard_match(pattern, with_space);
}

bool cmdline_is_wrapper(const char *word)
{
    static const char wrappers[] =
        "! { < > if then elif else while until do time coproc command builtin exec "
        "eval trap env sudo doas su nice ionice nohup setsid stdbuf timeout watch flock "
        "xargs find parallel busybox sh bash dash ksh zsh fish";
    return !*word || is_number(word) || strchr(word, '=') || str_is_listed(path_name(word), wrappers);
}

size_t cmdline_count_runner(char *const *words)
{
    static const char runners[] = "npm/exec npm/x pnpm/exec pnpm/dlx yarn/exec yarn/dlx bun/x uv/run "
                                  "poetry/run pdm/run hatch/run pipenv/run pipx/run pixi/run bundle/exec "
                                  "py/-m python/-m pypy/-m";
    const char *program = path_name(words[0]);
    if (str_is_listed(program, "npx pnpx bunx uvx"))
        return 1;
    if (!words[1])
        return 0;
    AUTO_FREE char *pair = xasprintf("%.*s/%s", (int)strcspn(program, "0123456789"), program, words[1]);
    return str_is_listed(pair, runners) ? 2 : 0;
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

/* `git -C . push` is also `git push`. Any word after an option may be that option's value. */
static void add_subcommands(struct string_list *candidates, const struct string_list *words, size_t program)
{
    for (size_t at = program + 2; at < words->count && at <= program + MOST_WRAPPER_WORDS; at++) {
        if (*words->items[at - 1] != '-' && (at == program + 2 || *words->items[at - 2] != '-'))
            break;
        if (*words->items[at] != '-')
            add_candidate(candidates, path_name(words->items[program]), words, at);
    }
}

/* False if it is behind a wrapper. */
static bool add_readings(struct string_list *candidates, const struct string_list *words)
{
    bool wrapped = false;
    size_t last = 0; /* the last word that may be the program, which a runner and its options put off */
    for (size_t at = 0; at < words->count && at <= MOST_WRAPPER_WORDS && (wrapped || at <= last); at++) {
        const char *word = words->items[at];
        const bool is_option = at && *word == '-';
        const size_t runner = cmdline_count_runner(words->items + at);
        if (is_option || runner)
            last = at + (is_option ? 2 : runner);
        wrapped = wrapped || (!is_option && cmdline_is_wrapper(word));
        add_candidate(candidates, word, words, at + 1);
        if (path_name(word) != word)
            add_candidate(candidates, path_name(word), words, at + 1);
        add_subcommands(candidates, words, at);
        if (runner && !wrapped)
            at += runner - 1;
    }
    return !wrapped;
}

/* Beside the wrappers. A program with a path may be a script that the line has just written. */
static bool may_run_text(const struct string_list *operands)
{
    for (size_t i = 0; i < operands->count; i++)
        if (str_is_listed(path_name(operands->items[i]), "sh bash dash ash ksh zsh fish csh tcsh"))
            return true;
    return operands->count &&
           (strpbrk(operands->items[0], "/*?") ||
            str_is_listed(operands->items[0], ". source ssh at batch crontab script make tmux screen"));
}

/* False if a command may still hide inside quotes or a here-document. */
static bool add_commands(struct string_list *candidates, const struct cmdline *line)
{
    bool is_complete = line->documents.count ? line->is_understood : line->is_plain;
    for (size_t i = 0; i < line->count; i++) {
        const struct cmdline_command *command = &line->commands[i];
        is_complete &= !line->documents.count || !may_run_text(&command->operands);
        is_complete = add_readings(candidates, &command->words) && is_complete;
        if (command->operands.count < command->words.count)
            add_readings(candidates, &command->operands);
    }
    return is_complete;
}

static void add_candidates(struct string_list *candidates, const char *text)
{
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(text);
    add_commands(candidates, &line);
}

struct string_list cmdline_candidates(const char *text)
{
    struct string_list candidates = {0};
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(text);
    if (add_commands(&candidates, &line))
        return candidates;
    for (size_t i = 0; i < line.documents.count; i++)
        add_candidates(&candidates, line.documents.items[i]);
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
