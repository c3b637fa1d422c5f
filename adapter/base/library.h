/* Shared libraries that are loaded on first use, because linking them would slow every start.
 *
 * A library lists the functions that stet calls in an X macro. That list makes both a struct of pointers,
 * with LIBRARY_POINTER, and the table that fills it, with LIBRARY_SYMBOL. See zstd_loader.h and
 * zstd_loader.c. In a static build the table holds the addresses already, and nothing is loaded. */
#pragma once
#include "base/error.h"
#include "linking.h" /* made by CMake */

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define LIBRARY_POINTER(prefix, name) __typeof__(prefix##name) *name;

#if STET_STATIC
#define LIBRARY_SYMBOL(symbol, pointer) {#symbol, &(pointer), (const void *)&(symbol)},
#else
#define LIBRARY_SYMBOL(symbol, pointer) {#symbol, &(pointer), NULL},
#endif

struct library_symbol {
    const char *name;
    void *pointer;      /* the function pointer to fill */
    const void *linked; /* what to fill it with, or NULL to look in the shared library */
};

struct library {
    const char *name;
    const char *debian_package;
    const char *files[4];                 /* tried in order, up to a NULL */
    const struct library_symbol *symbols; /* ends at one without a name */
    bool is_loaded;
};

/* Quick once it has succeeded. The error says what to install. */
bool library_load(struct library *library, struct error *err);
