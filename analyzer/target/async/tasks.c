#include "target/async/tasks.h"

#include "clr/types/names.h"
#include "clr/types/type_lookup.h"
#include "heap/heap_stats.h"

enum {
    /* In m_stateFlags. */
    STARTED = 0x10000,
    DELEGATE_INVOKED = 0x20000,
    FAULTED = 0x200000,
    CANCELED = 0x400000,
    WAITS_FOR_CHILDREN = 0x800000,
    RAN_TO_COMPLETION = 0x1000000,
    WAITS_FOR_ACTIVATION = 0x2000000,
    COMPLETED = FAULTED | CANCELED | RAN_TO_COMPLETION,
    MOST_WRAPPERS = 8,
};

struct reader {
    struct clr *clr;
    uint64_t task_type;
    const struct task_query *query;
    struct task_graph graph;
    struct map place; /* by address, from 1 */
};

static bool is_wanted_type(void *context, const struct heap_type *type)
{
    const struct reader *reader = context;
    return method_table_derives_from(reader->clr, type->method_table, reader->task_type) ||
           (reader->query->wants_too && reader->query->wants_too(reader->query->context, type->method_table));
}

static uint64_t bits_of(struct clr *clr, uint64_t object, const char *field)
{
    return value_or_zero(clr, object_field(clr, object, field));
}

static bool is_task(struct clr *clr, uint64_t object)
{
    return object_field(clr, object, "m_contingentProperties").address;
}

struct task task_read(struct clr *clr, uint64_t address)
{
    struct task task = {
        .address = address, .type = object_method_table(clr, address), .is_task = is_task(clr, address)};
    task.completed = task.is_task && bits_of(clr, address, "m_stateFlags") & COMPLETED;
    /* The compiler makes it a struct, or a class in a debug build. */
    struct value machine = object_field(clr, address, "StateMachine");
    uint64_t type =
        machine.element == ELEMENT_CLASS ? object_method_table(clr, value_or_zero(clr, machine)) : machine.type;
    if (machine.address && type) {
        task.state_machine = machine;
        task.type = type;
        task.state = (int32_t)value_or_zero(clr, value_field(clr, machine, "<>1__state"));
    } else if (task.is_task) {
        const char *name = clr_type_name(clr, task.type);
        task.is_runtime_async =
            name && starts_with(name, "System.Runtime.CompilerServices.AsyncHelpers+RuntimeAsyncTask");
    }
    return task;
}

static size_t add_task(struct reader *reader, uint64_t address)
{
    if (map_has(&reader->place, address))
        return map_get_address(&reader->place, address) - 1;
    vector_push(&reader->graph.tasks, task_read(reader->clr, address));
    map_put_address(&reader->place, address, reader->graph.tasks.count);
    return reader->graph.tasks.count - 1;
}

