/*
 * Names in a native PE image. Neither exports nor a PDB's public symbols have sizes, and both leave functions out, so
 * the nearest one is often wrong. A name is given only when its symbol is where the function provably starts.
 */
#include "arch/instruction.h"
#include "base/budgets.h"
#include "base/text.h"
#include "image/native_pdb.h"
#include "image/pe_module.h"
#include "image/search.h"
#include "image/symbol_table.h"
#include "image/symbols.h"
#include "image/unwind_tables.h"

enum {
    EXPORT_NAME_COUNT = 24,
    EXPORT_FUNCTIONS = 28,
    EXPORT_NAMES = 32,
    EXPORT_ORDINALS = 36,
    EXPORT_DIRECTORY_SIZE = 40,
    LONGEST_LEAF = 4096,
};

struct exports {
    struct bytes functions, names, ordinals;
};

static struct exports read_exports(struct process *process, struct image *image)
{
    struct pe_range range;
    if (!pe_module_directory(process, image, PE_DIRECTORY_EXPORTS, &range) || !range.size)
        return (struct exports){0};
    struct bytes directory = image_bytes(process, image, image->start + range.rva, EXPORT_DIRECTORY_SIZE);
    uint64_t count = bytes_u32(directory, EXPORT_NAME_COUNT), functions = bytes_u32(directory, EXPORT_NAME_COUNT - 4);
    if (count > UINT16_MAX || functions > UINT16_MAX)
        return (struct exports){0};
    return (struct exports){
        image_bytes(process, image, image->start + bytes_u32(directory, EXPORT_FUNCTIONS), 4 * functions),
        image_bytes(process, image, image->start + bytes_u32(directory, EXPORT_NAMES), 4 * count),
        image_bytes(process, image, image->start + bytes_u32(directory, EXPORT_ORDINALS), 2 * count),
    };
}

static size_t export_count(const struct exports *exports)
{
    return exports->ordinals.size ? exports->names.size / 4 : 0;
}

static uint32_t export_rva(const struct exports *exports, size_t index)
{
    return bytes_u32(exports->functions, UINT64_C(4) * bytes_u16(exports->ordinals, 2 * index));
}

static const char *export_name(struct process *process, const struct image *image, const struct exports *exports,
                               size_t index)
{
    return bytes_string(process_view(process, image->start + bytes_u32(exports->names, 4 * index)), 0);
}

uint64_t pe_module_export(struct process *process, struct image *image, const char *name)
{
    struct exports exports = read_exports(process, image);
    for (size_t i = 0; i < export_count(&exports); i++) {
        const char *candidate = export_name(process, image, &exports, i);
        if (candidate && strcmp(candidate, name) == 0 && export_rva(&exports, i))
            return image->start + export_rva(&exports, i);
    }
    return 0;
}

/* The first of the highest exports at or below `rva`: NtClose, not ZwClose. */
static struct public_symbol nearest_export(struct process *process, struct image *image, uint64_t rva)
{
    struct exports exports = read_exports(process, image);
    size_t best = 0;
    uint32_t best_rva = 0;
    for (size_t i = 0; i < export_count(&exports); i++) {
        uint32_t candidate = export_rva(&exports, i);
        if (candidate <= rva && candidate > best_rva) {
            best = i;
            best_rva = candidate;
        }
    }
    return (struct public_symbol){best_rva, best_rva ? export_name(process, image, &exports, best) : NULL};
}

static enum file_state judge_pdb(void *context, struct bytes candidate, char identity[static IDENTITY_SIZE])
{
    return native_pdb_identity(candidate, identity) && strcmp(identity, context) == 0 ? FILE_VERIFIED : FILE_WRONG;
}

static struct bytes find_pdb(struct process *process, struct image *image)
{
    char identity[IDENTITY_SIZE];
    const struct dump_image *listed = dump_image_at(process->dump, image->start);
    const char *path = listed ? code_view_pdb(listed->code_view, identity) : NULL;
    if (!path)
        return (struct bytes){0};
    struct process_file file = {.recorded_path = path, .wanted_identity = identity, .state = FILE_MISSING};
    struct file_search search = {process, &file, judge_pdb, identity};
    if (!search_beside(&search, image->path, path_name(path)) && !search_name(&search, path_name(path)))
        process_download_file(process, &file, FILE_KIND_NATIVE_PDB, judge_pdb, identity);
    return file.contents;
}

static struct public_symbol nearest_public(struct process *process, struct image *image, uint64_t rva)
{
    struct symbol_index *index = symbol_index_of(process, image);
    if (!index->publics_read) {
        index->publics_read = true;
        index->publics = native_pdb_publics(find_pdb(process, image), &process->state->arena);
    }
    size_t after = vector_upper_bound(&index->publics, rva, rva);
    return after ? index->publics.items[after - 1] : (struct public_symbol){0};
}

/* Whether the instructions from `start` on reach `address`, by falling through or by a branch. */
static bool leaf_reaches(struct process *process, uint64_t start, uint64_t address)
{
    struct instruction instruction;
    uint64_t furthest_target = 0;
    for (uint64_t pc = start; address - start < LONGEST_LEAF; pc += instruction.size) {
        uint8_t code[MAX_INSTRUCTION_SIZE];
        if (!memory_readable(process_read(process, pc, code, sizeof code)) ||
            !decode_x64((struct bytes){code, sizeof code}, pc, &instruction))
            return false;
        if (address < pc + instruction.size)
            return true;
        if (instruction.flow == FLOW_BRANCH && instruction.target <= address && instruction.target > furthest_target)
            furthest_target = instruction.target;
        bool stops = instruction.flow == FLOW_RETURN || instruction.flow == FLOW_JUMP || instruction.flow == FLOW_TRAP;
        if (stops && furthest_target <= pc)
            return false;
    }
    return false;
}

const char *pe_module_function_name(struct process *process, struct image *image, uint64_t address,
                                    struct address_range *function)
{
    static struct public_symbol (*const sources[])(struct process *, struct image *, uint64_t) = {nearest_public,
                                                                                                  nearest_export};
    struct pe_function entry;
    enum pe_function_search search = pe_function_at(process, image, address, &entry);
    uint64_t start = search == PE_FUNCTION_FOUND ? pe_function_entry_point(process, image->start, entry) : address;
    for (size_t i = 0; i < COUNT_OF(sources) && search != PE_FUNCTION_UNKNOWN; i++) {
        struct public_symbol symbol = sources[i](process, image, start - image->start);
        *function = (struct address_range){image->start + symbol.rva, 0};
        if (search == PE_FUNCTION_FOUND && entry.start == start)
            function->size = entry.end - start;
        if (symbol.name &&
            (search == PE_FUNCTION_FOUND ? function->start == start : leaf_reaches(process, function->start, address)))
            return symbol.name;
    }
    return NULL;
}
