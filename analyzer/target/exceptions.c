#include "target/exceptions.h"

const struct exception *thread_exception(struct target *target, const struct thread *thread)
{
    if (!thread->managed)
        return NULL;
    uint64_t object = clr_thread_current_exception(target->clr, thread->managed);
    return clr_exception(target->clr, object ? object : clr_thread_last_thrown(target->clr, thread->managed));
}
