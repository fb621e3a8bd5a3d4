/* Names of types and methods, spelled as SOS spells them. */
#pragma once

#include "clr/types/method.h"

/* System.Collections.Generic.List`1[[System.Int32, System.Private.CoreLib]]. NULL when it is no type. */
const char *clr_type_name(struct clr *clr, uint64_t type_handle);
/* The same as System.Collections.Generic.List<System.Int32>. */
const char *clr_short_type_name(struct clr *clr, uint64_t type_handle);
/*
 * Ledger.Invoice.Post(System.Action). Without metadata, Ledger!0x06000012 gives the module and the token. NULL when
 * not even those are known.
 */
const char *clr_method_name(struct clr *clr, uint64_t method);
/* Post, or NULL. */
const char *clr_method_simple_name(struct clr *clr, uint64_t address);
/* The module that defines the method, or NULL. */
struct module *clr_method_module(struct clr *clr, uint64_t address);
/* System.Collections.Generic.List`1, or NULL. Each call makes a new string. */
const char *clr_definition_name(struct clr *clr, uint64_t method_table);
/* The same for the type of a method, where that type need not have a MethodTable. NULL for CoreCLR. */
const char *clr_method_owner_name(struct clr *clr, uint64_t method);
