#include "target/waits/blocking.h"

#include "target/stacks.h"

enum {
    FUTEX_OPERATION_MASK = 0x7f,
    FUTEX_PRIVATE = 0x80,
    FUTEX_WAIT_PLAIN = 0,
    FUTEX_WAIT_BITSET = 9,
};

static const struct linux_calls *calls_of(const struct target *target)
{
    return &target->dump->arch->linux_calls;
}

/* The thread that took the fatal signal has left its wait for the handler. */
static bool records_system_call(struct target *target, struct thread *thread)
{
    return thread->os && !thread_stack(target, thread)->first && target->dump->format == DUMP_ELF &&
           (calls_of(target)->always_recorded || thread->os->system_call >= 0);
}

static uint64_t argument(const struct target *target, const struct thread *thread, unsigned number)
{
    return thread->os->registers.value[calls_of(target)->arguments[number]];
}

bool thread_futex_wait(struct target *target, struct thread *thread, struct futex_wait *wait)
{
    if (!records_system_call(target, thread) || thread->os->system_call != calls_of(target)->futex)
        return false;
    uint64_t operation = argument(target, thread, 1) & FUTEX_OPERATION_MASK;
    *wait = (struct futex_wait){
        .address = argument(target, thread, 0),
        .value = (uint32_t)argument(target, thread, 2),
        .timed = argument(target, thread, 3),
        .is_private = argument(target, thread, 1) & FUTEX_PRIVATE,
        .is_plain = operation == FUTEX_WAIT_PLAIN,
    };
    return wait->is_plain || operation == FUTEX_WAIT_BITSET;
}

enum blocking thread_blocking(struct target *target, struct thread *thread)
{
    struct futex_wait wait;
    if (!records_system_call(target, thread))
        return BLOCKING_UNKNOWN;
    /* A timed wait goes on in this call after the thread was stopped. */
    if (thread->os->system_call == calls_of(target)->restart_syscall)
        return BLOCKING_TIMED;
    if (!thread_futex_wait(target, thread, &wait))
        return BLOCKING_NOT;
    if (wait.is_plain && target->process->system == SYSTEM_LINUX)
        return BLOCKING_ON_MUTEX;
    return wait.timed ? BLOCKING_TIMED : BLOCKING_FOREVER;
}
