/* Which objects keep which alive, through references and dependent handles. */
#pragma once

#include "heap/handles.h"
#include "heap/object_set.h"

/*
 * A shortest path to one object from every object that has any. It inverts the heap's references and searches
 * backwards, which takes four bytes for each object that can hold references, and four for each reference to one.
 */
struct retention;

/* NULL when the scan was stopped, or the heap has more than two billion such objects or references. */
struct retention *retention_create(struct heap_scan *scan, const handle_list *handles, uint64_t target);
void retention_free(struct retention *retention);
/* The object that `address` points at or into, if it keeps the target alive or is the target; else 0. */
uint64_t retention_holder(const struct retention *retention, uint64_t address);
/* The next object on the way from a holder to the target; 0 after the target. */
uint64_t retention_next(const struct retention *retention, uint64_t object);

/* Everything that the objects at or around these addresses keep alive, themselves included. */
struct object_set objects_reachable_from(struct heap_scan *scan, const handle_list *handles,
                                         const address_list *addresses);
