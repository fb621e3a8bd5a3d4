#include "collect/collect.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const int cancelling_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/* 0 when the kernel has no Yama. */
static int yama_scope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (!file)
        return 0;
    int digit = fgetc(file);
    fclose(file);
    return digit >= '0' && digit <= '9' ? digit - '0' : 0;
}

static bool explain_refusal(struct error *error, const char *what, pid_t pid)
{
    struct proc_status status;
    bool known = proc_read_status(pid, &status);
    if (known && status.tracer && status.tracer != getpid())
        return fail(error, "%s. Process %d is tracing it already; detach that debugger first", what, status.tracer);
    int scope = yama_scope();
    if (scope >= 3)
        return fail(error, "%s. kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot", what);
    if (known && geteuid() != 0 && status.uid != geteuid())
        return fail(error, "%s. It belongs to user %u; run as that user, as root or with CAP_SYS_PTRACE", what,
                    status.uid);
    if (scope > 0 && geteuid() != 0)
        return fail(error, "%s. kernel.yama.ptrace_scope is %d; run as root or with CAP_SYS_PTRACE%s", what, scope,
                    scope == 1 ? ", or start the process with `rtdump run`" : "");
    return fail(error,
                "%s. rtdump needs ptrace permission: the process may have made itself undumpable, or a sandbox may "
                "forbid ptrace. In a container, add CAP_SYS_PTRACE (docker run --cap-add=SYS_PTRACE)",
                what);
}

bool fail_to_dump(struct error *error, const struct problem *problem, pid_t pid)
{
    if (problem->number == EPERM || problem->number == EACCES)
        return explain_refusal(error, problem->message, pid);
    return fail(error, "%s", problem->message);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static bool is_cancelled(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(cancelling_signals); i++)
        if (sigismember(&pending, cancelling_signals[i]) && !is_ignored(cancelling_signals[i]))
            return true;
    return false;
}

static bool write_and_release(pid_t pid, const struct core_request *request, struct core_output *output,
                              int64_t *stopped_ms, struct error *error)
{
    struct problem problem;
    struct tracee tracee;
    int64_t start = proc_milliseconds();
    if (!tracee_stop(&tracee, pid, &problem))
        return fail_to_dump(error, &problem, pid);
    bool written = core_write(&tracee, request, output, &problem);
    tracee_release(&tracee);
    *stopped_ms = proc_milliseconds() - start;
    return written || fail(error, "%s", problem.message);
}

static bool watch_and_write(const struct collect_options *options, struct core_output *output, int64_t *stopped_ms,
                            struct error *error)
{
    /* The id may be that of any of the process's threads. */
    struct proc_status status;
    pid_t pid = proc_read_status(options->pid, &status) ? status.pid : options->pid;
    struct activity activity = {0};
    activity_take_sample(&activity.earlier, pid);
    nanosleep(&(struct timespec){.tv_nsec = ACTIVITY_INTERVAL_MS * 1000000L}, NULL);
    activity_take_sample(&activity.later, pid);
    struct core_request request = {
        .format = options->format, .reason = CORE_FOR_REQUEST, .activity = &activity, .is_cancelled = is_cancelled};
    bool written = write_and_release(pid, &request, output, stopped_ms, error);
    activity_free(&activity);
    return written;
}

static bool collect_to_file(const struct collect_options *options, int64_t *stopped_ms, struct error *error)
{
    struct problem problem;
    struct core_output output;
    if (!core_output_open(&output, options->output, &problem))
        return fail(error, "%s", problem.message);
    if (!watch_and_write(options, &output, stopped_ms, error)) {
        core_output_discard(&output);
        return false;
    }
    return core_output_commit(&output, &problem) || fail(error, "%s", problem.message);
}

bool collect_process(const struct collect_options *options, int64_t *stopped_ms, struct error *error)
{
    sigset_t held, previous;
    sigemptyset(&held);
    sigaddset(&held, SIGTSTP); /* a suspended collector would keep the process stopped */
    for (size_t i = 0; i < COUNT_OF(cancelling_signals); i++)
        sigaddset(&held, cancelling_signals[i]);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &held, &previous);
    bool collected = collect_to_file(options, stopped_ms, error);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return collected;
}
