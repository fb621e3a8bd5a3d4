/* The core library's Module leads to a file of that name, and the domain's list starts with it. */
#include "base/budgets.h"
#include "base/text.h"
#include "image/pe.h"
#include "layout/calibrate/probe.h"
#include "metadata/metadata.h"

enum {
    MODULE_REACH = 4096,
    DOMAIN_REACH = 8192,
    FILE_REACH = 128,
    IMAGE_REACH = 256,
    PATH_REACH = 32,
    /* struct ArrayListBase, whose first block has room for five */
    LIST_BLOCK = 8,
    BLOCK_SIZE = 8,
    BLOCK_ARRAY = 16,
    FIRST_BLOCK_SIZE = 5,
    HASH_BUCKETS = 16,
    BUCKETS_SAMPLED = 256,
    VALUES_SAMPLED = 8,
    LAYOUT_IS_MAPPED = 1,
    ASSEMBLY_MAJOR_VERSION = 1, /* a column */
};

static const char CORE_LIBRARY[] = "System.Private.CoreLib", CORE_FILE[] = "System.Private.CoreLib.dll";

static bool is_core_library_path(const struct calibration *state, uint64_t address, struct text *path)
{
    struct bytes view = dump_view(state->process->dump, address);
    size_t size = 0;
    while (size < MAX_PATH_LENGTH && bytes_u16(view, size))
        size += 2;
    text_truncate(path, 0);
    if (size >= 2 * strlen(CORE_FILE))
        text_append_utf16(path, bytes_slice(view, 0, size));
    return ends_with(text_string(path), CORE_FILE);
}

static bool is_core_library_file(struct calibration *state, uint64_t file, struct text *path)
{
    for (uint64_t inner = 0; is_pointer(state, file) && inner < FILE_REACH; inner += 8) {
        uint64_t image = word_at(state, file + inner);
        for (uint64_t offset = 0; is_pointer(state, image) && offset < PATH_REACH; offset += 8) {
            if (is_core_library_path(state, word_at(state, image + offset), path)) {
                layout_set(state->found, PEAssembly_m_PEImage, inner);
                layout_set(state->found, PEImage_m_path, offset);
                return true;
            }
        }
    }
    return false;
}

static bool find_file(struct calibration *state, struct text *path)
{
    for (uint64_t offset = 0; offset < offset_of(state, Module_m_TypeDefToMethodTableMap); offset += 8) {
        if (is_core_library_file(state, word_at(state, state->core_library + offset), path)) {
            layout_set(state->found, Module_m_pPEAssembly, offset);
            return true;
        }
    }
    return false;
}

/* The name lies in the metadata, which a kernel core leaves in the assembly's file. */
static enum testimony holds_simple_name(const struct calibration *state, uint64_t module, uint64_t offset)
{
    uint64_t address = word_at(state, module + offset);
    const char *name = text_at(state, address);
    const struct dump_mapping *mapping = dump_mapping_at(state->process->dump, address);
    if (dump_status(state->process->dump, address) == MEMORY_PRESENT)
        return for_if(name && strcmp(name, CORE_LIBRARY) == 0);
    return for_if(mapping && address != mapping->start && ends_with(mapping->path, CORE_FILE));
}

static uint64_t module_of(const struct calibration *state, uint64_t element)
{
    return state->found->has[DomainAssembly_m_pModule]
               ? member_of(state, element, DomainAssembly_m_pModule)
               : member_of(state, member_of(state, element, DomainAssembly_m_pAssembly), Assembly_m_pModule);
}

/* Modules that have a file share their vtable. */
static enum testimony holds_module(const struct calibration *state, uint64_t holder, uint64_t offset)
{
    return for_if(word_at(state, word_at(state, holder + offset)) == word_at(state, state->core_library));
}

