#include "clr/types/module.h"

#include "base/budgets.h"
#include "clr/types/edited_metadata.h"
#include "metadata/pdb.h"

enum {
    LAYOUT_IS_MAPPED = 1,
    MAP_ENTRY_FLAGS = 7,
    MAX_ROW = 0xffffff,
    STREAM_BUFFER = 8, /* of a CGrowableStream, after its vtable */
    STREAM_SIZE = 16,
};

static const char *read_utf16_path(struct clr *clr, uint64_t address)
{
    uint16_t units[MAX_PATH_LENGTH];
    size_t length = 0;
    for (; address && length < COUNT_OF(units); length++) {
        if (!memory_readable(process_read(clr->process, address + 2 * length, &units[length], 2)))
            return NULL;
        if (!units[length])
            break;
    }
    if (!length || length == COUNT_OF(units))
        return NULL;
    struct text path = {0};
    text_append_utf16(&path, (struct bytes){(const uint8_t *)units, 2 * length});
    return text_finish(&path, &clr->arena);
}

/* The Module points to its name in the metadata. Another build of the assembly rarely has it at the same place. */
static bool name_is_in_place(const struct module *module, const char *name, struct bytes bytes, uint64_t address)
{
    uint64_t pointer = clr_read_or_zero(module->clr, module->address, Module_m_pSimpleName);
    return !name || pointer - module->base >= module->size ||
           pointer - address == (uint64_t)((const uint8_t *)name - bytes.data);
}

/* Whether this is the metadata that the runtime loaded: its row counts must match the sizes of the lookup maps. */
static bool metadata_fits(void *context, struct bytes bytes, uint64_t address)
{
    const struct module *module = context;
    struct metadata *metadata = metadata_open(bytes, NULL);
    if (!metadata)
        return false;
    const char *name = metadata_assembly_name(metadata);
    uint32_t types = module_map_rows(module->clr, module, Module_m_TypeDefToMethodTableMap);
    uint32_t methods = module_map_rows(module->clr, module, Module_m_MethodDefToDescMap);
    /* Read the name anew, since module->simple_name may be a guess from the name of the file. */
    const char *own_name = clr_utf8(module->clr, clr_read_or_zero(module->clr, module->address, Module_m_pSimpleName));
    bool fits = name_is_in_place(module, name, bytes, address) && (!name || !own_name || strcmp(name, own_name) == 0) &&
                (!types || types - metadata_row_count(metadata, TABLE_TYPE_DEF) <= 2) &&
                (!methods || methods == metadata_row_count(metadata, TABLE_METHOD_DEF) + 1);
    metadata_close(metadata);
    return fits;
}

static void read_image(struct clr *clr, struct module *module, uint64_t pe_image)
{
    uint64_t layout = clr_read_or_zero(clr, pe_image, PEImage_m_pLoadedLayout);
    if (!layout)
        layout = clr_read_or_zero(clr, pe_image, PEImage_m_pFlatLayout);
    module->base = clr_read_or_zero(clr, layout, PEImageLayout_m_base);
    module->size = clr_read_or_zero(clr, layout, PEImageLayout_m_size);
    module->path = read_utf16_path(clr, clr_read_or_zero(clr, pe_image, PEImage_m_path));
    /* Triage dumps blank the runtime's copy of the path. */
    const struct dump_mapping *mapping = dump_mapping_at(clr->process->dump, module->base);
    if ((!module->path || module->path[0] != '/') && mapping && ends_with(mapping->path, ".dll"))
        module->path = mapping->path;
    if (!module->base)
        return;
    struct pe_location location = {
        .base = module->base,
        .size = module->size,
        .mapped = clr_read_or_zero(clr, layout, PEImageLayout_m_flags) & LAYOUT_IS_MAPPED,
        .path = module->path,
        .name = module->simple_name,
        .metadata_fits = metadata_fits,
        .context = module,
    };
    module->image = pe_image_create(clr->process, &location);
}

/* A kernel core lacks the metadata that holds a module's name, so derive each missing name from the others. */
static void complete_names(struct clr *clr, struct module *module)
{
    if (module->path)
        module->file_name = path_name(module->path);
    if (!module->simple_name && module->file_name) {
        const char *dot = strrchr(module->file_name, '.');
        size_t length = dot ? (size_t)(dot - module->file_name) : strlen(module->file_name);
        module->simple_name = arena_format(&clr->arena, "%.*s", (int)length, module->file_name);
    }
    struct metadata *metadata = module->simple_name ? NULL : module_metadata(clr, module);
    if (metadata)
        module->simple_name = metadata_assembly_name(metadata);
    if (!module->file_name && module->simple_name)
        module->file_name = arena_format(&clr->arena, module->image ? "%s.dll" : "%s", module->simple_name);
}

