/*
 * Where each field of the runtime lies. This is the only layer that knows versions, and it knows them as data: the
 * files in data/, which are compiled in, corrected by the runtime's own contract descriptor or DWARF.
 * docs/layouts.md describes the files.
 */
#pragma once

#include "image/process.h"
#include "layout/fields.h"

enum layout_key {
#define MEMBER(type, member, size, contract) type##_##member,
#define SIZE(type, contract) sizeof_##type,
#define CONSTANT(name, contract) constant_##name,
#define GLOBAL(name, symbol, contract) global_##name,
#define FRAME(name, shape) frame_##name,
    // clang-format off
    LAYOUT_MEMBERS(MEMBER) LAYOUT_SIZES(SIZE) LAYOUT_CONSTANTS(CONSTANT) LAYOUT_GLOBALS(GLOBAL) LAYOUT_FRAMES(FRAME)
// clang-format on
#undef MEMBER
#undef SIZE
#undef CONSTANT
#undef GLOBAL
#undef FRAME
        LAYOUT_KEY_COUNT
};

enum layout_key_kind {
    KEY_MEMBER,
    KEY_SIZE,
    KEY_CONSTANT,
    KEY_GLOBAL,
    KEY_FRAME,
};

enum frame_shape {
    FRAME_MARKER, /* records no caller */
    FRAME_INLINED_CALL,
    FRAME_HELPER,
    FRAME_FAULT,
    FRAME_THROW,
    FRAME_RESUMABLE,
    FRAME_TRANSITION,
    FRAME_HIJACK,
};

struct layout_key_info {
    const char *name;     /* as in a layout file: Thread.m_State, sizeof.Thread, global.g_heap_type */
    const char *subject;  /* the C++ type of a member, size or frame; the C++ name of a global */
    const char *contract; /* its name in the contract descriptor, or NULL */
    enum layout_key_kind kind;
    enum frame_shape shape;
    uint8_t size;
};

extern const struct layout_key_info layout_keys[LAYOUT_KEY_COUNT];

enum layout_source {
    LAYOUT_BUILTIN,
    LAYOUT_DESCRIPTOR,
    LAYOUT_DWARF,
    LAYOUT_CALIBRATED,
};

struct layout {
    enum layout_source source;
    bool is_users; /* it began as the file of --layout */
    unsigned major;
    char platform[32];
    /* A negative offset is stored in two's complement. Once bound to a process, globals and vtables are addresses. */
    uint64_t value[LAYOUT_KEY_COUNT];
    bool has[LAYOUT_KEY_COUNT];
};

static inline void layout_set(struct layout *layout, enum layout_key key, uint64_t value)
{
    layout->value[key] = value;
    layout->has[key] = true;
}

static inline void layout_drop(struct layout *layout, enum layout_key key)
{
    layout->value[key] = 0;
    layout->has[key] = false;
}

/* Where in a Thread the thread store's links point. */
static inline uint64_t layout_link_target(const struct layout *layout)
{
    return layout->value[constant_links_point_to_threads] ? 0 : layout->value[Thread_m_Link];
}

/* The slow path of layout_read(). */
__attribute__((cold)) bool layout_fetch(const struct layout *layout, struct process *process, uint64_t base,
                                        enum layout_key member, uint64_t *value);

/* Reads a member of the structure at `base`. False, with a value of 0, when the layout or the dump lacks it. */
static inline bool layout_read(const struct layout *layout, struct process *process, uint64_t base,
                               enum layout_key member, uint64_t *value)
{
    /* The compiler can see the sizes in this table, but not those in layout_keys. */
#define MEMBER(type, member, size, contract) size,
    static const uint8_t SIZES[] = {LAYOUT_MEMBERS(MEMBER)};
#undef MEMBER
    return (base && layout->has[member] && process_peek(process, base + layout->value[member], SIZES[member], value)) ||
           layout_fetch(layout, process, base, member, value);
}

const char *layout_source_name(enum layout_source source);
