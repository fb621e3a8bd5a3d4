#include "unwind/compact.h"

#include "image/symbols.h"

enum {
    INDEX_ENTRY_SIZE = 12,
    PAGE_REGULAR = 2,
    PAGE_COMPRESSED = 3,
    LOW_24_BITS = 0xffffff,
    X64_MODE_FRAME = 1,
    X64_MODE_FRAMELESS = 2,
    X64_MODE_FRAMELESS_LARGE = 3,
    X64_MODE_DWARF = 4,
    ARM64_MODE_FRAMELESS = 2,
    ARM64_MODE_DWARF = 3,
    ARM64_MODE_FRAME = 4,
    X64_RETURN_COLUMN = 16,
    WORD = 8,
};

static const uint8_t x64_saved[] = {X64_RBX, X64_R12, X64_R13, X64_R14, X64_R15, X64_RBP};

struct compact_entry {
    uint32_t function, encoding;
};

static uint32_t bits(uint32_t value, unsigned first, unsigned count)
{
    return value >> first & ((UINT32_C(1) << count) - 1);
}

/* The last of `count` entries whose first word, masked, is at most `key`; none if there is none. */
static struct bytes last_at_most(struct bytes entries, uint32_t count, uint64_t entry_size, uint32_t mask, uint32_t key)
{
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if ((bytes_u32(entries, middle * entry_size) & mask) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? bytes_slice(entries, (low - 1) * entry_size, entry_size) : (struct bytes){0};
}

/* An encoding of 0 means that there is no information. */
static struct compact_entry find_entry(struct bytes table, uint32_t offset)
{
    struct bytes index = last_at_most(bytes_from(table, bytes_u32(table, 20)), bytes_u32(table, 24), INDEX_ENTRY_SIZE,
                                      UINT32_MAX, offset);
    if (bytes_u32(table, 0) != 1 || !bytes_u32(index, 4))
        return (struct compact_entry){0};
    struct bytes page = bytes_from(table, bytes_u32(index, 4));
    struct bytes entries = bytes_from(page, bytes_u16(page, 4));
    if (bytes_u32(page, 0) == PAGE_REGULAR) {
        struct bytes entry = last_at_most(entries, bytes_u16(page, 6), 8, UINT32_MAX, offset);
        return (struct compact_entry){bytes_u32(entry, 0), bytes_u32(entry, 4)};
    }
    struct bytes entry = last_at_most(entries, bytes_u16(page, 6), 4, LOW_24_BITS, offset - bytes_u32(index, 0));
    if (bytes_u32(page, 0) != PAGE_COMPRESSED || !entry.data)
        return (struct compact_entry){0};
    uint64_t number = bytes_u8(entry, 3), common_count = bytes_u32(table, 8);
    return (struct compact_entry){
        .function = bytes_u32(index, 0) + (bytes_u32(entry, 0) & LOW_24_BITS),
        .encoding = number < common_count ? bytes_u32(table, bytes_u32(table, 4) + number * 4)
                                          : bytes_u32(page, bytes_u16(page, 8) + (number - common_count) * 4),
    };
}

static void start_row(struct unwind_row *row, unsigned base, uint64_t offset, unsigned return_register)
{
    row->frame_address = (struct register_rule){.kind = RULE_IN_REGISTER, .source = (uint8_t)base, .offset = offset};
    row->return_register = return_register;
    row->rule_count = 0;
}

/* The register lies `words` below the canonical frame address. */
static void add_saved(struct unwind_row *row, unsigned number, uint64_t words)
{
    row->rules[row->rule_count++] =
        (struct register_rule){.number = (uint8_t)number, .kind = RULE_SAVED_AT_OFFSET, .offset = -words * WORD};
}

static void x64_frame_row(uint32_t encoding, struct unwind_row *row)
{
    start_row(row, X64_RBP, 2 * WORD, X64_RETURN_COLUMN);
    add_saved(row, X64_RETURN_COLUMN, 1);
    add_saved(row, X64_RBP, 2);
    for (unsigned i = 0; i < 5; i++) {
        uint32_t which = bits(encoding, i * 3, 3);
        if (which && which < COUNT_OF(x64_saved))
            add_saved(row, x64_saved[which - 1], 2 + bits(encoding, 16, 8) - i);
    }
}

/* The order of the pushes is a permutation, numbered in a mixed radix whose digits pick from the registers left. */
static bool x64_frameless_row(uint32_t encoding, uint64_t frame_size, struct unwind_row *row)
{
    uint32_t count = bits(encoding, 10, 3), permutation = bits(encoding, 0, 10);
    uint8_t left[COUNT_OF(x64_saved)];
    uint32_t digits[COUNT_OF(x64_saved)];
    if (count > sizeof left)
        return false;
    memcpy(left, x64_saved, sizeof left);
    for (uint32_t i = count; i-- > 0;) {
        digits[i] = permutation % ((uint32_t)sizeof left - i);
        permutation /= (uint32_t)sizeof left - i;
    }
    start_row(row, X64_RSP, frame_size, X64_RETURN_COLUMN);
    add_saved(row, X64_RETURN_COLUMN, 1);
    for (uint32_t i = 0; i < count; i++) {
        add_saved(row, left[digits[i]], 1 + count - i);
        memmove(left + digits[i], left + digits[i] + 1, sizeof left - digits[i] - 1);
    }
    return true;
}

static bool x64_row(struct image_frames *frames, struct compact_entry entry, struct unwind_row *row)
{
    uint32_t size = bits(entry.encoding, 16, 8);
    switch (bits(entry.encoding, 24, 4)) {
    case X64_MODE_FRAME:
        x64_frame_row(entry.encoding, row);
        return true;
    case X64_MODE_FRAMELESS:
        return x64_frameless_row(entry.encoding, (uint64_t)size * WORD, row);
    case X64_MODE_FRAMELESS_LARGE: /* the field says where in the code the size is */
        return process_read_u32(frames->process, frames->image->start + entry.function + size, &size) &&
               x64_frameless_row(entry.encoding, size + (uint64_t)bits(entry.encoding, 13, 3) * WORD, row);
    default:
        return false;
    }
}

static bool arm64_row(uint32_t encoding, struct unwind_row *row)
{
    uint64_t words = 0;
    if (bits(encoding, 24, 4) == ARM64_MODE_FRAME) {
        start_row(row, ARM64_FP, 2 * WORD, ARM64_LR);
        add_saved(row, ARM64_LR, ++words);
        add_saved(row, ARM64_FP, ++words);
    } else if (bits(encoding, 24, 4) == ARM64_MODE_FRAMELESS) {
        start_row(row, ARM64_SP, (uint64_t)bits(encoding, 12, 12) * 2 * WORD, ARM64_LR);
    } else {
        return false;
    }
    for (unsigned number = ARM64_X19; number < ARM64_FP; number++)
        if (bits(encoding, (number - ARM64_X19) / 2, 1))
            add_saved(row, number, ++words);
    return true;
}

bool compact_find_row(struct image_frames *frames, uint64_t pc, struct unwind_row *row, bool *body_only)
{
    if (!frames->tables.compact)
        return false;
    if (!frames->compact.data)
        frames->compact =
            image_bytes(frames->process, frames->image, frames->tables.compact, frames->tables.compact_size);
    struct compact_entry entry = find_entry(frames->compact, (uint32_t)(pc - frames->image->start));
    bool x64 = frames->process->arch->id == ARCH_X64;
    if (bits(entry.encoding, 24, 4) == (x64 ? X64_MODE_DWARF : ARM64_MODE_DWARF))
        return cfi_row_of_fde(frames, frames->tables.eh_frame + (entry.encoding & LOW_24_BITS), pc, row);
    *body_only = x64 ? x64_row(frames, entry, row) : arm64_row(entry.encoding, row);
    return *body_only;
}
