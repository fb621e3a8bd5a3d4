#include "target/death/memory_text.h"

#include "base/budgets.h"

/* Gives the length in bytes, or 0. A text that is longer than the buffer is cut. */
static size_t read_units(struct process *process, uint64_t address, size_t width, uint8_t *buffer, size_t size)
{
    for (size_t length = 0; length < size; length += width) {
        uint16_t unit = 0;
        if (!memory_readable(process_read(process, address + length, &unit, width)) ||
            (unit && unit < ' ' && unit != '\n' && unit != '\r' && unit != '\t'))
            return 0;
        if (!unit)
            return length;
        memcpy(buffer + length, &unit, width);
    }
    return size;
}

const char *narrow_text_at(struct target *target, uint64_t address)
{
    uint8_t buffer[MAX_STRING_LENGTH];
    size_t length = read_units(target->process, address, 1, buffer, sizeof buffer);
    return length ? arena_format(&target->arena, "%.*s", (int)length, (const char *)buffer) : NULL;
}

const char *wide_text_at(struct target *target, uint64_t address)
{
    uint8_t buffer[2 * MAX_STRING_LENGTH];
    size_t length = address % 2 ? 0 : read_units(target->process, address, 2, buffer, sizeof buffer);
    struct text text = {0};
    text_append_utf16(&text, (struct bytes){buffer, length});
    return length ? text_finish(&text, &target->arena) : NULL;
}
