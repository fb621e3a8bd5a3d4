/* libdwarf itself, old or new, for the files that call it. */
#pragma once

#include <dwarf.h>
#include <libdwarf.h>

#include "image/dwarf.h"

#ifdef DW_LIBDWARF_VERSION /* 0.9 and later */
typedef Dwarf_Obj_Access_Interface_a access_interface;
typedef Dwarf_Obj_Access_Methods_a access_methods;
typedef Dwarf_Obj_Access_Section_a access_section;
typedef Dwarf_Unsigned section_number;
typedef Dwarf_Small byte_order;
#define METHOD(name) om_##name
#define SECTION_FIELD(name) as_##name
#define INTERFACE_FIELD(name) ai_##name
#define BYTE_ORDER_LITTLE DW_END_little
#define RULE_OFFSET(entry) ((uint64_t)(entry)->dw_offset)
#define RULE_BLOCK(entry) ((struct bytes){(entry)->dw_block.bl_data, (entry)->dw_block.bl_len})
#define finish_object(debug) dwarf_object_finish(debug)
#define release_frames dwarf_dealloc_fde_cie_list
#else
typedef Dwarf_Obj_Access_Interface access_interface;
typedef Dwarf_Obj_Access_Methods access_methods;
typedef Dwarf_Obj_Access_Section access_section;
typedef Dwarf_Half section_number;
typedef Dwarf_Endianness byte_order;
#define METHOD(name) name
#define SECTION_FIELD(name) name
#define INTERFACE_FIELD(name) name
#define BYTE_ORDER_LITTLE DW_OBJECT_LSB
#define RULE_OFFSET(entry) ((entry)->dw_offset_or_block_len)
#define RULE_BLOCK(entry) ((struct bytes){(entry)->dw_block_ptr, (entry)->dw_offset_or_block_len})
#define finish_object(debug) dwarf_object_finish(debug, NULL)
#define release_frames dwarf_fde_cie_list_dealloc
#endif

/* Sections in memory, shown to libdwarf as an object file whose section 0 is empty. */
struct dwarf_object {
    struct arena *arena;
    struct debug_section *sections;
    size_t count;
    access_interface interface;
    Dwarf_Debug debug;
};

/* Release it with finish_object(object->debug). */
bool dwarf_object_open(struct dwarf_object *object);
struct bytes dwarf_object_section(struct dwarf_object *object, const char *name);
/* The root entry of the unit whose header lies at that offset, or NULL. */
Dwarf_Die dwarf_object_unit(struct dwarf_object *object, uint64_t unit);
