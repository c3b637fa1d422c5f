#include "store/pack.h"

#include "base/zstd_loader.h"

enum {
    /* On real transcripts level 6 leaves 5% less than level 3, at half the speed: worth it where it is brief.
     */
    SMALL_BYTES = 128 * 1024,
    SMALL_LEVEL = 6,
    QUICK_LEVEL = 3,
    SMALLEST_WINDOW_LOG = 17,
    LARGEST_WINDOW_LOG = 27,
    LARGEST_VALUE = 1000 * 1000 * 1000, /* SQLite's own limit */
};

bool pack_load(struct error *err)
{
    return libzstd_load(err) || fail(err, ERR_STORAGE, "%s", err->text);
}

/* By itself zstd looks back only a little, and would miss most of a large prefix. */
static void reach_back(ZSTD_CCtx *context, size_t distance)
{
    int window_log = SMALLEST_WINDOW_LOG;
    while (window_log < LARGEST_WINDOW_LOG && (size_t)1 << window_log < distance)
        window_log++;
    libzstd.CCtx_setParameter(context, ZSTD_c_windowLog, window_log);
    libzstd.CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, 1);
}

static void compress_with(ZSTD_CCtx *context, struct buf *out, struct span bytes, struct span prefix)
{
    libzstd.CCtx_refPrefix(context, prefix.start, prefix.length);
    const size_t length =
        libzstd.compress2(context, buf_reserve(out, bytes.length), bytes.length, bytes.start, bytes.length);
    buf_advance(out, libzstd.isError(length) ? 0 : length);
    buf_shrink(out); /* it is held while the indexes are written, which is the peak of a large save */
}

void pack_compress(struct buf *out, struct span bytes, struct span prefix)
{
    ZSTD_CCtx *context = libzstd.createCCtx();
    if (!context)
        return;
    libzstd.CCtx_setParameter(context, ZSTD_c_compressionLevel,
                              bytes.length <= SMALL_BYTES ? SMALL_LEVEL : QUICK_LEVEL);
    if (prefix.length > SMALL_BYTES)
        reach_back(context, prefix.length + bytes.length);
    compress_with(context, out, bytes, prefix);
    libzstd.freeCCtx(context);
}

void pack_compress_quickly(struct buf *out, struct span bytes, struct span prefix)
{
    static ZSTD_CCtx *context;
    if (!context && !(context = libzstd.createCCtx()))
        return;
    libzstd.CCtx_setParameter(context, ZSTD_c_compressionLevel, QUICK_LEVEL);
    compress_with(context, out, bytes, prefix);
}

bool pack_expand(struct buf *out, struct span frame, struct span prefix)
{
    static ZSTD_DCtx *context; /* kept, since making one takes longer than reading a message */
    if (!context && !(context = libzstd.createDCtx()))
        abort(); /* out of memory, which must not pass for damage */
    const unsigned long long length = libzstd.getFrameContentSize(frame.start, frame.length);
    if (length > LARGEST_VALUE)
        return false;
    libzstd.DCtx_refPrefix(context, prefix.start, prefix.length);
    const bool is_whole = libzstd.decompressDCtx(context, buf_reserve(out, length), length, frame.start,
                                                 frame.length) == length;
    buf_advance(out, is_whole ? length : 0);
    return is_whole;
}
