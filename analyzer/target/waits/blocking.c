#include "target/waits/blocking.h"

#include "arch/instruction.h"
#include "base/budgets.h"
#include "target/stacks.h"
#include "target/waits/macos_calls.h"
#include "target/waits/windows_waits.h"

enum {
    FUTEX_OPERATION_MASK = 0x7f,
    FUTEX_PRIVATE = 0x80,
    FUTEX_REALTIME = 0x100,
    FUTEX_WAIT_PLAIN = 0,
    FUTEX_WAIT_BITSET = 9,
    FUTEX_TIMEOUT_ARGUMENT = 3,
    MUTEX_CONTENDED = 2,
    /* What a call gives when a stop or a signal has cut its wait short. */
    INTERRUPTED = -4,
    FIRST_RESTART_CODE = -516,
    LAST_RESTART_CODE = -512,
    NAMED_FRAMES = 6,
    CLOCK_TOLERANCE = 20, /* milliseconds: the runtime reads a coarse clock */
    X64_SYSTEM_CALL = 0x050f,
    LONGEST_PREEMPTION = 500,
};

enum timeout_form {
    NEVER,
    ALWAYS,
    MILLISECONDS, /* negative for none */
    TIMESPEC,     /* null for none */
};

/* Calls that can block for long. The numbers are Linux's, by processor, and -1 where it has no such call. */
static const struct blocking_call {
    const char *function;
    int16_t numbers[2];
    enum wait_purpose purpose;
    const char *description;
    enum timeout_form timeout;
    unsigned argument;
} CALLS[] = {
    {"pthread_cond_timedwait", {-1, -1}, PURPOSE_SIGNAL, NULL, ALWAYS, 0},
    {"pthread_cond_timedwait_relative_np", {-1, -1}, PURPOSE_SIGNAL, NULL, ALWAYS, 0},
    {"pthread_cond_wait", {-1, -1}, PURPOSE_SIGNAL, NULL, NEVER, 0},
    {"read", {0, 63}, PURPOSE_IO, "a read", NEVER, 0},
    {"readv", {19, 65}, PURPOSE_IO, "a read", NEVER, 0},
    {"write", {1, 64}, PURPOSE_IO, "a write", NEVER, 0},
    {"recv", {45, 207}, PURPOSE_IO, "a read from a socket", NEVER, 0},
    {"recvmsg", {47, 212}, PURPOSE_IO, "a read from a socket", NEVER, 0},
    {"send", {44, 206}, PURPOSE_IO, "a write to a socket", NEVER, 0},
    {"sendmsg", {46, 211}, PURPOSE_IO, "a write to a socket", NEVER, 0},
    {"connect", {42, 203}, PURPOSE_IO, "a socket to connect", NEVER, 0},
    {"accept", {43, 202}, PURPOSE_IO, "a connection", NEVER, 0},
    {"accept4", {288, 242}, PURPOSE_IO, "a connection", NEVER, 0},
    {"open", {257, 56}, PURPOSE_IO, "a file to open", NEVER, 0},
    {"flock", {73, 32}, PURPOSE_IO, "a file lock", NEVER, 0},
    {"waitpid", {61, 260}, PURPOSE_IO, "a child process", NEVER, 0},
    {"waitid", {247, 95}, PURPOSE_IO, "a child process", NEVER, 0},
    {"poll", {7, -1}, PURPOSE_IO, "I/O in poll", MILLISECONDS, 2},
    {"ppoll", {271, 73}, PURPOSE_IO, "I/O in poll", TIMESPEC, 2},
    {"epoll_wait", {232, -1}, PURPOSE_IO, "I/O in epoll", MILLISECONDS, 3},
    {"epoll_pwait", {281, 22}, PURPOSE_IO, "I/O in epoll", MILLISECONDS, 3},
    {"kevent", {-1, -1}, PURPOSE_IO, "I/O in kevent", NEVER, 0},
    {"select", {270, 72}, PURPOSE_IO, "I/O in select", ALWAYS, 0},
    {"nanosleep", {35, 101}, PURPOSE_SLEEP, NULL, TIMESPEC, 0},
    {"clock_nanosleep", {230, 115}, PURPOSE_SLEEP, NULL, TIMESPEC, 2},
    {"pause", {34, -1}, PURPOSE_SLEEP, "a signal", NEVER, 0},
    {"sigsuspend", {130, 133}, PURPOSE_SLEEP, "a signal", NEVER, 0},
};

