/* Built data for what Wine never produces, and the names in MSVC's symbols. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include "core_builder.h"
#include "image/demangle.h"
#include "image/native_pdb.h"
#include "unwind/native.h"

static const uint64_t BASE = 0x7ffb12340000, STACK = 0xe1a2b3f000, CALLER = 0x7ff700001234;

enum {
    IMAGE_SIZE = 0x2000,
    CODE = 0x1000,
    FUNCTIONS = 0x1800,
    UNWIND = 0x1900,
    STACK_SIZE = 0x100,
};

static void put_function(struct buffer *image, unsigned index, uint32_t start, uint32_t end, uint32_t unwind)
{
    put_integer(image, FUNCTIONS + (size_t)12 * index, start | (uint64_t)end << 32, 8);
    put_integer(image, FUNCTIONS + (size_t)12 * index + 8, unwind, 4);
}

/*
 * 1000: push rdi; sub rsp, 20h; nop; jmp 1020h; add rsp, 20h; pop rdi; ret     with version 2's codes for its epilog
 * 1020: mov [rsp+30h], rsi; nop                                                a piece that is chained to the first
 * 1040: nop                                                                    on top of a machine frame
 */
static struct buffer build_image(void)
{
    struct buffer image = {0};
    put_bytes(&image, 0, "MZ", 2);
    put_integer(&image, 0x3c, 0x40, 4);
    put_bytes(&image, 0x40, "PE\0\0\x64\x86", 6);
    put_integer(&image, 0x54, 240, 2);
    put_integer(&image, 0x58, 0x20b, 2);
    put_integer(&image, 0x58 + 136, FUNCTIONS | (uint64_t)36 << 32, 8);
    put_bytes(&image, CODE, "\x57\x48\x83\xec\x20\x90\xeb\x18\x48\x83\xc4\x20\x5f\xc3", 14);
    put_bytes(&image, CODE + 0x20, "\x48\x89\x74\x24\x30\x90", 6);
    put_function(&image, 0, CODE, CODE + 14, UNWIND);
    put_function(&image, 1, CODE + 0x20, CODE + 0x26, UNWIND + 0x10);
    put_function(&image, 2, CODE + 0x40, CODE + 0x48, UNWIND + 0x30);
    put_bytes(&image, UNWIND, "\x02\x05\x04\x00\x02\x16\x00\x06\x05\x32\x01\x70", 12);
    put_bytes(&image, UNWIND + 0x10, "\x21\x05\x02\x00\x05\x64\x06\x00", 8);
    put_integer(&image, UNWIND + 0x18, CODE | (uint64_t)(CODE + 14) << 32, 8);
    put_integer(&image, UNWIND + 0x20, UNWIND, 4);
    put_bytes(&image, UNWIND + 0x30, "\x01\x00\x01\x00\x00\x0a", 6);
    put_integer(&image, IMAGE_SIZE - 1, 0, 1);
    return image;
}

static void put_stream(struct buffer *file, unsigned index, uint32_t type, uint32_t size, uint32_t offset)
{
    put_integer(file, 32 + (size_t)12 * index, type | (uint64_t)size << 32, 8);
    put_integer(file, 40 + (size_t)12 * index, offset, 4);
}

static void put_range(struct buffer *file, size_t entry, uint64_t address, const void *data, uint32_t size)
{
    put_integer(file, entry, address, 8);
    put_integer(file, entry + 8, size | (uint64_t)file->size << 32, 8);
    add_bytes(file, data, size);
}

/* The image is saved in two ranges that meet inside its table of functions, and lie in the file in reverse. */
static struct dump *build_minidump(void)
{
    enum {
        SYSTEM = 0x81, /* streams are not aligned */
        THREADS = 0x100,
        MODULES = 0x140,
        MEMORY = 0x1c0,
        PATH = 0x200,
        CONTEXT = 0x220,
        SEAM = FUNCTIONS + 17,
    };
    struct buffer file = {0}, image = build_image(), stack = {0};
    put_bytes(&file, 0, "MDMP\x93\xa7\x61\xa0\4\0\0\0\x20", 13);
    put_stream(&file, 0, 7, 56, SYSTEM);
    put_stream(&file, 1, 3, 52, THREADS);
    put_stream(&file, 2, 4, 112, MODULES);
    put_stream(&file, 3, 5, 36, MEMORY);
    put_integer(&file, SYSTEM, 9, 2);
    put_integer(&file, SYSTEM + 20, 2, 4);
    put_integer(&file, THREADS, 1 | (uint64_t)77 << 32, 8);
    put_integer(&file, THREADS + 44, 1232 | (uint64_t)CONTEXT << 32, 8);
    put_integer(&file, MODULES, 1, 4);
    put_integer(&file, MODULES + 4, BASE, 8);
    put_integer(&file, MODULES + 12, IMAGE_SIZE, 4);
    put_integer(&file, MODULES + 24, PATH, 4);
    put_bytes(&file, PATH, "\2\0\0\0a\0", 6);
    put_integer(&file, CONTEXT + 48, 0x10001f, 4);
    put_integer(&file, CONTEXT + 152, STACK, 8);
    put_integer(&file, CONTEXT + 1231, 0, 1);
    put_integer(&file, MEMORY, 2, 4);
    put_range(&file, MEMORY + 4, BASE + SEAM, image.data + SEAM, IMAGE_SIZE - SEAM);
    put_range(&file, MEMORY + 20, BASE, image.data, SEAM);
    for (uint64_t offset = 0; offset < STACK_SIZE; offset += 8)
        add_integer(&stack, CALLER + offset, 8);
    put_range(&file, THREADS + 28, STACK, stack.data, STACK_SIZE);
    struct dump *dump = open_built(file, file.size, NULL);
    buffer_free(&file);
    buffer_free(&image);
    buffer_free(&stack);
    assert_non_null(dump);
    return dump;
}

