#include "target/tasks.h"

#include "clr/types/type_lookup.h"
#include "heap/heap_stats.h"

enum {
    COMPLETED = 0x1600000, /* in m_stateFlags: faulted, canceled, or ran to completion */
    MOST_WRAPPERS = 8,
};

struct reader {
    struct clr *clr;
    uint64_t task_type;
    struct task_graph graph;
    struct map place; /* by address, from 1 */
};

static bool is_task_type(void *context, const struct heap_type *type)
{
    const struct reader *reader = context;
    return method_table_derives_from(reader->clr, type->method_table, reader->task_type);
}

static bool is_completed(struct clr *clr, uint64_t task)
{
    return value_or_zero(clr, object_field(clr, task, "m_stateFlags")) & COMPLETED;
}

static size_t add_task(struct reader *reader, uint64_t address)
{
    struct clr *clr = reader->clr;
    if (map_has(&reader->place, address))
        return map_get_address(&reader->place, address) - 1;
    struct task task = {.address = address, .type = object_method_table(clr, address)};
    task.is_task = method_table_derives_from(clr, task.type, reader->task_type);
    task.completed = task.is_task && is_completed(clr, address);
    /* The compiler makes it a struct, or a class in a debug build. */
    struct value machine = object_field(clr, address, "StateMachine");
    uint64_t type =
        machine.element == ELEMENT_CLASS ? object_method_table(clr, value_or_zero(clr, machine)) : machine.type;
    if (machine.address && type) {
        task.state_machine = machine;
        task.type = type;
        task.state = (int32_t)value_or_zero(clr, value_field(clr, machine, "<>1__state"));
    }
    vector_push(&reader->graph.tasks, task);
    map_put_address(&reader->place, address, reader->graph.tasks.count);
    return reader->graph.tasks.count - 1;
}

/* Looks through the delegates and wrappers that lie between a task and the one that waits for it. */
static uint64_t unwrap(const struct reader *reader, uint64_t object)
{
    static const char *const INNER[] = {"m_task", "m_action", "_target", "_continuation"};
    struct clr *clr = reader->clr;
    for (unsigned depth = 0; depth < MOST_WRAPPERS; depth++) {
        if (method_table_derives_from(clr, object_method_table(clr, object), reader->task_type))
            break;
        uint64_t inner = 0;
        for (size_t i = 0; !inner && i < COUNT_OF(INNER); i++) {
            struct value value = object_field(clr, object, INNER[i]);
            /* Other types have a _continuation too, which need not be what runs next. */
            bool fits = strcmp(INNER[i], "_continuation") != 0 || object_field(clr, object, "_invokeAction").address;
            inner = value.element == ELEMENT_CLASS && fits ? value_or_zero(clr, value) : 0;
        }
        if (!inner)
            break;
        object = inner;
    }
    return object;
}

static void add_continuation(struct reader *reader, uint64_t object)
{
    /* A task that has completed holds a plain object. */
    if (!object || object_method_table(reader->clr, object) == clr_global_or_zero(reader->clr, global_g_pObjectClass))
        return;
    size_t place = add_task(reader, unwrap(reader, object));
    reader->graph.tasks.items[place].awaits_task = true;
    vector_push(&reader->graph.continuations, place);
}

static void add_continuations(struct reader *reader, size_t place, struct map *lists_seen)
{
    struct clr *clr = reader->clr;
    size_t first = reader->graph.continuations.count;
    struct value next = object_field(clr, reader->graph.tasks.items[place].address, "m_continuationObject");
    struct array list;
    if (!array_read(clr, value_or_zero(clr, value_field(clr, next, "_items")), &list)) {
        add_continuation(reader, value_or_zero(clr, next));
    } else if (map_add(lists_seen, list.address)) {
        uint64_t object, count = value_or_zero(clr, value_field(clr, next, "_size"));
        for (uint64_t i = 0; i < count && value_read(clr, array_element(&list, i), &object); i++)
            add_continuation(reader, object);
    }
    reader->graph.tasks.items[place].first_continuation = first;
    reader->graph.tasks.items[place].continuation_count = reader->graph.continuations.count - first;
}

