/* A minidump lists the bytes that it saved apart from the process's regions. This joins the two into segments. */
#include "dump/minidump.h"

enum {
    RANGE_SIZE = 16,
    MEMORY64_OFFSET = 8,
    MEMORY64_RANGES = 16,
};

enum {
    REGION_SIZE = 24,
    REGION_STATE = 32,
    REGION_PROTECTION = 36,
    REGION_ENTRY_SIZE = 48,
    STATE_COMMITTED = 0x1000,
    STATE_FREE = 0x10000,
    PROTECTION_READABLE = 0xee,
    PROTECTION_WRITABLE = 0xcc,
    PROTECTION_EXECUTABLE = 0xf0,
    PROTECTION_GUARD = 0x100,
};

typedef VECTOR(struct dump_segment) segment_list;

/* In heap and full dumps a stack has the offset 0, and its bytes are in the list of memory. */
static void add_range(struct dump *dump, struct bytes range, bool writable)
{
    uint64_t start = bytes_u64(range, 0), size = bytes_u32(range, 8), offset = bytes_u32(range, 12);
    struct dump_segment segment = {start, start + size, size, .readable = true, .writable = writable};
    if (offset)
        dump_add_segment(dump, segment, offset);
}

static void add_saved_ranges(const struct minidump *minidump)
{
    struct dump *dump = minidump->dump;
    struct bytes list = minidump_list(minidump->memory, RANGE_SIZE);
    for (; list.size; list = bytes_from(list, RANGE_SIZE))
        add_range(dump, list, false);
    list = minidump_list(minidump->memory64.data ? (struct bytes){0} : minidump->threads, MINIDUMP_THREAD_SIZE);
    for (; list.size; list = bytes_from(list, MINIDUMP_THREAD_SIZE))
        add_range(dump, bytes_from(list, MINIDUMP_THREAD_STACK), true);

    uint64_t offset = bytes_u64(minidump->memory64, MEMORY64_OFFSET);
    list = bytes_from(minidump->memory64, MEMORY64_RANGES);
    for (uint64_t left = bytes_u64(minidump->memory64, 0); left && list.size >= RANGE_SIZE; left--) {
        uint64_t start = bytes_u64(list, 0), size = bytes_u64(list, 8);
        if (offset + size < offset)
            break;
        dump_add_segment(dump, (struct dump_segment){start, start + size, size, .readable = true}, offset);
        offset += size;
        list = bytes_from(list, RANGE_SIZE);
    }
}

/* In rising order and disjoint, whatever the stream says. */
static segment_list read_regions(struct bytes stream)
{
    segment_list regions = {0};
    uint32_t entry_size = bytes_u32(stream, 4);
    struct bytes list = bytes_from(stream, bytes_u32(stream, 0));
    for (uint64_t left = bytes_u64(stream, 8); left && entry_size >= REGION_ENTRY_SIZE && list.size >= entry_size;
         left--, list = bytes_from(list, entry_size)) {
        uint32_t state = bytes_u32(list, REGION_STATE), protection = bytes_u32(list, REGION_PROTECTION);
        if (state != STATE_COMMITTED || protection & PROTECTION_GUARD)
            protection = 0;
        struct dump_segment region = {
            .start = bytes_u64(list, 0),
            .end = bytes_u64(list, 0) + bytes_u64(list, REGION_SIZE),
            .readable = protection & PROTECTION_READABLE,
            .writable = protection & PROTECTION_WRITABLE,
            .executable = protection & PROTECTION_EXECUTABLE,
        };
        if (state != STATE_FREE && region.start < region.end &&
            (!regions.count || region.start >= vector_last(&regions)->end))
            vector_push(&regions, region);
    }
    return regions;
}

/* Extends the last segment where it can, so that a table or an object that spans two ranges can be viewed whole. */
static void append(segment_list *joined, struct dump_segment next)
{
    struct dump_segment *last = joined->count ? vector_last(joined) : NULL;
    bool continues = last && last->end == next.start && last->bytes.size == last->end - last->start &&
                     (!next.saved_size || last->bytes.data + last->bytes.size == next.bytes.data) &&
                     last->readable == next.readable && last->writable == next.writable &&
                     last->executable == next.executable;
    if (!continues) {
        vector_push(joined, next);
        return;
    }
    last->end = next.end;
    last->saved_size += next.saved_size;
    last->bytes.size += next.bytes.size;
}

/* Takes the part below `end` off a segment. */
static struct dump_segment take_until(struct dump_segment *segment, uint64_t end)
{
    struct dump_segment part = *segment;
    uint64_t size = end - segment->start;
    part.end = segment->start = end;
    part.saved_size = size < part.saved_size ? size : part.saved_size;
    part.bytes.size = size < part.bytes.size ? size : part.bytes.size;
    segment->saved_size -= part.saved_size;
    segment->bytes = bytes_from(segment->bytes, part.bytes.size);
    return part;
}

static uint64_t lesser(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

/* Uses up both lists. Saved bytes take the protection of the region that they lie in. */
static segment_list join(segment_list ranges, segment_list regions)
{
    segment_list joined = {0};
    struct dump_segment none = {.start = UINT64_MAX, .end = UINT64_MAX};
    for (size_t i = 0, j = 0; i < ranges.count || j < regions.count;) {
        struct dump_segment *range = i < ranges.count ? &ranges.items[i] : &none;
        struct dump_segment *region = j < regions.count ? &regions.items[j] : &none;
        if (range->start < region->start) {
            append(&joined, take_until(range, lesser(range->end, region->start)));
        } else if (region->start < range->start) {
            append(&joined, take_until(region, lesser(region->end, range->start)));
        } else {
            uint64_t end = lesser(range->end, region->end);
            struct dump_segment saved = take_until(range, end), part = take_until(region, end);
            part.saved_size = saved.saved_size;
            part.bytes = saved.bytes;
            append(&joined, part);
        }
        i += range != &none && range->start == range->end;
        j += region != &none && region->start == region->end;
    }
    return joined;
}

void read_minidump_memory(const struct minidump *minidump)
{
    struct dump *dump = minidump->dump;
    add_saved_ranges(minidump);
    dump_sort_memory(dump);
    segment_list regions = read_regions(minidump->regions);
    dump->lists_all_mappings = regions.count && !dump->truncated;
    segment_list joined = join((segment_list){dump->segments.items, dump->segments.count, 0}, regions);
    vector_free(&regions);
    vector_free(&dump->segments);
    dump->segments.items = joined.items;
    dump->segments.count = joined.count;
    dump->segments.capacity = joined.capacity;
}
