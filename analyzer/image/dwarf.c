#include "image/dwarf.h"

#include "base/map.h"
#include "base/vector.h"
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

struct unit_range {
    uint64_t start, end;
    uint64_t unit; /* the offset of its header */
};

struct line_range {
    uint64_t start, end;
    const char *file;
    uint32_t line;
};

struct unit_lines {
    size_t first, count;
};

struct line_reader {
    struct dwarf_object object;
    VECTOR(struct unit_range) units;
    VECTOR(struct line_range) lines;
    struct map lines_by_unit;
};

struct bytes dwarf_object_section(struct dwarf_object *object, const char *name)
{
    for (size_t i = 0; i < object->count; i++)
        if (strcmp(object->sections[i].name, name) == 0)
            return unpack_debug_section(object->arena, &object->sections[i]);
    return (struct bytes){0};
}

/* The linker gives address 0 to code that it dropped. */
static void add_unit_range(struct line_reader *reader, uint64_t unit, uint64_t start, uint64_t end)
{
    if (start && start < end)
        vector_push(&reader->units, (struct unit_range){start, end, unit});
}

/* Read here, because libdwarf would allocate each of many thousands of entries. */
static void read_aranges(struct line_reader *reader, struct map *listed)
{
    struct cursor sets = cursor_at(dwarf_object_section(&reader->object, ".debug_aranges"), 0);
    while (cursor_left(&sets)) {
        struct bytes set = cursor_bytes(&sets, cursor_u32(&sets));
        uint64_t unit = bytes_u32(set, 2);
        map_add(listed, unit + 1);
        for (struct cursor pairs = cursor_at(set, 12); cursor_left(&pairs);) {
            uint64_t start = cursor_u64(&pairs);
            add_unit_range(reader, unit, start, start + cursor_u64(&pairs));
        }
    }
}

static void read_old_ranges(struct line_reader *reader, uint64_t unit, uint64_t offset, uint64_t base)
{
    struct cursor pairs = cursor_at(dwarf_object_section(&reader->object, ".debug_ranges"), offset);
    for (;;) {
        uint64_t start = cursor_u64(&pairs);
        uint64_t end = cursor_u64(&pairs);
        if (!start && !end)
            return;
        if (start == UINT64_MAX)
            base = end;
        else
            add_unit_range(reader, unit, base + start, base + end);
    }
}

static void read_range_list(struct line_reader *reader, uint64_t unit, Dwarf_Attribute ranges, Dwarf_Half form,
                            uint64_t value)
{
    Dwarf_Rnglists_Head head;
    Dwarf_Unsigned count, offset, raw_start, raw_end, start, end;
    if (dwarf_rnglists_get_rle_head(ranges, form, value, &head, &count, &offset, NULL) != DW_DLV_OK)
        return;
    for (Dwarf_Unsigned i = 0; i < count; i++) {
        unsigned size, kind;
        Dwarf_Bool unknown = false;
        if (dwarf_get_rnglists_entry_fields_a(head, i, &size, &kind, &raw_start, &raw_end, &unknown, &start, &end,
                                              NULL) == DW_DLV_OK &&
            !unknown && kind != DW_RLE_end_of_list && kind != DW_RLE_base_address && kind != DW_RLE_base_addressx)
            add_unit_range(reader, unit, start, end);
    }
    dwarf_dealloc_rnglists_head(head);
}

