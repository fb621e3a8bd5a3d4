#include "target/waits/macos_calls.h"

enum {
    X64_STUB_END = 0x050fca89, /* of mov eax, NUMBER; mov r10, rcx; syscall */
    X64_CALL_NUMBER_DISTANCE = 9,
    X64_UNIX_CALL_CLASS = 0x2000000,
    ARM64_CALL_NUMBER = 16,
    /* The arguments of a condition's wait that hold its timeout. On x64 they follow the return address. */
    SECONDS_ARGUMENT = 6,
    NANOSECONDS_ARGUMENT = 7,
    MUTEX_SIGNATURE = 0x4d555458, /* MUTX */
    FAST_MUTEX_BIT = 2,
    MUTEX_OWNER = 24,
};

static const uint32_t ARM64_SYSTEM_CALL = 0xd4001001; /* svc #0x80 */

/* createdump saves no symbols of macOS's libraries, but it does save the code around each thread's pc. */
uint32_t macos_system_call(struct process *process, const struct registers *registers)
{
    uint32_t last, number;
    process_read_u32(process, registers->pc - sizeof last, &last);
    if (process->arch->id == ARCH_ARM64)
        return last == ARM64_SYSTEM_CALL ? (uint32_t)registers->value[ARM64_CALL_NUMBER] : MACOS_NO_CALL;
    process_read_u32(process, registers->pc - X64_CALL_NUMBER_DISTANCE, &number);
    return last == X64_STUB_END ? number - X64_UNIX_CALL_CLASS : MACOS_NO_CALL;
}

/* A timeout that the dump lacks counts as one, since a timed wait proves less. */
static bool has_timeout(struct process *process, const struct registers *registers)
{
    uint64_t seconds = registers->value[SECONDS_ARGUMENT], nanoseconds = registers->value[NANOSECONDS_ARGUMENT];
    uint64_t sp = registers->value[process->arch->sp];
    if (process->arch->id == ARCH_X64 &&
        (!process_read_u64(process, sp + 8, &seconds) || !process_read_u64(process, sp + 16, &nanoseconds)))
        return true;
    return seconds || (uint32_t)nanoseconds;
}

bool macos_lock_wait(struct process *process, const struct registers *registers, struct macos_wait *wait)
{
    uint32_t call = macos_system_call(process, registers);
    *wait = (struct macos_wait){
        .address = registers->value[process->arch->id == ARCH_X64 ? X64_RDI : 0],
        .on_mutex = call == MACOS_MUTEX_WAIT,
        .timed = call == MACOS_CONDITION_WAIT && has_timeout(process, registers),
    };
    return call == MACOS_MUTEX_WAIT || call == MACOS_CONDITION_WAIT;
}

/* libpthread aligns the owner's id, also in a mutex that is not aligned. */
uint64_t macos_mutex_owner(struct process *process, uint64_t mutex)
{
    uint32_t signature;
    uint64_t owner = 0;
    if (process_read_u32(process, mutex, &signature) && (signature & ~(uint32_t)FAST_MUTEX_BIT) == MUTEX_SIGNATURE)
        process_read_u64(process, (mutex + MUTEX_OWNER + 7) & ~UINT64_C(7), &owner);
    return owner;
}
