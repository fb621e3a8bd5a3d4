/* A chunk is reached through its class, so the class tells us what its MethodTable must be. */
#include "base/budgets.h"
#include "checks/misfit.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "clr/types/types.h"

enum {
    MOST_METHODS_NAMED = 8,
};

struct owner {
    struct method_table table;
    struct module *module;
    struct row_range methods; /* empty without metadata */
};

static void add_affected_methods(struct check *check, struct finding *finding, const struct chunk *chunk)
{
    struct text names = {0};
    json_t *methods = json_array();
    struct method method = {0};
    while (json_array_size(methods) < chunk->count && chunk_next_method(check->clr, chunk, &method)) {
        const char *name = clr_method_simple_name(check->clr, method.address);
        if (name && json_array_size(methods) < MOST_METHODS_NAMED)
            text_format(&names, "%s%s", names.length ? ", " : "affects ", name);
        json_array_append_new(methods, json_text(describe_method(check, method.address)));
    }
    if (names.length && json_array_size(methods) > MOST_METHODS_NAMED)
        text_format(&names, " and %zu more", json_array_size(methods) - MOST_METHODS_NAMED);
    add_evidence(finding, "methods", methods);

    uint64_t running = 0;
    bool several = false;
    vector_each (thread, &check->target->threads) {
        vector_each (frame, &thread_stack(check->target, thread)->frames) {
            if (frame->method < chunk->first_method || frame->method >= chunk->end)
                continue;
            several |= running && running != frame->method;
            running = frame->method;
            add_thread(finding, thread);
        }
    }
    const char *name = running && !several ? clr_method_simple_name(check->clr, running) : NULL;
    if (running)
        text_format(&names, "%s%s %s running on %s", names.length ? "; " : "", name ? name : "its methods",
                    name ? "is" : "are", describe_threads(check, finding->threads.items, finding->threads.count));
    if (names.length)
        add_detail(check, finding, "%s", text_string(&names));
    text_free(&names);
}

static void report_bad_method_table(struct check *check, const struct chunk *chunk, uint64_t expected)
{
    uint64_t word = chunk->address + clr_value_or_zero(check->clr, MethodDescChunk_m_methodTable);
    if (!should_report(check, FINDING_CHUNK_BAD_METHOD_TABLE, word))
        return;
    const char *type = expected ? clr_type_name(check->clr, expected) : NULL;
    struct finding *finding = add_finding(check, FINDING_CHUNK_BAD_METHOD_TABLE,
                                          "the MethodDescChunk of %s has a corrupted MethodTable pointer",
                                          expected ? describe_type(check, expected) : "an unknown type");
    add_evidence(finding, "address", json_address(word));
    add_bad_pointer(check, finding, word, chunk->method_table, expected);
    add_evidence(finding, "type", json_text(type));
    add_affected_methods(check, finding, chunk);
    finding->subject = type;
    finding->relevance = finding->threads.count > 0;
}

static struct finding *report_field(struct check *check, const struct owner *owner, uint64_t holder, uint64_t word,
                                    const char *field)
{
    bool in_class = holder == owner->table.ee_class;
    enum finding_kind kind = in_class ? FINDING_METHOD_TABLE_INCONSISTENT : FINDING_CHUNK_INCONSISTENT;
    if (!should_report(check, kind, word))
        return NULL;
    const char *type = describe_type(check, owner->table.address);
    struct finding *finding = add_finding(check, kind, "%s of %s has a corrupted %s",
                                          in_class ? "the EEClass" : "a MethodDescChunk", type, field);
    add_evidence(finding, "address", json_address(holder));
    add_evidence(finding, "field", json_string(field));
    add_evidence(finding, "field_address", json_address(word));
    add_evidence(finding, "type", json_text(type));
    finding->subject = arena_format(&check->analysis->arena, "%s | %s", field, type);
    return finding;
}

/* `link` is the address of the pointer, in the class or in a chunk. */
static void report_bad_link(struct check *check, const struct owner *owner, uint64_t link, uint64_t expected)
{
    bool in_class = link == owner->table.ee_class + clr_value_or_zero(check->clr, EEClass_m_pChunks);
    uint64_t holder = in_class ? owner->table.ee_class : link - clr_value_or_zero(check->clr, MethodDescChunk_m_next);
    uint64_t found;
    if (!process_read_u64(check->clr->process, link, &found))
        return;
    struct finding *finding = report_field(check, owner, holder, link, in_class ? "chunk pointer" : "next pointer");
    if (finding)
        add_bad_pointer(check, finding, link, found, expected);
}

