#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "core_builder.h"
#include "image/process.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

enum {
    ABORT = 6,
    SEGMENTATION_FAULT = 11,
    STOP = 19,
};

static struct dump *open_whole(struct buffer file)
{
    struct dump *dump = open_built(file, file.size, NULL);
    assert_non_null(dump);
    buffer_free(&file);
    return dump;
}

static void add_filled(struct core_builder *core, uint64_t address, uint64_t size, size_t saved, uint8_t value)
{
    struct buffer bytes = {0};
    while (bytes.size < saved)
        add_integer(&bytes, value, 1);
    build_segment(core, address, size, BUILT_READ_WRITE, &bytes);
}

static void each_producer_names_its_crashing_thread(void **state)
{
    (void)state;
    static const struct {
        const char *tag; /* NULL for the kernel, whose first note is a thread */
        uint16_t signals[2];
        enum dump_producer producer;
        uint64_t crasher;
    } cases[] = {
        {NULL, {SEGMENTATION_FAULT, SEGMENTATION_FAULT}, PRODUCER_KERNEL, 100},
        {"PRP", {0, SEGMENTATION_FAULT}, PRODUCER_CREATEDUMP, 101},
        {"PRP", {0, 0}, PRODUCER_CREATEDUMP, 0},
        {"PRP", {ABORT, ABORT}, PRODUCER_CREATEDUMP, 0}, /* up to .NET 5 */
        {"", {0, 0}, PRODUCER_GCORE, 0},
        {"", {STOP, STOP}, PRODUCER_GCORE, 0},
        {"", {SEGMENTATION_FAULT, SEGMENTATION_FAULT}, PRODUCER_GCORE, 100}, /* gdb caught the fault */
    };
    for (size_t i = 0; i < COUNT_OF(cases) * 2; i++) {
        struct core_builder core = {.machine = i % 2 ? BUILT_ARM64 : BUILT_X64};
        const uint64_t crasher = cases[i / 2].crasher;
        if (cases[i / 2].tag)
            build_process(&core, cases[i / 2].tag, 100);
        for (uint32_t thread = 0; thread < 2; thread++) {
            build_thread(&core, 100 + thread, cases[i / 2].signals[thread], 0x4000 + thread, 0x7000);
            build_siginfo(&core, 100 + thread == crasher ? SEGMENTATION_FAULT : STOP, 1, 0x1234);
        }
        struct dump *dump = open_whole(build_elf_core(&core));
        assert_int_equal(dump->producer, cases[i / 2].producer);
        assert_int_equal(dump->threads.items[1].registers.pc, 0x4001);
        assert_int_equal(dump->threads.items[1].registers.value[dump->arch->sp], 0x7000);
        assert_int_equal(dump->signal.thread ? dump->signal.thread->os_id : 0, crasher);
        assert_string_equal(dump->signal.name ? dump->signal.name : "", crasher ? "SIGSEGV" : "");
        assert_int_equal(dump->signal.fault_address, crasher ? 0x1234 : 0);
        dump_close(dump);
    }
}

static void a_signal_that_was_sent_has_no_fault_address(void **state)
{
    (void)state;
    struct core_builder core = {.machine = BUILT_X64};
    build_thread(&core, 100, SEGMENTATION_FAULT, 0, 0);
    build_siginfo(&core, SEGMENTATION_FAULT, 0, 4711);
    struct dump *dump = open_whole(build_elf_core(&core));
    assert_string_equal(dump->signal.name, "SIGSEGV");
    assert_false(dump->signal.has_fault_address);
    dump_close(dump);
}

