/* The classes in the DWARF of a program's symbol file. */
#include <ctype.h>

#include "aot/classes.h"
#include "base/budgets.h"
#include "base/contained.h"
#include "image/dwarf_types.h"
#include "image/symbols.h"

static const char MANAGED_PRODUCER[] = "NetRuntime";

/* What the child process sends for each field, between the names of its class, itself and its type. */
struct sent_field {
    uint64_t class_size, offset, address;
    uint8_t element, place, class_is_struct;
};

static enum element_type element_of(const struct debug_field *field)
{
    static const enum element_type SIGNED[] = {ELEMENT_I1, ELEMENT_I2, ELEMENT_I4, ELEMENT_I8};
    unsigned width = (unsigned)__builtin_ctzll(field->size | 8);
    switch (field->kind) {
    case DEBUG_FIELD_BOOLEAN:
        return ELEMENT_BOOLEAN;
    case DEBUG_FIELD_CHARACTER:
        return ELEMENT_CHAR;
    case DEBUG_FIELD_SIGNED:
        return SIGNED[width];
    case DEBUG_FIELD_UNSIGNED:
        return SIGNED[width] + 1;
    case DEBUG_FIELD_REAL:
        return field->size == sizeof(float) ? ELEMENT_R4 : ELEMENT_R8;
    case DEBUG_FIELD_POINTER:
        return ELEMENT_POINTER;
    case DEBUG_FIELD_REFERENCE:
        return ELEMENT_CLASS;
    case DEBUG_FIELD_RECORD:
        break;
    }
    return ELEMENT_VALUE_TYPE;
}

static void send_string(struct text *answer, const char *string)
{
    text_append_bytes(answer, string ? string : "", string ? strlen(string) + 1 : 1);
}

static void send_field(void *answer, const struct debug_record *record, const struct debug_field *field)
{
    struct sent_field sent = {record->size,
                              field->offset,
                              field->address,
                              element_of(field),
                              !field->address   ? MEMBER_IN_INSTANCE
                              : field->indirect ? MEMBER_BEHIND_CELL
                                                : MEMBER_AT_ADDRESS,
                              !record->has_base};
    send_string(answer, record->name);
    send_string(answer, field->name);
    send_string(answer, field->type_name);
    text_append_bytes(answer, &sent, sizeof sent);
}

static void send_classes(void *context, struct text *answer)
{
    struct clr *clr = context;
    struct type_reader *reader = image_open_types(clr->process, clr->image);
    if (reader)
        debug_each_field(reader, MANAGED_PRODUCER, send_field, answer);
}

struct readable_name {
    const char *name;
    struct module *assembly;
};

/* The compiler joins the assembly's name and the type's, and turns all punctuation into underscores. */
static void note_name(struct program *program, struct native_handle type, struct map *seen, struct map *names)
{
    static const char PRIVATE[] = "System.Private.";
    struct text assembly = {0}, name = {0}, key = {0};
    if (map_add(seen, type.offset) && native_append_assembly_name(&program->metadata, type, &assembly) &&
        native_append_type_name(&program->metadata, type, &name)) {
        bool is_private = starts_with(text_string(&assembly), PRIVATE);
        text_format(&key, "%s%s_%s", is_private ? "S_P_" : "",
                    text_string(&assembly) + (is_private ? strlen(PRIVATE) : 0), text_string(&name));
        for (size_t i = 0; i < key.length; i++)
            key.data[i] = isalnum((unsigned char)key.data[i]) ? key.data[i] : '_';
        struct readable_name readable = {text_finish(&name, &program->clr->arena), program_assembly_of(program, type)};
        map_put(names, hash_of_name(text_string(&key)),
                arena_copy(&program->clr->arena, &readable, 1, sizeof readable));
    }
    text_free(&assembly);
    text_free(&name);
    text_free(&key);
}

