#include "target/loaded/application.h"

#include "clr/types/module.h"

enum {
    ENVIRONMENT_REACH = 256 << 10,
};

/* The runtime loads the entry assembly right after its core library. A native host has none, but loads a component. */
const char *application_name(struct target *target)
{
    if (!target->clr)
        return NULL;
    if (target->clr->seam) {
        const char *name = target->runtime_image->name;
        return arena_format(&target->arena, "%.*s", (int)strlen(name) - (ends_with(name, ".exe") ? 4 : 0), name);
    }
    vector_each (module, clr_modules(target->clr))
        if ((*module)->simple_name && !starts_with((*module)->simple_name, "System."))
            return (*module)->simple_name;
    return NULL;
}

/* The environment lies just below the program's path, at the top of the first thread's stack. */
static struct bytes environment(const struct dump *dump)
{
    uint64_t end = dump->loader.program_path;
    const struct dump_segment *segment = dump_segment_at(dump, end);
    if (!segment)
        return (struct bytes){0};
    uint64_t start = end - segment->start > ENVIRONMENT_REACH ? end - ENVIRONMENT_REACH : segment->start;
    return bytes_slice(segment->bytes, start - segment->start, end - start);
}

const char *loaded_profiler(struct target *target)
{
    static const char NAME[] = "_PROFILER_PATH"; /* after CORECLR or DOTNET, and perhaps before _64 or _ARM64 */
    struct bytes rest = environment(target->dump);
    while ((rest = bytes_find(rest, NAME)).size) {
        rest = bytes_from(rest, strlen(NAME));
        const char *setting = bytes_string(rest, 0), *path = setting ? strchr(setting, '=') : NULL;
        const struct image *image = path ? process_image_named(target->process, path_name(path + 1)) : NULL;
        if (image)
            return image->name;
        rest = bytes_from(rest, setting ? strlen(setting) : rest.size);
    }
    return NULL;
}
