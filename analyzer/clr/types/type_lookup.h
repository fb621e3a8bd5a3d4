/* From a name or a signature to a type that the process has loaded. Each gives a type handle, or 0. */
#pragma once

#include "clr/types/method_table.h"

/* Namespace.Outer+Inner`1, in System.Private.CoreLib. */
uint64_t clr_core_type(struct clr *clr, const char *full_name);
/* The same in the module of another type. */
uint64_t clr_sibling_type(struct clr *clr, uint64_t method_table, const char *full_name);
/* The type of a row of the module's Field table, in a type with those arguments. */
uint64_t clr_field_signature_type(struct clr *clr, struct module *module, uint32_t row,
                                  struct type_arguments arguments);
/* One type in a signature of the module, in a method with those arguments. */
uint64_t clr_signature_type(struct clr *clr, struct module *module, struct bytes type, struct type_arguments of_type,
                            struct type_arguments of_method);
