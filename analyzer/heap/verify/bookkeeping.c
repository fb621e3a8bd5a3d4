#include "heap/verify/bookkeeping.h"

enum {
    BYTES_PER_CARD = 256,
    BYTES_PER_MARK = 16,
    USER_ADDRESS_BITS = 48,
};

bool gc_heap_may_hold(const struct gc_heap *shape, uint64_t address)
{
    return shape->highest ? address >= shape->lowest && address < shape->highest
                          : address > UINT16_MAX && !(address >> USER_ADDRESS_BITS);
}

/* 0 or 1, or -1 when it is not known. */
static int bit_of(const struct heap *heap, uint64_t table, uint64_t address, uint64_t bytes_per_bit)
{
    uint64_t bit = (address - heap->shape->lowest) / bytes_per_bit;
    uint8_t byte;
    if (!table || !gc_heap_may_hold(heap->shape, address) ||
        !dump_read(heap->clr->process->dump, table + bit / 8, &byte, sizeof byte))
        return -1;
    return byte >> bit % 8 & 1;
}

bool card_is_clear(const struct heap *heap, uint64_t slot)
{
    return bit_of(heap, heap->shape->cards, slot, BYTES_PER_CARD) == 0;
}

bool is_marked_in_background(const struct heap *heap, uint64_t object)
{
    return bit_of(heap, heap->shape->background_marks, object, BYTES_PER_MARK) == 1;
}
