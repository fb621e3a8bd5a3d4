#include "base/contained.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child must run none of its parent's handlers, leave no core, and print no last words. */
static void detach(unsigned seconds)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    signal(SIGABRT, SIG_DFL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(STDERR_FILENO);
    alarm(seconds);
}

static void send_all(int output, const char *data, size_t size)
{
    for (ssize_t count = 0; size; data += count, size -= (size_t)count)
        if ((count = write(output, data, size)) < 0)
            return;
}

static void receive_all(int input, struct text *answer)
{
    char piece[16384];
    for (ssize_t count; (count = read(input, piece, sizeof piece)) != 0;) {
        if (count > 0)
            text_append_bytes(answer, piece, (size_t)count);
        else if (errno != EINTR)
            return;
    }
}

bool run_contained(contained_work *work, void *context, unsigned seconds, struct text *answer)
{
    int channel[2];
    if (pipe2(channel, O_CLOEXEC) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        detach(seconds);
        work(context, answer);
        /* The length comes last and proves the answer whole, since a parent that ignores SIGCHLD gets no status. */
        uint64_t length = answer->length;
        text_append_bytes(answer, &length, sizeof length);
        send_all(channel[1], answer->data, answer->length);
        _exit(0);
    }
    close(channel[1]);
    receive_all(channel[0], answer);
    close(channel[0]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        ;
    size_t length = answer->length - sizeof(uint64_t);
    bool whole = answer->length >= sizeof(uint64_t) && bytes_u64(text_bytes(answer), length) == length;
    text_truncate(answer, whole ? length : 0);
    return whole;
}
