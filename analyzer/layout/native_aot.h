/* Finds a NativeAOT runtime in a process, and holds what differs between its releases. */
#pragma once

#include "layout/layout.h"

struct aot_release {
    unsigned major, header_version;

    /* Offsets in a Thread. */
    unsigned allocation_context, thread_flags, transition_frame, next_thread, exception_in_flight;

    /* Flags of a MethodTable. `optional_fields` is 0 where there are none. */
    uint32_t has_references, optional_fields;
    bool arity_in_flags; /* a generic definition has its count of parameters there, and not as its base size */

    unsigned handle_kind_bits;   /* in the metadata */
    bool marks_metadata_handles; /* in the reflection table, where other entries have a signature instead */
};

/* Where the runtime's debug header leads. */
struct aot_runtime {
    struct image *image;
    const struct aot_release *release; /* NULL when the header's version is unknown */
    uint64_t crash_text, instance, gc_variables, free_type;
};

/* False when no image holds a NativeAOT runtime. It needs no file. */
bool aot_runtime_find(struct process *process, struct aot_runtime *runtime);
/* What the shared readers need: the GC, which is CoreCLR's of that release, strings, arrays and exceptions. */
bool aot_layout(const struct aot_release *release, struct layout *layout, struct error *error);

/* A class of the framework, for programs without their symbol file. */
struct aot_known_class {
    unsigned first_major, last_major;
    const char *name; /* of a generic class, its definition's */
    uint32_t size;    /* with the MethodTable pointer of an object; 0 for a static class */
    bool is_struct;
    /*
     * The fields that the analyzer asks for, between spaces: NAME:KIND:OFFSET. KIND is `ref`, a primitive such
     * as `i4`, or the name of a struct in this table. A static is NAME:static:TYPE or NAME:thread-static:TYPE, and is
     * found by the type that it holds. With = before it, NAME is what CoreCLR calls the field with the same job.
     */
    const char *fields;
};

/* Or NULL. */
const struct aot_known_class *aot_known_class(const struct aot_release *release, const char *name);
