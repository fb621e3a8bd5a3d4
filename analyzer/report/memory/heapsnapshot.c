/* V8's heap snapshot, for Chrome's and Edge's developer tools, VS Code and memlab. */
#include <inttypes.h>

#include "base/json.h"
#include "report/memory/export.h"

/* Indices into the lists of META. */
enum {
    NODE_OBJECT = 3,
    NODE_SYNTHETIC = 9,
    NODE_FIELDS = 6,
    EDGE_ELEMENT = 1,
    EDGE_PROPERTY = 2,
    EDGE_WEAK = 6,
};

static const char META[] =
    "{\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\",\"number\",\"native\","
    "\"synthetic\"],\"string\",\"number\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\",\"weak\"],"
    "\"string_or_number\",\"node\"],"
    "\"trace_function_info_fields\":[],\"trace_node_fields\":[],\"sample_fields\":[],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]}";

struct snapshot {
    struct ownership *ownership;
    FILE *file;
    string_list strings;
    struct map string_index; /* by the string's address */
    uint8_t *tiers;
};

static uint64_t string_index(struct snapshot *snapshot, const char *string)
{
    if (!map_has(&snapshot->string_index, (uintptr_t)string)) {
        map_put_address(&snapshot->string_index, (uintptr_t)string, snapshot->strings.count);
        vector_push(&snapshot->strings, string);
    }
    return map_get_address(&snapshot->string_index, (uintptr_t)string);
}

static void write_nodes(struct snapshot *snapshot)
{
    struct ownership *ownership = snapshot->ownership;
    const struct retained_heap *heap = &ownership->heap;
    for (uint32_t place = 0; place < heap->tree.count; place++) {
        const struct kind_facts *facts = kind_facts(ownership, heap->kinds[place]);
        fprintf(snapshot->file, "%s%d,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu32 ",0\n", place ? "," : "",
                facts->label ? NODE_SYNTHETIC : NODE_OBJECT, string_index(snapshot, facts->name),
                2 * (uint64_t)place + 1, own_size(heap, place), place_edge_count(ownership, place));
    }
}

/* The edges that the dominator tree ignores are weak, so that a viewer finds the same tree. */
static void write_edges(struct snapshot *snapshot, uint32_t place, const char **separator)
{
    struct ownership *ownership = snapshot->ownership;
    struct place_edges edges;
    place_edges_start(ownership, place, &edges);
    for (uint32_t to, index = 0; (to = place_edges_next(ownership, &edges)) != NO_PLACE; index++, *separator = ",") {
        uint64_t slot = edges.walk.offset && !edges.object.type->component_size ? edges.walk.offset / 8 : 0;
        struct step step = {ownership->heap.kinds[place], ownership->heap.kinds[to],
                            slot < MOST_SLOTS ? (uint16_t)slot : 0};
        const char *field = step_field(ownership, step)->name;
        bool weak = snapshot->tiers[to] < snapshot->tiers[place];
        fprintf(snapshot->file, "%s%d,%" PRIu64 ",%" PRIu64 "\n", *separator,
                weak    ? EDGE_WEAK
                : field ? EDGE_PROPERTY
                        : EDGE_ELEMENT,
                weak || field ? string_index(snapshot, field ? field : "reference") : index,
                NODE_FIELDS * (uint64_t)to);
    }
}

static void write_strings(const struct snapshot *snapshot)
{
    struct text text = {0};
    json_t *strings = json_texts(&snapshot->strings);
    json_append_indented(strings, &text);
    fputs(text_string(&text), snapshot->file);
    json_decref(strings);
    text_free(&text);
}

bool export_heapsnapshot(const struct memory_usage *usage, FILE *file, struct error *error)
{
    struct snapshot snapshot = {.ownership = usage->ownership, .file = file};
    uint32_t count = usage->ownership->heap.tree.count;
    if (count > UINT32_MAX / NODE_FIELDS)
        return fail(error, "a heap snapshot holds at most %" PRIu32 " objects", UINT32_MAX / NODE_FIELDS);
    uint64_t edge_count = 0;
    for (uint32_t place = 0; place < count; place++)
        edge_count += place_edge_count(usage->ownership, place);
    fprintf(file,
            "{\"snapshot\":{\"meta\":%s,\"node_count\":%" PRIu32 ",\"edge_count\":%" PRIu64
            ",\"trace_function_count\":0},\n"
            "\"nodes\":[",
            META, count, edge_count);
    write_nodes(&snapshot);
    fputs("],\n\"edges\":[", file);
    snapshot.tiers = root_tiers(usage->ownership);
    const char *separator = "";
    for (uint32_t place = 0; place < count; place++)
        write_edges(&snapshot, place, &separator);
    fputs("],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n\"locations\":[],\n\"strings\":",
          file);
    write_strings(&snapshot);
    fputs("}\n", file);
    free(snapshot.tiers);
    vector_free(&snapshot.strings);
    map_free(&snapshot.string_index);
    return true;
}
