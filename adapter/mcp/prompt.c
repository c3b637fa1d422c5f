#include "mcp/prompt.h"

#include <string.h>

#include "base/utf8.h"

enum { HINT_LIMIT = 200 };
static const char blanks[] = " \t\r\n";

json_t *mcp_prompt_hint(const json_t *prompt)
{
    AUTO_BUF struct buf hint = {0}, line = {0};
    json_each(json_get(prompt, "arguments"), i, argument)
        if (json_get_string(argument, "name"))
            buf_printf(&hint, json_get_bool(argument, "required") ? "%s " : "[%s] ",
                       json_get_string(argument, "name"));
    utf8_append_line(&line, buf_text(&hint), hint.length, HINT_LIMIT);
    return line.length ? json_text_of(&line) : NULL;
}

/* Where a quoted value that starts at `at` is closed, or NULL. An apostrophe in a word closes nothing. */
static const char *closing_quote(const char *at)
{
    const char *end = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
    while (end && !strchr(blanks, end[1]))
        end = strchr(end + 1, *at);
    return end;
}

static json_t *take_value(const char **at, bool takes_the_rest)
{
    const char *start = *at, *quote = closing_quote(start);
    if (quote && !(takes_the_rest && quote[1])) {
        *at = quote + 1;
        return json_textn(start + 1, (size_t)(quote - start - 1));
    }
    *at += takes_the_rest ? strlen(start) : strcspn(start, blanks);
    return json_textn(start, (size_t)(*at - start));
}

/* The first argument that has no value, or NULL. Counts all such. */
static const char *first_open(const json_t *declared, const json_t *values, size_t *count)
{
    const char *first = NULL;
    json_each(declared, i, argument) {
        const char *name = json_get_string(argument, "name");
        if (name && !json_get(values, name) && ++*count == 1)
            first = name;
    }
    return first;
}

json_t *mcp_prompt_arguments(const json_t *prompt, const char *words, struct error *err)
{
    const json_t *declared = json_get(prompt, "arguments");
    json_auto_t *values = json_object();
    for (const char *at = words; *(at += strspn(at, blanks));) {
        AUTO_FREE char *start = xmemdup(at, strcspn(at, "="));
        const bool is_named = at[strlen(start)] && json_array_find(declared, "name", start);
        size_t open = 0;
        const char *next = first_open(declared, values, &open), *name = is_named ? start : next;
        if (!name) {
            error_set(err, ERR_INVALID, "has no argument for \"%.100s\"", at);
            return NULL;
        }
        at += is_named ? strlen(start) + 1 : 0;
        json_put(values, name, take_value(&at, open == 1 && str_equal(name, next)));
    }
    json_each(declared, i, argument) {
        const char *name = json_get_string(argument, "name");
        if (name && json_get_bool(argument, "required") && !json_get(values, name)) {
            error_set(err, ERR_INVALID, "needs its argument \"%.100s\"", name);
            return NULL;
        }
    }
    return json_ref(values);
}