/* An element holds its Module, or starts with an Assembly that does. */
static bool is_list_of_assemblies(struct calibration *state, const address_list *elements)
{
    address_list assemblies = {0};
    vector_each (element, elements)
        vector_push(&assemblies, word_at(state, *element));
    layout_drop(state->found, DomainAssembly_m_pModule);
    if (!put_to_vote(state, DomainAssembly_m_pModule, elements, FILE_REACH / 2, holds_module) &&
        put_to_vote(state, Assembly_m_pModule, &assemblies, FILE_REACH / 2, holds_module))
        layout_set(state->found, DomainAssembly_m_pAssembly, 0);
    vector_free(&assemblies);
    if (module_of(state, elements->items[0]) == state->core_library)
        return true;
    layout_drop(state->found, Assembly_m_pModule);
    layout_drop(state->found, DomainAssembly_m_pAssembly);
    layout_drop(state->found, DomainAssembly_m_pModule);
    return false;
}

/* Leaves the list's first elements in `elements`. */
static bool find_list(struct calibration *state, uint64_t domain, address_list *elements)
{
    for (uint64_t offset = 0; is_pointer(state, domain) && offset < DOMAIN_REACH; offset += 8) {
        uint64_t block = domain + offset + LIST_BLOCK;
        if (number_at(state, block + BLOCK_SIZE, 4) != FIRST_BLOCK_SIZE)
            continue;
        elements->count = 0;
        for (uint64_t i = 0; i < FIRST_BLOCK_SIZE && i < number_at(state, domain + offset, 4); i++)
            vector_push(elements, word_at(state, block + BLOCK_ARRAY + 8 * i));
        if (elements->count && is_list_of_assemblies(state, elements)) {
            layout_set(state->found, AppDomain_m_Assemblies, offset);
            return true;
        }
    }
    return false;
}

/* An assembly lists its modules alike, and other globals can point near either list. The longest and nearest wins. */
static void find_domain(struct calibration *state, address_list *elements)
{
    struct layout *found = state->found, best = *found;
    address_list places = places_of(state, global_m_pTheAppDomain), trial = {0};
    uint64_t least_doubt = UINT64_MAX;
    vector_each (place, &places) {
        uint64_t domain = word_at(state, *place);
        if (is_method_table(state, domain) || !find_list(state, domain, &trial))
            continue;
        uint64_t doubt = offset_of(state, AppDomain_m_Assemblies) + (FIRST_BLOCK_SIZE - trial.count) * DOMAIN_REACH;
        if (doubt >= least_doubt)
            continue;
        least_doubt = doubt;
        best = *found;
        layout_set(&best, global_m_pTheAppDomain, *place);
        elements->count = 0;
        vector_each (element, &trial)
            vector_push(elements, *element);
    }
    vector_free(&trial);
    *found = best;
    if (!found->has[AppDomain_m_Assemblies])
        return;
    layout_set(found, ArrayListBase_m_count, 0);
    layout_set(found, ArrayListBase_m_firstBlock, LIST_BLOCK);
    layout_set(found, ArrayListBlock_m_next, 0);
    layout_set(found, ArrayListBlock_m_blockSize, BLOCK_SIZE);
    layout_set(found, ArrayListBlock_m_array, BLOCK_ARRAY);
}

/* A vtable comes first; then the address of the assembly's header, and its size. */
static enum testimony holds_image_base(const struct calibration *state, uint64_t layout, uint64_t offset)
{
    uint64_t base = word_at(state, layout + offset);
    const struct dump_mapping *mapping = dump_mapping_at(state->process->dump, base);
    bool is_header = bytes_start_with(dump_view(state->process->dump, base), "MZ", 2) ||
                     (mapping && mapping->start == base && ends_with(mapping->path, ".dll"));
    return for_if(is_header && process_image_at(state->process, word_at(state, layout)) &&
                  number_at(state, layout + offset + 8, 4));
}

static uint64_t image_of(const struct calibration *state, uint64_t module)
{
    return member_of(state, member_of(state, module, Module_m_pPEAssembly), PEAssembly_m_PEImage);
}

