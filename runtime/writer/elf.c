#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "writer/container.h"

enum {
    NT_RTDUMP = 0x52544450,
    NOTE_ALIGNMENT = 4
};

static void append_note(struct scratch *notes, const char *name, uint32_t type, const void *data, size_t size)
{
    Elf64_Nhdr header = {(uint32_t)strlen(name) + 1, (uint32_t)size, type};
    scratch_append(notes, &header, sizeof header);
    scratch_string(notes, name);
    scratch_align(notes, NOTE_ALIGNMENT);
    scratch_append(notes, data, size);
    scratch_align(notes, NOTE_ALIGNMENT);
}

static void append_built_note(const struct snapshot *snapshot, struct scratch *notes, const char *name, uint32_t type,
                              void (*build)(const struct snapshot *, struct scratch *))
{
    struct scratch data = {0};
    build(snapshot, &data);
    append_note(notes, name, type, data.data, data.size);
    notes->failed |= data.failed;
    scratch_free(&data);
}

static void append_process_info(const struct snapshot *snapshot, struct scratch *notes)
{
    const struct tracee_thread *main_thread = tracee_find_thread(snapshot->tracee, snapshot->tracee->pid);
    const struct proc_status *status = &(main_thread ? main_thread : snapshot_first_thread(snapshot))->status;
    struct elf_prpsinfo info;
    memset(&info, 0, sizeof info);
    info.pr_sname = 'R';
    info.pr_uid = status->uid;
    info.pr_gid = status->gid;
    info.pr_pid = status->inner_pid;
    info.pr_ppid = status->parent;
    memcpy(info.pr_fname, status->name, sizeof info.pr_fname);
    const struct scratch *command = &snapshot->command_line;
    for (size_t i = 0; i + 1 < command->size && i + 1 < sizeof info.pr_psargs; i++)
        info.pr_psargs[i] = (char)(command->data[i] ? command->data[i] : ' ');
    append_note(notes, "CORE", NT_PRPSINFO, &info, sizeof info);
}

static void append_process_notes(const struct snapshot *snapshot, struct scratch *notes)
{
    const siginfo_t *signal = &snapshot->request->signal;
    append_process_info(snapshot, notes);
    if (signal->si_signo)
        append_note(notes, "CORE", NT_SIGINFO, signal, sizeof *signal);
    append_note(notes, "CORE", NT_AUXV, snapshot->auxv.data, snapshot->auxv.size);
    append_built_note(snapshot, notes, "CORE", NT_FILE, note_append_files);
}

static void append_thread_status(const struct snapshot *snapshot, const struct tracee_thread *thread,
                                 struct scratch *notes)
{
    struct elf_prstatus status;
    memset(&status, 0, sizeof status);
    /* Every thread gets the signal, as in the kernel's cores, because gdb takes it from the last thread. */
    status.pr_info.si_signo = snapshot->request->signal.si_signo;
    status.pr_cursig = (short)status.pr_info.si_signo;
    status.pr_sighold = thread->status.blocked_signals;
    status.pr_pid = thread->status.inner_tid;
    status.pr_ppid = thread->status.parent;
    status.pr_fpvalid = thread->machine.has_floating;
    memcpy(status.pr_reg, &thread->machine.general, sizeof status.pr_reg);
    append_note(notes, "CORE", NT_PRSTATUS, &status, sizeof status);
}

/* Notes are written in the kernel's order, by which debuggers tell which thread each belongs to. */
static void append_notes(const struct snapshot *snapshot, struct scratch *notes)
{
    scratch_each (const struct tracee_thread, thread, &snapshot->tracee->threads) {
        const struct machine_state *machine = &thread->machine;
        append_thread_status(snapshot, thread, notes);
        if (thread == snapshot_first_thread(snapshot))
            append_process_notes(snapshot, notes);
        if (machine->has_floating)
            append_note(notes, "CORE", NT_FPREGSET, &machine->floating, sizeof machine->floating);
        if ((int)MACHINE_ELF == EM_AARCH64)
            append_note(notes, "LINUX", NT_ARM_TLS, &machine->thread_pointer, sizeof machine->thread_pointer);
    }
    append_built_note(snapshot, notes, "RTDUMP", NT_RTDUMP, note_append_rtdump);
}

static void append_file_header(struct scratch *out, size_t program_header_count)
{
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT, ELFOSABI_LINUX},
        .e_type = ET_CORE,
        .e_machine = MACHINE_ELF,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = (uint16_t)program_header_count,
    };
    if (program_header_count < PN_XNUM) {
        scratch_append(out, &header, sizeof header);
        return;
    }
    Elf64_Shdr count_holder = {.sh_size = 1, .sh_info = (uint32_t)program_header_count};
    header.e_phnum = PN_XNUM;
    header.e_shoff = sizeof header;
    header.e_shentsize = sizeof count_holder;
    header.e_shnum = 1;
    header.e_phoff += sizeof count_holder;
    scratch_append(out, &header, sizeof header);
    scratch_append(out, &count_holder, sizeof count_holder);
}

static Elf64_Phdr load_header(const struct snapshot *snapshot, const struct segment *segment)
{
    int protection = segment->protection;
    return (Elf64_Phdr){
        .p_type = PT_LOAD,
        .p_flags = (protection & PROT_READ ? PF_R : 0U) | (protection & PROT_WRITE ? PF_W : 0U) |
                   (protection & PROT_EXEC ? PF_X : 0U),
        .p_offset = snapshot->memory_offset + segment->core_offset,
        .p_vaddr = segment->start,
        .p_filesz = segment->saved_size,
        .p_memsz = segment->end - segment->start,
        .p_align = snapshot->memory.page_size,
    };
}

void container_build_elf(const struct snapshot *snapshot, struct scratch *out)
{
    struct scratch notes = {0};
    append_notes(snapshot, &notes);

    size_t header_count = 1 + scratch_count(&snapshot->segments, struct segment);
    append_file_header(out, header_count);
    Elf64_Phdr header = {
        .p_type = PT_NOTE,
        .p_offset = out->size + header_count * sizeof header,
        .p_filesz = notes.size,
        .p_align = NOTE_ALIGNMENT,
    };
    scratch_append(out, &header, sizeof header);
    scratch_each (const struct segment, segment, &snapshot->segments) {
        header = load_header(snapshot, segment);
        scratch_append(out, &header, sizeof header);
    }
    scratch_append(out, notes.data, notes.size);
    out->failed |= notes.failed;
    scratch_free(&notes);
}
