#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "base/text.h"
#include "core_builder.h"
#include "image/demangle.h"
#include "unwind/compact.h"
#include "unwind/expression.h"
#include "unwind/native.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

#define LITERAL(string) ((struct bytes){(const uint8_t *)(string), sizeof(string) - 1})

enum {
    STACK = 0x70000,
    IMAGE = 0x400000,
    CODE = IMAGE + 0x800,
};

struct scene {
    struct dump *dump;
    struct process *process;
    struct native_unwinder *unwinder;
    struct registers registers;
};

/* A header, one segment and an empty place for .eh_frame_hdr at 0x200. */
static struct buffer empty_image(uint16_t machine)
{
    struct buffer image = {0};
    add_bytes(&image, "\177ELF\2\1\1", 7);
    put_integer(&image, 16, 3 | (uint32_t)machine << 16, 4);
    put_integer(&image, 32, 64, 8);
    put_integer(&image, 56, 2, 2);
    put_bytes(&image, 64, (uint64_t[]){0x500000001, 0, 0, 0, 0x1000, 0x1000, 0}, 56);
    put_bytes(&image, 120, (uint64_t[]){0x46474e550, 0x200, 0x200, 0, 20, 20, 0}, 56);
    put_integer(&image, 0xff8, 0, 8);
    return image;
}

static struct scene open_scene(uint16_t machine, uint64_t pc, struct buffer *stack, struct buffer *image)
{
    struct core_builder core = {.machine = machine};
    build_thread(&core, 100, 0, pc, STACK);
    put_integer(stack, 0xff8, 0, 8);
    build_segment(&core, STACK, 0x1000, BUILT_READ_WRITE, stack);
    build_segment(&core, IMAGE, 0x1000, BUILT_READ_EXECUTE, image);
    struct buffer file = build_elf_core(&core);
    struct scene scene = {.dump = open_built(file, file.size, NULL)};
    buffer_free(&file);
    scene.process = process_open(scene.dump, &(struct file_options){.no_files = true});
    scene.unwinder = native_unwinder_create(scene.process);
    scene.registers = scene.dump->threads.items[0].registers;
    return scene;
}

static void close_scene(struct scene *scene)
{
    native_unwinder_destroy(scene->unwinder);
    process_close(scene->process);
    dump_close(scene->dump);
}

static void expressions_give_a_value_or_stop(void **state)
{
    (void)state;
    const struct {
        struct bytes code;
        bool valid;
        uint64_t result;
    } cases[] = {
        /* What linkers write for a procedure linkage table: rsp + 8 + ((rip & 15) >= 11 << 3). */
        {LITERAL("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"), true, STACK + 16},
        {LITERAL("\x77\x10\x06"), true, 0x1122},
        {LITERAL("\x09\xfa\x32\x1b"), true, (uint64_t)-3},
        {LITERAL("\x31\x32\x33\x17\x1c\x1c"), true, 4},
        {LITERAL("\x35\x31\x28\x01\x00\x1f"), true, 5},
        {LITERAL("\x2f\xfd\xff"), false, 0},
        {LITERAL("\x30\x12\x2f\xfc\xff"), false, 0},
        {LITERAL("\x31\x30\x1b"), false, 0},
        {LITERAL("\x30\x06"), false, 0},
        {LITERAL("\x22"), false, 0},
    };
    struct buffer stack = {0};
    put_integer(&stack, 16, 0x1122, 8);
    struct scene scene = open_scene(BUILT_X64, CODE + 11, &stack, NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t result = 0;
        assert_int_equal(evaluate_expression(scene.process, &scene.registers, cases[i].code, NULL, &result),
                         cases[i].valid);
        if (cases[i].valid)
            assert_int_equal(result, cases[i].result);
    }
    close_scene(&scene);
}

static struct buffer linux_signal_frame(bool x64)
{
    struct buffer stack = {0};
    put_bytes(&stack, x64 ? 304 : 0, (uint64_t[]){11, 1, 0x1234}, 24);
    put_bytes(&stack, x64 ? 160 : 560, (uint64_t[]){STACK + 0x800, 0x5000}, 16);
    put_integer(&stack, x64 ? 184 : 592, x64 ? 0x2b000000000033 : 0x21046508001, 8);
    put_integer(&stack, 224, x64 ? STACK + 448 : 0, 8);
    return stack;
}

static void signal_frames_are_known_by_their_shape_unless_the_code_denies_it(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        bool x64 = i % 2, has_code = i / 2;
        uint16_t machine = x64 ? BUILT_X64 : BUILT_ARM64;
        struct buffer stack = linux_signal_frame(x64), image = has_code ? empty_image(machine) : (struct buffer){0};
        struct scene scene = open_scene(machine, CODE, &stack, &image);
        struct signal_frame signal = {0};
        assert_int_equal(native_step(scene.unwinder, &scene.registers, false, &signal),
                         has_code ? NATIVE_STEP_NO_TABLES : NATIVE_STEP_SIGNAL);
        if (!has_code) {
            assert_int_equal(scene.registers.pc, 0x5000);
            assert_int_equal(scene.registers.value[scene.dump->arch->sp], STACK + 0x800);
            assert_string_equal(signal.name, "SIGSEGV");
            assert_int_equal(signal.fault_address, 0x1234);
        }
        close_scene(&scene);
    }
}

