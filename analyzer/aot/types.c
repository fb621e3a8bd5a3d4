/* NativeAOT's MethodTables. The compiler makes most of them; the type loader makes the rest, which are "dynamic". */
#include "aot/classes.h"
#include "aot/program.h"
#include "base/budgets.h"

enum {
    TABLE_RELATED_TYPE = 8, /* the base type, or the element type */
    TABLE_COUNTS = 16,      /* of virtual slots, and of interfaces */
    TABLE_SIZE = 24,

    FLAG_LOW_HALF = 0xffff,
    FLAG_KIND = 0x30000,
    KIND_GENERIC_DEFINITION = 0x30000,
    FLAG_DISPATCH_MAP = 0x40000,
    FLAG_DYNAMIC = 0x80000,
    FLAG_FINALIZER = 0x100000,
    FLAG_SEALED_SLOTS = 0x400000,
    FLAG_GENERIC = 0x2000000,
    SHAPE_SHIFT = 26,
    SHAPE_MASK = 0x1f,
    HAS_COMPONENT_SIZE_BIT = 31,
    STRING_BASE_SIZE = 22,
    FROZEN_OBJECTS_SEARCHED = 1 << 16, /* bytes */
};

enum shape {
    SHAPE_NONE,
    SHAPE_VALUE_TYPE = 16, /* primitives come before it */
    SHAPE_NULLABLE = 18,
    SHAPE_CLASS = 20,
    SHAPE_INTERFACE = 21,
    SHAPE_ARRAY = 23,
    SHAPE_VECTOR = 24,
    SHAPE_BY_REF = 25,
    SHAPE_POINTER = 26,
    SHAPE_FUNCTION_POINTER = 27,
};

struct raw_table {
    uint64_t address, related;
    uint32_t flags, base_size;
    enum shape shape;
};

static bool read_raw(struct clr *clr, uint64_t address, struct raw_table *table)
{
    uint64_t head;
    *table = (struct raw_table){.address = address};
    if (!address || address % 8 || !process_read_u64(clr->process, address, &head) ||
        !process_read_u64(clr->process, address + TABLE_RELATED_TYPE, &table->related))
        return false;
    table->flags = (uint32_t)head;
    table->base_size = (uint32_t)(head >> 32);
    table->shape = table->flags >> SHAPE_SHIFT & SHAPE_MASK;
    return true;
}

/* The pointer at `*address`, which moves past it. The compiler's pointers are relative, and the type loader's whole. */
static uint64_t take_pointer(struct clr *clr, const struct raw_table *table, uint64_t *address, uint64_t skipped)
{
    bool dynamic = table->flags & FLAG_DYNAMIC;
    uint64_t size = dynamic ? sizeof(uint64_t) : sizeof(uint32_t), slot = *address + skipped * size;
    *address = slot + size;
    return dynamic ? clr_pointer_or_zero(clr, slot) : program_follow(program_of(clr), slot);
}

/* Optional pointers follow the virtual slots and the interfaces. The first leads to the type's module. */
static uint64_t optional_pointers(struct clr *clr, const struct raw_table *table)
{
    uint64_t counts = clr_pointer_or_zero(clr, table->address + TABLE_COUNTS);
    return table->address + TABLE_SIZE + 8 * ((uint64_t)(uint16_t)counts + (uint16_t)(counts >> 16));
}

/* Leaves `next` at the pointer to the type arguments. */
static uint64_t take_definition(struct clr *clr, const struct raw_table *table, uint64_t *next)
{
    uint32_t before =
        FLAG_DISPATCH_MAP | FLAG_FINALIZER | FLAG_SEALED_SLOTS | program_of(clr)->release->optional_fields;
    *next = optional_pointers(clr, table);
    /* Every table has two: for its module, and for its Type object. */
    return take_pointer(clr, table, next, 2 + (uint64_t)__builtin_popcount(table->flags & before));
}

static uint32_t category_of(enum shape shape)
{
    if (shape == SHAPE_ARRAY || shape == SHAPE_VECTOR)
        return TABLE_CATEGORY_ARRAY | (shape == SHAPE_VECTOR ? TABLE_FLAG_VECTOR : 0);
    if (shape == SHAPE_INTERFACE)
        return TABLE_CATEGORY_INTERFACE;
    return shape != SHAPE_NONE && shape <= SHAPE_NULLABLE ? TABLE_CATEGORY_VALUE_TYPE : 0;
}

bool aot_method_table_read(struct clr *clr, uint64_t address, struct method_table *table)
{
    struct raw_table raw;
    *table = (struct method_table){.address = address, .canonical = address};
    if (is_class_handle(address)) {
        const struct aot_class *class = aot_class_of_handle(program_of(clr), address);
        table->flags = class && class->is_struct ? TABLE_CATEGORY_VALUE_TYPE : 0;
        return class;
    }
    if (!read_raw(clr, address, &raw))
        return false;
    table->flags = category_of(raw.shape);
    if (raw.flags & program_of(clr)->release->has_references)
        table->flags |= TABLE_FLAG_HAS_REFERENCES;
    if ((raw.flags & FLAG_KIND) == KIND_GENERIC_DEFINITION) {
        table->flags |= TABLE_FLAG_GENERICS;
        return true;
    }
    if (raw.flags & FLAG_GENERIC)
        table->flags |= TABLE_FLAG_INSTANTIATION;
    table->base_size = raw.base_size;
    table->component_size = raw.flags >> HAS_COMPONENT_SIZE_BIT ? raw.flags & FLAG_LOW_HALF : 0;
    table->parent = raw.shape < SHAPE_ARRAY ? raw.related : 0;
    return true;
}

