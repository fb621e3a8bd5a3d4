/* Which objects keep which alive, through references, dependent handles and collectible types. */
#pragma once

#include "heap/handles.h"
#include "heap/object_set.h"

/* What keeps objects alive although no field shows it. */
struct hidden_references {
    handle_list handles;
    struct map keeper_of_type; /* by MethodTable: an object that each of its instances keeps alive */
};

void hidden_references_free(struct hidden_references *hidden);

/*
 * A shortest path to one object from every object that has any. It inverts the heap's references and searches
 * backwards, which takes eight bytes for each object that can hold references, and twelve for each reference to one
 * after its first.
 */
struct retention;

/* NULL when the scan was stopped, or the heap has more than two billion such objects or references. */
struct retention *retention_create(struct heap_scan *scan, const struct hidden_references *hidden, uint64_t target);
/* `retention` may be NULL. */
void retention_free(struct retention *retention);
/* The object that `address` points at or into, if it keeps the target alive or is the target; else 0. */
uint64_t retention_holder(const struct retention *retention, uint64_t address);
/* The next object on the way from a holder to the target; 0 after the target. */
uint64_t retention_next(const struct retention *retention, uint64_t object);

/* Everything that the objects at or around these addresses keep alive, themselves included. */
struct object_set objects_reachable_from(struct heap_scan *scan, const struct hidden_references *hidden,
                                         const address_list *addresses);
