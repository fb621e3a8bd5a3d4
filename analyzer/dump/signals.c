#include "dump/dump.h"

enum {
    SIGINFO_CODE = 8,
    SIGINFO_ADDRESS = 16,
    CODE_KERNEL = 0x80, /* a general protection fault, for which the processor gives no address */
};

static const char *const linux_names[] = {
    NULL,      "SIGHUP",   "SIGINT",  "SIGQUIT", "SIGILL",  "SIGTRAP", "SIGABRT", "SIGBUS",    "SIGFPE",
    "SIGKILL", "SIGUSR1",  "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM", "SIGSTKFLT", "SIGCHLD",
    "SIGCONT", "SIGSTOP",  "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGURG",  "SIGXCPU", "SIGXFSZ",   "SIGVTALRM",
    "SIGPROF", "SIGWINCH", "SIGIO",   "SIGPWR",  "SIGSYS",  "SIG32",   "SIG33",   "SIG34",     "SIG35",
};

static const char *const macos_names[] = {
    NULL,      "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",   "SIGTRAP", "SIGABRT", "SIGEMT",
    "SIGFPE",  "SIGKILL", "SIGBUS",    "SIGSEGV", "SIGSYS",   "SIGPIPE", "SIGALRM", "SIGTERM",
    "SIGURG",  "SIGSTOP", "SIGTSTP",   "SIGCONT", "SIGCHLD",  "SIGTTIN", "SIGTTOU", "SIGIO",
    "SIGXCPU", "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGINFO", "SIGUSR1", "SIGUSR2",
};

const char *linux_signal_name(int number)
{
    return (unsigned)number < COUNT_OF(linux_names) ? linux_names[number] : NULL;
}

const char *macos_signal_name(int number)
{
    return (unsigned)number < COUNT_OF(macos_names) ? macos_names[number] : NULL;
}

bool signal_is_fault(const char *name)
{
    return name &&
           (!strcmp(name, "SIGSEGV") || !strcmp(name, "SIGBUS") || !strcmp(name, "SIGILL") || !strcmp(name, "SIGFPE"));
}

bool linux_fault_address(struct bytes siginfo, uint64_t *address)
{
    uint32_t code = bytes_u32(siginfo, SIGINFO_CODE);
    if (!signal_is_fault(linux_signal_name((int)bytes_u32(siginfo, 0))) || code == 0 || code >= CODE_KERNEL ||
        siginfo.size < SIGINFO_ADDRESS + sizeof *address)
        return false;
    *address = bytes_u64(siginfo, SIGINFO_ADDRESS);
    return true;
}

uint64_t linux_signal_sender(struct bytes siginfo)
{
    /* The sender's pid shares its place with a fault's address. */
    return bytes_u32(siginfo, SIGINFO_CODE) == 0 ? bytes_u32(siginfo, SIGINFO_ADDRESS) : 0;
}
