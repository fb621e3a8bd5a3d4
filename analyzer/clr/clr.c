#include "clr/clr.h"

#include "base/budgets.h"
#include "clr/salvage.h"
#include "clr/seam.h"
#include "clr/types/module.h"
#include "layout/select.h"

enum {
    FIRST_MAPPABLE_ADDRESS = 0x10000,
    USER_ADDRESS_BITS = 48,
    TYPES_SAMPLED = 128,
    TYPES_THAT_MAY_BE_DAMAGED = 4,
};

struct clr *clr_create(struct process *process, struct image *image, const struct layout *layout)
{
    struct clr *clr = allocate(1, sizeof *clr);
    clr->process = process;
    clr->image = image;
    clr->layout = *layout;
    return clr;
}

struct clr *clr_open(struct process *process, const struct layout *preferred, struct image **image, struct error *error)
{
    struct layout layout;
    enum layout_outcome outcome = layout_select(process, preferred, image, &layout, error);
    if (outcome == LAYOUT_FOUND)
        return clr_create(process, *image, &layout);
    return outcome == LAYOUT_UNUSABLE && process->dump->truncated ? clr_salvage(process, *image) : NULL;
}

struct clr *clr_open_again(const struct clr *clr, struct process *process)
{
    return clr->seam ? clr->seam->open_again(process) : clr_create(process, clr->image, &clr->layout);
}

void clr_close(struct clr *clr)
{
    if (!clr)
        return;
    if (clr->seam)
        clr->seam->close(clr);
    modules_close(clr);
    struct map *maps[] = {
        &clr->module_at,     &clr->method_table_validity,
        &clr->chunk_owner,   &clr->listed_chunk_owner,
        &clr->code_at,       &clr->fcall_at,
        &clr->type_name,     &clr->method_name,
        &clr->fields,        &clr->constructed_type,
        &clr->composite_at,  &clr->exception_at,
        &clr->found_globals, &clr->short_type_name,
    };
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    vector_free(&clr->found_sections);
    arena_free(&clr->arena);
    free(clr);
}

const char *clr_kind_name(const struct clr *clr)
{
    return clr->seam ? clr->seam->name : "CoreCLR";
}

const struct death_note *clr_death_note(struct clr *clr)
{
    return clr && clr->seam ? clr->seam->death_note(clr) : NULL;
}

uint64_t clr_global_or_zero(struct clr *clr, enum layout_key global)
{
    return clr_has(clr, global) ? clr_pointer_or_zero(clr, clr_value_or_zero(clr, global))
                                : map_get_address(&clr->found_globals, global);
}

const char *clr_utf8(struct clr *clr, uint64_t address)
{
    struct text text = {0};
    while (address && text.length < MAX_STRING_LENGTH) {
        struct bytes view = process_view(clr->process, address + text.length);
        size_t room = view.size < MAX_STRING_LENGTH ? view.size : MAX_STRING_LENGTH;
        if (!room)
            break;
        size_t length = strnlen((const char *)view.data, room);
        text_append_bytes(&text, view.data, length);
        if (length < room)
            return text_finish(&text, &clr->arena);
    }
    text_free(&text);
    return NULL;
}

/* A mini dump holds the few types that its stacks need, and their neighbours by chance. */
static bool core_types_are_saved(struct clr *clr)
{
    const struct module *core = clr_modules(clr)->count ? clr_modules(clr)->items[0] : NULL;
    uint32_t rows = core ? module_map_rows(clr, core, Module_m_TypeDefToMethodTableMap) : 0;
    unsigned loaded = 0, saved = 0;
    for (uint32_t row = 1; row < rows && row <= UINT16_MAX && loaded < TYPES_SAMPLED; row++) {
        uint64_t table = module_map_entry(clr, core, Module_m_TypeDefToMethodTableMap, row), back;
        loaded += table != 0;
        saved += clr_read(clr, clr_read_or_zero(clr, table, MethodTable_m_pEEClass), EEClass_m_pMethodTable, &back);
    }
    return loaded == TYPES_SAMPLED && saved >= TYPES_SAMPLED - TYPES_THAT_MAY_BE_DAMAGED;
}

bool clr_is_mini_dump(struct clr *clr)
{
    if (!clr->dump_kind_known) {
        clr->dump_kind_known = true;
        const struct dump *dump = clr->process->dump;
        clr->is_mini_dump = dump->format == DUMP_MINIDUMP
                                ? dump->extent == MINIDUMP_SMALL
                                : dump->producer == PRODUCER_CREATEDUMP && !core_types_are_saved(clr);
    }
    return clr->is_mini_dump;
}

bool clr_memory_is_whole(struct clr *clr)
{
    return !clr->process->dump->truncated && !clr_is_mini_dump(clr);
}

bool clr_may_search(struct clr *clr, uint64_t steps)
{
    return steps < FREE_SEARCH_STEPS || clr->search_steps++ < dump_allowance(clr->process->dump, UINT64_MAX);
}

bool clr_pointer_is_wild(struct clr *clr, uint64_t address)
{
    if (address < FIRST_MAPPABLE_ADDRESS || address >> USER_ADDRESS_BITS || address % 8)
        return true;
    const struct dump *dump = clr->process->dump;
    enum memory_status status = dump_status(dump, address);
    if (status == MEMORY_PRESENT || status == MEMORY_CUT_OFF)
        return false;
    if (status == MEMORY_UNMAPPED && dump->lists_all_mappings)
        return true;
    const struct dump_segment *segment = dump_segment_at(dump, address);
    /* A minidump that lists the regions tells for certain, and only a full one holds all that is readable. */
    if (dump->format == DUMP_MINIDUMP)
        return dump->lists_all_mappings ? segment && !segment->readable
                                        : dump->extent == MINIDUMP_FULL && !dump->truncated;
    const struct dump_mapping *mapping = dump_mapping_at(dump, address);
    /* The kernel's filter can leave out the double-mapped loader heaps, and lists them all the same. */
    bool filtered_out = segment && segment->writable && (!mapping || mapping->deleted);
    /* So can createdump of .NET 7, even from a heap dump. */
    filtered_out |= mapping && starts_with(mapping->path, "/memfd:doublemapper") && !dump->lists_all_mappings;
    return !filtered_out && clr_memory_is_whole(clr);
}
