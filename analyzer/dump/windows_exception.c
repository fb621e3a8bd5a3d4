#include "dump/windows_exception.h"

#include "base/error.h"

#define EXCEPTION_IN_PAGE_ERROR UINT32_C(0xc0000006)

enum {
    RECORD_ADDRESS = 16,
    RECORD_PARAMETER_COUNT = 24,
    RECORD_PARAMETERS = 32,
    CONTEXT_FLAGS = 48,
    CONTEXT_REGISTERS = 120,
    CONTEXT_PC = 248,
    CONTEXT_IS_X64 = 0x100000,
    X64_REGISTER_COUNT = 16,
    NULL_AREA_SIZE = 64 << 10,
};

static const struct known_exception {
    uint32_t code;
    const char *name, *signal;
} known_exceptions[] = {
    {EXCEPTION_ACCESS_VIOLATION, "EXCEPTION_ACCESS_VIOLATION", "SIGSEGV"},
    {EXCEPTION_STACK_OVERFLOW, "EXCEPTION_STACK_OVERFLOW", "SIGSEGV"},
    {0x80000001, "EXCEPTION_GUARD_PAGE", "SIGSEGV"},
    {0xc0000096, "EXCEPTION_PRIV_INSTRUCTION", "SIGSEGV"},
    {EXCEPTION_IN_PAGE_ERROR, "EXCEPTION_IN_PAGE_ERROR", "SIGBUS"},
    {0x80000002, "EXCEPTION_DATATYPE_MISALIGNMENT", "SIGBUS"},
    {0xc000001d, "EXCEPTION_ILLEGAL_INSTRUCTION", "SIGILL"},
    {0xc000008e, "EXCEPTION_FLT_DIVIDE_BY_ZERO", "SIGFPE"},
    {0xc0000090, "EXCEPTION_FLT_INVALID_OPERATION", "SIGFPE"},
    {0xc0000091, "EXCEPTION_FLT_OVERFLOW", "SIGFPE"},
    {0xc0000094, "EXCEPTION_INT_DIVIDE_BY_ZERO", "SIGFPE"},
    {0xc0000095, "EXCEPTION_INT_OVERFLOW", "SIGFPE"},
    {EXCEPTION_BREAKPOINT, "EXCEPTION_BREAKPOINT", "SIGTRAP"},
    {0x80000004, "EXCEPTION_SINGLE_STEP", "SIGTRAP"},
    {0x4000001f, "STATUS_WX86_BREAKPOINT", "SIGTRAP"},
    {0x40000015, "STATUS_FATAL_APP_EXIT", "SIGABRT"},
    {0xc0000008, "EXCEPTION_INVALID_HANDLE", "SIGABRT"},
    {0xc000000d, "STATUS_INVALID_PARAMETER", "SIGABRT"},
    {0xc0000017, "STATUS_NO_MEMORY", "SIGABRT"},
    {0xc0000025, "EXCEPTION_NONCONTINUABLE_EXCEPTION", "SIGABRT"},
    {0xc0000028, "STATUS_BAD_STACK", "SIGABRT"},
    {0xc0000194, "EXCEPTION_POSSIBLE_DEADLOCK", "SIGABRT"},
    {0xc000027b, "STATUS_STOWED_EXCEPTION", "SIGABRT"},
    {EXCEPTION_HEAP_CORRUPTION, "STATUS_HEAP_CORRUPTION", "SIGABRT"},
    {EXCEPTION_FAIL_FAST, "STATUS_STACK_BUFFER_OVERRUN", "SIGABRT"},
    {0xc0000417, "STATUS_INVALID_CRUNTIME_PARAMETER", "SIGABRT"},
    {0xc000041d, "STATUS_FATAL_USER_CALLBACK_EXCEPTION", "SIGABRT"},
    {0xc0000420, "STATUS_ASSERTION_FAILURE", "SIGABRT"},
    {0xc0000602, "STATUS_FAIL_FAST_EXCEPTION", "SIGABRT"},
    {0x800703e9, "COR_E_STACKOVERFLOW", "SIGABRT"},
    {0x80131506, "COR_E_EXECUTIONENGINE", "SIGABRT"},
    {0x80131623, "COR_E_FAILFAST", "SIGABRT"},
    {EXCEPTION_CLR, "EXCEPTION_COMPLUS", "SIGABRT"},
    {EXCEPTION_CPP, "EXCEPTION_MSVC", "SIGABRT"},
    {0x80000007, "STATUS_WAKE_SYSTEM_DEBUGGER", NULL},
    {0xcfffffff, "STATUS_APPLICATION_HANG", NULL},
    {0x0517a7ed, "CRASHPAD_SIMULATED", NULL},
};