static void find_tasks(struct reader *reader, struct heap_scan *scan, bool with_completed)
{
    struct heap_stats stats = heap_stats_gather(scan, &(struct object_filter){is_task_type, NULL, reader});
    struct map types = {0};
    vector_each (total, &stats.types)
        map_add(&types, total->method_table);
    for (size_t i = 0; i < scan->pieces.count && !heap_scan_interrupted(scan, i, scan->pieces.count); i++)
        for (struct heap_cursor *cursor = heap_scan_revisit(scan, i);
             stats.piece_counts[i] && heap_cursor_next(cursor);)
            vector_each (object, cursor)
                if (map_has(&types, object->type->method_table) &&
                    (with_completed || !is_completed(reader->clr, object->address)))
                    add_task(reader, object->address);
    map_free(&types);
    heap_stats_free(&stats);
}

struct task_graph task_graph_read(struct heap_scan *scan, bool with_completed)
{
    struct reader reader = {.clr = scan->heap->clr,
                            .task_type = clr_core_type(scan->heap->clr, "System.Threading.Tasks.Task")};
    struct map lists_seen = {0};
    if (reader.task_type)
        find_tasks(&reader, scan, with_completed);
    for (size_t place = 0; place < reader.graph.tasks.count; place++)
        if (reader.graph.tasks.items[place].is_task)
            add_continuations(&reader, place, &lists_seen);
    map_free(&lists_seen);
    map_free(&reader.place);
    return reader.graph;
}

void task_graph_free(struct task_graph *graph)
{
    vector_free(&graph->tasks);
    vector_free(&graph->continuations);
}

static bool holds_anything(struct heap *heap, struct value value)
{
    struct clr *clr = heap->clr;
    const struct heap_type *type = heap_type_of(heap, value.type);
    if (value.element != ELEMENT_VALUE_TYPE || !type)
        return value_or_zero(clr, value);
    /* Offsets are those of the boxed struct. */
    struct typed_object boxed = {value.address - object_data(0), type->base_size, type, NULL};
    return reference_walk_next(clr->process->dump, &boxed, &(struct reference_walk){0});
}

/* A state machine has one field for each type of awaiter, and clears it as it goes on. */
struct value task_awaiter(struct heap *heap, const struct task *task)
{
    struct clr *clr = heap->clr;
    struct value found = {0}, only = {0};
    unsigned count = 0;
    if (!task->state_machine.address || task->state < 0)
        return found;
    vector_each (field, clr_fields(clr, task->type)) {
        if (!field->name || !starts_with(field->name, "<>u__"))
            continue;
        count++;
        only = value_field(clr, task->state_machine, field->name);
        if (holds_anything(heap, only))
            found = only;
    }
    return count == 1 ? only : found;
}

uint64_t task_data(struct clr *clr, const struct task *task)
{
    struct value machine = task->state_machine;
    if (!machine.address)
        return object_data(task->address);
    return machine.element == ELEMENT_CLASS ? object_data(value_or_zero(clr, machine)) : machine.address;
}

struct task_walk task_walk_start(const struct task_graph *graph, struct arena *arena)
{
    return (struct task_walk){graph, arena_allocate(arena, graph->tasks.count, sizeof(size_t)), 0};
}

void task_walk_expand(struct task_walk *walk, const struct task *task, task_list *list)
{
    const struct task_graph *graph = walk->graph;
    size_t *mark = &walk->expanded_in[task - graph->tasks.items];
    if (*mark == walk->round)
        return;
    *mark = walk->round;
    for (size_t i = 0; i < task->continuation_count; i++)
        vector_push(list, &graph->tasks.items[graph->continuations.items[task->first_continuation + i]]);
}
