#include "dump/codec.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <strings.h>
#include <zlib.h>
#include <zstd.h>

#include "base/arena.h"
#include "base/late_library.h"

// clang-format off
#define ZSTD_FUNCTIONS(FUNCTION) \
    FUNCTION(ZSTD_createDCtx) FUNCTION(ZSTD_DCtx_setParameter) FUNCTION(ZSTD_decompressStream) FUNCTION(ZSTD_isError) \
    FUNCTION(ZSTD_freeDCtx)
#define XZ_FUNCTIONS(FUNCTION) FUNCTION(lzma_stream_decoder) FUNCTION(lzma_code) FUNCTION(lzma_end)
#define LZ4_FUNCTIONS(FUNCTION) \
    FUNCTION(LZ4F_createDecompressionContext) FUNCTION(LZ4F_decompress) FUNCTION(LZ4F_isError) \
    FUNCTION(LZ4F_freeDecompressionContext)
#define BZIP2_FUNCTIONS(FUNCTION) FUNCTION(BZ2_bzDecompressInit) FUNCTION(BZ2_bzDecompress) FUNCTION(BZ2_bzDecompressEnd)
// clang-format on

enum {
    WINDOW_BITS = 31, /* what zstd --long can ask for */
    GZIP_WINDOW = MAX_WBITS + 16,
};

struct zstd {
    struct {
        ZSTD_FUNCTIONS(LATE_POINTER)
    } library;
    ZSTD_DCtx *context;
};

struct xz {
    struct {
        XZ_FUNCTIONS(LATE_POINTER)
    } library;
    lzma_stream stream;
};

struct lz4 {
    struct {
        LZ4_FUNCTIONS(LATE_POINTER)
    } library;
    LZ4F_dctx *context;
};

struct bzip2 {
    struct {
        BZIP2_FUNCTIONS(LATE_POINTER)
    } library;
    bz_stream stream;
};

/* Each state starts with its library's functions. */
static void *load(const char *file, const char *const *names, size_t size, struct error *error)
{
    void *state = allocate(1, size);
    if (late_library_load((const char *const[]){file, NULL}, names, state, error))
        return state;
    free(state);
    return NULL;
}

static void *out_of_memory(void *state, struct error *error)
{
    free(state);
    fail(error, "there is too little memory to unpack it");
    return NULL;
}

static void *zstd_create(struct error *error)
{
    static const char *const names[] = {ZSTD_FUNCTIONS(LATE_NAME) NULL};
    struct zstd *zstd = load("libzstd.so.1", names, sizeof *zstd, error);
    if (!zstd)
        return NULL;
    zstd->context = zstd->library.ZSTD_createDCtx();
    if (!zstd->context)
        return out_of_memory(zstd, error);
    zstd->library.ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax, WINDOW_BITS);
    return zstd;
}

static bool zstd_decode(void *state, struct codec_buffers *buffers)
{
    struct zstd *zstd = state;
    ZSTD_inBuffer input = {buffers->input.data, buffers->input.size, 0};
    ZSTD_outBuffer output = {buffers->output, buffers->capacity, 0};
    size_t result = zstd->library.ZSTD_decompressStream(zstd->context, &output, &input);
    buffers->input = bytes_from(buffers->input, input.pos);
    buffers->produced = output.pos;
    return !zstd->library.ZSTD_isError(result);
}

static void zstd_destroy(void *state)
{
    struct zstd *zstd = state;
    zstd->library.ZSTD_freeDCtx(zstd->context);
    free(zstd);
}