/* An image has a flat layout, a loaded one, or both, in neighbouring members. */
static void find_image_layouts(struct calibration *state, const address_list *elements)
{
    struct layout *found = state->found;
    for (uint64_t offset = 0; offset < IMAGE_REACH; offset += 8) {
        vector_each (element, elements) {
            uint64_t layout = word_at(state, image_of(state, module_of(state, *element)) + offset);
            if (!put_to_vote(state, PEImageLayout_m_base, &(address_list){.items = &layout, .count = 1}, PATH_REACH,
                             holds_image_base))
                continue;
            layout_set(found, PEImageLayout_m_size, offset_of(state, PEImageLayout_m_base) + 8);
            layout_set(found, PEImageLayout_m_flags, offset_of(state, PEImageLayout_m_base) + 12);
            uint64_t flat = member_of(state, layout, PEImageLayout_m_flags) & LAYOUT_IS_MAPPED ? offset - 8 : offset;
            layout_set(found, PEImage_m_pFlatLayout, flat);
            layout_set(found, PEImage_m_pLoadedLayout, flat + 8);
            return;
        }
    }
}

/* Even a developer's build gives the core library its release's version. That of .NET Core 3.1 is 4. */
static void read_release(struct calibration *state, const char *path)
{
    uint64_t image = image_of(state, state->core_library), layout = member_of(state, image, PEImage_m_pLoadedLayout);
    if (!layout)
        layout = member_of(state, image, PEImage_m_pFlatLayout);
    if (!layout)
        return;
    struct pe_image *file = pe_image_create(
        state->process, &(struct pe_location){
                            .base = member_of(state, layout, PEImageLayout_m_base),
                            .size = member_of(state, layout, PEImageLayout_m_size),
                            .mapped = member_of(state, layout, PEImageLayout_m_flags) & LAYOUT_IS_MAPPED,
                            .path = path,
                        });
    struct metadata *metadata = metadata_open(pe_image_metadata(file), NULL);
    if (metadata) {
        unsigned version = metadata_cell(metadata, TABLE_ASSEMBLY, 1, ASSEMBLY_MAJOR_VERSION);
        state->found->major = version == 4 ? 3 : version;
        metadata_close(metadata);
    }
    pe_image_destroy(file);
}

/* Whether the member is one of the hash tables, which start with their module, and its first values fit. */
static bool hashes(const struct calibration *state, uint64_t module, uint64_t offset,
                   bool (*fits)(const struct calibration *state, uint64_t value))
{
    uint64_t table = word_at(state, module + offset), buckets = word_at(state, table + HASH_BUCKETS);
    unsigned values = 0, fitting = 0;
    for (uint64_t i = 0; word_at(state, table) == module && i < BUCKETS_SAMPLED && values < VALUES_SAMPLED; i++) {
        uint64_t entry = word_at(state, buckets + 8 * i), value = word_at(state, entry) & ~UINT64_C(1);
        if (is_pointer(state, entry) && is_pointer(state, value)) {
            values++;
            fitting += fits(state, value);
        }
    }
    return 2 * fitting > values;
}

static bool is_instantiation(const struct calibration *state, uint64_t value)
{
    return is_method_table(state, value) && member_of(state, value, MethodTable_m_pModule) == state->core_library &&
           !is_type_definition(state, value);
}

static enum testimony holds_instantiations(const struct calibration *state, uint64_t module, uint64_t offset)
{
    /* An empty map's table is the address of the next allocation, which may be this very hash table. */
    for (uint64_t later = 8; later < FILE_REACH; later += 8)
        if (word_at(state, module + offset + later) == word_at(state, module + offset))
            return AGAINST;
    return for_if(hashes(state, module, offset, is_instantiation));
}

static enum testimony holds_generic_methods(const struct calibration *state, uint64_t module, uint64_t offset)
{
    return for_if(offset > offset_of(state, Module_m_pAvailableParamTypes) &&
                  hashes(state, module, offset, is_method_desc));
}

void calibrate_modules(struct calibration *state)
{
    const address_list core_library = {.items = &state->core_library, .count = 1};
    address_list elements = {0};
    struct text path = {0};
    put_to_vote(state, Module_m_pSimpleName, &core_library, offset_of(state, Module_m_TypeDefToMethodTableMap),
                holds_simple_name);
    find_domain(state, &elements);
    if (find_file(state, &path)) {
        find_image_layouts(state, &elements);
        read_release(state, text_string(&path));
    }
    if (put_to_vote(state, Module_m_pAvailableParamTypes, &core_library, MODULE_REACH, holds_instantiations))
        put_to_vote(state, Module_m_pInstMethodHashTable, &core_library, MODULE_REACH, holds_generic_methods);
    text_free(&path);
    vector_free(&elements);
}
