/* Every loaded type, as the modules list them. */
#pragma once

#include "clr/types/method_table.h"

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
/* The MethodDescs that the modules hold for instantiations; no class lists them. The caller frees the vector. */
address_list clr_instantiated_methods(struct clr *clr);
