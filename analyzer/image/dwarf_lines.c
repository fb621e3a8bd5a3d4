/* Source lines. libdwarf crashes on some damaged units, so each call into it is contained. */
#include "base/budgets.h"
#include "base/contained.h"
#include "base/map.h"
#include "base/vector.h"
#include "image/dwarf_object.h"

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
    uint64_t wanted_unit;
    struct map listed_units; /* in .debug_aranges */
    bool has_failed;
};

/* The linker gives address 0 to code that it dropped. */
static void add_unit_range(struct line_reader *reader, uint64_t unit, uint64_t start, uint64_t end)
{
    if (start && start < end)
        vector_push(&reader->units, (struct unit_range){start, end, unit});
}

/* Read here, because libdwarf would allocate each of many thousands of entries. */
static void read_aranges(struct line_reader *reader)
{
    struct cursor sets = cursor_at(dwarf_object_section(&reader->object, ".debug_aranges"), 0);
    while (cursor_left(&sets)) {
        struct bytes set = cursor_bytes(&sets, cursor_u32(&sets));
        uint64_t unit = bytes_u32(set, 2);
        map_add(&reader->listed_units, unit + 1);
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

/* clang writes no .debug_aranges, so in a mixed program it lists only some units. */
static bool next_unlisted_unit(struct line_reader *reader, struct cursor *units, uint64_t *unit, unsigned *version)
{
    while (cursor_left(units)) {
        *unit = units->offset;
        *version = bytes_u16(cursor_bytes(units, cursor_u32(units)), 0);
        if (*version && !map_has(&reader->listed_units, *unit + 1))
            return true;
    }
    return false;
}

static void send_unlisted_units(void *context, struct text *answer)
{
    struct line_reader *reader = context;
    struct cursor units = cursor_at(dwarf_object_section(&reader->object, ".debug_info"), 0);
    uint64_t unit;
    unsigned version;
    reader->units.count = 0;
    if (!dwarf_object_open(&reader->object))
        return;
    while (next_unlisted_unit(reader, &units, &unit, &version)) {
        Dwarf_Die die = dwarf_object_unit(&reader->object, unit);
        if (die) {
            read_unit_ranges(reader, unit, die, version);
            dwarf_dealloc_die(die);
        }
    }
    vector_each (range, &reader->units)
        text_append_bytes(answer, range, sizeof *range);
}

/* One failure ends the reading of a file, so that it costs the time limit only once. */
static struct cursor ask(struct line_reader *reader, contained_work *work, struct text *answer)
{
    for (size_t i = 0; i < reader->object.count; i++)
        unpack_debug_section(reader->object.arena, &reader->object.sections[i]);
    reader->has_failed = reader->has_failed || !run_contained(work, reader, MAX_DWARF_LINE_SECONDS, answer);
    return cursor_at(text_bytes(answer), 0);
}

static void read_units(struct line_reader *reader)
{
    struct cursor units = cursor_at(dwarf_object_section(&reader->object, ".debug_info"), 0);
    struct text answer = {0};
    uint64_t unit;
    unsigned version;
    read_aranges(reader);
    if (!next_unlisted_unit(reader, &units, &unit, &version))
        return;
    for (struct cursor ranges = ask(reader, send_unlisted_units, &answer); cursor_left(&ranges);) {
        uint64_t start = cursor_u64(&ranges), end = cursor_u64(&ranges);
        add_unit_range(reader, cursor_u64(&ranges), start, end);
    }
    text_free(&answer);
}

/* Each line is its range, its number, and its file's number; the file's name follows the first time. */
static void send_line(Dwarf_Line line, Dwarf_Line next, struct map *named_files, struct text *answer)
{
    Dwarf_Addr start = 0, end = 0;
    Dwarf_Unsigned number = 0, file = 0;
    Dwarf_Bool ends_sequence = false;
    char *name = NULL;
    dwarf_lineaddr(line, &start, NULL);
    dwarf_lineaddr(next, &end, NULL);
    dwarf_lineno(line, &number, NULL);
    dwarf_lineendsequence(line, &ends_sequence, NULL);
    dwarf_line_srcfileno(line, &file, NULL);
    if (start >= end || !number || ends_sequence ||
        (!map_has(named_files, file + 1) && dwarf_linesrc(line, &name, NULL) != DW_DLV_OK))
        return;
    const uint64_t fields[] = {start, end, number, file + 1};
    text_append_bytes(answer, fields, sizeof fields);
    if (name) {
        map_add(named_files, file + 1);
        text_append_bytes(answer, name, strlen(name) + 1);
    }
}

/* Runs in a child process, whose exit frees what libdwarf allocates. */
static void send_lines(void *context, struct text *answer)
{
    struct line_reader *reader = context;
    Dwarf_Die die = dwarf_object_open(&reader->object) ? dwarf_object_unit(&reader->object, reader->wanted_unit) : NULL;
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context table;
    Dwarf_Line *lines;
    Dwarf_Signed count;
    if (!die || dwarf_srclines_b(die, &version, &table_count, &table, NULL) != DW_DLV_OK ||
        dwarf_srclines_from_linecontext(table, &lines, &count, NULL) != DW_DLV_OK)
        return;
    struct map named_files = {0};
    for (Dwarf_Signed i = 0; i + 1 < count; i++)
        send_line(lines[i], lines[i + 1], &named_files, answer);
    map_free(&named_files);
}

static const struct unit_lines *lines_of_unit(struct line_reader *reader, uint64_t unit)
{
    struct unit_lines *known = map_get(&reader->lines_by_unit, unit + 1);
    if (known)
        return known;
    known = arena_new(reader->object.arena, struct unit_lines);
    map_put(&reader->lines_by_unit, unit + 1, known);
    known->first = reader->lines.count;
    reader->wanted_unit = unit;
    struct text answer = {0};
    struct map files = {0};
    for (struct cursor lines = ask(reader, send_lines, &answer); cursor_left(&lines);) {
        uint64_t start = cursor_u64(&lines), end = cursor_u64(&lines);
        uint64_t number = cursor_u64(&lines), file = cursor_u64(&lines);
        if (!map_has(&files, file))
            map_put(&files, file, arena_string(reader->object.arena, cursor_string(&lines)));
        if (map_has(&files, file))
            vector_push(&reader->lines, (struct line_range){start, end, map_get(&files, file), (uint32_t)number});
    }
    map_free(&files);
    text_free(&answer);
    known->count = reader->lines.count - known->first;
    return known;
}

struct line_reader *line_reader_create(struct arena *arena, struct debug_section *sections, size_t count)
{
    struct line_reader *reader = allocate(1, sizeof *reader);
    reader->object = (struct dwarf_object){.arena = arena, .sections = sections, .count = count};
    read_units(reader);
    return reader;
}

void line_reader_destroy(struct line_reader *reader)
{
    if (!reader)
        return;
    map_free(&reader->listed_units);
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
