#include "unwind/stack.h"

void stack_free(struct stack *stack)
{
    vector_free(&stack->frames);
    vector_free(&stack->registers);
    vector_free(&stack->interruptions);
}

const char *frame_kind_name(enum frame_kind kind)
{
    return kind == FRAME_MANAGED ? "managed" : kind == FRAME_NATIVE ? "native" : "runtime";
}

const char *frame_trust_name(enum frame_trust trust)
{
    static const char *const names[] = {
        [TRUST_CONTEXT] = "context",
        [TRUST_SIGNAL_FRAME] = "signal-frame",
        [TRUST_UNWIND_INFO] = "unwind-info",
        [TRUST_FRAME_CHAIN] = "frame-chain",
        [TRUST_INSTRUCTIONS] = "instructions",
        [TRUST_FRAME_POINTER] = "frame-pointer",
        [TRUST_SCAN] = "scan",
    };
    return names[trust];
}

bool frame_is_informative(const struct frame *frame)
{
    return !frame->record || frame->method;
}
