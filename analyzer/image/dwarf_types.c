#include "image/dwarf_types.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budgets.h"
#include "base/map.h"
#include "image/dwarf_object.h"

struct type_reader {
    struct dwarf_object object;
    struct map definitions, typedefs, variables; /* the offsets of entries, by the hash of their names */
    uint64_t entries_left;
};

static uint64_t hash_name(const char *name)
{
    return XXH3_64bits_withSeed(name, strlen(name), 0);
}

static uint64_t look_up(const struct map *index, const char *name)
{
    return name ? map_get_address(index, hash_name(name)) : 0;
}

/* Gives NULL once the budget is spent, so that every walk ends. */
static Dwarf_Die entry_at(struct type_reader *reader, uint64_t offset)
{
    Dwarf_Die entry = NULL;
    if (!offset || !reader->entries_left)
        return NULL;
    reader->entries_left--;
    return dwarf_offdie_b(reader->object.debug, offset, true, &entry, NULL) == DW_DLV_OK ? entry : NULL;
}

static Dwarf_Die first_child(Dwarf_Die parent)
{
    Dwarf_Die child = NULL;
    return dwarf_child(parent, &child, NULL) == DW_DLV_OK ? child : NULL;
}

/* Releases `entry`. */
static Dwarf_Die next_sibling(struct type_reader *reader, Dwarf_Die entry)
{
    Dwarf_Die next = NULL;
    bool found = reader->entries_left && dwarf_siblingof_b(reader->object.debug, entry, true, &next, NULL) == DW_DLV_OK;
    reader->entries_left -= found;
    dwarf_dealloc_die(entry);
    return found ? next : NULL;
}

static unsigned tag_of(Dwarf_Die entry)
{
    Dwarf_Half tag = 0;
    dwarf_tag(entry, &tag, NULL);
    return tag;
}

static uint64_t offset_of(Dwarf_Die entry)
{
    Dwarf_Off offset = 0;
    dwarf_dieoffset(entry, &offset, NULL);
    return offset;
}

static bool has_attribute(Dwarf_Die entry, Dwarf_Half name)
{
    Dwarf_Bool present = false;
    return dwarf_hasattr(entry, name, &present, NULL) == DW_DLV_OK && present;
}

/* The string points into a section, and needs no freeing. */
static const char *string_attribute(Dwarf_Die entry, Dwarf_Half name)
{
    Dwarf_Attribute attribute;
    char *text = NULL;
    if (dwarf_attr(entry, name, &attribute, NULL) != DW_DLV_OK)
        return NULL;
    bool read = dwarf_formstring(attribute, &text, NULL) == DW_DLV_OK;
    dwarf_dealloc_attribute(attribute);
    return read ? text : NULL;
}

static bool number_attribute(Dwarf_Die entry, Dwarf_Half name, uint64_t *value)
{
    Dwarf_Attribute attribute;
    Dwarf_Unsigned number = 0;
    if (dwarf_attr(entry, name, &attribute, NULL) != DW_DLV_OK)
        return false;
    Dwarf_Half form = 0;
    dwarf_whatform(attribute, &form, NULL);
    /* gcc's DWARF 5 keeps some numbers in the abbreviation, where they are signed. */
    bool read = (form == DW_FORM_implicit_const ? dwarf_formsdata(attribute, (Dwarf_Signed *)&number, NULL)
                                                : dwarf_formudata(attribute, &number, NULL)) == DW_DLV_OK;
    dwarf_dealloc_attribute(attribute);
    *value = number;
    return read;
}

static uint64_t reference_attribute(Dwarf_Die entry, Dwarf_Half name)
{
    Dwarf_Attribute attribute;
    Dwarf_Off offset = 0;
    if (dwarf_attr(entry, name, &attribute, NULL) != DW_DLV_OK)
        return 0;
    bool read = dwarf_global_formref(attribute, &offset, NULL) == DW_DLV_OK;
    dwarf_dealloc_attribute(attribute);
    return read ? offset : 0;
}

static struct bytes expression_attribute(struct type_reader *reader, Dwarf_Die entry, Dwarf_Half name)
{
    Dwarf_Attribute attribute;
    Dwarf_Unsigned size;
    Dwarf_Ptr data;
    Dwarf_Block *block;
    struct bytes expression = {0};
    if (dwarf_attr(entry, name, &attribute, NULL) != DW_DLV_OK)
        return expression;
    if (dwarf_formexprloc(attribute, &size, &data, NULL) == DW_DLV_OK) {
        expression = (struct bytes){data, size};
    } else if (dwarf_formblock(attribute, &block, NULL) == DW_DLV_OK) {
        expression = (struct bytes){block->bl_data, block->bl_len};
        dwarf_dealloc(reader->object.debug, block, DW_DLA_BLOCK);
    }
    dwarf_dealloc_attribute(attribute);
    return expression;
}

