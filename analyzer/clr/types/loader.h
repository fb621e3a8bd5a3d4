/* Around the modules: the AppDomain, assemblies' load contexts, and finding a module by its name. */
#pragma once

#include "clr/types/module.h"

/* Or NULL. */
const char *clr_domain_name(struct clr *clr, struct arena *arena);
/* The allocator of everything that is never unloaded, or 0. */
uint64_t clr_global_loader_allocator(struct clr *clr);
/* That of a collectible module differs from the global one. 0 when it is unknown. */
uint64_t module_loader_allocator(struct clr *clr, const struct module *module);
/* False when it cannot be told. `object` is 0 for the default context until managed code asks for it. */
bool module_load_context(struct clr *clr, const struct module *module, uint64_t *object);
/* Where its metadata lies in the process; zeros when unknown. */
void module_metadata_range(const struct module *module, uint64_t *address, uint64_t *size);
/* By its path, its file name or its simple name, in any case. "*" names all. */
bool module_has_name(const struct module *module, const char *name);
/* The library's own "8.0.1124.51707 @Commit: ...", or NULL. */
const char *clr_file_version(struct clr *clr, struct arena *arena);
