/* MethodTables, their classes and their chunks. */
#include "clr/code/code_map.h"
#include "clr/code/code_versions.h"
#include "clr/code/method_slots.h"
#include "clr/objects/field.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/loader.h"
#include "clr/types/names.h"
#include "sos/heap/fields.h"
#include "sos/marks.h"
#include "sos/table.h"
#include "target/whatis.h"

static const char RULE[] = "--------------------------------------";

static struct sos_value as_token(enum metadata_table table, uint32_t row)
{
    return as_upper_pointer(make_token(table, row));
}

/* Accepts a damaged table too, as long as its module lists it. */
static bool read_type(struct sos *sos, uint64_t address, struct method_table *table)
{
    return method_table_read(sos->clr, address, table) && method_table_validity(sos->clr, address) != INVALID;
}

static const char *code_kind(struct clr *clr, uint64_t address)
{
    struct method method;
    uint64_t start = method_read(clr, address, &method) ? method_current_code(clr, &method) : 0;
    const struct code *code = clr_code_at(clr, start);
    if (code && code->kind != CODE_STUB)
        return code->kind == CODE_JIT ? "JIT" : "PreJIT";
    return start && process_image_at(clr->process, start) == clr->image ? "FCALL" : "NONE";
}

static const struct sos_column METHOD_COLUMNS[] = {
    {"Entry", "entry", 16}, {"MethodDesc", "method", 16}, {"JIT", "jit", 6}, {"Slot", "slot", -16}, {"Name", "name", 0},
};

static void print_slot(struct sos *sos, const struct method_slot *slot, const char *problem)
{
    struct sos_value number = as_hex_id(slot->number, 16);
    sos_row(sos, METHOD_COLUMNS, as_upper_pointer(slot->entry), marked(as_upper_pointer(slot->method), problem),
            as_string(code_kind(sos->clr, slot->method)), upper_case(number),
            as_name(clr_method_name(sos->clr, slot->method)));
}

static void print_slots(struct sos *sos, const method_slots *slots)
{
    sos_line(sos, "%s", RULE);
    sos_line(sos, "MethodDesc Table");
    sos_table(sos, "methods", METHOD_COLUMNS);
    vector_each (slot, slots) {
        struct method method;
        print_slot(sos, slot, method_read(sos->clr, slot->method, &method) ? chunk_damage(sos, method.chunk) : NULL);
    }
    sos_end(sos);
}

static void print_attributes(struct sos *sos, struct stored attributes)
{
    static const struct {
        uint32_t bit;
        const char *name;
    } words[] = {{0x20, "Interface"}, {0x80, "Abstract"}, {0x1000, "ComImport"}, {0x100, "Sealed"}};

    sos_show(sos, "Class Attributes:    ", "attributes",
             attributes.known ? as_hex(attributes.value, 8) : as_name(NULL));
    sos_text(sos, "  ");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (attributes.value & words[i].bit)
            sos_text(sos, "%s ", words[i].name);
    sos_end_line(sos);
}

static void print_class_details(struct sos *sos, const struct method_table *table)
{
    const struct field_list *fields = clr_fields(sos->clr, table->address);
    size_t instance = 0, statics = 0, thread_statics = 0;
    for (size_t i = 0; i < fields->count; i++) {
        enum field_storage storage = fields->items[i].storage;
        instance += storage == FIELD_INSTANCE;
        statics += storage != FIELD_INSTANCE && i >= fields->first_own;
        thread_statics += storage == FIELD_THREAD_STATIC && i >= fields->first_own;
    }
    struct type_details details = type_details(sos->clr, table);
    print_attributes(sos, details.attributes);
    sos_field(sos, "Vtable Slots:    ", "virtual_count", as_stored_number(details.virtual_count));
    sos_field(sos, "NumInstanceFields:   ", "instance_field_count", as_number(instance));
    sos_field(sos, "NumStaticFields:     ", "static_field_count", as_number(statics));
    if (thread_statics)
        sos_line(sos, "NumThreadStaticFields: %zu", thread_statics);
    if (instance || statics)
        sos_print_fields(sos, table->address, 0);
}

static void print_load_context(struct sos *sos, const struct module *module)
{
    uint64_t object;
    if (!module || !module_load_context(sos->clr, module, &object))
        return;
    sos_field(sos, "AssemblyLoadContext: ", "load_context",
              object ? as_upper_pointer(object) : as_unknown("Default ALC, which has no managed object yet"));
}

