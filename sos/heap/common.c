#include "clr/types/names.h"
#include "sos/heap/heap.h"
#include "target/memory/load_contexts.h"
#include "target/roots.h"

enum {
    MOST_BREAKS_SHOWN = 20,
};

bool require_heap(struct sos *sos)
{
    const struct gc_heap *heap = heap_shape(sos->target->heap);
    if (!heap->saved)
        return sos_fail(sos, "%s", heap->problem);
    if (heap->problem)
        sos_warn(sos, "Warning: %s.", heap->problem);
    if (heap->moving_objects)
        sos_warn(sos, "Warning: a GC is moving objects, so what looks damaged may only be half moved.");
    return true;
}

bool require_object(struct sos *sos, uint64_t address, struct typed_object *object)
{
    uint64_t table;
    if (typed_object_read(sos->target->heap, address, object))
        return true;
    if (address % 8)
        return sos_fail(sos, "%" PRIx64 " is no object: it is not aligned", address);
    if (!dump_read(sos->target->dump, address, &table, sizeof table))
        return sos_fail(sos, "the dump holds no memory at %" PRIx64, address);
    if (method_table_validity(sos->clr, table & ~(uint64_t)OBJECT_MARK_BITS) == VALIDITY_UNKNOWN)
        return sos_fail(sos, "the dump lacks the MethodTable %" PRIx64 " of the object at %" PRIx64, table, address);
    return sos_fail(sos, "%" PRIx64 " is no object: it starts with %" PRIx64 ", which is no MethodTable", address,
                    table);
}

static bool report_progress(void *sos, uint64_t done, uint64_t total)
{
    return sos_progress(sos, "reading the heap", done, total);
}

struct heap_progress heap_progress_of(struct sos *sos)
{
    return (struct heap_progress){report_progress, sos};
}

struct heap_scan *begin_scan(struct sos *sos)
{
    return heap_scan_create(sos->target->heap, heap_progress_of(sos));
}

static void print_break(struct sos *sos, const struct heap_break *broken)
{
    const char *cause = "the dump lacks this part of the heap, or its types";
    if (broken->stop == HEAP_BAD_METHOD_TABLE)
        cause = arena_format(&sos->arena, "%" PRIx64 " is no MethodTable", broken->found);
    else if (broken->stop == HEAP_BAD_SIZE)
        cause = "the object would run past its segment";
    sos_begin_object(sos, NULL);
    sos_show(sos, "Skipped ", "size", as_count(broken->resumed - broken->address));
    sos_show(sos, " bytes from ", "start", as_hex(broken->address, 0));
    sos_show(sos, " to ", "end", as_hex(broken->resumed, 0));
    sos_show(sos, ": ", "cause", as_string(cause));
    if (broken->previous && broken->stop != HEAP_ABSENT) {
        sos_show(sos, "; the object before is ", "previous_object", as_hex(broken->previous, 0));
        sos_show(sos, " ", "previous_type", as_string(short_object_type_name(sos, broken->previous)));
    }
    sos_end_line(sos);
    sos_end(sos);
}

void end_scan(struct sos *sos, struct heap_scan *scan)
{
    uint64_t count = 0, shown = 0, bytes = 0, most = scan->shape->moving_objects ? 0 : MOST_BREAKS_SHOWN;
    sos_begin_list(sos, "skipped");
    vector_each (piece, &scan->pieces) {
        count += piece->break_count;
        bytes += piece->skipped;
        for (size_t i = 0; i < piece->breaks.count && shown < most && !scan->stopped; i++, shown++)
            print_break(sos, &piece->breaks.items[i]);
    }
    sos_end(sos);
    if (count > shown && !scan->stopped)
        sos_warn(sos, "In all, %" PRIu64 " bytes were skipped in %" PRIu64 " places.", bytes, count);
    heap_scan_free(scan);
}

void visit_counted_objects(struct sos *sos, struct heap_scan *scan, const struct heap_stats *stats,
                           object_visitor *visit, void *context)
{
    struct map types = {0};
    vector_each (total, &stats->types)
        map_add(&types, total->method_table);
    for (size_t i = 0; i < scan->pieces.count && !sos_progress(sos, "listing objects", i, scan->pieces.count); i++) {
        struct heap_cursor *cursor = heap_scan_revisit(scan, i);
        while (stats->piece_counts[i] && !sos_stopped(sos) && heap_cursor_next(cursor))
            vector_each (object, cursor)
                if (map_has(&types, object->type->method_table))
                    visit(context, scan->pieces.items[i].segment, object);
    }
    map_free(&types);
}

