#include "workspace/glob.h"

#include <fnmatch.h>
#include <string.h>

#include "base/str.h"

static const char *next_name(const char *path)
{
    path += strcspn(path, "/");
    return path + strspn(path, "/");
}

static bool is_any_names(const char *pattern)
{
    return strcspn(pattern, "/") == 2 && str_starts(pattern, "**");
}

static bool first_names_match(const char *pattern, const char *path)
{
    AUTO_FREE char *wanted = xmemdup(pattern, strcspn(pattern, "/"));
    AUTO_FREE char *name = xmemdup(path, strcspn(path, "/"));
    return fnmatch(wanted, name, 0) == 0;
}

bool glob_match(const char *pattern, const char *path)
{
    const char *after_any = strchr(pattern, '/') ? NULL : pattern;
    pattern += strspn(pattern, "/");
    path += strspn(path, "/");
    for (const char *retry = path; *path;) {
        if (is_any_names(pattern)) {
            after_any = pattern = next_name(pattern);
            retry = path;
        } else if (first_names_match(pattern, path)) {
            pattern = next_name(pattern);
            path = next_name(path);
        } else if (after_any) {
            pattern = after_any;
            path = retry = next_name(retry);
        } else {
            return false;
        }
    }
    return !*pattern;
}

/* The first of `stops` that is neither escaped nor inside braces, or else the end. */
static const char *find_outside_braces(const char *at, const char *stops)
{
    for (int depth = 0; *at && (depth || !strchr(stops, *at)); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '{' || (*at == '}' && depth))
            depth += *at == '{' ? 1 : -1;
    }
    return at;
}

static bool match_choices(const char *pattern, const char *path, int *tries_left)
{
    const char *open = find_outside_braces(pattern, "{");
    const char *close = *open ? find_outside_braces(open + 1, "}") : open;
    if (!*close) {
        --*tries_left;
        return glob_match(pattern, path);
    }
    for (const char *choice = open + 1, *end; choice <= close && *tries_left > 0; choice = end + 1) {
        end = find_outside_braces(choice, ",}");
        AUTO_FREE char *expanded =
            xasprintf("%.*s%.*s%s", (int)(open - pattern), pattern, (int)(end - choice), choice, close + 1);
        if (match_choices(expanded, path, tries_left))
            return true;
    }
    return false;
}

bool glob_match_braces(const char *pattern, const char *path)
{
    int tries_left = 256;
    return match_choices(pattern, path, &tries_left);
}
