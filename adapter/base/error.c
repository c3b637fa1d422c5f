#include "base/error.h"

#include <errno.h>
#include <string.h>

#include "base/secret.h"
#include "base/utf8.h"

static void copy_as_one_line(char *to, size_t size, const char *text)
{
    AUTO_BUF struct buf clean = {0};
    utf8_append_valid(&clean, text, strlen(text));
    secret_redact(&clean);
    const char *from = buf_text(&clean);
    size_t length = utf8_head(from, clean.length, size - 1);
    for (size_t i = 0; i < length; i++)
        to[i] = (char)((unsigned char)from[i] < ' ' ? ' ' : from[i]);
    to[length] = '\0';
}

void error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    *err = (struct error){.kind = kind};
    copy_as_one_line(err->text, sizeof err->text, text);
}

void error_set_errno(struct error *err, const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    error_set(err, ERR_SYSTEM, "%s: %s", text, strerror(code));
    err->number = code;
}

void error_set_name(struct error *err, const char *name)
{
    copy_as_one_line(err->name, sizeof err->name, name);
}
