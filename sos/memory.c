/* Raw memory. */
#include "sos/marks.h"
#include "sos/table.h"
#include "target/whatis.h"

enum {
    MOST_ELEMENTS = 1 << 28,
    WIDEST_ROW = 256,
    LONGEST_STRING = 4096,
};

struct format {
    const char *name;
    uint64_t size, width, count; /* of an element in bytes, and of a row and of all in elements */
    bool characters, explained;
};

static const struct format FORMATS[] = {
    {"db", 1, 16, 128, true, false}, {"dw", 2, 16, 128, false, false}, {"dc", 2, 8, 64, true, false},
    {"dd", 4, 8, 64, false, false},  {"dq", 8, 4, 32, false, false},   {"dps", 8, 1, 16, false, true},
};

/* Where the last of these commands ended. */
static uint64_t *next_address(struct sos *sos)
{
    uint64_t *address = sos_kept(sos, FORMATS);
    if (!address) {
        address = allocate(1, sizeof *address);
        sos_keep(sos, FORMATS, address, free);
    }
    return address;
}

static void print_meaning(struct sos *sos, uint64_t value)
{
    struct arena arena = {0};
    struct identity identity = whatis(sos->target, value, &arena);
    bool points = identity.kind != IDENTITY_NONE;
    sos_show(sos, points ? "  " : "", "description", as_string(points ? identity.description : NULL));
    arena_free(&arena);
}

static void print_row(struct sos *sos, const struct format *format, uint64_t address, uint64_t count)
{
    char characters[WIDEST_ROW + 1] = "";
    uint64_t value = 0;
    sos_begin_object(sos, NULL);
    sos_show(sos, "", "address", as_pointer(address));
    sos_literal(sos, ":");
    sos_begin_list(sos, "values");
    for (uint64_t i = 0; i < count; i++) {
        value = 0;
        bool known =
            memory_readable(process_read(sos->target->process, address + i * format->size, &value, format->size));
        sos_show(sos, " ", NULL,
                 known ? as_hex(value, 2 * (unsigned)format->size)
                       : as_unknown(&"????????????????"[16 - 2 * format->size]));
        characters[i] = (char)(!known ? '?' : value >= ' ' && value <= '~' ? value : '.');
    }
    sos_end(sos);
    if (format->characters)
        sos_text(sos, "%*s  %s", (int)((format->width - count) * (2 * format->size + 1)), "", characters);
    if (format->explained)
        print_meaning(sos, value);
    sos_end_line(sos);
    sos_end(sos);
}

/* The second operand is an end address, or L and a count, as in Windows debuggers. */
static bool read_extent(struct sos *sos, const char *word, uint64_t *end, uint64_t *count)
{
    return *word == 'L' || *word == 'l' ? sos_address(sos, word + 1, count) : sos_address(sos, word, end);
}

static bool dump_memory(struct sos *sos)
{
    struct format format = FORMATS[0];
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (strcmp(FORMATS[i].name, sos->command->name) == 0)
            format = FORMATS[i];
    uint64_t *next = next_address(sos), address = *next, end = 0;
    const struct sos_option options[] = {
        {"c count", .number = &format.count}, {"w width", .number = &format.width}, {"e end", .hex = &end}};
    if (!sos_parse(sos, options, COUNT_OF(options), address ? 0 : 1, 2) ||
        (sos->operands.count && !sos_address(sos, sos->operands.items[0], &address)) ||
        (sos->operands.count > 1 && !read_extent(sos, sos->operands.items[1], &end, &format.count)))
        return false;
    if (end && end <= address)
        return sos_fail(sos, "the end, %" PRIx64 ", is not above the start", end);
    if (end)
        format.count = (end - address - 1) / format.size + 1;
    if (!format.width || format.width > WIDEST_ROW || !format.count || format.count > MOST_ELEMENTS)
        return sos_fail(sos, "it shows 1 to %d elements, 1 to %d in a row", MOST_ELEMENTS, WIDEST_ROW);
    uint64_t first = address;
    sos_begin_list(sos, "rows");
    for (uint64_t left = format.count; left && !sos_stopped(sos);) {
        uint64_t count = left < format.width ? left : format.width;
        print_row(sos, &format, address, count);
        left -= count;
        address += count * format.size;
    }
    *next = address;
    uint8_t byte;
    enum memory_status status = process_read(sos->target->process, first, &byte, 1);
    if (!memory_readable(status))
        sos_warn(sos, "The dump lacks %" PRIx64 ": %s.", first, memory_status_name(status));
    return true;
}

static bool dump_string(struct sos *sos)
{
    uint64_t address;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return false;
    size_t unit_size = strcmp(sos->command->name, "du") == 0 ? 2 : 1;
    struct text raw = {0}, wide = {0};
    enum memory_status status = MEMORY_PRESENT;
    for (uint16_t unit = 0; raw.length < LONGEST_STRING * unit_size;) {
        status = process_read(sos->target->process, address + raw.length, &unit, unit_size);
        if (!memory_readable(status) || !unit)
            break;
        text_append_bytes(&raw, &unit, unit_size);
    }
    if (!raw.length && !memory_readable(status))
        return sos_fail(sos, "the dump lacks %" PRIx64 ": %s", address, memory_status_name(status));
    if (unit_size == 2)
        text_append_utf16(&wide, (struct bytes){(const uint8_t *)raw.data, raw.length});
    sos_show(sos, "", "address", as_pointer(address));
    sos_field(sos, ": ", "text", as_string(text_string(unit_size == 2 ? &wide : &raw)));
    text_free(&raw);
    text_free(&wide);
    return true;
}

static const char USAGE[] = "[-count N] [-width N] [-end END] [ADDRESS [END|Lcount]]";
static const char DETAILS[] = "Without an address it goes on from the last one. ? stands for what the dump lacks.\n"
                              "-count and -width are decimal; the count after L is hex.";

static const struct sos_command COMMANDS[] = {
    {"db", "d readmemory", dump_memory, USAGE, "Show memory as bytes and ASCII.", DETAILS, true},
    {"dw", NULL, dump_memory, USAGE, "Show memory as 16-bit words.", DETAILS, true},
    {"dc", NULL, dump_memory, USAGE, "Show memory as 16-bit words and their characters.", DETAILS, true},
    {"dd", NULL, dump_memory, USAGE, "Show memory as 32-bit words.", DETAILS, true},
    {"dq", "dp", dump_memory, USAGE, "Show memory as 64-bit words.", DETAILS, true},
    {"dps", "dqs", dump_memory, USAGE, "Show memory as pointers, and say what each points to.", DETAILS, true},
    {"da", NULL, dump_string, "ADDRESS", "Show a UTF-8 string that ends in a zero.", NULL, true},
    {"du", NULL, dump_string, "ADDRESS", "Show a UTF-16 string that ends in a zero.", NULL, true},
};

const struct sos_group sos_memory_commands = {"Memory", COMMANDS, COUNT_OF(COMMANDS)};
