/*
 * A thread that waits for a native lock sleeps on a futex inside the lock, and the lock records its owner's id. Other
 * things sleep on futexes too, so the memory around the futex must look like a contended lock. A lock that was just
 * released has the owner 0.
 */
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "target/stacks.h"
#include "target/waits/waits.h"

struct native_lock {
    uint64_t address, owner_id;
};

static bool is_read(struct process *process, uint64_t address, void *buffer, size_t size)
{
    return process_read(process, address, buffer, size) == MEMORY_PRESENT;
}

static bool read_glibc_mutex(struct process *process, const struct futex_wait *futex, struct native_lock *lock)
{
    enum {
        CONTENDED = 2,
        KIND_AND_ELISION = 0x303,
    };
    struct {
        uint32_t state, entries, owner, users, kind;
    } mutex;
    if (!is_read(process, futex->address, &mutex, sizeof mutex))
        return false;
    *lock = (struct native_lock){futex->address, mutex.owner};
    return futex->value == CONTENDED && mutex.state == CONTENDED && mutex.users &&
           !(mutex.kind & ~(uint32_t)KIND_AND_ELISION);
}

/* musl records an owner only in recursive and error-checking mutexes. The runtime's are recursive. */
static bool read_musl_mutex(struct process *process, const struct futex_wait *futex, struct native_lock *lock)
{
    enum {
        RECURSIVE = 1,
        ERROR_CHECKING = 2,
        OWNER_MASK = 0x3fffffff,
    };
    struct {
        uint32_t kind, state, waiters;
    } mutex;
    uint64_t address = futex->address - sizeof mutex.kind;
    if (address % 8 || !is_read(process, address, &mutex, sizeof mutex))
        return false;
    *lock = (struct native_lock){address, mutex.state & OWNER_MASK};
    return (mutex.kind == RECURSIVE || mutex.kind == ERROR_CHECKING) && mutex.waiters && futex->value & OWNER_MASK;
}

/* The runtime's own critical section, which ends in a mutex and the condition variable that waiters sleep on. */
static bool read_critical_section(struct process *process, const struct futex_wait *futex, struct native_lock *lock)
{
    enum {
        HELD = 1,
        FULLY_INITIALIZED = 3,
        SHORTEST_HEADER = 40,
        MUTEX_SIZE = 40,
        CONDITION_SIZE = 48,
        MOST_ENTRIES = 1 << 16,
    };
    struct {
        uint64_t debug_info;
        uint32_t state, entries;
        uint64_t owner, spin_count;
        uint32_t initialization;
        uint32_t padding, old_flag, old_initialization; /* before .NET 6, other members come first */
    } section;
    for (uint64_t inside = 0; inside <= CONDITION_SIZE; inside += 8) {
        uint64_t address = (futex->address & ~UINT64_C(7)) - inside - SHORTEST_HEADER - MUTEX_SIZE;
        if (is_read(process, address, &section, sizeof section) && section.state > HELD &&
            section.entries < MOST_ENTRIES && section.owner <= INT32_MAX &&
            (section.initialization == FULLY_INITIALIZED || section.old_initialization == FULLY_INITIALIZED)) {
            *lock = (struct native_lock){address, section.state & HELD ? section.owner : 0};
            return true;
        }
    }
    return false;
}

/* The runtime enters critical sections only in its own code, and never in an interruptible wait. */
static bool may_be_in_critical_section(struct target *target, struct thread *thread)
{
    if (!target->runtime_image || (thread->managed && thread->managed->state & THREAD_INTERRUPTIBLE))
        return false;
    const struct stack *stack = thread_stack(target, thread);
    const struct image *c_library = process_image_at(target->process, thread->os->registers.pc);
    vector_each (frame, &stack->frames) {
        const struct image *image = process_image_at(target->process, frame_instruction(frame));
        if (frame->kind == FRAME_NATIVE && image != c_library)
            return image == target->runtime_image;
    }
    return false;
}

static bool read_native_lock(struct target *target, struct thread *thread, const struct futex_wait *futex,
                             struct native_lock *lock)
{
    if (target->process->system == SYSTEM_LINUX_MUSL)
        return read_musl_mutex(target->process, futex, lock);
    return read_glibc_mutex(target->process, futex, lock) ||
           (may_be_in_critical_section(target, thread) && read_critical_section(target->process, futex, lock));
}

const struct frame *static_constructor_frame(struct target *target, struct thread *thread, uint64_t type)
{
    struct method_table table;
    struct method method;
    if (!target->clr || method_table_validity(target->clr, type) != VALID ||
        !method_table_read(target->clr, type, &table))
        return NULL;
    vector_each (frame, &thread_stack(target, thread)->frames) {
        if (frame->kind != FRAME_MANAGED || !method_read(target->clr, frame->method, &method) ||
            chunk_owner(target->clr, method.chunk) != table.canonical)
            continue;
        const char *name = clr_method_simple_name(target->clr, frame->method);
        if (name && strcmp(name, ".cctor") == 0)
            return frame;
    }
    return NULL;
}

bool thread_enters_native_lock(struct target *target, struct thread *thread)
{
    struct futex_wait futex;
    struct native_lock lock;
    return thread_futex_wait(target, thread, &futex) && read_native_lock(target, thread, &futex, &lock);
}

bool find_native_wait(struct target *target, struct thread *thread, struct wait *wait)
{
    struct futex_wait futex;
    struct native_lock lock;
    /* A shared lock's owner can be in another process. */
    if (!thread_futex_wait(target, thread, &futex) || !futex.is_private ||
        !read_native_lock(target, thread, &futex, &lock))
        return false;
    *wait = (struct wait){WAIT_MUTEX, thread, target_thread_with_id(target, lock.owner_id), lock.address,
                          .timed = futex.timed};
    if (!wait->owner)
        return false;
    /* The runtime's record of a running static constructor holds the type, and then the lock. */
    uint64_t type = target->clr ? clr_pointer_or_zero(target->clr, lock.address - 8) : 0;
    if (static_constructor_frame(target, wait->owner, type)) {
        wait->kind = WAIT_STATIC_CONSTRUCTOR;
        wait->type = type;
    }
    return true;
}
