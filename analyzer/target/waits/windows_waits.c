#include "target/waits/windows_waits.h"

#include "target/stacks.h"

enum {
    STUB_SIZE = 0x14, /* mov r10, rcx; mov eax, NUMBER; a test and a branch; syscall */
    STUB_NUMBER = 4,
    FIFTH_ARGUMENT = 40,
    LOCK_FRAMES = 6,
    LOCK_FRAMES_SIZE = 512,
    SECTION_LOCK_COUNT = 8,
    SECTION_SEMAPHORE = 24,
    MOST_RECURSION = 1 << 16,
};

static const uint32_t STUB_START = 0xb8d18b4c, INFINITE = UINT32_MAX;

enum timeout_place {
    TIMEOUT_UNKNOWN, /* so it counts as timed, which can end no deadlock's cycle */
    TIMEOUT_IN_FIFTH_ARGUMENT,
    TIMEOUT_IN_CALLER,
};

/* The numbers have been the same since Windows 10, and serve when ntdll's file is missing. 0 where they change. */
static const struct waiting_call {
    const char *name;
    uint32_t number;
    enum wait_purpose purpose;
    enum timeout_place timeout;
    const char *description;
} CALLS[] = {
    {"NtWaitForMultipleObjects", 0x5b, PURPOSE_SIGNAL, TIMEOUT_IN_FIFTH_ARGUMENT, NULL},
    {"NtWaitForSingleObject", 0x4, PURPOSE_SIGNAL, TIMEOUT_IN_CALLER, NULL},
    {"NtWaitForAlertByThreadId", 0, PURPOSE_SIGNAL, TIMEOUT_UNKNOWN, NULL},
    {"NtWaitForWorkViaWorkerFactory", 0, PURPOSE_SIGNAL, TIMEOUT_UNKNOWN, NULL},
    {"NtRemoveIoCompletion", 0x9, PURPOSE_SIGNAL, TIMEOUT_IN_FIFTH_ARGUMENT, NULL},
    {"NtRemoveIoCompletionEx", 0, PURPOSE_IO, TIMEOUT_IN_FIFTH_ARGUMENT, "an I/O completion"},
    {"NtDelayExecution", 0x34, PURPOSE_SLEEP, TIMEOUT_UNKNOWN, NULL},
    {"NtReadFile", 0x6, PURPOSE_IO, TIMEOUT_UNKNOWN, "a read"},
};

static bool is_in_ntdll(struct target *target, const struct frame *frame)
{
    const struct image *image = process_image_at(target->process, frame_instruction(frame));
    return frame->kind == FRAME_NATIVE && image && strcasecmp(image->name, "ntdll.dll") == 0;
}

static const struct waiting_call *call_at(struct target *target, const struct frame *top)
{
    const char *name = frame_place(target, top, false).name;
    struct bytes stub = dump_view(target->dump, top->ip - STUB_SIZE);
    uint32_t number = !name && bytes_u32(stub, 0) == STUB_START && bytes_u16(stub, STUB_SIZE - 2) == 0x050f
                          ? bytes_u32(stub, STUB_NUMBER)
                          : 0;
    /* ntdll has a second name for each, which starts with Zw. */
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        if (name ? strlen(name) > 2 && strcmp(name + 2, CALLS[i].name + 2) == 0 : number && number == CALLS[i].number)
            return &CALLS[i];
    return NULL;
}

/* WaitForSingleObjectEx keeps its count of milliseconds in a register that the kernel preserves. */
static bool holds_infinite(const struct target *target, const struct registers *registers)
{
    for (unsigned i = 0; i < target->dump->arch->pushed_count; i++)
        if (registers->value[target->dump->arch->pushed[i]] == INFINITE)
            return true;
    return false;
}

struct kernel_wait windows_kernel_wait(struct target *target, struct thread *thread)
{
    const struct stack *stack = thread_stack(target, thread);
    if (!thread->os || !stack->frames.count || stack->first || !is_in_ntdll(target, stack->frames.items))
        return (struct kernel_wait){.blocked = stack->first || !stack->frames.count ? BLOCKED_UNKNOWN : BLOCKED_NO};
    if (windows_awaited_lock(target, thread).kind != WINDOWS_NO_LOCK)
        return (struct kernel_wait){BLOCKED_YES, PURPOSE_SIGNAL, false, NULL};
    const struct waiting_call *call = call_at(target, stack->frames.items);
    uint64_t timeout = 1;
    if (!call ||
        (call->timeout == TIMEOUT_IN_FIFTH_ARGUMENT &&
         !process_read_u64(target->process, stack->frames.items[0].sp + FIFTH_ARGUMENT, &timeout)) ||
        (call->timeout == TIMEOUT_IN_CALLER && !holds_infinite(target, &thread->os->registers)))
        return (struct kernel_wait){.blocked = BLOCKED_UNKNOWN};
    return (struct kernel_wait){BLOCKED_YES, call->purpose, timeout && call->timeout != TIMEOUT_IN_CALLER,
                                call->description};
}

