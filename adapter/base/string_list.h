/* A growing list of strings that it owns. Zeroed, it is empty. */
#pragma once
#include "base/str.h"

struct string_list {
    char **items; /* once there is one, a NULL follows the last, as in argv */
    size_t count;
};

#define AUTO_STRING_LIST CLEANUP(string_list_free)

void string_list_add(struct string_list *list, const char *text); /* copies */
void string_list_take(struct string_list *list, char *text);
bool string_list_has(const struct string_list *list, const char *text);
void string_list_free(struct string_list *list);
