/* The GC's tables beside the heap: the cards that write barriers set, and the marks of a background GC. */
#pragma once

#include "heap/gc_heap.h"

/* Whether the GC has reserved the address, used or not. Where it does not say, any address of user memory passes. */
bool gc_heap_may_hold(const struct gc_heap *shape, uint64_t address);
/* False when the card is set, or not known. Without its card, a GC of young objects does not look at a slot. */
bool card_is_clear(const struct heap *heap, uint64_t slot);
/* True when the background GC is known to have found the object alive. Its sweep clears these marks as it goes. */
bool is_marked_in_background(const struct heap *heap, uint64_t object);
