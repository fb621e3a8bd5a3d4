/* dumpasync: chains of tasks, each from the one that must complete first. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budgets.h"
#include "clr/types/type_lookup.h"
#include "sos/heap/fields.h"
#include "sos/heap/heap.h"
#include "target/async/frames.h"

enum {
    TYPE_WIDTH = 32,
    DEEPEST_INDENT = 64,
};

struct query {
    struct sos *sos;
    uint64_t address, method_table;
    const char *type;
    bool with_tasks, with_completed, with_fields, statistics, coalesced;
    struct task_graph graph;
    struct task_walk walk;
    unsigned first_indent;
};

static bool matches(const struct query *query, const struct task *task)
{
    return (!query->address || task->address == query->address) &&
           (!query->method_table || task->type == query->method_table ||
            object_method_table(query->sos->clr, task->address) == query->method_table) &&
           (!query->type || type_name_contains(query->sos, task->type, query->type));
}

static bool wants_stack(struct query *query, const struct task *top)
{
    bool has_match = false, has_machine = query->with_tasks;
    task_list members = {0};
    query->walk.round++;
    vector_push(&members, top);
    for (size_t i = 0; i < members.count && !(has_match && has_machine); i++) {
        has_match |= matches(query, members.items[i]);
        has_machine |= task_is_async_method(members.items[i]);
        task_walk_expand(&query->walk, members.items[i], &members);
    }
    vector_free(&members);
    return has_match && has_machine;
}

static void indent(struct sos *sos, unsigned depth)
{
    sos_text(sos, "%*s", 2 * (int)(depth < DEEPEST_INDENT ? depth : DEEPEST_INDENT), "");
}

static void print_fields(struct sos *sos, const struct task *task, unsigned depth)
{
    static const struct sos_column COLUMNS[] = {{"Address", "address", 16},
                                                {"MT", "method_table", 16},
                                                {"Type", NULL, -TYPE_WIDTH},
                                                {"Value", "value", 16},
                                                {"Name", "name", 0}};
    uint64_t data = task_data(sos->clr, task);
    indent(sos, depth + 4);
    sos_table(sos, "fields", COLUMNS);
    vector_each (field, clr_fields(sos->clr, task->type)) {
        if (field->storage != FIELD_INSTANCE)
            continue;
        struct value value = field_value(sos->clr, field, data);
        uint64_t type = field_type(sos->clr, field);
        const char *name = type ? short_type_name(sos, type) : field_type_name(sos->clr, field);
        indent(sos, depth + 4);
        sos_row(sos, COLUMNS,
                as_pointer(value.element == ELEMENT_CLASS ? value_or_zero(sos->clr, value) : value.address),
                as_pointer(type), as_string(name_tail(sos, name ? name : "?", TYPE_WIDTH)), sos_value_of(sos, value),
                as_string(field->name));
    }
    sos_end(sos);
}

/* Each on a line of its own, so that the frames read as SOS prints them. Runtime async has several in one task. */
static void print_methods(struct sos *sos, const struct task *task, unsigned depth)
{
    async_steps steps = {0};
    bool whole = task->completed || task_steps(sos->target, task, &steps);
    sos_begin_list(sos, "methods");
    vector_each (step, &steps) {
        const struct async_frame *frame = async_frame_locate(sos->target, step->frame);
        sos_begin_object(sos, NULL);
        sos_put(sos, "name", as_string(frame->name));
        sos_put(sos, "file", as_string(frame->file));
        sos_put(sos, "line", frame->file ? as_number(frame->line) : as_unknown(NULL));
        sos_end(sos);
        if (!frame->file && !task->is_runtime_async)
            continue;
        indent(sos, depth + 2);
        sos_text(sos, "at %s", frame->name);
        if (frame->file)
            sos_text(sos, " [%s @ %" PRIu32 "]", frame->file, frame->line);
        sos_end_line(sos);
    }
    sos_end(sos);
    if (!whole)
        sos_warn(sos, "The chain of continuations of %016" PRIx64 " is damaged or too long.", task->address);
    vector_free(&steps);
}