static bool is_record(unsigned tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Keeps the first entry of each name. True when this is that one. */
static bool add_name(struct map *index, const char *name, Dwarf_Die entry)
{
    if (!name || look_up(index, name))
        return false;
    map_put_address(index, hash_name(name), offset_of(entry));
    return true;
}

static const char *own_symbol(Dwarf_Die entry)
{
    const char *symbol = string_attribute(entry, DW_AT_linkage_name);
    return symbol ? symbol : string_attribute(entry, DW_AT_MIPS_linkage_name);
}

/* The definition of a static member leaves its names to the declaration in its class. */
static void index_variable(struct type_reader *reader, Dwarf_Die entry)
{
    Dwarf_Die declaration = entry_at(reader, reference_attribute(entry, DW_AT_specification));
    Dwarf_Die named = declaration ? declaration : entry;
    const char *symbol = own_symbol(entry) ? own_symbol(entry) : own_symbol(named);
    add_name(&reader->variables, symbol ? symbol : string_attribute(named, DW_AT_name), entry);
    if (declaration)
        dwarf_dealloc_die(declaration);
}

static void index_scope(struct type_reader *reader, Dwarf_Die scope, unsigned depth)
{
    for (Dwarf_Die entry = depth < MAX_DWARF_DEPTH ? first_child(scope) : NULL; entry;
         entry = next_sibling(reader, entry)) {
        unsigned tag = tag_of(entry);
        bool is_new_record = is_record(tag) && !has_attribute(entry, DW_AT_declaration) &&
                             add_name(&reader->definitions, string_attribute(entry, DW_AT_name), entry);
        if (tag == DW_TAG_namespace || is_new_record)
            index_scope(reader, entry, depth + 1);
        else if (tag == DW_TAG_typedef)
            add_name(&reader->typedefs, string_attribute(entry, DW_AT_name), entry);
        else if (tag == DW_TAG_variable && has_attribute(entry, DW_AT_location))
            index_variable(reader, entry);
    }
}

/* The root of the unit at the cursor, which moves past it; or NULL. */
static Dwarf_Die next_unit(struct type_reader *reader, struct cursor *units)
{
    uint64_t offset = units->offset;
    return cursor_bytes(units, cursor_u32(units)).size ? dwarf_object_unit(&reader->object, offset) : NULL;
}

struct type_reader *type_reader_create(struct arena *arena, struct debug_section *sections, size_t count)
{
    struct type_reader *reader = arena_new(arena, struct type_reader);
    reader->object = (struct dwarf_object){.arena = arena, .sections = sections, .count = count};
    if (!count || !dwarf_object_open(&reader->object))
        return NULL;
    reader->entries_left = MAX_DWARF_ENTRIES;
    struct cursor units = cursor_at(dwarf_object_section(&reader->object, ".debug_info"), 0);
    while (cursor_left(&units) && reader->entries_left) {
        Dwarf_Die unit = next_unit(reader, &units);
        if (unit) {
            index_scope(reader, unit, 0);
            dwarf_dealloc_die(unit);
        }
    }
    reader->entries_left = MAX_DWARF_LOOKUP_ENTRIES;
    return reader;
}

void type_reader_destroy(struct type_reader *reader)
{
    if (!reader)
        return;
    finish_object(reader->object.debug);
    map_free(&reader->definitions);
    map_free(&reader->typedefs);
    map_free(&reader->variables);
}

/* Passes typedefs and qualifiers. A compiler may define a class in one unit and only declare it in the rest. */
static debug_type definition_of(struct type_reader *reader, uint64_t offset)
{
    Dwarf_Die entry;
    for (unsigned depth = 0; depth < MAX_DWARF_DEPTH && (entry = entry_at(reader, offset)); depth++) {
        unsigned tag = tag_of(entry);
        bool is_alias = tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type;
        if (is_alias)
            offset = reference_attribute(entry, DW_AT_type);
        else if (has_attribute(entry, DW_AT_declaration))
            offset = look_up(&reader->definitions, string_attribute(entry, DW_AT_name));
        dwarf_dealloc_die(entry);
        if (!is_alias)
            return is_record(tag) ? offset : 0;
    }
    return 0;
}

debug_type debug_type_named(struct type_reader *reader, const char *name)
{
    debug_type type = look_up(&reader->definitions, name);
    return type ? type : definition_of(reader, look_up(&reader->typedefs, name));
}

uint64_t debug_type_size(struct type_reader *reader, debug_type type)
{
    uint64_t size = 0;
    Dwarf_Die entry = entry_at(reader, type);
    if (entry) {
        number_attribute(entry, DW_AT_byte_size, &size);
        dwarf_dealloc_die(entry);
    }
    return size;
}

/* False for a static member or a virtual base, which lie at no fixed offset. A union's members state none. */
static bool member_offset(struct type_reader *reader, Dwarf_Die entry, uint64_t *offset)
{
    *offset = 0;
    if (has_attribute(entry, DW_AT_declaration))
        return false;
    if (number_attribute(entry, DW_AT_data_bit_offset, offset)) {
        *offset /= 8;
        return true;
    }
    if (!has_attribute(entry, DW_AT_data_member_location) ||
        number_attribute(entry, DW_AT_data_member_location, offset))
        return true;
    struct cursor expression = cursor_at(expression_attribute(reader, entry, DW_AT_data_member_location), 0);
    bool is_constant = cursor_u8(&expression) == DW_OP_plus_uconst;
    *offset = cursor_uleb(&expression);
    return is_constant && !expression.failed;
}

struct wanted_member {
    const char *name;
    size_t length;
};

static bool find_member(struct type_reader *reader, debug_type type, struct wanted_member wanted, unsigned depth,
                        struct debug_member *member)
{
    Dwarf_Die record = depth < MAX_DWARF_DEPTH ? entry_at(reader, type) : NULL;
    if (!record)
        return false;
    bool found = false;
    /* Bases are listed first, so a later match is the one that hides the others. */
    for (Dwarf_Die entry = first_child(record); entry; entry = next_sibling(reader, entry)) {
        unsigned tag = tag_of(entry);
        uint64_t offset;
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || !member_offset(reader, entry, &offset))
            continue;
        const char *name = string_attribute(entry, DW_AT_name);
        if (name && (strncmp(name, wanted.name, wanted.length) != 0 || name[wanted.length]))
            continue;
        struct debug_member inner = {.type = definition_of(reader, reference_attribute(entry, DW_AT_type))};
        if (name || find_member(reader, inner.type, wanted, depth + 1, &inner)) {
            *member = (struct debug_member){offset + inner.offset, inner.type};
            found = true;
        }
    }
    dwarf_dealloc_die(record);
    return found;
}

