#include "clr/objects/readable.h"

#include <inttypes.h>
#include <time.h>

#include "clr/types/names.h"
#include "metadata/tables.h"

#define TICKS_PER_SECOND INT64_C(10000000)
#define SECONDS_BEFORE_1970 INT64_C(62135596800)

enum {
    DATE_KIND_SHIFT = 62,
    DATE_KIND_UTC = 1,
    CONSTANT_PARENT_COLUMN = 1,
    CONSTANT_VALUE_COLUMN = 2,
    CONSTANT_PARENT_BITS = 2, /* a field's tag is 0 */
    MOST_ENUM_MEMBERS = 1 << 16,
    DECIMAL_DIGITS = 29,
    DECIMAL_SCALE_SHIFT = 16,
};

static bool read_bytes(struct clr *clr, struct value value, void *buffer, size_t size)
{
    return value.address && memory_readable(process_read(clr->process, value.address, buffer, size));
}

static void append_fraction(uint64_t ticks, struct text *text)
{
    int digits = 7;
    for (ticks %= TICKS_PER_SECOND; ticks && ticks % 10 == 0; ticks /= 10)
        digits--;
    if (ticks)
        text_format(text, ".%0*" PRIu64, digits, ticks);
}

static void append_moment(uint64_t ticks, struct text *text)
{
    struct tm parts = {0};
    gmtime_r(&(time_t){(int64_t)(ticks / TICKS_PER_SECOND) - SECONDS_BEFORE_1970}, &parts);
    text_format(text, "%04d-%02d-%02d %02d:%02d:%02d", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                parts.tm_hour, parts.tm_min, parts.tm_sec);
    append_fraction(ticks, text);
}

static bool append_date(struct clr *clr, struct value value, struct text *text)
{
    uint64_t data;
    if (!read_bytes(clr, value, &data, sizeof data))
        return false;
    append_moment(data % (UINT64_C(1) << DATE_KIND_SHIFT), text);
    text_append(text, !(data >> DATE_KIND_SHIFT) ? "" : data >> DATE_KIND_SHIFT == DATE_KIND_UTC ? " UTC" : " local");
    return true;
}

/* It keeps the time in UTC. */
static bool append_date_with_offset(struct clr *clr, struct value value, struct text *text)
{
    uint64_t ticks, bits;
    if (!read_bytes(clr, value_field(clr, value, "_dateTime"), &ticks, sizeof ticks) ||
        !value_read(clr, value_field(clr, value, "_offsetMinutes"), &bits))
        return false;
    int minutes = (int16_t)bits;
    append_moment(ticks % (UINT64_C(1) << DATE_KIND_SHIFT) + (uint64_t)(TICKS_PER_SECOND * 60 * minutes), text);
    text_format(text, " %c%02d:%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
    return true;
}

static bool append_span(struct clr *clr, struct value value, struct text *text)
{
    uint64_t ticks;
    if (!read_bytes(clr, value, &ticks, sizeof ticks))
        return false;
    if ((int64_t)ticks < 0) {
        text_append(text, "-");
        ticks = -ticks;
    }
    uint64_t minutes = ticks / TICKS_PER_SECOND / 60, hours = minutes / 60;
    if (hours >= 24)
        text_format(text, "%" PRIu64 ".", hours / 24);
    text_format(text, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, hours % 24, minutes % 60,
                ticks / TICKS_PER_SECOND % 60);
    append_fraction(ticks, text);
    return true;
}

/* A sign, a power of ten to divide by, and 96 bits. */
static bool append_decimal(struct clr *clr, struct value value, struct text *text)
{
    struct {
        int32_t flags;
        uint32_t high;
        uint64_t low;
    } parts;
    if (!read_bytes(clr, value, &parts, sizeof parts))
        return false;
    size_t scale = (uint8_t)(parts.flags >> DECIMAL_SCALE_SHIFT), count = 0;
    if (scale >= DECIMAL_DIGITS)
        return false;
    char digits[DECIMAL_DIGITS];
    for (__uint128_t rest = (__uint128_t)parts.high << 64 | parts.low; rest || count <= scale; rest /= 10)
        digits[count++] = (char)('0' + rest % 10);
    text_append(text, parts.flags < 0 ? "-" : "");
    while (count--)
        text_format(text, "%c%s", digits[count], count && count == scale ? "." : "");
    return true;
}

static bool append_guid(struct clr *clr, struct value value, struct text *text)
{
    /* The first three groups are little-endian numbers. */
    static const uint8_t ORDER[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    uint8_t bytes[sizeof ORDER];
    if (!read_bytes(clr, value, bytes, sizeof bytes))
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        text_format(text, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[ORDER[i]]);
    return true;
}

static bool member_value(const struct metadata *metadata, uint32_t field_row, uint64_t *bits)
{
    uint32_t parent = field_row << CONSTANT_PARENT_BITS;
    uint32_t row = metadata_lower_bound(metadata, TABLE_CONSTANT, CONSTANT_PARENT_COLUMN, parent);
    struct bytes blob = metadata_blob_cell(metadata, TABLE_CONSTANT, row, CONSTANT_VALUE_COLUMN);
    if (metadata_cell(metadata, TABLE_CONSTANT, row, CONSTANT_PARENT_COLUMN) != parent || !blob.size ||
        blob.size > sizeof *bits)
        return false;
    *bits = 0;
    memcpy(bits, blob.data, blob.size);
    return true;
}

/* The member with that value, or else the single bits that make it up. */
static bool append_enum(struct clr *clr, struct value value, const struct method_table *table, struct text *text)
{
    const struct metadata *metadata = module_metadata(clr, method_table_module(clr, table));
    struct type_definition type;
    uint64_t bits = 0, member;
    if (!metadata || !metadata_type(metadata, table->row, &type) ||
        !read_bytes(clr, value, &bits, element_size(type_element(clr, value.type))))
        return false;
    size_t start = text->length;
    uint64_t left = bits;
    for (uint32_t row = type.fields.first; row < type.fields.end && row - type.fields.first < MOST_ENUM_MEMBERS;
         row++) {
        const char *name = metadata_field_name(metadata, row);
        if (!name || !member_value(metadata, row, &member))
            continue;
        if (member == bits) {
            text_truncate(text, start);
            text_append(text, name);
            return true;
        }
        if (member & left && !(member & (member - 1))) {
            text_format(text, "%s%s", text->length > start ? " | " : "", name);
            left &= ~member;
        }
    }
    if (left)
        text_truncate(text, start);
    return text->length > start;
}

bool append_readable(struct clr *clr, struct value value, struct text *text)
{
    static const struct {
        const char *name;
        bool (*append)(struct clr *clr, struct value value, struct text *text);
    } TYPES[] = {{"System.DateTime", append_date},
                 {"System.DateTimeOffset", append_date_with_offset},
                 {"System.TimeSpan", append_span},
                 {"System.Decimal", append_decimal},
                 {"System.Guid", append_guid}};
    struct method_table table;
    if (value.element == ELEMENT_CLASS || !method_table_read(clr, value.type, &table))
        return false;
    const char *name = clr_type_name(clr, value.type), *parent = clr_type_name(clr, table.parent);
    for (size_t i = 0; name && i < COUNT_OF(TYPES); i++)
        if (strcmp(name, TYPES[i].name) == 0)
            return TYPES[i].append(clr, value, text);
    return parent && strcmp(parent, "System.Enum") == 0 && append_enum(clr, value, &table, text);
}