/* Leaves the frame's object open. `count` is 0 unless frames are coalesced. */
static void print_frame(const struct query *query, const struct task *task, unsigned depth, size_t count)
{
    struct sos *sos = query->sos;
    sos_begin_object(sos, NULL);
    sos_put(sos, "depth", as_number(depth));
    indent(sos, query->first_indent + depth);
    if (count)
        sos_show(sos, "[", "count", as_number(count));
    else
        sos_show(sos, "", "address", as_pointer(task->address));
    sos_show(sos, count ? "] " : " ", "method_table", as_pointer(object_method_table(sos->clr, task->address)));
    sos_show(sos, " (", "state", task->state_machine.address ? as_signed(task->state) : as_unknown(" "));
    sos_show(sos, ") ", "type", as_string(short_type_name(sos, task->type)));
    sos_field(sos, "", "completed", shown_as(as_boolean(task->completed), task->completed ? " [completed]" : ""));
    print_methods(sos, task, query->first_indent + depth);
}

static bool too_deep(struct sos *sos, unsigned depth)
{
    if (depth == MAX_ASYNC_DEPTH)
        sos_warn(sos, "The stack goes on beyond %u frames.", depth);
    return depth >= MAX_ASYNC_DEPTH || sos_stopped(sos);
}

static void print_chain(struct query *query, const struct task *task, unsigned depth)
{
    if (too_deep(query->sos, depth))
        return;
    print_frame(query, task, depth, 0);
    if (query->with_fields)
        print_fields(query->sos, task, query->first_indent + depth);
    sos_end(query->sos);
    task_list next = {0};
    task_walk_expand(&query->walk, task, &next);
    vector_each (continuation, &next)
        print_chain(query, *continuation, depth + 1);
    vector_free(&next);
}

static bool print_awaiter(struct sos *sos, const struct task *task)
{
    struct value awaiter = task_awaiter(sos->target->heap, task);
    if (!awaiter.address)
        return false;
    uint64_t address = awaiter.element == ELEMENT_CLASS ? value_or_zero(sos->clr, awaiter) : awaiter.address;
    uint64_t type = awaiter.element == ELEMENT_CLASS ? object_method_table(sos->clr, address) : awaiter.type;
    sos_begin_object(sos, "awaiting");
    sos_show(sos, "<< Awaiting: ", "address", as_pointer(address));
    sos_show(sos, " ", "method_table", as_pointer(type));
    sos_show(sos, " ", "type", as_string(short_type_name(sos, type)));
    sos_literal(sos, " >>\n");
    sos_end(sos);
    return true;
}

static void begin_stack(struct query *query, const char *title, size_t number, const struct task *top)
{
    query->walk.round++;
    sos_begin_object(query->sos, NULL);
    sos_line(query->sos, "%s %zu", title, number);
    query->first_indent = top && print_awaiter(query->sos, top);
    sos_begin_list(query->sos, "frames");
}

static void end_stack(struct sos *sos)
{
    sos_end(sos);
    sos_end(sos);
    sos_end_line(sos);
}

/* Tasks of runtime async all have one type, and differ in where their methods stand. */
static uint64_t place_of(struct target *target, const struct task *task)
{
    async_steps steps = {0};
    uint64_t place = (uint32_t)task->state;
    if (task->is_runtime_async)
        task_steps(target, task, &steps);
    vector_each (step, &steps)
        place = XXH3_64bits_withSeed(step->frame->name, strlen(step->frame->name), place + step->frame->il_offset);
    vector_free(&steps);
    return place;
}

static int compare_frames(const void *left, const void *right, void *target)
{
    const struct task *one = *(const struct task *const *)left, *other = *(const struct task *const *)right;
    return one->type != other->type ? compare_u64(one->type, other->type)
                                    : compare_u64(place_of(target, one), place_of(target, other));
}

