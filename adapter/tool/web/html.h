/* HTML as text, by gumbo, which is loaded on first use. */
#pragma once
#include "base/buf.h"
#include "base/error.h"

bool html_load(struct error *err);
/* Appends what a reader would see of a page, with headings, lists, links and code as in Markdown. Call
 * html_load first. A hostile page can make this slow or abort, so it belongs in a child. */
void html_append_text(struct buf *out, const char *html);
