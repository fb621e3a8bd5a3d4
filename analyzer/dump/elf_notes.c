#include "dump/elf_notes.h"

#include "base/text.h"
#include "dump/elf_format.h"
#include "dump/reader.h"

enum {
    STATUS_SIGNAL = 12,
    STATUS_BLOCKED_SIGNALS = 24,
    STATUS_THREAD_ID = 32,
    STATUS_REGISTERS = 112,
    INFO_PID = 24,
    INFO_ARGUMENTS = 56,
    INFO_ARGUMENTS_SIZE = 80,
    X64_SLOT_SYSTEM_CALL = 15,
    X64_SLOT_PC = 16,
    X64_SLOT_FS_BASE = 21,
    X64_SLOT_COUNT = 27,
    ARM64_SLOT_PC = 32,
    ARM64_SLOT_COUNT = 34,
    ARM64_ADDRESS_BITS = 48,
    LINUX_SIGTRAP = 5,
    LINUX_SIGSTOP = 19,
    LINUX_SIGINT = 2,
};

static void read_x64_registers(struct dump_thread *thread, struct bytes slots)
{
    static const uint8_t slot_of[] = {
        [X64_R15] = 0,  [X64_R14] = 1,  [X64_R13] = 2,  [X64_R12] = 3,  [X64_RBP] = 4,  [X64_RBX] = 5,
        [X64_R11] = 6,  [X64_R10] = 7,  [X64_R9] = 8,   [X64_R8] = 9,   [X64_RAX] = 10, [X64_RCX] = 11,
        [X64_RDX] = 12, [X64_RSI] = 13, [X64_RDI] = 14, [X64_RSP] = 19,
    };
    for (unsigned i = 0; i < COUNT_OF(slot_of); i++)
        register_set(&thread->registers, i, bytes_u64(slots, slot_of[i] * sizeof(uint64_t)));
    thread->registers.pc = bytes_u64(slots, X64_SLOT_PC * 8);
    thread->thread_pointer = bytes_u64(slots, X64_SLOT_FS_BASE * 8);
    int64_t system_call = (int64_t)bytes_u64(slots, X64_SLOT_SYSTEM_CALL * 8);
    thread->system_call = system_call < 0 ? -1 : system_call;
}

static void read_arm64_registers(struct dump_thread *thread, struct bytes slots)
{
    for (unsigned i = 0; i <= ARM64_SP; i++)
        register_set(&thread->registers, i, bytes_u64(slots, i * sizeof(uint64_t)));
    thread->registers.pc = bytes_u64(slots, ARM64_SLOT_PC * 8);
}

static void read_thread(struct note_reader *reader, struct bytes status)
{
    struct dump *dump = reader->dump;
    bool x64 = dump->arch->id == ARCH_X64;
    struct bytes slots = bytes_slice(status, STATUS_REGISTERS, (x64 ? X64_SLOT_COUNT : ARM64_SLOT_COUNT) * 8);
    if (!slots.data)
        return;
    struct dump_thread thread = {.os_id = bytes_u32(status, STATUS_THREAD_ID), .system_call = -1};
    thread.id_source = thread.os_id ? "recorded" : NULL;
    thread.blocked_signals = bytes_u64(status, STATUS_BLOCKED_SIGNALS);
    (x64 ? read_x64_registers : read_arm64_registers)(&thread, slots);
    int signal = bytes_u16(status, STATUS_SIGNAL);
    if (signal && !reader->signalled_count++) {
        reader->first_signalled = dump->threads.count;
        reader->signal = signal;
    }
    vector_push(&dump->threads, thread);
}

static void read_process(struct dump *dump, struct bytes info)
{
    dump->pid = bytes_u32(info, INFO_PID);
    char *command = dump_copy_text(dump, bytes_slice(info, INFO_ARGUMENTS, INFO_ARGUMENTS_SIZE));
    for (size_t length = strlen(command); length && command[length - 1] == ' ';)
        command[--length] = '\0';
    dump->command = *command ? command : NULL;
}

void read_auxiliary_vector(struct dump_loader *loader, struct bytes vector)
{
    for (struct cursor entries = cursor_at(vector, 0); cursor_left(&entries);) {
        uint64_t type = cursor_u64(&entries);
        uint64_t value = cursor_u64(&entries);
        if (type == AT_PHDR)
            loader->program_headers = value;
        else if (type == AT_EXECFN)
            loader->program_path = value;
        else if (type == AT_SYSINFO_EHDR)
            loader->vdso = value;
        else if (type == AT_PAGESZ)
            loader->page_size = value;
    }
}

/* Early releases of createdump gave offsets in bytes, whatever page size they stated. */
static bool offsets_are_bytes(struct cursor entries, uint64_t count)
{
    uint64_t bits = 0;
    for (uint64_t i = 0; i < count; i++) {
        cursor_skip(&entries, 2 * sizeof(uint64_t));
        bits |= cursor_u64(&entries);
    }
    return bits % 4096 == 0;
}

