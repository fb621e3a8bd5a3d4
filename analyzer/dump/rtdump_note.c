/* The note that rtdump's own core writer adds. docs/core-note.md defines it. */
#include "dump/reader.h"

enum {
    HEADER_SIZE = 64,
    ASSERT_SIZE = 24,
    THREAD_SIZE = 40,
    THREAD_NAME_SIZE = 16,
    FLAG_FAULT_ADDRESS = 1,
    REASON_TIME_LIMIT = 4,
};

struct entries {
    uint32_t count, size;
};

static struct entries read_entries(struct cursor *header, uint32_t least_size)
{
    struct entries entries = {.count = cursor_u32(header)};
    entries.size = cursor_u32(header);
    return entries.size < least_size ? (struct entries){0} : entries;
}

static void read_assert(struct dump *dump, struct bytes note, struct bytes entry)
{
    struct dump_assert assert = {
        .os_id = bytes_u64(entry, 0),
        .line = bytes_u32(entry, 8),
        .expression = bytes_string(note, bytes_u32(entry, 12)),
        .file = bytes_string(note, bytes_u32(entry, 16)),
    };
    if (assert.expression && assert.file)
        vector_push(&dump->asserts, assert);
}

static void read_thread(struct dump *dump, struct dump_thread *thread, struct bytes entry)
{
    thread->os_id = bytes_u64(entry, 0);
    thread->id_source = thread->os_id ? "recorded" : NULL;
    thread->thread_pointer = bytes_u64(entry, 8);
    thread->system_call = (int64_t)bytes_u64(entry, 16);
    if (bytes_u8(entry, 24))
        thread->name = dump_copy_text(dump, bytes_slice(entry, 24, THREAD_NAME_SIZE));
    /* An entry of version 1 ends here, and reads past its end give 0. */
    thread->activity = (struct dump_thread_activity){.cpu_ms = bytes_u64(entry, 40),
                                                     .recent_cpu_ms = bytes_u32(entry, 48),
                                                     .recent_sleeps = bytes_u32(entry, 52),
                                                     .state = (char)bytes_u8(entry, 56)};
}

bool read_rtdump_note(struct dump *dump, struct bytes note)
{
    struct cursor cursor = cursor_at(note, 0);
    uint32_t version = cursor_u32(&cursor);
    uint32_t header_size = cursor_u32(&cursor);
    if (!version || header_size < HEADER_SIZE || note.size < header_size)
        return false;
    dump->producer = PRODUCER_RTDUMP;
    dump->lists_all_mappings = true;
    dump->pid = cursor_u64(&cursor);
    uint64_t crasher = cursor_u64(&cursor);
    dump->signal.fault_address = cursor_u64(&cursor);
    dump->signal.name = linux_signal_name((int)cursor_u32(&cursor));
    cursor_skip(&cursor, sizeof(uint32_t)); /* the signal's code */
    dump->signal.has_fault_address = cursor_u32(&cursor) & FLAG_FAULT_ADDRESS;
    dump->timed_out = cursor_u32(&cursor) == REASON_TIME_LIMIT;
    struct entries asserts = read_entries(&cursor, ASSERT_SIZE);
    struct entries threads = read_entries(&cursor, THREAD_SIZE);
    struct bytes header = bytes_slice(note, 0, header_size); /* that of version 1 ends before these two */
    dump->time_limit_ms = bytes_u64(header, 64);
    dump->watched_ms = bytes_u64(header, 72);

    cursor = cursor_at(note, header_size);
    for (uint32_t i = 0; i < asserts.count && cursor_left(&cursor) >= asserts.size; i++)
        read_assert(dump, note, cursor_bytes(&cursor, asserts.size));
    for (uint32_t i = 0; i < threads.count && i < dump->threads.count && cursor_left(&cursor) >= threads.size; i++)
        read_thread(dump, &dump->threads.items[i], cursor_bytes(&cursor, threads.size));
    vector_each (thread, &dump->threads)
        if (crasher && thread->os_id == crasher && dump->signal.name)
            dump->signal.thread = thread;
    return true;
}
