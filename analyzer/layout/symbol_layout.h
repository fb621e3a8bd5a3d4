/* The runtime's globals and the vtables of its Frames, by their symbols. */
#pragma once

#include "layout/layout.h"

enum {
    SYMBOL_NAME_SIZE = 128,
};

/* The symbol of a global's key: a static member goes by its mangled name. */
void global_symbol(enum layout_key global, char symbol[static SYMBOL_NAME_SIZE]);
/* Adds the addresses that the image's symbol table gives. False, and cheap, when it does not name the thread store. */
bool layout_from_symbols(struct process *process, struct image *image, struct layout *found);