bool aot_is_statics_type(struct clr *clr, uint64_t method_table)
{
    struct raw_table table;
    return read_raw(clr, method_table, &table) && !(table.flags & ~program_of(clr)->release->has_references) &&
           table.related && table.related == clr_global_or_zero(clr, global_g_pObjectClass) &&
           table.base_size % 8 == 0 && method_table >= clr->image->start && method_table < clr->image->end;
}

enum validity aot_method_table_validity(struct clr *clr, uint64_t address)
{
    struct program *program = program_of(clr);
    struct raw_table table;
    if (is_class_handle(address))
        return aot_class_of_handle(program, address) ? VALID : INVALID;
    if (!read_raw(clr, address, &table))
        return clr_pointer_is_wild(clr, address) ? INVALID : VALIDITY_UNKNOWN;
    if (address == program->runtime.free_type || aot_is_statics_type(clr, address))
        return VALID;
    uint64_t next = optional_pointers(clr, &table), manager = take_pointer(clr, &table, &next, 0);
    if (!program->type_manager)
        return VALIDITY_UNKNOWN;
    if (table.shape == SHAPE_NONE || table.shape > SHAPE_FUNCTION_POINTER)
        return INVALID;
    if (manager == program->type_manager)
        return VALID;
    return !manager && dump_status(clr->process->dump, next - 1) == MEMORY_CUT_OFF ? VALIDITY_UNKNOWN : INVALID;
}

uint64_t aot_type_definition(struct clr *clr, uint64_t method_table)
{
    struct raw_table table;
    uint64_t next;
    return read_raw(clr, method_table, &table) && table.flags & FLAG_GENERIC ? take_definition(clr, &table, &next)
                                                                             : method_table;
}

/* The list is known by the MethodTable that has it. */
struct type_arguments aot_method_table_arguments(struct clr *clr, const struct method_table *table)
{
    struct raw_table definition;
    if (!method_table_is_generic(table) || method_table_is_generic_definition(table) ||
        !read_raw(clr, aot_type_definition(clr, table->address), &definition))
        return (struct type_arguments){0};
    uint32_t count = program_of(clr)->release->arity_in_flags ? definition.flags & FLAG_LOW_HALF : definition.base_size;
    return (struct type_arguments){table->address, count <= MAX_TYPE_ARGUMENTS ? count : 0};
}

uint64_t aot_type_argument(struct clr *clr, struct type_arguments arguments, uint64_t index)
{
    struct raw_table table;
    uint64_t next;
    if (!read_raw(clr, arguments.address, &table) || !take_definition(clr, &table, &next))
        return 0;
    /* A single argument needs no list. */
    uint64_t list = arguments.count == 1 ? next : take_pointer(clr, &table, &next, 0);
    return take_pointer(clr, &table, &list, index);
}

enum element_type aot_type_element(struct clr *clr, uint64_t method_table)
{
    static const enum element_type PRIMITIVES[SHAPE_VALUE_TYPE] = {
        ELEMENT_CLASS,      ELEMENT_VOID,        ELEMENT_BOOLEAN, ELEMENT_CHAR, ELEMENT_I1, ELEMENT_U1,
        ELEMENT_I2,         ELEMENT_U2,          ELEMENT_I4,      ELEMENT_U4,   ELEMENT_I8, ELEMENT_U8,
        ELEMENT_NATIVE_INT, ELEMENT_NATIVE_UINT, ELEMENT_R4,      ELEMENT_R8,
    };
    struct raw_table table;
    if (is_class_handle(method_table))
        return ELEMENT_VALUE_TYPE;
    read_raw(clr, method_table, &table);
    if (table.shape < SHAPE_VALUE_TYPE)
        return PRIMITIVES[table.shape];
    return table.shape <= SHAPE_NULLABLE ? ELEMENT_VALUE_TYPE
           : table.shape >= SHAPE_BY_REF ? ELEMENT_POINTER
                                         : ELEMENT_CLASS;
}

const char *aot_pointer_suffix(struct clr *clr, uint64_t method_table)
{
    struct raw_table table;
    read_raw(clr, method_table, &table);
    return table.shape == SHAPE_POINTER ? "*" : table.shape == SHAPE_BY_REF ? "&" : NULL;
}

/* Every program has string literals among its frozen objects, and no other class has components. */
uint64_t aot_string_type(struct program *program)
{
    struct section frozen = program_section(program, SECTION_FROZEN_OBJECTS);
    for (uint64_t offset = 0; offset < frozen.size && offset < FROZEN_OBJECTS_SEARCHED; offset += 8) {
        struct raw_table table;
        uint64_t address = clr_pointer_or_zero(program->clr, frozen.start + offset);
        if (address - program->whole.base < program->whole.size && read_raw(program->clr, address, &table) &&
            table.shape == SHAPE_CLASS && table.base_size == STRING_BASE_SIZE)
            return address;
    }
    return aot_core_type(program->clr, "System.String");
}
