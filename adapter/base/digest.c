#include "base/digest.h"

#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#include "base/clock.h"

struct digest digest_of(const void *bytes, size_t length)
{
    struct sha256_ctx state;
    uint8_t raw[SHA256_DIGEST_SIZE];
    sha256_init(&state);
    if (length)
        sha256_update(&state, length, bytes);
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(&state, raw);
#else
    sha256_digest(&state, sizeof raw, raw);
#endif
    struct digest digest = {0};
    base16_encode_update(digest.hex, sizeof raw, raw);
    return digest;
}

int64_t digest_checksum(const void *bytes, size_t length)
{
    return (int64_t)XXH3_64bits(bytes, length);
}

static void fill_randomly(void *bytes, size_t length)
{
    if (getentropy(bytes, length) != 0) {
        perror("stet: the system gives no random numbers");
        _exit(1);
    }
}

struct id id_random(void)
{
    uint16_t r[8];
    fill_randomly(r, sizeof r);
    struct id id;
    snprintf(id.text, sizeof id.text, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", r[0], r[1], r[2],
             r[3] & 0xfffU, (r[4] & 0x3fffU) | 0x8000U, r[5], r[6], r[7]);
    return id;
}

/* In base 32, with digits that sort as their values do. */
static char *put_digits(char *at, uint64_t value, int count)
{
    while (count--)
        *at++ = "0123456789abcdefghijklmnopqrstuv"[value >> 5 * count & 31];
    return at;
}

/* Short, since the store holds each one three times. */
struct id id_ordered(void)
{
    enum { TIME_DIGITS = 9, RANDOM_DIGITS = 12 };
    uint64_t random;
    fill_randomly(&random, sizeof random);
    struct id id = {"m"};
    put_digits(put_digits(id.text + 1, (uint64_t)clock_now(), TIME_DIGITS), random, RANDOM_DIGITS);
    return id;
}

void base64_append(struct buf *out, const void *bytes, size_t length)
{
    size_t size = BASE64_ENCODE_RAW_LENGTH(length);
    if (!length)
        return;
    base64_encode_raw(buf_reserve(out, size), length, bytes);
    buf_advance(out, size);
}

bool base64_append_decoded(struct buf *out, const char *text, size_t length)
{
    struct base64_decode_ctx state;
    size_t size = BASE64_DECODE_LENGTH(length);
    base64_decode_init(&state);
    bool valid = base64_decode_update(&state, &size, (uint8_t *)buf_reserve(out, size), length, text) &&
                 base64_decode_final(&state);
    buf_advance(out, valid ? size : 0);
    return valid;
}

bool base64_is_plain(const char *text, size_t length)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { GROUP = 4 };
    if (!length || length % GROUP || strspn(text, alphabet) < length - GROUP)
        return !length;
    const char *last = text + length - GROUP;
    AUTO_BUF struct buf bytes = {0}, again = {0};
    base64_append_decoded(&bytes, last, GROUP);
    base64_append(&again, buf_text(&bytes), bytes.length);
    return again.length == GROUP && memcmp(again.data, last, GROUP) == 0;
}