handle_list read_handles(struct sos *sos)
{
    handle_list handles = {0};
    if (!heap_handles(sos->target->heap, &handles))
        sos_warn(sos, "Warning: the GC's handle tables cannot be read, so handles and statics count as no roots.");
    return handles;
}

struct hidden_references read_hidden_references(struct sos *sos)
{
    handle_list handles = read_handles(sos);
    return (struct hidden_references){handles, collectible_types(sos->target, &handles)};
}

struct object_set live_objects(struct sos *sos, struct heap_scan *scan)
{
    struct hidden_references hidden = read_hidden_references(sos);
    struct object_set live = target_live_objects(sos->target, scan, &hidden);
    hidden_references_free(&hidden);
    return live;
}

bool read_heap_part(struct sos *sos, struct heap_part *part)
{
    const struct gc_heap *heap = heap_shape(sos->target->heap);
    part->end = UINT64_MAX;
    if ((sos->operands.count > 0 && !sos_address(sos, sos->operands.items[0], &part->start)) ||
        (sos->operands.count > 1 && !sos_address(sos, sos->operands.items[1], &part->end)))
        return false;
    if (part->end < part->start)
        return sos_fail(sos, "the range ends before it starts");
    if (part->has_heap && part->heap >= heap->heap_count)
        return sos_fail(sos, "there is no heap %" PRIu64 ": the GC has %u", part->heap, heap->heap_count);
    if (!part->segment)
        return true;
    vector_each (segment, &heap->segments) {
        if (segment->address == part->segment || (part->segment >= segment->start && part->segment < segment->end)) {
            part->start = segment->start > part->start ? segment->start : part->start;
            part->end = segment->end < part->end ? segment->end : part->end;
            part->end = part->end > part->start ? part->end : part->start;
            return true;
        }
    }
    return sos_fail(sos, "%" PRIx64 " is no segment; eeheap -gc lists them", part->segment);
}

static const struct sos_column OBJECT_COLUMNS[] = {
    {"Address", "address", 16}, {"MT", "method_table", 16}, {"Size", "size", 14}};

void begin_object_table(struct sos *sos)
{
    sos_table(sos, "objects", OBJECT_COLUMNS);
}

void print_object_row(struct sos *sos, const struct typed_object *object)
{
    sos_begin_row(sos, OBJECT_COLUMNS, as_hex(object->address, 12), as_hex(object->type->method_table, 12),
                  as_count(object->size));
    sos_literal(sos, object->type->is_free ? " Free\n" : "\n");
    sos_end(sos);
}

static int compare_sizes(const void *left, const void *right)
{
    const struct type_total *one = left, *other = right;
    return one->size != other->size ? compare_u64(one->size, other->size)
                                    : compare_u64(one->method_table, other->method_table);
}

static int compare_counts(const void *left, const void *right)
{
    const struct type_total *one = left, *other = right;
    return one->count != other->count ? compare_u64(one->count, other->count) : compare_sizes(left, right);
}

void sort_type_totals(type_totals *totals, bool by_count)
{
    vector_sort(totals, by_count ? compare_counts : compare_sizes);
}

static int width_for(const char *heading, uint64_t largest)
{
    struct text text = {0};
    text_append_count(&text, largest);
    size_t width = text.length > strlen(heading) ? text.length : strlen(heading);
    text_free(&text);
    return (int)width;
}

void print_type_totals(struct sos *sos, type_totals *totals, bool by_count)
{
    struct type_total sum = {0}, largest = {0};
    vector_each (total, totals) {
        sum.count += total->count;
        sum.size += total->size;
        largest.count = total->count > largest.count ? total->count : largest.count;
        largest.size = total->size > largest.size ? total->size : largest.size;
    }
    const struct sos_column columns[] = {{"MT", "method_table", 12},
                                         {"Count", "count", width_for("Count", largest.count)},
                                         {"TotalSize", "size", width_for("TotalSize", largest.size)},
                                         {"Class Name", "name", 0}};
    sort_type_totals(totals, by_count);
    sos_line(sos, "Statistics:");
    sos_table(sos, "types", columns);
    vector_each (total, totals)
        sos_row(sos, columns, as_hex(total->method_table, 12), as_count(total->count), as_count(total->size),
                as_string(short_type_name(sos, total->method_table)));
    sos_end(sos);
    sos_show(sos, "Total ", "count", as_count(sum.count));
    sos_show(sos, " objects, ", "size", as_count(sum.size));
    sos_literal(sos, " bytes\n");
}