static void absent_memory_says_why(void **state)
{
    (void)state;
    struct core_builder core = {.machine = BUILT_X64};
    build_thread(&core, 100, 0, 0, 0);
    add_filled(&core, 0x1010, 0x20, 0x10, 0xbb);
    add_filled(&core, 0x1000, 0x10, 0x10, 0xaa);
    add_filled(&core, 0x2000, 0x10, 0x10, 0xcc);
    struct buffer file = build_elf_core(&core);
    struct dump *dump = open_built(file, file.size - 8, NULL);
    struct process *process = process_open(dump, NULL);
    uint64_t value;
    assert_true(process_read_u64(process, 0x100c, &value));
    assert_int_equal(value, 0xbbbbbbbbaaaaaaaa);
    assert_int_equal(process_read(process, 0x101c, &value, 8), MEMORY_NOT_SAVED);
    assert_int_equal(process_read(process, 0x1030, &value, 8), MEMORY_UNMAPPED);
    assert_int_equal(process_read(process, 0x2000, &value, 8), MEMORY_PRESENT);
    assert_int_equal(process_read(process, 0x2001, &value, 8), MEMORY_CUT_OFF);
    assert_false(process_read_u64(process, 0x2004, &value));
    assert_int_equal(value, 0);
    assert_true(dump->truncated);
    assert_int_equal(dump->expected_size, file.size);
    process_close(process);
    dump_close(dump);
    buffer_free(&file);
}

static void saved_bytes_win_where_segments_overlap(void **state)
{
    (void)state;
    struct core_builder core = {.machine = BUILT_X64};
    build_thread(&core, 100, 0, 0, 0);
    add_filled(&core, 0x1000, 0x100, 0x20, 0xaa);
    add_filled(&core, 0x1008, 0x8, 0x8, 0xee);
    add_filled(&core, 0x1010, 0x30, 0x30, 0xbb);
    add_filled(&core, UINT64_MAX - 7, 0x10, 0x10, 0xee);
    struct dump *dump = open_whole(build_elf_core(&core));
    assert_int_equal(dump->segments.count, 2);
    assert_int_equal(dump_u64_or_zero(dump, 0x1008), 0xaaaaaaaaaaaaaaaa);
    assert_int_equal(dump_u64_or_zero(dump, 0x101c), 0xbbbbbbbbaaaaaaaa);
    dump_close(dump);
}

static void seventy_thousand_segments_survive_the_loss_of_their_count(void **state)
{
    (void)state;
    struct core_builder core = {.machine = BUILT_X64};
    build_thread(&core, 100, 0, 0, 0);
    for (uint64_t i = 1; i <= 70000; i++)
        add_filled(&core, i * 0x1000, 8, 8, (uint8_t)i);
    struct buffer file = build_elf_core(&core);
    for (size_t lost = 0; lost <= 64; lost += 64) {
        struct dump *dump = open_built(file, file.size - lost, NULL);
        assert_int_equal(dump->segments.count, 70000);
        assert_int_equal(dump_u64_or_zero(dump, 70000 * 0x1000), 0x7070707070707070);
        dump_close(dump);
    }
    buffer_free(&file);
}

static void file_offsets_are_in_pages_except_from_early_createdump(void **state)
{
    (void)state;
    for (uint64_t offset = 3; offset <= 0x3000; offset *= 0x1000) {
        struct core_builder core = {.machine = BUILT_X64};
        struct buffer files = {0};
        add_bytes(&files, (uint64_t[]){1, 0x1000, 0x5000, 0x6000, offset}, 40);
        add_bytes(&files, "/a b (deleted)", 15);
        build_process(&core, "PRP", 100);
        build_note(&core, "CORE\0FIL", 0x46494c45, &files);
        build_thread(&core, 100, 0, 0, 0);
        struct dump *dump = open_whole(build_elf_core(&core));
        const struct dump_mapping *mapping = dump_mapping_at(dump, 0x5fff);
        assert_int_equal(mapping->file_offset, 0x3000);
        assert_string_equal(mapping->path, "/a b");
        assert_true(mapping->deleted);
        assert_int_equal(dump_status(dump, 0x5000), MEMORY_NOT_SAVED);
        dump_close(dump);
    }
}

