/* The numbers of the JIT's debug information. */
#pragma once

#include "base/cursor.h"

/* Three bits in each nibble, the highest first; the fourth says that more follow. */
struct nibble_reader {
    struct bytes bytes;
    size_t position;
    bool failed;
};

static inline uint32_t read_number(struct nibble_reader *reader)
{
    uint32_t value = 0;
    for (unsigned count = 0; count < 11 && reader->position / 2 < reader->bytes.size; count++) {
        unsigned nibble = (unsigned)reader->bytes.data[reader->position / 2] >> (reader->position % 2 * 4);
        reader->position++;
        value = value << 3 | (nibble & 7);
        if (!(nibble & 8))
            return value;
    }
    reader->failed = true;
    return 0;
}

static inline size_t next_byte(const struct nibble_reader *reader)
{
    return (reader->position + 1) / 2;
}