static void print_coalesced(struct query *query, task_list *tasks, unsigned depth)
{
    if (!tasks->count || too_deep(query->sos, depth))
        return;
    qsort_r(tasks->items, tasks->count, sizeof *tasks->items, compare_frames, query->sos->target);
    for (size_t first = 0, end, number = 1; first < tasks->count; first = end, number++) {
        task_list next = {0};
        if (!depth)
            begin_stack(query, "STACKS", number, NULL);
        for (end = first;
             end < tasks->count && compare_frames(&tasks->items[first], &tasks->items[end], query->sos->target) == 0;
             end++)
            task_walk_expand(&query->walk, tasks->items[end], &next);
        print_frame(query, tasks->items[first], depth, end - first);
        sos_end(query->sos);
        print_coalesced(query, &next, depth + 1);
        if (!depth)
            end_stack(query->sos);
        vector_free(&next);
    }
}

static void print_stacks(struct query *query)
{
    task_list tops = {0};
    vector_each (task, &query->graph.tasks)
        if (!task->awaits_task && !sos_stopped(query->sos) && wants_stack(query, task))
            vector_push(&tops, task);
    sos_begin_list(query->sos, "stacks");
    if (query->coalesced)
        print_coalesced(query, &tops, 0);
    for (size_t i = 0; i < tops.count && !query->coalesced && !sos_stopped(query->sos); i++) {
        begin_stack(query, "STACK", i + 1, tops.items[i]);
        print_chain(query, tops.items[i], 0);
        end_stack(query->sos);
    }
    sos_end(query->sos);
    vector_free(&tops);
}

static void print_statistics(const struct query *query)
{
    static const struct sos_column COLUMNS[] = {
        {"MT", "method_table", -16}, {"Count", "count", -8}, {"Type", "type", 0}};
    struct sos *sos = query->sos;
    struct type_tally tally = {0};
    struct map shown_type = {0};
    vector_each (task, &query->graph.tasks) {
        if (!task->is_task || !(task_is_async_method(task) || query->with_tasks) || !matches(query, task) ||
            (task->completed && !query->with_completed))
            continue;
        uint64_t table = object_method_table(sos->clr, task->address);
        type_tally_add(&tally, (struct type_total){table, 1, 0});
        map_put_address(&shown_type, table, task->type);
    }
    sort_type_totals(&tally.types, true);
    sos_table(sos, "types", COLUMNS);
    vector_each (total, &tally.types)
        sos_row(sos, COLUMNS, as_pointer(total->method_table), as_count(total->count),
                as_string(short_type_name(sos, map_get_address(&shown_type, total->method_table))));
    sos_end(sos);
    type_tally_free(&tally);
    map_free(&shown_type);
}

bool sos_dumpasync(struct sos *sos)
{
    struct query query = {.sos = sos};
    const struct sos_option options[] = {
        {"address addr", .hex = &query.address},
        {"methodtable mt", .hex = &query.method_table},
        {"type", .text = &query.type},
        {"tasks t", .given = &query.with_tasks},
        {"completed c", .given = &query.with_completed},
        {"fields f", .given = &query.with_fields},
        {"stats stat", .given = &query.statistics},
        {"coalesce", .given = &query.coalesced},
        {.names = "stacks"},
    };
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !require_heap(sos))
        return false;
    if (!clr_core_type(sos->clr, "System.Object"))
        return sos_fail(sos, "this needs System.Private.CoreLib.dll");
    struct heap_scan *scan = begin_scan(sos);
    query.graph = task_graph_read(scan, &(struct task_query){.with_completed = query.with_completed});
    query.walk = task_walk_start(&query.graph, &sos->arena);
    if (query.statistics)
        print_statistics(&query);
    else
        print_stacks(&query);
    task_graph_free(&query.graph);
    end_scan(sos, scan);
    return true;
}
