/* Every loaded type, as the modules list them. */
#pragma once

#include "clr/method_table.h"

struct loaded_type {
    uint64_t method_table; /* as listed: it may be damaged */
    uint64_t slot;         /* where it is listed */
    struct module *module;
    uint32_t row; /* 0 for an instantiation or an array, whose `module` need not be the one that defines it */
};

struct type_list {
    struct loaded_type *items;
    size_t count;
    bool whole;
};

const struct type_list *clr_types(struct clr *clr);
/* Appends the instantiations of generic methods that the module holds; no class lists their chunks. */
void module_instantiated_methods(struct clr *clr, const struct module *module, address_list *methods);
