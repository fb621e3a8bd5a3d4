#include "heap/object_set.h"

enum {
    BYTES_PER_WORD = 64 * 8,
};

static void lay_out(struct object_set *set, const struct heap_scan *scan)
{
    /* A damaged segment can claim any size, so the bitmap is kept from outgrowing the dump. */
    uint64_t most_words = scan->heap->clr->process->dump->file.size / sizeof *set->words;
    set->spans = allocate(scan->pieces.count + 1, sizeof *set->spans);
    set->hints = allocate(SPAN_HINT_COUNT, sizeof *set->hints);
    vector_each (piece, &scan->pieces) {
        const struct heap_segment *segment = piece->segment;
        uint64_t size = segment->end - segment->start, words = size / BYTES_PER_WORD + 1;
        if (piece->begin != segment->start || words > most_words - set->word_count)
            continue;
        uint64_t first = segment->start >> SPAN_HINT_SHIFT, last = (segment->end - 1) >> SPAN_HINT_SHIFT;
        for (uint64_t hint = first; hint <= last && hint - first < SPAN_HINT_COUNT; hint++)
            set->hints[hint % SPAN_HINT_COUNT] = (uint32_t)set->span_count;
        set->spans[set->span_count++] = (struct heap_span){segment->start, size, 64 * (uint64_t)set->word_count};
        set->word_count += words;
    }
    set->words = allocate(set->word_count, sizeof *set->words);
}

struct filling {
    struct object_set *set;
    enum object_kinds kinds;
};

/* It flips the bits, so that reading a piece again with `undo` clears them. */
void object_set_fill(struct object_set *set, enum object_kinds kinds, struct heap_cursor *cursor)
{
    const struct heap_span *span = object_set_find_span(set, cursor->scan->pieces.items[cursor->piece].begin);
    uint64_t *words = span ? set->words + span->first_bit / 64 : NULL, start = span ? span->start : 0;
    bool all = kinds == ALL_OBJECTS;
    while (heap_cursor_next(cursor)) {
        const struct typed_object *object = cursor->items, *end = object + cursor->count;
        for (; words && object < end; object++) {
            uint64_t bit = (object->address - start) / 8;
            bool wanted = all ? !object->type->is_free : object->type->run_count;
            words[bit / 64] ^= (uint64_t)wanted << bit % 64;
        }
    }
}

static void fill_piece(void *context, struct heap_cursor *cursor)
{
    const struct filling *filling = context;
    object_set_fill(filling->set, filling->kinds, cursor);
}

struct object_set object_set_create(struct heap_scan *scan, enum object_kinds kinds)
{
    struct object_set set = {0};
    lay_out(&set, scan);
    if (kinds != NO_OBJECTS)
        heap_scan_run(scan, fill_piece, &(struct filling){&set, kinds});
    return set;
}

void object_set_free(struct object_set *set)
{
    free(set->spans);
    free(set->hints);
    free(set->words);
    *set = (struct object_set){0};
}

static int locate_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct heap_span *span = item;
    return address < span->start ? -1 : address - span->start >= span->size;
}

const struct heap_span *object_set_find_span(const struct object_set *set, uint64_t address)
{
    return bsearch(&address, set->spans, set->span_count, sizeof *set->spans, locate_address);
}

bool object_set_add(struct object_set *set, uint64_t address)
{
    uint64_t bit = object_set_bit(set, address);
    if (bit == NO_BIT || object_set_has_bit(set, bit))
        return false;
    set->words[bit / 64] |= UINT64_C(1) << bit % 64;
    return true;
}

static int locate_bit(const void *key, const void *item)
{
    uint64_t bit = *(const uint64_t *)key;
    const struct heap_span *span = item;
    return bit < span->first_bit ? -1 : 8 * (bit - span->first_bit) >= span->size;
}

uint64_t object_set_address(const struct object_set *set, uint64_t bit)
{
    const struct heap_span *span = bsearch(&bit, set->spans, set->span_count, sizeof *set->spans, locate_bit);
    return span ? span->start + 8 * (bit - span->first_bit) : 0;
}

uint64_t object_set_holder(struct heap *heap, const struct object_set *set, uint64_t address)
{
    const struct heap_span *span = object_set_find_span(set, address);
    if (!span)
        return 0;
    uint64_t bit = span->first_bit + (address - span->start) / 8, index = bit / 64;
    uint64_t word = set->words[index] & UINT64_MAX >> (63 - bit % 64);
    while (!word && index > span->first_bit / 64)
        word = set->words[--index];
    if (!word)
        return 0;
    struct typed_object object;
    uint64_t start = object_set_address(set, 64 * index + 63 - (unsigned)__builtin_clzll(word));
    return typed_object_read(heap, start, &object) && address - start < object.size - sizeof(uint64_t) ? start : 0;
}
