#include "target/death/composite.h"

#include "base/budgets.h"
#include "clr/types/module.h"
#include "metadata/debug_info.h"

enum {
    OWNER_COMPOSITE_SECTION = 116,
    MOST_UNLOADED_TRIED = 16,
};

static bool is_mapped(const struct dump *dump, const char *name)
{
    vector_each (mapping, &dump->mappings)
        if (strcmp(path_name(mapping->path), name) == 0)
            return true;
    return false;
}

static bool is_loaded(struct clr *clr, const char *path)
{
    vector_each (module, clr_modules(clr))
        if ((*module)->file_name && strcmp((*module)->file_name, path_name(path)) == 0)
            return true;
    return false;
}

static const char *owner_composite(struct target *target, const struct dump_mapping *mapping)
{
    struct pe_location location = {.base = mapping->start, .path = mapping->path};
    struct pe_image *image = pe_image_create(target->process, &location);
    const char *name = bytes_string(ready_to_run_section(image, OWNER_COMPOSITE_SECTION, NULL), 0);
    name = name && ends_with(name, ".dll") ? arena_string(&target->arena, name) : NULL;
    pe_image_destroy(image);
    return name;
}

bool find_lost_composite(struct target *target, struct lost_composite *lost)
{
    unsigned tried = 0, seen = 0;
    vector_each (mapping, &target->dump->mappings) {
        if (!target->clr || mapping->file_offset || !ends_with(mapping->path, ".dll") || seen++ >= MAX_LIST_LENGTH ||
            is_loaded(target->clr, mapping->path) || tried++ >= MOST_UNLOADED_TRIED)
            continue;
        *lost = (struct lost_composite){path_name(mapping->path), owner_composite(target, mapping)};
        if (lost->composite && !is_mapped(target->dump, lost->composite))
            return true;
    }
    return false;
}
