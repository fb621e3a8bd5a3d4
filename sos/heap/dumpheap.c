/* dumpheap and objsize. A parallel pass counts; a listing then reads only the pieces that have something to list. */
#include <strings.h>

#include "clr/objects/strings.h"
#include "heap/object_graph.h"
#include "sos/heap/heap.h"

struct query {
    struct sos *sos;
    struct heap_part part;
    uint64_t method_table, least_size, most_size;
    const char *type, *generation_name;
    enum generation generation;
    bool frozen;
    bool statistics_only, strings, addresses_only, thin_locks, by_count;
    bool inside, outside; /* keep only the objects in `chosen`, or only the others */
    struct object_set chosen;
    struct string_tally string_tally;
};

static bool wants_type(void *context, const struct heap_type *type)
{
    const struct query *query = context;
    return (!query->method_table || type->method_table == query->method_table) &&
           (!query->type || type_name_contains(query->sos, type->method_table, query->type)) &&
           (!query->strings || type->method_table == clr_string_type(query->sos->clr)) &&
           !(type->is_free && query->thin_locks);
}

static bool wants_object(void *context, const struct heap_segment *segment, const struct typed_object *object)
{
    const struct query *query = context;
    struct heap *heap = query->sos->target->heap;
    if (object->size < query->least_size || object->size > query->most_size || object->address < query->part.start ||
        object->address >= query->part.end || (query->part.has_heap && segment->heap != query->part.heap))
        return false;
    if (query->generation_name && (segment->frozen != query->frozen ||
                                   gc_heap_generation_at(heap->shape, segment, object->address) != query->generation))
        return false;
    if ((query->inside || query->outside) && object_set_has(&query->chosen, object->address) != query->inside)
        return false;
    return !query->thin_locks || object_header(heap, object).lock_owner;
}

static bool tests_objects(const struct query *query)
{
    return query->least_size || query->most_size != UINT64_MAX || query->part.start || query->part.end != UINT64_MAX ||
           query->part.has_heap || query->generation_name || query->inside || query->outside || query->thin_locks;
}

static const struct sos_column LOCK_COLUMNS[] = {
    {"Object", "address", 16}, {"Thread", "thread", 16}, {"OSId", "os_id", 8}, {"Recursion", "recursion", 9}};

static void print_thin_lock(struct sos *sos, const struct typed_object *object)
{
    struct object_header header = object_header(sos->target->heap, object);
    const struct thread *owner = target_thread_with_managed_id(sos->target, header.lock_owner);
    sos_row(sos, LOCK_COLUMNS, as_hex(object->address, 12),
            owner ? as_hex(owner->managed->address, 12) : marked(as_unknown("?"), "no thread has the owner's id"),
            owner ? as_hex_id(owner->os_id, 0) : as_unknown("?"), as_number(header.lock_recursion));
}

static void print_object(const struct query *query, const struct typed_object *object)
{
    if (query->addresses_only)
        sos_field(query->sos, "", NULL, as_hex(object->address, 12));
    else if (query->thin_locks)
        print_thin_lock(query->sos, object);
    else
        print_object_row(query->sos, object);
}

static void begin_listing(const struct query *query)
{
    if (query->addresses_only)
        sos_begin_list(query->sos, "addresses");
    else if (query->thin_locks)
        sos_table(query->sos, "locks", LOCK_COLUMNS);
    else
        begin_object_table(query->sos);
}

static void visit_match(void *context, const struct heap_segment *segment, const struct typed_object *object)
{
    struct query *query = context;
    if (!wants_object(query, segment, object))
        return;
    if (query->strings && !query->addresses_only)
        string_tally_add(&query->string_tally, object, string_hash(query->sos->target->heap, object));
    if (!query->statistics_only)
        print_object(query, object);
}

static void answer(struct query *query, struct heap_scan *scan)
{
    struct sos *sos = query->sos;
    struct heap_stats stats =
        heap_stats_gather(scan, &(struct object_filter){wants_type, tests_objects(query) ? wants_object : NULL, query});
    bool with_statistics = !query->addresses_only && !query->thin_locks;
    if (!query->statistics_only) {
        begin_listing(query);
        visit_counted_objects(sos, scan, &stats, visit_match, query);
        sos_end(sos);
        sos_literal(sos, with_statistics ? "\n" : "");
    } else if (query->strings) {
        visit_counted_objects(sos, scan, &stats, visit_match, query);
    }
    if (query->strings && with_statistics)
        print_string_totals(sos, &query->string_tally, query->by_count);
    else if (with_statistics && !sos_stopped(sos))
        print_type_totals(sos, &stats.types, query->by_count);
    heap_stats_free(&stats);
    object_set_free(&query->chosen);
    end_scan(sos, scan);
}

