#include "clr/code/method_slots.h"

#include "base/budgets.h"
#include "clr/code/code_map.h"
#include "clr/code/precode.h"
#include "clr/types/chunk_owner.h"

enum {
    SLOTS_IN_VTABLE_PIECE = 8,
    PACKED_SLOT_MASK = 0x3ff,
    /* In MethodTable.m_dwFlags2, where there is no auxiliary data. */
    HAS_NON_VIRTUAL_SLOTS = 0x8,
    HAS_SINGLE_NON_VIRTUAL_SLOT = 0x4000,
};

unsigned method_slot_number(struct clr *clr, const struct method *method)
{
    unsigned number = (unsigned)clr_read_or_zero(clr, method->address, MethodDesc_m_wSlotNumber);
    bool packed =
        clr_has(clr, constant_full_slot_flag) && !(method->flags & clr_value_or_zero(clr, constant_full_slot_flag));
    return packed ? number & PACKED_SLOT_MASK : number;
}

static uint64_t virtual_slot_value(struct clr *clr, uint64_t method_table, uint64_t number)
{
    uint64_t pieces = method_table + clr_value_or_zero(clr, sizeof_MethodTable);
    uint64_t piece = clr_pointer_or_zero(clr, pieces + 8 * (number / SLOTS_IN_VTABLE_PIECE));
    return piece ? clr_pointer_or_zero(clr, piece + 8 * (number % SLOTS_IN_VTABLE_PIECE)) : 0;
}

static uint64_t non_virtual_slot_value(struct clr *clr, const struct method_table *table, uint64_t index)
{
    uint64_t offset, auxiliary = clr_read_or_zero(clr, table->address, MethodTable_m_pAuxiliaryData);
    if (clr_read(clr, auxiliary, MethodTableAuxiliaryData_m_offsetToNonVirtualSlots, &offset))
        return clr_pointer_or_zero(clr, auxiliary + sign_extend(offset, 16) - 8 * (index + 1));
    if (clr_has(clr, MethodTable_m_pAuxiliaryData) || !(table->flags2 & HAS_NON_VIRTUAL_SLOTS))
        return 0;
    uint64_t slots = clr_pointer_or_zero(clr, method_table_optional_slot(clr, table, HAS_NON_VIRTUAL_SLOTS));
    return table->flags2 & HAS_SINGLE_NON_VIRTUAL_SLOT || !slots ? slots : clr_pointer_or_zero(clr, slots + 8 * index);
}

uint64_t method_slot_value(struct clr *clr, const struct method *method)
{
    struct method_table table;
    if (method_has_own_slot(method) || !method_table_read(clr, chunk_owner(clr, method->chunk), &table))
        return method_entry_point(clr, method);
    uint64_t number = method_slot_number(clr, method);
    uint64_t virtuals = clr_read_or_zero(clr, table.address, MethodTable_m_wNumVirtuals);
    return number < virtuals ? virtual_slot_value(clr, table.address, number)
                             : non_virtual_slot_value(clr, &table, number - virtuals);
}

/* A call-counting stub is recognised by its data, one stub page further on, since dumps may lack its code. */
uint64_t call_counting_stub_method(struct clr *clr, uint64_t address)
{
    uint64_t data =
        clr_has(clr, constant_stub_page_size) ? address + clr_value_or_zero(clr, constant_stub_page_size) : 0;
    uint64_t helper = clr_read_or_zero(clr, data, CallCountingStubData_TargetForThresholdReached);
    const struct dump_segment *segment = dump_segment_at(clr->process->dump, address);
    if (helper < clr->image->start || helper >= clr->image->end ||
        (segment && segment->writable && !segment->executable))
        return 0;
    return clr_method_starting_at(clr, clr_read_or_zero(clr, data, CallCountingStubData_TargetForMethod));
}