uint64_t task_behind(struct clr *clr, uint64_t object)
{
    static const char *const INNER[] = {"m_task", "m_action", "_target", "_continuation", "RuntimeAsyncTask"};
    for (unsigned depth = 0; depth < MOST_WRAPPERS && !is_task(clr, object); depth++) {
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
    size_t place =
        map_has(&reader->place, object) ? add_task(reader, object) : add_task(reader, task_behind(reader->clr, object));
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

static uint64_t exception_holder(struct clr *clr, uint64_t task)
{
    return bits_of(clr, bits_of(clr, task, "m_contingentProperties"), "m_exceptionsHolder");
}

static void add_found(struct reader *reader, uint64_t object, struct field *flags_field)
{
    struct clr *clr = reader->clr;
    uint64_t flags = value_or_zero(clr, field_value(clr, flags_field, object_data(object))), handled;
    if (reader->query->with_completed || !(flags & COMPLETED))
        add_task(reader, object);
    if (flags & FAULTED && value_read(clr, object_field(clr, exception_holder(clr, object), "m_isHandled"), &handled) &&
        !handled)
        vector_push(&reader->graph.unobserved, object);
}

static void find_tasks(struct reader *reader, struct heap_scan *scan)
{
    struct field *flags = clr_field_named(reader->clr, reader->task_type, "m_stateFlags");
    if (!flags)
        return;
    struct heap_stats stats = heap_stats_gather(scan, &(struct object_filter){is_wanted_type, NULL, reader});
    struct map types = {0}; /* to the field for a task, and to NULL for another */
    vector_each (total, &stats.types)
        map_put(&types, total->method_table,
                method_table_derives_from(reader->clr, total->method_table, reader->task_type) ? flags : NULL);
    for (size_t i = 0; i < scan->pieces.count && !heap_scan_interrupted(scan, i, scan->pieces.count); i++) {
        for (struct heap_cursor *cursor = heap_scan_revisit(scan, i);
             stats.piece_counts[i] && heap_cursor_next(cursor);) {
            vector_each (object, cursor) {
                if (!map_has(&types, object->type->method_table))
                    continue;
                if (map_get(&types, object->type->method_table))
                    add_found(reader, object->address, flags);
                else
                    vector_push(&reader->graph.others, object->address);
            }
        }
    }
    map_free(&types);
    heap_stats_free(&stats);
}

struct task_graph task_graph_read(struct heap_scan *scan, const struct task_query *query)
{
    struct reader reader = {.clr = scan->heap->clr,
                            .task_type = clr_core_type(scan->heap->clr, "System.Threading.Tasks.Task"),
                            .query = query};
    struct map lists_seen = {0};
    find_tasks(&reader, scan);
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
    vector_free(&graph->unobserved);
    vector_free(&graph->others);
}

uint64_t first_reference(struct heap *heap, struct value value)
{
    struct clr *clr = heap->clr;
    const struct heap_type *type = heap_type_of(heap, value.type);
    if (value.element != ELEMENT_VALUE_TYPE || !type)
        return value_or_zero(clr, value);
    /* Offsets are those of the boxed struct. */
    struct typed_object boxed = {value.address - object_data(0), type->base_size, type, NULL};
    struct reference_walk walk = {0};
    return reference_walk_next(clr->process->dump, &boxed, &walk) ? walk.value : 0;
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
        if (first_reference(heap, only))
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

uint64_t task_awaited(struct heap *heap, const struct task *task)
{
    struct clr *clr = heap->clr;
    if (task->is_runtime_async) {
        uint64_t head = bits_of(clr, task->address, "m_stateObject"), awaited = bits_of(clr, head, "Task");
        return awaited ? awaited : bits_of(clr, head, "Source");
    }
    return first_reference(heap, task_awaiter(heap, task));
}

bool task_flags(struct clr *clr, uint64_t task, uint64_t *flags)
{
    return is_task(clr, task) && value_read(clr, object_field(clr, task, "m_stateFlags"), flags);
}

const char *task_status_name(uint64_t flags)
{
    static const struct {
        uint64_t flag;
        const char *name;
    } STATUSES[] = {{FAULTED, "Faulted"},
                    {CANCELED, "Canceled"},
                    {RAN_TO_COMPLETION, "RanToCompletion"},
                    {WAITS_FOR_CHILDREN, "WaitingForChildrenToComplete"},
                    {DELEGATE_INVOKED, "Running"},
                    {STARTED, "WaitingToRun"},
                    {WAITS_FOR_ACTIVATION, "WaitingForActivation"}};
    for (size_t i = 0; i < COUNT_OF(STATUSES); i++)
        if (flags & STATUSES[i].flag)
            return STATUSES[i].name;
    return "Created";
}

bool task_runs(struct clr *clr, const struct task *task)
{
    if (task_is_async_method(task))
        return task->is_runtime_async ? !bits_of(clr, task->address, "m_stateObject") : task->state < 0;
    return (bits_of(clr, task->address, "m_stateFlags") & (DELEGATE_INVOKED | WAITS_FOR_CHILDREN)) == DELEGATE_INVOKED;
}

bool task_is_scheduled(struct clr *clr, const struct task *task)
{
    return (bits_of(clr, task->address, "m_stateFlags") & (STARTED | DELEGATE_INVOKED | COMPLETED)) == STARTED;
}

uint64_t task_waiting_parent(struct clr *clr, const struct task *task)
{
    if (!task->is_task || task->completed || task_is_async_method(task))
        return 0;
    uint64_t parent = bits_of(clr, bits_of(clr, task->address, "m_contingentProperties"), "m_parent");
    return (bits_of(clr, parent, "m_stateFlags") & (WAITS_FOR_CHILDREN | COMPLETED)) == WAITS_FOR_CHILDREN ? parent : 0;
}

uint64_t task_exception(struct clr *clr, uint64_t task)
{
    struct array faults;
    if (!array_read(clr, bits_of(clr, bits_of(clr, exception_holder(clr, task), "m_faultExceptions"), "_items"),
                    &faults))
        return 0;
    uint64_t first = value_or_zero(clr, array_element(&faults, 0)), exception = bits_of(clr, first, "_exception");
    return exception ? exception : bits_of(clr, first, "m_Exception");
}
