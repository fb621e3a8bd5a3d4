/* The encoding is a stream of bits, lowest first, that dotnet/runtime describes in its GCInfo data contract. */
#include "metadata/gc_info.h"

#include "base/budgets.h"

enum header_flag {
    FLAG_VARARGS = 1,
    FLAG_COOKIE = 4,
    FLAG_PSP = 8,
    FLAG_CONTEXT_SHIFT = 4,
    FLAG_FRAME_REGISTER = 0x40,
    FLAG_ONLY_LEAF = 0x80,
    FLAG_EDIT_AND_CONTINUE = 0x100,
    FLAG_REVERSE_PINVOKE = 0x200,
};

/* How many bits each group of a number has. */
enum group_size {
    CODE_SIZE_GROUP = 8,
    PROLOG_GROUP = 5,
    EPILOG_GROUP = 3,
    STACK_OFFSET_GROUP = 6,
    STACK_DELTA_GROUP = 4,
    EDIT_AREA_GROUP = 4,
    OUTGOING_GROUP = 3,
    RANGE_COUNT_GROUP = 1,
    RANGE_GROUP = 6,
    STACK_COUNT_GROUP = 2,
    UNTRACKED_COUNT_GROUP = 1,
    REGISTER_GROUP = 3,
    REGISTER_DELTA_GROUP = 2,
    POINTER_SIZE_GROUP = 3,
    RUN_GROUP = 2,
    SKIP_GROUP = 4,
};

enum {
    FLAG_BITS = 10,
    CHUNK_BITS = 6,
    FIRST_UNBIASED_VERSION = 4, /* earlier ones store a safe point as its return address minus one */
};

static const struct encoding {
    unsigned frame_register_group, count_group; /* the latter for registers and safe points */
    unsigned code_shift;
    bool has_fixed_edit_frame, always_only_leaf;
    const char *psp_base;
} ENCODINGS[] = {
    [ARCH_X64] = {3, 2, 0, false, false, "initial.sp"},
    [ARCH_ARM64] = {2, 3, 2, true, true, "caller.sp"},
};

struct bits {
    struct bytes bytes;
    uint64_t position;
    bool failed;
};

static uint64_t take(struct bits *bits, uint64_t count)
{
    uint64_t value = 0;
    if (count > 32 || bits->position + count > 8 * (uint64_t)bits->bytes.size)
        bits->failed = true;
    for (unsigned i = 0; i < count && !bits->failed; i++, bits->position++)
        value |= (uint64_t)(bits->bytes.data[bits->position / 8] >> bits->position % 8 & 1) << i;
    return value;
}

/* After each group, one bit says whether another follows. */
static uint64_t take_groups(struct bits *bits, unsigned group, unsigned *width)
{
    uint64_t value = 0;
    *width = 0;
    do {
        value |= take(bits, group) << *width;
        *width += group;
        bits->failed |= *width > 40;
    } while (take(bits, 1));
    return value;
}

static uint32_t take_number(struct bits *bits, unsigned group)
{
    unsigned width;
    return (uint32_t)take_groups(bits, group, &width);
}

static int64_t take_stack_offset(struct bits *bits)
{
    unsigned width;
    uint64_t words = take_groups(bits, STACK_OFFSET_GROUP, &width);
    return 8 * (int64_t)sign_extend(words, width);
}

static void read_optional_parts(struct bits *bits, const struct arch *arch, uint64_t flags, struct gc_info *info)
{
    const struct encoding *encoding = &ENCODINGS[arch->id];
    info->varargs = flags & FLAG_VARARGS;
    info->has_cookie = flags & FLAG_COOKIE;
    info->has_psp = flags & FLAG_PSP && info->version < FIRST_UNBIASED_VERSION;
    info->context = (enum generic_context_kind)(flags >> FLAG_CONTEXT_SHIFT & 3);
    if (info->has_cookie || info->context)
        info->prolog_size = (take_number(bits, PROLOG_GROUP) + 1) << info->offset_shift;
    if (info->has_cookie) {
        uint32_t epilog_size = take_number(bits, EPILOG_GROUP) << info->offset_shift;
        info->cookie_kept = (struct code_offsets){info->prolog_size, info->code_size - epilog_size};
        info->cookie_offset = take_stack_offset(bits);
    }
    if (info->has_psp)
        info->psp_offset = take_stack_offset(bits);
    if (info->context)
        info->context_offset = take_stack_offset(bits);
    if (info->has_frame_register)
        info->frame_register =
            arch_register(arch, take_number(bits, encoding->frame_register_group) ^ arch->encoded_fp);
    for (int i = 0; flags & FLAG_EDIT_AND_CONTINUE && i <= encoding->has_fixed_edit_frame; i++)
        take_number(bits, EDIT_AREA_GROUP);
    if (flags & FLAG_REVERSE_PINVOKE)
        take_stack_offset(bits);
    info->psp_base = encoding->psp_base;
    info->context_base = info->version < FIRST_UNBIASED_VERSION ? "caller.sp"
                         : info->has_frame_register && info->frame_register < arch->register_count
                             ? arch->register_names[info->frame_register]
                             : "sp";
    info->outgoing_size = 8 * take_number(bits, OUTGOING_GROUP);
    bits->failed |= info->frame_register >= arch->register_count;
}

