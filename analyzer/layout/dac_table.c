#include "layout/dac_table.h"

#include "base/budgets.h"
#include "image/symbols.h"

enum {
    SHORTEST_TABLE = 80,
    LONGEST_TABLE = 400,
    LARGEST_INDEX_SHIFT = 4,
    LONGEST_GAP = 8,
    LOWEST_OFFSET = 0x10000, /* so that the upper half of a pointer is never taken for an offset */
};

static const unsigned ENTRY_WIDTHS[] = {sizeof(uint64_t), sizeof(uint32_t)};

static bool in_image(const struct image *image, uint64_t address)
{
    return address >= image->start && address < image->end;
}

/* Up to .NET 6 an entry is an offset of 4 bytes in the image, and a few entries in the middle are never filled. */
static uint64_t decode_entry(const struct image *image, uint64_t word, unsigned width)
{
    if (width == sizeof(uint32_t))
        word = (uint32_t)word >= LOWEST_OFFSET ? image->start + (uint32_t)word : 0;
    return in_image(image, word) ? word : 0;
}

static address_list read_run(struct process *process, const struct image *image, uint64_t address, unsigned width)
{
    address_list run = {0};
    size_t filled = 0;
    bool gap_allowed = width == sizeof(uint32_t);
    for (uint64_t word = 0; run.count < LONGEST_TABLE &&
                            memory_readable(process_read(process, address + run.count * width, &word, width));) {
        uint64_t entry = decode_entry(image, word, width);
        if (!entry && (word || !gap_allowed || filled < SHORTEST_TABLE || run.count - filled >= LONGEST_GAP))
            break;
        gap_allowed &= !entry || filled == run.count;
        vector_push(&run, entry);
        filled = entry ? run.count : filled;
    }
    run.count = filled;
    return run;
}

static void keep_if_long_enough(dac_tables *tables, address_list run)
{
    if (run.count >= SHORTEST_TABLE && run.count < LONGEST_TABLE)
        vector_push(tables, run);
    else
        vector_free(&run);
}

/* Finds the table in a dump that lacks its symbol. Vtables look the same, so the caller must validate each run. */
static void scan_segment(dac_tables *tables, struct process *process, const struct image *image,
                         const struct dump_segment *segment, unsigned width)
{
    uint64_t start = segment->start > image->start ? segment->start : image->start;
    for (uint64_t address = (start + 7) & ~UINT64_C(7);
         address < image->end && address - segment->start < segment->bytes.size && tables->count < MAX_DAC_TABLES;
         address += width) {
        uint64_t offset = address - segment->start;
        uint64_t word = width == sizeof word ? bytes_u64(segment->bytes, offset) : bytes_u32(segment->bytes, offset);
        if (!decode_entry(image, word, width))
            continue;
        address_list run = read_run(process, image, address, width);
        address += run.count * width;
        keep_if_long_enough(tables, run);
    }
}

dac_tables dac_tables_find(struct process *process, struct image *image)
{
    dac_tables tables = {0};
    uint64_t exported = image_symbol_address(process, image, "g_dacTable");
    for (size_t i = 0; exported && i < COUNT_OF(ENTRY_WIDTHS); i++)
        keep_if_long_enough(&tables, read_run(process, image, exported, ENTRY_WIDTHS[i]));
    if (tables.count)
        return tables;
    /* Backwards, since the table lies in .bss. */
    for (size_t i = process->dump->segments.count; i-- > 0;) {
        const struct dump_segment *segment = &process->dump->segments.items[i];
        if (segment->start < image->end && segment->end > image->start && !segment->executable)
            for (size_t j = 0; j < COUNT_OF(ENTRY_WIDTHS); j++)
                scan_segment(&tables, process, image, segment, ENTRY_WIDTHS[j]);
    }
    return tables;
}

void dac_tables_free(dac_tables *tables)
{
    vector_each (table, tables)
        vector_free(table);
    vector_free(tables);
}

static uint64_t entry_at(const address_list *table, uint64_t index)
{
    if ((int64_t)index < 0)
        index += table->count;
    return index < table->count ? table->items[index] : 0;
}

/* Whether the sync table and its cache lie `shift` entries from their indices. Entry 0 of a sync table is unused. */
static bool holds_sync_table(const address_list *table, struct process *process, const struct layout *layout,
                             uint64_t shift)
{
    uint64_t entries, cache, block, first_unused;
    return process_read_u64(process, entry_at(table, layout->value[global_g_pSyncTable] + shift), &entries) &&
           process_read_u64(process, entry_at(table, layout->value[global_s_pSyncBlockCache] + shift), &cache) &&
           layout_read(layout, process, cache, SyncBlockCache_m_FreeSyncTableIndex, &first_unused) &&
           first_unused >= 1 && first_unused <= MAX_SYNC_BLOCKS && entries &&
           !(process_image_at(process, entries) || !process_image_at(process, cache)) &&
           (!layout_read(layout, process, entries, SyncTableEntry_m_SyncBlock, &block) || !block);
}

/* Patch releases insert entries in g_dacTable. So far that has moved only the globals in `late`. */
static void follow_late_entries(const address_list *table, struct process *process, struct layout *layout)
{
    static const enum layout_key late[] = {global_gFCallMethods, global_g_pSyncTable, global_s_pSyncBlockCache};
    for (uint64_t attempt = 0; attempt <= 2 * LARGEST_INDEX_SHIFT; attempt++) {
        uint64_t shift = attempt % 2 ? (attempt + 1) / 2 : -(attempt / 2);
        if (holds_sync_table(table, process, layout, shift)) {
            for (size_t i = 0; i < COUNT_OF(late); i++)
                layout->value[late[i]] += shift;
            return;
        }
    }
    for (size_t i = 0; i < COUNT_OF(late); i++)
        layout_drop(layout, late[i]);
}

void dac_table_bind(const address_list *table, struct process *process, struct layout *layout)
{
    follow_late_entries(table, process, layout);
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        enum layout_key_kind kind = layout_keys[key].kind;
        if (kind != KEY_GLOBAL && !(kind == KEY_FRAME && layout->value[constant_frames_have_vtables]))
            continue;
        uint64_t address = layout->has[key] ? entry_at(table, layout->value[key]) : 0;
        if (address)
            layout_set(layout, key, address);
        else
            layout_drop(layout, key);
    }
}

struct layout dac_table_unbind(const address_list *table, const struct layout *bound)
{
    struct layout layout = *bound;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        if (layout_keys[key].kind != KEY_GLOBAL)
            continue;
        layout_drop(&layout, key);
        for (size_t index = 0; bound->has[key] && index < table->count; index++)
            if (table->items[index] == bound->value[key])
                layout_set(&layout, key, index);
    }
    return layout;
}
