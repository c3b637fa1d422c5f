#include "workspace/regex.h"

#include <ctype.h>
#include <string.h>

#include "base/buf.h"

/* What an escape such as `\d` stands for inside brackets, or NULL. */
static const char *members_of(char letter)
{
    switch (letter) {
    case 'd':
        return "0-9";
    case 'w':
        return "[:alnum:]_";
    case 's':
        return "[:space:]";
    case 't':
        return "\t";
    default:
        return NULL;
    }
}

/* POSIX has no escapes inside brackets, but a collating symbol names any one character.
 * Takes the position of the `[`, and returns that of the last character used. */
static const char *translate_brackets(struct buf *out, const char *at)
{
    const char *first = at + 1 + (at[1] == '^');
    buf_add(out, at, (size_t)(first - at));
    for (at = first; *at && (*at != ']' || at == first); at++) {
        const char *class_end = str_starts(at, "[:") ? strstr(at, ":]") : NULL;
        if (class_end) {
            buf_add(out, at, (size_t)(class_end + 2 - at));
            at = class_end + 1;
        } else if (*at != '\\' || !at[1]) {
            buf_putc(out, *at);
        } else if (members_of(*++at)) {
            buf_puts(out, members_of(*at));
        } else { /* An unknown letter is left in a form that regcomp refuses. */
            buf_printf(out, isalnum((unsigned char)*at) ? "[:%c:]" : "[.%c.]", *at);
        }
    }
    if (!*at)
        return at - 1;
    buf_putc(out, ']');
    return at;
}

static bool translate_escape(struct buf *out, char letter)
{
    const char *members = members_of((char)tolower((unsigned char)letter));
    if (members)
        buf_printf(out, "[%s%s]", isupper((unsigned char)letter) ? "^" : "", members);
    else if (strchr("bB.*+?()[]{}|^$\\", letter))
        buf_printf(out, "\\%c", letter);
    else if (!isalnum((unsigned char)letter))
        buf_putc(out, letter);
    else
        return false;
    return true;
}

bool regex_compile(regex_t *regex, const char *pattern, struct error *err)
{
    bool any_case = str_starts(pattern, "(?i)");
    AUTO_BUF struct buf posix = {0};
    for (const char *at = pattern + (any_case ? 4 : 0); *at; at++) {
        if (*at == '[') {
            at = translate_brackets(&posix, at);
        } else if (*at == '\\' && at[1]) {
            if (!translate_escape(&posix, *++at))
                return fail(err, ERR_INVALID, "The regex uses \\%c, which needs ripgrep installed.", *at);
        } else {
            buf_putc(&posix, *at);
            if (str_starts(at, "(?:"))
                at += 2;
            else if (strchr("*+?}", *at) && at[1] == '?')
                at++; /* how much a repeat takes does not change which lines match */
        }
    }
    int code = regcomp(regex, buf_text(&posix), REG_EXTENDED | REG_NOSUB | (any_case ? REG_ICASE : 0));
    if (code == 0)
        return true;
    char reason[128];
    regerror(code, regex, reason, sizeof reason);
    return fail(err, ERR_INVALID, "The regex is not valid: %s.", reason);
}