bool debug_type_member(struct type_reader *reader, debug_type type, const char *path, struct debug_member *member)
{
    *member = (struct debug_member){.type = type};
    while (*path) {
        struct wanted_member wanted = {path, strcspn(path, ".")};
        struct debug_member inner;
        if (!find_member(reader, member->type, wanted, 0, &inner))
            return false;
        *member = (struct debug_member){member->offset + inner.offset, inner.type};
        path += wanted.length + (path[wanted.length] == '.');
    }
    return true;
}

uint64_t debug_variable_address(struct type_reader *reader, const char *symbol)
{
    Dwarf_Die entry = entry_at(reader, look_up(&reader->variables, symbol));
    if (!entry)
        return 0;
    struct cursor expression = cursor_at(expression_attribute(reader, entry, DW_AT_location), 0);
    Dwarf_Addr address = 0;
    uint8_t operation = cursor_u8(&expression);
    if (operation == DW_OP_addr)
        address = cursor_u64(&expression);
    else if (operation == DW_OP_addrx)
        dwarf_debug_addr_index_to_addr(entry, cursor_uleb(&expression), &address, NULL);
    dwarf_dealloc_die(entry);
    return cursor_left(&expression) ? 0 : address;
}

static enum debug_field_kind kind_of_encoding(uint64_t encoding)
{
    switch (encoding) {
    case DW_ATE_boolean:
        return DEBUG_FIELD_BOOLEAN;
    case DW_ATE_UTF:
        return DEBUG_FIELD_CHARACTER;
    case DW_ATE_float:
        return DEBUG_FIELD_REAL;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return DEBUG_FIELD_SIGNED;
    default:
        return DEBUG_FIELD_UNSIGNED;
    }
}

