/*
 * A GC that trips over a damaged object while it moves objects leaves a heap that cannot be walked. The registers of
 * the faulting instruction still lead to the object.
 */
#include "checks/heap_fault.h"
#include "base/budgets.h"
#include "target/crash.h"

enum {
    METHOD_TABLE_REACH = 4096,
};

/* Whether the instruction was following `pointer`. A fault on an address that cannot exist has no fault address. */
static bool was_following(const struct crash *crash, const struct registers *registers, uint64_t pointer)
{
    if (crash->has_fault_address && crash->fault_address)
        return crash->fault_address - pointer < METHOD_TABLE_REACH;
    for (unsigned number = 0; number < MAX_REGISTERS; number++)
        if (register_known(registers, number) && (registers->value[number] & ~(uint64_t)OBJECT_MARK_BITS) == pointer)
            return true;
    return false;
}

/* Finds the object that ends at `end`, or gives 0. If there is one, `end` is the true start of the next object. */
static uint64_t object_ending_at(struct target *target, const struct heap_segment *segment, uint64_t end)
{
    struct clr *clr = target->clr;
    for (uint64_t size = MIN_OBJECT_SIZE; size <= end - segment->start && size <= MAX_OBJECT_SEARCH; size += 8) {
        struct method_table table;
        uint64_t address = object_method_table(clr, end - size);
        if (!address || gc_heap_segment_at(heap_shape(target->heap), address) ||
            !method_table_read(clr, address, &table))
            continue;
        struct object_sizes sizes = {address, table.base_size, table.component_size};
        if (object_size_of(&sizes, (uint32_t)clr_read_or_zero(clr, end - size, ArrayBase_m_NumComponents)) == size &&
            method_table_validity(clr, address) == VALID)
            return end - size;
    }
    return 0;
}

static bool find_in_registers(struct target *target, const struct crash *crash, const struct registers *registers,
                              struct heap_break *broken)
{
    struct clr *clr = target->clr;
    for (unsigned number = 0; number < MAX_REGISTERS; number++) {
        uint64_t address = registers->value[number], word;
        const struct heap_segment *segment = gc_heap_segment_at(heap_shape(target->heap), address);
        if (!register_known(registers, number) || !segment || address % 8 ||
            !process_read_u64(clr->process, address, &word))
            continue;
        uint64_t pointer = word & ~(uint64_t)OBJECT_MARK_BITS;
        /* A null word may be unused memory, and not a damaged object. */
        if (!pointer || !was_following(crash, registers, pointer) || method_table_validity(clr, pointer) != INVALID)
            continue;
        *broken =
            (struct heap_break){HEAP_BAD_METHOD_TABLE, address, word, object_ending_at(target, segment, address), 0};
        if (broken->previous)
            return true;
    }
    return false;
}

bool find_faulting_object(struct target *target, struct heap_break *broken)
{
    const struct crash *crash = target_crash(target);
    if (!crash || !crash->thread || crash->from_outside)
        return false;
    struct stack stack = thread_walk_stack(target, crash->thread, STACK_REGISTERS | STACK_FOLDED);
    const struct interruption *site = crash_site(target, crash->thread, &stack);
    struct crash fault = *crash;
    if (site && site->signal.name)
        fault = (struct crash){.signal = site->signal.name,
                               .has_fault_address = site->signal.has_fault_address,
                               .fault_address = site->signal.fault_address};
    size_t top = site ? site->frame : 0;
    bool found = signal_is_fault(fault.signal) && top < stack.registers.count &&
                 find_in_registers(target, &fault, &stack.registers.items[top], broken);
    stack_free(&stack);
    return found;
}
