/* The thread store of the built runtime, and its threads' stacks. */
#include "built_runtime.h"

enum {
    STACK_SIZE = 0x8000,
    FIRST_OS_ID = 0x5a3c10,
    FULLY_INITIALIZED = 0x20000,
    /* From the start of the store's list. */
    LIST_HEAD = 8,
    LIST_TAIL = 16,
    THREAD_COUNT = 24,
};

struct built_thread *add_thread_to_store(struct built_runtime *runtime)
{
    const struct runtime_shape *shape = &runtime->shape;
    struct built_thread *thread = &runtime->threads[runtime->thread_count++];
    uint64_t address = take_memory(runtime, AREA_MALLOC, 2048), stack = take_memory(runtime, AREA_STACKS, STACK_SIZE);
    uint64_t locals = take_memory(runtime, AREA_MALLOC, 64), list = runtime->store + (uint64_t)shape->store.list;
    *thread = (struct built_thread){
        .address = address,
        .link = address + (uint64_t)shape->thread.link,
        .os_id = FIRST_OS_ID + 3 * (uint64_t)runtime->thread_count,
        .stack_base = stack + STACK_SIZE,
        .stack_limit = stack,
        .allocation_context =
            shape->thread.locals == ABSENT ? address + (uint64_t)shape->thread.allocation_context : locals + 8,
        .id = runtime->thread_count,
        .registers = {.pc = runtime->fixup_thunk, .sp = stack + STACK_SIZE - 64, .fp = stack + STACK_SIZE - 64},
    };
    set_member(runtime, address, shape->thread.state, FULLY_INITIALIZED, 4);
    set_member(runtime, address, shape->thread.state + 8, UINT64_MAX, 8); /* no Frame */
    set_member(runtime, address, shape->thread.id, thread->id, 4);
    set_member(runtime, address, shape->thread.locals, locals, 8);
    set_member(runtime, address, shape->thread.stack_base, thread->stack_base, 8);
    set_member(runtime, address, shape->thread.stack_base + 8, thread->stack_limit, 8);
    set_member(runtime, address, shape->thread.os_id, thread->os_id, 8);
    set_member(runtime, address, shape->thread.os_id + 8, new_handle(runtime, 0), 8);

    poke(runtime, peek_word(runtime, list + LIST_TAIL), thread->link, 8);
    poke(runtime, list + LIST_TAIL, thread->link, 8);
    poke(runtime, list + THREAD_COUNT, runtime->thread_count, 4);
    poke(runtime, runtime->dispenser, thread->id, 4);
    poke(runtime, peek_word(runtime, runtime->dispenser + (uint64_t)shape->id_table) + 8 * (uint64_t)thread->id,
         address, 8);
    return thread;
}

void start_threads(struct built_runtime *runtime)
{
    const struct runtime_shape *shape = &runtime->shape;
    runtime->store = take_memory(runtime, AREA_MALLOC, 512);
    runtime->dispenser = take_memory(runtime, AREA_MALLOC, 512);
    uint64_t list = runtime->store + (uint64_t)shape->store.list;
    poke(runtime, list + LIST_HEAD, list, 8);
    poke(runtime, list + LIST_TAIL, list, 8);
    set_member(runtime, runtime->dispenser, shape->id_table, take_memory(runtime, AREA_MALLOC, 1024), 8);
    poke(runtime, global_at(runtime, shape->global.store), runtime->store, 8);
    poke(runtime, global_at(runtime, shape->global.dispenser), runtime->dispenser, 8);
    reserve_for_thread(runtime, add_thread_to_store(runtime), 256);
    poke(runtime, global_at(runtime, shape->global.finalizer), add_thread_to_store(runtime)->address, 8);
}

void call(struct built_runtime *runtime, struct built_thread *thread, uint64_t return_address)
{
    struct built_registers *registers = &thread->registers;
    registers->sp -= 16;
    poke_bytes(runtime, registers->sp, (uint64_t[]){registers->fp, registers->pc}, 16);
    registers->fp = registers->sp;
    registers->pc = return_address;
}

uint64_t call_native(struct built_runtime *runtime, struct built_thread *thread, uint64_t return_address)
{
    const struct runtime_shape *shape = &runtime->shape;
    struct built_registers caller = thread->registers;
    call(runtime, thread, return_address);
    uint64_t frame = thread->registers.sp -= 64, top = thread->address + (uint64_t)shape->thread.state + 8;
    poke(runtime, frame, shape->global.call_frame == ABSENT ? 1 : global_at(runtime, -shape->global.call_frame), 8);
    poke(runtime, frame + 8, peek_word(runtime, top), 8);
    poke_bytes(runtime, frame + (uint64_t)shape->call_site, (uint64_t[]){caller.sp, caller.pc, caller.fp}, 24);
    poke(runtime, top, frame, 8);
    return frame;
}

/* The stub keeps no frame. A seventh argument, such as a timeout, lies behind its return address. */
void enter_kernel(struct built_runtime *runtime, struct built_thread *thread, unsigned number, uint64_t argument,
                  uint64_t timeout_seconds)
{
    struct built_registers *registers = &thread->registers;
    uint64_t stub = runtime->areas[AREA_SYSTEM].start + 16 * (uint64_t)number;
    poke(runtime, stub, 0xb8 | (0x2000000 + (uint64_t)number) << 8, 5); /* mov eax, NUMBER */
    poke_bytes(runtime, stub + 5, "\x49\x89\xca\x0f\x05\xc3", 6);       /* mov r10, rcx; syscall; ret */
    registers->sp -= 24;
    poke_bytes(runtime, registers->sp, (uint64_t[]){registers->pc, timeout_seconds, 0}, 24);
    registers->pc = stub + 10;
    registers->first_argument = argument;
}