void read_mapped_files(struct dump *dump, struct bytes note)
{
    static const char deleted[] = " (deleted)";
    const size_t entry_size = 3 * sizeof(uint64_t);
    struct cursor entries = cursor_at(note, 0);
    uint64_t count = cursor_u64(&entries);
    uint64_t page_size = cursor_u64(&entries);
    if (count > cursor_left(&entries) / entry_size)
        return;
    if (dump->producer == PRODUCER_CREATEDUMP && offsets_are_bytes(entries, count))
        page_size = 1;
    struct cursor paths = cursor_at(note, entries.offset + count * entry_size);
    for (uint64_t i = 0; i < count; i++) {
        struct dump_mapping mapping = {.start = cursor_u64(&entries)};
        mapping.end = cursor_u64(&entries);
        mapping.file_offset = cursor_u64(&entries) * page_size;
        mapping.path = cursor_string(&paths);
        mapping.deleted = ends_with(mapping.path, deleted);
        if (mapping.deleted)
            mapping.path = dump_copy_text(
                dump, (struct bytes){(const uint8_t *)mapping.path, strlen(mapping.path) - strlen(deleted)});
        if (!paths.failed && mapping.start < mapping.end)
            vector_push(&dump->mappings, mapping);
    }
}

static void read_core_note(struct note_reader *reader, const struct elf_note *note)
{
    struct dump *dump = reader->dump;
    if (note->type == NT_PRSTATUS)
        read_thread(reader, note->data);
    else if (note->type == NT_PRPSINFO)
        read_process(dump, note->data);
    else if (note->type == NT_AUXV)
        read_auxiliary_vector(&dump->loader, note->data);
    else if (note->type == NT_FILE)
        read_mapped_files(dump, note->data);
    else if (note->type == NT_SIGINFO && reader->signalled_count && reader->first_signalled + 1 == dump->threads.count)
        reader->siginfo = note->data;
}

static void read_arm64_note(struct dump *dump, const struct elf_note *note)
{
    if (dump->arch->id != ARCH_ARM64 || !dump->threads.count)
        return;
    if (note->type == NT_ARM_TLS)
        vector_last(&dump->threads)->thread_pointer = bytes_u64(note->data, 0);
    else if (note->type == NT_ARM_SYSTEM_CALL && note->data.size)
        vector_last(&dump->threads)->system_call = (int32_t)bytes_u32(note->data, 0);
    else if (note->type == NT_ARM_PAC_MASK && bytes_u64(note->data, 8))
        dump->code_address_mask = ~bytes_u64(note->data, 8);
}

/* Each writer starts differently, and createdump leaves a tag in the padding of the owner's name. */
static enum dump_producer producer_of(const struct elf_note *first)
{
    if (!elf_note_is_from(first, "CORE"))
        return PRODUCER_UNKNOWN;
    if (bytes_start_with(first->owner, "CORE\0PRP", 8))
        return PRODUCER_CREATEDUMP;
    if (first->type == NT_PRSTATUS)
        return PRODUCER_KERNEL;
    return first->type == NT_PRPSINFO ? PRODUCER_GCORE : PRODUCER_UNKNOWN;
}

bool read_elf_notes(struct note_reader *reader, struct bytes notes, struct error *error)
{
    static const char *const other_systems[] = {"NetBSD", "FreeBSD", "OpenBSD", "QNX"};
    struct cursor cursor = cursor_at(notes, 0);
    struct elf_note note;
    while (elf_next_note(&cursor, &note)) {
        if (!reader->note_count++)
            reader->dump->producer = producer_of(&note);
        if (elf_note_is_from(&note, "CORE"))
            read_core_note(reader, &note);
        else if (elf_note_is_from(&note, "RTDUMP"))
            reader->rtdump_note = note.data;
        else if (elf_note_is_from(&note, "LINUX"))
            read_arm64_note(reader->dump, &note);
        for (size_t i = 0; i < COUNT_OF(other_systems); i++)
            if (bytes_start_with(note.owner, other_systems[i], strlen(other_systems[i])))
                return fail(error, "it is a %s core; rtdump reads Linux and macOS cores", other_systems[i]);
    }
    return true;
}

static bool signal_was_fatal(const struct note_reader *reader)
{
    switch (reader->dump->producer) {
    case PRODUCER_CREATEDUMP: /* up to .NET 5 every thread says SIGABRT, even in a dump that was asked for */
        return reader->signalled_count == 1;
    case PRODUCER_GCORE: /* these are how a debugger stops a healthy process */
        return reader->signal != LINUX_SIGSTOP && reader->signal != LINUX_SIGTRAP && reader->signal != LINUX_SIGINT;
    default:
        return true;
    }
}

void finish_elf_notes(struct note_reader *reader)
{
    struct dump *dump = reader->dump;
    dump->lists_all_mappings = dump->producer == PRODUCER_KERNEL;
    if (dump->arch->id == ARCH_ARM64 && dump->code_address_mask == UINT64_MAX)
        dump->code_address_mask = (UINT64_C(1) << ARM64_ADDRESS_BITS) - 1;
    if (read_rtdump_note(dump, reader->rtdump_note))
        return;
    dump->signal_unrecorded = dump->producer == PRODUCER_CREATEDUMP && reader->signalled_count > 1;
    if (!linux_signal_name(reader->signal) || !signal_was_fatal(reader))
        return;
    dump->signal.thread = &dump->threads.items[reader->first_signalled];
    dump->signal.name = linux_signal_name(reader->signal);
    dump->signal.has_fault_address = linux_fault_address(reader->siginfo, &dump->signal.fault_address);
    /* createdump makes up its siginfo, without a sender. */
    if (dump->producer != PRODUCER_CREATEDUMP && linux_signal_sender(reader->siginfo) != dump->pid)
        dump->signal.sender = linux_signal_sender(reader->siginfo);
}