static bool read_generation(struct query *query)
{
    static const char *const NAMES[][2] = {{"gen0", "0"},    {"gen1", "1"},     {"gen2", "2"},
                                           {"loh", "large"}, {"poh", "pinned"}, {"foh", "frozen"}};
    for (unsigned i = 0; i < COUNT_OF(NAMES); i++) {
        if (!strcasecmp(query->generation_name, NAMES[i][0]) || !strcasecmp(query->generation_name, NAMES[i][1])) {
            query->frozen = i > GENERATION_PINNED;
            query->generation = query->frozen ? GENERATION_2 : i;
            return true;
        }
    }
    return sos_fail(query->sos, "-gen takes gen0, gen1, gen2, loh, poh or foh");
}

static bool check_options(const struct query *query)
{
    struct sos *sos = query->sos;
    if (query->inside && query->outside)
        return sos_fail(sos, "-live and -dead exclude each other");
    if (query->statistics_only && (query->addresses_only || query->thin_locks))
        return sos_fail(sos, "-stat goes with neither -short nor -thinlock");
    if (query->strings && query->thin_locks)
        return sos_fail(sos, "-strings and -thinlock exclude each other");
    if (query->method_table && method_table_validity(sos->clr, query->method_table) == INVALID)
        return sos_fail(sos, "%" PRIx64 " is no MethodTable", query->method_table);
    return true;
}

bool sos_dumpheap(struct sos *sos)
{
    struct query query = {.sos = sos, .most_size = UINT64_MAX};
    const struct sos_option options[] = {
        {"stat", .given = &query.statistics_only},
        {"strings", .given = &query.strings},
        {"short", .given = &query.addresses_only},
        {"thinlock", .given = &query.thin_locks},
        {"bycount", .given = &query.by_count},
        {"live", .given = &query.inside},
        {"dead", .given = &query.outside},
        {"type", .text = &query.type},
        {"gen", .text = &query.generation_name},
        {"mt", .hex = &query.method_table},
        {"min", .number = &query.least_size},
        {"max", .number = &query.most_size},
        {"heap", &query.part.has_heap, .number = &query.part.heap},
        {"segment", .hex = &query.part.segment},
        {.names = "ignoreGCState noprogress"},
    };
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 2) || !check_options(&query) || !require_heap(sos) ||
        !read_heap_part(sos, &query.part) || (query.generation_name && !read_generation(&query)))
        return false;
    struct heap_scan *scan = begin_scan(sos);
    if (query.inside || query.outside)
        query.chosen = live_objects(sos, scan);
    answer(&query, scan);
    return true;
}

bool sos_dumpgen(struct sos *sos)
{
    struct query query = {.sos = sos, .part.end = UINT64_MAX, .most_size = UINT64_MAX};
    const struct sos_option options[] = {{"type", .text = &query.type}, {"mt", .hex = &query.method_table}};
    if (!sos_parse(sos, options, COUNT_OF(options), 1, 1) || !check_options(&query) || !require_heap(sos))
        return false;
    query.generation_name = sos->operands.items[0];
    query.statistics_only = !query.method_table;
    if (!read_generation(&query))
        return false;
    answer(&query, begin_scan(sos));
    return true;
}

bool sos_objsize(struct sos *sos)
{
    struct query query = {.sos = sos, .part.end = UINT64_MAX, .most_size = UINT64_MAX, .inside = true};
    const struct sos_option options[] = {{"stat", .given = &query.statistics_only},
                                         {"strings", .given = &query.strings}};
    uint64_t address;
    struct typed_object object;
    if (!sos_parse_address(sos, options, COUNT_OF(options), &address) || !require_heap(sos) ||
        !require_object(sos, address, &object))
        return false;
    sos_line(sos, "Objects which %" PRIx64 " (%s) transitively keep alive:", address,
             short_object_type_name(sos, address));
    sos_end_line(sos);
    struct heap_scan *scan = begin_scan(sos);
    struct hidden_references hidden = read_hidden_references(sos);
    query.chosen = objects_reachable_from(scan, &hidden, &(address_list){&address, 1, 1});
    hidden_references_free(&hidden);
    answer(&query, scan);
    return true;
}
