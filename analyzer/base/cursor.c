#include "base/cursor.h"

struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
    if (!bytes.data || offset > bytes.size || size > bytes.size - offset)
        return (struct bytes){0};
    return (struct bytes){bytes.data + offset, size};
}

struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
    return bytes_slice(bytes, offset, bytes.size - offset);
}

const char *bytes_string(struct bytes bytes, uint64_t offset)
{
    struct bytes rest = bytes_from(bytes, offset);
    return rest.data && memchr(rest.data, 0, rest.size) ? (const char *)rest.data : NULL;
}

bool bytes_start_with(struct bytes bytes, const void *prefix, size_t size)
{
    return bytes.data && bytes.size >= size && memcmp(bytes.data, prefix, size) == 0;
}

/* Much of a dump is zeros, which memchr() passes many times faster than memmem(). */
struct bytes bytes_find(struct bytes bytes, const char *text)
{
    enum {
        STRETCH = 1024,
    };
    size_t length = strlen(text);
    for (const uint8_t *start; bytes.size && (start = memchr(bytes.data, *text, bytes.size));) {
        bytes = bytes_from(bytes, (size_t)(start - bytes.data));
        const uint8_t *hit = memmem(start, bytes.size < STRETCH + length ? bytes.size : STRETCH + length, text, length);
        if (hit)
            return bytes_from(bytes, (size_t)(hit - start));
        bytes = bytes_from(bytes, STRETCH);
    }
    return (struct bytes){0};
}

struct cursor cursor_at(struct bytes bytes, uint64_t offset)
{
    bool outside = offset > bytes.size;
    return (struct cursor){bytes, outside ? bytes.size : offset, outside};
}

size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->bytes.size - cursor->offset;
}

struct bytes cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor->failed = true;
        return (struct bytes){0};
    }
    cursor->offset += size;
    return bytes_slice(cursor->bytes, cursor->offset - size, size);
}

void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor_bytes(cursor, size);
}

void cursor_align(struct cursor *cursor, size_t alignment)
{
    cursor_skip(cursor, (alignment - cursor->offset % alignment) % alignment);
}

uint8_t cursor_u8(struct cursor *cursor)
{
    return bytes_u8(cursor_bytes(cursor, 1), 0);
}

uint16_t cursor_u16(struct cursor *cursor)
{
    return bytes_u16(cursor_bytes(cursor, 2), 0);
}

uint32_t cursor_u32(struct cursor *cursor)
{
    return bytes_u32(cursor_bytes(cursor, 4), 0);
}

uint64_t cursor_u64(struct cursor *cursor)
{
    return bytes_u64(cursor_bytes(cursor, 8), 0);
}

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && shift + 7 < 64 ? sign_extend(value, shift + 7) : value;
    }
    cursor->failed = true;
    return 0;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
    return read_leb(cursor, false);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)read_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
    const char *string = cursor->failed ? NULL : bytes_string(cursor->bytes, cursor->offset);
    if (!string) {
        cursor->failed = true;
        return "";
    }
    cursor->offset += strlen(string) + 1;
    return string;
}
