#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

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
