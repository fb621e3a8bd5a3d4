/*
 * Names what is waited for by the static or field that holds it. The search starts at the application's statics and at
 * the variables of those who wait. Only a lock that is still nameless then costs a pass over the heap.
 */
#include "base/budgets.h"
#include "clr/types/types.h"
#include "heap/gc_heap.h"
#include "image/symbols.h"
#include "target/activity/roles.h"
#include "target/async/frames.h"
#include "target/memory/slots.h"
#include "target/waits/builder.h"

/* An object, and the last field of the application on the way to it. */
struct visit {
    uint64_t object;
    const struct field *field;
    int64_t element;   /* of the array in that field, or -1 */
    unsigned distance; /* from that field, through the framework's objects */
    unsigned depth;
};

struct name_search {
    struct wait_builder *builder;
    struct target *target;
    struct map wanted; /* objects, to the `struct visit` of their best name or NULL */
    struct map visited;
    VECTOR(struct visit) queue;
    size_t unnamed, steps;
    struct arena arena;
};

static enum code_origin type_origin(struct clr *clr, uint64_t type)
{
    struct method_table table;
    return method_table_read(clr, type, &table) && !method_table_is_array(&table)
               ? module_origin(method_table_module(clr, &table))
               : ORIGIN_NONE;
}

static void reach(struct name_search *search, struct visit visit)
{
    if (!visit.object || search->steps++ > MAX_NAME_SEARCH)
        return;
    if (visit.field && map_has(&search->wanted, visit.object)) {
        const struct visit *best = map_get(&search->wanted, visit.object);
        search->unnamed -= !visit.distance && (!best || best->distance);
        if (!best || visit.distance < best->distance)
            map_put(&search->wanted, visit.object, arena_copy(&search->arena, &visit, 1, sizeof visit));
    }
    /* An object that was met on a stack is visited again when a field leads to it. */
    if (visit.depth <= MAX_NAME_DEPTH && map_add(&search->visited, visit.object + !visit.field))
        vector_push(&search->queue, visit);
}

static void reach_fields(struct name_search *search, uint64_t type, uint64_t data, enum field_storage storage,
                         unsigned depth)
{
    struct clr *clr = search->target->clr;
    /* A variable of an async method gives a name only when no field does. */
    unsigned distance = strstr(type_definition_name(search->target, type), ">d__") ? MAX_NAME_DEPTH : 0;
    vector_each (field, clr_fields(clr, type)) {
        if (field->storage != storage || field->element != ELEMENT_CLASS || !field->name)
            continue;
        /* The compiler's own variables, such as `this` of a state machine, lead on but give no name. */
        reach(search, (struct visit){value_or_zero(clr, field_value(clr, field, data)),
                                     starts_with(field->name, "<>") ? NULL : field, -1, distance, depth + 1});
    }
}

/* These refer to much that does not belong to whoever holds them. */
static bool leads_astray(struct target *target, uint64_t object)
{
    const char *type = object_definition_name(target, object);
    return object_field(target->clr, object, "m_stateFlags").address ||
           object_field(target->clr, object, "_methodPtr").address || strcmp(type, "System.Threading.Thread") == 0 ||
           strcmp(type, "System.Threading.ExecutionContext") == 0 || starts_with(type, "System.Runtime") ||
           starts_with(type, "System.Reflection.");
}

static void expand(struct name_search *search, struct visit visit)
{
    struct target *target = search->target;
    struct typed_object object;
    struct array array;
    /* From .NET 11 on, the number in a SafeWaitHandle is a GC handle of what a thread waits on. */
    if (strcmp(object_definition_name(target, visit.object), "Microsoft.Win32.SafeHandles.SafeWaitHandle") == 0)
        reach(search, (struct visit){clr_pointer_or_zero(target->clr, field_bits(target->clr, visit.object, "handle")),
                                     visit.field, visit.element, visit.distance + 1, MAX_NAME_DEPTH + 1});
    if (!typed_object_read(target->heap, visit.object, &object) || !object.type->run_count)
        return;
    if (type_origin(target->clr, object.type->method_table) == ORIGIN_APPLICATION) {
        reach_fields(search, object.type->method_table, object_data(visit.object), FIELD_INSTANCE, visit.depth);
        return;
    }
    if (!visit.field || leads_astray(target, visit.object))
        return;
    bool indexed = !visit.distance && visit.element < 0 && array_read(target->clr, visit.object, &array) &&
                   array.element == ELEMENT_CLASS;
    size_t count = 0;
    for (struct reference_walk walk = {0};
         count++ < MAX_NAMED_ELEMENTS && reference_walk_next(target->dump, &object, &walk);)
        reach(search, (struct visit){walk.value, visit.field,
                                     indexed ? (int64_t)((visit.object + walk.offset - array.data) / 8) : visit.element,
                                     visit.distance + !indexed, visit.depth + 1});
}

