#include "writer/writer.h"

#include <errno.h>
#include <string.h>

#include "writer/container.h"

/* Small enough to stay in the processor's cache between the read and the write. */
enum {
    BLOCK_SIZE = 256 * 1024
};

struct copier {
    struct snapshot *snapshot;
    struct core_output *output;
    struct problem *problem;
    char *block;
};

static bool is_zero(const char *page, size_t size)
{
    return page[0] == 0 && memcmp(page, page + 1, size - 1) == 0;
}

static bool write_sparsely(struct copier *copier, uint64_t offset, size_t size)
{
    size_t page = copier->snapshot->memory.page_size;
    for (size_t start = 0, end; start < size; start = end + page) {
        for (end = start; end < size && !is_zero(copier->block + end, page);)
            end += page;
        if (!core_output_write(copier->output, offset + start, copier->block + start, end - start, copier->problem))
            return false;
    }
    return true;
}

/* At an unreadable page, such as one past the end of a mapped file, the segment's saved part ends. */
static bool copy_run(struct copier *copier, struct segment *segment, uint64_t address, uint64_t end)
{
    const struct snapshot *snapshot = copier->snapshot;
    while (address < end) {
        if (snapshot->request->is_cancelled && snapshot->request->is_cancelled())
            return problem_set(copier->problem, 0, "interrupted; no core was written");
        size_t size = end - address < BLOCK_SIZE ? end - address : BLOCK_SIZE;
        size = memory_read_some(&snapshot->memory, address, copier->block, size);
        size -= size % snapshot->memory.page_size;
        if (size == 0) {
            segment->saved_size = address - segment->start;
            break;
        }
        if (!write_sparsely(copier, snapshot->memory_offset + segment->core_offset + address - segment->start, size))
            return false;
        address += size;
    }
    return true;
}

static bool copy_segment(struct copier *copier, struct segment *segment)
{
    for (uint64_t start = segment->start, end; start < segment->start + segment->saved_size; start = end) {
        bool touched = true;
        end = segment->start + segment->saved_size;
        if (segment->zero_until_touched)
            end = memory_run_end(&copier->snapshot->memory, start, end, &touched);
        if (touched && !copy_run(copier, segment, start, end))
            return false;
    }
    return true;
}

static bool out_of_memory(struct problem *problem)
{
    return problem_set(problem, ENOMEM, "cannot build the core");
}

static bool copy_memory(struct snapshot *snapshot, struct core_output *output, struct problem *problem)
{
    struct scratch block = {0};
    struct copier copier = {snapshot, output, problem, scratch_extend(&block, BLOCK_SIZE)};
    bool ok = copier.block || out_of_memory(problem);
    uint64_t size = 0;
    scratch_each (struct segment, segment, &snapshot->segments) {
        segment->core_offset = size;
        ok = ok && copy_segment(&copier, segment);
        size += segment->saved_size;
    }
    scratch_free(&block);
    return ok && core_output_resize(output, snapshot->memory_offset + size, problem);
}

static bool build_headers(const struct snapshot *snapshot, struct scratch *headers, struct problem *problem)
{
    headers->size = 0;
    if (snapshot->request->format == CORE_MACHO)
        container_build_macho(snapshot, headers);
    else
        container_build_elf(snapshot, headers);
    return !headers->failed || out_of_memory(problem);
}

/* Reads of a killed process come up short. Without this test its core would look whole, but hold nothing. */
static bool still_has_memory(const struct tracee *tracee, struct scratch *text, struct problem *problem)
{
    return (proc_read(tracee->memory_owner, "statm", text) && text->data[0] != '0') ||
           problem_set(problem, 0, "process %d ended while it was being dumped", tracee->pid);
}

/* The headers are built once to learn their size, and again when it is known how much of each segment was readable. */
static bool write_snapshot(struct snapshot *snapshot, struct core_output *output, struct problem *problem)
{
    struct scratch headers = {0};
    select_segments(snapshot->tracee, &snapshot->memory, &snapshot->segments);
    bool ok = (!snapshot->segments.failed || out_of_memory(problem)) && build_headers(snapshot, &headers, problem);
    snapshot->memory_offset = round_up_to(headers.size, snapshot->memory.page_size);
    ok = ok && copy_memory(snapshot, output, problem) && build_headers(snapshot, &headers, problem) &&
         core_output_write(output, 0, headers.data, headers.size, problem) &&
         still_has_memory(snapshot->tracee, &headers, problem);
    scratch_free(&headers);
    return ok;
}

bool core_write(struct tracee *tracee, const struct core_request *request, struct core_output *output,
                struct problem *problem)
{
    tracee_put_first(tracee, request->crashed_tid);
    struct snapshot snapshot = {.request = request, .tracee = tracee};
    proc_read(tracee->memory_owner, "auxv", &snapshot.auxv);
    proc_read(tracee->memory_owner, "cmdline", &snapshot.command_line);
    bool ok =
        memory_open(&snapshot.memory, tracee->memory_owner, problem) && write_snapshot(&snapshot, output, problem);
    memory_close(&snapshot.memory);
    scratch_free(&snapshot.segments);
    scratch_free(&snapshot.auxv);
    scratch_free(&snapshot.command_line);
    return ok;
}
