#include "base/mem.h"

#include <stdio.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif
#include <unistd.h>

static void *or_exit(void *memory)
{
    if (memory)
        return memory;
    fputs("stet: out of memory; everything saved so far is safe\n", stderr);
    _exit(1);
}

void free_pointer_at(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

void *xmalloc(size_t size)
{
    return or_exit(malloc(size ? size : 1));
}

void *xzalloc(size_t size)
{
    return or_exit(calloc(1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
    return or_exit(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return text ? xmemdup(text, strlen(text)) : NULL;
}

char *xmemdup(const void *bytes, size_t length)
{
    char *copy = xmalloc(length + 1);
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void mem_give_back(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
