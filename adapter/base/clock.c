#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, LONGEST_AGE = 1000000 };

int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

double clock_monotonic(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct timestamp clock_format(int64_t time)
{
    const int64_t end_of_9999 = 253402300799999;
    time = time < 0 ? 0 : time > end_of_9999 ? end_of_9999 : time;
    time_t seconds = (time_t)(time / 1000);
    struct tm utc;
    struct timestamp stamp;
    size_t length = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ", (int)(time % 1000));
    return stamp;
}

/* Reads exactly `digits` digits within a range, then `after` unless that is NUL. */
static bool read_field(const char **at, int digits, int low, int high, char after, int *value)
{
    for (*value = 0; digits--; (*at)++) {
        if (!isdigit((unsigned char)**at))
            return false;
        *value = *value * 10 + (**at - '0');
    }
    return *value >= low && *value <= high && (!after || toupper((unsigned char)*(*at)++) == after);
}

bool clock_parse(const char *rfc3339, int64_t *time)
{
    const char *at = rfc3339;
    struct tm t = {0};
    if (!at || !read_field(&at, 4, 0, 9999, '-', &t.tm_year) || !read_field(&at, 2, 1, 12, '-', &t.tm_mon) ||
        !read_field(&at, 2, 1, 31, 'T', &t.tm_mday) || !read_field(&at, 2, 0, 23, ':', &t.tm_hour) ||
        !read_field(&at, 2, 0, 59, ':', &t.tm_min) || !read_field(&at, 2, 0, 60, '\0', &t.tm_sec))
        return false;
    t.tm_year -= 1900;
    t.tm_mon--;
    struct tm date = {.tm_year = t.tm_year, .tm_mon = t.tm_mon, .tm_mday = t.tm_mday};
    timegm(&date); /* carries a day that the month lacks into the next */
    if (date.tm_mon != t.tm_mon)
        return false;

    int64_t milliseconds = 0;
    if (at[0] == '.' && isdigit((unsigned char)at[1]))
        for (int scale = 100; isdigit((unsigned char)*++at); scale /= 10)
            milliseconds += (*at - '0') * scale;

    int hours = 0, minutes = 0;
    char zone = *at++;
    if (zone == '+' || zone == '-') {
        if (!read_field(&at, 2, 0, 23, ':', &hours) || !read_field(&at, 2, 0, 59, '\0', &minutes))
            return false;
    } else if (zone != 'Z' && zone != 'z') {
        return false;
    }
    int64_t offset = (hours * 60 + minutes) * (zone == '-' ? -60 : 60);
    *time = ((int64_t)timegm(&t) - offset) * 1000 + milliseconds;
    return *at == '\0';
}

struct timestamp clock_local_minute(const char *rfc3339)
{
    struct timestamp stamp = {""};
    int64_t time;
    struct tm local;
    if (clock_parse(rfc3339, &time) && localtime_r(&(time_t){(time_t)(time / 1000)}, &local))
        strftime(stamp.text, sizeof stamp.text, "%Y-%m-%d %H:%M", &local);
    return stamp;
}

/* There is no "m", which some would take for minutes and others for months. */
static bool parse_age(const char *text, int64_t *time)
{
    static const struct {
        const char *brief, *name;
        int64_t seconds;
    } units[] = {{"s", "seconds", 1},      {"min", "minutes", MINUTE}, {"h", "hours", HOUR},
                 {"d", "days", DAY},       {"w", "weeks", 7 * DAY},    {"mo", "months", 30 * DAY},
                 {"y", "years", 365 * DAY}};
    char *unit;
    int64_t count = strtoll(text, &unit, 10);
    unit += *unit == ' ';
    for (size_t i = 0; i < COUNT_OF(units) && isdigit((unsigned char)*text) && count <= LONGEST_AGE; i++) {
        size_t length = strlen(unit);
        bool is_name = length + 1 >= strlen(units[i].name) && strncasecmp(unit, units[i].name, length) == 0;
        if (is_name || strcasecmp(unit, units[i].brief) == 0) {
            *time = clock_now() - count * units[i].seconds * 1000;
            return true;
        }
    }
    return false;
}

/* The start of that day in the local zone. */
static bool parse_date(const char *text, int64_t *time)
{
    struct tm typed = {.tm_isdst = -1};
    const char *end = strlen(text) == strlen("2000-01-01") ? strptime(text, "%Y-%m-%d", &typed) : NULL;
    struct tm real = typed;
    *time = (int64_t)mktime(&real) * 1000;
    return end && !*end && real.tm_mday == typed.tm_mday;
}

bool clock_parse_moment(const char *name, const char *text, int64_t *time, struct error *err)
{
    return !text || parse_age(text, time) || parse_date(text, time) || clock_parse(text, time) ||
           fail(err, ERR_INVALID,
                "%s takes an age (30min, 12h, 90d, 2w, 6mo, 1y) or a date (2026-01-31), not '%.40s'.", name,
                text);
}
