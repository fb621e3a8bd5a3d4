/* The name of the field or element in which an object holds a reference. */
#pragma once

#include "target/memory/slots.h"

struct reference_place {
    const char *name; /* Order.Customer, Order.Span.Owner inside a struct, or Order[]; never NULL */
    struct slot slot; /* in the object itself */
    uint64_t type;    /* that the field or element is declared to have; 0 when unknown */
};

struct reference_place reference_place(struct slot_namer *namer, uint64_t object, uint64_t offset, struct arena *arena);
