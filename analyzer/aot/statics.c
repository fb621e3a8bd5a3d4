/* Static fields with references lie in pinned objects, one for each class. A table lists a cell that points to each. */
#include <inttypes.h>

#include "aot/classes.h"
#include "base/budgets.h"
#include "clr/types/names.h"

struct static_slot {
    uint64_t cell, offset, address;
};

struct static_list {
    struct static_slot *items; /* those of a class are neighbours */
    size_t count;
};

static const struct static_list *static_slots(struct program *program)
{
    struct clr *clr = program->clr;
    if (program->statics)
        return program->statics;
    VECTOR(struct static_slot) slots = {0};
    struct section cells = program_section(program, SECTION_STATICS);
    for (uint32_t index = 0;
         index < cells.size / sizeof index && slots.count < dump_allowance(clr->process->dump, MAX_TYPES); index++) {
        uint64_t cell = program_reference(program, cells, index), block = clr_pointer_or_zero(clr, cell);
        uint64_t type = object_method_table(clr, block);
        address_list offsets = aot_reference_offsets(clr, aot_is_statics_type(clr, type) ? type : 0);
        vector_each (offset, &offsets)
            vector_push(&slots, (struct static_slot){cell, *offset, block + *offset});
        vector_free(&offsets);
    }
    program->statics = arena_new(&clr->arena, struct static_list);
    *program->statics =
        (struct static_list){arena_copy(&clr->arena, slots.items, slots.count, sizeof *slots.items), slots.count};
    vector_free(&slots);
    return program->statics;
}

uint64_t aot_static_holding(struct clr *clr, const char *type_name)
{
    const struct static_slot *found = NULL;
    uint64_t held = 0;
    vector_each (slot, static_slots(program_of(clr))) {
        uint64_t object = clr_pointer_or_zero(clr, slot->address);
        const char *name = object ? object_type_name(clr, object) : NULL;
        if (!name || strcmp(name, type_name) != 0)
            continue;
        if (found && object != held)
            return 0;
        found = slot;
        held = object;
    }
    return found ? found->address : 0;
}

uint64_t aot_thread_static_address(struct clr *clr, const struct field *field, const struct clr_thread *thread)
{
    uint64_t block = clr_pointer_or_zero(clr, aot_thread_statics_slot(clr, thread)), found = 0;
    uint64_t wanted = field->declared_type ? aot_core_type(clr, field->declared_type) : 0, matches = 0;
    address_list offsets = aot_reference_offsets(clr, wanted ? object_method_table(clr, block) : 0);
    vector_each (offset, &offsets) {
        if (method_table_derives_from(clr, object_method_table(clr, clr_pointer_or_zero(clr, block + *offset)),
                                      wanted)) {
            found = block + *offset;
            matches++;
        }
    }
    vector_free(&offsets);
    return matches == 1 ? found : 0;
}

/* Without symbols, the class goes by the offset of its cell in the program, which is the same in every run. */
static void add_nameless_classes(struct program *program, address_list *handles)
{
    const struct static_list *slots = static_slots(program);
    VECTOR(struct aot_member) members = {0};
    vector_each (slot, slots) {
        vector_push(&members, (struct aot_member){aot_offset_name(program, slot->offset), NULL, ELEMENT_CLASS,
                                                  MEMBER_BEHIND_CELL, slot->offset, slot->cell, false});
        if (slot < vector_last(slots) && slot[1].cell == slot->cell)
            continue;
        const char *name = arena_format(&program->clr->arena, "statics@0x%" PRIx64, slot->cell - program->whole.base);
        vector_push(handles, aot_class_add(program, name, members.items, members.count)->handle);
        members.count = 0;
    }
    vector_free(&members);
}

static uint64_t cell_of(const struct aot_class *class)
{
    vector_each (member, class)
        if (member->place == MEMBER_BEHIND_CELL)
            return member->address;
    return 0;
}

/* Only for the types of aot_types(). Each field has its own address too. */
struct static_bases aot_static_bases(struct clr *clr, uint64_t method_table)
{
    const struct aot_class *class =
        is_class_handle(method_table) ? aot_class_of_handle(program_of(clr), method_table) : NULL;
    return (struct static_bases){.references = class ? clr_pointer_or_zero(clr, cell_of(class)) : 0};
}

/* No type is ever loaded here, and the list has one use: to name static fields. */
const struct type_list *aot_types(struct clr *clr)
{
    struct program *program = program_of(clr);
    if (clr->types)
        return clr->types;
    address_list handles = {0};
    aot_read_symbol_classes(program);
    vector_each (class, &program->classes->all)
        if (cell_of(*class))
            vector_push(&handles, (*class)->handle);
    if (!handles.count)
        add_nameless_classes(program, &handles);
    struct type_list *types = clr->types = arena_new(&clr->arena, struct type_list);
    types->items = arena_allocate(&clr->arena, handles.count, sizeof *types->items);
    vector_each (handle, &handles) {
        struct module *assembly = aot_class_of_handle(program, *handle)->assembly;
        types->items[types->count++] = (struct loaded_type){
            .method_table = *handle, .module = assembly ? assembly : &program->whole, .row = assembly != NULL};
    }
    vector_free(&handles);
    return types;
}