/* Each word of the stack says where it lies, so the offsets below are those of slots. */
static void unwinds_prologs_epilogs_chains_and_machine_frames(void **state)
{
    (void)state;
    enum {
        KEPT = 0xfff,
    };
    static const struct {
        uint32_t pc;
        enum native_step step;
        uint64_t return_slot, rdi_slot, rsi_slot;
    } cases[] = {
        {0x00, NATIVE_STEP_TABLES, 0, KEPT, KEPT},    {0x01, NATIVE_STEP_TABLES, 8, 0, KEPT},
        {0x05, NATIVE_STEP_TABLES, 0x28, 0x20, KEPT}, {0x06, NATIVE_STEP_TABLES, 0x28, 0x20, KEPT},
        {0x08, NATIVE_STEP_TABLES, 0x28, 0x20, KEPT}, {0x0c, NATIVE_STEP_TABLES, 8, 0, KEPT},
        {0x0d, NATIVE_STEP_TABLES, 0, KEPT, KEPT},    {0x10, NATIVE_STEP_TABLES, 0, KEPT, KEPT},
        {0x20, NATIVE_STEP_TABLES, 0x28, 0x20, KEPT}, {0x25, NATIVE_STEP_TABLES, 0x28, 0x20, 0x30},
        {0x40, NATIVE_STEP_RESUMED, 0, KEPT, KEPT},
    };
    struct dump *dump = build_minidump();
    struct process *process = process_open(dump, &(struct file_options){.no_files = true});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct registers registers = dump->threads.items[0].registers;
        registers.pc = BASE + CODE + cases[i].pc;
        registers.value[X64_RDI] = registers.value[X64_RSI] = CALLER + KEPT;
        assert_int_equal(pe_step(process, &registers, true), cases[i].step);
        assert_int_equal(registers.pc, CALLER + cases[i].return_slot);
        assert_int_equal(registers.value[X64_RSP],
                         cases[i].step == NATIVE_STEP_RESUMED ? CALLER + 24 : STACK + cases[i].return_slot + 8);
        assert_int_equal(registers.value[X64_RDI], CALLER + cases[i].rdi_slot);
        assert_int_equal(registers.value[X64_RSI], CALLER + cases[i].rsi_slot);
        assert_true(register_known(&registers, X64_RDI) && register_known(&registers, X64_RSI));
    }
    process_close(process);
    dump_close(dump);
}

/* Stream n lies in block n + 2. Its code was moved after linking, and one function was dropped. */
static void follows_symbols_that_were_moved(void **state)
{
    (void)state;
    enum {
        BLOCK = 512,
        STREAMS = 7,
    };
    static const uint32_t sizes[STREAMS] = {4, 28, 4, 86, 40, 40, 16};
    struct buffer file = {0};
    put_bytes(&file, 0, "Microsoft C/C++ MSF 7.00\r\n\x1a\x44S\0\0", 32);
    put_integer(&file, 32, BLOCK, 4);
    put_integer(&file, 44, 4 + 8 * STREAMS, 4);
    put_integer(&file, 52, 9, 4);
    put_integer(&file, (size_t)9 * BLOCK, 1, 4);
    put_integer(&file, BLOCK, STREAMS, 4);
    for (size_t i = 0; i < STREAMS; i++) {
        put_integer(&file, BLOCK + 4 + 4 * i, sizes[i], 4);
        put_integer(&file, BLOCK + 4 + 4 * (STREAMS + i), i + 2, 4);
    }
    const size_t dbi = (size_t)5 * BLOCK, symbols = dbi + BLOCK, sections = symbols + BLOCK, moves = sections + BLOCK;
    put_integer(&file, dbi + 20, 4, 2);
    put_integer(&file, dbi + 64 + 8, 6, 2);
    put_integer(&file, dbi + 64 + 20, 5, 2);
    put_bytes(&file, symbols, "\x12\0\x0e\x11\2\0\0\0\x10\0\0\0\1\0moved", 20);
    put_bytes(&file, symbols + 20, "\x12\0\x0e\x11\2\0\0\0\x90\0\0\0\1\0gone\0", 20);
    put_integer(&file, sections + 12, 0x1000, 4);
    put_integer(&file, moves, 0x1000 | (uint64_t)0x7000 << 32, 8);
    put_integer(&file, moves + 8, 0x1080, 8);
    struct arena names = {0};
    public_symbols publics = native_pdb_publics((struct bytes){file.data, file.size}, &names);
    assert_int_equal(publics.count, 1);
    vector_each (symbol, &publics) {
        assert_int_equal(symbol->rva, 0x7010);
        assert_string_equal(symbol->name, "moved");
    }
    vector_free(&publics);
    arena_free(&names);
    buffer_free(&file);
}

static void spells_msvc_names(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"?Enter@CrstBase@@AEAAXXZ", "CrstBase::Enter"},
        {"?garbage_collect@gc_heap@WKS@@SAXH@Z", "WKS::gc_heap::garbage_collect"},
        {"??1Page@books@@QEAA@XZ", "books::Page::~Page"},
        {"??2@YAPEAX_K@Z", "operator new"},
        {"?run@books@1@SAXXZ", "books::books::run"},
        {"?size@?$vector@H@std@@QEBA_KXZ", "?size@?$vector@H@std@@QEBA_KXZ"},
        {"?cut", "?cut"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(demangle(&arena, cases[i][0]), cases[i][1]);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unwinds_prologs_epilogs_chains_and_machine_frames),
        cmocka_unit_test(follows_symbols_that_were_moved),
        cmocka_unit_test(spells_msvc_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
