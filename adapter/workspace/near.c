#include "workspace/near.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <utf8proc.h>

#include "base/path.h"

enum { MOST_SUGGESTIONS = 4, MOST_ENTRIES = 20000 };

int32_t near_plain_character(int32_t code)
{
    if (code < 0x80)
        return code;
    if (code == 0x2018 || code == 0x2019)
        return '\'';
    if (code == 0x201c || code == 0x201d)
        return '"';
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_ZS ? ' ' : category == UTF8PROC_CATEGORY_PD ? '-' : code;
}

static int32_t plain(int32_t code, void *unused)
{
    (void)unused;
    return near_plain_character(code);
}

/* NULL for a name that is not UTF-8. */
static char *look_of(const char *name)
{
    uint8_t *look = NULL;
    utf8proc_map_custom((const uint8_t *)name, 0, &look,
                        UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE, plain, NULL);
    return (char *)look;
}

static bool looks_the_same(const char *a, const char *b)
{
    AUTO_FREE char *look_a = look_of(a), *look_b = look_of(b);
    return str_equal(look_a, look_b);
}

/* Whether at most `typos` characters are missing, added or wrong, letter case aside. */
static bool is_within(const char *a, const char *b, int typos)
{
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b))
        a++, b++;
    if (!*a && !*b)
        return true;
    return typos && ((*a && is_within(a + 1, b, typos - 1)) || (*b && is_within(a, b + 1, typos - 1)) ||
                     (*a && *b && is_within(a + 1, b + 1, typos - 1)));
}

static bool is_similar(const char *entry, const char *name)
{
    size_t stem = strcspn(name + 1, ".") + 1;
    return (strcspn(entry + 1, ".") + 1 == stem && strncasecmp(entry, name, stem) == 0) ||
           is_within(entry, name, stem > 4 ? 2 : stem > 2);
}

/* Never the root, which is its own parent: each walk upward ends there. */
static bool is_missing(const char *path)
{
    struct stat info;
    return !str_equal(path, "/") && lstat(path, &info) != 0 && errno == ENOENT;
}

static struct string_list find_siblings(const char *absolute,
                                        bool (*fits)(const char *entry, const char *name))
{
    struct string_list found = {0};
    AUTO_FREE char *parent = path_parent(absolute);
    const char *name = path_name(absolute);
    DIR *entries = *name ? opendir(parent) : NULL;
    const struct dirent *entry;
    for (int i = 0;
         entries && i < MOST_ENTRIES && found.count < MOST_SUGGESTIONS && (entry = readdir(entries)); i++)
        if (entry->d_name[strspn(entry->d_name, ".")] && fits(entry->d_name, name))
            string_list_take(&found, path_join(parent, entry->d_name));
    if (entries)
        closedir(entries);
    return found;
}

char *near_same_looking(const char *absolute)
{
    if (!is_missing(absolute))
        return NULL;
    AUTO_FREE char *parent = path_parent(absolute), *real_parent = near_same_looking(parent);
    AUTO_FREE char *path = path_join(real_parent ? real_parent : parent, path_name(absolute));
    if (!is_missing(path))
        return xstrdup(path);
    AUTO_STRING_LIST struct string_list found = find_siblings(path, looks_the_same);
    return xstrdup(found.count == 1 ? found.items[0] : real_parent ? path : NULL);
}

struct string_list near_similar(const char *absolute)
{
    AUTO_FREE char *parent = path_parent(absolute);
    return is_missing(parent) ? near_similar(parent) : find_siblings(absolute, is_similar);
}
