/* The checks run before the screen is taken, so their errors stay visible and Ctrl-C simply ends them. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "base/progress.h"
#include "tui/tui.h"

enum {
    TICK_NANOSECONDS = 250 * 1000 * 1000,
    TICKS_IN_A_SECOND = 4,
};

struct ticker {
    pthread_mutex_t lock;
    pthread_cond_t finish;
    bool finished;
    const char *check;
    size_t done, total;
};

static void note_check(void *context, const char *id, size_t done, size_t total)
{
    struct ticker *ticker = context;
    pthread_mutex_lock(&ticker->lock);
    ticker->check = id;
    ticker->done = done;
    ticker->total = total;
    pthread_mutex_unlock(&ticker->lock);
}

static bool wait_for_tick(struct ticker *ticker)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += TICK_NANOSECONDS;
    deadline.tv_sec += deadline.tv_nsec / (TICK_NANOSECONDS * TICKS_IN_A_SECOND);
    deadline.tv_nsec %= TICK_NANOSECONDS * TICKS_IN_A_SECOND;
    while (!ticker->finished && pthread_cond_timedwait(&ticker->finish, &ticker->lock, &deadline) == 0)
        ;
    return !ticker->finished;
}

static void *tick(void *context)
{
    struct ticker *ticker = context;
    unsigned ticks = 0;
    pthread_mutex_lock(&ticker->lock);
    while (wait_for_tick(ticker))
        print_progress("checking %-10s (%zu of %zu), %u s; Ctrl-C cancels ", ticker->check, ticker->done + 1,
                       ticker->total, ++ticks / TICKS_IN_A_SECOND);
    pthread_mutex_unlock(&ticker->lock);
    clear_progress();
    return NULL;
}

struct analysis *tui_analyse(struct target *target, const struct analysis_options *options, struct error *error)
{
    struct ticker ticker = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, "the log", 0, 1};
    pthread_t thread;
    if (!isatty(STDERR_FILENO) || pthread_create(&thread, NULL, tick, &ticker) != 0)
        return analysis_run(target, options, error);
    struct analysis_options watched = *options;
    watched.before_check = note_check;
    watched.context = &ticker;
    struct analysis *analysis = analysis_run(target, &watched, error);
    if (analysis)
        analysis->options = *options;
    pthread_mutex_lock(&ticker.lock);
    ticker.finished = true;
    pthread_cond_signal(&ticker.finish);
    pthread_mutex_unlock(&ticker.lock);
    pthread_join(thread, NULL);
    return analysis;
}
