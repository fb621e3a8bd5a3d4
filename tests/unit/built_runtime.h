/*
 * Builds the memory of a .NET process piece by piece, and opens it as a macOS kernel core. It shares no definition
 * with the analyzer's readers. Its modules have no metadata, so a release's types and methods are named by token.
 */
#pragma once

#include "core_builder.h"
#include "runtime_shape.h"

enum {
    MOST_BUILT_METHODS = 8,
    MOST_BUILT_THREADS = 8,
    BUILT_INT32 = 8, /* element types */
    BUILT_CLASS = 0x12,
};

enum built_area {
    AREA_TEXT, /* this and the next two are libcoreclr.dylib */
    AREA_DATA,
    AREA_SYMBOLS,
    AREA_SYSTEM, /* code of the C library */
    AREA_MALLOC,
    AREA_LOADER,
    AREA_CODE,
    AREA_STUBS,
    AREA_STUB_DATA,
    AREA_GC,
    AREA_STACKS,
    AREA_COUNT,
};

struct built_module {
    uint64_t address, type_map, method_map;
    unsigned type_rows, method_rows, field_rows; /* the last row in use */
};

struct built_method {
    uint64_t address, precode, code;
    uint64_t call; /* a return address in its code */
    unsigned row;
};

struct built_type {
    uint64_t table, ee_class, chunk, fields;
    unsigned row, field_count; /* with the inherited ones */
    struct built_method methods[MOST_BUILT_METHODS];
};

struct built_thread {
    uint64_t address, link, os_id, stack_base, stack_limit, allocation_context;
    unsigned id;
    struct built_registers registers;
};

struct built_runtime {
    struct runtime_shape shape;
    struct {
        uint64_t start, used;
        struct buffer bytes;
    } areas[AREA_COUNT];
    struct buffer symbols, symbol_names;
    unsigned function_count;
    uint64_t store, dispenser, domain, code_heap, gc_allocated, fixup_thunk;
    struct built_module core_library, application;
    struct built_type object, string, exception, object_array;
    uint64_t free_object;
    struct built_thread threads[MOST_BUILT_THREADS]; /* the main thread and the finalizer come first */
    unsigned thread_count;
    bool has_nano_region; /* that of macOS's allocator: 512 MiB below every stack */
    struct target *target;
};

/* A runtime that has started: a core library, the module Ledger, an empty heap and two threads. */
struct built_runtime *runtime_start(const struct runtime_shape *shape);
/* Saves its memory as it is now, and opens that. The target lives until the next call, or until runtime_free(). */
struct target *runtime_open(struct built_runtime *runtime);
void runtime_free(struct built_runtime *runtime);

/* Zeroed, and aligned to 8. */
uint64_t take_memory(struct built_runtime *runtime, enum built_area area, uint64_t size);
void poke_bytes(struct built_runtime *runtime, uint64_t address, const void *data, size_t size);
void poke(struct built_runtime *runtime, uint64_t address, uint64_t value, size_t size);
/* Does nothing when the offset is ABSENT. */
void set_member(struct built_runtime *runtime, uint64_t base, int offset, uint64_t value, size_t size);
uint64_t peek_word(struct built_runtime *runtime, uint64_t address);
uint64_t place_text(struct built_runtime *runtime, const char *text);
uint64_t global_at(const struct built_runtime *runtime, int index);
/* A function of libcoreclr that keeps a frame pointer. Gives a return address in it. */
uint64_t add_function(struct built_runtime *runtime, const char *symbol);

struct type_plan {
    const char *name;
    const struct built_type *parent;
    const char *methods[MOST_BUILT_METHODS];
    uint8_t fields[4];         /* element types, up to a 0; each takes eight bytes */
    uint32_t flags, base_size; /* a size of 0 is worked out from the fields */
};

struct built_type add_type(struct built_runtime *runtime, struct built_module *module, struct type_plan plan);
/* Gives the method code, and aims its precode there. */
void compile(struct built_runtime *runtime, struct built_method *method);
void aim_precode(struct built_runtime *runtime, const struct built_method *method, uint64_t target);

struct built_thread *add_thread_to_store(struct built_runtime *runtime);
/* The thread's innermost function calls another, and stops at that return address in it. */
void call(struct built_runtime *runtime, struct built_thread *thread, uint64_t return_address);
/* The same for a P/Invoke, which leaves an InlinedCallFrame. Gives the Frame's address. */
uint64_t call_native(struct built_runtime *runtime, struct built_thread *thread, uint64_t return_address);
/* The thread stops in that system call of macOS, in a stub of libsystem_kernel's form. */
void enter_kernel(struct built_runtime *runtime, struct built_thread *thread, unsigned number, uint64_t argument,
                  uint64_t timeout_seconds);

uint64_t new_object(struct built_runtime *runtime, const struct built_type *type);
uint64_t new_string(struct built_runtime *runtime, const char *text);
uint64_t new_array(struct built_runtime *runtime, uint32_t length);
uint64_t new_exception(struct built_runtime *runtime, const char *message, uint64_t inner, uint32_t hresult);
uint64_t new_handle(struct built_runtime *runtime, uint64_t object);
/* Hands the thread that much of the heap, which it has yet to fill. */
void reserve_for_thread(struct built_runtime *runtime, const struct built_thread *thread, uint64_t size);

/* The parts of runtime_start(). */
void start_code(struct built_runtime *runtime);
void start_types(struct built_runtime *runtime);
void start_heap(struct built_runtime *runtime);
void start_threads(struct built_runtime *runtime);
/* For add_type(). */
void add_precodes(struct built_runtime *runtime, struct built_type *type, unsigned count);
