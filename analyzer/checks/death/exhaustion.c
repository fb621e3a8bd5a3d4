/* Exceptions that mean that the process has run out of threads or file descriptors. */
#include "checks/death/death.h"
#include "clr/types/names.h"
#include "target/exceptions.h"
#include "target/memory/open_files.h"

enum {
    FRAMES_OF_A_START = 3,
    MANY_OPEN_FILES = 64,
    MANY_THREADS = 200,
};

/* Whatever keeps the system from making a thread, the runtime throws OutOfMemoryException. */
static bool failed_to_start_thread(struct check *check, const struct exception *exception)
{
    if (!exception->type || strcmp(exception->type, "System.OutOfMemoryException") != 0)
        return false;
    for (size_t i = 0; i < exception->count && i < FRAMES_OF_A_START; i++) {
        const char *name = clr_method_name(check->clr, exception->items[i].method);
        if (name && starts_with(name, "System.Threading.Thread.Start") && !strstr(name, "StartCallback"))
            return true;
    }
    return false;
}

static bool lacked_descriptor(const struct exception *exception)
{
    return exception->message && (strstr(exception->message, "Too many open files") ||
                                  strstr(exception->message, "No file descriptors available"));
}

static void add_open_files(struct check *check, struct finding *finding)
{
    struct arena *arena = &check->analysis->arena;
    struct open_files files;
    if (!count_open_files(check->target, &files) || files.total < MANY_OPEN_FILES)
        return;
    add_detail(check, finding, "file descriptors may have run out: %" PRIu64 " %ss are open%s%s", files.count,
               files.type, files.path ? arena_format(arena, " for %s", files.path) : "",
               files.holder ? arena_format(arena, ", held by %s", files.holder) : ", and were never disposed");
    add_evidence(finding, "open_files",
                 json_pack("{s:I, s:I, s:s, s:o, s:o}", "total", (json_int_t)files.total, "count",
                           (json_int_t)files.count, "type", files.type, "path", json_text(files.path), "holder",
                           json_text(files.holder)));
}

void explain_exhaustion(const struct death *death, struct finding *finding, const struct exception *exception)
{
    struct check *check = death->check;
    size_t depth, threads = check->target->os_thread_count;
    const struct exception *root = exception_root(check->target, exception, &depth);
    if (!check->clr)
        return;
    bool no_thread = failed_to_start_thread(check, exception) || failed_to_start_thread(check, root);
    if (no_thread) {
        add_detail(check, finding,
                   "a thread could not be started; the GC heap is not short of memory, but the process has met a limit "
                   "on threads, descriptors or address space");
        add_evidence(finding, "exhausted", json_string("threads"));
        finding->subject = arena_format(&check->analysis->arena, "%s | thread start", finding->subject);
    }
    if (no_thread && threads >= MANY_THREADS)
        add_detail(check, finding, "it has %zu threads; see ulimit -u and its cgroup's pids.max", threads);
    if (no_thread || lacked_descriptor(root))
        add_open_files(check, finding);
}
