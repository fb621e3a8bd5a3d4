#include "aot/program.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budgets.h"
#include "image/symbols.h"

enum {
    HEADER_SECTION_COUNT = 12,
    HEADER_SECTIONS = 16,
    ROW_SIZE = 24,
    ROW_START = 8,
    ROW_END = 16,
};

struct section program_section(struct program *program, enum section_id id)
{
    struct clr *clr = program->clr;
    uint64_t header = program->module_header;
    uint16_t count = header ? (uint16_t)clr_pointer_or_zero(clr, header + HEADER_SECTION_COUNT) : 0;
    for (uint64_t row = header + HEADER_SECTIONS; count; count--, row += ROW_SIZE) {
        if ((uint32_t)clr_pointer_or_zero(clr, row) != id)
            continue;
        uint64_t start = clr_pointer_or_zero(clr, row + ROW_START), end = clr_pointer_or_zero(clr, row + ROW_END);
        if (start < clr->image->start || start >= clr->image->end)
            break;
        return (struct section){start, end > start && end <= clr->image->end ? end - start : 0};
    }
    return (struct section){0};
}

struct bytes program_section_bytes(struct program *program, enum section_id id)
{
    struct section section = program_section(program, id);
    return section.size ? image_bytes(program->clr->process, program->clr->image, section.start, section.size)
                        : (struct bytes){0};
}

uint64_t program_follow(struct program *program, uint64_t address)
{
    uint32_t distance;
    return process_read_u32(program->clr->process, address, &distance) && distance ? address + sign_extend(distance, 32)
                                                                                   : 0;
}

uint64_t program_reference(struct program *program, struct section references, uint32_t index)
{
    uint64_t offset = sizeof index * (uint64_t)index;
    return offset < references.size ? program_follow(program, references.start + offset) : 0;
}

uint64_t hash_of_name(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

/* An assembly has no file or Module of its own here, so it borrows the program's place. */
struct module *program_assembly_named(struct program *program, const char *name)
{
    struct module *assembly = map_get(&program->assemblies, hash_of_name(name));
    if (!assembly && program->assemblies.count < MAX_MODULES) {
        assembly = arena_copy(&program->clr->arena, &program->whole, 1, sizeof *assembly);
        assembly->simple_name = arena_string(&program->clr->arena, name);
        map_put(&program->assemblies, hash_of_name(name), assembly);
    }
    return assembly;
}

/* NativeAOT keeps in further assemblies what CoreCLR has in its core library or in native code. */
static bool is_runtime_assembly(const char *name)
{
    static const char *const NAMES[] = {"System.Private.Reflection.Execution", "System.Private.TypeLoader",
                                        "System.Private.StackTraceMetadata", "System.Private.CompilerGenerated"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return false;
}

struct module *program_assembly_of(struct program *program, struct native_handle type)
{
    struct text name = {0};
    struct module *assembly = NULL;
    if (native_append_assembly_name(&program->metadata, type, &name))
        assembly = program_assembly_named(program,
                                          is_runtime_assembly(text_string(&name)) ? CORE_LIBRARY : text_string(&name));
    text_free(&name);
    return assembly;
}
