#include "report/memory/export.h"

#include <inttypes.h>

enum {
    PLACES_BETWEEN_REPORTS = 1 << 16,
};

void place_edges_start(const struct ownership *ownership, uint32_t place, struct place_edges *edges)
{
    const struct retained_heap *heap = &ownership->heap;
    bool is_object = typed_object_read(ownership->target->heap, object_at_place(heap, place), &edges->object);
    if (place % PLACES_BETWEEN_REPORTS == 0)
        heap_scan_interrupted(ownership->scan, place, heap->tree.count);
    edges->walk = (struct edge_walk){0};
    edge_walk_start(&heap->graph, &edges->walk, heap->tree.node[place], is_object ? &edges->object : NULL);
}

uint32_t place_edges_next(const struct ownership *ownership, struct place_edges *edges)
{
    const struct retained_heap *heap = &ownership->heap;
    return edge_walk_next(&heap->graph, &edges->walk) ? heap->tree.place[edges->walk.to] : NO_PLACE;
}

uint32_t place_edge_count(const struct ownership *ownership, uint32_t place)
{
    struct place_edges edges;
    uint32_t count = 0;
    for (place_edges_start(ownership, place, &edges); place_edges_next(ownership, &edges) != NO_PLACE;)
        count++;
    return count;
}

/* A semicolon parts the frames of a line, so one in a name becomes a comma. */
static void write_folded(const struct memory_usage *usage, uint32_t index, struct text *line, FILE *file)
{
    const struct branch *branch = &usage->branches.items[index];
    size_t length = line->length;
    struct text name = {0};
    branch_append_name(usage->ownership, branch, &name);
    for (char *semicolon = name.data; semicolon && (semicolon = strchr(semicolon, ';')) != NULL;)
        *semicolon = ',';
    text_append(line, length ? ";" : "");
    text_append_escaped(line, text_string(&name));
    text_free(&name);
    if (branch->bytes)
        fprintf(file, "%s %" PRIu64 "\n", text_string(line), branch->bytes);
    for (uint32_t child = branch->first_child; child; child = usage->branches.items[child].next_sibling)
        write_folded(usage, child, line, file);
    text_truncate(line, length);
}

bool export_folded(const struct memory_usage *usage, FILE *file, struct error *error)
{
    (void)error;
    struct text line = {0};
    for (uint32_t top = usage->branches.items->first_child; top; top = usage->branches.items[top].next_sibling)
        write_folded(usage, top, &line, file);
    text_free(&line);
    return true;
}
