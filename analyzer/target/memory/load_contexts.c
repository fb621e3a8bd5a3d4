#include "target/memory/load_contexts.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "clr/objects/field.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/loader.h"
#include "clr/types/method.h"
#include "clr/types/type_lookup.h"
#include "clr/types/types.h"

enum {
    STATE_UNLOADING = 1,
};

/* By the native allocator. Each has a weak handle to its managed object, whose scout points back to it. */
static struct map managed_allocators(struct clr *clr, const handle_list *handles)
{
    struct map managed = {0};
    uint64_t type = clr ? clr_core_type(clr, "System.Reflection.LoaderAllocator") : 0;
    for (size_t i = 0; type && i < handles->count; i++) {
        uint64_t object = handles->items[i].object;
        if (object_method_table(clr, object) != type)
            continue;
        struct value native = value_field(clr, object_field(clr, object, "m_scout"), "m_nativeLoaderAllocator");
        map_put_address(&managed, value_or_zero(clr, native), object);
    }
    return managed;
}

/* An instantiation over a collectible type is listed by that type's module, so it is collectible too. */
struct map collectible_types(struct target *target, const handle_list *handles)
{
    struct map managed = managed_allocators(target->clr, handles), keepers = {0};
    if (managed.count) {
        vector_each (type, clr_types(target->clr)) {
            uint64_t keeper = map_get_address(&managed, module_loader_allocator(target->clr, type->module));
            if (keeper)
                map_put_address(&keepers, type->method_table, keeper);
        }
    }
    map_free(&managed);
    return keepers;
}

uint64_t frame_keeper(struct target *target, const struct map *types, const struct frame *frame)
{
    struct method method;
    return frame->kind == FRAME_MANAGED && method_read(target->clr, frame->method, &method)
               ? map_get_address(types, chunk_owner(target->clr, method.chunk))
               : 0;
}

load_context_list list_load_contexts(struct target *target, const handle_list *handles)
{
    struct clr *clr = target->clr;
    struct map managed = managed_allocators(clr, handles), place = {0};
    load_context_list contexts = {0};
    vector_each (entry, clr_modules(clr)) {
        uint64_t object;
        if (!module_load_context(clr, *entry, &object) || !object)
            continue;
        if (!contexts.count || !map_has(&place, object)) {
            map_put_address(&place, object, contexts.count);
            vector_push(&contexts,
                        (struct load_context){
                            .object = object,
                            .name = clr_string(clr, value_or_zero(clr, object_field(clr, object, "_name"))),
                            .unloading = value_or_zero(clr, object_field(clr, object, "_state")) == STATE_UNLOADING,
                            .keeper = map_get_address(&managed, module_loader_allocator(clr, *entry)),
                            .first_assembly = (*entry)->simple_name,
                        });
        }
        contexts.items[map_get_address(&place, object)].assembly_count++;
    }
    map_free(&managed);
    map_free(&place);
    return contexts;
}

bool type_load_context(struct target *target, uint64_t method_table, uint64_t *object)
{
    struct method_table table;
    const struct module *module =
        method_table_read(target->clr, method_table, &table) ? method_table_module(target->clr, &table) : NULL;
    return module && module_load_context(target->clr, module, object);
}

/* A single-file application's assemblies have no path either, but they are in the default context. */
static bool was_loaded_from_memory(struct clr *clr, const struct module *module)
{
    uint64_t context;
    return !module->path && module_load_context(clr, module, &context) && context &&
           object_method_table(clr, context) != clr_core_type(clr, "System.Runtime.Loader.DefaultAssemblyLoadContext");
}

struct extra_assemblies count_extra_assemblies(struct target *target, const handle_list *handles,
                                               const struct retained_heap *heap)
{
    struct clr *clr = target->clr;
    struct extra_assemblies extra = {0};
    struct map managed = managed_allocators(clr, handles), copies = {0};
    uint64_t global = clr_global_loader_allocator(clr);
    vector_each (entry, clr_modules(clr)) {
        const struct module *module = *entry;
        uint64_t allocator = module_loader_allocator(clr, module);
        if (allocator != global && (!heap || place_of_object(heap, map_get_address(&managed, allocator)) == NO_PLACE))
            continue;
        const char *name = module->simple_name ? module->simple_name : "?";
        uint64_t key = XXH3_64bits(name, strlen(name)), count = map_get_address(&copies, key) + 1;
        map_put_address(&copies, key, count);
        if (module->image && count == 1 && !was_loaded_from_memory(clr, module))
            continue;
        extra.count++;
        extra.dynamic_count += !module->image;
        if (count > extra.commonest_count) {
            extra.commonest_name = name;
            extra.commonest_count = count;
        }
    }
    map_free(&managed);
    map_free(&copies);
    return extra;
}