static void report_bad_number(struct check *check, const struct owner *owner, const struct chunk *chunk, uint64_t base,
                              enum layout_key member, const char *field)
{
    uint64_t word = base + clr_value_or_zero(check->clr, member), found;
    struct finding *finding =
        clr_read(check->clr, base, member, &found) ? report_field(check, owner, chunk->address, word, field) : NULL;
    if (!finding)
        return;
    add_evidence(finding, "found", json_address(found));
    add_detail(check, finding, "at 0x%" PRIx64 "   found 0x%" PRIx64, word, found);
    finding->damage.address = word;
    finding->damage.found = found;
}

static uint64_t chunk_of_row(struct clr *clr, const struct owner *owner, uint32_t row)
{
    struct method method;
    bool listed = module_map_entry(clr, owner->module, Module_m_TypeDefToMethodTableMap, owner->table.row) ==
                  owner->table.address;
    return listed && method_read(clr, module_map_entry(clr, owner->module, Module_m_MethodDefToDescMap, row), &method)
               ? method.chunk
               : 0;
}

/* The second route to a type's chunks: its module maps each method's row to its MethodDesc. */
static bool module_lists_chunk(struct clr *clr, const struct owner *owner, uint64_t chunk)
{
    for (uint32_t row = owner->methods.first; row < owner->methods.end; row++)
        if (chunk_of_row(clr, owner, row) == chunk)
            return true;
    return false;
}

static uint64_t first_unvisited_chunk(struct clr *clr, const struct owner *owner, const struct map *visited)
{
    for (uint32_t row = owner->methods.first; row < owner->methods.end; row++) {
        uint64_t chunk = chunk_of_row(clr, owner, row);
        if (chunk && !map_has(visited, chunk) &&
            clr_read_or_zero(clr, chunk, MethodDescChunk_m_methodTable) == owner->table.address)
            return chunk;
    }
    return 0;
}

/* The module lists no chunk of an instantiation, but a type's chunks are allocated one after another. */
static uint64_t unvisited_neighbour(struct clr *clr, const struct owner *owner, uint64_t link,
                                    const struct map *visited)
{
    struct chunk last, next;
    struct method first;
    uint64_t end;
    if (!chunk_read(clr, link - clr_value_or_zero(clr, MethodDescChunk_m_next), &last) ||
        last.method_table != owner->table.address ||
        !chunk_read(clr, last.end - clr_value_or_zero(clr, MethodDescChunk_m_pTemporaryEntryPoints), &next))
        return 0;
    bool belongs = next.method_table == owner->table.address && method_read(clr, next.first_method, &first) &&
                   first.kind == METHOD_IL && chunk_count_sound_methods(clr, &next, &end) == next.count &&
                   end == next.end;
    return belongs && !map_has(visited, next.address) ? next.address : 0;
}

/* When a link leads to something that names another type, either that name is wrong or the link is. */
static bool is_chunk_of(struct clr *clr, const struct owner *owner, const struct chunk *chunk)
{
    uint64_t end;
    struct method_table other;
    if (module_lists_chunk(clr, owner, chunk->address))
        return true;
    if (method_table_read(clr, chunk->method_table, &other) && other.ee_class != owner->table.ee_class &&
        class_lists_chunk(clr, other.ee_class, chunk->address))
        return false;
    return chunk_count_sound_methods(clr, chunk, &end) == chunk->count && end == chunk->end &&
           chunk_fits_type(clr, chunk, owner->table.address) != INVALID;
}

/* True when its methods can be trusted. */
static bool check_methods(struct check *check, const struct owner *owner, const struct chunk *chunk)
{
    struct clr *clr = check->clr;
    uint64_t end;
    struct method method;
    unsigned count = chunk_count_sound_methods(clr, chunk, &end);
    bool continues = method_read(clr, end, &method);
    if (count == chunk->count && end == chunk->end) {
        if (chunk_fits_type(clr, chunk, owner->table.address) != INVALID)
            return true;
        report_bad_number(check, owner, chunk, chunk->address, MethodDescChunk_m_flagsAndTokenRange, "token range");
    } else if (count < chunk->count && end < chunk->end) {
        if (continues && method.size)
            report_bad_number(check, owner, chunk, end, MethodDesc_m_chunkIndex, "MethodDesc");
    } else if (count < chunk->count || (continues && method.chunk == chunk->address)) {
        report_bad_number(check, owner, chunk, chunk->address, MethodDescChunk_m_count, "method count");
    } else {
        report_bad_number(check, owner, chunk, chunk->address, MethodDescChunk_m_size, "size");
    }
    return false;
}

