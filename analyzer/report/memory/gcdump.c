/* The .gcdump of PerfView, Visual Studio and dotnet-gcdump: a GCHeapDump in TraceEvent's FastSerialization. */
#include "report/memory/export.h"

enum {
    TAG_NULL = 1,
    TAG_BEGIN_OBJECT = 4,
    TAG_END_OBJECT = 6,
    TAG_BYTE = 8,
    DUMP_VERSION = 10,
    DUMP_READER_VERSION = 8,
    GRAPH_VERSION = 1,
    LARGEST_FILE = INT32_MAX,
    ROOM_FOR_THE_REST = 1024,
};

static void put_byte(struct text *out, uint8_t byte)
{
    text_append_bytes(out, &byte, sizeof byte);
}

static void put_u32(struct text *out, uint64_t number)
{
    text_append_bytes(out, &(uint32_t){(uint32_t)number}, sizeof(uint32_t));
}

static void put_u64(struct text *out, uint64_t number)
{
    text_append_bytes(out, &number, sizeof number);
}

/* The length counts UTF-16 units, and each unit is encoded by itself. Names are kept to ASCII, which avoids both. */
static void put_string(struct text *out, const char *string)
{
    put_u32(out, strlen(string));
    for (; *string; string++)
        put_byte(out, *string & 0x80 ? '?' : (uint8_t)*string);
}

/* Signed, in groups of seven bits, the highest first. */
static void put_packed(struct text *out, int64_t number)
{
    unsigned shift = 0;
    while (number >= INT64_C(64) << shift || number < -(INT64_C(64) << shift))
        shift += 7;
    for (; shift; shift -= 7)
        put_byte(out, (uint8_t)((uint64_t)number >> shift | 0x80));
    put_byte(out, (uint64_t)number & 0x7f);
}

/* An object starts with its type, which is an object without a type. */
static void begin_object(struct text *out, const char *type, uint32_t version, uint32_t reader_version)
{
    text_append_bytes(out, (uint8_t[]){TAG_BEGIN_OBJECT, TAG_BEGIN_OBJECT, TAG_NULL}, 3);
    put_u32(out, version);
    put_u32(out, reader_version);
    put_string(out, type);
    put_byte(out, TAG_END_OBJECT);
}

/* Viewers know a root by the brackets around its name. A type's size is a default that no node uses. */
static void put_types(struct ownership *ownership, struct text *out)
{
    size_t labels = ownership->labels.count;
    struct text name = {0};
    put_u32(out, labels + ownership->heap.types.count);
    for (uint32_t kind = 0; kind < labels + ownership->heap.types.count; kind++) {
        const struct kind_facts *facts = kind_facts(ownership, kind);
        const struct type_usage *usage = facts->label ? NULL : &ownership->heap.types.items[kind - labels];
        text_truncate(&name, 0);
        if (!facts->label)
            text_append(&name, facts->name);
        else
            text_format(&name, "[%s%s]", facts->label->kind == LABEL_STATIC ? "static var " : "",
                        kind ? facts->name : ".NET Roots");
        put_string(out, text_string(&name));
        uint64_t size = usage && usage->live_count ? usage->live_bytes / usage->live_count : 0;
        put_u32(out, size < INT32_MAX ? size : INT32_MAX);
        put_string(out, "");
    }
    text_free(&name);
}

static void put_node(const struct ownership *ownership, uint32_t place, struct text *nodes)
{
    uint64_t size = own_size(&ownership->heap, place);
    struct place_edges edges;
    put_packed(nodes, 2 * (int64_t)ownership->heap.kinds[place] + 1); /* odd: a size follows */
    put_packed(nodes, size < INT32_MAX ? (int64_t)size : INT32_MAX);
    put_packed(nodes, place_edge_count(ownership, place));
    place_edges_start(ownership, place, &edges);
    for (uint32_t to; (to = place_edges_next(ownership, &edges)) != NO_PLACE;)
        put_packed(nodes, (int64_t)to - place);
}

static bool put_graph(struct ownership *ownership, struct text *out)
{
    const struct retained_heap *heap = &ownership->heap;
    struct text nodes = {0};
    begin_object(out, "Graphs.MemoryGraph", GRAPH_VERSION, 0);
    put_u64(out, heap->total.live);
    put_u32(out, 0); /* the root */
    put_types(ownership, out);
    put_u32(out, heap->tree.count);
    /* Readers take a node at offset 0 for undefined. */
    text_append_bytes(&nodes, (uint8_t[]){0, 0}, 2);
    uint64_t fixed = out->length + (sizeof(uint32_t) + sizeof(uint64_t)) * heap->tree.count + ROOM_FOR_THE_REST;
    for (uint32_t place = 0; place < heap->tree.count && fixed + nodes.length < LARGEST_FILE; place++) {
        put_u32(out, nodes.length);
        put_node(ownership, place, &nodes);
    }
    bool fits = fixed + nodes.length < LARGEST_FILE;
    if (fits) {
        put_u32(out, nodes.length);
        text_append_bytes(out, nodes.data, nodes.length);
        put_u32(out, heap->tree.count);
        for (uint32_t place = 0; place < heap->tree.count; place++)
            put_u64(out, object_at_place(heap, place));
        text_append_bytes(out, (uint8_t[]){TAG_BYTE, true /* 64 bits */, TAG_END_OBJECT}, 3);
    }
    text_free(&nodes);
    return fits;
}

static void put_process(const struct memory_usage *usage, struct text *out)
{
    static const float UNSAMPLED[] = {1, 1};
    put_byte(out, true); /* 64 bits */
    text_append_bytes(out, UNSAMPLED, sizeof UNSAMPLED);
    text_append_bytes(out, (uint8_t[]){TAG_NULL, TAG_NULL}, 2); /* the segments of JavaScript and of .NET */
    put_string(out, "Written by rtdump.");
    put_u64(out, 0);     /* the time */
    put_string(out, ""); /* the machine */
    put_string(out, ""); /* the process's name */
    put_u32(out, usage->target->dump->pid);
    put_u64(out, 0); /* its committed memory */
    put_u64(out, 0); /* its working set */
    put_u32(out, 0); /* factors for sampled types */
    put_byte(out, TAG_END_OBJECT);
}

bool export_gcdump(const struct memory_usage *usage, FILE *file, struct error *error)
{
    struct text out = {0};
    put_string(&out, "!FastSerialization.1");
    begin_object(&out, "GCHeapDump", DUMP_VERSION, DUMP_READER_VERSION);
    bool fits = put_graph(usage->ownership, &out);
    if (fits) {
        put_process(usage, &out);
        /* The file ends with an empty table of forward references, and that table's offset. */
        put_byte(&out, TAG_NULL);
        put_u32(&out, 0);
        put_u32(&out, out.length - sizeof(uint32_t));
        fwrite(out.data, 1, out.length, file);
    }
    text_free(&out);
    return fits || fail(error, "a gcdump holds at most 2 GB; export a heapsnapshot or folded stacks instead");
}
