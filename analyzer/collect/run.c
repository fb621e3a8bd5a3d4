#include "collect/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/collect.h"
#include "collect/relay.h"
#include "collect/suspect.h"
#include "dump/dump.h"

enum {
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALLED = 128,
    EVENTS_BETWEEN_CHECKS = 64
};

struct watch {
    const struct run_options *options;
    pid_t command;
    process_list processes; /* the command and its traced descendants */
    struct relay relay;
    pid_t suspect;            /* the process that is watched as time runs out, or 0 */
    struct activity activity; /* of its threads */
    struct core_output output;
    bool output_used;
    bool ended;
    int status;
    bool command_suspended, asked_to_suspend;
};

static bool makes_core(int number)
{
    static const int signals[] = {SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signals[i] == number)
            return true;
    return false;
}

static bool suspends(int number)
{
    return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Untraced processes are spared, except the suspect: they may be servers that are meant to outlive the command. */
static void kill_all(const struct watch *watch)
{
    vector_each (pid, &watch->processes)
        kill(*pid, SIGKILL);
    if (watch->suspect)
        kill(watch->suspect, SIGKILL);
}

/* Afterwards the process is no longer traced. */
static void dump_process(struct watch *watch, pid_t pid, struct core_request *request, const char *event)
{
    struct problem problem;
    struct tracee tracee;
    request->format = watch->options->format;
    watch->output_used = true;
    bool written = tracee_stop(&tracee, pid, &problem) && core_write(&tracee, request, &watch->output, &problem);
    if (request->reason == CORE_FOR_TIMEOUT)
        kill_all(watch);
    else
        tracee_let_die(&tracee, request->crashed_tid);
    tracee_release(&tracee);
    if (written && core_output_commit(&watch->output, &problem)) {
        fprintf(stderr, "rtdump: process %d %s; wrote %s\n", pid, event, watch->options->output);
        return;
    }
    core_output_discard(&watch->output);
    fprintf(stderr, "rtdump: process %d %s; no core was written: %s\n", pid, event, problem.message);
}

/*
 * A handler that gives up restores the default action and lets the signal come again, so the thread is then stopped
 * at the faulting instruction.
 */
static void dump_if_fatal(struct watch *watch, pid_t tid, int number)
{
    struct proc_status status;
    struct core_request request = {.reason = CORE_FOR_SIGNAL, .crashed_tid = tid};
    if (watch->output_used || !makes_core(number) || !proc_read_status(tid, &status) ||
        ((status.caught_signals | status.ignored_signals) >> (number - 1) & 1) ||
        ptrace(PTRACE_GETSIGINFO, tid, 0, &request.signal) != 0)
        return;
    char event[48];
    snprintf(event, sizeof event, "crashed with %s", linux_signal_name(number));
    /* A crash is not watched first, so both samples are the same. */
    struct activity activity = {0};
    activity_take_sample(&activity.later, status.pid);
    activity.earlier = activity.later;
    request.activity = &activity;
    dump_process(watch, status.pid, &request, event);
    scratch_free(&activity.later.threads);
}

static void on_stop(struct watch *watch, pid_t tid, int code)
{
    int number = code & 0xff, event = code >> 8;
    unsigned long child;
    if (event == 0 && relay_is_second_copy(&watch->relay, tid))
        number = 0;
    else if (event == 0)
        dump_if_fatal(watch, tid, number);
    if ((event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) && ptrace(PTRACE_GETEVENTMSG, tid, 0, &child) == 0)
        vector_push(&watch->processes, (pid_t)child);
    bool is_group_stop = event == PTRACE_EVENT_STOP && suspends(number);
    if (tid == watch->command)
        watch->command_suspended = is_group_stop;
    ptrace(is_group_stop ? PTRACE_LISTEN : PTRACE_CONT, tid, 0, (uintptr_t)(event ? 0 : number));
}

static void on_end(struct watch *watch, pid_t tid)
{
    int status = 0;
    waitpid(tid, &status, __WALL);
    if (tid != watch->command)
        return;
    watch->ended = true;
    watch->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    if (WIFSIGNALED(status) && !watch->output_used && makes_core(WTERMSIG(status)))
        fprintf(stderr, "rtdump: process %d died of %s before it could be dumped\n", tid,
                linux_signal_name(WTERMSIG(status)));
}

/* Returns whether more may be waiting. WNOWAIT leaves a stop visible to tracee_stop. */
static bool handle_events(struct watch *watch)
{
    for (int count = 0; count < EVENTS_BETWEEN_CHECKS && !watch->ended; count++) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !info.si_pid)
            return false;
        if (info.si_code == CLD_TRAPPED)
            on_stop(watch, info.si_pid, info.si_status);
        else
            on_end(watch, info.si_pid);
    }
    return true;
}

/* The id of an ended process may have been reused, so keep only the processes that rtdump still traces. */
static void forget_ended_processes(struct watch *watch)
{
    size_t kept = 0;
    vector_each (pid, &watch->processes) {
        struct proc_status status;
        if (*pid == watch->command ||
            (proc_read_status(*pid, &status) && status.tracer == getpid() && !proc_has_ended(&status)))
            watch->processes.items[kept++] = *pid;
    }
    watch->processes.count = kept;
}

