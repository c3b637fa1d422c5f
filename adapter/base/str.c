#include "base/str.h"

#include <string.h>

void str_assign(char **owned, const char *text)
{
    char *copy = xstrdup(text);
    free(*owned);
    *owned = copy;
}

char *str_trim(const char *text)
{
    if (!text)
        return NULL;
    text += strspn(text, " \t\r\n");
    size_t length = strlen(text);
    while (length && strchr(" \t\r\n", text[length - 1]))
        length--;
    return length ? xmemdup(text, length) : NULL;
}

bool str_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool str_starts(const char *text, const char *prefix)
{
    return text && prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool str_is_listed(const char *word, const char *words)
{
    while (word && words && *(words += strspn(words, " "))) {
        const size_t length = strcspn(words, " ");
        if (strncmp(word, words, length) == 0 && !word[length])
            return true;
        words += length;
    }
    return false;
}

size_t str_count_newlines(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += text[i] == '\n';
    return count;
}

int str_compare_items(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *str_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