/* A mangled name cannot be undone, but the names in the metadata can be mangled. */
static struct map readable_names(struct program *program)
{
    struct map seen = {0}, names = {0};
    vector_each (type, aot_mapped_types(program))
        note_name(program, type->record, &seen, &names);
    vector_each (method, aot_methods(program))
        note_name(program, method->owner, &seen, &names);
    map_free(&seen);
    return names;
}

struct receiver {
    struct program *program;
    struct map names;
    const char *key;
    struct sent_field last;
    VECTOR(struct aot_member) members;
};

static void finish_class(struct receiver *receiver)
{
    struct map *classes = &receiver->program->classes->in_symbols;
    if (*receiver->key && !map_has(classes, hash_of_name(receiver->key))) {
        struct aot_class *class =
            aot_class_add(receiver->program, receiver->key, receiver->members.items, receiver->members.count);
        const struct readable_name *readable = map_get(&receiver->names, hash_of_name(class->key));
        class->name = readable ? readable->name : class->key;
        class->assembly = readable ? readable->assembly : NULL;
        class->size = receiver->last.class_size;
        class->is_struct = receiver->last.class_is_struct;
        class->from_symbols = true;
        map_put(classes, hash_of_name(class->key), class);
    }
    receiver->members.count = 0;
}

static void receive_classes(struct program *program, struct bytes answer)
{
    struct receiver receiver = {.program = program, .names = readable_names(program), .key = ""};
    for (struct cursor fields = cursor_at(answer, 0); cursor_left(&fields);) {
        const char *key = cursor_string(&fields), *name = cursor_string(&fields), *type_name = cursor_string(&fields);
        struct bytes sent = cursor_bytes(&fields, sizeof receiver.last);
        if (fields.failed)
            break;
        if (strcmp(key, receiver.key) != 0)
            finish_class(&receiver);
        receiver.key = key;
        memcpy(&receiver.last, sent.data, sent.size);
        struct aot_member member = {name,
                                    *type_name ? type_name : NULL,
                                    receiver.last.element,
                                    receiver.last.place,
                                    receiver.last.offset,
                                    receiver.last.address + image_load_bias(program->clr->image),
                                    false};
        if (*name && receiver.members.count < MAX_FIELDS)
            vector_push(&receiver.members, member);
    }
    finish_class(&receiver);
    vector_free(&receiver.members);
    map_free(&receiver.names);
}

void aot_read_symbol_classes(struct program *program)
{
    struct clr *clr = program->clr;
    struct text answer = {0};
    if (program->classes->symbols_read)
        return;
    program->classes->symbols_read = true;
    if (image_debug_section(clr->process, clr->image, ".debug_abbrev").size &&
        run_contained(send_classes, clr, MAX_DWARF_TYPE_SECONDS, &answer))
        receive_classes(program, (struct bytes){arena_copy(&clr->arena, answer.data, answer.length, 1), answer.length});
    text_free(&answer);
}

const struct aot_class *aot_symbol_class(struct program *program, const char *key)
{
    aot_read_symbol_classes(program);
    return map_get(&program->classes->in_symbols, hash_of_name(key));
}

static const char *without_prefix(const char *string, const char *prefix)
{
    return starts_with(string, prefix) ? string + strlen(prefix) : string;
}

/* A MethodTable's symbol is that of a C++ vtable. One that is too long to demangle is left as _ZTV and its length. */
const struct aot_class *aot_symbol_class_of(struct program *program, uint64_t method_table)
{
    struct symbol symbol;
    if (!image_symbol_at(program->clr->process, program->clr->image, method_table, &symbol) ||
        symbol.address != method_table)
        return NULL;
    const char *key = without_prefix(without_prefix(symbol.name, "vtable for "), "_ZTV");
    return aot_symbol_class(program, without_prefix(key + strspn(key, "0123456789"), "Boxed_"));
}

uint64_t aot_symbol_type(struct program *program, const char *key)
{
    struct text symbol = {0};
    text_format(&symbol, "_ZTV%zu%s", strlen(key), key);
    uint64_t address = image_symbol_address(program->clr->process, program->clr->image, text_string(&symbol));
    text_free(&symbol);
    return address;
}
