/*
 * A thread that waits for a native lock sleeps on a futex inside the lock, and the lock records its owner's id. Other
 * things sleep on futexes too, so the memory around the futex must look like a contended lock. A lock that was just
 * released has the owner 0.
 */
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "target/waits/builder.h"
#include "target/waits/macos_calls.h"
#include "target/waits/windows_waits.h"

enum {
    LARGEST_STACK_SIZE = 256 << 20,
};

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
    /* macOS waits on the condition's start, behind a larger mutex, which is within the same reach. */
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
    if (target->process->system == SYSTEM_MACOS && futex->is_plain) {
        *lock = (struct native_lock){futex->address, macos_mutex_owner(target->process, futex->address)};
        return true;
    }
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
    if (target->process->system == SYSTEM_WINDOWS)
        return windows_awaited_lock(target, thread).kind != WINDOWS_NO_LOCK;
    return thread_futex_wait(target, thread, &futex) && read_native_lock(target, thread, &futex, &lock);
}

/* glibc records the writer of a read-write lock, but not its readers. Waiters sleep on one of two futexes in it. */
static struct wait_node *find_glibc_rwlock(struct wait_builder *builder, const struct futex_wait *futex)
{
    enum {
        PHASE_FUTEX = 8,
        WRITERS_FUTEX = 12,
        WRITE_LOCKED = 3,
        FUTEX_IS_USED = 2,
        LAST_PREFERENCE = 2,
    };
    struct {
        uint32_t readers, writers, phase_futex, writers_futex, padding[2], writer, shared;
        uint64_t unused[2];
        uint32_t preference;
    } lock;
    uint64_t address = futex->address - (futex->address % 8 ? WRITERS_FUTEX : PHASE_FUTEX);
    if (futex->is_plain || futex->value != (FUTEX_IS_USED | 1) ||
        !is_read(builder->target->process, address, &lock, sizeof lock) ||
        (lock.readers & WRITE_LOCKED) != WRITE_LOCKED || lock.padding[0] || lock.padding[1] || lock.shared ||
        lock.preference > LAST_PREFERENCE)
        return NULL;
    struct thread *writer = target_thread_with_id(builder->target, lock.writer);
    return writer ? wait_lock_node(builder, WAIT_NATIVE_RWLOCK, address, writer, false) : NULL;
}

/* A robust mutex, which is also what a named Mutex uses, has its owner's id in the futex itself. */
static struct thread *robust_mutex_owner(struct target *target, const struct futex_wait *futex)
{
    enum {
        OWNER_MASK = 0x3fffffff,
        IS_ROBUST = 0x10,
    };
    struct {
        uint32_t state, entries, owner, users, kind;
    } mutex;
    if (futex->value <= INT32_MAX || futex->is_private)
        return NULL;
    /* createdump leaves out the shared file that holds a named Mutex. */
    bool fits = !is_read(target->process, futex->address, &mutex, sizeof mutex) ||
                (mutex.state == futex->value && mutex.owner == (mutex.state & OWNER_MASK) && mutex.kind & IS_ROBUST);
    return fits ? target_thread_with_id(target, futex->value & OWNER_MASK) : NULL;
}

/* pthread_join sleeps on the word that holds the other thread's id until the kernel clears it. */
static struct thread *joined_thread(struct target *target, const struct futex_wait *futex)
{
    uint32_t now;
    bool fits = target->process->system == SYSTEM_LINUX && !futex->is_private &&
                process_read_u32(target->process, futex->address, &now) && now == futex->value;
    struct thread *thread = fits ? target_thread_with_id(target, futex->value) : NULL;
    /* The word lies in that thread's own record, just above its stack. */
    uint64_t sp = thread && thread->os ? thread->os->registers.value[target->dump->arch->sp] : 0;
    return sp && futex->address - sp < LARGEST_STACK_SIZE ? thread : NULL;
}

/*
 * The C library's own locks, such as malloc's, record no owner. But a signal handler that waits for one, while the code
 * that it interrupted is inside the library and has that lock's address at hand, waits for its own thread.
 */
