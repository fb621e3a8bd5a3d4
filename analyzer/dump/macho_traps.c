#include "dump/macho_traps.h"

enum {
    X64_DIVIDE_ERROR = 0,
    X64_BREAKPOINT = 3,
    X64_INVALID_OPCODE = 6,
    X64_STACK_FAULT = 12,
    X64_PROTECTION_FAULT = 13,
    X64_PAGE_FAULT = 14,
    X64_X87_ERROR = 16,
    X64_SSE_ERROR = 19,
    X64_FAULT_WROTE = 0x2,
    X64_FAULT_FETCHED = 0x10,
    /* Classes of arm64's syndrome register. */
    ARM64_CLASS_SHIFT = 26,
    ARM64_UNDEFINED = 0,
    ARM64_AUTHENTICATION = 0x1c,
    ARM64_INSTRUCTION_ABORT = 0x20,
    ARM64_PC_ALIGNMENT = 0x22,
    ARM64_DATA_ABORT = 0x24,
    ARM64_SP_ALIGNMENT = 0x26,
    ARM64_BREAKPOINT = 0x3c,
    ARM64_FAULT_WROTE = 0x40,
};

/* Most page faults are ordinary paging. One is fatal when the memory does not allow the access. */
static struct dump_signal page_fault(const struct dump *dump, uint64_t address, bool wrote, bool fetched)
{
    const struct dump_segment *segment = dump_segment_at(dump, address);
    const char *name = !segment || !segment->readable                                       ? "SIGSEGV"
                       : (wrote && !segment->writable) || (fetched && !segment->executable) ? "SIGBUS"
                                                                                            : NULL;
    return (struct dump_signal){.name = name, .has_fault_address = true, .fault_address = address};
}

static struct dump_signal x64_signal(const struct dump *dump, struct bytes state)
{
    uint32_t error = bytes_u32(state, 4);
    switch (bytes_u16(state, 0)) {
    case X64_DIVIDE_ERROR:
    case X64_X87_ERROR:
    case X64_SSE_ERROR:
        return (struct dump_signal){.name = "SIGFPE"};
    case X64_BREAKPOINT:
        return (struct dump_signal){.name = "SIGTRAP"};
    case X64_INVALID_OPCODE:
        return (struct dump_signal){.name = "SIGILL"};
    case X64_STACK_FAULT:
    case X64_PROTECTION_FAULT:
        return (struct dump_signal){.name = "SIGSEGV"};
    case X64_PAGE_FAULT:
        return page_fault(dump, bytes_u64(state, 8), error & X64_FAULT_WROTE, error & X64_FAULT_FETCHED);
    default:
        return (struct dump_signal){0};
    }
}

static struct dump_signal arm64_signal(const struct dump *dump, struct bytes state)
{
    uint32_t syndrome = bytes_u32(state, 8);
    switch (syndrome >> ARM64_CLASS_SHIFT) {
    case ARM64_UNDEFINED:
        return (struct dump_signal){.name = syndrome ? "SIGILL" : NULL};
    case ARM64_BREAKPOINT:
        return (struct dump_signal){.name = "SIGTRAP"};
    case ARM64_AUTHENTICATION:
        return (struct dump_signal){.name = "SIGSEGV"};
    case ARM64_PC_ALIGNMENT:
    case ARM64_SP_ALIGNMENT:
        return (struct dump_signal){.name = "SIGBUS"};
    case ARM64_INSTRUCTION_ABORT:
        return page_fault(dump, bytes_u64(state, 0), false, true);
    case ARM64_DATA_ABORT:
        return page_fault(dump, bytes_u64(state, 0), syndrome & ARM64_FAULT_WROTE, false);
    default:
        return (struct dump_signal){0};
    }
}

/* A state that was never filled in reads as a divide error. */
static size_t count_blank_states(const macho_traps *traps)
{
    size_t count = 0;
    vector_each (trap, traps)
        count += !bytes_u16(trap->state, 0);
    return count;
}

/* The runtime turns faults of managed code into exceptions, so of several faults none can be blamed. */
struct dump_signal signal_of_traps(const struct dump *dump, const macho_traps *traps)
{
    bool x64 = dump->arch->id == ARCH_X64, trust_blank = traps->count > 1 && count_blank_states(traps) == 1;
    struct dump_signal fault = {0};
    size_t faults = 0;
    vector_each (trap, traps) {
        struct dump_signal signal = (x64 ? x64_signal : arm64_signal)(dump, trap->state);
        signal.thread = &dump->threads.items[trap->thread];
        if (!signal.name || (x64 && !bytes_u16(trap->state, 0) && !trust_blank))
            continue;
        if (strcmp(signal.name, "SIGTRAP") == 0 || strcmp(signal.name, "SIGILL") == 0)
            return signal;
        fault = signal;
        faults++;
    }
    return faults == 1 ? fault : (struct dump_signal){0};
}
