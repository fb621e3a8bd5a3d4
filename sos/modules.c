/* Modules, native images, the AppDomain and the runtime's version. */
#include <regex.h>

#include "clr/types/loader.h"
#include "clr/types/names.h"
#include "heap/gc_heap.h"
#include "image/symbols.h"
#include "sos/marks.h"
#include "sos/table.h"

static struct sos_value as_known_pointer(uint64_t value)
{
    return value ? as_upper_pointer(value) : as_name(NULL);
}

static struct sos_value as_assembly(struct sos *sos, const struct module *module)
{
    uint64_t assembly = module_details(sos->clr, module).assembly.value;
    return assembly ? as_pointer(assembly) : as_name(NULL);
}

static void print_type_map(struct sos *sos, const struct module *module, enum metadata_table table)
{
    bool defined = table == TABLE_TYPE_DEF;
    sos_literal(sos, defined ? "\nTypes defined in this module\n\n" : "\nTypes referenced in this module\n\n");
    sos_line(sos, "%16s %*s Name", "MT", defined ? 16 : 18, defined ? "TypeDef" : "TypeRef");
    sos_line(sos, "------------------------------------------------------------------------------");
    sos_begin_list(sos, defined ? "defined_types" : "referenced_types");
    uint32_t rows = module_token_rows(sos->clr, module, table);
    for (uint32_t row = 1; row < rows && !sos_stopped(sos); row++) {
        uint64_t address = module_loaded_token(sos->clr, module, make_token(table, row));
        if (!address)
            continue;
        bool wrong = method_table_validity(sos->clr, address) == INVALID;
        sos_begin_object(sos, NULL);
        sos_show(sos, "", "method_table", as_pointer(address));
        sos_show(sos, " 0x", "token", as_hex(make_token(table, row), 8));
        sos_field(sos, " ", "name",
                  marked(as_name(clr_type_name(sos->clr, address)), wrong ? "BAD: no MethodTable" : NULL));
        sos_end(sos);
    }
    sos_end(sos);
}

static void print_map(struct sos *sos, const char *label, const char *key, struct stored map)
{
    sos_field(sos, label, key, map.known ? as_upper_pointer(map.value) : as_name(NULL));
}

static void print_maps(struct sos *sos, const struct module_details *details)
{
    print_map(sos, "TypeDefToMethodTableMap: ", "type_def_map", details->type_defs);
    print_map(sos, "TypeRefToMethodTableMap: ", "type_ref_map", details->type_refs);
    print_map(sos, "MethodDefToDescMap:      ", "method_def_map", details->method_defs);
    print_map(sos, "FieldDefToDescMap:       ", "field_def_map", details->field_defs);
    print_map(sos, "MemberRefToDescMap:      ", "member_ref_map", details->member_refs);
    print_map(sos, "AssemblyReferencesMap:   ", "assembly_ref_map", details->assembly_refs);
}

/* NULL for a module that was loaded from memory, which has at most a name. */
static const char *path_on_disk(const struct module *module)
{
    return module->path && path_name(module->path) != module->path ? module->path : NULL;
}

static bool is_file_layout(const struct module *module)
{
    return module->image && !pe_image_is_mapped(module->image);
}

static bool dumpmodule(struct sos *sos)
{
    bool types = false;
    const struct sos_option options[] = {{"mt", .given = &types}};
    uint64_t address, metadata, metadata_size;
    if (!sos_parse_address(sos, options, COUNT_OF(options), &address))
        return false;
    const struct module *module = clr_module_at(sos->clr, address);
    if (!module || (!module->listed && !module->file_name))
        return fail_as_not(sos, address, "a Module");
    struct module_details details = module_details(sos->clr, module);
    const char *attributes =
        arena_format(&sos->arena, "%s%s%s", module->image ? "PEFile" : "Reflection IsDynamic",
                     path_on_disk(module) ? "" : " IsInMemory", is_file_layout(module) ? " IsFileLayout" : "");
    sos_field(sos, "Name: ", "name", as_name(module_path(module)));
    sos_field(sos, "Attributes:              ", "attributes", as_string(attributes));
    sos_field(sos, "Assembly:                ", "assembly", as_assembly(sos, module));
    sos_field(sos, "BaseAddress:             ", "base", as_upper_pointer(module->base));
    sos_field(sos, "LoaderHeap:              ", "loader_allocator", as_known_pointer(details.loader_allocator.value));
    print_maps(sos, &details);
    module_metadata_range(module, &metadata, &metadata_size);
    if (metadata) {
        sos_show(sos, "MetaData start address:  ", "metadata", as_upper_pointer(metadata));
        sos_show(sos, " (", "metadata_size", as_number(metadata_size));
        sos_line(sos, " bytes)");
    }
    if (types) {
        print_type_map(sos, module, TABLE_TYPE_DEF);
        print_type_map(sos, module, TABLE_TYPE_REF);
    }
    return true;
}

