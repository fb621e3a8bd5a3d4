/*
 * The seam between CoreCLR and a second runtime. The readers in clr/ are what every later layer calls. They read
 * CoreCLR themselves, unless the clr has this table: then they pass the question on. So no caller asks which runtime
 * it has. The second runtime's layout lacks CoreCLR's own members, so a reader without an entry here finds nothing.
 */
#pragma once

#include "clr/code/code_map.h"
#include "clr/code/source_line.h"
#include "clr/death_note.h"
#include "clr/objects/field.h"
#include "clr/objects/monitor.h"
#include "clr/objects/statics.h"
#include "clr/threads/frame_chain.h"
#include "clr/types/method.h"
#include "clr/types/types.h"

enum method_name_part {
    METHOD_FULL_NAME,
    METHOD_SIMPLE_NAME,
    METHOD_OWNER_NAME,
};

/* Each entry answers for the reader of the same name, unless it says more. */
struct seam {
    const char *name; /* NativeAOT */
    struct clr *(*open_again)(struct process *process);
    void (*close)(struct clr *clr);
    const struct death_note *(*death_note)(struct clr *clr);

    void (*read_threads)(struct clr *clr, struct thread_store *store);
    uint64_t (*thread_object)(struct clr *clr, const struct clr_thread *thread);
    uint64_t (*thread_statics_slot)(struct clr *clr, const struct clr_thread *thread);
    uint64_t (*hijacked_return)(struct clr *clr, const struct clr_thread *thread, uint64_t slot);
    runtime_frames (*frame_chain)(struct clr *clr, const struct clr_thread *thread);

    /* It gives CoreCLR's flags. */
    bool (*method_table_read)(struct clr *clr, uint64_t address, struct method_table *table);
    enum validity (*method_table_validity)(struct clr *clr, uint64_t address);
    struct module *(*method_table_module)(struct clr *clr, const struct method_table *table);
    struct type_arguments (*method_table_arguments)(struct clr *clr, const struct method_table *table);
    uint64_t (*type_argument)(struct clr *clr, struct type_arguments arguments, uint64_t index);
    /* The full name, without type arguments. */
    bool (*append_definition)(struct clr *clr, uint64_t method_table, struct text *name);
    enum element_type (*type_element)(struct clr *clr, uint64_t method_table);
    uint64_t (*core_type)(struct clr *clr, const char *full_name);
    const struct type_list *(*types)(struct clr *clr);

    const struct field_list *(*fields)(struct clr *clr, uint64_t method_table);
    struct field *(*field_named)(struct clr *clr, uint64_t method_table, const char *name);
    uint64_t (*field_type)(struct clr *clr, const struct field *field);
    struct static_bases (*static_bases)(struct clr *clr, uint64_t method_table);
    uint64_t (*thread_static_address)(struct clr *clr, const struct field *field, const struct clr_thread *thread);
    void (*read_stack_trace)(struct clr *clr, struct exception *exception);
    bool (*monitors)(struct clr *clr, monitor_list *monitors);

    /* A method is known by the address of its code. */
    const struct code *(*code_at)(struct clr *clr, uint64_t address);
    bool (*source_line)(struct clr *clr, const struct code *code, uint64_t address, struct source_line *place);
    bool (*method_read)(struct clr *clr, uint64_t address, struct method *method);
    bool (*append_method_name)(struct clr *clr, uint64_t method, enum method_name_part part, struct text *name);
    struct module *(*method_module)(struct clr *clr, uint64_t method);
};
