/* zstd, gzip, xz and lz4 behind one streaming interface. */
#pragma once

#include "base/cursor.h"

struct codec_buffers {
    struct bytes input; /* advanced past what was used */
    uint8_t *output;
    size_t capacity, produced;
};

struct codec {
    const char *name;
    void *(*create)(void);                                      /* NULL when memory is short */
    bool (*decode)(void *state, struct codec_buffers *buffers); /* false for damaged data */
    void (*destroy)(void *state);
};

/* NULL when `start` is not the start of a compressed stream. */
const struct codec *codec_for(struct bytes start);
