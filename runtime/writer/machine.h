/* All that the writer knows about the processor. A core is always of the machine that writes it. */
#pragma once

#include <elf.h>
#include <sys/procfs.h>
#include <sys/user.h>
#include <ucontext.h>

#include "writer/scratch.h"

#if defined(__x86_64__)
enum {
    MACHINE_ELF = EM_X86_64,
    MACHINE_MACHO = 0x01000007,
    MACHINE_MACHO_SUBTYPE = 3
};
#elif defined(__aarch64__)
enum {
    MACHINE_ELF = EM_AARCH64,
    MACHINE_MACHO = 0x0100000c,
    MACHINE_MACHO_SUBTYPE = 0
};
#else
#error "The core writer supports x64 and arm64"
#endif

struct machine_state {
    struct user_regs_struct general;
    elf_fpregset_t floating;
    bool has_floating;
    uint64_t thread_pointer;
    int64_t system_call; /* or -1 */
};

/* Of a thread in a ptrace stop. Fails for a 32-bit thread. */
bool machine_read_traced(pid_t tid, struct machine_state *state);
/* Of the calling thread, as a signal or getcontext saved it. */
void machine_read_context(const ucontext_t *context, struct machine_state *state);
/* Of a thread of which no more is known. */
void machine_set_position(struct machine_state *state, uint64_t pc, uint64_t sp);
uint64_t machine_stack_pointer(const struct machine_state *state);
/* The body of an LC_THREAD command. */
void machine_append_macho_state(struct scratch *out, const struct machine_state *state, uint64_t fault_address);
