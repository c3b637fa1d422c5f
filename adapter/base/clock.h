/* Times are milliseconds since 1970, UTC. */
#pragma once
#include "base/mem.h"

struct timestamp {
    char text[32];
};

int64_t clock_now(void);
/* Seconds on a clock that never jumps, for measuring waits. */
double clock_monotonic(void);
/* RFC 3339 in UTC, with milliseconds. */
struct timestamp clock_format(int64_t time);
bool clock_parse(const char *rfc3339, int64_t *time);
