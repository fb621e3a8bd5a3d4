/* The table of fields that dumpobj, dumpvc, dumparray and dumpclass print. */
#pragma once

#include "clr/objects/field.h"
#include "sos/command.h"

/* With `object` 0, only statics have values. */
void sos_print_fields(struct sos *sos, uint64_t method_table, uint64_t object);
/* The same for a bare struct; `indent` goes before each line. */
void sos_print_struct_fields(struct sos *sos, uint64_t method_table, uint64_t data, const char *indent);
void sos_print_object_fields(struct sos *sos, uint64_t object, const char *indent);
/* A number, a reference, or the address of a struct. A reference to no object is marked. */
struct sos_value sos_value_of(struct sos *sos, struct value value);
