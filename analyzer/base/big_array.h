/* Arrays that together may outgrow the machine's memory. Those past a budget live in temporary files. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

struct big_array {
    void *items;
    size_t size;
    bool in_file;
};

/* Start it zeroed, with its budget. */
struct big_store {
    uint64_t budget; /* bytes of private memory */
    uint64_t used, moved_to_files;
    VECTOR(struct big_array) arrays;
};

/* Half of the machine's memory. */
uint64_t big_default_budget(void);
/* Zeroed. Like allocate(), it ends the program when there is no room. */
void *big_allocate(struct big_store *store, size_t count, size_t size) NEVER_NULL;
/* Gives back the memory past the first `size` bytes. The array does not move. */
void big_shrink(struct big_store *store, void *items, size_t size);
/* `items` may be NULL. */
void big_free(struct big_store *store, void *items);
/* Frees the arrays that are left. */
void big_store_free(struct big_store *store);