static struct module *read_module(struct clr *clr, uint64_t address, bool listed)
{
    uint64_t assembly;
    if (address % 8 || !clr_read(clr, address, Module_m_pPEAssembly, &assembly) || !assembly)
        return NULL;
    struct module *module = arena_new(&clr->arena, struct module);
    *module = (struct module){.address = address, .listed = listed, .clr = clr, .next = clr->modules->first_read};
    module->simple_name = clr_utf8(clr, clr_read_or_zero(clr, address, Module_m_pSimpleName));
    read_image(clr, module, clr_read_or_zero(clr, assembly, PEAssembly_m_PEImage));
    complete_names(clr, module);
    clr->modules->first_read = module;
    return module;
}

uint64_t module_of_list_element(struct clr *clr, uint64_t element)
{
    if (clr_has(clr, DomainAssembly_m_pModule))
        return clr_read_or_zero(clr, element, DomainAssembly_m_pModule);
    return clr_read_or_zero(clr, clr_read_or_zero(clr, element, DomainAssembly_m_pAssembly), Assembly_m_pModule);
}

const struct module_list *clr_modules(struct clr *clr)
{
    if (clr->modules)
        return clr->modules;
    clr->modules = arena_new(&clr->arena, struct module_list);
    uint64_t domain = clr_global_or_zero(clr, global_m_pTheAppDomain);
    uint64_t list =
        domain && clr_has(clr, AppDomain_m_Assemblies) ? domain + clr_value_or_zero(clr, AppDomain_m_Assemblies) : 0;
    uint64_t left = clr_read_or_zero(clr, list, ArrayListBase_m_count);
    if (left > MAX_MODULES) {
        left = MAX_MODULES;
        clr->process->limit_met = "the runtime counts too many modules, and not all were read";
    }
    clr->modules->items = arena_allocate(&clr->arena, left, sizeof(struct module *));
    uint64_t block = list + clr_value_or_zero(clr, ArrayListBase_m_firstBlock);
    for (uint64_t size; left && (size = clr_read_or_zero(clr, block, ArrayListBlock_m_blockSize)) != 0;) {
        for (uint64_t i = 0; i < size && left; i++, left--) {
            uint64_t element = clr_pointer_or_zero(clr, block + clr_value_or_zero(clr, ArrayListBlock_m_array) + 8 * i);
            uint64_t address = module_of_list_element(clr, element);
            struct module *module = map_has(&clr->module_at, address) ? NULL : read_module(clr, address, true);
            if (module) {
                map_put(&clr->module_at, address, module);
                clr->modules->items[clr->modules->count++] = module;
            }
        }
        block = clr_read_or_zero(clr, block, ArrayListBlock_m_next);
    }
    return clr->modules;
}

/* Accepts modules that the AppDomain does not list: they may be unloading, or the list may be damaged or absent. */
static bool looks_like_a_module(struct clr *clr, uint64_t address)
{
    uint64_t vtable = clr_pointer_or_zero(clr, address);
    return vtable >= clr->image->start && vtable < clr->image->end && clr->module_at.count < MAX_MODULES;
}

struct module *clr_module_at(struct clr *clr, uint64_t address)
{
    clr_modules(clr);
    if (!map_has(&clr->module_at, address) && looks_like_a_module(clr, address))
        map_put(&clr->module_at, address, read_module(clr, address, false));
    return map_get(&clr->module_at, address);
}

struct module *clr_composite_image(struct clr *clr, uint64_t base, uint64_t size)
{
    clr_modules(clr);
    struct module *module = map_get(&clr->composite_at, base);
    if (module || clr->composite_at.count >= MAX_MODULES)
        return module;
    module = arena_new(&clr->arena, struct module);
    *module = (struct module){.base = base, .size = size, .clr = clr, .next = clr->modules->first_read};
    module->image = pe_image_create(clr->process, &(struct pe_location){.base = base, .size = size, .mapped = true});
    module->path = pe_image_path(module->image);
    module->file_name = module->path ? path_name(module->path) : NULL;
    map_put(&clr->composite_at, base, module);
    return clr->modules->first_read = module;
}

static struct bytes dynamic_metadata(struct clr *clr, const struct module *module)
{
    uint64_t buffer = clr_read_or_zero(clr, module->address, Module_m_pDynamicMetadata);
    struct bytes view = process_view(clr->process, buffer + clr_value_or_zero(clr, DynamicMetadata_Data));
    return buffer ? bytes_slice(view, 0, clr_read_or_zero(clr, buffer, DynamicMetadata_Size)) : (struct bytes){0};
}

