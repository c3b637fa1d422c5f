#include "workspace/wildcard.h"

#include <glob.h>
#include <string.h>

static bool is_escape(const char *pattern)
{
    return pattern[0] == '\\' && (pattern[1] == '*' || pattern[1] == '\\');
}

bool wildcard_match(const char *pattern, const char *text)
{
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (pattern[is_escape(pattern)] == *text) {
            pattern += 1 + is_escape(pattern);
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool wildcard_is_literal(const char *pattern)
{
    for (; *pattern; pattern += 1 + is_escape(pattern))
        if (*pattern == '*')
            return false;
    return true;
}

void wildcard_append_escaped(struct buf *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            buf_putc(out, '\\');
        buf_putc(out, *text);
    }
}

void wildcard_find_files(struct string_list *paths, const char *start, const char *pattern)
{
    AUTO_BUF struct buf whole = {0};
    wildcard_append_escaped(&whole, start, "\\*?[");
    buf_puts(&whole, pattern);
    glob_t found = {0};
    glob(buf_text(&whole), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        string_list_add(paths, found.gl_pathv[i]);
    globfree(&found);
}