static void start_at_statics(struct name_search *search)
{
    struct clr *clr = search->target->clr;
    vector_each (type, clr_types(clr))
        if (type->row && module_origin(type->module) == ORIGIN_APPLICATION)
            reach_fields(search, type->method_table, 0, FIELD_STATIC, 0);
}

static void start_at_variables(struct name_search *search, const struct wait_node *node)
{
    struct target *target = search->target;
    if (node_is_async(node) && type_origin(target->clr, node->task->type) == ORIGIN_APPLICATION)
        reach_fields(search, node->task->type, task_data(target->clr, node->task), FIELD_INSTANCE, 0);
    address_list words = {0};
    async_steps steps = {0};
    if (node_is_async(node) && node->task->is_runtime_async)
        task_steps(target, node->task, &steps);
    vector_each (step, &steps)
        read_stack_words(target->clr, step->locals, step->locals_end, &words);
    const struct stack *stack = node->thread && node->thread->managed ? thread_stack(target, node->thread) : NULL;
    if (stack && stack->frames.count)
        read_stack_words(target->clr, stack->frames.items[stack->first].sp, vector_last(&stack->frames)->sp, &words);
    vector_each (word, &words)
        if (*object_definition_name(target, *word))
            reach(search, (struct visit){.object = *word, .element = -1});
    vector_free(&words);
    vector_free(&steps);
}

/* Without the compiler's marks on captured variables and on the fields of properties: <Gate>k__BackingField. */
static const char *spell(struct name_search *search, const struct field *field, int64_t element)
{
    const char *type = type_definition_name(search->target, field->owner), *generated = strstr(type, "+<");
    const char *name = field->name + (*field->name == '<');
    struct text text = {0};
    text_format(&text, "%.*s.%.*s", (int)(generated ? (size_t)(generated - type) : strlen(type)), type,
                (int)strcspn(name, ">"), name);
    if (element >= 0)
        text_format(&text, "[%" PRId64 "]", element);
    return text_finish(&text, &search->builder->graph->arena);
}

struct reference {
    uint64_t from, to;
};

typedef VECTOR(struct reference) reference_list;

struct holder_pass {
    const struct map *nameless;
    reference_list *of_piece;
};

static void find_holders(void *context, struct heap_cursor *cursor)
{
    const struct holder_pass *pass = context;
    const struct dump *dump = cursor->scan->heap->clr->process->dump;
    reference_list *found = &pass->of_piece[cursor->piece];
    found->count = 0;
    while (heap_cursor_next(cursor))
        vector_each (object, cursor)
            for (struct reference_walk walk = {0}; reference_walk_next(dump, object, &walk);)
                if (map_has(pass->nameless, walk.value) && found->count < MAX_LIST_LENGTH)
                    vector_push(found, (struct reference){object->address, walk.value});
}

static void search_heap(struct name_search *search, const struct map *nameless)
{
    struct heap_scan *scan = heap_scan_create(search->target->heap, (struct heap_progress){0});
    struct holder_pass pass = {nameless, allocate(scan->pieces.count, sizeof(reference_list))};
    struct slot_namer namer = {.target = search->target};
    heap_scan_run(scan, find_holders, &pass);
    for (size_t i = 0; i < scan->pieces.count; i++) {
        vector_each (reference, &pass.of_piece[i]) {
            const struct field *field = slot_between(&namer, reference->from, reference->to).field;
            if (!field || !field->name || starts_with(field->name, "<>"))
                continue;
            unsigned distance = ORIGIN_APPLICATION - type_origin(search->target->clr, field->owner);
            search->steps = 0;
            reach(search, (struct visit){reference->to, field, -1, distance, MAX_NAME_DEPTH + 1});
        }
        vector_free(&pass.of_piece[i]);
    }
    slot_namer_free(&namer);
    free(pass.of_piece);
    heap_scan_free(scan);
}