/* Of a critical section that another thread holds; else NULL. */
static struct thread *section_owner(struct target *target, const struct thread *waiter, uint64_t address)
{
    struct {
        uint64_t debug_info;
        uint32_t lock_count, recursion;
        uint64_t owner;
    } section;
    if (address % 8 || !dump_read(target->dump, address, &section, sizeof section) ||
        section.lock_count == UINT32_MAX || !section.recursion || section.recursion >= MOST_RECURSION)
        return NULL;
    struct thread *owner = target_thread_with_id(target, section.owner);
    return owner != waiter ? owner : NULL;
}

/* A thread that waits on an address queues a record on its stack, in which that address precedes its own id. */
static uint64_t awaited_address(const struct thread *thread, struct bytes frames)
{
    for (size_t at = 0; at + 16 <= frames.size; at += 8)
        if (bytes_u32(frames, at + 8) == thread->os_id && bytes_u64(frames, at) > UINT16_MAX)
            return bytes_u64(frames, at);
    return 0;
}

/* Windows waits on a critical section's count, and Wine on its semaphore. */
static struct windows_lock section_around(struct target *target, struct thread *thread, uint64_t inside)
{
    static const uint8_t offsets[] = {SECTION_LOCK_COUNT, SECTION_SEMAPHORE};
    for (size_t i = 0; i < sizeof offsets; i++) {
        struct thread *owner = section_owner(target, thread, inside - offsets[i]);
        if (owner)
            return (struct windows_lock){WINDOWS_CRITICAL_SECTION, inside - offsets[i], owner};
    }
    return (struct windows_lock){.kind = WINDOWS_NO_LOCK};
}

/* For a thread that is known to be entering one: the function keeps its argument in a register, or has saved that. */
static struct windows_lock section_among(struct target *target, struct thread *thread, struct bytes frames)
{
    struct windows_lock found = {.kind = WINDOWS_CRITICAL_SECTION};
    const struct arch *arch = target->dump->arch;
    for (size_t i = 0; i < arch->pushed_count + frames.size / 8; i++) {
        uint64_t word = i < arch->pushed_count ? thread->os->registers.value[arch->pushed[i]]
                                               : bytes_u64(frames, 8 * (i - arch->pushed_count));
        struct thread *owner = section_owner(target, thread, word);
        if (owner && found.owner && word != found.address)
            return (struct windows_lock){.kind = WINDOWS_CRITICAL_SECTION};
        if (owner)
            found = (struct windows_lock){WINDOWS_CRITICAL_SECTION, word, owner};
    }
    return found;
}

struct windows_lock windows_awaited_lock(struct target *target, struct thread *thread)
{
    const struct stack *stack = thread_stack(target, thread);
    const struct frame *top = stack->frames.items;
    if (!thread->os || stack->first || stack->frames.count < 2 || !is_in_ntdll(target, top) ||
        !is_in_ntdll(target, top + 1))
        return (struct windows_lock){.kind = WINDOWS_NO_LOCK};
    const char *stub = frame_place(target, top, false).name;
    if (stub && !strstr(stub, "WaitFor"))
        return (struct windows_lock){.kind = WINDOWS_NO_LOCK};
    struct bytes frames = dump_view(target->dump, top->sp);
    frames.size = frames.size < LOCK_FRAMES_SIZE ? frames.size : LOCK_FRAMES_SIZE;
    uint64_t address = awaited_address(thread, frames);
    struct windows_lock section = section_around(target, thread, address);
    if (!stub)
        return section;
    for (size_t i = 1; i < stack->frames.count && i < LOCK_FRAMES && is_in_ntdll(target, &top[i]); i++) {
        const char *name = frame_place(target, &top[i], false).name;
        if (name && strstr(name, "AcquireSRWLock"))
            return (struct windows_lock){WINDOWS_SRW_LOCK, address & ~UINT64_C(7), NULL};
        if (!name || !(strstr(name, "EnterCriticalSection") || strstr(name, "WaitForCriticalSection")))
            continue;
        if (i + 1 < stack->frames.count && top[i + 1].sp - top->sp < frames.size)
            frames.size = top[i + 1].sp - top->sp;
        return section.owner ? section : section_among(target, thread, frames);
    }
    return (struct windows_lock){.kind = WINDOWS_NO_LOCK};
}
