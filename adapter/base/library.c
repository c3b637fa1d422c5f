#include "base/library.h"

#include <dlfcn.h>

bool library_load(struct library *library, struct error *err)
{
    if (library->is_loaded)
        return true;
    void *handle = NULL;
    for (size_t i = 0; !handle && i < COUNT_OF(library->files) && library->files[i]; i++)
        handle = dlopen(library->files[i], RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return fail(err, ERR_SYSTEM, "Cannot load %s. Install it (on Debian: %s).", library->name,
                    library->debian_package);
    for (const struct library_symbol *symbol = library->symbols; symbol->name; symbol++)
        if (!(*(void **)symbol->pointer = dlsym(handle, symbol->name)))
            return fail(err, ERR_SYSTEM, "The installed %s is too old: it lacks %s.", library->name,
                        symbol->name);
    library->is_loaded = true;
    return true;
}