uint64_t clr_method_entered_at(struct clr *clr, uint64_t entry)
{
    struct precode precode;
    uint64_t method = clr_method_starting_at(clr, entry);
    if (!method && precode_read(clr, entry, &precode) && method_is_valid(clr, precode.method))
        method = precode.method;
    if (!method)
        method = call_counting_stub_method(clr, entry);
    return method ? method : clr_fcall_method(clr, entry);
}

uint64_t clr_method_called_through(struct clr *clr, uint64_t slot)
{
    struct precode precode;
    uint64_t entry = clr_pointer_or_zero(clr, slot), method = clr_method_entered_at(clr, entry);
    if (method || !entry || dump_status(clr->process->dump, entry) == MEMORY_PRESENT)
        return method;
    /* Dumps lack some of tiering's stubs, but most calls go through the target slot of the callee's precode. */
    return precode_read(clr, slot - clr_value_or_zero(clr, constant_stub_page_size), &precode) &&
                   precode.target_slot == slot && method_is_valid(clr, precode.method)
               ? precode.method
               : 0;
}

uint64_t method_precode(struct clr *clr, const struct method *method)
{
    struct precode precode;
    struct chunk chunk;
    struct method member = {0};
    if (precode_read(clr, method_slot_value(clr, method), &precode))
        return precode.address;
    chunk_read(clr, method->chunk, &chunk);
    for (unsigned index = 0; chunk_next_method(clr, &chunk, &member); index++)
        if (member.address == method->address)
            return method_temporary_entry_point(clr, method, index);
    return 0;
}

/* Fills the empty virtual slots that the class declares; with `others`, appends its other methods. */
static void add_declared(struct clr *clr, const struct method_table *table, method_slots *slots, size_t virtuals,
                         bool others)
{
    struct chunk chunk;
    uint64_t own_virtuals = clr_read_or_zero(clr, table->address, MethodTable_m_wNumVirtuals);
    for (struct chunk_walk walk = chunk_walk_start(clr, table->ee_class); chunk_walk_next(&walk, &chunk);) {
        for (struct method method = {0}; slots->count <= UINT16_MAX && chunk_next_method(clr, &chunk, &method);) {
            unsigned number = method_slot_number(clr, &method);
            if (number < virtuals && number < own_virtuals && !slots->items[number].method)
                slots->items[number].method = method.address;
            else if (number >= virtuals && others)
                vector_push(slots, (struct method_slot){number, method.address, method_slot_value(clr, &method)});
        }
    }
}

static int compare_slots(const void *left, const void *right)
{
    const struct method_slot *one = left, *other = right;
    return one->number != other->number ? compare_u64(one->number, other->number)
                                        : compare_u64(one->method, other->method);
}

method_slots clr_method_slots(struct clr *clr, const struct method_table *table)
{
    method_slots slots = {0};
    unsigned virtuals = (unsigned)clr_read_or_zero(clr, table->address, MethodTable_m_wNumVirtuals);
    for (unsigned number = 0; number < virtuals; number++)
        vector_push(&slots, (struct method_slot){number, 0, virtual_slot_value(clr, table->address, number)});
    add_declared(clr, table, &slots, virtuals, true);
    /* An explicit override fills another method's slot. Only the slot's entry point shows which method it is. */
    for (unsigned number = 0; number < virtuals; number++)
        if (!slots.items[number].method)
            slots.items[number].method = clr_method_entered_at(clr, slots.items[number].entry);
    struct method_table base = *table;
    for (unsigned depth = 0; depth < MAX_TYPE_DEPTH && method_table_read(clr, base.parent, &base); depth++)
        add_declared(clr, &base, &slots, virtuals, false);
    vector_sort(&slots, compare_slots);
    return slots;
}

bool class_methods_are_whole(struct clr *clr, uint64_t ee_class)
{
    struct chunk chunk;
    uint64_t end;
    struct chunk_walk walk = chunk_walk_start(clr, ee_class);
    while (chunk_walk_next(&walk, &chunk))
        if (chunk_count_sound_methods(clr, &chunk, &end) != chunk.count)
            return false;
    return ee_class && process_read_u64(clr->process, walk.link, &end) && !end;
}
