/* Numbers the members of a set of objects from 0, in the order of their addresses. */
#pragma once

#include "heap/object_set.h"

struct object_ranks {
    struct object_set set;
    uint32_t *before; /* how many members precede each word of the set */
    uint64_t count;   /* the ranks are of no use if it exceeds 32 bits */
};

/* Takes over the set. */
struct object_ranks object_ranks_create(struct object_set set);
void object_ranks_free(struct object_ranks *ranks);
uint64_t object_with_rank(const struct object_ranks *ranks, uint32_t rank);

/* __builtin_popcountll would be a library call, since the build assumes no newer processor. */
static inline uint32_t count_bits(uint64_t word)
{
    word -= word >> 1 & UINT64_C(0x5555555555555555);
    word = (word & UINT64_C(0x3333333333333333)) + (word >> 2 & UINT64_C(0x3333333333333333));
    word = (word + (word >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (uint32_t)(word * UINT64_C(0x0101010101010101) >> 56);
}

/* False when the address is no member. */
static inline bool object_rank(const struct object_ranks *ranks, uint64_t address, uint32_t *rank)
{
    uint64_t bit = object_set_bit(&ranks->set, address);
    if (!object_set_has_bit(&ranks->set, bit))
        return false;
    *rank = ranks->before[bit / 64] + count_bits(ranks->set.words[bit / 64] & ((UINT64_C(1) << bit % 64) - 1));
    return true;
}

static inline void object_rank_prefetch(const struct object_ranks *ranks, uint64_t address)
{
    uint64_t bit = object_set_bit(&ranks->set, address);
    if (bit != NO_BIT) {
        __builtin_prefetch(&ranks->set.words[bit / 64]);
        __builtin_prefetch(&ranks->before[bit / 64]);
    }
}