struct metadata *module_metadata(struct clr *clr, struct module *module)
{
    if (!module)
        return NULL;
    if (!module->metadata_tried) {
        module->metadata_tried = true;
        struct bytes bytes = module->image ? pe_image_metadata(module->image) : dynamic_metadata(clr, module);
        if (!bytes.data && !module->image)
            bytes = read_edited_metadata(clr, module);
        module->metadata = bytes.data ? metadata_open(bytes, NULL) : NULL;
    }
    return module->metadata;
}

static struct metadata *edited_metadata(struct clr *clr, struct module *module)
{
    if (!module->edited_metadata_tried) {
        module->edited_metadata_tried = true;
        module->edited_metadata = metadata_open(read_edited_metadata(clr, module), NULL);
    }
    return module->edited_metadata;
}

struct metadata *module_metadata_with_row(struct clr *clr, struct module *module, enum metadata_table table,
                                          uint32_t row)
{
    struct metadata *loaded = module_metadata(clr, module);
    if (!loaded || row <= metadata_row_count(loaded, table))
        return loaded;
    return edited_metadata(clr, module) ? module->edited_metadata : loaded;
}

bool module_method_is_rewritten(struct clr *clr, struct module *module, uint32_t row)
{
    struct method_definition loaded, edited;
    return edited_metadata(clr, module) && module_metadata(clr, module) &&
           metadata_method(module->metadata, row, &loaded) && metadata_method(module->edited_metadata, row, &edited) &&
           edited.rva != loaded.rva;
}

/* The stream's member lies before the lookup maps, and is known by the signature of what it holds. */
struct bytes module_symbols_in_memory(struct clr *clr, const struct module *module)
{
    uint64_t end = clr_value_or_zero(clr, Module_m_TypeDefToMethodTableMap), buffer;
    for (uint64_t offset = 0; offset < end && offset < MAX_LIST_LENGTH; offset += 8) {
        uint64_t stream = clr_pointer_or_zero(clr, module->address + offset);
        uint32_t size;
        if (process_image_at(clr->process, clr_pointer_or_zero(clr, stream)) != clr->image ||
            !process_read_u64(clr->process, stream + STREAM_BUFFER, &buffer) ||
            !process_read_u32(clr->process, stream + STREAM_SIZE, &size))
            continue;
        struct bytes view = process_view(clr->process, buffer);
        if (bytes_start_with(view, "BSJB", 4))
            return size < view.size ? bytes_slice(view, 0, size) : view;
    }
    return (struct bytes){0};
}

void modules_close(struct clr *clr)
{
    for (struct module *module = clr->modules ? clr->modules->first_read : NULL; module; module = module->next) {
        if (module->metadata)
            metadata_close(module->metadata);
        metadata_close(module->edited_metadata);
        pdb_close(module->pdb);
        if (module->image)
            pe_image_destroy(module->image);
    }
}

uint64_t module_map_slot(struct clr *clr, const struct module *module, enum layout_key map, uint32_t row)
{
    uint64_t block = clr_has(clr, map) ? module->address + clr_value_or_zero(clr, map) : 0;
    for (unsigned length = 0; block && length < MAX_LIST_LENGTH; length++) {
        uint64_t count = clr_read_or_zero(clr, block, LookupMapBase_dwCount);
        if (row < count)
            return clr_read_or_zero(clr, block, LookupMapBase_pTable) + 8 * (uint64_t)row;
        row -= (uint32_t)count;
        block = clr_read_or_zero(clr, block, LookupMapBase_pNext);
    }
    return 0;
}

uint64_t module_map_entry(struct clr *clr, const struct module *module, enum layout_key map, uint32_t row)
{
    return clr_pointer_or_zero(clr, module_map_slot(clr, module, map, row)) & ~(uint64_t)MAP_ENTRY_FLAGS;
}

uint32_t module_map_rows(struct clr *clr, const struct module *module, enum layout_key map)
{
    uint64_t rows = 0;
    uint64_t block = clr_has(clr, map) ? module->address + clr_value_or_zero(clr, map) : 0;
    for (unsigned length = 0; block && length < MAX_LIST_LENGTH; length++) {
        rows += clr_read_or_zero(clr, block, LookupMapBase_dwCount);
        block = clr_read_or_zero(clr, block, LookupMapBase_pNext);
    }
    return rows <= MAX_ROW ? (uint32_t)rows : 0;
}
