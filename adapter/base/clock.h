/* Times are milliseconds since 1970, UTC. */
#pragma once
#include "base/error.h"

struct timestamp {
    char text[32];
};

int64_t clock_now(void);
/* Seconds on a clock that never jumps, for measuring waits. */
double clock_monotonic(void);
/* RFC 3339 in UTC, with milliseconds. */
struct timestamp clock_format(int64_t time);
bool clock_parse(const char *rfc3339, int64_t *time);
/* For people: to the minute, in the local zone. Empty if it is no time. */
struct timestamp clock_local_minute(const char *rfc3339);
/* What a user typed for the option `name`: an age, a date or RFC 3339. A NULL `text` leaves `time` as it is.
 */
bool clock_parse_moment(const char *name, const char *text, int64_t *time, struct error *err);