static void print_domain(struct sos *sos, const char *label, const char *key, uint64_t address, const char *name)
{
    struct domain_details details = domain_details(sos->clr);
    sos_line(sos, "--------------------------------------");
    sos_begin_object(sos, key);
    sos_field(sos, label, "address", as_pointer(address));
    sos_field(sos, "LowFrequencyHeap:   ", "low_frequency_heap", as_known_pointer(details.low_frequency_heap));
    sos_field(sos, "HighFrequencyHeap:  ", "high_frequency_heap", as_known_pointer(details.high_frequency_heap));
    sos_field(sos, "StubHeap:           ", "stub_heap", as_known_pointer(details.stub_heap));
    sos_field(sos, "Name:               ", "name", name ? as_string(name) : as_unknown("None"));
    sos_end(sos);
}

static bool dumpdomain(struct sos *sos)
{
    struct clr *clr = sos->clr;
    struct domain_details details = domain_details(clr);
    uint64_t domain = details.app_domain, system = details.system_domain, wanted = domain;
    if (!sos_parse(sos, NULL, 0, 0, 1) || (sos->operands.count && !sos_address(sos, sos->operands.items[0], &wanted)))
        return false;
    if (!wanted || (wanted != domain && wanted != system))
        return fail_as_not(sos, wanted, "a domain");
    if (system && (!sos->operands.count || wanted == system))
        print_domain(sos, "System Domain:      ", "system_domain", system, NULL);
    if (wanted != domain)
        return true;
    print_domain(sos, "Domain 1:           ", "domain", domain, clr_domain_name(clr, &sos->arena));
    sos_begin_list(sos, "assemblies");
    vector_each (entry, clr_modules(clr)) {
        const struct module *module = *entry;
        sos_begin_object(sos, NULL);
        sos_show(sos, "Assembly:           ", "address", as_assembly(sos, module));
        sos_show(sos, module->image ? " [" : " (Dynamic) [", "path", as_string(path_on_disk(module)));
        sos_show(sos, "]\n  Module\n  ", "module", as_pointer(module->address));
        sos_field(sos, "    ", "name", as_name(module_path(module)));
        sos_end_line(sos);
        sos_end(sos);
    }
    return true;
}

/* What modules and clrmodules list. */
struct listed_image {
    uint64_t start, size;
    const char *path;
    const struct module *module; /* NULL for a native image */
    struct image *image;         /* NULL for a managed module */
};

static const char *file_state_words(const struct process_file *file)
{
    static const char *const words[] = {
        [FILE_VERIFIED] = "verified",
        [FILE_UNVERIFIED] = "unverified",
        [FILE_MISSING] = "missing",
        [FILE_WRONG] = "of another build",
    };
    return file ? words[file->state] : "not needed";
}

static void print_image_details(struct sos *sos, const struct listed_image *listed)
{
    const struct module *module = listed->module;
    const struct process_file *file = listed->image   ? image_file_for_listing(sos->target->process, listed->image)
                                      : module->image ? pe_image_file(module->image)
                                                      : NULL;
    sos_field(sos, "", "path", as_name(listed->path));
    sos_field(sos, "    ImageBase:       ", "base", as_upper_pointer(listed->start));
    sos_field(sos, "    Size:            ", "size", upper_case(as_hex_id(listed->size, 8)));
    if (module) {
        uint64_t metadata, size;
        module_metadata_range(module, &metadata, &size);
        sos_field(sos, "    ModuleAddress:   ", "module", as_upper_pointer(module->address));
        sos_field(sos, "    AssemblyAddress: ", "assembly", upper_case(as_assembly(sos, module)));
        sos_field(sos, "    Layout:          ", "layout",
                  as_string(!module->image           ? "Dynamic"
                            : is_file_layout(module) ? "Flat"
                                                     : "Mapped"));
        sos_field(sos, "    MetadataAddress: ", "metadata", as_upper_pointer(metadata));
        sos_field(sos, "    MetadataSize:    ", "metadata_size", upper_case(as_hex_id(size, 16)));
    } else {
        sos_field(sos, "    BuildId:         ", "identity", as_name(listed->image->identity));
    }
    sos_show(sos, "    File:            ", "file_state", as_string(file_state_words(file)));
    sos_field(sos, file && file->found_path ? ", " : "", "file", as_string(file ? file->found_path : NULL));
}

