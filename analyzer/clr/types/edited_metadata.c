#include "clr/types/edited_metadata.h"

#include "base/budgets.h"

enum {
    /* CMiniMdSchema, which starts like the header of a file's tables. */
    SCHEMA = 8,
    SCHEMA_HEADER_SIZE = 8,
    SCHEMA_VERSION = 4,
    SCHEMA_HEAP_FLAGS = 6,
    SCHEMA_ROW_COUNTS = 24,
    TABLE_COUNT = 45,
    WIDE_HEAP_FLAGS = 7,

    /* Each table and heap is a StgPool: a vtable, and the first of a list of segments. */
    POOL_SIZE = 80,
    POOL_FIRST_SEGMENT = 8,
    SEGMENT_NEXT = 8,
    SEGMENT_USED = 20,

    STREAM_NAME_SIZE = 12,
    WIDE_TYPE_ROW_SIZE = 24,
};

static bool append_pool(struct clr *clr, uint64_t pool, struct text *bytes)
{
    uint64_t segment = pool + POOL_FIRST_SEGMENT, data;
    for (unsigned count = 0; segment && count < MAX_LIST_LENGTH; count++) {
        uint32_t used;
        if (!process_read_u64(clr->process, segment, &data) ||
            !process_read_u32(clr->process, segment + SEGMENT_USED, &used) ||
            bytes->length + used > dump_allowance(clr->process->dump, MAX_PE_COPY_SIZE))
            return false;
        for (size_t size; used; used -= (uint32_t)size, data += size) {
            struct bytes view = process_view(clr->process, data);
            size = view.size < used ? view.size : used;
            if (!size || !clr_may_search(clr, size / 8))
                return false;
            text_append_bytes(bytes, view.data, size);
        }
        if (!process_read_u64(clr->process, segment + SEGMENT_NEXT, &segment))
            return false;
    }
    return !segment;
}

/* `all_wide` tells whether the runtime has widened every index to four bytes, as it does before an edit. */
static bool append_tables(struct clr *clr, uint64_t model, struct text *stream, bool *all_wide)
{
    uint8_t header[SCHEMA_HEADER_SIZE];
    uint32_t counts[TABLE_COUNT];
    uint64_t present[2] = {0}; /* and which are sorted */
    if (!memory_readable(process_read(clr->process, model + SCHEMA, header, sizeof header)) ||
        !memory_readable(process_read(clr->process, model + SCHEMA + SCHEMA_ROW_COUNTS, counts, sizeof counts)) ||
        header[SCHEMA_VERSION] != 2 || counts[TABLE_MODULE] != 1)
        return false;
    header[SCHEMA_HEAP_FLAGS] &= WIDE_HEAP_FLAGS;
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        present[0] |= (uint64_t)(counts[table] != 0) << table;
    text_append_bytes(stream, header, sizeof header);
    text_append_bytes(stream, present, sizeof present);
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        text_append_bytes(stream, &counts[table], counts[table] ? sizeof *counts : 0);
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        size_t start = stream->length;
        if (counts[table] &&
            !append_pool(clr, model + clr_value_or_zero(clr, CMiniMdRW_m_Tables) + POOL_SIZE * table, stream))
            return false;
        if (table == TABLE_TYPE_DEF)
            *all_wide = stream->length - start == (uint64_t)counts[table] * WIDE_TYPE_ROW_SIZE;
    }
    return true;
}

/* The root of ECMA-335 II.24.2, without a version string, and then the streams. */
static struct bytes join_streams(struct clr *clr, const struct text *streams, uint16_t count)
{
    static const char NAMES[][STREAM_NAME_SIZE] = {"#-", "#Strings", "#Blob", "#JTD"};
    struct text whole = {0};
    text_append_bytes(&whole, "BSJB\1\0\1\0\0\0\0\0\0\0\0\0\0\0", 18);
    text_append_bytes(&whole, &count, sizeof count);
    uint32_t place[2] = {(uint32_t)whole.length, 0};
    for (size_t i = 0; i < count; i++)
        place[0] += (uint32_t)(sizeof place + strlen(NAMES[i]) / 4 * 4 + 4);
    for (size_t i = 0; i < count; i++) {
        place[0] += place[1];
        place[1] = (uint32_t)streams[i].length;
        text_append_bytes(&whole, place, sizeof place);
        text_append_bytes(&whole, NAMES[i], strlen(NAMES[i]) / 4 * 4 + 4);
    }
    for (size_t i = 0; i < count; i++)
        text_append_bytes(&whole, streams[i].data, streams[i].length);
    struct bytes joined = {arena_copy(&clr->arena, whole.data, whole.length, 1), whole.length};
    text_free(&whole);
    return joined;
}

struct bytes read_edited_metadata(struct clr *clr, const struct module *module)
{
    uint64_t assembly, import, model;
    if (!clr_read(clr, module->address, Module_m_pPEAssembly, &assembly) ||
        !clr_read(clr, assembly, PEAssembly_m_pMDImport, &import) ||
        !clr_read(clr, import, MDInternalRW_m_pStgdb, &model))
        return (struct bytes){0};
    struct text streams[4] = {0};
    bool all_wide = false;
    bool read = append_tables(clr, model, &streams[0], &all_wide) &&
                append_pool(clr, model + clr_value_or_zero(clr, CMiniMdRW_m_StringHeap), &streams[1]) &&
                append_pool(clr, model + clr_value_or_zero(clr, CMiniMdRW_m_BlobHeap), &streams[2]);
    struct bytes joined = read ? join_streams(clr, streams, all_wide ? 4 : 3) : (struct bytes){0};
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        text_free(&streams[i]);
    return joined;
}
