/* What a model puts in a tool's arguments: a command line, a wildcard, a URL and a regex. */
#include "tool/permission/command.h"

#include <string.h>

#include "base/utf8.h"
#include "fuzz.h"
#include "tool/url.h"
#include "workspace/pattern.h"
#include "workspace/regex.h"

/* A rule is matched against a command's source, so that must be the command and nothing more. */
static void require_source_is_one_command(const char *source, const json_t *words)
{
    CLEANUP(command_line_free) struct command_line alone = command_split(source);
    require_or_show(alone.is_plain && json_array_size(alone.words) == 1, source);
    require_or_show(json_equal(json_array_get(alone.words, 0), words), source);
}

static void split(const char *text)
{
    CLEANUP(command_line_free) struct command_line line = command_split(text);
    json_auto_t *candidates = command_candidates(text);
    require(json_array_size(line.sources) == json_array_size(line.words));
    json_each(line.words, i, words) {
        if (line.is_plain)
            require_source_is_one_command(json_string_value(json_array_get(line.sources, i)), words);
        AUTO_BUF struct buf joined = {0};
        json_each(words, j, word)
            buf_printf(&joined, "%s%s", j ? " " : "", json_string_value(word));
        require_or_show(json_array_has(candidates, buf_text(&joined)), buf_text(&joined));
    }
}

static void match(const char *pattern, const char *text)
{
    AUTO_BUF struct buf literal = {0};
    pattern_append_escaped(&literal, text, "*\\");
    require(wildcard_is_literal(buf_text(&literal)) && wildcard_match(buf_text(&literal), text));
    require(wildcard_match(buf_text(&literal), pattern) == str_equal(text, pattern));
    AUTO_FREE char *wider = xasprintf("*%s", pattern);
    require(!wildcard_match(pattern, text) || wildcard_match(wider, text));
    bool with_braces = glob_match_braces(pattern, text);
    require(strchr(pattern, '{') || with_braces == glob_match(pattern, text));
}

static void resolve(const char *base_text, const char *reference)
{
    struct error err;
    CLEANUP(url_free) struct url base = {0}, url = {0}, again = {0};
    if (!url_parse(&url, reference, url_parse(&base, base_text, NULL, &err) ? &base : NULL, &err)) {
        require_sound_error(&err);
        return;
    }
    for (const char *at = url.text; *at; at++)
        require_or_show(*at > ' ' && *at < 0x7f && *at != '\\' && *at != '#', url.text);
    require_or_show(url_parse(&again, url.text, NULL, &err), url.text);
    require_or_show(str_equal(again.text, url.text) && str_equal(again.host, url.host) &&
                        !strpbrk(url.host, "@/"),
                    url.text);
}

/* Short, and without counted repeats, on which the C library's regcomp can take any time. */
static void compile(const char *text)
{
    struct error err;
    regex_t regex;
    AUTO_FREE char *pattern = xmemdup(text, utf8_head(text, strcspn(text, "{"), 12));
    if (regex_compile(&regex, pattern, &err))
        regfree(&regex);
    else
        require_sound_error(&err);
    AUTO_BUF struct buf literal = {0};
    pattern_append_escaped(&literal, pattern, ".*+?()[]{}|^$\\");
    require_or_show(regex_compile(&regex, buf_text(&literal), &err), err.text);
    require_or_show(regexec(&regex, pattern, 0, NULL, 0) == 0, pattern);
    regfree(&regex);
}

static void run(struct span input)
{
    AUTO_BUF struct buf text = {0};
    utf8_append_valid(&text, input.start, strnlen(input.start, 2048)); /* as a tool's arguments are */
    split(buf_text(&text));
    const char *first = buf_text(&text), *second = first + strcspn(first, "\n");
    second += *second == '\n';
    AUTO_FREE char *a = xmemdup(first, strcspn(first, "\n")), *b = xmemdup(second, strcspn(second, "\n"));
    match(a, b);
    resolve(a, b);
    compile(a);
}

FUZZ_TARGET(command, .run = run, .quick_runs = 1000)
