/* The linker's --wrap puts these functions between the analyzer and its memory, so the product needs no hook. */
#include "read_trace.h"

#include <pthread.h>

#include "report/report.h"

enum {
    WORDS_OF_A_VIEW = 24,
};

static struct {
    bool running;
    struct map seen;
    read_trace reads;
} trace;

/* The heap is read on several threads. */
static pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER;

static void note(const struct dump *dump, uint64_t address, size_t size, uint64_t reader)
{
    const struct dump_segment *segment = trace.running ? dump_segment_at(dump, address) : NULL;
    if (!segment || !size || !bytes_slice(segment->bytes, address - segment->start, size).data)
        return;
    uint64_t offset = (uint64_t)(segment->bytes.data - dump->file.data) + address - segment->start;
    pthread_mutex_lock(&trace_lock);
    if (map_add(&trace.seen, address))
        vector_push(&trace.reads, (struct traced_read){offset, address, reader, (unsigned)size});
    pthread_mutex_unlock(&trace_lock);
}

static void note_words(const struct dump *dump, uint64_t address, size_t size, uint64_t reader)
{
    for (size_t done = 0; trace.running && done < size && done / 8 < WORDS_OF_A_VIEW; done += 8)
        note(dump, address + done, size - done < 8 ? size - done : 8, reader);
}

/* Reads through a window are inlined, and would not be seen. */
static void close_window(struct process *process, uint64_t address)
{
    if (trace.running)
        *process_window(process, address) = (struct memory_window){0};
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl37-c,cert-dcl51-cpp): the linker's names
#define WRAP(type, name, parameters, arguments, noting, after)                                                         \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters                                                                                      \
    {                                                                                                                  \
        uint64_t caller = (uintptr_t)__builtin_return_address(0);                                                      \
        noting;                                                                                                        \
        type result = __real_##name arguments;                                                                         \
        after;                                                                                                         \
        return result;                                                                                                 \
    }

void __real_process_read_ahead(struct process *process, uint64_t start, uint64_t end);
void __wrap_process_read_ahead(struct process *process, uint64_t start, uint64_t end);
void __wrap_process_read_ahead(struct process *process, uint64_t start, uint64_t end)
{
    __real_process_read_ahead(process, start, trace.running ? start : end);
}

// clang-format off
WRAP(bool, layout_fetch,
     (const struct layout *layout, struct process *process, uint64_t base, enum layout_key member, uint64_t *value),
     (layout, process, base, member, value),
     note(process->dump, base + layout->value[member], layout_keys[member].size, layout->has[member] ? member : caller), )
WRAP(bool, process_fetch, (struct process *process, uint64_t address, size_t size, uint64_t *value),
     (process, address, size, value), note(process->dump, address, size, caller), close_window(process, address))
WRAP(enum memory_status, process_read, (struct process *process, uint64_t address, void *buffer, size_t size),
     (process, address, buffer, size), note_words(process->dump, address, size, caller), )
WRAP(struct bytes, process_view, (struct process *process, uint64_t address), (process, address),
     note_words(process->dump, address, SIZE_MAX, caller), )
WRAP(struct bytes, dump_view, (const struct dump *dump, uint64_t address), (dump, address),
     note_words(dump, address, SIZE_MAX, caller), )
// clang-format on
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl37-c,cert-dcl51-cpp)

static int compare_reads(const void *left, const void *right)
{
    const struct traced_read *one = left, *other = right;
    return one->reader != other->reader ? compare_u64(one->reader, other->reader)
                                        : compare_u64(one->offset, other->offset);
}

read_trace trace_report(const char *path)
{
    trace.running = true;
    struct error error;
    struct target *target = target_open(path, &(struct target_options){0}, &error);
    if (target) {
        struct analysis *analysis = analysis_run(target, &(struct analysis_options){0}, &error);
        json_decref(report_json(analysis));
        analysis_free(analysis);
        target_close(target);
    }
    read_trace reads = trace.reads;
    map_free(&trace.seen);
    memset(&trace, 0, sizeof trace);
    vector_sort(&reads, compare_reads);
    return reads;
}