static bool can_be_named(const struct wait_node *node)
{
    bool is_handle = node->kind == WAIT_HANDLE || node->kind == WAIT_HANDLE_MUTEX;
    return (node->type || (is_handle && node->address)) && node->waiters && !node->detail &&
           node->kind != WAIT_STATIC_CONSTRUCTOR && node->kind != WAIT_JOIN && node->kind != WAIT_TASKS &&
           (node->kind != WAIT_TASK || (!node->needs && !node_is_async(node)));
}

void add_symbols(struct wait_builder *builder)
{
    struct process *process = builder->target->process;
    vector_each (node, &builder->graph->nodes) {
        bool is_native = (*node)->kind == WAIT_MUTEX || (*node)->kind == WAIT_NATIVE_RWLOCK;
        struct image *image = is_native ? process_image_at(process, (*node)->address) : NULL;
        struct symbol symbol;
        if (image && image_symbol_at(process, image, (*node)->address, &symbol))
            (*node)->name = symbol.name;
    }
}

static bool application_waits(struct target *target, const struct wait_node *node, unsigned *steps)
{
    if (node->thread)
        return thread_frame_of(target, node->thread, ORIGIN_APPLICATION);
    if (node_is_async(node) &&
        (node->task->is_runtime_async || type_origin(target->clr, node->task->type) == ORIGIN_APPLICATION))
        return true;
    for (const struct wait_edge *edge = node->waiters; edge && ++*steps < MAX_ASYNC_FRAMES; edge = edge->next_waiter)
        if (application_waits(target, edge->from, steps))
            return true;
    return false;
}

/* The framework's idle threads always wait for something, and naming that would cost every report a search. */
static bool is_worth_naming(struct target *target, const struct wait_node *node)
{
    return can_be_named(node) && (node->needs || node->abandoned || application_waits(target, node, &(unsigned){0}));
}

void add_names(struct wait_builder *builder)
{
    struct name_search search = {.builder = builder, .target = builder->target};
    const node_list *nodes = &builder->graph->nodes;
    const struct gc_heap *heap = heap_shape(builder->target->heap);
    vector_each (node, nodes)
        if (heap->saved && is_worth_naming(builder->target, *node))
            map_put(&search.wanted, (*node)->address, NULL);
    search.unnamed = search.wanted.count;
    if (search.unnamed)
        start_at_statics(&search);
    vector_each (node, nodes) {
        size_t count = 0;
        if (search.unnamed && can_be_named(*node) && map_has(&search.wanted, (*node)->address))
            for (struct wait_edge *edge = (*node)->waiters; edge && count++ < 2; edge = edge->next_waiter)
                start_at_variables(&search,
                                   edge->from->kind == WAIT_TASK && !node_is_async(edge->from) && edge->from->waiters
                                       ? edge->from->waiters->from
                                       : edge->from);
    }
    for (size_t next = 0; search.unnamed && next < search.queue.count; next++)
        expand(&search, search.queue.items[next]);
    struct map nameless = {0};
    vector_each (node, nodes)
        if (can_be_named(*node) && wait_kind_is_lock((*node)->kind) && (*node)->needs &&
            !map_get(&search.wanted, (*node)->address))
            map_add(&nameless, (*node)->address);
    if (nameless.count && builder->wants_tasks && heap->saved && !heap->moving_objects)
        search_heap(&search, &nameless);
    vector_each (node, nodes) {
        const struct visit *best = can_be_named(*node) ? map_get(&search.wanted, (*node)->address) : NULL;
        if (best)
            (*node)->name = spell(&search, best->field, best->element);
    }
    map_free(&nameless);
    map_free(&search.wanted);
    map_free(&search.visited);
    vector_free(&search.queue);
    arena_free(&search.arena);
}
