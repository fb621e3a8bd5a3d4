#include "writer/tracee.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* A thread in an uninterruptible sleep may never stop. */
enum {
    STOP_TIMEOUT_MS = 3000
};

struct tracee_thread *tracee_find_thread(const struct tracee *tracee, pid_t tid)
{
    scratch_each (struct tracee_thread, thread, &tracee->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

void tracee_put_first(struct tracee *tracee, pid_t tid)
{
    struct tracee_thread *first = (struct tracee_thread *)tracee->threads.data;
    struct tracee_thread *found = tracee_find_thread(tracee, tid);
    if (!found)
        return;
    struct tracee_thread moved = *found;
    memmove(first + 1, first, (size_t)(found - first) * sizeof *first);
    *first = moved;
}

static bool is_alive(pid_t tid, struct proc_status *status)
{
    return proc_read_status(tid, status) && !proc_has_ended(status);
}

static bool interrupt(pid_t tid, const struct proc_status *status)
{
    if (status->tracer != gettid() && ptrace(PTRACE_SEIZE, tid, 0, 0) != 0)
        return false;
    return ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0;
}

static bool add_new_threads(struct tracee *tracee, const struct scratch *ids, bool stop, struct problem *problem)
{
    scratch_each (const pid_t, tid, ids) {
        struct proc_status status;
        if (tracee_find_thread(tracee, *tid) || !is_alive(*tid, &status))
            continue;
        if (stop && !interrupt(*tid, &status)) {
            int number = errno;
            if (is_alive(*tid, &status))
                return problem_set(problem, number, "cannot trace process %d", tracee->pid);
            continue;
        }
        struct tracee_thread *thread = scratch_extend(&tracee->threads, sizeof *thread);
        if (!thread)
            return problem_set(problem, ENOMEM, "cannot list the threads of process %d", tracee->pid);
        thread->tid = *tid;
        thread->status = status;
    }
    return true;
}

/* WNOWAIT leaves a pending signal with the kernel, which then delivers it even if the writer dies. */
static void await_stop(struct tracee_thread *thread, int64_t deadline)
{
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)thread->tid, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
            return;
        if (info.si_pid) {
            bool is_ptrace_event = info.si_status > 0xff;
            thread->stopped = true;
            thread->pending_signal = is_ptrace_event ? 0 : info.si_status;
            return;
        }
        if (!is_alive(thread->tid, &thread->status) || proc_milliseconds() > deadline)
            return;
        proc_nap();
    }
}

/* A running thread may start another, so list them until a pass finds nothing new. */
static bool gather_threads(struct tracee *tracee, bool stop, struct problem *problem)
{
    struct scratch ids = {0};
    int64_t deadline = proc_milliseconds() + STOP_TIMEOUT_MS;
    bool ok;
    size_t known;
    do {
        known = tracee->threads.size;
        ok = proc_list_threads(tracee->pid, &ids)
                 ? add_new_threads(tracee, &ids, stop, problem)
                 : problem_set(problem, errno == ENOENT ? ESRCH : errno, "cannot read process %d", tracee->pid);
        scratch_each (struct tracee_thread, thread, &tracee->threads)
            if (stop && !thread->stopped)
                await_stop(thread, deadline);
    } while (ok && stop && tracee->threads.size != known);
    scratch_free(&ids);
    return ok;
}

/* /proc/TID/syscall holds "running", or the call's number and arguments followed by sp and pc. */
static void read_position_in_kernel(struct tracee_thread *thread)
{
    struct scratch text = {0};
    uint64_t sp = 0, pc = 0;
    thread->machine.system_call = -1;
    if (proc_read(thread->tid, "syscall", &text) && text.data[0] != 'r') {
        char *next;
        thread->machine.system_call = strtol(text.data, &next, 10);
        while (*next == ' ') {
            sp = pc;
            pc = strtoull(next + 1, &next, 16);
        }
    }
    machine_set_position(&thread->machine, pc, sp);
    scratch_free(&text);
}

static bool read_threads(struct tracee *tracee, struct problem *problem)
{
    struct tracee_thread *kept = (struct tracee_thread *)tracee->threads.data;
    size_t count = 0;
    bool foreign = false;
    scratch_each (struct tracee_thread, thread, &tracee->threads) {
        if (!thread->stopped && !is_alive(thread->tid, &thread->status))
            continue;
        if (!thread->stopped)
            read_position_in_kernel(thread);
        else if (!machine_read_traced(thread->tid, &thread->machine))
            foreign |= is_alive(thread->tid, &thread->status);
        kept[count++] = *thread;
    }
    tracee->threads.size = count * sizeof *kept;
    if (count == 0)
        return problem_set(problem, 0, "process %d has ended", tracee->pid);
    if (foreign)
        return problem_set(problem, 0, "cannot read the registers of process %d: is it a 32-bit process?", tracee->pid);
    tracee->memory_owner = kept[0].tid;
    return true;
}

static bool open_tracee(struct tracee *tracee, pid_t pid, bool stop, struct problem *problem)
{
    *tracee = (struct tracee){.pid = pid};
    if (gather_threads(tracee, stop, problem) && read_threads(tracee, problem))
        return true;
    tracee_release(tracee);
    return false;
}

bool tracee_stop(struct tracee *tracee, pid_t pid, struct problem *problem)
{
    return open_tracee(tracee, pid, true, problem);
}

bool tracee_observe(struct tracee *tracee, pid_t pid, struct problem *problem)
{
    return open_tracee(tracee, pid, false, problem);
}

static void detach(struct tracee_thread *thread)
{
    if (thread->stopped)
        ptrace(PTRACE_DETACH, thread->tid, 0, (uintptr_t)thread->pending_signal);
    thread->stopped = false;
}

void tracee_let_die(struct tracee *tracee, pid_t tid)
{
    struct tracee_thread *thread = tracee_find_thread(tracee, tid);
    if (!thread)
        return;
    detach(thread);
    int64_t deadline = proc_milliseconds() + STOP_TIMEOUT_MS;
    while (is_alive(tid, &thread->status) && proc_milliseconds() < deadline)
        proc_nap();
}

void tracee_release(struct tracee *tracee)
{
    scratch_each (struct tracee_thread, thread, &tracee->threads)
        detach(thread);
    scratch_free(&tracee->threads);
}
