/* Waits for a child process. With redirected output, WaitForExit waits for the exit and then for the output's end. */
#include "target/waits/builder.h"

static uint64_t wait_state(struct clr *clr, uint64_t process)
{
    return field_bits(clr, field_bits(clr, process, "_waitStateHolder"), "_state");
}

static bool has_unread_output(struct clr *clr, uint64_t process)
{
    return (field_bits(clr, process, "_standardOutput") && !field_bits(clr, process, "_outputStreamReadMode")) ||
           (field_bits(clr, process, "_standardError") && !field_bits(clr, process, "_errorStreamReadMode"));
}

static bool reads_output_in(struct clr *clr, uint64_t process, uint64_t task)
{
    return task && (field_bits(clr, field_bits(clr, process, "_output"), "_readToBufferTask") == task ||
                    field_bits(clr, field_bits(clr, process, "_error"), "_readToBufferTask") == task);
}

static const char *program_of(struct clr *clr, uint64_t process)
{
    return clr_string(clr, field_bits(clr, field_bits(clr, process, "_startInfo"), "_fileName"));
}

/* The arguments are left out, since they may hold secrets. */
static const char *name_child(struct wait_builder *builder, uint64_t process)
{
    const char *program = program_of(builder->clr, process);
    return arena_format(&builder->graph->arena, "%s (pid %" PRIu32 ")", program ? program : "a child process",
                        (uint32_t)field_bits(builder->clr, process, "_processId"));
}

struct wait_node *process_node(struct wait_builder *builder, uint64_t process)
{
    if (!process)
        return NULL;
    struct clr *clr = builder->clr;
    struct arena *arena = &builder->graph->arena;
    struct wait_node *node = wait_node_add(builder, WAIT_PROCESS, process);
    uint64_t state = wait_state(clr, process);
    const char *child = name_child(builder, process);
    node->name = program_of(clr, process);
    node->unread = has_unread_output(clr, process) && !field_bits(clr, state, "_exited");
    node->outlived = field_bits(clr, state, "_exited") &&
                     (field_bits(clr, process, "_output") || field_bits(clr, process, "_error"));
    struct value code = value_field(clr, object_field(clr, state, "_exitCode"), "value");
    uint64_t status;
    bool has_status = value_read(
        clr,
        code.address ? code : value_field(clr, object_field(clr, state, "_exitStatus"), "<ExitCode>k__BackingField"),
        &status);
    if (node->outlived)
        node->detail = arena_format(arena, "the output of %s, which has already exited%s", child,
                                    has_status ? arena_format(arena, " with status %" PRId32, (int32_t)status) : "");
    else
        node->detail =
            arena_format(arena, "%s to exit%s", child, node->unread ? ", and nothing reads its redirected output" : "");
    return node;
}

static bool is_started(struct blocked_call *call, uint64_t process)
{
    return field_bits(call->clr, process, "_haveProcessId") && !field_bits(call->clr, process, "_disposed") &&
           !field_bits(call->clr, wait_state(call->clr, process), "_exited");
}

struct wait_node *read_process(struct blocked_call *call)
{
    const struct frame *outermost = call->frame;
    while (
        call->frame > call->stack->frames.items &&
        starts_with(method_callee(call->builder->target, call->frame[-1].method)->type, "System.Diagnostics.Process"))
        call->frame--;
    struct blocked_call inner = {call->builder, call->clr, call->thread, .stack = call->stack, .may_sleep = true};
    struct wait_node *output = read_call(&inner, call->frame);
    call_free(&inner);
    call->frame = outermost;
    output = output && output->kind == WAIT_TASK ? output : NULL;
    uint64_t process = output ? 0 : call_object(call, "System.Diagnostics.Process", is_started);
    vector_each (value, call_values(call))
        if (output && *object_definition_name(call->builder->target, *value) &&
            reads_output_in(call->clr, *value, output->address))
            process = *value;
    struct wait_node *node = process_node(call->builder, process);
    if (node)
        wait_link(call->builder, node, output);
    return node;
}

/* A thread that reads one redirected stream to its end never gets there if the child is blocked on the other. */
struct wait_node *find_output_wait(struct wait_builder *builder, struct thread *thread)
{
    struct target *target = builder->target;
    const struct stack *stack = thread_stack(target, thread);
    struct blocked_call call = {builder, builder->clr, thread, .stack = stack};
    for (size_t i = 0; i + 1 < stack->frames.count; i++)
        if (strcmp(method_callee(target, stack->frames.items[i].method)->type, "System.IO.StreamReader") == 0)
            call.frame = &stack->frames.items[i + 1];
    struct wait_node *node = NULL;
    for (size_t i = 0; call.frame && !node && i < call_values(&call)->count; i++) {
        uint64_t process = call.values.items[i];
        if (strcmp(object_definition_name(target, process), "System.Diagnostics.Process") != 0)
            continue;
        uint64_t output = field_bits(call.clr, process, "_standardOutput"),
                 error = field_bits(call.clr, process, "_standardError");
        if (!call_holds(&call, output) && !call_holds(&call, error))
            continue;
        node = process_node(builder, process);
        node->outlived = false;
        node->unread &= output && error;
        node->detail = arena_format(&builder->graph->arena, "the output of %s%s", name_child(builder, process),
                                    node->unread ? ", and nothing reads its other redirected stream" : "");
    }
    call_free(&call);
    return node;
}