static void arm64_frames_signed_with_the_b_key_unwind(void **state)
{
    (void)state;
    struct buffer image = empty_image(BUILT_ARM64), stack = {0};
    put_bytes(&image, 0x200, (uint32_t[]){0x3b031b01, 0xfc, 1, 0x600, 0x118}, 20);
    put_bytes(&image, 0x300, "\x14\0\0\0\0\0\0\0\1zRB\0\x04\x78\x1e\x01\x1b\x0c\x1f\0\0\0", 24);
    put_bytes(&image, 0x318, (uint32_t[]){0x18, 0x1c, 0x800 - 0x320, 0x40}, 16);
    /* After one instruction the sign state flips; after two, fp and lr lie at the bottom of 32 bytes. */
    put_bytes(&image, 0x328, "\0\x41\x2d\x41\x0e\x20\x9d\x04\x9e\x03", 10);
    put_bytes(&stack, 0, (uint64_t[]){STACK + 0x100, 0x002a000000005000}, 16);
    struct scene scene = open_scene(BUILT_ARM64, CODE + 16, &stack, &image);
    assert_int_equal(native_step(scene.unwinder, &scene.registers, false, NULL), NATIVE_STEP_TABLES);
    assert_int_equal(scene.registers.pc, 0x5000);
    assert_int_equal(scene.registers.value[ARM64_SP], STACK + 32);
    assert_int_equal(scene.registers.value[ARM64_FP], STACK + 0x100);
    assert_false(register_known(&scene.registers, ARM64_LR));
    close_scene(&scene);
}

static void code_without_tables_gives_back_the_saved_frame_pointer(void **state)
{
    (void)state;
    const struct {
        uint16_t machine;
        struct bytes call, rest;
    } cases[] = {
        /* test eax, eax; je +1; hlt; add rsp, 16; pop rbp; ret */
        {BUILT_X64, LITERAL("\x90\x90\xff\xd0"), LITERAL("\x85\xc0\x74\x01\xf4\x48\x83\xc4\x10\x5d\xc3")},
        /* cbz w0, +8; brk; add sp, sp, #16; ldp x29, x30, [sp], #16; ret */
        {BUILT_ARM64, LITERAL("\x00\x00\x3f\xd6"),
         LITERAL("\x40\x00\x00\x34\x00\x00\x20\xd4\xff\x43\x00\x91\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer image = empty_image(cases[i].machine), stack = {0};
        put_bytes(&image, 0x800, cases[i].rest.data, cases[i].rest.size);
        put_bytes(&image, 0x8fc, cases[i].call.data, cases[i].call.size);
        put_bytes(&stack, 0, (uint64_t[]){CODE + 0x100, 0, STACK + 0x200, CODE + 0x100}, 32); /* the first is stale */
        struct scene scene = open_scene(cases[i].machine, CODE, &stack, &image);
        assert_int_equal(code_step(scene.process, &scene.registers, false), NATIVE_STEP_TABLES);
        assert_int_equal(scene.registers.pc, CODE + 0x100);
        assert_int_equal(scene.registers.value[scene.dump->arch->sp], STACK + 32);
        assert_int_equal(scene.registers.value[scene.dump->arch->fp], STACK + 0x200);
        close_scene(&scene);
    }
}

/* The encodings are what LLVM's assembler made of functions that push these registers in this order. */
static void compact_encodings_place_the_saved_registers(void **state)
{
    (void)state;
    static const struct {
        uint32_t encoding;
        uint64_t frame_offset;
        size_t count;
        unsigned pushed[6];
    } cases[] = {
        {0x02080c0b, 64, 3, {X64_RBP, X64_R14, X64_RBX}},
        {0x020819ad, 64, 6, {X64_RBX, X64_R15, X64_R12, X64_RBP, X64_R13, X64_R14}},
        {0x01020029, 16, 3, {X64_RBP, X64_R15, X64_RBX}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint32_t table[] = {
            1, 0, 0, 0, 0, 28, 2, 0x100, 52, 0, 0x200, 0, 0, 2, 0x10008, 0x100, cases[i].encoding};
        struct process process = {.arch = arch_get(ARCH_X64)};
        struct image image = {.start = IMAGE};
        struct image_frames frames = {.process = &process,
                                      .image = &image,
                                      .tables.compact = IMAGE,
                                      .compact = {(const uint8_t *)table, sizeof table}};
        struct unwind_row row;
        bool body_only;
        assert_false(compact_find_row(&frames, IMAGE + 0x200, &row, &body_only));
        assert_true(compact_find_row(&frames, IMAGE + 0x1ff, &row, &body_only));
        assert_int_equal(row.frame_address.offset, cases[i].frame_offset);
        assert_int_equal(row.rule_count, cases[i].count + 1);
        for (size_t rule = 1; rule < row.rule_count; rule++)
            assert_int_equal(row.rules[rule].number, cases[i].pushed[-row.rules[rule].offset / 8 - 2]);
    }
}

static void a_name_that_would_demangle_to_gigabytes_stays_mangled(void **state)
{
    (void)state;
    struct arena arena = {0};
    assert_string_equal(demangle(&arena, "_ZN6Thread5SleepEj"), "Thread::Sleep(unsigned int)");
    struct text name = {0};
    text_append(&name, "_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        text_format(&name, "S_IS%c_S%c_E", *digit, *digit);
    assert_string_equal(demangle(&arena, text_string(&name)), text_string(&name));
    text_free(&name);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_give_a_value_or_stop),
        cmocka_unit_test(signal_frames_are_known_by_their_shape_unless_the_code_denies_it),
        cmocka_unit_test(arm64_frames_signed_with_the_b_key_unwind),
        cmocka_unit_test(code_without_tables_gives_back_the_saved_frame_pointer),
        cmocka_unit_test(compact_encodings_place_the_saved_registers),
        cmocka_unit_test(a_name_that_would_demangle_to_gigabytes_stays_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
