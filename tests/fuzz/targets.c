#include "targets.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dump/macho_format.h"

const struct fuzz_target *fuzz_target_named(const char *name)
{
    static const struct fuzz_target targets[] = {
        {"cores", fuzz_core},
        {"image", fuzz_image},
        {"unwind", fuzz_unwind},
        {"metadata", fuzz_metadata},
        {"pdb", fuzz_pdb},
        {"pe", fuzz_pe},
        {"native-pdb", fuzz_native_pdb},
        {"layout", fuzz_layout},
        {"aot", fuzz_aot_metadata},
        {"log", fuzz_log},
        {"commands", fuzz_commands},
        {"report", fuzz_report},
        {"types", fuzz_types},
        {"triage", fuzz_triage},
        {"real-report", fuzz_real_report},
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    return NULL;
}

struct memory_file memory_file_create(struct bytes contents)
{
    struct memory_file file = {.descriptor = memfd_create("input", MFD_CLOEXEC)};
    if (write(file.descriptor, contents.data, contents.size) != (ssize_t)contents.size)
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

struct loaded_file load_file(struct bytes file, size_t saved)
{
    enum {
        MACHO_CPU_OFFSET = 4,
        MACHO_CPU_ARM = 12,
        ELF_MACHINE_OFFSET = 18,
        ELF_MACHINE_ARM64 = 183,
    };
    bool macho = is_macho(file);
    bool arm64 = macho ? bytes_u8(file, MACHO_CPU_OFFSET) == MACHO_CPU_ARM
                       : bytes_u16(file, ELF_MACHINE_OFFSET) == ELF_MACHINE_ARM64;
    struct loaded_file loaded = {.file = memory_file_create(file)};
    struct dump *dump = loaded.dump = dump_create(loaded.file.path);
    dump->command = dump->path;
    dump->format = macho ? DUMP_MACHO : DUMP_ELF;
    dump->arch = arch_get(arm64 ? ARCH_ARM64 : ARCH_X64);
    struct bytes held = {file.data, saved < file.size ? saved : file.size};
    uint64_t end = LOADED_AT + file.size + 1;
    vector_push(&dump->segments, (struct dump_segment){LOADED_AT, end, held.size, held, true, false, true});
    vector_push(&dump->segments,
                (struct dump_segment){STACK_AT, STACK_AT + file.size + 1, file.size, file, true, true, false});
    vector_push(&dump->mappings, (struct dump_mapping){LOADED_AT, end, 0, dump->path, false});
    if (macho)
        vector_push(&dump->images, (struct dump_image){.address = LOADED_AT, .path = dump->path});
    loaded.process = process_open(dump, NULL);
    return loaded;
}

void unload_file(struct loaded_file *loaded)
{
    process_close(loaded->process);
    dump_close(loaded->dump);
    close(loaded->file.descriptor);
}
