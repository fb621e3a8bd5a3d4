#include "clr/code/precode.h"

#include "clr/code/patched_precode.h"

/*
 * A precode's code is the same in every slot of its page, and some dumps lack that page. So it is recognised by its
 * data, one stub page further on: the last word is the runtime's fixup thunk, or a type.
 */

static bool in_runtime(const struct clr *clr, uint64_t address)
{
    return address >= clr->image->start && address < clr->image->end;
}

static bool read_data(struct clr *clr, uint64_t data, enum layout_key method, enum layout_key target,
                      struct precode *precode)
{
    precode->method_slot = data + clr_value_or_zero(clr, method);
    precode->target_slot = data + clr_value_or_zero(clr, target);
    return clr_read(clr, data, method, &precode->method) && clr_read(clr, data, target, &precode->target);
}

static bool may_be_stub_page(struct clr *clr, uint64_t address)
{
    const struct dump_segment *segment = dump_segment_at(clr->process->dump, address);
    return address && address % 8 == 0 && (!segment || segment->executable || !segment->writable);
}

/* Every release has a type StubPrecode, so its size alone does not tell the mechanism. */
static bool are_patched_in_place(const struct clr *clr)
{
    return !clr_has(clr, constant_stub_page_size) && clr_has(clr, sizeof_StubPrecode);
}

bool precode_read(struct clr *clr, uint64_t address, struct precode *precode)
{
    *precode = (struct precode){.address = address};
    if (are_patched_in_place(clr))
        return patched_precode_read(clr, precode);
    if (!clr_has(clr, constant_stub_page_size) || !may_be_stub_page(clr, address))
        return false;
    uint64_t data = address + clr_value_or_zero(clr, constant_stub_page_size);
    uint64_t last_word = clr_read_or_zero(clr, data, FixupPrecodeData_PrecodeFixupThunk);
    if (in_runtime(clr, last_word))
        return read_data(clr, data, FixupPrecodeData_MethodDesc, FixupPrecodeData_Target, precode);
    uint64_t type = last_word <= UINT8_MAX ? clr_read_or_zero(clr, data, StubPrecodeData_Type) : 0;
    if (!type || (type != clr_value_or_zero(clr, constant_stub_precode_type) &&
                  type != clr_value_or_zero(clr, constant_import_precode_type)))
        return false;
    precode->kind = type == clr_value_or_zero(clr, constant_stub_precode_type) ? PRECODE_STUB : PRECODE_IMPORT;
    return read_data(clr, data, StubPrecodeData_MethodDesc, StubPrecodeData_Target, precode);
}

uint64_t precode_size(struct clr *clr, uint64_t address)
{
    struct precode precode;
    bool is_stub = are_patched_in_place(clr) && precode_read(clr, address, &precode) && precode.kind != PRECODE_FIXUP;
    return clr_value_or_zero(clr, is_stub ? sizeof_StubPrecode : sizeof_FixupPrecode);
}

bool precode_leads_to_prestub(struct clr *clr, const struct precode *precode)
{
    if (precode->kind == PRECODE_FIXUP)
        return precode->calls_fixup_thunk ||
               precode->target == precode->address + clr_value_or_zero(clr, constant_fixup_code_offset);
    return precode->kind == PRECODE_STUB && in_runtime(clr, precode->target);
}

const char *precode_kind_name(enum precode_kind kind)
{
    return kind == PRECODE_FIXUP ? "FixupPrecode" : kind == PRECODE_STUB ? "StubPrecode" : "PInvokeImportPrecode";
}
