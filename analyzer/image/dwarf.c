#include "image/dwarf.h"

#include "image/dwarf_object.h"

enum {
    RULE_COLUMNS = 128, /* arm64 saves vector registers, which are numbered from 64 */
};

static int get_section_info(void *context, section_number number, access_section *section, int *error)
{
    (void)error;
    const struct dwarf_object *object = context;
    *section = (access_section){.SECTION_FIELD(name) = number ? object->sections[number - 1].name : "",
                                .SECTION_FIELD(size) = number ? object->sections[number - 1].size : 0};
    return DW_DLV_OK;
}

static int load_section(void *context, section_number number, Dwarf_Small **data, int *error)
{
    struct dwarf_object *object = context;
    *data = number ? (Dwarf_Small *)unpack_debug_section(object->arena, &object->sections[number - 1]).data : NULL;
    *error = DW_DLE_MDE;
    return *data ? DW_DLV_OK : DW_DLV_ERROR;
}

static byte_order get_byte_order(void *context)
{
    (void)context;
    return BYTE_ORDER_LITTLE;
}

static Dwarf_Small get_length_size(void *context)
{
    (void)context;
    return sizeof(uint32_t);
}

static Dwarf_Small get_pointer_size(void *context)
{
    (void)context;
    return sizeof(uint64_t);
}

static Dwarf_Unsigned get_section_count(void *context)
{
    return ((const struct dwarf_object *)context)->count + 1;
}

#ifdef DW_LIBDWARF_VERSION
static Dwarf_Unsigned get_filesize(void *context)
{
    (void)context;
    return INT64_MAX;
}
#endif

/* With a handler, calls need no error argument; the errors are freed with their object. */
static void ignore_error(Dwarf_Error error, Dwarf_Ptr context)
{
    (void)error;
    (void)context;
}

bool dwarf_object_open(struct dwarf_object *object)
{
    static const access_methods methods = {
        .METHOD(get_section_info) = get_section_info,
        .METHOD(get_byte_order) = get_byte_order,
        .METHOD(get_length_size) = get_length_size,
        .METHOD(get_pointer_size) = get_pointer_size,
        .METHOD(get_section_count) = get_section_count,
        .METHOD(load_section) = load_section,
#ifdef DW_LIBDWARF_VERSION
        .om_get_filesize = get_filesize,
#endif
    };
    object->interface = (access_interface){.INTERFACE_FIELD(object) = object, .INTERFACE_FIELD(methods) = &methods};
    Dwarf_Error error = NULL;
    if (dwarf_object_init_b(&object->interface, ignore_error, NULL, DW_GROUPNUMBER_ANY, &object->debug, &error) ==
        DW_DLV_OK)
        return true;
    if (error)
        dwarf_dealloc_error(NULL, error);
    object->debug = NULL;
    return false;
}

/* False when the register keeps its value. */
static bool convert_rule(const Dwarf_Regtable_Entry3 *entry, struct register_rule *rule)
{
    if (entry->dw_value_type == DW_EXPR_EXPRESSION || entry->dw_value_type == DW_EXPR_VAL_EXPRESSION) {
        rule->kind = entry->dw_value_type == DW_EXPR_EXPRESSION ? RULE_SAVED_AT_EXPRESSION : RULE_IS_EXPRESSION;
        rule->expression = RULE_BLOCK(entry);
        return true;
    }
    rule->offset = entry->dw_offset_relevant || entry->dw_value_type == DW_EXPR_VAL_OFFSET ? RULE_OFFSET(entry) : 0;
    if (entry->dw_value_type == DW_EXPR_VAL_OFFSET)
        rule->kind = RULE_IS_OFFSET;
    else if (entry->dw_regnum < MAX_REGISTERS)
        rule->kind = RULE_IN_REGISTER;
    else
        rule->kind = entry->dw_regnum == DW_FRAME_CFA_COL3 ? RULE_SAVED_AT_OFFSET : RULE_UNDEFINED;
    rule->source = (uint8_t)entry->dw_regnum;
    return rule->kind != RULE_UNDEFINED || entry->dw_regnum != DW_FRAME_SAME_VAL;
}

static bool read_row(Dwarf_Fde fde, uint64_t pc, struct unwind_row *row)
{
    Dwarf_Regtable_Entry3 entries[MAX_REGISTERS] = {0};
    Dwarf_Regtable3 table = {.rt3_reg_table_size = MAX_REGISTERS, .rt3_rules = entries};
    Dwarf_Addr row_start;
    if (dwarf_get_fde_info_for_all_regs3(fde, pc, &table, &row_start, NULL) != DW_DLV_OK)
        return false;
    convert_rule(&table.rt3_cfa_rule, &row->frame_address);
    if (row->frame_address.kind == RULE_SAVED_AT_EXPRESSION)
        row->frame_address.kind = RULE_IS_EXPRESSION;
    row->rule_count = 0;
    for (unsigned i = 0; i < MAX_REGISTERS; i++) {
        struct register_rule rule = {.number = (uint8_t)i};
        if (convert_rule(&entries[i], &rule))
            row->rules[row->rule_count++] = rule;
    }
    return true;
}

bool run_frame_program(struct bytes debug_frame, uint64_t pc, struct unwind_row *row)
{
    struct debug_section section = {.name = ".debug_frame", .stored = debug_frame, .size = debug_frame.size};
    struct dwarf_object object = {.sections = &section, .count = 1};
    if (!dwarf_object_open(&object))
        return false;
    dwarf_set_frame_rule_table_size(object.debug, RULE_COLUMNS);
    dwarf_set_frame_rule_initial_value(object.debug, DW_FRAME_SAME_VAL);
    dwarf_set_frame_cfa_value(object.debug, DW_FRAME_CFA_COL3);
    Dwarf_Cie *cies;
    Dwarf_Fde *fdes;
    Dwarf_Signed cie_count, fde_count;
    bool found = false;
    if (dwarf_get_fde_list(object.debug, &cies, &cie_count, &fdes, &fde_count, NULL) == DW_DLV_OK) {
        found = fde_count == 1 && read_row(fdes[0], pc, row);
        release_frames(object.debug, cies, cie_count, fdes, fde_count);
    }
    finish_object(object.debug);
    return found;
}

struct bytes dwarf_object_section(struct dwarf_object *object, const char *name)
{
    for (size_t i = 0; i < object->count; i++)
        if (strcmp(object->sections[i].name, name) == 0)
            return unpack_debug_section(object->arena, &object->sections[i]);
    return (struct bytes){0};
}

Dwarf_Die dwarf_object_unit(struct dwarf_object *object, uint64_t unit)
{
    struct bytes header = bytes_from(dwarf_object_section(object, ".debug_info"), unit);
    bool modern = bytes_u16(header, 4) >= 5;
    uint64_t header_size = !modern ? 11 : bytes_u8(header, 6) == DW_UT_skeleton ? 20 : 12;
    Dwarf_Die die = NULL;
    if (header.size > header_size)
        dwarf_offdie_b(object->debug, unit + header_size, true, &die, NULL);
    return die;
}
