/* On the assemblies inside a committed dump. The expected names are those that dotnet-dump prints for that program. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "image/pe.h"
#include "metadata/debug_info.h"
#include "metadata/metadata.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

#define BYTES(...) ((struct bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

struct assemblies {
    struct dump *dump;
    struct process *process;
    struct pe_image *fixture_image, *core_image;
    struct metadata *fixture, *core;
};

/* A file is mapped several times; the dump has the metadata of the copy that the runtime used. */
static struct pe_image *open_image(struct process *process, const char *name, bool mapped)
{
    vector_each (mapping, &process->dump->mappings) {
        if (strcmp(path_name(mapping->path), name) != 0)
            continue;
        struct pe_image *image = pe_image_create(
            process, &(struct pe_location){.base = mapping->start, .mapped = mapped, .path = mapping->path});
        if (pe_image_metadata(image).data)
            return image;
        pe_image_destroy(image);
    }
    return NULL;
}

static int open_assemblies(void **state)
{
    struct assemblies *all = allocate(1, sizeof *all);
    *state = all;
    all->dump = dump_open(COMMITTED_DUMPS "/stacks/core.zst", NULL);
    assert_non_null(all->dump);
    all->process = process_open(all->dump, &(struct file_options){.no_files = true});
    all->fixture_image = open_image(all->process, "Fixture.dll", false);
    all->core_image = open_image(all->process, "System.Private.CoreLib.dll", true);
    all->fixture = metadata_open(pe_image_metadata(all->fixture_image), NULL);
    all->core = metadata_open(pe_image_metadata(all->core_image), NULL);
    return all->fixture && all->core ? 0 : -1;
}

static int close_assemblies(void **state)
{
    struct assemblies *all = *state;
    metadata_close(all->fixture);
    metadata_close(all->core);
    pe_image_destroy(all->fixture_image);
    pe_image_destroy(all->core_image);
    process_close(all->process);
    dump_close(all->dump);
    free(all);
    return 0;
}

static uint32_t find_method(struct metadata *metadata, const char *type_name, const char *name)
{
    struct type_definition type;
    assert_true(metadata_type(metadata, metadata_find_type(metadata, type_name), &type));
    for (uint32_t row = type.methods.first; row < type.methods.end; row++)
        if (strcmp(metadata_method_name(metadata, row), name) == 0)
            return row;
    return 0;
}

static void expect_method(struct metadata *metadata, const char *type, const char *method,
                          const struct generic_context *context, const char *parameters)
{
    struct text found = {0}, expected = {0};
    uint32_t row = find_method(metadata, type, method);
    assert_true(metadata_append_token_name(metadata, make_token(TABLE_METHOD_DEF, row), &found));
    assert_true(metadata_append_parameters(metadata, row, context, &found));
    text_format(&expected, "%s.%s%s", type, method, parameters);
    assert_string_equal(text_string(&found), text_string(&expected));
    text_free(&found);
    text_free(&expected);
}

static void parameters_are_spelled_as_in_sos(void **state)
{
    struct metadata *fixture = ((struct assemblies *)*state)->fixture;
    expect_method(fixture, "Fixtures.Signatures", "Arrays", NULL, "(Int32[], System.String[][], Double[,])");
    expect_method(fixture, "Fixtures.Signatures", "References", NULL,
                  "(Int32 ByRef, System.String ByRef, Byte*, Void**)");
    expect_method(fixture, "Fixtures.Signatures", "Primitives", NULL,
                  "(Boolean, Char, SByte, Int16, UInt16, UInt32, Int64, UInt64, Single, Double, IntPtr, UIntPtr)");
    expect_method(fixture, "Fixtures.Signatures", "Constructed", NULL,
                  "(System.Collections.Generic.Dictionary`2<System.String,System.Collections.Generic.List`1<Int32>>, "
                  "System.Nullable`1<Int32>, System.Span`1<Byte>, System.DayOfWeek, System.Decimal, System.Object)");
    expect_method(fixture, "Fixtures.Outer+Middle+Inner", ".ctor", NULL, "(Middle)");
    expect_method(fixture, "Fixtures.Box`1+Lid`1", "Close", NULL, "(!0, !1, !!0)");
    const char *const of_type[] = {"System.Guid", "System.__Canon"}, *const of_method[] = {"Double"};
    struct generic_context context = {
        .type_arguments = of_type, .type_argument_count = 2, .method_arguments = of_method, .method_argument_count = 1};
    expect_method(fixture, "Fixtures.Box`1+Lid`1", "Close", &context, "(System.Guid, System.__Canon, Double)");
}

static void a_large_assembly_with_wide_columns_reads(void **state)
{
    struct metadata *core = ((struct assemblies *)*state)->core;
    assert_string_equal(metadata_assembly_name(core), "System.Private.CoreLib");
    expect_method(core, "System.Collections.Generic.List`1", "ForEach", NULL, "(System.Action`1<!0>)");
    uint32_t dictionary = metadata_find_type(core, "System.Collections.Generic.Dictionary`2");
    assert_string_equal(metadata_generic_parameter_name(core, make_token(TABLE_TYPE_DEF, dictionary), 1), "TValue");
    assert_null(metadata_generic_parameter_name(core, make_token(TABLE_TYPE_DEF, dictionary), 2));
    assert_string_equal(
        metadata_parameter_name(core, find_method(core, "System.Collections.Generic.List`1", "Insert"), 2), "item");
    struct type_definition type;
    struct field_type field;
    uint32_t int32 = metadata_find_type(core, "System.Int32");
    assert_true(metadata_type(core, int32, &type));
    assert_string_equal(metadata_field_name(core, type.fields.first), "m_value");
    assert_int_equal(metadata_field_owner(core, type.fields.first), int32);
    assert_true(metadata_field_type(core, type.fields.first, &field));
    assert_int_equal(field.element, ELEMENT_I4);

    struct text text = {0};
    assert_true(metadata_append_token_name(core, type.base_token, &text));
    assert_true(metadata_append_informational_version(core, &text));
    assert_true(starts_with(text_string(&text), "System.ValueType9.0."));
    text_free(&text);
    assert_int_equal(metadata_find_type(core, "Int32"), 0);
}

