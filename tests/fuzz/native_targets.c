/* Cores, native images and unwind data. */
#include "arch/instruction.h"
#include "dump/elf_format.h"
#include "dump/macho_format.h"
#include "dump/reader.h"
#include "image/dwarf.h"
#include "image/symbols.h"
#include "image/unwind_tables.h"
#include "layout/dwarf_layout.h"
#include "layout/from_library.h"
#include "layout/own_layout.h"
#include "targets.h"
#include "unwind/expression.h"
#include "unwind/managed.h"
#include "unwind/native.h"

enum {
    PAGE = 4096,
    PLACES_TRIED = 24,
};

/* The readers get the fuzzer's own buffer, where a read past the end is seen; in a mapped file it may not be. */
void fuzz_core(struct bytes input)
{
    struct dump *dump = dump_create("core");
    dump->file = input;
    if (read_container(dump, NULL)) {
        struct process *process = process_open(dump, &(struct file_options){.no_files = true});
        uint64_t word;
        vector_each (segment, &dump->segments) {
            process_read_u64(process, segment->start + segment->bytes.size - 4, &word);
            if (dump_segment_at(dump, segment->start) != segment)
                abort();
        }
        process_close(process);
    }
    dump->file = (struct bytes){0};
    dump_close(dump);
}

/* Spread over the start of the image, where a small one has its code. */
static uint64_t place_in(const struct image *image, unsigned number)
{
    uint64_t size = image->end - image->start;
    return image->start + (size < 0x5000 ? size : 0x5000) / PLACES_TRIED * number / 4 * 4;
}

static void look_up_symbols(struct process *process, struct image *image)
{
    image_symbol_address(process, image, "fixture_park");
    image_symbol_address(process, image, "DotNetRuntimeContractDescriptor");
    for (unsigned number = 0; number < PLACES_TRIED; number++) {
        uint64_t address = place_in(image, number);
        struct symbol symbol;
        const char *file;
        uint32_t line;
        image_symbol_at(process, image, address, &symbol);
        image_source_line(process, image, address, &file, &line);
        image_file_pointer(process, image, address & ~UINT64_C(7));
        image_bytes(process, image, address, 64);
    }
}

static struct registers registers_at(const struct arch *arch, uint64_t pc)
{
    struct registers registers = {.pc = pc};
    for (unsigned number = 0; number < arch->register_count; number++)
        register_set(&registers, number, STACK_AT + UINT64_C(16) * (number == arch->sp ? 0 : number));
    return registers;
}

static void step_from_everywhere(struct process *process, struct image *image)
{
    struct native_unwinder *unwinder = native_unwinder_create(process);
    for (unsigned number = 0; number < PLACES_TRIED; number++) {
        const struct registers start = registers_at(process->arch, place_in(image, number));
        struct registers by_tables = start, by_code = start, by_scan = start;
        struct signal_frame signal;
        image_function_start(process, image, start.pc);
        native_step(unwinder, &by_tables, number % 2, &signal);
        code_step(process, &by_code, number % 2);
        if (!number)
            scan_step(process, &by_scan);
    }
    native_unwinder_destroy(unwinder);
}

/* Half of the inputs are read from the dump, and half from the file. */
static void with_image(struct bytes input, void (*use)(struct process *, struct image *))
{
    struct loaded_file loaded = load_file(input, input.size % 2 ? PAGE : input.size);
    vector_each (image, &loaded.process->images)
        use(loaded.process, *image);
    unload_file(&loaded);
}

void fuzz_image(struct bytes input)
{
    with_image(input, look_up_symbols);
}

static void read_layout(struct process *process, struct image *image)
{
    struct layout layout, calibrated;
    dwarf_names_a_checked_build(process, image);
    layout_of_own_build(&(struct layout_sources){process, image, &(dac_tables){0}, NULL, true}, &layout, &calibrated);
}

void fuzz_types(struct bytes input)
{
    struct text file = {0};
    struct error error;
    with_image(input, read_layout);
    layout_from_library(input, &file, &error);
    text_free(&file);
}

static void unwind_bare_data(struct bytes input)
{
    struct loaded_file loaded = load_file(input, input.size);
    struct registers registers = registers_at(loaded.process->arch, LOADED_AT + bytes_u8(input, 1));
    struct instruction instruction;
    struct unwind_row row;
    uint64_t value;
    decode_x64(input, LOADED_AT, &instruction);
    decode_arm64(input, LOADED_AT, &instruction);
    run_frame_program(input, 0, &row);
    evaluate_expression(loaded.process, &registers, input, &STACK_AT, &value);
    struct clr *clr = clr_create(loaded.process, NULL, &(struct layout){0});
    struct code code = {.start = LOADED_AT, .end = LOADED_AT + input.size + PAGE / 8, .unwind_info = LOADED_AT};
    managed_step_x64(clr, &code, &registers, input.size % 2);
    loaded.process->arch = loaded.dump->arch = arch_get(ARCH_ARM64);
    registers = registers_at(loaded.process->arch, LOADED_AT + 4 * (uint64_t)bytes_u8(input, input.size - 1));
    managed_step_arm64(clr, &code, &registers, input.size % 2);
    clr_close(clr);
    unload_file(&loaded);
}

void fuzz_unwind(struct bytes input)
{
    if (is_elf(input) || is_macho(input))
        with_image(input, step_from_everywhere);
    else
        unwind_bare_data(input);
}
