#include "target/callee.h"

#include "clr/objects/object.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "heap/gc_heap.h"

const char *type_definition_name(struct target *target, uint64_t method_table)
{
    const char *name = map_get(&target->definition_names, method_table);
    if (name || !target->clr || method_table_validity(target->clr, method_table) != VALID)
        return name ? name : "";
    name = clr_definition_name(target->clr, method_table);
    name = name ? name : "";
    map_put(&target->definition_names, method_table, (void *)name);
    return name;
}

const char *object_definition_name(struct target *target, uint64_t object)
{
    if (object % 8 || !gc_heap_segment_at(heap_shape(target->heap), object))
        return "";
    return type_definition_name(target, object_method_table(target->clr, object));
}

static bool has_parameters(struct clr *clr, const struct method *method)
{
    const struct metadata *metadata = module_metadata(clr, clr_method_module(clr, method->address));
    const char *name = metadata ? NULL : clr_method_name(clr, method->address);
    if (name)
        return !ends_with(name, "()");
    struct method_definition definition;
    struct signature_types types = {0};
    bool has_none = metadata && metadata_method(metadata, method->row, &definition) &&
                    metadata_signature_types(metadata, definition.signature, &types) && !types.count;
    vector_free(&types);
    return !has_none;
}

const struct callee *method_callee(struct target *target, uint64_t address)
{
    static const struct callee UNKNOWN = {.type = "", .name = "", .has_parameters = true};
    struct callee *callee = map_get(&target->callees, address);
    struct method method;
    if (callee || !address || !target->clr || !method_read(target->clr, address, &method))
        return callee ? callee : &UNKNOWN;
    const char *name = clr_method_simple_name(target->clr, address);
    const char *owner = clr_method_owner_name(target->clr, address);
    bool is_dynamic = method.kind == METHOD_DYNAMIC;
    callee = arena_new(&target->arena, struct callee);
    *callee = (struct callee){
        .type = owner        ? owner
                : is_dynamic ? ""
                             : type_definition_name(target, chunk_owner(target->clr, method.chunk)),
        .name = name ? name : "",
        .has_parameters = is_dynamic || has_parameters(target->clr, &method),
        .is_stub = is_dynamic && name && starts_with(name, "IL_STUB"),
    };
    map_put(&target->callees, address, callee);
    return callee;
}
