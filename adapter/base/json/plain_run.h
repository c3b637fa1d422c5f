/* Inside base/json: the part of a string that reading and writing both pass on as it is. */
#pragma once
#include <stdint.h>
#include <string.h>

/* How many leading bytes are ASCII that needs no escape, looking at eight at a time. */
static inline size_t json_plain_run(const char *text, size_t length)
{
    const uint64_t ones = 0x0101010101010101, high_bits = 0x8080808080808080;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        /* A subtraction sets the high bit of each byte that was below what it subtracts. */
        const uint64_t others =
            (word | (word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones)) &
            high_bits;
        if (others && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
            return at + (size_t)__builtin_ctzll(others) / 8;
        if (others)
            break;
    }
    while (at < length && (signed char)text[at] >= ' ' && text[at] != '"' && text[at] != '\\')
        at++;
    return at;
}
