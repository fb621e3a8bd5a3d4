/*
 * No thread may trace its own process, so a helper process that shares our memory stops the threads and writes the
 * core. Where tracing is forbidden, or a debugger got there first, the threads are stopped by a signal instead.
 */
#include "crash/self_dump.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "crash/failure.h"

enum {
    GRACE_MS = 250,
    SIGNAL_ANSWER_MS = 1000,
    HELPER_STACK_SIZE = 128 * 1024,
    DESCRIPTORS_NEEDED = 8,
    STOP_SIGNAL = SIGURG, /* debuggers pass it on without stopping */
};

struct job {
    const char *path;
    enum core_format format;
    pid_t pid;
    atomic_bool may_trace;
    bool attempted, written;
    struct problem problem;
};

static _Alignas(16) char helper_stack[HELPER_STACK_SIZE];

static bool any_other_thread(bool (*matches)(pid_t tid))
{
    struct scratch ids = {0};
    bool found = false;
    proc_list_threads(getpid(), &ids);
    scratch_each (const pid_t, tid, &ids)
        found = found || (!failure_of_thread(*tid) && matches(*tid));
    scratch_free(&ids);
    return found;
}

static void wait_while_any(bool (*matches)(pid_t tid), int64_t limit_ms)
{
    /* A thread that was seen asleep can be woken before the pass ends, so two passes in a row must agree.
     */
    int64_t deadline = proc_milliseconds() + limit_ms;
    for (int quiet_looks = 0; quiet_looks < 2 && proc_milliseconds() < deadline; proc_nap())
        quiet_looks = any_other_thread(matches) ? 0 : quiet_looks + 1;
}

static bool is_running(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && (status.state == 'R' || status.state == 'D' || status.state == 't');
}

void self_dump_await_other_failures(void)
{
    wait_while_any(is_running, GRACE_MS);
}

/* A failed thread is shown where it failed, not where it waits for the core to be written. */
static void apply_failures(struct tracee *tracee, struct scratch *asserts)
{
    for (const struct failure *failure = failure_first(); failure; failure = failure->next) {
        struct tracee_thread *thread = tracee_find_thread(tracee, failure->tid);
        if (thread)
            thread->machine = failure->machine;
        if (failure->kind == FAILURE_ASSERT)
            scratch_append(asserts, &failure->assert, sizeof failure->assert);
    }
}

static void write_core(struct job *job, struct tracee *tracee)
{
    job->attempted = true;
    struct core_output output;
    if (!core_output_open(&output, job->path, &job->problem))
        return;
    struct scratch asserts = {0};
    apply_failures(tracee, &asserts);
    const struct failure *first = failure_first();
    struct core_request request = {
        .format = job->format,
        .reason = first->kind == FAILURE_ASSERT ? CORE_FOR_ASSERT : CORE_FOR_SIGNAL,
        .crashed_tid = first->tid,
        .signal = first->signal,
        .asserts = (const struct core_assert *)asserts.data,
        .assert_count = scratch_count(&asserts, struct core_assert),
    };
    if (core_write(tracee, &request, &output, &job->problem))
        job->written = core_output_commit(&output, &job->problem);
    else
        core_output_discard(&output);
    scratch_free(&asserts);
}

static void lift_file_size_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_FSIZE, &limit);
    }
}

static int run_helper(void *argument)
{
    struct job *job = argument;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (!job->may_trace && getppid() == job->pid)
        proc_nap();
    /* The process may have run out of descriptors. The helper has its own copies, so it can close some. */
    for (int i = 1; i <= DESCRIPTORS_NEEDED; i++)
        close(STDERR_FILENO + i);
    struct tracee tracee;
    if (tracee_stop(&tracee, job->pid, &job->problem)) {
        write_core(job, &tracee);
        tracee_release(&tracee);
    }
    return 0;
}

static void dump_by_tracing(struct job *job)
{
    pid_t helper = clone(run_helper, helper_stack + sizeof helper_stack, CLONE_VM | CLONE_UNTRACED, job);
    if (helper < 0)
        return;
    prctl(PR_SET_PTRACER, helper); /* Yama lets only ancestors trace, unless told otherwise */
    job->may_trace = true;
    int status = 0;
    /* The helper shares this thread's errno, so that cannot tell why a wait failed. No signal can interrupt it. */
    if (waitpid(helper, &status, __WALL) == helper && WIFSIGNALED(status))
        problem_set(&job->problem, 0, "the writer died of signal %d", WTERMSIG(status));
}

static void stop_as_bystander(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct failure *failure = failure_create(FAILURE_BYSTANDER);
    if (failure) {
        machine_read_context(context, &failure->machine);
        failure_publish(failure);
    }
    failure_park();
}

static bool ask_to_stop(pid_t tid)
{
    tgkill(getpid(), tid, STOP_SIGNAL);
    return false;
}

static bool can_still_answer(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && !proc_has_ended(&status);
}

static void dump_by_signalling(struct job *job)
{
    struct sigaction action = {.sa_sigaction = stop_as_bystander, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(STOP_SIGNAL, &action, NULL);
    any_other_thread(ask_to_stop);
    wait_while_any(can_still_answer, SIGNAL_ANSWER_MS);
    struct tracee tracee;
    if (tracee_observe(&tracee, job->pid, &job->problem)) {
        write_core(job, &tracee);
        tracee_release(&tracee);
    }
}

void self_dump_write(const char *path, enum core_format format)
{
    struct job job = {.path = path, .format = format, .pid = getpid()};
    lift_file_size_limit();
    dump_by_tracing(&job);
    if (!job.attempted)
        dump_by_signalling(&job);
    if (job.written)
        failure_print("rtdump: wrote %s\n", path);
    else
        failure_print("rtdump: no core was written: %s\n", job.problem.message);
}
