/* Types and fields as the holders' names show them. This is all that the holders ask of the runtime's types. */
#pragma once

#include "target/user_code.h"

struct type_label {
    const char *name; /* never NULL */
    enum code_origin origin;
    const char *state_machine; /* of the task of an async method; else NULL */
    bool is_array, is_delegate;
};

struct type_label label_type(struct target *target, uint64_t method_table);

struct field_label {
    const char *name; /* Type.Field, or NULL */
    enum code_origin origin;
    bool is_struct; /* the reference lies inside it */
};

/* The field at that offset from an object's start. Within structs, it prefers a field that the application declares. */
struct field_label label_field(struct target *target, uint64_t method_table, uint64_t offset, struct arena *arena);

/* A static field that holds a reference, or a boxed struct. */
struct static_slot {
    uint64_t address;
    struct field_label field;
    bool of_thread, collectible;
};

typedef VECTOR(struct static_slot) static_slots;

/* Those that are not null, each thread's included. The slots of one field are adjacent. The caller frees the list. */
static_slots list_static_slots(struct target *target, struct arena *arena);
