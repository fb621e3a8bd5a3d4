/* Load contexts that do not unload, and assemblies that pile up. */
#include "base/budgets.h"
#include "checks/memory/verdicts.h"
#include "target/memory/holder_path.h"
#include "target/memory/load_contexts.h"

enum {
    MANY_ASSEMBLIES = 100, /* a sound program emits one for each serializer or proxy that it keeps */
    MANY_COPIES = 30,
};

/* Contexts that are kept alive in the same way. */
struct kept_contexts {
    const struct load_context *first;
    struct holder_path path;
    uint64_t count, assemblies, retained;
};

typedef VECTOR(struct kept_contexts) kept_list;

/*
 * Unloading takes a few collections, during which a stack or the finalizer may well hold the context. What shows a leak
 * is a lasting root, or a stack whose hold has outlived collections.
 */
static bool is_stuck(const struct ownership *ownership, const struct load_context *context, const place_list *path)
{
    enum label_kind root = ownership->labels.items[ownership->heap.kinds[path->items[0]]].kind;
    const struct heap_segment *segment = gc_heap_segment_at(ownership->scan->shape, context->keeper);
    if (root == LABEL_STACK)
        return segment && gc_heap_generation_at(ownership->scan->shape, segment, context->keeper) == GENERATION_2;
    return root != LABEL_FINALIZER_QUEUE;
}

static void add_context(struct ownership *ownership, const struct load_context *context, kept_list *groups)
{
    uint32_t place = context->unloading ? place_of_object(&ownership->heap, context->keeper) : NO_PLACE;
    if (place == NO_PLACE)
        return;
    struct holder_path path = holder_path_into(ownership, place);
    if (!is_stuck(ownership, context, &path.places)) {
        vector_free(&path.places);
        return;
    }
    size_t i = 0;
    while (i < groups->count && strcmp(groups->items[i].path.name, path.name) != 0)
        i++;
    if (i == groups->count)
        vector_push(groups, (struct kept_contexts){.first = context, .path = path});
    else
        vector_free(&path.places);
    groups->items[i].count++;
    groups->items[i].assemblies += context->assembly_count;
    groups->items[i].retained += retained_size(&ownership->heap, place);
}

static void report_contexts(struct check *check, struct ownership *ownership, const struct kept_contexts *kept)
{
    const struct load_context *first = kept->first;
    const char *name = first->name ? arena_format(&check->analysis->arena, "\"%s\"", first->name)
                                   : label_type(check->target, object_method_table(check->clr, first->object)).name;
    struct finding *finding =
        kept->count == 1 ? add_finding(check, FINDING_MEMORY_CONTEXT_NOT_UNLOADED,
                                       "the load context %s is unloading, but %s keeps it alive", name, kept->path.name)
                         : add_finding(check, FINDING_MEMORY_CONTEXT_NOT_UNLOADED,
                                       "%s load contexts such as %s are unloading, but %s keeps them alive",
                                       describe_count(check, kept->count), name, kept->path.name);
    string_list steps = {0};
    holder_path_list(ownership, &kept->path, &steps);
    vector_push(&steps, "System.Reflection.LoaderAllocator");
    add_holder(check, finding, kept->path.name, &steps, kept->retained);
    vector_free(&steps);
    if (first->first_assembly)
        add_detail(check, finding, "loaded assemblies: %s, such as %s", describe_count(check, kept->assemblies),
                   first->first_assembly);
    finding->subject = kept->path.name;
    add_evidence(finding, "context", json_text(first->name));
    add_evidence(finding, "address", json_address(first->object));
    add_number(finding, "contexts", kept->count);
    add_number(finding, "assemblies", kept->assemblies);
}

static void judge_contexts(struct check *check, struct ownership *ownership)
{
    load_context_list contexts = list_load_contexts(check->target, &ownership->handles);
    kept_list groups = {0};
    vector_each (context, &contexts)
        if (groups.count < MAX_FINDINGS_OF_A_KIND)
            add_context(ownership, context, &groups);
    vector_each (group, &groups) {
        report_contexts(check, ownership, group);
        vector_free(&group->path.places);
    }
    vector_free(&groups);
    vector_free(&contexts);
}

void judge_assemblies(struct check *check, const struct memory_usage *usage)
{
    judge_contexts(check, usage->ownership);
    struct extra_assemblies extra =
        count_extra_assemblies(check->target, &usage->ownership->handles, &usage->ownership->heap);
    if ((extra.count < MANY_ASSEMBLIES && extra.count - extra.dynamic_count < MANY_COPIES) ||
        check->analysis->finding_counts[FINDING_MEMORY_CONTEXT_NOT_UNLOADED])
        return;
    const uint64_t *bytes = usage->map.bytes;
    uint64_t runtime = bytes[REGION_LOADER_HEAPS] + bytes[REGION_CODE], native = usage->map.malloc.used;
    const char *what =
        extra.dynamic_count > extra.count / 2 ? "dynamic assemblies" : "assemblies that were loaded at run time";
    struct finding *finding = add_finding(check, FINDING_MEMORY_HOLDER, "%s %s stay loaded, %s of them named %s",
                                          describe_count(check, extra.count), what,
                                          describe_count(check, extra.commonest_count), extra.commonest_name);
    const char *steps[] = {what, arena_format(&check->analysis->arena, "%s %s",
                                              describe_count(check, extra.commonest_count), extra.commonest_name)};
    finding->relevance = runtime + native > usage->ownership->heap.total.live;
    finding->subject = extra.commonest_name;
    add_evidence(finding, "kind", json_text("assemblies"));
    add_evidence(finding, "holder", json_text(what));
    add_evidence(finding, "path", json_texts(&(string_list){steps, COUNT_OF(steps), 0}));
    add_number(finding, "bytes", runtime + native);
    add_number(finding, "assemblies", extra.count);
    add_evidence(finding, "name", json_text(extra.commonest_name));
    add_number(finding, "named", extra.commonest_count);
    add_detail(check, finding, "they live in loader heaps and code (%s in all), and in malloc (%s in all)",
               describe_size(check, runtime), describe_size(check, native));
}
