/* Native PE images with their unwind data, and native PDBs. Minidumps go through the target for cores. */
#include "image/demangle.h"
#include "image/native_pdb.h"
#include "image/pe_headers.h"
#include "image/symbols.h"
#include "image/unwind_tables.h"
#include "targets.h"
#include "unwind/windows_frames.h"

enum {
    PLACES_TRIED = 64,
    FIRST_CODE = 0x1000,
};

/* The image comes from its file, as for most minidumps, and the stack holds the same bytes. */
static struct loaded_file load_module(struct bytes file, const struct pe_headers *headers)
{
    struct loaded_file loaded = {.file = memory_file_create(file)};
    struct dump *dump = loaded.dump = dump_create(loaded.file.path);
    dump->format = DUMP_MINIDUMP;
    dump->of_windows = true;
    dump->arch = arch_get_windows_x64();
    vector_push(&dump->segments,
                (struct dump_segment){STACK_AT, STACK_AT + file.size, file.size, file, true, true, false});
    vector_push(&dump->images, (struct dump_image){.address = LOADED_AT,
                                                   .path = dump->path,
                                                   .size = headers->image_size,
                                                   .timestamp = headers->timestamp});
    loaded.process = process_open(dump, NULL);
    return loaded;
}

static void step_from(struct process *process, struct image *image, uint64_t pc, bool interrupted)
{
    struct registers registers = {.pc = pc};
    struct symbol symbol;
    struct signal_frame signal;
    for (unsigned number = 0; number < process->arch->register_count; number++)
        register_set(&registers, number, STACK_AT + pc % 256 * 8);
    image_symbol_at(process, image, pc, &symbol);
    image_function_start(process, image, pc);
    image_file_pointer(process, image, pc + FIRST_CODE);
    if (!dispatcher_step(process, &registers, &signal))
        pe_step(process, &registers, interrupted);
}

void fuzz_pe(struct bytes input)
{
    struct pe_headers headers;
    if (!pe_parse_headers(input, &headers))
        return;
    struct loaded_file loaded = load_module(input, &headers);
    struct process *process = loaded.process;
    vector_each (image, &process->images) {
        struct registers registers = {0};
        struct signal_frame signal;
        image_symbol_address(process, *image, "ledger_open_page");
        for (uint64_t number = 0; number < PLACES_TRIED; number++)
            step_from(process, *image, LOADED_AT + FIRST_CODE + 5 * number, number % 2);
        register_set(&registers, X64_RSP, STACK_AT);
        waits_for_createdump(process, *image, &registers);
        find_raised_exception(process, &registers);
        windows_scan_step(process, &registers, UINT64_MAX);
        find_dispatcher_frame(process, &registers, UINT64_MAX, &signal);
    }
    unload_file(&loaded);
}

void fuzz_native_pdb(struct bytes input)
{
    struct arena names = {0};
    char identity[64];
    code_view_pdb(input, identity);
    native_pdb_identity(input, identity);
    public_symbols publics = native_pdb_publics(input, &names);
    vector_each (symbol, &publics)
        demangle(&names, symbol->name);
    vector_free(&publics);
    arena_free(&names);
}
