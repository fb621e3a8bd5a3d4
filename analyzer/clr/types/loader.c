#include "clr/types/loader.h"

#include <strings.h>

#include "clr/types/method_table.h"
#include "image/symbols.h"

enum {
    LONGEST_DOMAIN_NAME = 256,
    LONGEST_FILE_VERSION = 128,
    HANDLE_TAG = 1,
};

const char *clr_domain_name(struct clr *clr, struct arena *arena)
{
    uint64_t address = clr_read_or_zero(clr, clr_global_or_zero(clr, global_m_pTheAppDomain), AppDomain_m_friendlyName);
    struct bytes view = process_view(clr->process, address);
    size_t length = 0;
    while (length < LONGEST_DOMAIN_NAME && bytes_u16(view, 2 * length))
        length++;
    if (!length)
        return NULL;
    struct text name = {0};
    text_append_utf16(&name, bytes_slice(view, 0, 2 * length));
    return text_finish(&name, arena);
}

uint64_t module_loader_allocator(struct clr *clr, const struct module *module)
{
    return module ? clr_read_or_zero(clr, module->address, Module_m_loaderAllocator) : 0;
}

uint64_t clr_global_loader_allocator(struct clr *clr)
{
    struct method_table object;
    const struct module *core = method_table_read(clr, clr_global_or_zero(clr, global_g_pObjectClass), &object)
                                    ? method_table_module(clr, &object)
                                    : NULL;
    return module_loader_allocator(clr, core);
}

bool module_load_context(struct clr *clr, const struct module *module, uint64_t *object)
{
    uint64_t host =
        clr_read_or_zero(clr, clr_read_or_zero(clr, module->address, Module_m_pPEAssembly), PEAssembly_m_pHostAssembly);
    uint64_t handle, binder = clr_read_or_zero(clr, host, BinderAssembly_m_pBinder);
    bool known = clr_read(clr, binder, AssemblyBinder_m_ptrManagedAssemblyLoadContext, &handle);
    *object = clr_pointer_or_zero(clr, handle & ~(uint64_t)HANDLE_TAG);
    return known && (*object || !handle);
}

void module_metadata_range(const struct module *module, uint64_t *address, uint64_t *size)
{
    const struct pe_headers *headers = module->image ? pe_image_headers(module->image) : NULL;
    struct pe_range range = {0};
    if (headers)
        range =
            pe_range_at(pe_image_optional_bytes(module->image, pe_directory(headers, PE_DIRECTORY_CLI)), CLI_METADATA);
    *address = range.rva ? pe_image_address(module->image, range.rva) : 0;
    *size = range.size;
}

static bool same_name(const char *known, const char *name)
{
    return known && strcasecmp(known, name) == 0;
}

bool module_has_name(const struct module *module, const char *name)
{
    return strcmp(name, "*") == 0 || same_name(module->path, name) || same_name(module->file_name, name) ||
           same_name(module->simple_name, name);
}

static const char *find_file_version(struct bytes bytes, struct arena *arena)
{
    static const char MARK[] = "@(#)Version ";
    const char *version = bytes_string(bytes_find(bytes, MARK), strlen(MARK));
    return version ? arena_format(arena, "%.*s", LONGEST_FILE_VERSION, version) : NULL;
}

const char *clr_file_version(struct clr *clr, struct arena *arena)
{
    const struct dump *dump = clr->process->dump;
    const char *version = NULL;
    for (size_t i = dump_segment_index(dump, clr->image->start);
         !version && i < dump->segments.count && dump->segments.items[i].start < clr->image->end; i++)
        version = find_file_version(dump->segments.items[i].bytes, arena);
    return version ? version : find_file_version(image_file(clr->process, clr->image)->contents, arena);
}