/* Gives whether it is the long kind of header. */
static bool read_header(struct bits *bits, const struct arch *arch, struct gc_info *info)
{
    const struct encoding *encoding = &ENCODINGS[arch->id];
    bool is_long = take(bits, 1);
    uint64_t flags = is_long ? take(bits, FLAG_BITS) : take(bits, 1) * FLAG_FRAME_REGISTER;
    if (info->version < FIRST_UNBIASED_VERSION)
        info->return_kind = (unsigned)take(bits, is_long ? 4 : 2);
    else
        info->offset_shift = encoding->code_shift;
    info->code_size = take_number(bits, CODE_SIZE_GROUP) << encoding->code_shift;
    info->has_frame_register = flags & FLAG_FRAME_REGISTER;
    info->frame_register = arch->fp;
    info->reports_only_leaf = encoding->always_only_leaf || flags & FLAG_ONLY_LEAF;
    if (is_long)
        read_optional_parts(bits, arch, flags, info);
    bits->failed |= !info->code_size || info->code_size > MAX_METHOD_SIZE;
    return is_long;
}

static void read_places(struct bits *bits, const struct arch *arch, bool has_ranges, struct gc_info *info)
{
    uint32_t safe_points = take_number(bits, ENCODINGS[arch->id].count_group);
    uint32_t ranges = has_ranges ? take_number(bits, RANGE_COUNT_GROUP) : 0;
    unsigned width = 0;
    while (UINT64_C(1) << width < info->code_size >> info->offset_shift)
        width++;
    bits->failed |= safe_points > info->code_size;
    for (uint32_t i = 0; i < safe_points && !bits->failed; i++)
        vector_push(&info->safe_points,
                    ((uint32_t)take(bits, width) << info->offset_shift) + (info->version < FIRST_UNBIASED_VERSION));
    for (uint64_t i = 0, end = 0; i < ranges && !bits->failed; i++) {
        uint64_t start = end + ((uint64_t)take_number(bits, RANGE_GROUP) << info->offset_shift);
        end = start + (((uint64_t)take_number(bits, RANGE_GROUP) + 1) << info->offset_shift);
        bits->failed |= end > info->code_size;
        vector_push(&info->interruptible, (struct code_offsets){(uint32_t)start, (uint32_t)end});
    }
}

static void take_slot_flags(struct bits *bits, struct gc_slot *slot)
{
    slot->interior = take(bits, 1);
    slot->pinned = take(bits, 1);
}

/* A slot that follows one without flags has none either, and is stored as the distance between them. */
static void read_register_slots(struct bits *bits, const struct arch *arch, uint32_t count, struct gc_info *info)
{
    struct gc_slot slot = {.base = GC_SLOT_IN_REGISTER};
    for (uint32_t i = 0, encoded = 0; i < count && !bits->failed; i++) {
        if (!i || slot.interior || slot.pinned) {
            encoded = take_number(bits, REGISTER_GROUP);
            take_slot_flags(bits, &slot);
        } else {
            encoded += take_number(bits, REGISTER_DELTA_GROUP) + 1;
        }
        slot.register_number = arch_register(arch, encoded);
        bits->failed |= slot.register_number >= arch->register_count;
        vector_push(&info->slots, slot);
    }
}

static void read_stack_slots(struct bits *bits, uint32_t count, struct gc_info *info)
{
    struct gc_slot slot = {0};
    for (uint32_t i = 0; i < count && !bits->failed; i++) {
        slot.base = (enum gc_slot_base)take(bits, 2);
        if (!i || slot.interior || slot.pinned) {
            slot.offset = take_stack_offset(bits);
            take_slot_flags(bits, &slot);
        } else {
            slot.offset += 8 * (int64_t)take_number(bits, STACK_DELTA_GROUP);
        }
        bits->failed |= slot.base == GC_SLOT_IN_REGISTER;
        vector_push(&info->slots, slot);
    }
}

bool gc_info_read(struct bytes bytes, const struct arch *arch, unsigned version, struct gc_info *info)
{
    struct bits bits = {bytes, 0, false};
    *info = (struct gc_info){.version = version, .bytes = bytes};
    read_places(&bits, arch, read_header(&bits, arch, info), info);
    uint32_t registers = take(&bits, 1) ? take_number(&bits, ENCODINGS[arch->id].count_group) : 0;
    bool uses_stack = take(&bits, 1);
    uint32_t tracked = uses_stack ? take_number(&bits, STACK_COUNT_GROUP) : 0;
    uint32_t untracked = uses_stack ? take_number(&bits, UNTRACKED_COUNT_GROUP) : 0;
    bits.failed |= (uint64_t)registers + tracked + untracked > MAX_GC_SLOTS;
    read_register_slots(&bits, arch, registers, info);
    read_stack_slots(&bits, tracked, info);
    info->tracked_count = info->slots.count;
    read_stack_slots(&bits, untracked, info);
    info->liveness_position = bits.position;
    return !bits.failed;
}

