#include "base/log.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/secret.h"
#include "base/utf8.h"

enum { LONGEST_LINE = 4096 };

static const char *const names[] = {"off", "error", "warn", "info", "debug"};
static enum log_level threshold = LOG_LEVEL_ERROR;

bool log_set_level(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(names[i], name) == 0) {
            threshold = (enum log_level)i;
            return true;
        }
    }
    return false;
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level > threshold)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *formatted = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf line = {0};
    buf_puts(&text, formatted);
    secret_redact(&text);
    utf8_append_line(&line, buf_text(&text), text.length, LONGEST_LINE);
    fprintf(stderr, "stet: %s: %s\n", names[level], buf_text(&line));
}
