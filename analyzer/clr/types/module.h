/* Loaded modules: their names, images, metadata and tables of loaded types. */
#pragma once

#include "clr/clr.h"
#include "image/pe.h"
#include "metadata/metadata.h"

struct module {
    uint64_t address;
    const char *simple_name; /* System.Private.CoreLib, or NULL */
    const char *path;        /* NULL when it was not loaded from a file of its own */
    const char *file_name;   /* System.Private.CoreLib.dll, or NULL */
    uint64_t base, size;
    struct pe_image *image; /* NULL for a dynamic module */
    bool listed;            /* by the AppDomain */

    struct clr *clr;
    struct metadata *metadata;
    struct metadata *edited_metadata;
    struct pdb *pdb;
    bool metadata_tried, edited_metadata_tried, pdb_tried;
    struct module *next;
};

struct module_list {
    struct module **items;
    size_t count;
    struct module *first_read; /* every module that was read, listed or not */
};

const struct module_list *clr_modules(struct clr *clr);
/* NULL when no Module lies there. */
struct module *clr_module_at(struct clr *clr, uint64_t address);
/* An image with the ReadyToRun code of several assemblies. It is no Module, so its address is 0. May give NULL. */
struct module *clr_composite_image(struct clr *clr, uint64_t base, uint64_t size);
/* NULL when neither the dump nor a file has it. `module` may be NULL. */
struct metadata *module_metadata(struct clr *clr, struct module *module);
/* The same, or for a row that hot reload has added, the copy that the runtime edits. */
struct metadata *module_metadata_with_row(struct clr *clr, struct module *module, enum metadata_table table,
                                          uint32_t row);
/* Whether hot reload has given the method another body, which its PDB does not describe. */
bool module_method_is_rewritten(struct clr *clr, struct module *module, uint32_t row);
/* The portable PDB that was given to the runtime with an assembly's bytes, or none. */
struct bytes module_symbols_in_memory(struct clr *clr, const struct module *module);
/* The Module of an element of the AppDomain's list. */
uint64_t module_of_list_element(struct clr *clr, uint64_t element);
void modules_close(struct clr *clr);

/* `map` is a member such as Module_m_TypeDefToMethodTableMap. The entry's address, or 0. */
uint64_t module_map_slot(struct clr *clr, const struct module *module, enum layout_key map, uint32_t row);
/* The entry without its flags, or 0. */
uint64_t module_map_entry(struct clr *clr, const struct module *module, enum layout_key map, uint32_t row);
uint32_t module_map_rows(struct clr *clr, const struct module *module, enum layout_key map);
