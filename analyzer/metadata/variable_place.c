#include "metadata/variable_place.h"

#include "metadata/nibbles.h"

enum {
    HIDDEN_VARIABLES = 4, /* hidden variables have negative numbers, so every number is stored plus 4 */
    HIDDEN_VARIABLES_WIDE = 6,
};

enum place_kind {
    IN_REGISTER,
    BEHIND_REGISTER,
    IN_FLOAT_REGISTER,
    ON_STACK,
    BEHIND_STACK_SLOT,
    IN_TWO_REGISTERS,
    IN_REGISTER_AND_SLOT,
    IN_SLOT_AND_REGISTER,
    IN_TWO_SLOTS,
    ON_X87_STACK,
    AMONG_VARARGS,
    PLACE_KINDS,
};

bool variable_place(struct bytes variables, enum debug_info_format format, uint32_t number, uint32_t native_offset,
                    struct variable_place *place)
{
    static const uint8_t OPERANDS[PLACE_KINDS] = {1, 1, 1, 2, 2, 2, 3, 3, 2, 1, 1};
    struct nibble_reader reader = {.bytes = variables};
    for (uint32_t left = read_number(&reader); left; left--) {
        /* The last format puts the variable's number first. */
        bool wide = format == DEBUG_INFO_PACKED_WIDE;
        uint32_t found = wide ? read_number(&reader) - HIDDEN_VARIABLES_WIDE : 0;
        uint32_t start = read_number(&reader), length = read_number(&reader);
        found = wide ? found : read_number(&reader) - HIDDEN_VARIABLES;
        uint32_t kind = read_number(&reader), operands[3] = {0};
        for (unsigned i = 0; kind < PLACE_KINDS && i < OPERANDS[kind]; i++)
            operands[i] = read_number(&reader);
        if (reader.failed || kind >= PLACE_KINDS)
            return false;
        /* The range includes its end, since a return address can lie there. */
        if (found != number || native_offset < start || native_offset - start > length)
            continue;
        uint64_t distance = operands[1] >> 1;
        *place = (struct variable_place){
            .base = operands[0],
            .in_memory = kind == ON_STACK || kind == BEHIND_STACK_SLOT,
            .offset = operands[1] & 1 ? -distance : distance,
            .is_indirect = kind == BEHIND_REGISTER || kind == BEHIND_STACK_SLOT,
        };
        return kind <= BEHIND_STACK_SLOT && kind != IN_FLOAT_REGISTER;
    }
    return false;
}
