#include "clr/code/source_line.h"

#include "clr/seam.h"
#include "clr/types/names.h"
#include "metadata/debug_info.h"
#include "metadata/pdb.h"

/* False when the layout does not say. */
static bool jit_format(struct clr *clr, enum debug_info_format *format, struct debug_info_prefix *prefix)
{
    uint64_t number = clr_value_or_zero(clr, constant_debug_info_format);
    if (!clr_has(clr, constant_debug_info_format) || number > DEBUG_INFO_PACKED_WIDE)
        return false;
    *format = (enum debug_info_format)number;
    *prefix = (struct debug_info_prefix){
        .has_flags = number != DEBUG_INFO_PACKED_WIDE && clr_has(clr, sizeof_PatchpointInfo),
        .patchpoint_size = (uint32_t)clr_value_or_zero(clr, sizeof_PatchpointInfo),
        .patchpoint_local_count = (uint32_t)clr_value_or_zero(clr, PatchpointInfo_m_numberOfLocals),
    };
    return true;
}

bool clr_il_offset(struct clr *clr, const struct code *code, uint64_t address, uint32_t *il_offset)
{
    uint64_t offset = address - code->method_start;
    enum debug_info_format format;
    struct debug_info_prefix prefix;
    if (!code->method_start || offset > UINT32_MAX)
        return false;
    if (code->kind == CODE_READY_TO_RUN)
        return code->image_owner && code->image_owner->image &&
               ready_to_run_il_offset(code->image_owner->image, code->function_index, (uint32_t)offset, il_offset);
    return jit_format(clr, &format, &prefix) &&
           jit_il_offset(clr->process, clr_read_or_zero(clr, code->header, RealCodeHeader_phdrDebugInfo), format,
                         &prefix, (uint32_t)offset, il_offset);
}

struct bytes clr_variable_places(struct clr *clr, const struct code *code, struct arena *arena)
{
    enum debug_info_format format;
    struct debug_info_prefix prefix;
    if (code->kind == CODE_READY_TO_RUN && code->image_owner && code->image_owner->image)
        return ready_to_run_variables(code->image_owner->image, code->function_index);
    if (code->kind != CODE_JIT || !jit_format(clr, &format, &prefix))
        return (struct bytes){0};
    return jit_variables(clr->process, clr_read_or_zero(clr, code->header, RealCodeHeader_phdrDebugInfo), format,
                         &prefix, arena);
}

static const struct pdb *module_pdb(struct module *module)
{
    if (module && module->image && !module->pdb_tried) {
        module->pdb_tried = true;
        module->pdb = pdb_find(module->image);
        if (!module->pdb)
            module->pdb = pdb_open(module_symbols_in_memory(module->clr, module));
    }
    return module ? module->pdb : NULL;
}

bool clr_source_line(struct clr *clr, const struct code *code, uint64_t address, struct source_line *place)
{
    if (clr->seam)
        return clr->seam->source_line(clr, code, address, place);
    struct method method;
    if (!code->method || !method_read(clr, code->method, &method) || method.kind == METHOD_DYNAMIC)
        return false;
    struct module *module = clr_method_module(clr, code->method);
    uint32_t il_offset;
    return module_pdb(module) && clr_il_offset(clr, code, address, &il_offset) &&
           clr_il_source_line(clr, module, method.row, il_offset, place);
}

bool clr_il_source_line(struct clr *clr, struct module *module, uint32_t method_row, uint32_t il_offset,
                        struct source_line *place)
{
    const struct pdb *pdb = module_pdb(module);
    struct text file = {0};
    bool found = pdb && !module_method_is_rewritten(clr, module, method_row) &&
                 pdb_source_line(pdb, method_row, il_offset, &file, &place->line);
    if (found)
        place->file = arena_string(&clr->arena, text_string(&file));
    text_free(&file);
    return found;
}
