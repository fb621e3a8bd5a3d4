#include "base/late_library.h"

#include <dlfcn.h>
#include <string.h>

bool late_library_load(const char *const *files, const char *const *names, void *pointers, struct error *error)
{
    void *library = NULL;
    for (size_t i = 0; files[i] && !library; i++)
        library = dlopen(files[i], RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(error, "this needs %s, which is not installed", files[0]);
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return fail(error, "%s is too old: it lacks %s", files[0], names[i]);
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return true;
}
