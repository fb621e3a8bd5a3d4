#include "heap/object_ranks.h"

struct object_ranks object_ranks_create(struct object_set set)
{
    struct object_ranks ranks = {set, allocate(set.word_count, sizeof *ranks.before), 0};
    for (size_t i = 0; i < set.word_count; i++) {
        ranks.before[i] = (uint32_t)ranks.count;
        ranks.count += count_bits(set.words[i]);
    }
    return ranks;
}

void object_ranks_free(struct object_ranks *ranks)
{
    object_set_free(&ranks->set);
    free(ranks->before);
    *ranks = (struct object_ranks){0};
}

uint64_t object_with_rank(const struct object_ranks *ranks, uint32_t rank)
{
    size_t low = 0, high = ranks->set.word_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (ranks->before[middle] <= rank)
            low = middle;
        else
            high = middle;
    }
    uint64_t word = ranks->set.words[low];
    for (uint32_t passed = ranks->before[low]; passed < rank; passed++)
        word &= word - 1;
    return object_set_address(&ranks->set, 64 * (uint64_t)low + (unsigned)__builtin_ctzll(word));
}
