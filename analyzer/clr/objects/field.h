/* The fields of types, the elements of arrays, and the values that they hold. */
#pragma once

#include "clr/objects/object.h"
#include "clr/threads/thread_store.h"

enum field_storage {
    FIELD_INSTANCE,
    FIELD_STATIC,
    FIELD_THREAD_STATIC,
    FIELD_IN_IMAGE, /* a static whose data lies in the assembly */
};

struct field {
    uint64_t address; /* of the FieldDesc; where there is none, that of a static value */
    uint64_t owner;   /* the MethodTable that declares it */
    uint32_t token;
    const char *name; /* NULL without metadata */
    enum field_storage storage;
    uint32_t offset; /* of an instance field: after an object's MethodTable pointer, or in a bare value */
    /* ELEMENT_CLASS for any reference, ELEMENT_VALUE_TYPE for a struct, else a primitive; an enum has its integer's. */
    enum element_type element;

    const char *declared_type; /* where no metadata has the name of its type; or NULL */
    uint64_t type;             /* see field_type() */
    bool type_tried;
};

struct field_list {
    struct field *items; /* the base type's first; within a type, instance fields and then statics */
    size_t count;
    size_t first_own; /* those before it are inherited */
};

/* Never NULL; empty when it is no type. */
const struct field_list *clr_fields(struct clr *clr, uint64_t method_table);
/* The most derived field of that name, or NULL. */
struct field *field_list_find(const struct field_list *fields, const char *name);
struct field *clr_field_named(struct clr *clr, uint64_t method_table, const char *name);
/* Its type handle, or 0 when the process has not loaded the type. */
uint64_t field_type(struct clr *clr, struct field *field);
/* Also for a type that is not loaded. NULL without metadata. */
const char *field_type_name(struct clr *clr, struct field *field);

/* Where a value lies. The address 0 means "no value". Every function accepts that, so calls can be chained. */
struct value {
    uint64_t address;
    enum element_type element; /* as in a field */
    uint64_t type;             /* the MethodTable of a struct, if it is known */
};

/* `data` is a bare struct, or object_data() of an object. A static field ignores it; a thread static gives none. */
struct value field_value(struct clr *clr, struct field *field, uint64_t data);
struct value thread_static_value(struct clr *clr, struct field *field, const struct clr_thread *thread);
struct value object_field(struct clr *clr, uint64_t object, const char *name);
struct value static_field(struct clr *clr, uint64_t method_table, const char *name);
/* A field of a struct, or of the object that a reference points to. */
struct value value_field(struct clr *clr, struct value value, const char *name);

static inline uint64_t object_data(uint64_t object)
{
    return object + sizeof(uint64_t);
}

/* A reference, or a primitive's bits with the sign extended. False for a struct, and for what the dump lacks. */
bool value_read(struct clr *clr, struct value value, uint64_t *bits);
/* The same, but it gives 0 where value_read() fails. */
uint64_t value_or_zero(struct clr *clr, struct value value);
/* For a reader: 42, true, 'A', null, "text", System.Object 0x7f12..., { X = 1, Y = 2 }. Not escaped. */
void value_append(struct clr *clr, struct value value, struct text *text);

/* The size of a primitive. Anything else gives that of a pointer. */
size_t element_size(enum element_type element);
/* How a value of this type lies in a field or an array. */
enum element_type type_element(struct clr *clr, uint64_t type_handle);
bool type_is_exception(struct clr *clr, uint64_t method_table);

struct array {
    uint64_t address, data;
    uint32_t count, element_size;
    unsigned rank; /* 0 for a vector, T[] */
    uint64_t element_type;
    enum element_type element;
};

/* False when it is no array. */
bool array_read(struct clr *clr, uint64_t object, struct array *array);
/* `index` counts the elements in their order in memory, also in an array of several dimensions. */
struct value array_element(const struct array *array, uint64_t index);
/* Appends [7] or [1][2], counting from each dimension's lower bound. */
void array_append_index(struct clr *clr, const struct array *array, uint64_t index, struct text *text);

/* As SOS counts it: with the header, and without padding. 0 when it is no object. */
uint64_t object_size(struct clr *clr, uint64_t object);
