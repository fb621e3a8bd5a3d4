/* The dump's address space. */
#include <unistd.h>

#include "dump/reader.h"

struct bytes dump_file_range(struct dump *dump, uint64_t offset, uint64_t size)
{
    uint64_t end = size > UINT64_MAX - offset ? UINT64_MAX : offset + size;
    if (size && end > dump->expected_size) {
        dump->expected_size = end;
        dump->truncated = true;
    }
    struct bytes rest = bytes_from(dump->file, offset);
    return size < rest.size ? bytes_slice(rest, 0, size) : rest;
}

void dump_add_segment(struct dump *dump, struct dump_segment segment, uint64_t file_offset)
{
    if (segment.end <= segment.start)
        return;
    if (segment.saved_size > segment.end - segment.start)
        segment.saved_size = segment.end - segment.start;
    segment.bytes = dump_file_range(dump, file_offset, segment.saved_size);
    vector_push(&dump->segments, segment);
}

static int compare_segments(const void *left, const void *right)
{
    const struct dump_segment *a = left, *b = right;
    return a->start != b->start ? compare_u64(a->start, b->start) : compare_u64(b->saved_size, a->saved_size);
}

static int compare_mappings(const void *left, const void *right)
{
    return compare_u64(((const struct dump_mapping *)left)->start, ((const struct dump_mapping *)right)->start);
}

/* Where two segments overlap, saved bytes win over unsaved ones, and then the lower segment wins. */
static void separate(struct dump_segment *lower, struct dump_segment *upper)
{
    if (upper->start >= lower->end)
        return;
    uint64_t saved_end = lower->start + lower->saved_size;
    if (upper->start + upper->saved_size > saved_end)
        lower->end = upper->start > saved_end ? upper->start : saved_end;
    uint64_t overlap = lower->end - upper->start;
    upper->start = lower->end;
    upper->saved_size -= overlap < upper->saved_size ? overlap : upper->saved_size;
    upper->bytes = bytes_from(upper->bytes, overlap);
}

void dump_sort_memory(struct dump *dump)
{
    vector_sort(&dump->mappings, compare_mappings);
    vector_sort(&dump->segments, compare_segments);
    size_t kept = 0;
    vector_each (segment, &dump->segments) {
        if (kept)
            separate(&dump->segments.items[kept - 1], segment);
        if (segment->start < segment->end)
            dump->segments.items[kept++] = *segment;
    }
    dump->segments.count = kept;
}

size_t dump_segment_index(const struct dump *dump, uint64_t address)
{
    /* Searches ask about many words that are zero or small numbers. */
    if (!dump->segments.count || address < dump->segments.items[0].end)
        return 0;
    return vector_upper_bound(&dump->segments, end, address);
}

const struct dump_segment *dump_segment_at(const struct dump *dump, uint64_t address)
{
    size_t index = dump_segment_index(dump, address);
    bool found = index < dump->segments.count && dump->segments.items[index].start <= address;
    return found ? &dump->segments.items[index] : NULL;
}

static int locate_in_mapping(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct dump_mapping *mapping = item;
    return (address >= mapping->end) - (address < mapping->start);
}

const struct dump_mapping *dump_mapping_at(const struct dump *dump, uint64_t address)
{
    if (!dump->mappings.count)
        return NULL;
    return bsearch(&address, dump->mappings.items, dump->mappings.count, sizeof(struct dump_mapping),
                   locate_in_mapping);
}

enum memory_status dump_status(const struct dump *dump, uint64_t address)
{
    const struct dump_segment *segment = dump_segment_at(dump, address);
    if (!segment)
        return dump_mapping_at(dump, address) ? MEMORY_NOT_SAVED : MEMORY_UNMAPPED;
    uint64_t offset = address - segment->start;
    if (offset < segment->bytes.size)
        return MEMORY_PRESENT;
    return offset < segment->saved_size ? MEMORY_CUT_OFF : MEMORY_NOT_SAVED;
}

struct bytes dump_view(const struct dump *dump, uint64_t address)
{
    const struct dump_segment *segment = dump_segment_at(dump, address);
    if (!segment || address - segment->start >= segment->bytes.size)
        return (struct bytes){0};
    return bytes_from(segment->bytes, address - segment->start);
}

bool dump_read(const struct dump *dump, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct bytes view = dump_view(dump, address + done);
        if (!view.data)
            return false;
        size_t piece = view.size < size - done ? view.size : size - done;
        memcpy((uint8_t *)buffer + done, view.data, piece);
        done += piece;
    }
    return true;
}

size_t dump_copy(const struct dump *dump, uint64_t address, void *buffer, size_t size)
{
    struct bytes view = dump_view(dump, address);
    if (!view.data || dump->descriptor < 0)
        return 0;
    ssize_t copied = pread(dump->descriptor, buffer, size < view.size ? size : view.size, view.data - dump->file.data);
    return copied > 0 ? (size_t)copied : 0;
}

uint64_t dump_u64_or_zero(const struct dump *dump, uint64_t address)
{
    uint64_t value = 0;
    return dump_read(dump, address, &value, sizeof value) ? value : 0;
}
