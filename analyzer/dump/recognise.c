/* What a file is, by its first bytes. */
#include <elf.h>

#include "dump/elf_format.h"
#include "dump/macho_format.h"
#include "dump/reader.h"

enum {
    ELF_TYPE_OFFSET = 16,
    MACHO_TYPE_OFFSET = 12,
};

static const char MINIDUMP_MAGIC[] = "MDMP", MACHO_32_MAGIC[] = "\xce\xfa\xed\xfe";

bool starts_like_dump(struct bytes start)
{
    uint16_t elf_type = bytes_u16(start, ELF_TYPE_OFFSET);
    if (is_elf(start))
        return elf_type == ET_CORE || elf_type == ET_CORE << 8; /* in either byte order */
    if (is_macho(start) || bytes_start_with(start, MACHO_32_MAGIC, strlen(MACHO_32_MAGIC)))
        return bytes_u32(start, MACHO_TYPE_OFFSET) == MH_CORE;
    return bytes_start_with(start, MINIDUMP_MAGIC, strlen(MINIDUMP_MAGIC));
}

static bool looks_like_text(struct bytes file)
{
    for (size_t i = 0; i < file.size && i < 512; i++)
        if (file.data[i] < ' ' && !(file.data[i] >= '\t' && file.data[i] <= '\r') && file.data[i] != '\033')
            return false;
    return true;
}

static bool refuse_foreign_file(struct bytes file, struct error *error)
{
    static const struct {
        const char *magic, *description;
    } kinds[] = {
        {"PAGEDU", "a Windows kernel dump, which rtdump cannot read"},
        {"KDUMP", "a Linux kernel dump, not the core of a process"},
        {"MZ", "a Windows executable or a .NET assembly, not a core dump"},
        {MACHO_32_MAGIC, "a 32-bit Mach-O file; rtdump reads 64-bit cores only"},
        {"\xca\xfe\xba\xbe", "a universal Mach-O executable or library, not a core dump"},
        {"PK\x03\x04", "a zip archive; unpack it first"},
        {"Rar!", "a RAR archive, which rtdump cannot read; unpack it first"},
        {"ProblemType:", "an apport report; apport-unpack takes the core out of it"},
    };
    if (!file.size)
        return fail(error, "the file is empty");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (bytes_start_with(file, kinds[i].magic, strlen(kinds[i].magic)))
            return fail(error, "it is %s", kinds[i].description);
    if (file.size >= 32 && !bytes_u64(file, 0) && !bytes_u64(file, 8))
        return fail(error, "it starts with zeros, not a core's header; its writer may have been interrupted");
    if (looks_like_text(file))
        return fail(error, "it is a text file, not a core dump");
    return fail(error, "it is not an ELF or Mach-O core dump, or a minidump");
}

bool read_container(struct dump *dump, struct error *error)
{
    dump->file_size = dump->expected_size = dump->file.size;
    if (is_elf(dump->file))
        return read_elf_core(dump, error);
    if (is_macho(dump->file))
        return read_macho_core(dump, error);
    if (bytes_start_with(dump->file, MINIDUMP_MAGIC, strlen(MINIDUMP_MAGIC)))
        return read_minidump(dump, error);
    return refuse_foreign_file(dump->file, error);
}