static void read_unit_ranges(struct line_reader *reader, uint64_t unit, Dwarf_Die die, unsigned version)
{
    Dwarf_Addr low = 0, high;
    Dwarf_Half form;
    enum Dwarf_Form_Class form_class;
    dwarf_lowpc(die, &low, NULL);
    if (dwarf_highpc_b(die, &high, &form, &form_class, NULL) == DW_DLV_OK)
        add_unit_range(reader, unit, low, form_class == DW_FORM_CLASS_CONSTANT ? low + high : high);
    Dwarf_Attribute ranges;
    if (dwarf_attr(die, DW_AT_ranges, &ranges, NULL) != DW_DLV_OK)
        return;
    Dwarf_Unsigned value;
    if (dwarf_whatform(ranges, &form, NULL) == DW_DLV_OK &&
        (form == DW_FORM_rnglistx ? dwarf_formudata(ranges, &value, NULL)
                                  : dwarf_global_formref(ranges, &value, NULL)) == DW_DLV_OK) {
        if (version < 5)
            read_old_ranges(reader, unit, value, low);
        else
            read_range_list(reader, unit, ranges, form, value);
    }
    dwarf_dealloc_attribute(ranges);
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

/* clang writes no .debug_aranges, so in a mixed program it lists only some units. */
static void read_units(struct line_reader *reader)
{
    struct map listed = {0};
    read_aranges(reader, &listed);
    for (struct cursor units = cursor_at(dwarf_object_section(&reader->object, ".debug_info"), 0);
         cursor_left(&units);) {
        uint64_t unit = units.offset;
        unsigned version = bytes_u16(cursor_bytes(&units, cursor_u32(&units)), 0);
        Dwarf_Die die = version && !map_has(&listed, unit + 1) ? dwarf_object_unit(&reader->object, unit) : NULL;
        if (die) {
            read_unit_ranges(reader, unit, die, version);
            dwarf_dealloc_die(die);
        }
    }
    map_free(&listed);
}

static const char *file_of_line(struct line_reader *reader, Dwarf_Line line, struct map *files)
{
    Dwarf_Unsigned number = 0;
    char *name;
    dwarf_line_srcfileno(line, &number, NULL);
    if (!map_has(files, number + 1) && dwarf_linesrc(line, &name, NULL) == DW_DLV_OK) {
        map_put(files, number + 1, arena_string(reader->object.arena, name));
        dwarf_dealloc(reader->object.debug, name, DW_DLA_STRING);
    }
    return map_get(files, number + 1);
}

static void add_lines(struct line_reader *reader, Dwarf_Line *lines, Dwarf_Signed count)
{
    struct map files = {0};
    for (Dwarf_Signed i = 0; i + 1 < count; i++) {
        Dwarf_Addr start = 0, end = 0;
        Dwarf_Unsigned number = 0;
        Dwarf_Bool ends_sequence = false;
        dwarf_lineaddr(lines[i], &start, NULL);
        dwarf_lineaddr(lines[i + 1], &end, NULL);
        dwarf_lineno(lines[i], &number, NULL);
        dwarf_lineendsequence(lines[i], &ends_sequence, NULL);
        const char *file = start < end && number && !ends_sequence ? file_of_line(reader, lines[i], &files) : NULL;
        if (file)
            vector_push(&reader->lines, (struct line_range){start, end, file, (uint32_t)number});
    }
    map_free(&files);
}

static const struct unit_lines *lines_of_unit(struct line_reader *reader, uint64_t unit)
{
    struct unit_lines *known = map_get(&reader->lines_by_unit, unit + 1);
    if (known)
        return known;
    known = arena_new(reader->object.arena, struct unit_lines);
    map_put(&reader->lines_by_unit, unit + 1, known);
    known->first = reader->lines.count;
    Dwarf_Die die = dwarf_object_unit(&reader->object, unit);
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context context;
    if (die && dwarf_srclines_b(die, &version, &table_count, &context, NULL) == DW_DLV_OK) {
        Dwarf_Line *lines;
        Dwarf_Signed count;
        if (dwarf_srclines_from_linecontext(context, &lines, &count, NULL) == DW_DLV_OK)
            add_lines(reader, lines, count);
        dwarf_srclines_dealloc_b(context);
    }
    if (die)
        dwarf_dealloc_die(die);
    known->count = reader->lines.count - known->first;
    return known;
}

struct line_reader *line_reader_create(struct arena *arena, struct debug_section *sections, size_t count)
{
    struct line_reader *reader = allocate(1, sizeof *reader);
    reader->object = (struct dwarf_object){.arena = arena, .sections = sections, .count = count};
    if (count && dwarf_object_open(&reader->object))
        read_units(reader);
    return reader;
}

void line_reader_destroy(struct line_reader *reader)
{
    if (!reader)
        return;
    if (reader->object.debug)
        finish_object(reader->object.debug);
    vector_free(&reader->units);
    vector_free(&reader->lines);
    map_free(&reader->lines_by_unit);
    free(reader);
}

bool line_reader_find(struct line_reader *reader, uint64_t address, const char **file, uint32_t *line)
{
    vector_each (range, &reader->units) {
        if (address < range->start || address >= range->end)
            continue;
        const struct unit_lines *unit = lines_of_unit(reader, range->unit);
        for (size_t i = unit->first; i < unit->first + unit->count; i++) {
            if (address >= reader->lines.items[i].start && address < reader->lines.items[i].end) {
                *file = reader->lines.items[i].file;
                *line = reader->lines.items[i].line;
                return true;
            }
        }
    }
    return false;
}
