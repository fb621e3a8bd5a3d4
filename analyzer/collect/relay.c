#include "collect/relay.h"

#include <sys/ptrace.h>
#include <unistd.h>

#include "base/clock.h"
#include "writer/proc.h"

enum {
    PAIRING_MS = 2000, /* the copies are microseconds apart, unless the machine is overloaded */
};

void relay_pass_on(struct relay *relay, const siginfo_t *info)
{
    /* A terminal signals the whole process group, except that a hang-up goes to the session's leader. */
    int number = info->si_signo;
    bool was_sent = info->si_code <= 0 && info->si_pid != getpid() && info->si_pid != relay->command;
    bool is_hang_up = number == SIGHUP && info->si_code == SI_KERNEL && getsid(0) == getpid();
    if (number == SIGCHLD || !(was_sent || is_hang_up))
        return;
    relay->signals[number].sender_to_rtdump = info->si_pid;
    kill(relay->command, number);
}

bool relay_is_second_copy(struct relay *relay, pid_t tid)
{
    siginfo_t info;
    struct proc_status status;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) != 0 || info.si_code != SI_USER || info.si_signo >= NSIG ||
        !proc_read_status(tid, &status) || status.pid != relay->command)
        return false;
    struct relayed_signal *last = &relay->signals[info.si_signo];
    bool through_rtdump = info.si_pid == getpid();
    pid_t sender = through_rtdump ? last->sender_to_rtdump : info.si_pid;
    bool is_second =
        clock_milliseconds() < last->paired_until && sender == last->sender && through_rtdump != last->through_rtdump;
    last->sender = sender;
    last->through_rtdump = through_rtdump;
    last->paired_until = is_second ? 0 : clock_milliseconds() + PAIRING_MS;
    return is_second;
}
