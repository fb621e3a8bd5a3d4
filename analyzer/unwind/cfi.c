#include "unwind/cfi.h"

#include <dwarf.h>

#include "base/budgets.h"
#include "base/text.h"
#include "image/symbols.h"

/* .eh_frame is in the process's memory, and positions in it are addresses; those in .debug_frame are offsets. */
enum frame_section {
    EH_FRAME,
    DEBUG_FRAME,
};

struct fde {
    uint64_t start, size;
    uint64_t return_register;
    struct bytes factors; /* of code and of data, as the CIE encodes them */
    struct bytes initial_instructions, instructions;
};

/* A CIE or an FDE without its length, or none. */
static struct bytes read_record(struct image_frames *frames, enum frame_section section, uint64_t position)
{
    if (section == DEBUG_FRAME)
        return bytes_slice(frames->debug_frame, position + 4, bytes_u32(frames->debug_frame, position));
    uint32_t size;
    if (!process_read_u32(frames->process, position, &size) || !size || size > MAX_CFI_RECORD_SIZE)
        return (struct bytes){0};
    struct bytes record = bytes_slice(process_view(frames->process, position + 4), 0, size);
    return record.data ? record : image_bytes(frames->process, frames->image, position + 4, size);
}

static uint8_t address_encoding(const char *augmentation, struct bytes data)
{
    struct cursor cursor = cursor_at(data, 0);
    for (; *augmentation; augmentation++) {
        if (*augmentation == 'R')
            return cursor_u8(&cursor);
        if (*augmentation == 'L')
            cursor_u8(&cursor);
        else if (*augmentation == 'P')
            read_eh_pointer(&cursor, cursor_u8(&cursor), 0);
    }
    return DW_EH_PE_absptr;
}

static bool parse_fde(struct image_frames *frames, enum frame_section section, uint64_t position, struct fde *fde)
{
    struct cursor body = cursor_at(read_record(frames, section, position), 0);
    uint32_t link = cursor_u32(&body), cie_id = section == EH_FRAME ? 0 : UINT32_MAX;
    if (body.failed || link == cie_id)
        return false;
    struct cursor cie = cursor_at(read_record(frames, section, section == EH_FRAME ? position + 4 - link : link), 0);
    if (cursor_u32(&cie) != cie_id)
        return false;
    uint8_t version = cursor_u8(&cie);
    const char *augmentation = cursor_string(&cie);
    cursor_skip(&cie, version >= 4 ? 2 : 0); /* the sizes of an address and of a segment selector */
    size_t factors = cie.offset;
    cursor_uleb(&cie);
    cursor_sleb(&cie);
    fde->factors = bytes_slice(cie.bytes, factors, cie.offset - factors);
    fde->return_register = version == 1 ? cursor_u8(&cie) : cursor_uleb(&cie);
    bool has_data = *augmentation == 'z';
    uint8_t encoding = address_encoding(augmentation, cursor_bytes(&cie, has_data ? cursor_uleb(&cie) : 0));
    fde->initial_instructions = cursor_bytes(&cie, cursor_left(&cie));

    fde->start = read_eh_pointer(&body, encoding, position + 4) + (section == DEBUG_FRAME ? frames->tables.bias : 0);
    fde->size = read_eh_pointer(&body, encoding & EH_ENCODING_FORMAT, 0);
    cursor_skip(&body, has_data ? cursor_uleb(&body) : 0);
    fde->instructions = cursor_bytes(&body, cursor_left(&body));
    return !cie.failed && !body.failed && fde->return_register < MAX_REGISTERS;
}

static void append_integer(struct text *text, uint64_t value, size_t size)
{
    text_append_bytes(text, &value, size);
}

static void append_record(struct text *section, struct text *record, struct bytes instructions)
{
    if (instructions.size)
        text_append_bytes(record, instructions.data, instructions.size);
    append_integer(record, DW_CFA_nop, 8 - (record->length + 4) % 8);
    append_integer(section, record->length, 4);
    text_append_bytes(section, record->data, record->length);
    text_free(record);
}

