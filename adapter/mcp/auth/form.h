/* application/x-www-form-urlencoded, in which OAuth writes its queries and bodies. libcurl must be loaded. */
#pragma once
#include "base/buf.h"

void mcp_form_escape(struct buf *out, const char *text);
/* Does nothing for a NULL or empty value. */
void mcp_form_add(struct buf *form, const char *name, const char *value);
/* The first value of that name, which the caller frees. NULL if there is none; empty if it holds a NUL. */
char *mcp_form_get(const char *form, const char *name);
