#include "heap/string_tally.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "clr/objects/strings.h"

enum {
    CHUNK_SIZE = 4096,
};

/* It hashes fixed chunks, so that the result is the same however the dump's segments divide the string. */
uint64_t string_hash(struct heap *heap, const struct typed_object *string)
{
    struct string_units units = string_units(heap->clr, string->address);
    uint64_t hash = units.size;
    uint8_t chunk[CHUNK_SIZE];
    for (uint64_t done = 0; done < units.size; done += sizeof chunk) {
        size_t size = units.size - done < sizeof chunk ? units.size - done : sizeof chunk;
        if (!dump_read(heap->clr->process->dump, units.address + done, chunk, size))
            break;
        hash = XXH3_64bits_withSeed(chunk, size, hash);
    }
    return hash ? hash : 1;
}

void string_tally_add(struct string_tally *tally, const struct typed_object *string, uint64_t hash)
{
    if (!map_has(&tally->place, hash)) {
        map_put_address(&tally->place, hash, tally->totals.count);
        vector_push(&tally->totals, (struct string_total){.example = string->address});
    }
    struct string_total *total = &tally->totals.items[map_get_address(&tally->place, hash)];
    total->count++;
    total->size += string->size;
}

void string_tally_free(struct string_tally *tally)
{
    vector_free(&tally->totals);
    map_free(&tally->place);
}
