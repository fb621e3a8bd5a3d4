#include "target/memory/open_files.h"

#include "clr/objects/field.h"
#include "clr/types/names.h"
#include "target/memory/holder_path.h"

enum {
    STATE_CLOSED = 1,
};

struct open_handle {
    const char *path; /* or NULL */
    uint32_t place;
};

struct census {
    struct clr *clr;
    VECTOR(struct open_handle) handles;
};

static void note_handle(void *context, const struct typed_object *object, uint32_t place)
{
    struct census *census = context;
    uint64_t state, handle;
    if (!value_read(census->clr, object_field(census->clr, object->address, "_state"), &state) ||
        state & STATE_CLOSED ||
        !value_read(census->clr, object_field(census->clr, object->address, "handle"), &handle) || (int64_t)handle <= 0)
        return;
    const char *path =
        clr_string(census->clr, value_or_zero(census->clr, object_field(census->clr, object->address, "_path")));
    vector_push(&census->handles, (struct open_handle){path, place});
}

static int compare_paths(const void *left, const void *right)
{
    const struct open_handle *one = left, *other = right;
    return strcmp(one->path ? one->path : "", other->path ? other->path : "");
}

/* Once they are sorted, a path that most of them have is that of the middle one. */
static void describe(struct ownership *ownership, struct census *census, struct open_files *files)
{
    vector_sort(&census->handles, compare_paths);
    const struct open_handle *middle = &census->handles.items[census->handles.count / 2];
    size_t alike = 0;
    vector_each (handle, &census->handles)
        alike += compare_paths(handle, middle) == 0;
    files->path = alike > census->handles.count / 2 ? middle->path : NULL;
    files->count = files->path ? alike : census->handles.count;
    files->holder = NULL;
    if (middle->place == NO_PLACE)
        return;
    struct holder_path path = holder_path_to(ownership, middle->place, 0, NULL);
    files->holder = arena_string(&ownership->target->arena, path.name);
    vector_free(&path.places);
}

bool count_open_files(struct target *target, struct open_files *files)
{
    static const char *const TYPES[] = {"Microsoft.Win32.SafeHandles.SafeFileHandle",
                                        "System.Net.Sockets.SafeSocketHandle",
                                        "Microsoft.Win32.SafeHandles.SafePipeHandle"};
    struct error error;
    struct ownership *ownership = ownership_create(target, &(struct ownership_options){0}, &error);
    if (!ownership)
        return false;
    *files = (struct open_files){0};
    size_t most = 0;
    vector_each (usage, &ownership->heap.types) {
        const char *name = usage->type ? clr_type_name(target->clr, usage->type->method_table) : NULL;
        for (size_t i = 0; name && i < COUNT_OF(TYPES); i++) {
            struct census census = {.clr = target->clr};
            if (strcmp(name, TYPES[i]) == 0)
                visit_objects_of_type(&ownership->heap, usage->type->method_table, note_handle, &census);
            files->total += census.handles.count;
            if (census.handles.count > most) {
                most = census.handles.count;
                files->type = strrchr(TYPES[i], '.') + 1;
                describe(ownership, &census, files);
            }
            vector_free(&census.handles);
        }
    }
    ownership_free(ownership);
    return true;
}