static const struct linux_calls *calls_of(const struct target *target)
{
    return &target->dump->arch->linux_calls;
}

struct system_call {
    enum blocked blocked;
    int64_t number; /* -1 when it is in none, or that is unknown */
    uint64_t arguments[4];
};

struct registers thread_wait_registers(struct target *target, struct thread *thread)
{
    size_t first = thread_stack(target, thread)->first;
    if (!first)
        return thread->os->registers;
    struct stack stack = thread_walk_stack(target, thread, STACK_REGISTERS);
    struct registers registers = first < stack.registers.count ? stack.registers.items[first] : (struct registers){0};
    stack_free(&stack);
    return registers;
}

static bool is_futex_wait(uint64_t operation)
{
    return operation < 2 * FUTEX_REALTIME && ((operation & FUTEX_OPERATION_MASK) == FUTEX_WAIT_PLAIN ||
                                              (operation & FUTEX_OPERATION_MASK) == FUTEX_WAIT_BITSET);
}

static bool is_cut_short(int64_t result)
{
    return result == INTERRUPTED || (result >= FIRST_RESTART_CODE && result <= LAST_RESTART_CODE);
}

/* A signal's frame keeps the number only of a call that will start again. A futex wait is known by its operation. */
static struct system_call interrupted_call(struct target *target, const struct registers *registers,
                                           struct system_call call)
{
    uint32_t around;
    int64_t result = (int64_t)registers->value[X64_RAX];
    if (target->dump->arch->id != ARCH_X64 || !register_known(registers, X64_R10) ||
        !process_read_u32(target->process, registers->pc - X64_SYSTEM_CALL_SIZE, &around))
        return call;
    if (!is_beside_x64_system_call(around))
        call.blocked = BLOCKED_NO;
    else if (around >> 16 == X64_SYSTEM_CALL)
        call.number = result;
    else if (is_cut_short(result) && call.arguments[1] & FUTEX_PRIVATE && is_futex_wait(call.arguments[1]))
        call.number = calls_of(target)->futex;
    call.blocked = call.number >= 0 ? BLOCKED_YES : call.blocked;
    return call;
}

static struct system_call system_call_of(struct target *target, struct thread *thread)
{
    struct system_call call = {BLOCKED_UNKNOWN, -1, {0}};
    bool is_linux = target->process->system == SYSTEM_LINUX || target->process->system == SYSTEM_LINUX_MUSL;
    if (!thread->os || !is_linux)
        return call;
    struct registers registers = thread_wait_registers(target, thread);
    for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = registers.value[calls_of(target)->arguments[i]];
    /* A Mach-O core of a Linux process has no place for the call's number either. */
    if (thread_stack(target, thread)->first || target->dump->format == DUMP_MACHO)
        return interrupted_call(target, &registers, call);
    call.number = thread->os->system_call;
    if (call.number >= 0)
        call.blocked = target->dump->arch->id != ARCH_X64 || is_cut_short((int64_t)registers.value[X64_RAX]) ||
                               (int64_t)registers.value[X64_RAX] == call.number
                           ? BLOCKED_YES
                           : BLOCKED_NO;
    else if (calls_of(target)->always_recorded)
        call.blocked = BLOCKED_NO;
    /* A timed wait goes on in another call after the thread was stopped, with the same arguments. */
    if (call.number == calls_of(target)->restart_syscall && call.arguments[1] & FUTEX_PRIVATE &&
        is_futex_wait(call.arguments[1]) && call.arguments[FUTEX_TIMEOUT_ARGUMENT])
        call.number = calls_of(target)->futex;
    return call;
}

static bool as_futex_wait(const struct target *target, const struct system_call *call, struct futex_wait *wait)
{
    *wait = (struct futex_wait){
        .address = call->arguments[0],
        .value = (uint32_t)call->arguments[2],
        .timed = call->arguments[FUTEX_TIMEOUT_ARGUMENT],
        .is_private = call->arguments[1] & FUTEX_PRIVATE,
        .is_plain = (call->arguments[1] & FUTEX_OPERATION_MASK) == FUTEX_WAIT_PLAIN,
    };
    return call->number == calls_of(target)->futex && is_futex_wait((uint32_t)call->arguments[1]);
}

