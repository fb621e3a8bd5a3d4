#include "dump/codec.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/arena.h"

enum {
    WINDOW_BITS = 31, /* what zstd --long can ask for */
    GZIP_WINDOW = MAX_WBITS + 16,
};

static void *zstd_create(void)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context)
        ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, WINDOW_BITS);
    return context;
}

static bool zstd_decode(void *state, struct codec_buffers *buffers)
{
    ZSTD_inBuffer input = {buffers->input.data, buffers->input.size, 0};
    ZSTD_outBuffer output = {buffers->output, buffers->capacity, 0};
    size_t result = ZSTD_decompressStream(state, &output, &input);
    buffers->input = bytes_from(buffers->input, input.pos);
    buffers->produced = output.pos;
    return !ZSTD_isError(result);
}

static void zstd_destroy(void *state)
{
    ZSTD_freeDCtx(state);
}

static void *gzip_create(void)
{
    z_stream *stream = allocate(1, sizeof *stream);
    if (inflateInit2(stream, GZIP_WINDOW) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

static bool gzip_decode(void *state, struct codec_buffers *buffers)
{
    z_stream *stream = state;
    stream->next_in = buffers->input.data;
    stream->avail_in = (uInt)buffers->input.size;
    stream->next_out = buffers->output;
    stream->avail_out = (uInt)buffers->capacity;
    int result = inflate(stream, Z_NO_FLUSH);
    buffers->input = (struct bytes){stream->next_in, stream->avail_in};
    buffers->produced = buffers->capacity - stream->avail_out;
    if (result == Z_STREAM_END) /* another member may follow */
        result = inflateReset(stream);
    return result == Z_OK || result == Z_BUF_ERROR;
}

static void gzip_destroy(void *state)
{
    inflateEnd(state);
    free(state);
}

static void *xz_create(void)
{
    lzma_stream *stream = allocate(1, sizeof *stream);
    if (lzma_stream_decoder(stream, UINT64_C(1) << WINDOW_BITS, LZMA_CONCATENATED) == LZMA_OK)
        return stream;
    free(stream);
    return NULL;
}

static bool xz_decode(void *state, struct codec_buffers *buffers)
{
    lzma_stream *stream = state;
    stream->next_in = buffers->input.data;
    stream->avail_in = buffers->input.size;
    stream->next_out = buffers->output;
    stream->avail_out = buffers->capacity;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    buffers->input = (struct bytes){stream->next_in, stream->avail_in};
    buffers->produced = buffers->capacity - stream->avail_out;
    return result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR;
}

static void xz_destroy(void *state)
{
    lzma_end(state);
    free(state);
}

static void *lz4_create(void)
{
    LZ4F_dctx *context = NULL;
    return LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) ? NULL : context;
}

static bool lz4_decode(void *state, struct codec_buffers *buffers)
{
    size_t used = buffers->input.size;
    buffers->produced = buffers->capacity;
    size_t result = LZ4F_decompress(state, buffers->output, &buffers->produced, buffers->input.data, &used, NULL);
    buffers->input = bytes_from(buffers->input, used);
    return !LZ4F_isError(result);
}

static void lz4_destroy(void *state)
{
    LZ4F_freeDecompressionContext(state);
}

const struct codec *codec_for(struct bytes start)
{
    static const struct {
        const char *magic;
        struct codec codec;
    } codecs[] = {
        {"\x28\xb5\x2f\xfd", {"zstd", zstd_create, zstd_decode, zstd_destroy}},
        {"\x50\x2a\x4d\x18",
         {"zstd", zstd_create, zstd_decode, zstd_destroy}}, /* pzstd starts with a skippable frame */
        {"\x1f\x8b", {"gzip", gzip_create, gzip_decode, gzip_destroy}},
        {"\3757zXZ", {"xz", xz_create, xz_decode, xz_destroy}},
        {"\x04\x22\x4d\x18", {"lz4", lz4_create, lz4_decode, lz4_destroy}},
    };
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (bytes_start_with(start, codecs[i].magic, strlen(codecs[i].magic)))
            return &codecs[i].codec;
    return NULL;
}