/* An enum or a reference leads on to the type that it is made of. */
static void describe_type(struct type_reader *reader, uint64_t type, unsigned depth, struct debug_field *field)
{
    Dwarf_Die entry = depth < MAX_DWARF_DEPTH ? entry_at(reader, type) : NULL;
    uint64_t encoding = 0;
    field->kind = DEBUG_FIELD_RECORD;
    if (!entry)
        return;
    unsigned tag = tag_of(entry);
    if (tag == DW_TAG_enumeration_type || tag == DW_TAG_reference_type)
        describe_type(reader, reference_attribute(entry, DW_AT_type), depth + 1, field);
    if (number_attribute(entry, DW_AT_encoding, &encoding))
        field->kind = kind_of_encoding(encoding);
    else if (tag == DW_TAG_reference_type || tag == DW_TAG_pointer_type)
        field->kind = tag == DW_TAG_reference_type ? DEBUG_FIELD_REFERENCE : DEBUG_FIELD_POINTER;
    if (has_attribute(entry, DW_AT_name))
        field->type_name = string_attribute(entry, DW_AT_name);
    number_attribute(entry, DW_AT_byte_size, &field->size);
    dwarf_dealloc_die(entry);
}

/* An address, then perhaps dereferences and an offset. False for a thread's own variable. */
static bool locate_static(struct type_reader *reader, uint64_t definition, struct debug_field *field)
{
    Dwarf_Die entry = entry_at(reader, definition);
    if (!entry)
        return false;
    struct cursor expression = cursor_at(expression_attribute(reader, entry, DW_AT_location), 0);
    dwarf_dealloc_die(entry);
    bool understood = cursor_u8(&expression) == DW_OP_addr;
    field->address = cursor_u64(&expression);
    while (understood && cursor_left(&expression)) {
        uint8_t operation = cursor_u8(&expression);
        field->indirect |= operation == DW_OP_deref;
        field->offset += operation == DW_OP_plus_uconst ? cursor_uleb(&expression) : 0;
        understood = operation == DW_OP_deref || operation == DW_OP_plus_uconst;
    }
    field->address += field->indirect ? 0 : field->offset;
    return understood && !expression.failed;
}

struct field_walk {
    struct type_reader *reader;
    struct map statics; /* the definition of each declaration */
    debug_field_visitor *visit;
    void *context;
};

static void visit_record(struct field_walk *walk, Dwarf_Die owner)
{
    struct type_reader *reader = walk->reader;
    struct debug_record record = {.name = string_attribute(owner, DW_AT_name)};
    number_attribute(owner, DW_AT_byte_size, &record.size);
    for (Dwarf_Die entry = first_child(owner); entry; entry = next_sibling(reader, entry)) {
        struct debug_field field = {0};
        record.has_base |= tag_of(entry) == DW_TAG_inheritance;
        if (tag_of(entry) != DW_TAG_member ||
            !(member_offset(reader, entry, &field.offset) ||
              locate_static(reader, map_get_address(&walk->statics, offset_of(entry)), &field)))
            continue;
        field.name = string_attribute(entry, DW_AT_name);
        describe_type(reader, reference_attribute(entry, DW_AT_type), 0, &field);
        walk->visit(walk->context, &record, &field);
    }
    if (!has_attribute(owner, DW_AT_declaration))
        walk->visit(walk->context, &record, &(struct debug_field){0});
}

static void visit_unit(struct field_walk *walk, Dwarf_Die unit)
{
    for (Dwarf_Die entry = first_child(unit); entry; entry = next_sibling(walk->reader, entry))
        if (tag_of(entry) == DW_TAG_variable)
            map_put_address(&walk->statics, reference_attribute(entry, DW_AT_specification), offset_of(entry));
    for (Dwarf_Die entry = first_child(unit); entry; entry = next_sibling(walk->reader, entry))
        if (is_record(tag_of(entry)))
            visit_record(walk, entry);
}

void debug_each_field(struct type_reader *reader, const char *producer, debug_field_visitor *visit, void *context)
{
    struct field_walk walk = {.reader = reader, .visit = visit, .context = context};
    reader->entries_left = MAX_DWARF_ENTRIES;
    for (struct cursor units = cursor_at(dwarf_object_section(&reader->object, ".debug_info"), 0);
         cursor_left(&units);) {
        Dwarf_Die unit = next_unit(reader, &units);
        const char *made_by = unit ? string_attribute(unit, DW_AT_producer) : NULL;
        if (made_by && strcmp(made_by, producer) == 0)
            visit_unit(&walk, unit);
        if (unit)
            dwarf_dealloc_die(unit);
    }
    map_free(&walk.statics);
}
