#include "target/async/faults.h"

#include "base/budgets.h"
#include "clr/types/names.h"
#include "clr/types/type_lookup.h"
#include "metadata/il_steps.h"
#include "target/async/frames.h"
#include "target/waits/builder.h"

enum {
    LONGEST_STATEMENT = 32, /* bytes of IL */
};

static bool is_inside_the_library(struct target *target, struct thread *thread)
{
    vector_each (frame, &thread_stack(target, thread)->frames) {
        const struct callee *callee = method_callee(target, frame->method);
        if (starts_with(callee->type, "System.Threading.Tasks.") &&
            (starts_with(callee->name, "Finish") || starts_with(callee->name, "TrySet")))
            return true;
    }
    return false;
}

/* A thread that runs, has just been woken or is completing a task may be on its way to the exception. */
static void add_tasks_at_hand(const struct wait_graph *graph, struct map *at_hand)
{
    struct target *target = graph->target;
    address_list words = {0};
    for (size_t i = 0; i < target->os_thread_count; i++) {
        const struct wait_node *node = graph->nodes.items[i];
        const struct stack *stack = thread_stack(target, node->thread);
        const struct wait_node *need = node_need(node);
        if (!node->thread->managed || !stack->frames.count ||
            !(node->running || need->unknown || need->kind == WAIT_GC || (node->served && need->kind != WAIT_SLEEP) ||
              (node->moving && is_inside_the_library(target, node->thread))))
            continue;
        read_stack_words(target->clr, stack->frames.items[stack->first].sp, node->thread->managed->stack_base, &words);
        for (unsigned number = 0; number < MAX_REGISTERS; number++)
            vector_push(&words, node->thread->os->registers.value[number]);
    }
    vector_each (node, &graph->nodes) {
        if (!node_is_async(*node))
            continue;
        vector_push(&words, task_awaited(target->heap, (*node)->task));
        /* A method that goes on soon may await a task that it keeps in a variable. */
        async_steps steps = {0};
        if ((*node)->moving)
            task_steps(target, (*node)->task, &steps);
        vector_each (step, &steps)
            read_stack_words(target->clr, step->locals, step->locals_end, &words);
        vector_free(&steps);
    }
    vector_each (word, &words)
        map_add(at_hand, *word);
    vector_free(&words);
}

static void add_list_items(struct clr *clr, uint64_t list, struct map *set)
{
    struct array items;
    uint64_t item;
    if (!array_read(clr, list, &items) && !array_read(clr, field_bits(clr, list, "_items"), &items))
        map_add(set, list);
    else if (map_add(set, items.address))
        for (uint64_t i = 0; i < items.count && value_read(clr, array_element(&items, i), &item); i++)
            map_add(set, item);
}

/* A WhenAll that is about to complete passes on the faults that it has gathered, and a continuation may read them. */
static void add_tasks_passed_on(const struct wait_graph *graph, struct map *at_hand)
{
    struct clr *clr = graph->target->clr;
    vector_each (node, &graph->nodes) {
        if ((*node)->kind != WAIT_TASKS || !(*node)->moving)
            continue;
        add_list_items(clr, field_bits(clr, (*node)->address, "_failedOrCanceled"), at_hand);
        add_list_items(clr, field_bits(clr, (*node)->address, "m_tasks"), at_hand);
        add_list_items(clr, field_bits(clr, (*node)->address, "m_stateObject"), at_hand);
    }
    vector_each (task, &graph->tasks.tasks)
        if (task->is_task && !task->completed && !task_is_async_method(task))
            map_add(at_hand, field_bits(clr, task->address, "m_antecedent"));
}

static bool read_fault(struct target *target, uint64_t task, struct unobserved_fault *fault)
{
    struct clr *clr = target->clr;
    uint64_t object = task_exception(clr, task);
    *fault = (struct unobserved_fault){.task = task, .count = 1, .exception = clr_exception(clr, object)};
    if (!fault->exception || method_table_derives_from(clr, object_method_table(clr, object),
                                                       clr_core_type(clr, "System.OperationCanceledException")))
        return false;
    vector_each (frame, fault->exception) {
        if (method_origin(target, frame->method) != ORIGIN_APPLICATION)
            continue;
        fault->site = fault->site ? fault->site : frame;
        fault->method = source_method_name(target, frame->method);
    }
    return fault->site;
}

/*
 * Optimized IL can run on from one statement into the next with no boundary for the JIT to record, as in the body of a
 * foreach. The call that threw then tells the line better than the frame's own offset.
 */
static struct source_line place_of(struct target *target, const struct unobserved_fault *fault)
{
    struct clr *clr = target->clr;
    const struct code *code = clr_code_at(clr, fault->site->ip);
    struct module *module = clr_method_module(clr, fault->site->method);
    struct source_line place = {0};
    struct method method;
    uint32_t offset;
    if (!code || !module || !method_read(clr, fault->site->method, &method) ||
        !clr_il_offset(clr, code, fault->site->ip, &offset))
        return place;
    const char *callee =
        fault->site > fault->exception->items ? method_callee(target, fault->site[-1].method)->name : "";
    struct metadata *metadata = module_metadata(clr, module);
    struct bytes il = il_code(module->image, metadata, method.row);
    struct text name = {0};
    for (struct il_step step = {.offset = offset};
         *callee && il_next(il, &step) && step.offset - offset < LONGEST_STATEMENT;) {
        text_truncate(&name, 0);
        if ((step.opcode == IL_CALL || step.opcode == IL_CALLVIRT) &&
            metadata_append_token_name(metadata, step.operand, &name) && ends_with(text_string(&name), callee)) {
            offset = step.offset;
            break;
        }
    }
    text_free(&name);
    return clr_il_source_line(clr, module, method.row, offset, &place) ? place : (struct source_line){0};
}

static struct unobserved_fault *find_equal(fault_list *faults, const struct unobserved_fault *fault)
{
    vector_each (known, faults)
        if (known->exception->type == fault->exception->type && strcmp(known->method, fault->method) == 0)
            return known;
    return NULL;
}

fault_list unobserved_faults(const struct wait_graph *graph)
{
    fault_list faults = {0};
    struct map at_hand = {0};
    if (!graph->tasks.unobserved.count)
        return faults;
    add_tasks_at_hand(graph, &at_hand);
    add_tasks_passed_on(graph, &at_hand);
    vector_each (task, &graph->tasks.unobserved) {
        struct unobserved_fault fault;
        if (map_has(&at_hand, *task) || !read_fault(graph->target, *task, &fault))
            continue;
        struct unobserved_fault *known = find_equal(&faults, &fault);
        if (known)
            known->count++;
        else if (faults.count < MAX_FINDINGS_OF_A_KIND)
            vector_push(&faults, fault);
    }
    vector_each (fault, &faults)
        fault->place = place_of(graph->target, fault);
    map_free(&at_hand);
    return faults;
}