static void print_method_table(struct sos *sos, const struct method_table *table, size_t method_count)
{
    struct clr *clr = sos->clr;
    const struct module *module = method_table_module(clr, table);
    struct type_details details = type_details(clr, table);
    sos_put(sos, "address", as_pointer(table->address));
    sos_field(sos, "Parent:              ", "parent", as_stored_pointer(sos, details.parent));
    if (table->canonical != table->address)
        sos_field(sos, "Canonical:           ", "canonical", as_pointer(table->canonical));
    sos_field(sos, "EEClass:             ", "class",
              marked(table->ee_class || table->canonical == table->address ? as_upper_pointer(table->ee_class)
                                                                           : as_name(NULL),
                     damage_at(sos, details.class_link.address)));
    sos_field(sos, "Module:              ", "module", upper_case(as_stored_pointer(sos, details.module)));
    sos_field(sos, "Name:                ", "name", as_name(clr_type_name(clr, table->address)));
    sos_field(sos, "mdToken:             ", "token", as_token(TABLE_TYPE_DEF, table->row));
    sos_field(sos, "File:                ", "file", as_name(module_path(module)));
    print_load_context(sos, module);
    /* SOS leaves out a string's terminator. */
    uint64_t terminator = details.is_string ? table->component_size : 0;
    sos_field(sos, "BaseSize:            0x", "base_size",
              marked(as_hex_id(table->base_size - terminator, 0), damage_at(sos, details.base_size.address)));
    if (table->component_size)
        sos_field(sos, "ComponentSize:       0x", "component_size", as_hex_id(table->component_size, 0));
    sos_field(sos, "Has GC Pointers:     ", "has_references", as_boolean(method_table_has_references(table)));
    sos_field(sos, "Number of Methods:   ", "method_count",
              class_methods_are_whole(clr, table->ee_class) ? as_number(method_count) : as_name(NULL));
    sos_field(sos, "Number of IFaces in IFaceMap: ", "interface_count", as_stored_number(details.interface_count));
}

static bool dumpmt(struct sos *sos)
{
    bool methods = false, all = false;
    const struct sos_option options[] = {{"md", .given = &methods}, {"all", .given = &all}};
    uint64_t address;
    struct method_table table;
    if (!sos_parse_address(sos, options, COUNT_OF(options), &address))
        return false;
    /* An object's first word may carry the GC's marks. */
    if (!read_type(sos, address & ~UINT64_C(3), &table))
        return fail_as_not(sos, address, "a MethodTable");
    if (type_details(sos->clr, &table).is_free_space) {
        sos_field(sos, "", "name", as_string("Free MethodTable"));
        return true;
    }
    method_slots slots = clr_method_slots(sos->clr, &table);
    print_method_table(sos, &table, slots.count);
    if (methods || all)
        print_slots(sos, &slots);
    vector_free(&slots);
    if (all) {
        sos_line(sos, "%s", RULE);
        sos_line(sos, "Additional Details");
        print_class_details(sos, &table);
    }
    return true;
}

/* SOS takes an EEClass up to .NET 8 and a MethodTable since; this takes either. */
static bool dumpclass(struct sos *sos)
{
    struct clr *clr = sos->clr;
    uint64_t address;
    struct method_table table, parent;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return false;
    bool is_class = read_type(sos, class_method_table(clr, address).value, &table) && table.ee_class == address;
    if (!is_class && !read_type(sos, address, &table))
        return fail_as_not(sos, address, "an EEClass or a MethodTable");
    method_table_read(clr, table.parent, &parent);
    struct type_details details = type_details(clr, &table);
    sos_field(sos, "Class Name:      ", "name", as_name(clr_type_name(clr, table.address)));
    sos_field(sos, "mdToken:         ", "token", as_token(TABLE_TYPE_DEF, table.row));
    sos_field(sos, "File:            ", "file", as_name(module_path(method_table_module(clr, &table))));
    sos_field(sos, "Parent:          ", "parent", as_stored_pointer(sos, details.parent));
    sos_field(sos, "Parent Class:    ", "parent_class", as_pointer(parent.ee_class));
    sos_field(sos, "Module:          ", "module", as_stored_pointer(sos, details.module));
    sos_field(sos, "Method Table:    ", "method_table", as_pointer(table.address));
    sos_field(sos, "EEClass:         ", "class",
              marked(as_pointer(table.ee_class), damage_at(sos, details.class_link.address)));
    sos_field(sos, "First Chunk:     ", "first_chunk", as_stored_pointer(sos, details.first_chunk));
    print_class_details(sos, &table);
    return true;
}

