/* The library's entry points: its settings, the assert and the signal handler. */
#include <rtdump/crash.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "crash/backtrace.h"
#include "crash/failure.h"
#include "crash/self_dump.h"

#define DEFAULT_CORE_PATH "core.%p"

static const struct {
    int number;
    const char *name;
} fatal_signals[] = {
    {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"}, {SIGILL, "SIGILL"},   {SIGFPE, "SIGFPE"},
    {SIGTRAP, "SIGTRAP"}, {SIGSYS, "SIGSYS"}, {SIGABRT, "SIGABRT"},
};

enum {
    FATAL_SIGNAL_COUNT = sizeof fatal_signals / sizeof fatal_signals[0]
};

static struct {
    char directory[PATH_MAX]; /* of a relative pattern, with its slash: the host may change directory later */
    char pattern[PATH_MAX];
    enum core_format format;
} settings = {.pattern = DEFAULT_CORE_PATH};

static void expand_core_path(char *path, size_t size)
{
    size_t length = (size_t)snprintf(path, size, "%s", settings.directory);
    for (const char *next = settings.pattern; *next && length < size; next++) {
        bool is_number = next[0] == '%' && (next[1] == 'p' || next[1] == 't');
        if (is_number || (next[0] == '%' && next[1] == '%'))
            next++;
        if (is_number)
            length += (size_t)snprintf(path + length, size - length, "%ld", *next == 'p' ? getpid() : time(NULL));
        else
            length += (size_t)snprintf(path + length, size - length, "%c", *next);
    }
}

/* Tools that scan test logs know this text from CoreCLR's checked builds. */
static void print_assert(const struct core_assert *failed)
{
    char image[PATH_MAX] = "";
    if (readlink("/proc/thread-self/exe", image, sizeof image - 1) < 0)
        image[0] = '\0';
    failure_print("\nAssert failure(PID %d [0x%08x], Thread: %d [0x%04x]): %s\n    File: %s:%u\n    Image: %s\n\n",
                  getpid(), getpid(), failed->tid, failed->tid, failed->expression, failed->file, failed->line, image);
}

static void print_signal(const struct failure *failure)
{
    for (size_t i = 0; i < FATAL_SIGNAL_COUNT; i++)
        if (fatal_signals[i].number == failure->signal.si_signo)
            failure_print("\nrtdump: thread %d of process %d received %s\n", failure->tid, getpid(),
                          fatal_signals[i].name);
}

/* Returns only on the first thread to fail, when the core has been written. */
static void report(struct failure *failure)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    bool is_first = failure_publish(failure);
    if (failure->kind == FAILURE_ASSERT)
        print_assert(&failure->assert);
    else
        print_signal(failure);
    if (!is_first)
        failure_park();

    /* Writes to a closed pipe, or past the file size limit, must not change how the process dies. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    char path[PATH_MAX + 1];
    expand_core_path(path, sizeof path);
    self_dump_await_other_failures();
    backtrace_print_failures();
    self_dump_write(path, settings.format);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context);

static void report_assert(struct failure *failure)
{
    failure->signal.si_signo = SIGABRT;
    failure->signal.si_code = SI_TKILL;
    machine_read_context(&failure->context, &failure->machine);
    report(failure);
    /* Skip our own signal handler: the core is written, and the stack may have no room for a handler. */
    struct sigaction action;
    if (sigaction(SIGABRT, NULL, &action) == 0 && action.sa_sigaction == on_fatal_signal)
        signal(SIGABRT, SIG_DFL);
}

void rtdump_assert_failed(const char *expression, const char *file, unsigned line)
{
    /* The host's SIGABRT handler may assert in its turn. */
    if (failure_of_thread(gettid())) {
        signal(SIGABRT, SIG_DFL);
        abort();
    }
    struct failure *failure = failure_create(FAILURE_ASSERT);
    if (!failure)
        failure_park();
    failure->assert = (struct core_assert){expression ? expression : "", file ? file : "", line, failure->tid};
    getcontext(&failure->context);
    failure_handle(failure, report_assert);
    abort();
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    if (!failure_of_thread(gettid())) {
        struct failure *failure = failure_create(FAILURE_SIGNAL);
        if (!failure)
            failure_park();
        failure->signal = *info;
        memcpy(&failure->context, context, offsetof(ucontext_t, uc_mcontext) + sizeof(mcontext_t));
        machine_read_context(context, &failure->machine);
        failure_handle(failure, report);
    }
    /* The signal is delivered when the handler returns, so that a parent or a debugger sees the original signal at the
     * original place. */
    signal(number, SIG_DFL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info) != 0)
        raise(number);
}

/* Holds back exit() while a thread has failed. Else a returning main thread would end the process with no core. */
static void hold_exit_during_failure(void)
{
    if (failure_first() && !failure_of_thread(gettid()))
        failure_park();
}

static void prepare_process(void)
{
    backtrace_prepare();
    atexit(hold_exit_during_failure);
    pthread_atfork(NULL, NULL, failure_forget_all);
}

static int catch_fatal_signals(void)
{
    struct sigaction action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < FATAL_SIGNAL_COUNT; i++)
        if (sigaction(fatal_signals[i].number, &action, NULL) != 0)
            return -1;
    return rtdump_crash_init_thread();
}

int rtdump_crash_init(const char *core_path, unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *pattern = core_path ? core_path : DEFAULT_CORE_PATH;
    if (!*pattern || (flags & ~(unsigned)(RTDUMP_CRASH_MACHO | RTDUMP_CRASH_SIGNALS))) {
        errno = EINVAL;
        return -1;
    }
    if (strlen(pattern) >= sizeof settings.pattern) {
        errno = ENAMETOOLONG;
        return -1;
    }
    char directory[sizeof settings.directory - 1];
    settings.directory[0] = '\0';
    if (*pattern != '/' && getcwd(directory, sizeof directory))
        snprintf(settings.directory, sizeof settings.directory, "%s/", directory);
    snprintf(settings.pattern, sizeof settings.pattern, "%s", pattern);
    settings.format = flags & RTDUMP_CRASH_MACHO ? CORE_MACHO : CORE_ELF;
    pthread_once(&once, prepare_process);
    return flags & RTDUMP_CRASH_SIGNALS ? catch_fatal_signals() : 0;
}
