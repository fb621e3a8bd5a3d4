/* Assemblies, PDBs, descriptors, layout files and logs. */
#include "layout/descriptor.h"
#include "layout/file.h"
#include "log/console_log.h"
#include "metadata/debug_info.h"
#include "metadata/gc_info.h"
#include "metadata/il.h"
#include "metadata/metadata.h"
#include "metadata/pdb.h"
#include "metadata/variable_place.h"
#include "targets.h"

enum {
    ROWS_TRIED = 48,
    FUNCTIONS_TRIED = 8,
};

static void name_row(struct metadata *metadata, enum metadata_table table, uint32_t row, struct text *name)
{
    static const char *const arguments[] = {"A", "B"};
    static const struct generic_context context = {arguments, arguments, 2, 1, NULL, NULL};
    struct field_type field_type;
    text_truncate(name, 0);
    metadata_append_token_name(metadata, make_token(table, row), name);
    if (table == TABLE_TYPE_DEF && row % 16 == 0)
        metadata_find_type(metadata, text_string(name));
    if (table == TABLE_METHOD_DEF) {
        metadata_append_parameters(metadata, row, row % 2 ? &context : NULL, name);
        metadata_parameter_name(metadata, row, 1);
        struct signature_types locals = {0};
        metadata_signature_types(metadata, metadata_blob_cell(metadata, TABLE_STAND_ALONE_SIG, row, 0), &locals);
        vector_free(&locals);
        metadata_generic_parameter_name(metadata, make_token(table, row), 0);
    } else if (table == TABLE_FIELD) {
        metadata_append_field_type(metadata, row, &context, name);
        metadata_field_type(metadata, row, &field_type);
    }
}

static void name_everything(struct bytes bytes)
{
    static const enum metadata_table tables[] = {TABLE_TYPE_REF,   TABLE_TYPE_DEF,  TABLE_FIELD,      TABLE_METHOD_DEF,
                                                 TABLE_MEMBER_REF, TABLE_TYPE_SPEC, TABLE_METHOD_SPEC};
    struct metadata *metadata = metadata_open(bytes, NULL);
    if (!metadata)
        return;
    struct text name = {0};
    metadata_assembly_name(metadata);
    metadata_mvid(metadata);
    metadata_user_string(metadata, 0x70000001);
    metadata_append_informational_version(metadata, &name);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        uint32_t count = metadata_row_count(metadata, tables[i]);
        for (uint32_t row = 0; row <= (count & 0xffffff) + 1; row += count / ROWS_TRIED + 1)
            name_row(metadata, tables[i], row, &name);
    }
    text_free(&name);
    metadata_close(metadata);
}

static void read_assembly(struct bytes input)
{
    struct loaded_file loaded = load_file(input, input.size % 2 ? 512 : input.size);
    struct pe_location location = {LOADED_AT, input.size, input.size % 4 > 1, loaded.file.path, "Fixture", NULL, NULL};
    struct pe_image *image = pe_image_create(loaded.process, &location);
    uint32_t il_offset;
    name_everything(pe_image_metadata(image));
    pe_image_attach_file(image);
    pdb_close(pdb_find(image));
    for (uint32_t function = 0; function < FUNCTIONS_TRIED; function++) {
        ready_to_run_il_offset(image, function, 9, &il_offset);
        ready_to_run_variables(image, function);
    }
    pe_image_destroy(image);
    unload_file(&loaded);
}

void fuzz_metadata(struct bytes input)
{
    if (bytes_start_with(input, "MZ", 2))
        read_assembly(input);
    else
        name_everything(input);
}

static void read_method_tables(struct bytes input)
{
    struct gc_info info;
    if (gc_info_read(input, arch_get(input.size % 2 ? ARCH_X64 : ARCH_ARM64), 2 + (unsigned)(input.size % 3), &info)) {
        bool *live = allocate(info.tracked_count + 1, sizeof *live);
        for (size_t i = 0; i < info.safe_points.count && i < ROWS_TRIED; i++)
            gc_info_live_after_call(&info, info.safe_points.items[i], live);
        for (size_t i = 0; i < info.interruptible.count && i < ROWS_TRIED; i++)
            gc_info_live_in_range(&info, info.interruptible.items[i].end - 1, live);
        free(live);
    }
    gc_info_free(&info);
    struct il_body body;
    struct il_instruction instruction = {0};
    for (bool more = il_body_read(input, &body); more;)
        more = il_decode(body.code, instruction.end, &instruction);
    vector_free(&body.clauses);
}

void fuzz_pdb(struct bytes input)
{
    struct pdb *pdb = pdb_open(input);
    struct text file = {0};
    uint32_t found;
    for (uint32_t row = 0; pdb && row < 8 * ROWS_TRIED; row += 8) {
        text_truncate(&file, 0);
        pdb_source_line(pdb, row, row % 16 ? 3 : UINT32_MAX, &file, &found);
    }
    for (enum debug_info_format format = DEBUG_INFO_NIBBLES; !pdb && format <= DEBUG_INFO_PACKED_WIDE; format++)
        debug_info_il_offset(input, format, (uint32_t)input.size, &found);
    variable_place(input, (enum debug_info_format)(input.size % 3), 1, (uint32_t)input.size,
                   &(struct variable_place){0});
    read_method_tables(input);
    text_free(&file);
    pdb_close(pdb);
}

void fuzz_layout(struct bytes input)
{
    struct layout layout = {0};
    struct error error;
    struct descriptor *descriptor = descriptor_parse(input);
    if (!descriptor) {
        layout_parse(&layout, input, &error);
    } else if (layout_load_builtin(&layout, "10-linux-x64", &error)) {
        descriptor_disagreements(descriptor, &layout);
        descriptor_apply(descriptor, &layout);
    }
    descriptor_free(descriptor);
}

void fuzz_log(struct bytes input)
{
    struct console_log log = {0};
    console_log_parse(&log, input);
    console_log_parse_tail(&log, input, input.size / 2);
    console_log_free(&log);
}