static int compare_images(const void *left, const void *right)
{
    return compare_u64(((const struct listed_image *)left)->start, ((const struct listed_image *)right)->start);
}

static bool list_images(struct sos *sos, bool native)
{
    bool verbose = false, by_address = false;
    const char *pattern = "";
    uint64_t address = 0, total = 0;
    const struct sos_option options[] = {
        {"v verbose", .given = &verbose}, {"n name", .text = &pattern}, {"a address", &by_address, .hex = &address}};
    regex_t filter;
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0))
        return false;
    if (regcomp(&filter, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return sos_fail(sos, "'%s' is not a regular expression", pattern);
    VECTOR(struct listed_image) images = {0};
    const struct module_list *modules = sos->clr ? clr_modules(sos->clr) : &(struct module_list){0};
    vector_each (module, modules)
        if (!native || (*module)->base)
            vector_push(&images,
                        (struct listed_image){(*module)->base, (*module)->size, module_path(*module), *module, NULL});
    if (native) {
        vector_each (image, &sos->target->process->images)
            vector_push(&images, (struct listed_image){(*image)->start, (*image)->end - (*image)->start, (*image)->path,
                                                       NULL, *image});
        vector_sort(&images, compare_images);
    }
    sos_begin_list(sos, "modules");
    vector_each (image, &images) {
        if (regexec(&filter, path_name(image->path ? image->path : ""), 0, NULL, 0) != 0 ||
            (by_address && address - image->start >= image->size))
            continue;
        total += image->size;
        sos_begin_object(sos, NULL);
        if (verbose) {
            print_image_details(sos, image);
        } else {
            sos_show(sos, "", "base", as_upper_pointer(image->start));
            sos_show(sos, " ", "size", upper_case(as_hex_id(image->size, 8)));
            sos_field(sos, " ", "path", as_name(image->path));
        }
        sos_end(sos);
    }
    if (native)
        sos_line(sos, "Total image size: %" PRIu64, total);
    vector_free(&images);
    regfree(&filter);
    return true;
}

static bool clrmodules(struct sos *sos)
{
    return list_images(sos, false);
}

static bool modules(struct sos *sos)
{
    return list_images(sos, true);
}

static bool eeversion(struct sos *sos)
{
    if (!sos_parse(sos, NULL, 0, 0, 0))
        return false;
    const struct gc_heap *heap = heap_shape(sos->target->heap);
    const char *build = clr_file_version(sos->clr, &sos->arena);
    if (build) {
        sos_line(sos, "%.*s", (int)strcspn(build, " "), build);
        sos_line(sos, "%s", build);
    }
    sos_put(sos, "file_version", as_string(build));
    sos_put(sos, "server", heap->heap_count ? as_boolean(heap->server) : as_unknown(NULL));
    sos_put(sos, "heap_count", heap->heap_count ? as_number(heap->heap_count) : as_unknown(NULL));
    if (heap->heap_count && heap->server)
        sos_line(sos, "Server mode with %u gc heaps", heap->heap_count);
    else
        sos_line(sos, heap->heap_count ? "Workstation mode" : "The dump does not tell the GC's mode");
    sos_show(sos, ".NET ", "version", as_name(clr_version(sos->clr)));
    sos_show(sos, " ", "system", as_string(system_name(sos->target->process->system)));
    sos_show(sos, "-", "arch", as_string(sos->target->dump->arch->name));
    sos_field(sos, ", layout: ", "layout", as_string(layout_source_name(sos->clr->layout.source)));
    return true;
}

static const char LIST_USAGE[] = "[-v] [-name REGEX] [-address ADDRESS]";
static const char LIST_DETAILS[] = "-v        with details, and the file that rtdump uses for each\n"
                                   "-name     only those whose file name matches\n"
                                   "-address  only the one that holds the address";

static const struct sos_command COMMANDS[] = {
    {"dumpmodule", NULL, dumpmodule, "[-mt] MODULE", "Show a Module.",
     "-mt lists the loaded types that it defines and refers to. dumpdomain gives each Module's address.", false},
    {"dumpdomain", NULL, dumpdomain, "[DOMAIN]", "Show the AppDomain, with its assemblies and Modules.", NULL, false},
    {"clrmodules", "assemblies", clrmodules, LIST_USAGE, "List the managed modules.", LIST_DETAILS, false},
    {"modules", "lm", modules, LIST_USAGE, "List all images, native and managed, by address.", LIST_DETAILS, true},
    {"eeversion", NULL, eeversion, "", "Show the runtime's version and the GC's mode.", NULL, false},
};

const struct sos_group sos_module_commands = {"Types and code", COMMANDS, COUNT_OF(COMMANDS)};
