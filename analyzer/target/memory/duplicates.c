#include "target/memory/duplicates.h"

#include "clr/objects/strings.h"
#include "heap/string_tally.h"

enum {
    TABLE_SIZE = 1 << 18,
};

/* Another text with the same slot takes one from the credit, and takes the slot when that is used up. */
struct seen_text {
    uint64_t hash;
    uint32_t credit, copies;
};

struct counting {
    struct heap *heap;
    struct seen_text *table;
    struct duplicate_strings found;
    uint64_t example_bytes;
};

static void count_string(void *context, const struct typed_object *string, uint32_t place)
{
    struct counting *counting = context;
    if (place == NO_PLACE)
        return;
    uint64_t hash = string_hash(counting->heap, string);
    struct seen_text *seen = &counting->table[hash % TABLE_SIZE];
    if (seen->hash != hash) {
        if (!seen->credit--)
            *seen = (struct seen_text){.hash = hash};
        return;
    }
    seen->credit++;
    seen->copies++;
    counting->found.count++;
    counting->found.bytes += string->size;
    if (seen->copies * string->size > counting->example_bytes) {
        counting->example_bytes = seen->copies * string->size;
        counting->found.example = string->address;
        counting->found.example_copies = seen->copies;
    }
}

struct duplicate_strings find_duplicate_strings(struct ownership *ownership)
{
    struct counting counting = {ownership->target->heap, .table = allocate(TABLE_SIZE, sizeof *counting.table)};
    visit_objects_of_type(&ownership->heap, clr_string_type(ownership->target->clr), count_string, &counting);
    free(counting.table);
    return counting.found;
}