static void *gzip_create(struct error *error)
{
    z_stream *stream = allocate(1, sizeof *stream);
    return inflateInit2(stream, GZIP_WINDOW) == Z_OK ? stream : out_of_memory(stream, error);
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

static void *xz_create(struct error *error)
{
    static const char *const names[] = {XZ_FUNCTIONS(LATE_NAME) NULL};
    struct xz *xz = load("liblzma.so.5", names, sizeof *xz, error);
    if (xz && xz->library.lzma_stream_decoder(&xz->stream, UINT64_C(1) << WINDOW_BITS, LZMA_CONCATENATED) != LZMA_OK)
        return out_of_memory(xz, error);
    return xz;
}

static bool xz_decode(void *state, struct codec_buffers *buffers)
{
    struct xz *xz = state;
    lzma_stream *stream = &xz->stream;
    stream->next_in = buffers->input.data;
    stream->avail_in = buffers->input.size;
    stream->next_out = buffers->output;
    stream->avail_out = buffers->capacity;
    lzma_ret result = xz->library.lzma_code(stream, LZMA_RUN);
    buffers->input = (struct bytes){stream->next_in, stream->avail_in};
    buffers->produced = buffers->capacity - stream->avail_out;
    return result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR;
}

static void xz_destroy(void *state)
{
    struct xz *xz = state;
    xz->library.lzma_end(&xz->stream);
    free(xz);
}

static void *lz4_create(struct error *error)
{
    static const char *const names[] = {LZ4_FUNCTIONS(LATE_NAME) NULL};
    struct lz4 *lz4 = load("liblz4.so.1", names, sizeof *lz4, error);
    if (lz4 && lz4->library.LZ4F_isError(lz4->library.LZ4F_createDecompressionContext(&lz4->context, LZ4F_VERSION)))
        return out_of_memory(lz4, error);
    return lz4;
}

static bool lz4_decode(void *state, struct codec_buffers *buffers)
{
    struct lz4 *lz4 = state;
    size_t used = buffers->input.size;
    buffers->produced = buffers->capacity;
    size_t result = lz4->library.LZ4F_decompress(lz4->context, buffers->output, &buffers->produced, buffers->input.data,
                                                 &used, NULL);
    buffers->input = bytes_from(buffers->input, used);
    return !lz4->library.LZ4F_isError(result);
}

static void lz4_destroy(void *state)
{
    struct lz4 *lz4 = state;
    lz4->library.LZ4F_freeDecompressionContext(lz4->context);
    free(lz4);
}

static void *bzip2_create(struct error *error)
{
    static const char *const names[] = {BZIP2_FUNCTIONS(LATE_NAME) NULL};
    struct bzip2 *bzip2 = load("libbz2.so.1", names, sizeof *bzip2, error);
    if (bzip2 && bzip2->library.BZ2_bzDecompressInit(&bzip2->stream, 0, 0) != BZ_OK)
        return out_of_memory(bzip2, error);
    return bzip2;
}

static bool bzip2_decode(void *state, struct codec_buffers *buffers)
{
    struct bzip2 *bzip2 = state;
    bz_stream *stream = &bzip2->stream;
    stream->next_in = (char *)buffers->input.data;
    stream->avail_in = (unsigned)buffers->input.size;
    stream->next_out = (char *)buffers->output;
    stream->avail_out = (unsigned)buffers->capacity;
    int result = bzip2->library.BZ2_bzDecompress(stream);
    buffers->input = (struct bytes){(const uint8_t *)stream->next_in, stream->avail_in};
    buffers->produced = buffers->capacity - stream->avail_out;
    if (result == BZ_STREAM_END) { /* another stream may follow */
        bzip2->library.BZ2_bzDecompressEnd(stream);
        result = bzip2->library.BZ2_bzDecompressInit(stream, 0, 0);
    }
    return result == BZ_OK;
}

static void bzip2_destroy(void *state)
{
    struct bzip2 *bzip2 = state;
    bzip2->library.BZ2_bzDecompressEnd(&bzip2->stream);
    free(bzip2);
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
        {"BZh", {"bzip2", bzip2_create, bzip2_decode, bzip2_destroy}},
    };
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (bytes_start_with(start, codecs[i].magic, strlen(codecs[i].magic)))
            return &codecs[i].codec;
    return NULL;
}

size_t codec_unpack(const struct codec *codec, struct bytes input, uint8_t *output, size_t capacity)
{
    void *state = codec->create(NULL);
    size_t size = 0;
    for (bool more = state; more && size < capacity;) {
        struct codec_buffers buffers = {.input = input, .output = output + size, .capacity = capacity - size};
        more = codec->decode(state, &buffers) && (buffers.produced || buffers.input.size < input.size);
        size += buffers.produced;
        input = buffers.input;
    }
    if (state)
        codec->destroy(state);
    return size;
}

size_t length_without_codec_ending(const char *name)
{
    static const char *const endings[] = {".gz", ".zst", ".zstd", ".xz", ".lz4", ".bz2"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return (size_t)(ending - name);
    return strlen(name);
}
