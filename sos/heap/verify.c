/* verifyheap and verifyobj. */
#include "heap/verify/heap_verify.h"
#include "sos/heap/heap.h"
#include "target/heap_activity.h"
#include "target/reference_place.h"

static const char *explain(struct sos *sos, const struct object_error *error)
{
    struct arena *arena = &sos->arena;
    uint64_t object = error->object, offset = (uint64_t)error->offset, value = error->value;
    struct slot_namer namer = {.target = sos->target, .statics_listed = true};
    switch (error->fault) {
    case FAULT_NOT_ON_HEAP:
        return arena_format(arena, "Object %" PRIx64 " is in no segment of the GC heap", object);
    case FAULT_NOT_ALIGNED:
        return arena_format(arena, "Object %" PRIx64 " is not aligned", object);
    case FAULT_UNREADABLE:
        return arena_format(arena, "Object %" PRIx64 " is absent from the dump", object);
    case FAULT_METHOD_TABLE:
        return arena_format(arena, "Object %" PRIx64 " has an invalid method table %" PRIx64, object, value);
    case FAULT_TOO_LARGE:
        return arena_format(arena, "Object %" PRIx64 " would run past the end of its segment", object);
    case FAULT_SYNC_BLOCK:
        return arena_format(arena, "Object %" PRIx64 " names sync block %" PRIu64 ", which is not its own", object,
                            value);
    case FAULT_THIN_LOCK:
        return arena_format(arena, "Object %" PRIx64 " is locked by managed id %" PRIu64 ", which no thread has",
                            object, value);
    case FAULT_HEADER:
        return arena_format(arena, "Object %" PRIx64 " has an invalid header %" PRIx64, object, value);
    case FAULT_MISSING_CARD:
        return arena_format(
            arena, "Object %" PRIx64 " has no card for the younger object at offset %" PRIx64 " (%s): %" PRIx64, object,
            offset, reference_place(&namer, object, offset, arena).name, value);
    case FAULT_HANDLE:
        return arena_format(arena, "Handle %" PRIx64 " holds no object: %" PRIx64, object, value);
    case FAULT_FREE_REFERENCE:
        return arena_format(arena, "Object %" PRIx64 " points to free space at offset %" PRIx64 ": %" PRIx64, object,
                            offset, value);
    default:
        return arena_format(arena, "Object %" PRIx64 " has a bad member at offset %" PRIx64 ": %" PRIx64, object,
                            offset, value);
    }
}

static void print_errors(struct sos *sos, const object_errors *errors)
{
    static const struct sos_column COLUMNS[] = {{"Segment", "segment", -16}, {"Object", "object", -16},
                                                {"Failure", "failure", -32}, {"Reason", "reason", 0},
                                                {NULL, "offset", 0},         {NULL, "value", 0}};
    if (errors->count)
        sos_table(sos, "errors", COLUMNS);
    else
        sos_begin_list(sos, "errors");
    vector_each (error, errors) {
        const struct heap_segment *segment = gc_heap_segment_at(heap_shape(sos->target->heap), error->object);
        sos_row(sos, COLUMNS, segment ? as_hex(segment->address, 12) : as_unknown(""), as_hex(error->object, 12),
                as_string(object_fault_name(error->fault)), as_string(explain(sos, error)), as_signed(error->offset),
                as_hex(error->value, 0));
    }
    sos_end(sos);
    sos_literal(sos, errors->count ? "\n" : "");
}

static void print_verdict(struct sos *sos, const struct heap_verdict *verdict)
{
    if (verdict->excuse)
        sos_warn(sos, "Warning: %s, so what that explains is no error.", verdict->excuse);
    print_errors(sos, &verdict->errors);
    sos_show(sos, "", "count", as_count(verdict->object_count));
    sos_show(sos, " objects verified, ", "error_count", as_count(verdict->error_count));
    sos_literal(sos, verdict->error_count == 1 ? " error.\n" : " errors.\n");
    if (verdict->error_count > verdict->errors.count)
        sos_warn(sos, "Only %zu of the errors are shown.", verdict->errors.count);
    if (!verdict->error_count)
        sos_line(sos, "No heap corruption detected.");
}

bool sos_verifyheap(struct sos *sos)
{
    struct heap_part part = {0};
    bool during_gc = false;
    const struct sos_option options[] = {{"heap", &part.has_heap, .number = &part.heap},
                                         {"segment", .hex = &part.segment},
                                         {"ignoreGCState", .given = &during_gc},
                                         {.names = "noprogress"}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 2))
        return false;
    if (heap_shape(sos->target->heap)->moving_objects && !during_gc)
        return sos_fail(sos,
                        "a GC is moving objects, so a sound heap would look damaged; -ignoreGCState checks it anyway");
    if (!require_heap(sos) || !read_heap_part(sos, &part))
        return false;
    struct heap_scan *scan = begin_scan(sos);
    struct heap_range range = {part.start, part.end, part.has_heap ? (unsigned)part.heap : ANY_HEAP};
    struct heap_verdict verdict = heap_verify_finish(heap_verify_begin(scan, range), target_heap_activity(sos->target));
    if (!sos_stopped(sos))
        print_verdict(sos, &verdict);
    vector_free(&verdict.errors);
    end_scan(sos, scan);
    return true;
}

bool sos_verifyobj(struct sos *sos)
{
    static const struct sos_column COLUMNS[] = {
        {"Offset", "offset", -6}, {"Issue", "failure", -32}, {"Description", "reason", 0}, {NULL, "value", 0}};
    uint64_t address;
    if (!sos_parse_address(sos, NULL, 0, &address) || !require_heap(sos))
        return false;
    object_errors errors = object_verify(sos->target->heap, address);
    if (errors.count) {
        sos_table(sos, "errors", COLUMNS);
    } else {
        sos_begin_list(sos, "errors");
        sos_line(sos, "object 0x%" PRIx64 " is a valid object", address);
    }
    vector_each (error, &errors) {
        const char *offset =
            arena_format(&sos->arena, "%s0x%02llx", error->offset < 0 ? "-" : "", llabs(error->offset));
        sos_row(sos, COLUMNS, shown_as(as_signed(error->offset), offset), as_string(object_fault_name(error->fault)),
                as_string(explain(sos, error)), as_hex(error->value, 0));
    }
    if (errors.count) {
        sos_end_line(sos);
        sos_line(sos, "%zu error%s detected.", errors.count, errors.count == 1 ? "" : "s");
    }
    vector_free(&errors);
    return true;
}
