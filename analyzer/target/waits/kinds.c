/* The kinds of wait, and the methods of the framework by which each is recognised on a stack. */
#include "target/waits/builder.h"

enum trait {
    IS_LOCK = 1,
    /* The thread waits for this even inside the frames of another kind, whose own lock it then is. */
    IS_INNERMOST = 2,
    POLLS = 4, /* the thread naps in a loop that has no timeout */
};

struct wait_method {
    const char *type;
    const char *name; /* a part of it, since the names of overloads, helpers and stubs differ between releases */
};

#define THREADING "System.Threading."
#define TASK THREADING "Tasks.Task"

// clang-format off
static const struct {
    const char *id, *noun, *relation;
    unsigned traits;
    wait_reader *read;
    struct wait_method methods[4];
} KINDS[WAIT_KIND_COUNT] = {
    [WAIT_THREAD] = {"thread", "a thread"},
    [WAIT_MONITOR] = {"monitor", "a monitor", "holds", IS_LOCK | IS_INNERMOST, NULL, {{THREADING "Monitor", "Enter"}}},
    [WAIT_LOCK] = {"lock", "a Lock", "holds", IS_LOCK | IS_INNERMOST, read_lock,
                   {{THREADING "Lock", "EnterSlow"}, {THREADING "Lock", "AcquireSlow"}}},
    [WAIT_JOIN] = {"join", "a thread to end", NULL, 0, read_join, {{THREADING "Thread", "Join"}}},
    [WAIT_MUTEX] = {"mutex", "the mutex", "holds", IS_LOCK},
    [WAIT_STATIC_CONSTRUCTOR] = {"cctor", "a static constructor", "runs", IS_LOCK},
    [WAIT_MODULE_INITIALIZER] = {"module-initializer", "a module initializer", "runs", IS_LOCK},
    [WAIT_NATIVE_RWLOCK] = {"native-rwlock", "the read-write lock", "holds", IS_LOCK},
    [WAIT_RWLOCK] = {"rwlock", "a read-write lock", "holds", IS_LOCK, read_rwlock,
                     {{THREADING "ReaderWriterLockSlim", "WaitOnEvent"}, {THREADING "ReaderWriterLock", "Acquire"}}},
    [WAIT_HANDLE_MUTEX] = {"wait-mutex", "a Mutex", "holds", IS_LOCK},
    [WAIT_SEMAPHORE] = {"semaphore", "a semaphore", "holds", IS_LOCK, read_semaphore,
                        {{THREADING "SemaphoreSlim", "Wait"}}},
    [WAIT_HANDLE] = {"handle", "a wait handle", NULL, 0, read_handle, {{THREADING "WaitHandle", "Wait"}}},
    [WAIT_HANDLES] = {"handles", "several wait handles"},
    [WAIT_EVENT] = {"event", "an event", NULL, 0, read_event,
                    {{THREADING "ManualResetEventSlim", "Wait"}, {THREADING "CountdownEvent", "Wait"},
                     {THREADING "Barrier", "Wait"}}},
    [WAIT_CONDITION] = {"condition", "a Monitor.Pulse", NULL, 0, read_condition,
                        {{THREADING "Monitor", "Wait"}, {THREADING "Condition", "Wait"}}},
    [WAIT_COLLECTION] = {"collection", "a BlockingCollection", NULL, 0, read_collection,
                         {{"System.Collections.Concurrent.BlockingCollection`1", "WithNoTimeValidation"}}},
    [WAIT_CANCELLATION] = {"cancellation", "a cancellation callback", "runs", POLLS, read_cancellation,
                           {{THREADING "CancellationTokenSource+Registrations", "WaitForCallback"}}},
    [WAIT_TASK] = {"task", "a task", "runs", 0, read_task,
                   {{TASK, "BlockingWait"}, {TASK, "InternalWait"}, {TASK, "WaitAll"}, {TASK, "WaitAny"}}},
    [WAIT_TASKS] = {"tasks", "several tasks"},
    [WAIT_DELAY] = {"delay", "a delay"},
    [WAIT_CHANNEL] = {"channel", "a channel"},
    [WAIT_SOURCE] = {"source", "a ValueTask"},
    [WAIT_CONTEXT] = {"context", "a synchronization context", "serves"},
    [WAIT_SCHEDULER] = {"scheduler", "a task scheduler", "serves"},
    [WAIT_POOL] = {"thread-pool", "a worker of the thread pool"},
    [WAIT_PROCESS] = {"process", "a child process", NULL, 0, read_process,
                      {{"System.Diagnostics.Process", "WaitForExit"}, {"System.Diagnostics.ProcessWaitState", "WaitForExit"}}},
    [WAIT_HTTP] = {"http", "an HTTP response"},
    [WAIT_FINALIZER] = {"finalizer", "the pending finalizers", "runs", 0, read_finalizer,
                        {{"System.GC", "WaitForPendingFinalizers"}}},
    [WAIT_EXIT] = {"exit", "the exit of the process", "holds up", 0, read_exit,
                   {{"System.Environment", "Exit"}, {THREADING "Thread", "WaitForForegroundThreads"}}},
    [WAIT_GC] = {"gc", "the GC", "holds up"},
    [WAIT_IO] = {"io", "I/O"},
    [WAIT_SLEEP] = {"sleep", "a sleep to end", NULL, 0, read_sleep, {{THREADING "Thread", "Sleep"}}},
    [WAIT_NATIVE] = {"native", "something in native code"},
};
// clang-format on