static void check_class_chunks(struct check *check, const struct owner *owner, struct map *visited)
{
    struct clr *clr = check->clr;
    struct chunk chunk;
    struct chunk_walk walk = chunk_walk_start(clr, owner->table.ee_class);
    uint64_t link = walk.link, methods = 0, rows = owner->methods.end - owner->methods.first;
    for (; chunk_walk_next(&walk, &chunk); link = walk.link) {
        bool points_back = chunk.method_table == owner->table.address;
        if (!points_back && !check_may_spend(check, rows))
            return;
        if ((!points_back && !is_chunk_of(clr, owner, &chunk)) || !map_add(visited, chunk.address))
            break;
        check->result->examined++;
        methods += chunk.count;
        if (!points_back)
            report_bad_method_table(check, &chunk, owner->table.address);
        if (check_methods(check, owner, &chunk))
            vector_push(&check->analysis->sound_chunks, chunk.address);
    }
    uint64_t next;
    if (!process_read_u64(clr->process, link, &next) || (!next && methods >= rows) || !check_may_spend(check, rows))
        return;
    uint64_t lost = first_unvisited_chunk(clr, owner, visited);
    if (!lost && !next)
        lost = unvisited_neighbour(clr, owner, link, visited);
    /* One flipped bit can lead to a page of the loader heaps that no dump holds. */
    bool flipped = lost && __builtin_popcountll(lost ^ next) == 1 && clr_memory_is_whole(clr);
    if (next ? chunk_read(clr, next, &chunk) || clr_pointer_is_wild(clr, next) || flipped : lost || !methods)
        report_bad_link(check, owner, link, lost);
}

static void check_chunks_of_type(struct check *check, uint64_t method_table, struct map *visited)
{
    struct owner owner = {0};
    struct type_definition definition;
    method_table_read(check->clr, method_table, &owner.table);
    owner.module = method_table_is_array(&owner.table) ? NULL : method_table_module(check->clr, &owner.table);
    struct metadata *metadata = owner.module && owner.module->image ? module_metadata(check->clr, owner.module) : NULL;
    if (metadata && metadata_type(metadata, owner.table.row, &definition) &&
        definition.methods.first <= definition.methods.end)
        owner.methods = definition.methods;
    check_class_chunks(check, &owner, visited);
}

/* For chunks that no class lists, or whose class the dump lacks. */
static void check_chunk_of_method(struct check *check, uint64_t address, struct map *visited)
{
    struct clr *clr = check->clr;
    struct method method;
    struct chunk chunk;
    uint64_t end;
    if (!address || !method_read(clr, address, &method) || !map_add(visited, method.chunk) ||
        !chunk_read(clr, method.chunk, &chunk) || address >= chunk.end ||
        chunk_count_sound_methods(clr, &chunk, &end) != chunk.count || end != chunk.end)
        return;
    check->result->examined++;
    uint64_t owner = chunk_owner(clr, chunk.address);
    /* A type that has been reported itself must not make its chunks look wrong too. */
    bool types_are_sound = !check->analysis->finding_counts[FINDING_METHOD_TABLE_INCONSISTENT];
    if ((owner != chunk.method_table || !owner) && types_are_sound)
        report_bad_method_table(check, &chunk, owner);
    else if (method.kind != METHOD_DYNAMIC)
        vector_push(&check->analysis->sound_chunks, chunk.address);
}

void check_chunks(struct check *check)
{
    static const enum layout_key NEEDED[] = {
        MethodTable_m_dwFlags2,
        MethodTable_m_pEEClass,
        EEClass_m_pMethodTable,
        EEClass_m_pChunks,
        MethodDescChunk_m_next,
        MethodDescChunk_m_count,
        MethodDescChunk_m_flagsAndTokenRange,
        MethodDesc_m_chunkIndex,
        MethodDesc_m_wFlags,
        MethodDesc_m_wFlags3AndTokenRemainder,
        sizeof_MethodDescChunk,
        sizeof_MethodDesc,
        constant_token_remainder_bits,
    };
    if (!check_has_layout(check, NEEDED, COUNT_OF(NEEDED)))
        return;
    struct map visited = {0}, types = {0};
    struct misfit_guard guard = {.first_finding = check->analysis->findings.count};
    vector_each (type, &check->analysis->types_with_class)
        if (!layout_is_to_blame(check, &guard, false) && visited.count < MAX_CHUNKS && map_add(&types, *type))
            check_chunks_of_type(check, *type, &visited);
    map_free(&types);
    if (layout_is_to_blame(check, &guard, true)) {
        map_free(&visited);
        return;
    }
    address_list methods = clr_instantiated_methods(check->clr);
    vector_each (method, &methods)
        check_chunk_of_method(check, *method, &visited);
    vector_each (thread, &check->target->threads)
        vector_each (frame, &thread_stack(check->target, thread)->frames)
            check_chunk_of_method(check, frame->method, &visited);
    vector_free(&methods);
    map_free(&visited);
    if (!check->result->examined)
        check_skipped(check, "the dump holds no chunks");
    else if (!check->analysis->types_with_class.count && clr_types(check->clr)->whole)
        check_partial(check, "no type was checked, so only the chunks of running and generic methods were");
    else if (!clr_types(check->clr)->whole)
        check_partial(check, "the dump holds only some types");
}