static void bare_signatures_read_or_leave_nothing(void **state)
{
    (void)state;
    struct text text = {0};
    assert_true(metadata_append_signature(NULL, BYTES(5, 1, 1, ELEMENT_FUNCTION_POINTER, 0, 2, 1, 8, 14), NULL, &text));
    assert_string_equal(text_string(&text), "(Void (Int32, System.String), ...)");
    text_truncate(&text, 0);
    assert_false(metadata_append_signature(NULL, BYTES(0, 0xdf, 0xff, 0xff, 0xff, 1, 8), NULL, &text));
    uint8_t endless[100000];
    memset(endless, ELEMENT_POINTER, sizeof endless);
    assert_false(metadata_append_signature(NULL, (struct bytes){endless, sizeof endless}, NULL, &text));
    assert_string_equal(text_string(&text), "");
    text_free(&text);
}

/* The examples of ECMA-335 II.23.2. */
static void compressed_integers_follow_the_standard(void **state)
{
    (void)state;
    struct cursor cursor = cursor_at(BYTES(0xae, 0x57, 0xc0, 0, 0x40, 0, 0x7b, 0x80, 0x01, 0xc0, 0, 0, 1), 0);
    assert_int_equal(cursor_compressed(&cursor), 0x2e57);
    assert_int_equal(cursor_compressed(&cursor), 0x4000);
    assert_int_equal(cursor_compressed_signed(&cursor), -3);
    assert_int_equal(cursor_compressed_signed(&cursor), -8192);
    assert_int_equal(cursor_compressed_signed(&cursor), -268435456);
}

static size_t count_names(struct metadata *metadata)
{
    static const enum metadata_table tables[] = {TABLE_TYPE_REF,   TABLE_TYPE_DEF,  TABLE_FIELD,      TABLE_METHOD_DEF,
                                                 TABLE_MEMBER_REF, TABLE_TYPE_SPEC, TABLE_METHOD_SPEC};
    size_t count = 0;
    struct text text = {0};
    for (uint32_t row = 0; row < 100; row++) {
        for (size_t i = 0; i < COUNT_OF(tables); i++) {
            text_truncate(&text, 0);
            bool named = metadata_append_token_name(metadata, make_token(tables[i], row), &text);
            assert_true(named || !text.length);
            count += named;
        }
        count += metadata_append_parameters(metadata, row, NULL, &text);
        count += metadata_append_field_type(metadata, row, NULL, &text);
    }
    text_free(&text);
    return count;
}

static void damaged_metadata_gives_a_name_or_nothing(void **state)
{
    struct assemblies *all = *state;
    struct bytes sound = pe_image_metadata(all->fixture_image);
    uint8_t *copy = allocate(sound.size, 1);
    size_t sound_count = count_names(all->fixture), refused = 0, hurt = 0;
    uint64_t random = 1;
    for (unsigned round = 0; round < 300; round++) {
        memcpy(copy, sound.data, sound.size);
        for (unsigned change = 0; change < (round % 2 ? 1 : 500); change++) {
            random = random * UINT64_C(6364136223846793005) + 1;
            copy[(random >> 33) % (round % 2 ? 256 : sound.size)] = (uint8_t)(random >> 24);
        }
        struct metadata *metadata = metadata_open((struct bytes){copy, sound.size}, NULL);
        refused += !metadata;
        hurt += metadata && count_names(metadata) < sound_count;
        metadata_close(metadata);
    }
    free(copy);
    assert_true(refused && hurt);
}

static void expect_il_offsets(struct bytes map, enum debug_info_format format)
{
    uint32_t offset = 99;
    assert_true(debug_info_il_offset(map, format, 3, &offset));
    assert_int_equal(offset, 0);
    assert_true(debug_info_il_offset(map, format, 4, &offset));
    assert_int_equal(offset, 2);
    assert_false(debug_info_il_offset(map, format, 7, &offset));
    assert_false(debug_info_il_offset(bytes_slice(map, 0, map.size - 1), format, 4, &offset));
}

/* Built by hand: a prolog at 0, IL offset 2 at 4, and unmapped code from 7 on. */
static void offset_maps_read_in_each_format(void **state)
{
    (void)state;
    expect_il_offsets(BYTES(0x05, 0x03, 0x01, 0x54, 0x30, 0x02), DEBUG_INFO_NIBBLES);
    expect_il_offsets(BYTES(0x05, 0x23, 0x02, 0x20, 0xb0, 0x4c), DEBUG_INFO_PACKED);
    expect_il_offsets(BYTES(0x06, 0x23, 0x02, 0x40, 0xc0, 0x62, 0x02), DEBUG_INFO_PACKED_WIDE);
    expect_il_offsets(BYTES(0x60, 0, 0, 0, 0x23, 0x02, 0x40, 0xc0, 0x62, 0x02), DEBUG_INFO_PACKED_WIDE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_are_spelled_as_in_sos),
        cmocka_unit_test(a_large_assembly_with_wide_columns_reads),
        cmocka_unit_test(bare_signatures_read_or_leave_nothing),
        cmocka_unit_test(compressed_integers_follow_the_standard),
        cmocka_unit_test(damaged_metadata_gives_a_name_or_nothing),
        cmocka_unit_test(offset_maps_read_in_each_format),
    };
    return cmocka_run_group_tests(tests, open_assemblies, close_assemblies);
}
