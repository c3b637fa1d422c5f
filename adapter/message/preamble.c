#include "message/preamble.h"

#include <string.h>

#include "base/str.h"

const char *preamble_skip(const char *text)
{
    const bool is_in = str_starts(text, PREAMBLE_OPENING_TAG) || str_starts(text, PREAMBLE_CLOSING_TAG);
    const char *end = is_in ? strstr(text, PREAMBLE_CLOSING_TAG) : NULL;
    if (!end)
        return is_in ? text + strlen(text) : text;
    return end + strnlen(end, strlen(PREAMBLE_ENDING));
}
