#include <string.h>

#include "writer/container.h"

enum {
    NOTE_VERSION = 2,
    NOTE_HAS_FAULT_ADDRESS = 1
};

struct note_header {
    uint32_t version, header_size;
    uint64_t pid, crashed_thread, fault_address;
    uint32_t signal;
    int32_t signal_code;
    uint32_t flags, reason;
    uint32_t assert_count, assert_size, thread_count, thread_size;
    uint64_t time_limit_ms, watched_ms;
};

struct note_assert {
    uint64_t thread;
    uint32_t line, expression_offset, file_offset, reserved;
};

struct note_thread {
    uint64_t id, thread_pointer;
    int64_t system_call;
    char name[16];
    uint64_t cpu_ms;
    uint32_t recent_cpu_ms, recent_sleeps;
    char state, reserved[7];
};

_Static_assert(sizeof(struct note_header) == 80 && sizeof(struct note_assert) == 24 && sizeof(struct note_thread) == 64,
               "docs/core-note.md gives these sizes");

/* A signal that was sent, or a general protection fault, comes with no address. */
static bool has_fault_address(const siginfo_t *signal)
{
    int number = signal->si_signo;
    bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
    return is_fault && signal->si_code > 0 && signal->si_code != SI_KERNEL;
}

uint64_t snapshot_fault_address(const struct snapshot *snapshot, const struct tracee_thread *thread)
{
    const struct core_request *request = snapshot->request;
    bool known = thread->tid == request->crashed_tid && has_fault_address(&request->signal);
    return known ? (uint64_t)request->signal.si_addr : 0;
}

static uint64_t inner_id(const struct snapshot *snapshot, pid_t tid)
{
    const struct tracee_thread *thread = tracee_find_thread(snapshot->tracee, tid);
    return (uint64_t)(thread ? thread->status.inner_tid : tid);
}

static void add_activity(struct note_thread *entry, const struct activity *activity, pid_t tid)
{
    struct thread_activity earlier = activity_of_thread(&activity->earlier, tid);
    struct thread_activity later = activity_of_thread(&activity->later, tid);
    if (!later.tid)
        return;
    entry->state = later.state;
    entry->cpu_ms = later.cpu_ms;
    entry->recent_cpu_ms = (uint32_t)(later.cpu_ms - earlier.cpu_ms);
    entry->recent_sleeps = (uint32_t)(later.sleeps - earlier.sleeps);
}

void note_append_rtdump(const struct snapshot *snapshot, struct scratch *out)
{
    const struct core_request *request = snapshot->request;
    const struct tracee_thread *first = snapshot_first_thread(snapshot);
    const struct activity *activity = request->activity;
    struct note_header header = {
        .version = NOTE_VERSION,
        .header_size = sizeof header,
        .pid = (uint64_t)first->status.inner_pid,
        .crashed_thread = inner_id(snapshot, request->crashed_tid),
        .fault_address = snapshot_fault_address(snapshot, first),
        .signal = (uint32_t)request->signal.si_signo,
        .signal_code = request->signal.si_code,
        .flags = has_fault_address(&request->signal) ? NOTE_HAS_FAULT_ADDRESS : 0,
        .reason = request->reason,
        .assert_count = (uint32_t)request->assert_count,
        .assert_size = sizeof(struct note_assert),
        .thread_count = (uint32_t)scratch_count(&snapshot->tracee->threads, struct tracee_thread),
        .thread_size = sizeof(struct note_thread),
        .time_limit_ms = request->time_limit_ms,
        .watched_ms = activity ? (uint64_t)(activity->later.time_ms - activity->earlier.time_ms) : 0,
    };
    scratch_append(out, &header, sizeof header);

    uint32_t next_string =
        header.header_size + header.assert_count * header.assert_size + header.thread_count * header.thread_size;
    for (size_t i = 0; i < request->assert_count; i++) {
        const struct core_assert *failed = &request->asserts[i];
        struct note_assert entry = {inner_id(snapshot, failed->tid), failed->line, .expression_offset = next_string};
        entry.file_offset = next_string + (uint32_t)strlen(failed->expression) + 1;
        next_string = entry.file_offset + (uint32_t)strlen(failed->file) + 1;
        scratch_append(out, &entry, sizeof entry);
    }
    scratch_each (const struct tracee_thread, thread, &snapshot->tracee->threads) {
        struct note_thread entry = {
            .id = (uint64_t)thread->status.inner_tid,
            .thread_pointer = thread->machine.thread_pointer,
            .system_call = thread->machine.system_call,
        };
        memcpy(entry.name, thread->status.name, sizeof entry.name);
        if (activity)
            add_activity(&entry, activity, thread->tid);
        scratch_append(out, &entry, sizeof entry);
    }
    for (size_t i = 0; i < request->assert_count; i++) {
        scratch_string(out, request->asserts[i].expression);
        scratch_string(out, request->asserts[i].file);
    }
}

void note_append_files(const struct snapshot *snapshot, struct scratch *out)
{
    const struct memory *memory = &snapshot->memory;
    uint64_t count = 0;
    scratch_each (const struct mapping, mapping, &memory->mappings)
        count += mapping_is_file(mapping);
    scratch_u64(out, count);
    scratch_u64(out, memory->page_size);
    scratch_each (const struct mapping, mapping, &memory->mappings) {
        const uint64_t entry[] = {mapping->start, mapping->end, mapping->file_offset / memory->page_size};
        if (mapping_is_file(mapping))
            scratch_append(out, entry, sizeof entry);
    }
    scratch_each (const struct mapping, mapping, &memory->mappings)
        if (mapping_is_file(mapping))
            scratch_string(out, mapping->path);
}
