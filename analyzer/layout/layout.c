#include "layout/layout.h"

#define MEMBER(type, member, size, contract) {#type "." #member, #type, contract, KEY_MEMBER, FRAME_MARKER, size},
#define SIZE(type, contract) {"sizeof." #type, #type, contract, KEY_SIZE, FRAME_MARKER, 0},
#define CONSTANT(name, contract) {"constant." #name, #name, contract, KEY_CONSTANT, FRAME_MARKER, 0},
#define GLOBAL(name, symbol, contract) {"global." #name, symbol, contract, KEY_GLOBAL, FRAME_MARKER, 0},
#define FRAME(name, shape) {"frame." #name, #name, #name "Identifier", KEY_FRAME, shape, 0},

const struct layout_key_info layout_keys[LAYOUT_KEY_COUNT] = {
    // clang-format off
    LAYOUT_MEMBERS(MEMBER) LAYOUT_SIZES(SIZE) LAYOUT_CONSTANTS(CONSTANT) LAYOUT_GLOBALS(GLOBAL) LAYOUT_FRAMES(FRAME)
    // clang-format on
};

bool layout_fetch(const struct layout *layout, struct process *process, uint64_t base, enum layout_key member,
                  uint64_t *value)
{
    *value = 0;
    return base && layout->has[member] &&
           process_fetch(process, base + layout->value[member], layout_keys[member].size, value);
}

const char *layout_source_name(enum layout_source source)
{
    static const char *const NAMES[] = {"builtin", "descriptor", "dwarf", "calibrated"};
    return NAMES[source];
}
