/* Random numbers that are the same on every run. STET_TEST_SEED picks another sequence. */
#pragma once
#include "base/buf.h"

/* Starts the sequence of one round of a test, so that a failure can name the round. */
void seeded_start(uint64_t round);
size_t seeded_below(size_t limit);
bool seeded_one_in(size_t chances);
#define SEEDED_PICK(array) ((array)[seeded_below(COUNT_OF(array))])

/* Appends up to `most` pieces of awkward but valid UTF-8. */
void seeded_append_text(struct buf *out, size_t most);

/* `thorough` when STET_TEST_LONG is set, as by scripts/faults. */
size_t seeded_rounds(size_t quick, size_t thorough);
/* Prints a line of counts, in that long form only. */
void seeded_report(const char *format, ...) PRINTF_LIKE(1, 2);
