#include "base/library.h"

#include <dlfcn.h>

static void *open_shared(const struct library *library, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(library->files) && library->files[i]; i++) {
        void *handle = dlopen(library->files[i], RTLD_LAZY | RTLD_LOCAL);
        if (handle)
            return handle;
    }
    error_set(err, ERR_SYSTEM, "Cannot load %s. Install it (on Debian: %s).", library->name,
              library->debian_package);
    return NULL;
}

bool library_load(struct library *library, struct error *err)
{
    if (library->is_loaded)
        return true;
    void *handle = NULL;
    if (!library->symbols[0].linked && !(handle = open_shared(library, err)))
        return false;
    for (const struct library_symbol *symbol = library->symbols; symbol->name; symbol++)
        if (!(*(const void **)symbol->pointer = handle ? dlsym(handle, symbol->name) : symbol->linked))
            return fail(err, ERR_SYSTEM, "The installed %s is too old: it lacks %s.", library->name,
                        symbol->name);
    library->is_loaded = true;
    return true;
}
