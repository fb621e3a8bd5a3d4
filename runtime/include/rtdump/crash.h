/*
 * rtdump's embeddable crash library: asserts and fatal signals that leave a core. See rtdump-crash(3).
 * Link with `pkg-config --libs rtdump-crash`.
 */
#ifndef RTDUMP_CRASH_H
#define RTDUMP_CRASH_H

#ifdef __cplusplus
extern "C" {
#endif

#define RTDUMP_CRASH_API __attribute__((visibility("default")))

enum {
    RTDUMP_CRASH_MACHO = 1 << 0,   /* write Mach-O instead of ELF */
    RTDUMP_CRASH_SIGNALS = 1 << 1, /* also dump on SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS and SIGABRT */
};

/*
 * Call once, early. In `core_path`, %p stands for the process id, %t for the time in seconds and %% for a percent
 * sign; NULL means "core.%p". Returns 0, or -1 with errno set.
 */
RTDUMP_CRASH_API int rtdump_crash_init(const char *core_path, unsigned flags);

/*
 * Gives the calling thread a signal stack, without which an overflow of its stack leaves no core. The stack is freed
 * when the thread ends. Returns 0, or -1 with errno set.
 */
RTDUMP_CRASH_API int rtdump_crash_init_thread(void);

/* Prints the assert and a backtrace, stops all threads, writes the core and aborts. */
RTDUMP_CRASH_API __attribute__((noreturn, cold)) void rtdump_assert_failed(const char *expression, const char *file,
                                                                           unsigned line);

/* Unlike assert(), it does not depend on NDEBUG. */
#define RTDUMP_ASSERT(expression) ((expression) ? (void)0 : rtdump_assert_failed(#expression, __FILE__, __LINE__))

#ifdef __cplusplus
}
#endif

#endif