/*
 * libdwarf takes milliseconds to load a whole section, and refuses augmentations that it does not know, such as the
 * one for pointer authentication's B key. So it gets a plain .debug_frame that holds this FDE alone.
 */
static struct bytes plain_section(struct arena *arena, const struct fde *fde)
{
    struct text section = {0}, record = {0};
    append_integer(&record, UINT32_MAX, 4);
    append_integer(&record, 1, 2); /* the version, and an empty augmentation */
    text_append_bytes(&record, fde->factors.data, fde->factors.size);
    append_integer(&record, fde->return_register, 1);
    append_record(&section, &record, fde->initial_instructions);
    append_integer(&record, 0, 4);
    append_integer(&record, fde->start, 8);
    append_integer(&record, fde->size, 8);
    append_record(&section, &record, fde->instructions);
    struct bytes copy = {arena_copy(arena, section.data, section.length, 1), section.length};
    text_free(&section);
    return copy;
}

static bool row_at(struct image_frames *frames, enum frame_section section, uint64_t position, uint64_t pc,
                   struct unwind_row *row)
{
    struct fde fde;
    if (!parse_fde(frames, section, position, &fde) || pc - fde.start >= fde.size)
        return false;
    row->return_register = (unsigned)fde.return_register;
    return run_frame_program(plain_section(frames->arena, &fde), pc, row);
}

bool cfi_row_of_fde(struct image_frames *frames, uint64_t address, uint64_t pc, struct unwind_row *row)
{
    return row_at(frames, EH_FRAME, address, pc, row);
}

static int compare_entries(const void *left, const void *right)
{
    return compare_u64(((const struct fde_entry *)left)->start, ((const struct fde_entry *)right)->start);
}

static int locate_in_entry(const void *key, const void *item)
{
    uint64_t pc = *(const uint64_t *)key;
    const struct fde_entry *entry = item;
    return pc < entry->start ? -1 : pc - entry->start >= entry->size;
}

static void build_index(struct image_frames *frames, enum frame_section section, struct fde_index *index)
{
    index->built = true;
    if (section == DEBUG_FRAME)
        frames->debug_frame = image_debug_section(frames->process, frames->image, ".debug_frame");
    uint64_t start = section == EH_FRAME ? frames->tables.eh_frame : 0;
    uint64_t size = section == EH_FRAME ? frames->tables.eh_frame_size : frames->debug_frame.size;
    for (uint64_t offset = 0, length; offset < size && (length = read_record(frames, section, start + offset).size);
         offset += 4 + length) {
        struct fde fde;
        if (parse_fde(frames, section, start + offset, &fde) && fde.size && fde.start > frames->image->start)
            vector_push(&index->entries, (struct fde_entry){fde.start, fde.size, start + offset});
    }
    vector_sort(&index->entries, compare_entries);
}

static bool row_by_index(struct image_frames *frames, enum frame_section section, uint64_t pc, struct unwind_row *row)
{
    struct fde_index *index = section == EH_FRAME ? &frames->eh_frame_index : &frames->debug_frame_index;
    if (!index->built)
        build_index(frames, section, index);
    if (!index->entries.count)
        return false;
    const struct fde_entry *entry =
        bsearch(&pc, index->entries.items, index->entries.count, sizeof *entry, locate_in_entry);
    return entry && row_at(frames, section, entry->position, pc, row);
}

bool cfi_find_row(struct image_frames *frames, uint64_t pc, struct unwind_row *row)
{
    uint64_t fde = search_eh_frame_header(frames->process, frames->tables.eh_frame_header, pc);
    return (fde && row_at(frames, EH_FRAME, fde, pc, row)) || row_by_index(frames, EH_FRAME, pc, row) ||
           row_by_index(frames, DEBUG_FRAME, pc, row);
}

void image_frames_release(struct image_frames *frames)
{
    vector_free(&frames->eh_frame_index.entries);
    vector_free(&frames->debug_frame_index.entries);
}
