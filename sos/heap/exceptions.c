/* dumpexceptions. */
#include "clr/objects/field.h"
#include "clr/types/names.h"
#include "sos/heap/heap.h"

static const struct sos_column COLUMNS[] = {
    {"Address", "address", 16}, {"MethodTable", "method_table", 16}, {"Name", "type", 0}};

struct query {
    struct sos *sos;
    const char *type;
};

static bool wants_type(void *context, const struct heap_type *type)
{
    const struct query *query = context;
    return type_is_exception(query->sos->clr, type->method_table) &&
           (!query->type || type_name_contains(query->sos, type->method_table, query->type));
}

static void print_exception(void *context, const struct heap_segment *segment, const struct typed_object *object)
{
    (void)segment;
    struct sos *sos = ((struct query *)context)->sos;
    const struct exception *exception = clr_exception(sos->clr, object->address);
    const char *message = exception ? exception->message : NULL;
    const char *thrower = exception && exception->count ? clr_method_name(sos->clr, exception->items[0].method) : NULL;
    sos_begin_row(sos, COLUMNS, as_hex(object->address, 12), as_hex(object->type->method_table, 12),
                  as_string(short_type_name(sos, object->type->method_table)));
    sos_field(sos, "\n        Message: ", "message", message ? as_string(message) : as_unknown("<null>"));
    if (thrower)
        sos_field(sos, "        StackFrame: ", "thrown_in", as_string(thrower));
    else
        sos_put(sos, "thrown_in", as_unknown(NULL));
    sos_end(sos);
}

bool sos_dumpexceptions(struct sos *sos)
{
    struct query query = {.sos = sos};
    const struct sos_option options[] = {{"type", .text = &query.type}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !require_heap(sos))
        return false;
    struct heap_scan *scan = begin_scan(sos);
    struct heap_stats stats = heap_stats_gather(scan, &(struct object_filter){wants_type, NULL, &query});
    uint64_t count = 0;
    vector_each (total, &stats.types)
        count += total->count;
    sos_table(sos, "exceptions", COLUMNS);
    visit_counted_objects(sos, scan, &stats, print_exception, &query);
    sos_end(sos);
    sos_show(sos, "\n    Total: ", "count", as_count(count));
    sos_literal(sos, " objects\n");
    heap_stats_free(&stats);
    end_scan(sos, scan);
    return true;
}
