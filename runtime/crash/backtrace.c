#include "crash/backtrace.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <libunwind.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "crash/failure.h"

enum {
    MOST_FRAMES = 64,
    MOST_BACKTRACES = 16,
    TIME_LIMIT_SECONDS = 5
};

#define QUOTE(name) #name
#define SYMBOL_NAME(function) QUOTE(function)
#define LOAD(library, function) ((__typeof__(&(function)))dlsym(library, SYMBOL_NAME(function)))

static struct {
    __typeof__(&unw_init_local2) start;
    __typeof__(&unw_step) step;
    __typeof__(&unw_get_reg) read_register;
    __typeof__(&unw_get_proc_name) function_name;
    __typeof__(&unw_get_proc_info) function_bounds;
} unwinder;

/* Linked in the usual way, libunwind's _Unwind_ functions would take over a C++ host's exceptions from libgcc. */
void backtrace_prepare(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    unwinder.start = LOAD(library, unw_init_local2);
    unwinder.step = LOAD(library, unw_step);
    unwinder.read_register = LOAD(library, unw_get_reg);
    unwinder.function_name = LOAD(library, unw_get_proc_name);
    unwinder.function_bounds = LOAD(library, unw_get_proc_info);
}

static void print_frame(unw_cursor_t *cursor, int index)
{
    unw_word_t ip = 0, offset = 0;
    unwinder.read_register(cursor, UNW_REG_IP, &ip);
    Dl_info image = {0};
    const char *path = dladdr((void *)ip, &image) && image.dli_fname ? image.dli_fname : "?";
    const char *slash = strrchr(path, '/');
    const char *module = slash ? slash + 1 : path;
    char name[512];
    unw_proc_info_t function;
    /* In a stripped library the nearest symbol is mostly another function's. */
    if (unwinder.function_name(cursor, name, sizeof name, &offset) == 0 &&
        unwinder.function_bounds(cursor, &function) == 0 && ip - offset >= function.start_ip)
        failure_print("    #%-2d 0x%" PRIx64 " %s!%s + 0x%" PRIx64 "\n", index, ip, module, name, offset);
    else
        failure_print("    #%-2d 0x%" PRIx64 " %s + 0x%" PRIx64 "\n", index, ip, module,
                      ip - (uintptr_t)image.dli_fbase);
}

static void print_backtrace(struct failure *failure)
{
    unw_cursor_t cursor;
    bool is_signal = failure->kind == FAILURE_SIGNAL;
    if (unwinder.start(&cursor, (unw_context_t *)&failure->context, is_signal ? UNW_INIT_SIGNAL_FRAME : 0) != 0)
        return;
    failure_print("Backtrace of thread %d:\n", failure->tid);
    /* An assert's innermost frame is rtdump_assert_failed. */
    bool more = is_signal || unwinder.step(&cursor) > 0;
    for (int index = 0; more && index < MOST_FRAMES; index++) {
        print_frame(&cursor, index);
        more = unwinder.step(&cursor) > 0;
    }
    if (more)
        failure_print("    ...\n");
}

static _Noreturn void print_and_exit(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    /* A fault in the child process must kill it, and not run the host's handlers. */
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(TIME_LIMIT_SECONDS);
    struct failure *failure = failure_first();
    for (int count = 0; failure && count < MOST_BACKTRACES; count++, failure = failure->next)
        print_backtrace(failure);
    _exit(0);
}

/* Unwinding follows the process's pointers and takes the loader's lock, so a child process does it, which may die. */
void backtrace_print_failures(void)
{
    if (!unwinder.start || !unwinder.step || !unwinder.read_register || !unwinder.function_name ||
        !unwinder.function_bounds)
        return;
    /* Unlike fork, this runs no atfork handler, takes no malloc lock and sends the host no SIGCHLD. */
    pid_t copy = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
    if (copy == 0)
        print_and_exit();
    int status = 0;
    if (copy < 0 || TEMP_FAILURE_RETRY(waitpid(copy, &status, __WALL)) != copy || status != 0)
        failure_print("rtdump: the backtrace could not be completed\n");
}
