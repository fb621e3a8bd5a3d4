#include "triage/pool.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bus_error.h"
#include "base/text.h"
#include "base/vector.h"
#include "dump/dump.h"

enum {
    EXIT_OUT_OF_MEMORY = 2, /* as base/arena.h says */
    EXIT_WITH_CAUSE = 3,    /* the answer is a sentence */
};

struct worker {
    pid_t pid;
    size_t index;
    int answer; /* a file in memory, so that a child never waits for its parent */
};

unsigned available_processors(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? (unsigned)CPU_COUNT(&set) : 1;
}

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && value < limit.rlim_cur)
        setrlimit(resource, &(struct rlimit){value, limit.rlim_max});
}

static void apply_limits(const struct pool_limits *limits)
{
    lower_limit(RLIMIT_CORE, 0);
#ifndef RTDUMP_SANITIZE /* ASan's shadow memory exceeds any limit */
    lower_limit(RLIMIT_DATA, limits->memory_mib << 20);
#endif
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &timer, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(limits->seconds);
}

static int own_answer; /* in a child, for its signal handler */

static void answer_with_cause(const char *cause)
{
    _exit(write(own_answer, cause, strlen(cause)) > 0 ? EXIT_WITH_CAUSE : EXIT_FAILURE);
}

unsigned pool_pause_timer(void)
{
    return alarm(0);
}

void pool_resume_timer(unsigned seconds)
{
    alarm(seconds);
}

static _Noreturn void run_child(const struct pool_tasks *tasks, const struct pool_limits *limits, struct worker worker,
                                pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    apply_limits(limits);
    own_answer = worker.answer;
    bus_error_catch(answer_with_cause);
    char *answer = json_dumps(tasks->work(tasks->context, worker.index), JSON_COMPACT);
    if (!answer)
        _exit(EXIT_OUT_OF_MEMORY);
    _exit(write(worker.answer, answer, strlen(answer)) == (ssize_t)strlen(answer) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool start_worker(const struct pool_tasks *tasks, const struct pool_limits *limits, struct worker *worker)
{
    pid_t parent = getpid();
    worker->answer = memfd_create("rtdump-result", MFD_CLOEXEC);
    if (worker->answer < 0)
        return false;
    worker->pid = fork();
    if (worker->pid == 0)
        run_child(tasks, limits, *worker, parent);
    if (worker->pid < 0)
        close(worker->answer);
    return worker->pid > 0;
}

static json_t *read_answer(int descriptor)
{
    off_t size = lseek(descriptor, 0, SEEK_END);
    if (size <= 0)
        return NULL;
    char *text = allocate((size_t)size, 1);
    json_t *answer = pread(descriptor, text, (size_t)size, 0) == size ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    free(text);
    return answer;
}

static void describe_end(int status, const struct pool_limits *limits, struct error *error)
{
    const char *signal_name = WIFSIGNALED(status) ? linux_signal_name(WTERMSIG(status)) : NULL;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        fail(error, "the analysis took more than %u s; see --timeout", limits->seconds);
    else if (WIFSIGNALED(status))
        fail(error, "the analysis was ended by %s", signal_name ? signal_name : "a signal");
    else if (WEXITSTATUS(status) == EXIT_OUT_OF_MEMORY)
        fail(error, "the analysis needed more than %" PRIu64 " MiB; see --memory-limit", limits->memory_mib);
    else
        fail(error, "the analysis gave no result (exit status %d)", WEXITSTATUS(status));
}

static void finish_worker(const struct pool_tasks *tasks, const struct pool_limits *limits, struct worker worker,
                          int status)
{
    json_t *answer = status == 0 ? read_answer(worker.answer) : NULL;
    struct error error = {""};
    bool has_cause = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_WITH_CAUSE &&
                     pread(worker.answer, error.message, sizeof error.message - 1, 0) > 0;
    close(worker.answer);
    if (!has_cause)
        describe_end(status, limits, &error);
    tasks->done(tasks->context, worker.index, answer, answer ? NULL : error.message);
    json_decref(answer);
}

void pool_run(const struct pool_tasks *tasks, const struct pool_limits *limits)
{
    VECTOR(struct worker) running = {0};
    signal(SIGCHLD, SIG_DFL); /* wait() gives no status while SIGCHLD is ignored */
    for (size_t next = 0; next < tasks->count || running.count;) {
        struct worker worker = {.index = next};
        if (next < tasks->count && running.count < limits->jobs && start_worker(tasks, limits, &worker)) {
            vector_push(&running, worker);
            next++;
            continue;
        }
        /* If no process can be started, wait for a running one. With none running, the task fails. */
        if (!running.count) {
            struct error error;
            fail(&error, "cannot start a process for it: %s", strerror(errno));
            tasks->done(tasks->context, next++, NULL, error.message);
            continue;
        }
        int status = 0;
        pid_t ended = wait(&status);
        for (size_t i = 0; i < running.count; i++) {
            if (running.items[i].pid == ended) {
                finish_worker(tasks, limits, running.items[i], status);
                running.items[i] = running.items[--running.count];
                break;
            }
        }
    }
    vector_free(&running);
}
