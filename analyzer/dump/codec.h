/* zstd, gzip, xz, lz4 and bzip2 behind one streaming interface. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct codec_buffers {
    struct bytes input; /* advanced past what was used */
    uint8_t *output;
    size_t capacity, produced;
};

struct codec {
    const char *name;
    void *(*create)(struct error *error);                       /* NULL when its library or memory is lacking */
    bool (*decode)(void *state, struct codec_buffers *buffers); /* false for damaged data */
    void (*destroy)(void *state);
};

/* NULL when `start` is not the start of a compressed stream. */
const struct codec *codec_for(struct bytes start);
/* As much of the stream as is sound and fits; gives its size. */
size_t codec_unpack(const struct codec *codec, struct bytes input, uint8_t *output, size_t capacity);
/* The length of a file's name without a last .gz, .zst or the like. */
size_t length_without_codec_ending(const char *name);