static void a_cut_anywhere_is_reported(void **state)
{
    (void)state;
    for (int macho = 0; macho < 2; macho++) {
        struct core_builder core = {.machine = BUILT_X64};
        if (!macho)
            build_thread(&core, 100, ABORT, 0x4000, 0x1000);
        add_filled(&core, 0x1000, 0x40, 0x40, 0xaa);
        struct buffer file = macho ? build_macho_core(&core, (uint64_t[]){0x1000}, 1) : build_elf_core(&core);
        for (size_t size = 4; size < file.size; size++) {
            struct error error;
            struct dump *dump = open_built(file, size, &error);
            if (!dump) {
                assert_non_null(strstr(error.message, "cut"));
                assert_true(size < file.size - 0x40);
                continue;
            }
            assert_true(dump->truncated);
            assert_int_equal(dump_status(dump, 0x103f), MEMORY_CUT_OFF);
            process_close(process_open(dump, NULL));
            dump_close(dump);
        }
        buffer_free(&file);
    }
}

static void refusals_name_what_the_file_is(void **state)
{
    (void)state;
    static const struct {
        size_t offset;
        const char *bytes, *words;
    } cases[] = {
        {0, "MDMP", "minidump"},  {4, "\1", "32-bit"},       {18, "\26", "s390x"},
        {16, "\2", "executable"}, {132, "NetBSD", "NetBSD"}, {0, "\xce\xfa\xed\xfe", "32-bit Mach-O"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct core_builder core = {.machine = BUILT_X64};
        build_thread(&core, 100, 0, 0, 0);
        struct buffer file = build_elf_core(&core);
        put_bytes(&file, cases[i].offset, cases[i].bytes, strlen(cases[i].bytes));
        struct error error;
        assert_null(open_built(file, file.size, &error));
        assert_non_null(strstr(error.message, cases[i].words));
        buffer_free(&file);
    }
}

/* The worker's structure lies above its stack. The main thread's lies elsewhere, and only the list leads to it. */
static void macos_threads_get_their_ids_from_libpthread(void **state)
{
    (void)state;
    const uint64_t base = 0x700000000000, main = base + 0x100, worker = base + 0x3000, main_top = 0x7ffeef000000;
    for (int old = 0; old < 2; old++) {
        const uint64_t link = old ? 0x60 : 0x10;
        struct buffer memory = {0};
        put_integer(&memory, 0, main, 8);
        put_bytes(&memory, 0x100 + link, (uint64_t[]){worker, base}, 16);
        put_bytes(&memory, 0x100 + 0xb0, (uint64_t[]){main_top, old ? 0x8000 : main_top - 0x8000}, 16);
        put_bytes(&memory, 0x100 + 0xd8, (uint64_t[]){0x37b100, main}, 16);
        put_bytes(&memory, 0x3000 + link, (uint64_t[]){0, main + link}, 16);
        put_bytes(&memory, 0x3000 + (old ? 0x70 : 0x50), "worker", 7);
        put_bytes(&memory, 0x3000 + 0xb0, (uint64_t[]){worker, old ? 0x2000 : worker - 0x2000}, 16);
        put_bytes(&memory, 0x3000 + 0xd8, (uint64_t[]){0x37b115, worker}, 16);
        struct core_builder core = {0};
        build_segment(&core, base, memory.size, BUILT_READ_WRITE, &memory);
        struct dump *dump = open_whole(build_macho_core(&core, (uint64_t[]){main_top - 64, base + 0x1800, 0x5000}, 3));
        assert_int_equal(dump->threads.items[0].os_id, 0x37b100);
        assert_int_equal(dump->threads.items[1].os_id, 0x37b115);
        assert_string_equal(dump->threads.items[1].name, "worker");
        assert_string_equal(dump->threads.items[1].id_source, "pthread");
        assert_null(dump->threads.items[2].id_source);
        dump_close(dump);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_producer_names_its_crashing_thread),
        cmocka_unit_test(a_signal_that_was_sent_has_no_fault_address),
        cmocka_unit_test(absent_memory_says_why),
        cmocka_unit_test(saved_bytes_win_where_segments_overlap),
        cmocka_unit_test(seventy_thousand_segments_survive_the_loss_of_their_count),
        cmocka_unit_test(file_offsets_are_in_pages_except_from_early_createdump),
        cmocka_unit_test(a_cut_anywhere_is_reported),
        cmocka_unit_test(refusals_name_what_the_file_is),
        cmocka_unit_test(macos_threads_get_their_ids_from_libpthread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
