#include "layout/own_layout.h"

#include "image/symbols.h"
#include "layout/blend.h"
#include "layout/calibrate/calibrate.h"
#include "layout/dwarf_layout.h"
#include "layout/from_library.h"
#include "layout/symbol_layout.h"

static void take_over(struct layout *layout, const struct layout *stated, bool only_globals)
{
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (stated->has[key] && (!only_globals || layout_keys[key].kind == KEY_GLOBAL))
            layout_set(layout, key, stated->value[key]);
}

static void calibrate(struct process *process, const dac_tables *tables, struct layout *found)
{
    address_list roots = {0};
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (found->has[key])
            vector_push(&roots, found->value[key]);
    vector_each (table, tables)
        vector_each (entry, table)
            vector_push(&roots, *entry);
    layout_calibrate(process, &roots, found);
    vector_free(&roots);
}

/* Of the runs of memory that look like g_dacTable, the one that lists the thread store. */
static const address_list *true_table(const dac_tables *tables, const struct layout *known)
{
    static const address_list NONE;
    vector_each (table, tables)
        vector_each (entry, table)
            if (*entry && *entry == known->value[global_s_pThreadStore])
                return table;
    return &NONE;
}

bool layout_of_own_build(const struct layout_sources *sources, struct layout *layout, struct layout *calibrated)
{
    struct process *process = sources->process;
    struct dwarf_layout dwarf = {0};
    struct layout stated = {0};
    bool has_symbols = layout_from_symbols(process, sources->image, &stated);
    bool has_dwarf = sources->reads_dwarf && dwarf_layout_read(process, sources->image, &dwarf);
    *calibrated = (struct layout){0};
    if (!has_symbols && !has_dwarf && !sources->descriptor && !sources->tables->count)
        return false;
    if (sources->descriptor)
        take_over(&stated, descriptor_facts(sources->descriptor), false);
    if (has_dwarf)
        take_over(&stated, &dwarf.found, false);
    take_over(calibrated, &stated, true);
    calibrate(process, sources->tables, calibrated);

    struct layout_facts facts = {.known = *calibrated};
    take_over(&facts.known, &stated, false);
    facts.dac_table = true_table(sources->tables, &facts.known);
    if (!facts.known.major)
        facts.known.major = library_release(image_file(process, sources->image)->contents);
    for (enum layout_key key = 0; has_dwarf && key < LAYOUT_KEY_COUNT; key++)
        facts.denied[key] = dwarf.type_is_defined[key] && !dwarf.found.has[key];
    if (!facts.known.has[global_s_pThreadStore] || !layout_blend(&facts, process, layout))
        return false;
    layout->source = has_dwarf ? LAYOUT_DWARF : LAYOUT_CALIBRATED;
    return true;
}

void layout_of_dump_alone(struct process *process, const dac_tables *tables, struct layout *layout)
{
    struct layout found = {0};
    calibrate(process, tables, &found);
    *layout = dac_table_unbind(true_table(tables, &found), &found);
}