static void print_chunk(struct sos *sos, const struct chunk *chunk)
{
    struct clr *clr = sos->clr;
    uint64_t owner = chunk_owner(clr, chunk->address);
    struct chunk_details details = chunk_details(clr, chunk->address);
    struct sos_value table = as_stored_pointer(sos, details.method_table);
    sos_begin_object(sos, NULL);
    sos_field(sos, "MethodDescChunk: ", "address", as_pointer(chunk->address));
    sos_field(sos, "MethodTable:     ", "method_table",
              table.problem ? table : marked(table, chunk_damage(sos, chunk->address)));
    sos_show(sos, "Owner:           ", "owner", owner ? as_pointer(owner) : as_name(NULL));
    sos_field(sos, " ", "type", as_string(clr_type_name(clr, owner)));
    sos_field(sos, "Next:            ", "next", as_stored_pointer(sos, details.next));
    sos_field(sos, "Size:            0x", "size",
              marked(as_hex_id(chunk->end - chunk->first_method, 0), damage_at(sos, details.size.address)));
    sos_field(sos, "Count:           ", "count",
              marked(as_number(chunk->count), damage_at(sos, details.count.address)));
    sos_field(sos, "Flags and range: 0x", "flags_and_token_range",
              details.flags_and_token_range.known ? as_hex(details.flags_and_token_range.value, 4) : as_name(NULL));
    sos_table(sos, "methods", METHOD_COLUMNS);
    for (struct method method = {0}; chunk_next_method(clr, chunk, &method);) {
        struct method_slot slot = {method_slot_number(clr, &method), method.address, method_slot_value(clr, &method)};
        print_slot(sos, &slot, NULL);
    }
    sos_end(sos);
    sos_end(sos);
}

static bool read_sound_chunk(struct clr *clr, uint64_t address, struct chunk *chunk)
{
    return chunk_read(clr, address, chunk) && chunk_owner(clr, address);
}

static bool dumpchunk(struct sos *sos)
{
    struct clr *clr = sos->clr;
    uint64_t address;
    struct method_table table;
    struct method method;
    struct chunk chunk;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return false;
    enum identity_kind kind = whatis(sos->target, address, &sos->arena).kind;
    sos_begin_list(sos, "chunks");
    if (kind == IDENTITY_METHOD_TABLE && read_type(sos, address, &table)) {
        struct chunk_walk walk = chunk_walk_start(clr, table.ee_class);
        while (chunk_walk_next(&walk, &chunk) && read_sound_chunk(clr, chunk.address, &chunk)) {
            sos_literal(sos, walk.steps > 1 ? "\n" : "");
            print_chunk(sos, &chunk);
        }
        if (!walk.steps)
            sos_line(sos, "The type has no chunk that can be read.");
        return true;
    }
    bool is_method = kind == IDENTITY_METHOD && method_read(clr, address, &method);
    if (!read_sound_chunk(clr, is_method ? method.chunk : address, &chunk))
        return fail_as_not(sos, address, "a MethodDescChunk, a MethodDesc or a MethodTable");
    print_chunk(sos, &chunk);
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"dumpmt", NULL, dumpmt, "[-md] [-all] METHODTABLE", "Show a MethodTable.",
     "-md   with its methods\n"
     "-all  with its methods and its fields",
     false},
    {"dumpclass", NULL, dumpclass, "EECLASS|METHODTABLE", "Show a type's class, with its fields and statics.", NULL,
     false},
    {"dumpchunk", NULL, dumpchunk, "CHUNK|METHODDESC|METHODTABLE", "Show a MethodDescChunk, or all of a type's.",
     "Owner is the type that really holds the chunk, whatever its MethodTable pointer says.", false},
};

const struct sos_group sos_type_commands = {"Types and code", COMMANDS, COUNT_OF(COMMANDS)};
