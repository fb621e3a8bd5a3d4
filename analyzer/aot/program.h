/* What the files of aot/ share. The core holds the program's writable data; names come from the program's file. */
#pragma once

#include "clr/seam.h"
#include "layout/native_aot.h"
#include "metadata/native_format.h"

/* The sections of the program's module header. */
enum section_id {
    SECTION_STATICS = 201,
    SECTION_TYPE_MANAGER = 204,
    SECTION_FROZEN_OBJECTS = 206,
    SECTION_TYPE_MAP = 301,
    SECTION_REFLECTED_METHODS = 306,
    SECTION_REFERENCES = 308,
    SECTION_METADATA = 313,
    SECTION_STACK_TRACE = 327,
};

#define CORE_LIBRARY "System.Private.CoreLib"
#define FINALIZER_LOOP "FinalizerLoop"

struct section {
    uint64_t start, size;
};

struct program {
    struct clr *clr;
    const struct aot_release *release;
    struct aot_runtime runtime;
    uint64_t module_header, type_manager;
    struct section code; /* of all managed methods */
    struct native_metadata metadata;
    struct module whole;   /* stands for the assembly of code that has no name */
    struct map assemblies; /* by the hash of their names */

    /* Each of the rest belongs to one file. */
    struct type_map *type_map;
    struct method_map *method_map;
    struct map thread_objects;
    struct class_list *classes;
    struct map quick_fields;
    struct static_list *statics;
    struct crash_text *crash_text;
};

static inline struct program *program_of(const struct clr *clr)
{
    return clr->seam_state;
}

/* program.c */
struct section program_section(struct program *program, enum section_id id);
/* None without the program's file. */
struct bytes program_section_bytes(struct program *program, enum section_id id);
/* What the 32-bit relative pointer at `address` leads to, or 0. */
uint64_t program_follow(struct program *program, uint64_t address);
/* An entry of the table that hash tables refer to by index, or 0. */
uint64_t program_reference(struct program *program, struct section references, uint32_t index);
struct module *program_assembly_named(struct program *program, const char *name);
/* Or NULL. */
struct module *program_assembly_of(struct program *program, struct native_handle type);
uint64_t hash_of_name(const char *name);

/* types.c */
bool aot_method_table_read(struct clr *clr, uint64_t address, struct method_table *table);
enum validity aot_method_table_validity(struct clr *clr, uint64_t address);
struct type_arguments aot_method_table_arguments(struct clr *clr, const struct method_table *table);
uint64_t aot_type_argument(struct clr *clr, struct type_arguments arguments, uint64_t index);
enum element_type aot_type_element(struct clr *clr, uint64_t method_table);
/* The generic definition of an instantiation; any other type itself. */
uint64_t aot_type_definition(struct clr *clr, uint64_t method_table);
/* What follows the name of the type that a pointer type points to; NULL for any other type. */
const char *aot_pointer_suffix(struct clr *clr, uint64_t method_table);
/* The type of an object that holds the static fields of a class, or those of a thread. */
bool aot_is_statics_type(struct clr *clr, uint64_t method_table);

/* 0 when it cannot be found. */
uint64_t aot_string_type(struct program *program);

/* type_names.c */
struct mapped_type {
    uint64_t method_table;
    struct native_handle record;
};

typedef VECTOR(struct mapped_type) mapped_type_list;

/* Every type that has a record, sorted. */
const mapped_type_list *aot_mapped_types(struct program *program);
/* The record of the type's definition, or none. */
struct native_handle aot_type_record(struct program *program, uint64_t method_table);
bool aot_append_definition(struct clr *clr, uint64_t method_table, struct text *name);
struct module *aot_method_table_module(struct clr *clr, const struct method_table *table);
uint64_t aot_core_type(struct clr *clr, const char *full_name);
void aot_type_map_free(struct program *program);

/* methods.c */
/* False without the program's file, and after StackTraceSupport=false. */
bool has_trace_table(struct program *program);
/* Every method that has a name, sorted. */
const native_method_list *aot_methods(struct program *program);
const struct code *aot_code_at(struct clr *clr, uint64_t address);
bool aot_source_line(struct clr *clr, const struct code *code, uint64_t address, struct source_line *place);
bool aot_method_read(struct clr *clr, uint64_t address, struct method *method);
bool aot_append_method_name(struct clr *clr, uint64_t method, enum method_name_part part, struct text *name);
struct module *aot_method_module(struct clr *clr, uint64_t address);
void aot_method_map_free(struct program *program);

/* threads.c */
void aot_read_threads(struct clr *clr, struct thread_store *store);
uint64_t aot_thread_object(struct clr *clr, const struct clr_thread *thread);
uint64_t aot_thread_statics_slot(struct clr *clr, const struct clr_thread *thread);
uint64_t aot_hijacked_return(struct clr *clr, const struct clr_thread *thread, uint64_t slot);
runtime_frames aot_frame_chain(struct clr *clr, const struct clr_thread *thread);

/* exceptions.c */
void aot_read_stack_trace(struct clr *clr, struct exception *exception);
/* System.Exception, or 0. */
uint64_t aot_exception_type(struct program *program);

/* crash_text.c: the JSON that the runtime writes as it fails fast. It also has names, for want of the program's file.
 */
const struct death_note *aot_death_note(struct clr *clr);
/* These give NULL, or 0, when the text does not tell. */
const char *crash_text_version(struct program *program);
const char *crash_text_type_name(struct program *program, uint64_t method_table);
const char *crash_text_method_name(struct program *program, uint64_t method);
uint64_t crash_text_method_at(struct program *program, uint64_t address);
void crash_text_free(struct program *program);

/* fields.c */
const struct field_list *aot_fields(struct clr *clr, uint64_t method_table);
struct field *aot_field_named(struct clr *clr, uint64_t method_table, const char *name);
uint64_t aot_field_type(struct clr *clr, const struct field *field);

/* statics.c */
const struct type_list *aot_types(struct clr *clr);
struct static_bases aot_static_bases(struct clr *clr, uint64_t method_table);
/* The address of the only static field that holds an object of exactly that type, or 0. */
uint64_t aot_static_holding(struct clr *clr, const char *type_name);
/* The same among the statics of a thread, for a type or any that derives from it. */
uint64_t aot_thread_static_address(struct clr *clr, const struct field *field, const struct clr_thread *thread);

/* monitors.c */
bool aot_monitors(struct clr *clr, monitor_list *monitors);
