/*
 * A GC that trips over a damaged object while it moves objects leaves a heap that cannot be walked. The registers of
 * the faulting instruction still lead to the object.
 */
#include "base/budgets.h"
#include "checks/heap/findings.h"
#include "target/crash.h"

enum {
    METHOD_TABLE_REACH = 4096,
};

struct fault read_fault(struct target *target)
{
    const struct crash *crash = target_crash(target);
    struct fault fault = {0};
    if (!crash || !crash->thread || crash->from_outside)
        return fault;
    struct stack stack = thread_walk_stack(target, crash->thread, STACK_REGISTERS | STACK_FOLDED);
    const struct interruption *site = crash_site(target, crash->thread, &stack);
    bool handled = site && site->signal.name;
    size_t top = site ? site->frame : 0;
    if (signal_is_fault(handled ? site->signal.name : crash->signal) && top < stack.registers.count)
        fault = (struct fault){crash->thread, handled ? site->signal.fault_address : crash->fault_address,
                               stack.registers.items[top]};
    stack_free(&stack);
    return fault;
}

bool fault_was_following(const struct fault *fault, uint64_t pointer)
{
    if (fault->address)
        return fault->address - pointer < METHOD_TABLE_REACH;
    for (unsigned number = 0; number < MAX_REGISTERS; number++)
        if (register_known(&fault->registers, number) && (fault->registers.value[number] ^ pointer) <= OBJECT_MARK_BITS)
            return true;
    return false;
}

/* Finds the object that ends at `end`, or gives 0. If there is one, `end` is the true start of the next object. */
static uint64_t object_ending_at(struct heap *heap, const struct heap_segment *segment, uint64_t end)
{
    struct clr *clr = heap->clr;
    for (uint64_t size = MIN_OBJECT_SIZE; size <= end - segment->start && size <= MAX_OBJECT_SEARCH; size += 8) {
        struct method_table table;
        uint64_t address = object_method_table(clr, end - size);
        if (!address || gc_heap_segment_at(heap_shape(heap), address) || !method_table_read(clr, address, &table))
            continue;
        struct object_sizes sizes = {address, table.base_size, table.component_size};
        if (object_size_of(&sizes, (uint32_t)clr_read_or_zero(clr, end - size, ArrayBase_m_NumComponents)) == size &&
            method_table_validity(clr, address) == VALID)
            return end - size;
    }
    return 0;
}

bool find_faulting_object(struct heap *heap, const struct fault *fault, struct object_error *error)
{
    const struct registers *registers = &fault->registers;
    struct clr *clr = heap->clr;
    for (unsigned number = 0; number < MAX_REGISTERS; number++) {
        uint64_t address = registers->value[number], word;
        const struct heap_segment *segment = gc_heap_segment_at(heap_shape(heap), address);
        if (!register_known(registers, number) || !segment || address % 8 ||
            !process_read_u64(clr->process, address, &word))
            continue;
        uint64_t pointer = word & ~(uint64_t)OBJECT_MARK_BITS;
        /* A null word may be unused memory, and not a damaged object. */
        if (!pointer || !fault_was_following(fault, pointer) || method_table_validity(clr, pointer) != INVALID)
            continue;
        *error = (struct object_error){FAULT_METHOD_TABLE, address, .value = word,
                                       .previous = object_ending_at(heap, segment, address)};
        if (error->previous)
            return true;
    }
    return false;
}
