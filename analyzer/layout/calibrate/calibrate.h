/*
 * Finds offsets in the dump itself, from what must hold in any runtime: a class and its MethodTable name each other,
 * chunks name their type, the thread list closes, debug names are text. Each offset is put to the vote of a sample of
 * structures, so that damage to a few of them does not move it. It uses no built-in layout.
 */
#pragma once

#include "layout/layout.h"

/*
 * `roots` are the addresses of the runtime's globals, in the order of g_dacTable; `found` may already name some. Adds
 * what it can prove to `found`, globals as addresses, and sets `major` when the core library states its release.
 */
void layout_calibrate(struct process *process, const address_list *roots, struct layout *found);
