#include "aot/aot.h"

#include "aot/classes.h"
#include "aot/program.h"
#include "base/budgets.h"
#include "image/symbols.h"

enum {
    INSTANCE_CODE_START = 32,
    INSTANCE_CODE_SIZE = 40,
    INSTANCE_TYPE_MANAGERS = 48,
    LINK_TYPE_MANAGER = 8,
    MANAGER_MODULE_HEADER = 8,
    MODULE_HEADER_MAGIC = 0x00525452, /* RTR */
};

static void close_program(struct clr *clr)
{
    struct program *program = program_of(clr);
    aot_type_map_free(program);
    aot_method_map_free(program);
    aot_classes_free(program);
    crash_text_free(program);
    struct map *maps[] = {&program->assemblies, &program->thread_objects, &program->quick_fields};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
}

static struct clr *open_again(struct process *process)
{
    struct image *image;
    struct error error;
    return aot_open(process, &image, &error);
}

static const struct seam NATIVE_AOT = {
    .name = "NativeAOT",
    .open_again = open_again,
    .close = close_program,
    .death_note = aot_death_note,
    .read_threads = aot_read_threads,
    .thread_object = aot_thread_object,
    .thread_statics_slot = aot_thread_statics_slot,
    .hijacked_return = aot_hijacked_return,
    .frame_chain = aot_frame_chain,
    .method_table_read = aot_method_table_read,
    .method_table_validity = aot_method_table_validity,
    .method_table_module = aot_method_table_module,
    .method_table_arguments = aot_method_table_arguments,
    .type_argument = aot_type_argument,
    .append_definition = aot_append_definition,
    .type_element = aot_type_element,
    .core_type = aot_core_type,
    .types = aot_types,
    .fields = aot_fields,
    .field_named = aot_field_named,
    .field_type = aot_field_type,
    .static_bases = aot_static_bases,
    .thread_static_address = aot_thread_static_address,
    .read_stack_trace = aot_read_stack_trace,
    .monitors = aot_monitors,
    .code_at = aot_code_at,
    .source_line = aot_source_line,
    .method_read = aot_method_read,
    .append_method_name = aot_append_method_name,
    .method_module = aot_method_module,
};

/* The runtime's instance knows the range of managed code, and lists the one module that the compiler made. */
static void read_instance(struct program *program)
{
    struct clr *clr = program->clr;
    uint64_t instance = program->runtime.instance;
    program->code = (struct section){clr_pointer_or_zero(clr, instance + INSTANCE_CODE_START),
                                     (uint32_t)clr_pointer_or_zero(clr, instance + INSTANCE_CODE_SIZE)};
    if (program->code.start < clr->image->start || program->code.start >= clr->image->end ||
        program->code.size > clr->image->end - program->code.start)
        program->code = (struct section){0};
    uint64_t link = clr_pointer_or_zero(clr, instance + INSTANCE_TYPE_MANAGERS);
    uint64_t manager = link ? clr_pointer_or_zero(clr, link + LINK_TYPE_MANAGER) : 0;
    uint64_t header = manager ? clr_pointer_or_zero(clr, manager + MANAGER_MODULE_HEADER) : 0;
    if ((uint32_t)clr_pointer_or_zero(clr, header) == MODULE_HEADER_MAGIC)
        program->module_header = header;
    program->type_manager = program_section(program, SECTION_TYPE_MANAGER).start;
    program->metadata =
        (struct native_metadata){program_section_bytes(program, SECTION_METADATA), program->release->handle_kind_bits};
}

/* The native part of the runtime holds its version as a string of its own, such as "10.0.12". */
static const char *version_in_file(struct program *program)
{
    struct clr *clr = program->clr;
    struct section metadata = program_section(program, SECTION_METADATA);
    struct bytes rest = bytes_from(image_file_view(clr->process, clr->image, metadata.start), metadata.size);
    const char *prefix = arena_format(&clr->arena, "%u.0.", program->release->major), *version = NULL;
    for (struct bytes found; (found = bytes_find(rest, prefix)).size; rest = bytes_from(found, 1)) {
        const char *text = bytes_string(found, 0);
        const char *patch = text ? text + strlen(prefix) : "";
        if (found.data > rest.data && !found.data[-1] && *patch && !patch[strspn(patch, "0123456789")]) {
            if (version && strcmp(version, text) != 0)
                return NULL;
            version = text;
        }
    }
    return version;
}

static void find_core_types(struct program *program)
{
    struct clr *clr = program->clr;
    struct map *globals = &clr->found_globals;
    map_put_address(globals, global_g_gcDacGlobals, program->runtime.gc_variables);
    map_put_address(globals, global_g_pFreeObjectMethodTable, program->runtime.free_type);
    uint64_t string = aot_string_type(program);
    struct method_table table;
    map_put_address(globals, global_g_pStringClass, string);
    map_put_address(globals, global_g_pObjectClass, method_table_read(clr, string, &table) ? table.parent : 0);
    map_put_address(globals, global_g_pExceptionClass, aot_exception_type(program));
}

struct clr *aot_open(struct process *process, struct image **image, struct error *error)
{
    struct aot_runtime runtime;
    struct layout layout;
    if (!aot_runtime_find(process, &runtime))
        return NULL;
    *image = runtime.image;
    if (!runtime.release || process->arch->id != ARCH_X64 || runtime.image->kind != IMAGE_ELF) {
        fail(error, "NativeAOT is read only for .NET 8 to 10 on linux-x64");
        return NULL;
    }
    if (!aot_layout(runtime.release, &layout, error))
        return NULL;
    struct clr *clr = clr_create(process, runtime.image, &layout);
    struct program *program = arena_new(&clr->arena, struct program);
    clr->seam = &NATIVE_AOT;
    clr->seam_state = program;
    *program = (struct program){
        .clr = clr,
        .release = runtime.release,
        .runtime = runtime,
        .classes = arena_new(&clr->arena, struct class_list),
        .whole =
            {
                .path = runtime.image->path,
                .file_name = runtime.image->name,
                .base = runtime.image->start,
                .size = runtime.image->end - runtime.image->start,
                .clr = clr,
                .metadata_tried = true,
                .pdb_tried = true,
            },
    };
    read_instance(program);
    find_core_types(program);
    if (program->metadata.records.size && !has_trace_table(program) && !process->limit_met)
        process->limit_met = "the program was built without the names of its methods, so its waits are not read";
    clr->dump_kind_known = true; /* createdump writes only full dumps of such a program */
    clr->version = crash_text_version(program);
    clr->version = clr->version ? clr->version : version_in_file(program);
    return clr;
}