static bool interrupted_its_holder(struct target *target, struct thread *thread, const struct futex_wait *futex)
{
    const struct image *c_library = process_image_at(target->process, thread->os->registers.pc);
    if (!c_library || !futex->is_plain || futex->value != 2 || !thread_stack(target, thread)->interruptions.count)
        return false;
    struct stack stack = thread_walk_stack(target, thread, STACK_REGISTERS);
    bool found = false;
    vector_each (interruption, &stack.interruptions) {
        for (size_t i = interruption->frame;
             i > stack.first && i < stack.frames.count && i < stack.registers.count &&
             process_image_at(target->process, frame_instruction(&stack.frames.items[i])) == c_library;
             i++)
            for (unsigned number = 0; number < MAX_REGISTERS; number++)
                found |= register_known(&stack.registers.items[i], number) &&
                         stack.registers.items[i].value[number] == futex->address;
    }
    stack_free(&stack);
    return found;
}

static bool runs_module_initializer(struct target *target, struct thread *thread)
{
    vector_each (frame, &thread_stack(target, thread)->frames) {
        const struct callee *callee = method_callee(target, frame->method);
        if (strcmp(callee->type, "<Module>") == 0 && strcmp(callee->name, ".cctor") == 0)
            return true;
    }
    return false;
}

static struct wait_node *owned_mutex(struct wait_builder *builder, struct thread *waiter, struct thread *owner,
                                     uint64_t address)
{
    struct target *target = builder->target;
    /* The runtime's record of a running static constructor holds the type, and then the lock. */
    uint64_t type = target->clr ? clr_pointer_or_zero(target->clr, address - 8) : 0;
    if (static_constructor_frame(target, owner, type)) {
        struct wait_node *node = wait_lock_node(builder, WAIT_STATIC_CONSTRUCTOR, address, owner, false);
        node->type = type;
        return node;
    }
    bool initializes = runs_module_initializer(target, owner) && may_be_in_critical_section(target, waiter);
    return wait_lock_node(builder, initializes ? WAIT_MODULE_INITIALIZER : WAIT_MUTEX, address, owner, false);
}

/* A lock that only the name of its function gives away: one that readers hold, or one whose memory the dump lacks. */
static struct wait_node *find_unowned_lock(struct wait_builder *builder, struct thread *thread,
                                           const struct futex_wait *futex)
{
    const struct stack *stack = thread_stack(builder->target, thread);
    for (size_t i = stack->first; i < stack->frames.count && i < stack->first + 3; i++) {
        const char *name = frame_place(builder->target, &stack->frames.items[i], false).name;
        if (name && strstr(name, "pthread_mutex_lock"))
            return wait_lock_node(builder, WAIT_MUTEX, futex->address, NULL, false);
        if (name && strstr(name, "pthread_rwlock_"))
            return wait_lock_node(builder, WAIT_NATIVE_RWLOCK, (futex->address & ~UINT64_C(7)) - 8, NULL, false);
    }
    return NULL;
}

static struct wait_node *find_windows_lock(struct wait_builder *builder, struct thread *thread)
{
    struct windows_lock lock = windows_awaited_lock(builder->target, thread);
    if (lock.owner)
        return owned_mutex(builder, thread, lock.owner, lock.address);
    enum wait_kind kind = lock.kind == WINDOWS_SRW_LOCK ? WAIT_NATIVE_RWLOCK : WAIT_MUTEX;
    return lock.kind == WINDOWS_NO_LOCK ? NULL : wait_lock_node(builder, kind, lock.address, NULL, false);
}

struct wait_node *find_native_lock(struct wait_builder *builder, struct thread *thread)
{
    struct target *target = builder->target;
    struct futex_wait futex;
    struct native_lock lock;
    if (target->process->system == SYSTEM_WINDOWS)
        return find_windows_lock(builder, thread);
    if (!thread_futex_wait(target, thread, &futex))
        return NULL;
    struct thread *owner = robust_mutex_owner(target, &futex);
    if (owner)
        return wait_lock_node(builder, WAIT_MUTEX, futex.address, owner, false);
    if ((owner = joined_thread(target, &futex)))
        return wait_lock_node(builder, WAIT_JOIN, futex.address, owner, false);
    /* A shared lock's owner can be in another process. */
    if (!futex.is_private)
        return NULL;
    if (read_native_lock(target, thread, &futex, &lock) && (owner = target_thread_with_id(target, lock.owner_id)))
        return owned_mutex(builder, thread, owner, lock.address);
    struct wait_node *node = find_glibc_rwlock(builder, &futex);
    if (node || !interrupted_its_holder(target, thread, &futex))
        return node ? node : find_unowned_lock(builder, thread, &futex);
    node = wait_lock_node(builder, WAIT_MUTEX, futex.address, thread, false);
    node->detail = "a lock of the C library, such as malloc's";
    return node;
}
