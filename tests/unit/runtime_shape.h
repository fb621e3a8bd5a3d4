/* Where a built runtime puts each member. The numbers are written out here, and not taken from the analyzer's layouts.
 */
#pragma once

#include <stdbool.h>

enum {
    ABSENT = -1,
};

struct runtime_shape {
    unsigned major;
    bool has_symbols; /* of its globals; g_dacTable is always exported */
    struct {
        int lock_owner, list, holder;
    } store;
    int id_table; /* in the dispenser of managed ids */
    struct {
        int state, id, allocation_context, locals, link, stack_base, os_id, last_thrown;
    } thread;
    int call_site;                 /* the first of an InlinedCallFrame's three saved registers */
    int assembly_list, file_image; /* in the AppDomain, and in a module's file */
    int listed_module;             /* in an element of that list; ABSENT when the element leads to an Assembly */
    struct {
        int name, file, type_map, method_map;
    } module;
    struct {
        int debug_name, parent, module, ee_class, size, row_shift;
    } table;
    struct {
        int debug_name, table, fields, chunks, element_type, field_counts;
    } ee_class;
    int field_size;
    struct {
        int debug_names, token, code_data, size, remainder_bits, stable_precode_flags;
    } method;
    int stub_page; /* ABSENT where precodes are patched in place */
    struct {
        int flags, code_heap, next; /* `next` is ABSENT where a map has replaced the list */
    } range;
    int sync_table_end; /* in the SyncBlockCache */
    int hresult;
    /* Indices in g_dacTable. */
    struct {
        int code_ranges, store, finalizer, heap_type, gc, domain, dispenser, object, string, exception, free_object;
        int sync_table, sync_cache;
        int call_frame; /* of InlinedCallFrame's vtable, from the end; ABSENT where Frames have none */
    } global;
};

/* Release builds on linux-x64. */
extern const struct runtime_shape NET_5, NET_8, NET_10;

/* These two differ from .NET 5 also in their GC and their methods, which the builder does not follow. */
struct runtime_shape net_3_threads_and_modules(void);
struct runtime_shape net_6_threads_and_modules(void);

/* macOS has larger locks. */
struct runtime_shape on_macos(struct runtime_shape shape);
/* Adds debug members where a checked build of .NET Core 3.1 has them. */
struct runtime_shape as_checked_build(struct runtime_shape shape);
