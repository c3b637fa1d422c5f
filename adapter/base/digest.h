/* Hashes, random ids and base64. */
#pragma once
#include "base/buf.h"

struct digest {
    char hex[65];
};

struct id {
    char text[40];
};

/* SHA-256: names a content. */
struct digest digest_of(const void *bytes, size_t length);
/* XXH3: notices damage, quickly. */
int64_t digest_checksum(const void *bytes, size_t length);

/* A random UUID, so that a short prefix is enough to name it. */
struct id id_random(void);
/* Starts with the time, so that an index on these grows at its end. */
struct id id_ordered(void);

void base64_append(struct buf *out, const void *bytes, size_t length);
bool base64_append_decoded(struct buf *out, const char *text, size_t length);
/* Whether `text`, which ends in a NUL, is exactly what base64_append would write of some bytes. Decodes only
 * the last few. */
bool base64_is_plain(const char *text, size_t length);