const char *wait_kind_name(enum wait_kind kind)
{
    return KINDS[kind].id;
}

const char *wait_kind_noun(enum wait_kind kind)
{
    return KINDS[kind].noun;
}

const char *wait_kind_relation(enum wait_kind kind)
{
    return KINDS[kind].relation;
}

bool wait_kind_is_lock(enum wait_kind kind)
{
    return KINDS[kind].traits & IS_LOCK;
}

/* Methods that lie between the frames of one wait. Any other method calls the wait, and is no part of it. */
static bool is_plumbing(const struct callee *callee)
{
    static const char *const CALLS_BACK[] = {"Execute", "Invoke", "Run", "MoveNext", "Dispatch", "Start", "Finish"};
    if (callee->is_stub || starts_with(callee->type, "Interop+") ||
        (starts_with(callee->type, "System.Runtime.CompilerServices.") && strstr(callee->type, "Awaiter")))
        return true;
    for (size_t i = 0; i < COUNT_OF(CALLS_BACK); i++)
        if (strstr(callee->name, CALLS_BACK[i]))
            return false;
    return starts_with(callee->type, THREADING);
}

enum {
    PLUMBING = WAIT_THREAD,
    CALLER = WAIT_KIND_COUNT,
};

static unsigned classify(const struct callee *callee)
{
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        for (size_t i = 0; i < COUNT_OF(KINDS[kind].methods); i++) {
            const struct wait_method *method = &KINDS[kind].methods[i];
            if (method->type && strcmp(callee->type, method->type) == 0 && strstr(callee->name, method->name))
                return kind;
        }
    }
    return is_plumbing(callee) ? PLUMBING : CALLER;
}

static unsigned kind_of_frame(struct wait_builder *builder, const struct frame *frame)
{
    if (!frame->method)
        return PLUMBING;
    if (!map_has(&builder->kind_of_method, frame->method))
        map_put_address(&builder->kind_of_method, frame->method,
                        classify(method_callee(builder->target, frame->method)));
    return (unsigned)map_get_address(&builder->kind_of_method, frame->method);
}

struct wait_node *read_call(struct blocked_call *call, const struct frame *end)
{
    enum wait_kind found = WAIT_THREAD;
    for (const struct frame *frame = call->stack->frames.items + call->stack->first; frame < end; frame++) {
        unsigned kind = kind_of_frame(call->builder, frame);
        if (kind == CALLER)
            break;
        if (kind == PLUMBING)
            continue;
        found = kind;
        call->frame = frame;
        if (KINDS[kind].traits & IS_INNERMOST)
            break;
    }
    call->polls = KINDS[found].traits & POLLS;
    if (found == WAIT_THREAD || !(call->may_sleep || call->polls))
        return NULL;
    struct wait_node *node = KINDS[found].read ? KINDS[found].read(call) : NULL;
    return node ? node : wait_node_unknown(call->builder, found);
}
