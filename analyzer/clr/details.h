/* The members of types, chunks, modules, domains and the thread store that only front ends show, as plain records. */
#pragma once

#include "clr/types/method.h"

/* A member of one of the runtime's structures. `value` is 0 unless it is known. */
struct stored {
    uint64_t address, value;
    bool known; /* the layout has the member, and the dump has its memory */
};

struct stored clr_stored(struct clr *clr, uint64_t base, enum layout_key member);

struct type_details {
    struct stored parent, class_link, module, base_size, virtual_count, interface_count;
    struct stored attributes, first_chunk; /* of its EEClass */
    bool is_string, is_free_space;
};

struct type_details type_details(struct clr *clr, const struct method_table *table);
/* The MethodTable that an EEClass points back to. */
struct stored class_method_table(struct clr *clr, uint64_t ee_class);

struct chunk_details {
    struct stored method_table, next, size, count, flags_and_token_range;
};

struct chunk_details chunk_details(struct clr *clr, uint64_t chunk);

struct module_details {
    struct stored assembly, loader_allocator;
    /* The first block of each lookup map. */
    struct stored type_defs, type_refs, method_defs, field_defs, member_refs, assembly_refs;
};

struct module_details module_details(struct clr *clr, const struct module *module);
/* The MethodTable or MethodDesc that the module has loaded for a TypeDef, TypeRef or MethodDef token; else 0. */
uint64_t module_loaded_token(struct clr *clr, const struct module *module, uint32_t token);
/* The length of the module's lookup map for one of those three tables. */
uint32_t module_token_rows(struct clr *clr, const struct module *module, enum metadata_table table);

/* Each is 0 when it is unknown. */
struct domain_details {
    uint64_t app_domain, system_domain;
    uint64_t low_frequency_heap, high_frequency_heap, stub_heap;
};

struct domain_details domain_details(struct clr *clr);

struct thread_store_details {
    struct stored unstarted, background, pending, dead; /* counts of Threads */
    struct stored first_link, holder;
};

struct thread_store_details thread_store_details(struct clr *clr, uint64_t store);
/* A Thread's link to the next one in the store's list. */
struct stored thread_link(struct clr *clr, uint64_t thread);
