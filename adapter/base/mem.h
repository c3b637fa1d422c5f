/* Allocation that cannot fail, and cleanup at the end of a scope.
 * Out of memory, stet exits and relies on crash recovery. */
#pragma once
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define CLEANUP(fn) __attribute__((cleanup(fn)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define AUTO_FREE CLEANUP(free_pointer_at)

void free_pointer_at(void *address_of_pointer);

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xzalloc(size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text);                                                  /* NULL for NULL */
char *xmemdup(const void *bytes, size_t length) __attribute__((returns_nonnull)); /* adds a NUL */
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0) __attribute__((returns_nonnull));

/* Returns freed memory to the system, where the allocator would keep it. */
void mem_give_back(void);
