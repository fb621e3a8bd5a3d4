/* ELF cores, as Linux, gdb and createdump write them. */
#include "dump/elf_format.h"
#include "dump/elf_notes.h"
#include "dump/reader.h"

static const char *machine_name(unsigned machine)
{
    switch (machine) {
    case EM_386:
        return "i386";
    case EM_X86_64:
        return "x86_64";
    case EM_ARM:
        return "arm";
    case EM_AARCH64:
        return "arm64";
    case EM_S390:
        return "s390x";
    case EM_PPC:
    case EM_PPC64:
        return "PowerPC";
    case EM_MIPS:
        return "MIPS";
    case EM_RISCV:
        return "RISC-V";
    case 258: /* EM_LOONGARCH, which older C libraries lack */
        return "LoongArch";
    default:
        return "an unknown processor";
    }
}

/* The type and the machine lie at the same place in every class of file. */
static unsigned identifying_field(struct bytes file, size_t offset)
{
    uint16_t value = bytes_u16(file, offset);
    return bytes_u8(file, EI_DATA) == ELFDATA2MSB ? __builtin_bswap16(value) : value;
}

static bool read_header(struct dump *dump, Elf64_Ehdr *header, struct error *error)
{
    if (dump->file.size < sizeof *header)
        return fail(error, "the file is cut inside its ELF header, after %zu bytes", dump->file.size);
    unsigned type = identifying_field(dump->file, offsetof(Elf64_Ehdr, e_type));
    unsigned machine = identifying_field(dump->file, offsetof(Elf64_Ehdr, e_machine));
    if (type != ET_CORE)
        return fail(error, "it is an ELF %s, not a core dump",
                    type == ET_REL ? "object file" : "executable or library");
    if (bytes_u8(dump->file, EI_CLASS) == ELFCLASS32)
        return fail(error, "it is a 32-bit core (%s); rtdump reads 64-bit x64 and arm64 cores", machine_name(machine));
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return fail(error, "it is a core of %s; rtdump reads x64 and arm64 cores", machine_name(machine));
    if (!elf_read_header(dump->file, header) || header->e_phentsize != sizeof(Elf64_Phdr))
        return fail(error, "its ELF header is damaged");
    dump->arch = arch_get(machine == EM_X86_64 ? ARCH_X64 : ARCH_ARM64);
    return true;
}

/* A count of segments above 65,534 is kept in a section header. The kernel writes that last, so a cut file lacks it. */
static uint64_t segment_count(struct bytes file, const Elf64_Ehdr *header)
{
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    Elf64_Shdr section;
    if (header->e_shoff && elf_read_section(bytes_from(file, header->e_shoff), 0, &section) && section.sh_info)
        return section.sh_info;
    Elf64_Phdr first;
    if (elf_read_segment(bytes_from(file, header->e_phoff), 0, &first) && first.p_offset > header->e_phoff)
        return (first.p_offset - header->e_phoff) / sizeof first;
    return PN_XNUM;
}

static void add_memory(struct dump *dump, const Elf64_Phdr *header)
{
    struct dump_segment segment = {
        .start = header->p_vaddr,
        .end = header->p_vaddr + header->p_memsz,
        .saved_size = header->p_filesz,
        .readable = header->p_flags & PF_R,
        .writable = header->p_flags & PF_W,
        .executable = header->p_flags & PF_X,
    };
    dump_add_segment(dump, segment, header->p_offset);
}

bool read_elf_core(struct dump *dump, struct error *error)
{
    Elf64_Ehdr header = {0};
    if (!read_header(dump, &header, error))
        return false;
    dump->format = DUMP_ELF;
    uint64_t count = segment_count(dump->file, &header);
    struct bytes table = bytes_slice(dump->file, header.e_phoff, count * sizeof(Elf64_Phdr));
    if (!table.data)
        return fail(error, "the file is cut inside its program headers, after %zu bytes", dump->file.size);

    struct note_reader notes = {.dump = dump};
    uint64_t note_budget = dump->file.size; /* many headers can name the same notes */
    Elf64_Phdr segment;
    for (uint64_t i = 0; elf_read_segment(table, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            add_memory(dump, &segment);
        if (segment.p_type != PT_NOTE)
            continue;
        struct bytes contents = dump_file_range(dump, segment.p_offset, segment.p_filesz);
        if (contents.size > note_budget)
            continue;
        note_budget -= contents.size;
        if (!read_elf_notes(&notes, contents, error))
            return false;
    }
    dump_sort_memory(dump);
    finish_elf_notes(&notes);
    return dump_has_contents(dump, error);
}
