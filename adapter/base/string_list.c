#include "base/string_list.h"

void string_list_take(struct string_list *list, char *text)
{
    bool is_full = (list->count & (list->count + 1)) == 0; /* it doubles, and one slot is for the NULL */
    if (is_full)
        list->items = xrealloc(list->items, 2 * (list->count + 1) * sizeof *list->items);
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void string_list_add(struct string_list *list, const char *text)
{
    string_list_take(list, xstrdup(text));
}

bool string_list_has(const struct string_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (str_equal(list->items[i], text))
            return true;
    return false;
}

void string_list_free(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}