static bool as_macos_wait(struct target *target, struct thread *thread, struct futex_wait *wait)
{
    struct macos_wait found;
    if (target->process->system != SYSTEM_MACOS || !thread->os)
        return false;
    struct registers registers = thread_wait_registers(target, thread);
    bool waits = macos_lock_wait(target->process, &registers, &found);
    *wait = (struct futex_wait){found.address, 0, found.timed, true, found.on_mutex};
    return waits;
}

bool thread_futex_wait(struct target *target, struct thread *thread, struct futex_wait *wait)
{
    if (as_macos_wait(target, thread, wait))
        return true;
    struct system_call call = system_call_of(target, thread);
    return as_futex_wait(target, &call, wait);
}

static const struct blocking_call *numbered_call(const struct target *target, int64_t number)
{
    for (size_t i = 0; number >= 0 && i < COUNT_OF(CALLS); i++)
        if (CALLS[i].numbers[target->dump->arch->id] == number)
            return &CALLS[i];
    return NULL;
}

static const struct blocking_call *named_call(struct target *target, const struct stack *stack)
{
    for (size_t i = stack->first; i < stack->frames.count && i < stack->first + NAMED_FRAMES; i++) {
        const struct frame *frame = &stack->frames.items[i];
        const char *name = frame->kind == FRAME_NATIVE ? frame_place(target, frame, false).name : NULL;
        if (frame->kind == FRAME_MANAGED)
            break;
        for (size_t k = 0; name && k < COUNT_OF(CALLS); k++)
            if (strcmp(name + strspn(name, "_"), CALLS[k].function) == 0)
                return &CALLS[k];
    }
    return NULL;
}

static struct kernel_wait wait_by_name(struct target *target, struct thread *thread)
{
    const struct stack *stack = thread_stack(target, thread);
    const struct blocking_call *call = named_call(target, stack);
    if (call)
        return (struct kernel_wait){BLOCKED_YES, call->purpose, call->timeout != NEVER, call->description};
    bool runs = stack->first < stack->frames.count && stack->frames.items[stack->first].kind == FRAME_MANAGED;
    return (struct kernel_wait){.blocked = runs ? BLOCKED_NO : BLOCKED_UNKNOWN};
}

struct kernel_wait thread_kernel_wait(struct target *target, struct thread *thread)
{
    if (target->process->system == SYSTEM_WINDOWS)
        return windows_kernel_wait(target, thread);
    struct system_call call = system_call_of(target, thread);
    struct futex_wait futex;
    if (as_macos_wait(target, thread, &futex))
        return (struct kernel_wait){BLOCKED_YES, PURPOSE_SIGNAL, futex.timed, NULL};
    if (call.blocked != BLOCKED_YES)
        return call.blocked == BLOCKED_NO ? (struct kernel_wait){.blocked = BLOCKED_NO} : wait_by_name(target, thread);
    if (as_futex_wait(target, &call, &futex))
        return (struct kernel_wait){BLOCKED_YES, PURPOSE_SIGNAL, futex.timed, NULL};
    if (call.number == calls_of(target)->restart_syscall) {
        struct kernel_wait named = wait_by_name(target, thread);
        return (struct kernel_wait){BLOCKED_YES, named.purpose, true, named.description};
    }
    const struct blocking_call *known = numbered_call(target, call.number);
    if (!known)
        return (struct kernel_wait){.blocked = BLOCKED_NO};
    uint64_t timeout = call.arguments[known->argument];
    bool timed = known->timeout == MILLISECONDS ? (int32_t)timeout >= 0
                 : known->timeout == TIMESPEC   ? timeout != 0
                                                : known->timeout == ALWAYS;
    return (struct kernel_wait){BLOCKED_YES, known->purpose, timed, known->description};
}

