/* Which type a chunk belongs to, whatever its own pointer says. This is what keeps names true in a damaged runtime. */
#pragma once

#include "clr/types/method.h"

/* The MethodTable that the chunk at `address` should point to, or 0 when it cannot be told. */
uint64_t chunk_owner(struct clr *clr, uint64_t address);
/* Whether metadata puts the chunk's methods in this type. */
enum validity chunk_fits_type(struct clr *clr, const struct chunk *chunk, uint64_t method_table);
bool class_lists_chunk(struct clr *clr, uint64_t ee_class, uint64_t chunk);