void gc_info_free(struct gc_info *info)
{
    vector_free(&info->safe_points);
    vector_free(&info->interruptible);
    vector_free(&info->slots);
}

static void read_flags(struct bits *bits, size_t count, bool *flags)
{
    for (size_t i = 0; i < count; i++)
        flags[i] = take(bits, 1);
}

/* Either one bit for each flag, or the lengths of alternating runs, of which the first is clear. */
static void read_packed_flags(struct bits *bits, size_t count, bool *flags)
{
    if (!take(bits, 1)) {
        read_flags(bits, count, flags);
        return;
    }
    bool swapped = take(bits, 1), set = false;
    for (size_t done = 0, runs = 0; done < count && !bits->failed; runs++, set = !set) {
        size_t length = (size_t)take_number(bits, set == swapped ? SKIP_GROUP : RUN_GROUP) + (runs > 0);
        bits->failed |= length > count - done;
        for (; length && !bits->failed; length--)
            flags[done++] = set;
    }
}

static uint64_t next_whole_byte(uint64_t position)
{
    return (position + 7) / 8 * 8;
}

/* Starts at the live slots of the safe points. `width` is that of the pointers to them, or 0 if they are in line. */
static struct bits open_liveness(const struct gc_info *info, uint64_t *width)
{
    struct bits bits = {info->bytes, info->liveness_position, false};
    *width = info->safe_points.count && take(&bits, 1) ? (uint64_t)take_number(&bits, POINTER_SIZE_GROUP) + 1 : 0;
    return bits;
}

bool gc_info_live_at_safe_point(const struct gc_info *info, uint32_t offset, bool *live)
{
    size_t index = 0, count = info->safe_points.count;
    while (index < count && info->safe_points.items[index] != offset)
        index++;
    if (index == count || !info->tracked_count)
        return index < count;
    uint64_t width;
    struct bits bits = open_liveness(info, &width);
    if (!width) {
        bits.position += index * info->tracked_count;
        read_flags(&bits, info->tracked_count, live);
        return !bits.failed;
    }
    uint64_t states = next_whole_byte(bits.position + count * width);
    bits.position += index * width;
    uint64_t state = take(&bits, width);
    bits.position = states + state;
    read_packed_flags(&bits, info->tracked_count, live);
    return !bits.failed;
}

/* A chunk has the slots that are live anywhere in it, which of them are live at its end, and where each changes. */
static void read_chunk(struct bits *bits, size_t count, uint64_t offset, bool *live)
{
    read_packed_flags(bits, count, live);
    struct bits changes = *bits;
    for (size_t i = 0; i < count; i++)
        changes.position += live[i];
    for (size_t i = 0; i < count; i++) {
        if (!live[i])
            continue;
        live[i] = take(bits, 1);
        while (take(&changes, 1))
            live[i] ^= take(&changes, CHUNK_BITS) > offset;
    }
    bits->failed |= changes.failed;
}

bool gc_info_live_in_range(const struct gc_info *info, uint32_t offset, bool *live)
{
    /* The ranges are laid end to end, and then cut into chunks. */
    uint64_t length = 0, place = UINT64_MAX, width;
    vector_each (range, &info->interruptible) {
        if (offset >= range->start && offset < range->end)
            place = length + ((offset - range->start) >> info->offset_shift);
        length += (range->end - range->start) >> info->offset_shift;
    }
    if (place == UINT64_MAX || !info->tracked_count)
        return place != UINT64_MAX;
    memset(live, 0, info->tracked_count);
    struct bits bits = open_liveness(info, &width);
    bits.position += info->safe_points.count * info->tracked_count;
    width = take_number(&bits, POINTER_SIZE_GROUP);
    uint64_t pointers = bits.position, chunk_count = ((length - 1) >> CHUNK_BITS) + 1;
    /* A chunk in which nothing changes is left out. */
    for (uint64_t chunk = (place >> CHUNK_BITS) + 1; width && chunk-- && !bits.failed;) {
        bits.position = pointers + chunk * width;
        uint64_t pointer = take(&bits, width);
        if (pointer) {
            bits.position = next_whole_byte(pointers + chunk_count * width) + pointer - 1;
            read_chunk(&bits, info->tracked_count, place - (chunk << CHUNK_BITS), live);
            break;
        }
    }
    return !bits.failed;
}

bool gc_info_live_after_call(const struct gc_info *info, uint32_t offset, bool *live)
{
    if (gc_info_live_at_safe_point(info, offset, live))
        return true;
    if (info->interruptible.count)
        return gc_info_live_in_range(info, offset - (info->version < FIRST_UNBIASED_VERSION), live);
    /* Code that is not optimized lists no call at which only untracked slots are live. */
    memset(live, 0, info->tracked_count);
    return true;
}
