#include "writer/activity.h"

void activity_take_sample(struct activity_sample *sample, pid_t pid)
{
    struct scratch ids = {0};
    sample->time_ms = proc_milliseconds();
    sample->threads.size = 0;
    proc_list_threads(pid, &ids);
    scratch_each (const pid_t, tid, &ids) {
        struct proc_status status;
        struct proc_times times;
        if (!proc_read_status(*tid, &status) || !proc_read_times(*tid, &times))
            continue;
        struct thread_activity thread = {*tid, status.state, times.cpu_ms, status.sleeps};
        scratch_append(&sample->threads, &thread, sizeof thread);
    }
    scratch_free(&ids);
}

struct thread_activity activity_of_thread(const struct activity_sample *sample, pid_t tid)
{
    scratch_each (const struct thread_activity, thread, &sample->threads)
        if (thread->tid == tid)
            return *thread;
    return (struct thread_activity){0};
}

void activity_free(struct activity *activity)
{
    scratch_free(&activity->earlier.threads);
    scratch_free(&activity->later.threads);
}
