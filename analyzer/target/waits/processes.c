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

/* The arguments are left out, since they may hold secrets. */
static void describe(struct wait_builder *builder, struct wait_node *node, uint64_t process)
{
    struct clr *clr = builder->clr;
    struct arena *arena = &builder->graph->arena;
    uint64_t state = wait_state(clr, process), id = (uint32_t)field_bits(clr, process, "_processId");
    const char *file = clr_string(clr, field_bits(clr, field_bits(clr, process, "_startInfo"), "_fileName"));
    const char *child = arena_format(arena, "%s (pid %" PRIu64 ")", file ? file : "a child process", id);
    node->kind = WAIT_PROCESS;
    node->name = file;
    node->outlived = field_bits(clr, state, "_exited") &&
                     (field_bits(clr, process, "_output") || field_bits(clr, process, "_error"));
    int32_t status = (int32_t)value_or_zero(clr, value_field(clr, object_field(clr, state, "_exitCode"), "value"));
    if (node->outlived)
        node->detail =
            arena_format(arena, "the output of %s, which has already exited with status %" PRId32, child, status);
    else
        node->detail = arena_format(arena, "%s to exit%s", child,
                                    has_unread_output(clr, process) ? ", and nothing reads its redirected output" : "");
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
    if (!process)
        return NULL;
    struct wait_node *node = wait_node_add(call->builder, WAIT_PROCESS, process);
    describe(call->builder, node, process);
    wait_link(call->builder, node, output);
    return node;
}

void describe_process_task(struct wait_builder *builder, struct wait_node *node)
{
    describe(builder, node,
             value_or_zero(builder->clr, value_field(builder->clr, node->task->state_machine, "<>4__this")));
}