enum blocking thread_blocking(struct target *target, struct thread *thread)
{
    struct futex_wait futex;
    struct kernel_wait wait = thread_kernel_wait(target, thread);
    if (wait.blocked == BLOCKED_UNKNOWN)
        return BLOCKING_UNKNOWN;
    if (wait.blocked == BLOCKED_NO || wait.purpose != PURPOSE_SIGNAL)
        return BLOCKING_NOT;
    if (thread_futex_wait(target, thread, &futex) && futex.is_plain && !futex.timed && futex.value >= MUTEX_CONTENDED &&
        target->process->system != SYSTEM_LINUX_MUSL)
        return BLOCKING_ON_MUTEX;
    if (target->process->system == SYSTEM_WINDOWS && windows_awaited_lock(target, thread).kind != WINDOWS_NO_LOCK)
        return BLOCKING_ON_MUTEX;
    return wait.timed ? BLOCKING_TIMED : BLOCKING_FOREVER;
}

static uint64_t timespec_milliseconds(struct target *target, uint64_t address)
{
    uint64_t seconds, nanoseconds;
    if (!process_read_u64(target->process, address, &seconds) ||
        !process_read_u64(target->process, address + 8, &nanoseconds) || seconds > UINT32_MAX)
        return 0;
    return seconds * 1000 + nanoseconds % 1000000000 / 1000000;
}

/* On the monotonic clock, in milliseconds; or 0. */
static uint64_t deadline_of(struct target *target, const struct system_call *call)
{
    struct futex_wait futex;
    return as_futex_wait(target, call, &futex) && futex.timed && !futex.is_plain &&
                   !(call->arguments[1] & FUTEX_REALTIME)
               ? timespec_milliseconds(target, call->arguments[FUTEX_TIMEOUT_ARGUMENT])
               : 0;
}

uint64_t earliest_deadline(struct target *target)
{
    uint64_t earliest = UINT64_MAX;
    for (size_t i = 0; i < target->os_thread_count; i++) {
        struct system_call call = system_call_of(target, &target->threads.items[i]);
        uint64_t deadline = call.blocked == BLOCKED_YES ? deadline_of(target, &call) : 0;
        earliest = deadline && deadline < earliest ? deadline : earliest;
    }
    return earliest;
}

/* The frames of a wait keep its start and its timeout, which add up to the deadline. Programs ask for whole seconds. */
static uint64_t timeout_in_frames(struct target *target, struct thread *thread, uint64_t deadline)
{
    const struct stack *stack = thread_stack(target, thread);
    uint64_t start = stack->first < stack->frames.count ? stack->frames.items[stack->first].sp : 0;
    struct bytes words = bytes_slice(dump_view(target->dump, start), 0, MAX_WAIT_FRAMES_SIZE);
    words = words.size ? words : dump_view(target->dump, start);
    uint64_t found = UINT64_MAX;
    for (size_t at = 0; at + 4 <= words.size; at += 4) {
        uint32_t timeout = bytes_u32(words, at);
        if (timeout < LONG_WAIT_MILLISECONDS || timeout % 1000 || timeout >= found || timeout > deadline)
            continue;
        for (size_t other = 0; other + 4 <= words.size; other += 4)
            if ((uint32_t)(deadline - timeout + CLOCK_TOLERANCE - bytes_u32(words, other)) < LONGEST_PREEMPTION)
                found = timeout;
    }
    return found == UINT64_MAX ? 0 : found;
}

uint64_t thread_timeout(struct target *target, struct thread *thread, uint64_t earliest)
{
    struct system_call call = system_call_of(target, thread);
    struct futex_wait futex;
    const struct blocking_call *known = numbered_call(target, call.number);
    if (known && known->timeout == MILLISECONDS)
        return (uint32_t)call.arguments[known->argument];
    if (known)
        return known->timeout == TIMESPEC ? timespec_milliseconds(target, call.arguments[known->argument]) : 0;
    if (as_futex_wait(target, &call, &futex) && futex.is_plain)
        return timespec_milliseconds(target, call.arguments[FUTEX_TIMEOUT_ARGUMENT]);
    uint64_t deadline = deadline_of(target, &call);
    if (deadline > earliest && deadline - earliest >= LONG_WAIT_MILLISECONDS)
        return deadline - earliest;
    return deadline ? timeout_in_frames(target, thread, deadline) : 0;
}