static pid_t find_suspect(struct watch *watch)
{
    forget_ended_processes(watch);
    process_list tree = {0};
    vector_each (pid, &watch->processes)
        vector_push(&tree, *pid);
    add_descendants(&tree);
    pid_t suspect = choose_suspect(&tree);
    vector_free(&tree);
    return suspect ? suspect : watch->command;
}

static void before_timeout(struct watch *watch)
{
    watch->suspect = find_suspect(watch);
    activity_take_sample(&watch->activity.earlier, watch->suspect);
}

static void on_timeout(struct watch *watch)
{
    activity_take_sample(&watch->activity.later, watch->suspect);
    pid_t watched = watch->suspect;
    watch->suspect = find_suspect(watch);
    struct core_request request = {.reason = CORE_FOR_TIMEOUT,
                                   .activity = watched == watch->suspect ? &watch->activity : NULL,
                                   .time_limit_ms = (uint64_t)watch->options->timeout_ms};
    if (watch->output_used)
        kill_all(watch);
    else
        dump_process(watch, watch->suspect, &request, "ran out of time and was killed");
}

/* Takes the step that is due, and gives the time of the next. */
static int64_t pass_deadline(struct watch *watch)
{
    if (watch->suspect) {
        on_timeout(watch);
        return INT64_MAX;
    }
    before_timeout(watch);
    return clock_milliseconds() + ACTIVITY_INTERVAL_MS;
}

static void on_signal(struct watch *watch, const siginfo_t *info)
{
    if (suspends(info->si_signo) || info->si_signo == SIGCONT)
        watch->asked_to_suspend = info->si_signo != SIGCONT;
    relay_pass_on(&watch->relay, info);
}

static void watch_until_end(struct watch *watch, const sigset_t *signals)
{
    int64_t timeout_ms = watch->options->timeout_ms;
    int64_t deadline = timeout_ms ? clock_milliseconds() + timeout_ms - ACTIVITY_INTERVAL_MS : INT64_MAX;
    for (;;) {
        bool busy = handle_events(watch);
        if (watch->ended)
            return;
        /* After Ctrl-Z, rtdump suspends itself last: a traced command can stop only while its tracer runs. */
        if (watch->asked_to_suspend && watch->command_suspended) {
            watch->asked_to_suspend = false;
            raise(SIGSTOP);
        }
        int64_t left = deadline - clock_milliseconds();
        if (left <= 0) {
            deadline = pass_deadline(watch);
            continue;
        }
        struct timespec wait = {busy ? 0 : left / 1000, busy ? 0 : left % 1000 * 1000000};
        siginfo_t info;
        if (sigtimedwait(signals, &info, deadline == INT64_MAX && !busy ? NULL : &wait) > 0)
            on_signal(watch, &info);
    }
}

/* The signal settings that rtdump started with. The command gets the same. */
struct inheritance {
    sigset_t mask;
    struct sigaction child_action;
};

static _Noreturn void become_command(char *const *command, const int gate[2], const struct inheritance *inheritance)
{
    char go;
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* if rtdump is killed, it cannot pass that on itself */
    close(gate[1]);
    if (read(gate[0], &go, 1) != 1)
        _exit(STATUS_CANNOT_EXECUTE);
    sigaction(SIGCHLD, &inheritance->child_action, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    execvp(command[0], command);
    int cause = errno;
    fprintf(stderr, "rtdump: cannot run %s: %s\n", command[0], strerror(cause));
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE);
}

static bool start_command(struct watch *watch, const struct inheritance *inheritance, struct error *error)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return fail(error, "cannot start the command: %s", strerror(errno));
    watch->command = fork();
    if (watch->command == 0)
        become_command(watch->options->command, gate, inheritance);

    uintptr_t flags = PTRACE_O_TRACECLONE;
    if (watch->options->follow_children)
        flags |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    bool started =
        watch->command > 0 && ptrace(PTRACE_SEIZE, watch->command, 0, flags) == 0 && write(gate[1], "", 1) == 1;
    if (!started) {
        struct problem problem;
        problem_set(&problem, errno, "cannot %s the command", watch->command > 0 ? "trace" : "start");
        fail_to_dump(error, &problem, watch->command);
    }
    close(gate[0]);
    close(gate[1]);
    return started;
}

bool run_and_watch(const struct run_options *options, int *status, struct error *error)
{
    /* Better to learn of a bad path now than after an hour's run. */
    struct watch watch = {.options = options};
    struct problem problem;
    if (!core_output_open(&watch.output, options->output, &problem))
        return fail(error, "%s", problem.message);

    /* All signals stay blocked to the end, so that a late one cannot replace the command's status. */
    sigset_t signals;
    struct inheritance inheritance;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.child_action);

    bool started = start_command(&watch, &inheritance, error);
    if (started) {
        vector_push(&watch.processes, watch.command);
        watch.relay.command = watch.command;
        watch_until_end(&watch, &signals);
        *status = watch.status;
    }
    if (!watch.output_used)
        core_output_discard(&watch.output);
    activity_free(&watch.activity);
    vector_free(&watch.processes);
    return started;
}
