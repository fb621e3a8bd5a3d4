/*
 * Bounds-checked reading of little-endian bytes. A read past the end gives zero and sets `failed`, which stays set,
 * so a parser reads a whole record and checks once; `offset` then says where it stopped.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "rtdump needs a little-endian host");

/* Borrowed bytes. `data` is NULL when there are none. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Exactly `size` bytes from `offset`, or none. */
struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size);
/* Everything from `offset` on. */
struct bytes bytes_from(struct bytes bytes, uint64_t offset);
/* The string at `offset`, or NULL when it does not end inside `bytes`. */
const char *bytes_string(struct bytes bytes, uint64_t offset);
bool bytes_start_with(struct bytes bytes, const void *prefix, size_t size);
/* The bytes from the first occurrence of `text` to the end, or none. */
struct bytes bytes_find(struct bytes bytes, const char *text);

/* An integer of up to eight bytes, or 0 when it lies outside. */
static inline uint64_t bytes_integer(struct bytes bytes, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    if (bytes.data && offset <= bytes.size && size <= bytes.size - offset && size <= sizeof value)
        memcpy(&value, bytes.data + offset, size);
    return value;
}

static inline uint8_t bytes_u8(struct bytes bytes, uint64_t offset)
{
    return (uint8_t)bytes_integer(bytes, offset, 1);
}

static inline uint16_t bytes_u16(struct bytes bytes, uint64_t offset)
{
    return (uint16_t)bytes_integer(bytes, offset, 2);
}

static inline uint32_t bytes_u32(struct bytes bytes, uint64_t offset)
{
    return (uint32_t)bytes_integer(bytes, offset, 4);
}

static inline uint64_t bytes_u64(struct bytes bytes, uint64_t offset)
{
    return bytes_integer(bytes, offset, 8);
}

/* The low `bits` bits as a signed number, in two's complement so that adding it to an address wraps safely. */
static inline uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return ((value & (sign | (sign - 1))) ^ sign) - sign;
}

struct cursor {
    struct bytes bytes;
    size_t offset;
    bool failed;
};

struct cursor cursor_at(struct bytes bytes, uint64_t offset);
size_t cursor_left(const struct cursor *cursor);
struct bytes cursor_bytes(struct cursor *cursor, uint64_t size);
void cursor_skip(struct cursor *cursor, uint64_t size);
void cursor_align(struct cursor *cursor, size_t alignment);
uint8_t cursor_u8(struct cursor *cursor);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);
/* "" on failure. */
const char *cursor_string(struct cursor *cursor);
