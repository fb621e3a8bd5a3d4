/* listnearobj. */
#include "heap/neighbours.h"
#include "clr/objects/field.h"
#include "sos/heap/heap.h"

static void print_neighbour(struct sos *sos, const char *label, const char *key, const struct heap_object *object)
{
    if (!object->address) {
        sos_put(sos, key, as_unknown(NULL));
        return;
    }
    uint64_t size = counted_size(object_size(sos->clr, object->address));
    const char *shown = arena_format(&sos->arena, "%" PRIu64 " (0x%" PRIx64 ")", size, size);
    sos_begin_object(sos, key);
    sos_show(sos, label, "address", as_hex(object->address, 12));
    sos_show(sos, " ", "size", shown_as(as_number(size), arena_format(&sos->arena, "%-32s", shown)));
    sos_field(sos, " ", "type", as_string(short_type_name(sos, object->method_table)));
    sos_end(sos);
}

bool sos_listnearobj(struct sos *sos)
{
    uint64_t address, word;
    if (!sos_parse_address(sos, NULL, 0, &address) || !require_heap(sos))
        return false;
    const struct heap_segment *segment = gc_heap_segment_at(heap_shape(sos->target->heap), address);
    if (!segment)
        return sos_fail(sos, "%" PRIx64 " is not in the GC heap", address);
    struct neighbours found = heap_neighbours(sos->target->heap, segment, address, heap_progress_of(sos));
    print_neighbour(sos, "Before:       ", "before", &found.before);
    print_neighbour(sos, "Current:      ", "current", &found.current);
    if (!found.damaged) {
        sos_put(sos, "damaged", as_unknown(NULL));
    } else {
        const char *problem = dump_read(sos->target->dump, found.damaged, &word, sizeof word)
                                  ? arena_format(&sos->arena, "no sound object: it starts with %" PRIx64, word)
                                  : "not in the dump";
        sos_field(sos, "Damaged:      ", "damaged", marked(as_hex(found.damaged, 12), problem));
    }
    print_neighbour(sos, "Next:         ", "next", &found.next);
    sos_line(sos, "Heap local consistency %s.", found.damaged ? "not confirmed" : "confirmed");
    return true;
}
