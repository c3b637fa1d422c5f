#include "mcp/auth/form.h"

#include <string.h>

#include "base/curl_loader.h"

void mcp_form_escape(struct buf *out, const char *text)
{
    char *escaped = libcurl.easy_escape(NULL, text, 0);
    buf_puts(out, escaped ? escaped : "");
    libcurl.free(escaped);
}

void mcp_form_add(struct buf *form, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    buf_printf(form, "%s%s=", form->length ? "&" : "", name);
    mcp_form_escape(form, value);
}

char *mcp_form_get(const char *form, const char *name)
{
    AUTO_FREE char *copy = xstrdup(form);
    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, "&");
        if (!str_equal(strsep(&value, "="), name) || !value)
            continue;
        for (char *plus = value; (plus = strchr(plus, '+'));)
            *plus = ' ';
        int length = 0;
        char *decoded = libcurl.easy_unescape(NULL, value, 0, &length);
        char *text = xstrdup(decoded && strlen(decoded) == (size_t)length ? decoded : "");
        libcurl.free(decoded);
        return text;
    }
    return NULL;
}