/* By the first parameter of a fail-fast exception, which has nothing to do with buffers for most of them. */
static const char *const fail_fast_reasons[] = {
    [0] = "FAST_FAIL_LEGACY_GS_VIOLATION",
    [1] = "FAST_FAIL_VTGUARD_CHECK_FAILURE",
    [FAIL_FAST_STACK_COOKIE] = "FAST_FAIL_STACK_COOKIE_CHECK_FAILURE",
    [3] = "FAST_FAIL_CORRUPT_LIST_ENTRY",
    [4] = "FAST_FAIL_INCORRECT_STACK",
    [5] = "FAST_FAIL_INVALID_ARG",
    [6] = "FAST_FAIL_GS_COOKIE_INIT",
    [7] = "FAST_FAIL_FATAL_APP_EXIT",
    [8] = "FAST_FAIL_RANGE_CHECK_FAILURE",
    [9] = "FAST_FAIL_UNSAFE_REGISTRY_ACCESS",
    [10] = "FAST_FAIL_GUARD_ICALL_CHECK_FAILURE",
    [11] = "FAST_FAIL_GUARD_WRITE_CHECK_FAILURE",
    [12] = "FAST_FAIL_INVALID_FIBER_SWITCH",
    [13] = "FAST_FAIL_INVALID_SET_OF_CONTEXT",
    [14] = "FAST_FAIL_INVALID_REFERENCE_COUNT",
    [18] = "FAST_FAIL_INVALID_JUMP_BUFFER",
    [35] = "FAST_FAIL_UNEXPECTED_CALL",
    [48] = "FAST_FAIL_SET_CONTEXT_DENIED",
    [50] = "FAST_FAIL_HEAP_METADATA_CORRUPTION",
    [57] = "FAST_FAIL_CONTROL_INVALID_RETURN_ADDRESS",
};

struct windows_exception read_exception_record(struct bytes record)
{
    struct windows_exception exception = {.code = bytes_u32(record, 0), .address = bytes_u64(record, RECORD_ADDRESS)};
    uint32_t count = bytes_u32(record, RECORD_PARAMETER_COUNT);
    for (unsigned i = 0; i < count && i < COUNT_OF(exception.parameters); i++)
        exception.parameters[exception.parameter_count++] = bytes_u64(record, RECORD_PARAMETERS + UINT64_C(8) * i);
    return exception;
}

bool read_x64_context(struct bytes context, struct registers *registers)
{
    if (context.size < X64_CONTEXT_SIZE || !(bytes_u32(context, CONTEXT_FLAGS) & CONTEXT_IS_X64))
        return false;
    *registers = (struct registers){.pc = bytes_u64(context, CONTEXT_PC)};
    for (unsigned i = 0; i < X64_REGISTER_COUNT; i++)
        register_set(registers, x64_register(i), bytes_u64(context, CONTEXT_REGISTERS + UINT64_C(8) * i));
    return true;
}

static const struct known_exception *find_known(uint32_t code)
{
    for (size_t i = 0; i < COUNT_OF(known_exceptions); i++)
        if (known_exceptions[i].code == code)
            return &known_exceptions[i];
    return NULL;
}

const char *windows_exception_name(uint32_t code)
{
    return find_known(code) ? find_known(code)->name : NULL;
}

const char *windows_exception_signal(uint32_t code)
{
    return find_known(code) ? find_known(code)->signal : code ? "SIGABRT" : NULL;
}

static bool is_memory_fault(const struct windows_exception *exception)
{
    return (exception->code == EXCEPTION_ACCESS_VIOLATION || exception->code == EXCEPTION_IN_PAGE_ERROR) &&
           exception->parameter_count >= 2;
}

const char *windows_exception_detail(const struct windows_exception *exception)
{
    static const char *const accesses[] = {[0] = "reading", [1] = "writing", [8] = "executing"};
    uint64_t first = exception->parameter_count ? exception->parameters[0] : UINT64_MAX;
    if (exception->code == EXCEPTION_FAIL_FAST && first < COUNT_OF(fail_fast_reasons))
        return fail_fast_reasons[first];
    return is_memory_fault(exception) && first < COUNT_OF(accesses) ? accesses[first] : NULL;
}

bool windows_exception_may_become_managed(const struct windows_exception *exception)
{
    const char *signal = windows_exception_signal(exception->code);
    return exception->code == EXCEPTION_ACCESS_VIOLATION ? exception->parameters[1] < NULL_AREA_SIZE
                                                         : signal && strcmp(signal, "SIGFPE") == 0;
}

/* All ones stands for a general protection fault, for which the processor gives no address. */
bool windows_fault_address(const struct windows_exception *exception, uint64_t *address)
{
    bool known = is_memory_fault(exception) && exception->parameters[1] != UINT64_MAX;
    *address = known ? exception->parameters[1] : 0;
    return known;
}
