#pragma once
#include "base/buf.h"

/* Appends what a reader would see of a page, with headings, lists, links and code as in Markdown. Any
 * input is accepted, in time linear in its length. */
void html_append_text(struct buf *out, const char *html);
